"""Budgets for the behaviour tier. Each leaves room above the reference, and less at each level."""

from __future__ import annotations

from ....common.rng import Rng
from ..requirements import Flops, Params

_ROOM = (100, 60, 35, 20, 10)  # in per cent, at levels 1 to 5


def at_most(value: int, level: int) -> int:
    """Return a tidy number a little above the value."""
    roomy = value * (100 + _ROOM[level - 1]) // 100
    unit = int(10 ** max(0, len(str(roomy)) - 3))
    return -(-roomy // unit) * unit


def at_least(value: int, level: int) -> int:
    """Return a tidy number a little below the value."""
    roomy = value * 200 // (200 + _ROOM[level - 1])
    unit = int(10 ** max(0, len(str(roomy)) - 3))
    return roomy // unit * unit


def capacity_within_cost(params: int, flops: int, level: int) -> list[Params | Flops]:
    """Return a floor on the parameters and a limit on the FLOPs."""
    return [Params(low=at_least(params, level)), Flops(high=at_most(flops, level))]


def dilations(rng: Rng, count: int, kernel: int, stretch: float) -> list[int]:
    """Return dilations that leave no hole. At a `stretch` of 1, they reach as far as any can."""
    chosen, span = [], 1
    for _ in range(count):
        chosen.append(rng.between(max(1, int(span * stretch * 0.8)), max(1, int(span * stretch))))
        span += (kernel - 1) * chosen[-1]
    return chosen
