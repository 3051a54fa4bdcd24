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
_FAILURES_SHOWN = 3
_LONGEST_NAME = 30


def points(gap: Gap) -> str:
    """Format a gap and its interval as percentage points."""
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
    """Return a table of contenders' totals, each after its own cells under `names`."""
    all_ks = dict.fromkeys(k for _, entry in entries for k in entry.get("passAtK", {}))
    ks = [k for k in all_ks if k != "1"]
    headlines = [entry["headline"]["name"] for _, entry in entries if "headline" in entry]
    priced = any("cost" in entry for _, entry in entries)
    if style == "csv":
        return _totals_csv(names, entries, ks, bool(headlines), priced)
    unscored = [key for key in ("errors", "void") if any(entry.get(key) for _, entry in entries)]
    shows_score = headlines[:1] != ["score"]
    paid = priced or any(entry["tokensPerSolve"] for _, entry in entries)

    header = list(names)
    if headlines:
        header += [headlines[0], "95% interval"]
    header += ["passed", *unscored, "pass rate", "95% interval"]
    header += [f"pass@{k}" for k in ks]
    if shows_score:
        header.append("score")
    header.append("tokens/solve")
    if paid:
        header += ["cost", "cost/solve"]
    header.append("most common failures")

    lines = []
    for cells, entry in entries:
        line = list(cells)
        if headlines:
            line += _headline_cells(entry["headline"])
        line.append(f"{entry['passed']}/{entry['total']}")
        line += [entry.get(key, 0) for key in unscored]
        line += [percent(entry["passRate"]), percent_range(entry["interval"])]
        line += [percent(entry.get("passAtK", {}).get(k)) for k in ks]
        if shows_score:
            line.append(entry["avgScore"])
        line.append(entry["tokensPerSolve"])
        if paid:
            line += _costs(entry)
        commonest = list(entry["failureCategories"].items())[:_FAILURES_SHOWN]
        line.append(", ".join(f"{name} {count}" for name, count in commonest) or None)
        lines.append(line)
    return render(header, lines, style)


def _totals_csv(
    names: Sequence[str],
    entries: Sequence[tuple[Sequence[Cell], dict[str, Any]]],
    ks: Sequence[str],
    has_headline: bool,
    priced: bool,
) -> str:
    keys = ("passed", "total", "errors", "passRate", "avgScore", "tokensPerSolve")
    header = [*names, *keys, "intervalLow", "intervalHigh", *(f"passAt{k}" for k in ks)]
    if has_headline:
        header += ["headline", "headlineLow", "headlineHigh"]
    if priced:
        header += ["cost", "costPerSolve"]
    lines = []
    for cells, entry in entries:
        line = [*cells, *map(entry.get, keys), *(entry["interval"] or (None, None))]
        line += map(entry.get("passAtK", {}).get, ks)
        if has_headline:
            headline = entry.get("headline", {})
            line += [headline.get("value"), *(headline.get("interval") or (None, None))]
        if priced:
            line += [entry.get("cost"), entry.get("costPerSolve")]
        lines.append(line)
    return render(header, lines, "csv")


def _headline_cells(headline: dict[str, Any]) -> list[Cell]:
    value, interval = headline["value"], headline["interval"]
    if interval:
        interval = [max(0.0, end) for end in interval]  # no measure is negative
    return [None if value is None else f"{value:.1f}", real_range(interval)]


def real_range(interval: Sequence[float] | None) -> str | None:
    return None if interval is None else f"{interval[0]:.1f} to {interval[1]:.1f}"


def _totals(board: Sequence[dict[str, Any]], style: str) -> str:
    return totals_table(["provider"], [([clip(e["provider"], 60)], e) for e in board], style)


def _track_tables(track: Track[Any], board: Sequence[dict[str, Any]], style: str) -> list[str]:
    measured = [(_short_name(e["provider"]), e["measures"]) for e in board if "measures" in e]
    return [render_titled(table, style) for table in track.tables(measured)] if measured else []


def board_view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    """Return the tables of a run: by task if it is short, or else in summary, then totals."""
    board = make_board(track, rows)
    totals = _totals(board, style)
    if style == "csv":
        return [totals]
    tables = _track_tables(track, board, style)
    if len(rows) <= _MOST_TASK_LINES and (mode.samples == 1 or not tables):
        return [_task_table(rows, len(board) > 1, style), *tables, totals]
    if not tables:
        tables = [family_table([entry["provider"] for entry in board], board, style)]
    return [*tables, totals]


def family_table(names: Sequence[str], totals: Sequence[dict[str, Any]], style: str) -> str:
    """Return a table of each contender's passes in each family."""

    def cell(counts: dict[str, int] | None) -> str | None:
        return f"{counts['passed']}/{counts['total']}" if counts else None

    families = dict.fromkeys(family for entry in totals for family in entry["families"])
    lines = [[family, *(cell(e["families"].get(family)) for e in totals)] for family in families]
    return render(["family", *map(_short_name, names)], lines, style)


def _short_name(name: str) -> str:
    """Shorten a long name to its end, where the models of one provider differ."""
    if len(name) <= _LONGEST_NAME:
        return name
    kept = _LONGEST_NAME - len("...")
    return f"...{name[-kept:]}"


def _task_table(rows: Sequence[Row], several: bool, style: str) -> str:
    def first_failure(row: Row) -> str:
        message = row.get("error") or row.get("void") or "".join(row["failures"][:1])
        return clip(message, 150)

    header = ["task", "status", "score", "first failure"]
    if several:
        header.insert(0, "provider")
    lines = []
    for row in rows:
        line: list[Cell] = [row["taskId"], row["status"], row["score"], first_failure(row)]
        if several:
            line.insert(0, _short_name(row["provider"]))
        lines.append(line)
    if not any(line[-1] for line in lines):
        return render(header[:-1], [line[:-1] for line in lines], style)
    return render(header, lines, style)


def _as_score(share: float | None) -> str | None:
    return None if share is None else f"{100 * share:.1f}"


def lift_view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    """Return the tables of a run with feedback: each turn's figures, the lift and the totals."""
    header = ["provider", "family", "tasks", *(f"turn {n + 1}" for n in range(mode.turns))]
    if mode.control:
        header.append(f"{mode.turns} fresh tries")
    lines: list[list[Cell]] = []
    summaries = []
    show = percent if track.headline is PASS_RATE else _as_score
    for provider, provider_rows in grouped(rows, "provider").items():
        name = clip(provider, 40)
        for family, group in [*grouped(provider_rows, "family").items(), ("all", provider_rows)]:
            lift = measure_lift(track, group, mode)
            if lift is not None:
                rates = list(lift.by_turn)
                if lift.control_by_try:
                    rates.append(lift.control_by_try[-1])
                lines.append([name, family, lift.tasks, *map(show, rates)])
        if lift is not None:  # the last group was "all"
            facts: list[list[Cell]] = [[f"turn {mode.turns} over turn 1", points(lift.lift)]]
            if lift.over_control:
                facts.append([f"over {mode.turns} fresh tries", points(lift.over_control)])
            facts.append(["revisions that lowered the score", f"{lift.worse} of {lift.revisions}"])
            summaries.append(render([name, "lift"], facts, style))
    table = render(header, lines, style)
    if style == "csv":
        return [table]
    board = make_board(track, rows)
    return [table, *summaries, *_track_tables(track, board, style), _totals(board, style)]
