"""The leaderboard, derived from runs alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from ..common.digest import digest
from ..common.editions import FIRST
from ..common.sequences import group_by
from ..common.table import Table
from ..common.text import plural
from ..runner.episode import Mode
from ..tracks import TRACKS
from .board import measured, scored, summarise
from .lift import measure_lift
from .runs import Run, contender_names
from .splits import describe_split, edition_in, track_of

LEADERBOARD_FILE = "leaderboard-data.json"
LEADERBOARD_VERSION = 1
_RANKED_APART = ("turns", "toolCalls", "feedback")


def conditions(run: Run) -> dict[str, Any]:
    """Return what runs must share to rank together. Samples and a control change no pass rate."""
    result = run.result
    return {
        "split": result["split"],
        "edition": edition_in(result["split"]),
        "rubricVersion": result["rubricVersion"],
        "generatorVersion": result["generatorVersion"],
        "promptHash": result["promptHash"],
        **{key: value for key, value in result["mode"].items() if key in _RANKED_APART},
    }


def describe_mode(turns: int, tool_calls: int) -> str:
    mode = "single shot" if turns == 1 else f"{turns} turns with feedback"
    return f"{mode}, {plural(tool_calls, 'tool call')} a turn" if tool_calls else mode


def title(board: dict[str, Any]) -> str:
    mode = describe_mode(board["turns"], board["toolCalls"])
    told = f", told the {board['feedback']}" if "feedback" in board else ""
    return f"{describe_split(board['split'])}; {mode}{told}"


def by_board(runs: Iterable[Run]) -> list[list[Run]]:
    """Group runs into boards: by track, the newest edition first, then the plainest mode."""

    def order(group: list[Run]) -> tuple[Any, ...]:
        shared = conditions(group[0])
        mode = shared["turns"], shared["toolCalls"]
        track = TRACKS.index(track_of(shared["split"]).name)
        return (
            track,
            -shared["edition"],
            mode,
            len(shared["split"]),
            title(shared),
            digest(shared),
            group[0].tasks_hash,
        )

    groups = group_by(runs, lambda run: (digest(conditions(run)), run.tasks_hash))
    return sorted(groups.values(), key=order)


def pooled(runs: Sequence[Run]) -> dict[str, Any]:
    """Total some runs. Every attempt counts, and each task once, so a rerun cannot lift a row."""
    rows = [row for run in runs for row in run.rows]
    track = track_of(runs[0].result["split"])
    totals = {"runs": sorted(run.name for run in runs), **summarise(rows, track.headline)}
    if stated := sorted({run.result["conditions"] for run in runs if "conditions" in run.result}):
        totals["conditions"] = stated
    modes = [Mode.from_json(run.result["mode"]) for run in runs]
    mode = modes[0]._replace(control=all(mode.control for mode in modes))
    lift = measure_lift(track, rows, mode) if mode.turns > 1 else None
    if lift:
        if "headline" in totals:
            totals["scoreByTurn"] = [round(100 * share, 2) for share in lift.by_turn]
        else:
            totals["passRateByTurn"] = [round(rate, 4) for rate in lift.by_turn]
        for key, gap in (("lift", lift.lift), ("liftOverControl", lift.over_control)):
            if gap:
                totals[key] = [round(value, 4) for value in (gap.value, *gap.interval)]
    return totals


def _ranked(entries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    def order(entry: dict[str, Any]) -> tuple[Any, ...]:
        headline = entry["headline"]["value"] if "headline" in entry else entry["passRate"]
        return -headline, -entry["passRate"], -entry["avgScore"], entry["model"], entry["runs"]

    return sorted(entries, key=order)


def make_one_board(runs: Sequence[Run]) -> dict[str, Any]:
    """Rank runs that share their conditions, and list the incomplete ones apart."""
    complete = [run for run in runs if run.gap() is None]
    names = contender_names(runs)
    by_row = group_by(complete, lambda run: (run.submitter, names[run.full_name]))
    track = track_of(runs[0].result["split"])
    measures = []
    for run in complete:
        if figures := measured(track, run.rows):
            model = names[run.full_name]
            measures.append(
                {"submitter": run.submitter, "model": model, "run": run.name, **figures}
            )
    shared = conditions(runs[0])
    return {
        "title": title(shared),
        **shared,
        "tasks": len(runs[0].task_hashes),
        "rows": _ranked(
            {"submitter": submitter, "model": model, **pooled(group)}
            for (submitter, model), group in by_row.items()
        ),
        "byModel": _ranked(
            {
                "model": model,
                "submitters": sorted({run.submitter for run in group}),
                **pooled(group),
            }
            for model, group in group_by(complete, lambda run: names[run.full_name]).items()
        ),
        **({"byRun": measures} if measures else {}),
        "incomplete": [
            {
                "submitter": run.submitter,
                "model": names[run.full_name],
                "run": run.name,
                "reason": run.gap(),
                "passed": sum(row["pass"] for row in run.rows),
                "total": len(scored(run.rows)),
            }
            for run in runs
            if run.gap()
        ],
    }


def own_tables(board: dict[str, Any]) -> list[Table]:
    """Return the track's own figures, run by run. A file is named where a model has several."""
    runs = board.get("byRun", [])
    count = Counter(run["model"] for run in runs)
    named = []
    for run in runs:
        name = run["model"]
        if count[name] > 1:
            name += f" ({run['run']})"
        named.append((name, run["measures"]))
    return track_of(board["split"]).tables(named) if named else []


def make_leaderboard(runs: Iterable[Run]) -> dict[str, Any]:
    boards = [make_one_board(group) for group in by_board(runs)]
    return {"formatVersion": LEADERBOARD_VERSION, "boards": boards}


def migrated(leaderboard: Any) -> Any:
    """Return a stored leaderboard in today's form. The first release's named no edition."""
    with suppress(LookupError, TypeError):  # a damaged one is shown as differences
        for board in leaderboard["boards"]:
            if "edition" not in board:
                rubric = track_of(board["split"]).rubric_version
                board.update(edition=FIRST, rubricVersion=rubric, title=title(board))
    return leaderboard


def by_name(leaderboard: Any) -> Any:
    """Key each board and row by its name, so that a difference can be named."""
    if isinstance(leaderboard, dict):
        return {key: by_name(value) for key, value in leaderboard.items()}
    if not isinstance(leaderboard, list) or not all(isinstance(e, dict) for e in leaderboard):
        return leaderboard
    named: dict[str, Any] = {}
    for entry in leaderboard:
        parts = [str(entry[key]) for key in ("title", "submitter", "model") if key in entry]
        name = f"[{' / '.join(parts)}]"
        if name in named:
            name += "'" * len(named)  # so that a repeated name keeps its own entry
        named[name] = by_name(entry)
    return {**named, "order": list(named)} if named else {}
