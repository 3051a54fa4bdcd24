"""What feedback added to a contender's pass rate, or to its score."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from ..common.rows import Row
from ..runner.episode import Mode
from ..tracks.base import PASS_RATE, Track
from . import stats
from .board import per_task, scored


class Gap(NamedTuple):
    """A gap is a mean difference over tasks, with its 95% interval."""

    value: float
    interval: tuple[float, float]


class Lift(NamedTuple):
    """A lift holds a contender's figures turn by turn, and what the later turns gained."""

    tasks: int
    by_turn: list[float]
    lift: Gap  # the last turn over the first
    control_by_try: list[float] | None
    over_control: Gap | None  # the last turn over as many fresh tries
    revisions: int
    worse: int  # revisions that lowered the score


def measure_lift(track: Track[Any], rows: Sequence[Row], mode: Mode) -> Lift | None:
    """Measure what feedback added, or return None if no row is scored.

    Figures are shares of 1: of tasks passed, or of the full score where that is the headline.
    """
    by_passes = track.headline is PASS_RATE

    def solved_within(tries: int, arm: str) -> list[float]:
        def solved(row: Row) -> float:
            turns = row["turns"] if arm == "turns" else [row["turns"][0], *row["control"]]
            best = track.best_try(turns[:tries])
            return best["pass"] if by_passes else best["score"] / 100

        return list(per_task(rows, solved).values())

    def gap(after: list[float], before: list[float]) -> Gap:
        differences = [a - b for a, b in zip(after, before)]
        interval_of = stats.paired_interval if by_passes else stats.t_interval
        interval = interval_of(differences)
        return Gap(fmean(differences), interval or (-1.0, 1.0))

    rows = scored(rows)
    if not rows:
        return None
    tries = range(1, mode.turns + 1)
    fed = [solved_within(n, "turns") for n in tries]
    fresh = [solved_within(n, "control") for n in tries] if mode.control else None
    steps = [(a["score"], b["score"]) for row in rows for a, b in pairwise(row["turns"])]
    return Lift(
        tasks=len(fed[0]),
        by_turn=[fmean(rates) for rates in fed],
        lift=gap(fed[-1], fed[0]),
        control_by_try=[fmean(rates) for rates in fresh] if fresh else None,
        over_control=gap(fed[-1], fresh[-1]) if fresh else None,
        revisions=len(steps),
        worse=sum(after < before for before, after in steps),
    )
