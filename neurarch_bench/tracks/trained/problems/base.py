"""A learning problem: what a practitioner is told of it, and where its rows come from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple

from ....common.rng import Rng

NOISE = 0.05  # the standard deviation of what is added to a synthetic target
RELABELLED = 0.02  # the share of synthetic labels that are drawn again at random
SYNTHETIC_ROWS = {"train": 8192, "validation": 512, "test": 2048}
_ROWS_TO_SCALE_BY = 256


class Tensor(NamedTuple):
    """An input of a problem."""

    name: str
    shape: tuple[int, ...]  # without the batch
    vocabulary: int | None = None  # it holds ids below this; otherwise floats


class Example(NamedTuple):
    """One row. Each tensor is flat, in row-major order."""

    inputs: Sequence[Sequence[float]]
    target: Sequence[float]  # values, or class ids


Draw = Callable[[Rng], Example]
Rule = Callable[[Rng], Draw]  # draws a hidden rule, and returns what draws that rule's rows


class LearningProblem(NamedTuple):
    """A data set to learn: its description, its shapes and the rule behind its rows."""

    name: str
    kind: str
    description: str  # it must not give the rule away
    inputs: tuple[Tensor, ...]
    output: tuple[int, ...]  # without the batch; for a classifier, the last axis is the classes
    classifies: bool = False
    rule: Rule | None = None  # None for real data

    @property
    def relabelled(self) -> float:
        """Return the share of labels that are drawn again at random."""
        return RELABELLED if self.rule else 0.0

    @property
    def floor(self) -> float:
        """Return the rule's own expected loss. For real data it is unknown, and taken as 0."""
        if self.rule is None:
            return 0.0
        if not self.classifies:
            return round(NOISE**2, 6)
        classes = self.output[-1]
        wrong = RELABELLED / classes
        right = 1 - (classes - 1) * wrong
        return round(-right * math.log(right) - (classes - 1) * wrong * math.log(wrong), 6)


PROBLEMS: dict[str, LearningProblem] = {}


def synthetic(
    kind: str,
    inputs: Sequence[Tensor],
    output: tuple[int, ...],
    description: str,
    classifies: bool = False,
) -> Callable[[Rule], Rule]:
    """Register a rule as a problem, under the function's name."""

    def register(rule: Rule) -> Rule:
        name = rule.__name__
        PROBLEMS[name] = LearningProblem(
            name, kind, description, tuple(inputs), output, classifies, rule
        )
        return rule

    return register


def synthetic_rows(
    problem: LearningProblem, rule_seed: str, part: str, count: int
) -> list[Example]:
    """Return the first rows of a part. Only training rows are noisy.

    The other parts keep the exact target, so that the loss that is expected under the noise can
    be computed, and is never below the floor.
    """
    draw = _scaled_rule(problem, rule_seed)
    rng = Rng(f"{rule_seed}/{part}")
    rows = []
    for _ in range(count):
        inputs, target = draw(rng)
        if part == "train":
            target = [_noisy(problem, value, rng) for value in target]
        rows.append(Example(inputs, target))
    return rows


def _noisy(problem: LearningProblem, value: float, rng: Rng) -> float:
    if not problem.classifies:
        return value + NOISE * normal(rng)
    return rng.between(0, problem.output[-1] - 1) if rng.chance(RELABELLED) else value


@lru_cache(maxsize=64)
def _scaled_rule(problem: LearningProblem, rule_seed: str) -> Draw:
    """Return the rule, with a real-valued target brought to mean 0 and variance 1."""
    assert problem.rule is not None
    draw = problem.rule(Rng(f"{rule_seed}/rule"))
    if problem.classifies:
        return draw
    sampler = Rng(f"{rule_seed}/scale")
    values = [value for _ in range(_ROWS_TO_SCALE_BY) for value in draw(sampler).target]
    mean, spread = fmean(values), pstdev(values)

    def scaled(rng: Rng) -> Example:
        inputs, target = draw(rng)
        return Example(inputs, [(value - mean) / spread for value in target])

    return scaled


_INVERSE_CDF = NormalDist().inv_cdf


def normal(rng: Rng) -> float:
    return _INVERSE_CDF(rng.unit() or 0.5)


def uniform(rng: Rng, low: float, high: float) -> float:
    return low + (high - low) * rng.unit()


def readings(rng: Rng, count: int) -> list[float]:
    """Return uniform values of mean 0 and variance about 1, in the hundredths that rows show."""
    unit = rng.unit
    return [(int(unit() * 347) - 173) / 100 for _ in range(count)]


def ids(rng: Rng, vocabulary: int, count: int) -> list[int]:
    """Return `count` random ids below `vocabulary`."""
    return rng.choices(range(vocabulary), count)


def direction(rng: Rng, size: int) -> list[float]:
    """Return a random vector of length 1."""
    vector = [normal(rng) for _ in range(size)]
    length = math.hypot(*vector)
    return [value / length for value in vector]


def signed(rng: Rng) -> float:
    """Return a coefficient that is far from 0, of either sign."""
    return rng.pick(-1, 1) * uniform(rng, 0.6, 1.0)


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return math.fsum(x * y for x, y in zip(a, b))


def in_rows(flat: Sequence[float], width: int) -> list[Sequence[float]]:
    """Cut a flat sequence into rows of this width."""
    return [flat[start : start + width] for start in range(0, len(flat), width)]
