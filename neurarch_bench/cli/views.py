"""A run's rows as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.rows import Row
from ..common.table import Cell, percent, percent_range, render, render_titled
from ..common.text import clip
from ..results.board import grouped, make_board
from ..results.lift import Gap, measure_lift
from ..runner.episode import Mode
from ..tracks.base import PASS_RATE, Track

_MOST_TASK_LINES = 30


def points(gap: Gap) -> str:
    low, high = gap.interval
    return f"{100 * gap.value:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def _costs(entry: dict[str, Any]) -> list[Cell]:
    if "cost" not in entry:
        return ["unknown" if entry["tokensPerSolve"] else None, None]
    per_solve = entry["costPerSolve"]
    return [dollars(entry["cost"]), None if per_solve is None else dollars(per_solve)]


def totals_table(
    names: Sequence[str], entries: Sequence[tuple[Sequence[Cell], dict[str, Any]]], style: str
) -> str:
    """Contenders' totals, each after its own cells under `names`."""
    ks = list(dict.fromkeys(k for _, e in entries for k in e.get("passAtK", {}) if k != "1"))
    headlines = [entry["headline"]["name"] for _, entry in entries if "headline" in entry]
    priced = any("cost" in entry for _, entry in entries)
    if style == "csv":
        keys = ("passed", "total", "errors", "passRate", "avgScore", "tokensPerSolve")
        header = [*names, *keys, "intervalLow", "intervalHigh", *(f"passAt{k}" for k in ks)]
        header += ["headline", "headlineLow", "headlineHigh"] if headlines else []
        header += ["cost", "costPerSolve"] * priced
        lines = []
        for cells, e in entries:
            line = [*cells, *map(e.get, keys), *(e["interval"] or (None, None))]
            line += map(e.get("passAtK", {}).get, ks)
            if headlines:
                own = e.get("headline", {})
                line += [own.get("value"), *(own.get("interval") or (None, None))]
            lines.append(line + [e.get("cost"), e.get("costPerSolve")] * priced)
        return render(header, lines, style)
    unscored = [key for key in ("errors", "void") if any(e.get(key) for _, e in entries)]
    scored = [] if headlines[:1] == ["score"] else ["score"]
    header = [*names, *([headlines[0], "95% interval"] if headlines else [])]
    header += ["passed", *unscored, "pass rate", "95% interval"]
    header += [*(f"pass@{k}" for k in ks), *scored, "tokens/solve"]
    paid = priced or any(entry["tokensPerSolve"] for _, entry in entries)
    header += [*["cost", "cost/solve"] * paid, "most common failures"]
    lines = [
        [
            *cells,
            *(_headline_cells(e["headline"]) if headlines else ()),
            f"{e['passed']}/{e['total']}",
            *(e.get(key, 0) for key in unscored),
            percent(e["passRate"]),
            percent_range(e["interval"]),
            *(percent(e.get("passAtK", {}).get(k)) for k in ks),
            *(e["avgScore"] for _ in scored),
            e["tokensPerSolve"],
            *(_costs(e) if paid else ()),
            ", ".join(f"{name} {n}" for name, n in list(e["failureCategories"].items())[:3])
            or None,
        ]
        for cells, e in entries
    ]
    return render(header, lines, style)


def _headline_cells(headline: dict[str, Any]) -> list[Cell]:
    value, interval = headline["value"], headline["interval"]
    interval = interval and [max(0.0, end) for end in interval]  # no measure is negative
    return [None if value is None else f"{value:.1f}", real_range(interval)]


def real_range(interval: Sequence[float] | None) -> str | None:
    return None if interval is None else f"{interval[0]:.1f} to {interval[1]:.1f}"


def _totals(board: Sequence[dict[str, Any]], style: str) -> str:
    return totals_table(["provider"], [([clip(e["provider"], 60)], e) for e in board], style)


def _own_tables(track: Track[Any], board: Sequence[dict[str, Any]], style: str) -> list[str]:
    measured = [(_short_name(e["provider"]), e["measures"]) for e in board if "measures" in e]
    return [render_titled(table, style) for table in track.tables(measured)] if measured else []


def board_view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    board = make_board(track, rows)
    totals = _totals(board, style)
    if style == "csv":
        return [totals]
    own = _own_tables(track, board, style)
    if len(rows) <= _MOST_TASK_LINES and (mode.samples == 1 or not own):
        return [_task_table(rows, len(board) > 1, style), *own, totals]
    return [*(own or [family_table([entry["provider"] for entry in board], board, style)]), totals]


def family_table(names: Sequence[str], totals: Sequence[dict[str, Any]], style: str) -> str:
    def cell(counts: dict[str, int] | None) -> str | None:
        return f"{counts['passed']}/{counts['total']}" if counts else None

    families = dict.fromkeys(family for entry in totals for family in entry["families"])
    lines = [[family, *(cell(e["families"].get(family)) for e in totals)] for family in families]
    return render(["family", *map(_short_name, names)], lines, style)


def _short_name(name: str) -> str:
    """Its end, where models of one provider differ."""
    return name if len(name) <= 30 else f"...{name[-27:]}"


def _task_table(rows: Sequence[Row], several: bool, style: str) -> str:
    def first_failure(row: Row) -> str:
        message = row.get("error") or row.get("void") or "".join(row["failures"][:1])
        return clip(message, 150)

    lines: list[list[Cell]] = [
        [
            *[_short_name(r["provider"])] * several,
            r["taskId"],
            r["status"],
            r["score"],
            first_failure(r),
        ]
        for r in rows
    ]
    header = [*["provider"] * several, "task", "status", "score", "first failure"]
    if not any(line[-1] for line in lines):
        return render(header[:-1], [line[:-1] for line in lines], style)
    return render(header, lines, style)


def _as_score(share: float | None) -> str | None:
    return None if share is None else f"{100 * share:.1f}"


def lift_view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    header = ["provider", "family", "tasks", *(f"turn {n + 1}" for n in range(mode.turns))]
    header += [f"{mode.turns} fresh tries"] * mode.control
    lines: list[list[Cell]] = []
    summaries = []
    show = percent if track.headline is PASS_RATE else _as_score
    for provider, own in grouped(rows, "provider").items():
        name = clip(provider, 40)
        for family, group in [*grouped(own, "family").items(), ("all", own)]:
            if (lift := measure_lift(track, group, mode)) is not None:
                rates = [*lift.by_turn, *(lift.control_by_try or [])[-1:]]
                lines.append([name, family, lift.tasks, *map(show, rates)])
        if lift is not None:
            facts: list[list[Cell]] = [[f"turn {mode.turns} over turn 1", points(lift.lift)]]
            if lift.over_control:
                facts.append([f"over {mode.turns} fresh tries", points(lift.over_control)])
            facts.append(["revisions that lowered the score", f"{lift.worse} of {lift.revisions}"])
            summaries.append(render([name, "lift"], facts, style))
    table = render(header, lines, style)
    if style == "csv":
        return [table]
    board = make_board(track, rows)
    return [table, *summaries, *_own_tables(track, board, style), _totals(board, style)]
