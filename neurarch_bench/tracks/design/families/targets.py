"""How the hard families tighten their targets as the level rises.

One exact count is an equation with many solutions, and a strong model finds one by modular
arithmetic. A second exact count leaves few, and those have to be searched for.
"""

from __future__ import annotations

from ....common.rng import Rng
from ....verifier import Report
from ..requirements import Flops, Params, Requirement
from .kit import around

# The width of the accepted range at levels 1 to 5, in millionths of the value.
FIRST = (50_000, 1_000, 0, 0, 0)
SECOND = (50_000, 10_000, 2_000, 100, 0)
_FLOPS_FROM_LEVEL = 4


def bounds(rng: Rng, value: int, millionths: int) -> dict[str, int]:
    """Return a range that holds `value` and is `millionths` of it wide, as keyword arguments."""
    spread = value * millionths // 10**6
    low, high = around(rng, value, spread) if spread else (value, value)
    return {"low": low, "high": high}


def size_targets(rng: Rng, goal: Report, level: int) -> list[Requirement]:
    """Return the target on the parameters, and at high levels one on the FLOPs."""
    targets: list[Requirement] = [Params(**bounds(rng, goal.params or 0, FIRST[level - 1]))]
    if level >= _FLOPS_FROM_LEVEL:
        targets.append(Flops(**bounds(rng, goal.flops or 0, SECOND[level - 1])))
    return targets
