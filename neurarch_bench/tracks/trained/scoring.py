"""From losses to a score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any, NamedTuple

from ...common.errors import NoVerdict
from ..base import Json
from . import recipe
from .runs import SeedRun

POINTS_PER_TENFOLD = 50
MARGIN = 4  # points below the reference that still pass; docs/trained.md says how it was measured
_LEAST_EXCESS = 1e-6  # the rounding of a stored loss can put it at the floor


def mean_loss(losses: Sequence[float | None], floor: float) -> float:
    """Return the floor plus the geometric mean of the excesses, or infinity if a run diverged."""
    finite = [loss for loss in losses if loss is not None]
    if len(finite) < len(losses):
        return math.inf
    return floor + geometric_mean([max(loss - floor, _LEAST_EXCESS) for loss in finite])


def points_between(worse: float, better: float, floor: float) -> float:
    """Return the points that the better loss scores over the worse."""
    return POINTS_PER_TENFOLD * math.log10((worse - floor) / (better - floor))


class Losses(NamedTuple):
    """The losses that a score follows from. They are stored with the reply."""

    runs: Sequence[SeedRun]  # the design's, one for each graded seed
    start: Sequence[float]  # the test losses of the starting graph, on the same seeds
    reference: Sequence[float]
    pytorch: str  # its version

    @property
    def diverged(self) -> bool:
        return any(run.diverged for run in self.runs)

    @property
    def test(self) -> list[float | None]:
        return [run.test for run in self.runs]

    def validation_loss(self, floor: float) -> float:
        if self.diverged:
            return math.inf
        return mean_loss([run.validation[-1] for run in self.runs], floor)

    def score_of(self, test: Sequence[float | None], floor: float) -> float:
        """Return the score of these test losses against the start's, from 0 to 100."""
        if None in test:
            return 0.0
        points = points_between(mean_loss(self.start, floor), mean_loss(test, floor), floor)
        return round(min(100.0, max(0.0, points)), 1)

    def to_json(self, floor: float) -> Json:
        return {
            "runs": [run.to_json() for run in self.runs],
            "startLosses": list(self.start),
            "referenceLosses": list(self.reference),
            "floor": floor,
            "pytorch": self.pytorch,
        }

    @classmethod
    def from_json(cls, raw: Any) -> Losses:
        try:
            runs = [SeedRun.from_json(run) for run in raw["runs"]]
            start = [SeedRun.read_loss(loss) for loss in raw["startLosses"]]
            reference = [SeedRun.read_loss(loss) for loss in raw["referenceLosses"]]
            if {len(runs), len(start), len(reference)} != {len(recipe.GRADED_SEEDS)}:
                raise ValueError
            return cls(runs, start, reference, str(raw["pytorch"]))
        except (LookupError, TypeError, ValueError):
            raise NoVerdict("the losses stored with the reply are missing or damaged") from None
