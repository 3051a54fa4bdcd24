"""How the hard families tighten a count as the level rises."""

from __future__ import annotations

from ....common.rng import Rng
from .kit import around

# The width of the accepted range at levels 1 to 5, in millionths of the value.
_WIDTHS = (50_000, 5_000, 1_000, 50, 0)


def bounds(rng: Rng, value: int, level: int) -> dict[str, int]:
    spread = value * _WIDTHS[level - 1] // 10**6
    low, high = around(rng, value, spread) if spread else (value, value)
    return {"low": low, "high": high}
