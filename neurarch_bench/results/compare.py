"""Two contenders on the same tasks, and whether the gap between them is more than noise."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ..common.errors import BenchError
from ..common.rows import Row
from ..tracks.base import FULL_PROMPT, PASS_RATE, Headline
from . import stats
from .board import per_task
from .leaderboard import by_board, conditions, describe_mode, title
from .runs import Run
from .splits import track_of

SIGNIFICANCE = 0.05


def _by_task(runs: Sequence[Run], headline: Headline) -> dict[str, float]:
    """Return each task's mean by its content hash, since two files may share an id."""
    rows: list[Row] = []
    for run in runs:
        content = run.task_hashes
        rows += [
            {**row, "taskId": content[row["taskId"]]}
            for row in run.rows
            if row["taskId"] in content
        ]
    return per_task(rows, headline.of_row)


def _paired(a: Sequence[Run], b: Sequence[Run]) -> dict[str, Any] | None:
    """Compare two contenders on the tasks that they share, or return None if there are none."""
    ours, theirs = conditions(a[0]), conditions(b[0])
    headline = track_of(ours["split"]).headline
    if ours["split"]["track"] != theirs["split"]["track"]:
        return None
    first, second = _by_task(a, headline), _by_task(b, headline)
    shared = [task for task in first if task in second]
    if not shared:
        return None
    gaps = [first[task] - second[task] for task in shared]
    wins = sum(gap > 0 for gap in gaps)
    losses = sum(gap < 0 for gap in gaps)
    interval: tuple[float, float] | None
    if headline is PASS_RATE:
        p_value = stats.bounded_mean_test(gaps)
        interval = stats.paired_interval(gaps)
    else:
        p_value = stats.t_test(gaps)
        interval = stats.t_interval(gaps)
    rates = _by_task(a, PASS_RATE), _by_task(b, PASS_RATE)
    modes = [describe_mode(c["turns"], c["toolCalls"]) for c in (ours, theirs)]
    prompts = [c["split"].get("prompt", FULL_PROMPT) for c in (ours, theirs)]
    if prompts[0] != prompts[1]:
        modes = [f"{prompt} prompt, {mode}" for prompt, mode in zip(prompts, modes)]
    if ours == theirs:
        basis = title(ours)
    else:
        basis = f"the tasks in common; {' against '.join(dict.fromkeys(modes))}"
    return {
        "on": basis,
        "tasks": len(shared),
        "unpaired": len(first) + len(second) - 2 * len(shared),
        "passRates": [fmean([by_task[task] for task in shared]) for by_task in rates],
        "measure": headline.name,
        "means": [fmean([by_task[task] for task in shared]) for by_task in (first, second)],
        "gap": fmean(gaps),
        "interval": interval and list(interval),
        "wins": wins,
        "losses": losses,
        "pValue": p_value,
        "significant": p_value < SIGNIFICANCE,
    }


def compare(a: Sequence[Run], b: Sequence[Run]) -> list[dict[str, Any]]:
    """Compare two contenders on each board that both are on, or on the one board of each."""
    ours, theirs = by_board(a), by_board(b)
    pairs = [(x, y) for x in ours for y in theirs]
    if len(pairs) > 1:
        pairs = [(x, y) for x, y in pairs if conditions(x[0]) == conditions(y[0])]
    comparisons = []
    for pair in pairs:
        if comparison := _paired(*pair):
            comparisons.append(comparison)
    if not comparisons:
        raise BenchError("the two have no scored task in common in one edition and mode")
    return comparisons
