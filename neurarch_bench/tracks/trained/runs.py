"""What a worker is asked to train, and the losses that come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .recipe import CURVE_POINTS

_DIGITS = 6
_HIGHEST_LOSS = 1e6  # above this, a run has diverged


class TrainingJob(NamedTuple):
    """One design to train on one problem, with one seed."""

    problem: str
    rule_seed: str
    source: str  # defines `Model`
    seed: int
    feeds: Sequence[int] = ()  # which of the problem's inputs each argument is; empty: in order


class SeedRun(NamedTuple):
    """The losses of one seed. A loss is None where it diverged."""

    training: Sequence[float | None]  # the mean over each stretch of steps
    validation: Sequence[float | None]  # at the end of each stretch
    test: float | None

    @classmethod
    def of(cls, training: Sequence[float], validation: Sequence[float], test: float) -> SeedRun:
        """Build a run from measured losses, rounded as they are stored."""
        return cls([*map(_stored, training)], [*map(_stored, validation)], _stored(test))

    @property
    def diverged(self) -> bool:
        return self.test is None or self.validation[-1] is None

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_json(cls, raw: Any) -> SeedRun:
        """Read a run; raise LookupError, TypeError or ValueError if `to_json` cannot give it."""

        def read(loss: Any) -> float | None:
            return None if loss is None else cls.read_loss(loss)

        training, validation = ([*map(read, raw[key])] for key in ("training", "validation"))
        if not len(training) == len(validation) == CURVE_POINTS:
            raise ValueError
        return cls(training, validation, read(raw["test"]))

    @staticmethod
    def read_loss(loss: Any) -> float:
        """Return a stored loss, or raise ValueError if it is out of range."""
        if not 0 <= loss <= _HIGHEST_LOSS:
            raise ValueError
        return float(loss)


def _stored(loss: float) -> float | None:
    return float(f"{loss:.{_DIGITS}g}") if loss < _HIGHEST_LOSS else None  # NaN is not below it
