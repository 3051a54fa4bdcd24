"""Random draws that are the same on every Python version."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Rng:
    """A generator built on `Random.random` alone, the one stream that Python promises to keep.

    A string seed is hashed, so nearby seeds share nothing.
    """

    def __init__(self, seed: str) -> None:
        self.unit = Random(seed).random  # from 0 up to 1

    def between(self, low: int, high: int, step: int = 1) -> int:
        """Draw one of low, low + step, ... up to and including high."""
        if high < low:
            raise ValueError(f"between({low}, {high}) is an empty range")
        return low + step * int(self.unit() * ((high - low) // step + 1))

    def pick(self, *choices: T) -> T:
        return choices[int(self.unit() * len(choices))]

    def chance(self, probability: float = 0.5) -> bool:
        """Return True with this probability."""
        return self.unit() < probability

    def choices(self, choices: Sequence[T], count: int) -> list[T]:
        """Draw `count` items with replacement."""
        unit = self.unit
        size = len(choices)
        return [choices[int(unit() * size)] for _ in range(count)]

    def sample(self, choices: Sequence[T], count: int) -> list[T]:
        """Draw `count` items without replacement."""
        left = list(choices)
        return [left.pop(int(self.unit() * len(left))) for _ in range(count)]
