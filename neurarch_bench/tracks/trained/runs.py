"""What a worker is asked to train, and the losses that come back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

_DIGITS = 5
_HIGHEST_LOSS = 1e6  # above this, a run has diverged


class Job(NamedTuple):
    problem: str
    rule_seed: str
    source: str  # defines `Model`
    seed: int


class Run(NamedTuple):
    """The losses of one seed. A loss is None where it diverged."""

    training: Sequence[float | None]  # the mean over each stretch of steps
    validation: Sequence[float | None]  # at the end of each stretch
    test: float | None

    @classmethod
    def of(cls, training: Sequence[float], validation: Sequence[float], test: float) -> Run:
        return cls([*map(_stored, training)], [*map(_stored, validation)], _stored(test))

    @property
    def diverged(self) -> bool:
        return self.test is None or self.validation[-1] is None


def _stored(loss: float) -> float | None:
    return float(f"{loss:.{_DIGITS}g}") if math.isfinite(loss) and loss < _HIGHEST_LOSS else None
