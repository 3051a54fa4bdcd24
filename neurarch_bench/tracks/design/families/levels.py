"""How a core or serving family changes with the level: how much to build, and how much room."""

from __future__ import annotations

from typing import TypeVar

from ....common.rng import Rng

T = TypeVar("T")

# The level of an id that names none. Edition 1 asks only these, so their draws must never change.
STANDARD = 3
_ROOM = (600, 250, 100, 30, 10)  # in per cent of the standard room, at levels 1 to 5


def by_level(level: int, *values: T) -> T:
    """Return the one of five values that belongs to the level."""
    return values[level - 1]


def draw_count(rng: Rng, level: int, *ranges: tuple[int, int]) -> int:
    """Draw from the one of five ranges that belongs to the level."""
    return rng.between(*by_level(level, *ranges))


def room(level: int, standard: int) -> int:
    """Return a margin or the width of a range, given what it is at the standard level."""
    return standard * _ROOM[level - 1] // 100


def band_width(level: int, per_mille: int) -> int:
    """Return a range's width in thousandths of its value. None is so wide that anything fits."""
    return min(750, room(level, per_mille))
