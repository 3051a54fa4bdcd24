"""Built-in policies on many generated tasks, spread over the machine's cores.

Tasks are addressed, so a worker is told only which ones to play.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from functools import partial

from ..common.processes import cores, process_pool
from ..common.rows import Row
from ..tracks import load_track
from ..tracks.base import Split
from .episode import Mode
from .keyless import run_policies

TASKS_IN_A_JOB = 100
_MOST_WORKERS = 16

RowsByPolicy = dict[str, list[Row]]


def run_spread(split: Split, mode: Mode, names: Sequence[str]) -> RowsByPolicy:
    """Return the rows of `run_policies`, in its order."""
    starts = range(0, split.generate or 0, TASKS_IN_A_JOB)
    play = partial(_play, split, mode, names)
    parts: list[RowsByPolicy] = []
    workers = min(cores(), _MOST_WORKERS, len(starts))
    if workers > 1:
        try:
            with process_pool(workers) as pool:
                parts.extend(pool.map(play, starts))
        except (BrokenExecutor, OSError):
            pass  # the rest is played here, where whatever stopped a worker can be reported
    parts.extend(map(play, starts[len(parts) :]))
    return {name: [row for part in parts for row in part[name]] for name in names}


def _play(split: Split, mode: Mode, names: Sequence[str], start: int) -> RowsByPolicy:
    track = load_track(split.track, split.prompt)
    return run_policies(track, track.select(split)[start : start + TASKS_IN_A_JOB], mode, names)
