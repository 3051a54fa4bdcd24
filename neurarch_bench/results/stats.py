"""Intervals and tests. A task is the unit: further samples of it are not independent."""

from __future__ import annotations

import math
from collections.abc import Sequence

Z95 = 1.959963984540054


def wilson(rate: float, n: int) -> tuple[float, float]:
    """The 95% Wilson score interval for a rate over n tasks."""
    if n == 0:
        return 0.0, 1.0
    weight = Z95 * Z95 / n
    centre = (rate + weight / 2) / (1 + weight)
    half = Z95 * math.sqrt((rate * (1 - rate) + weight / 4) / n) / (1 + weight)
    return max(0.0, centre - half), min(1.0, centre + half)


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The unbiased chance that k of the samples hold a pass (Chen et al., 2021)."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def mean(numbers: Sequence[float]) -> float:
    return math.fsum(numbers) / len(numbers)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of per-task differences in pass rate, each from -1 to 1.

    Agresti and Min's: half a task is added to each cell of the paired table, so that the interval
    has width even when every task agrees.
    """
    n = len(differences) + 2
    centre = math.fsum(differences) / n
    variance = (math.fsum(d * d for d in differences) + 1) / n - centre * centre
    half = Z95 * math.sqrt(variance / n)
    return max(-1.0, centre - half), min(1.0, centre + half)


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value, which for one sample a task is McNemar's."""
    n, term, tail = wins + losses, 1, 0
    for k in range(min(wins, losses) + 1):
        tail += term
        term = term * (n - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << n))
