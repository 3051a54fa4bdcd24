"""Intervals and tests. A task is the unit: further samples of it are not independent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, stdev

Z95 = 1.959963984540054
_TAIL_95 = 0.05  # the two-sided tail that a 95% interval leaves out


def wilson(rate: float, n: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval for a rate over n tasks."""
    if n == 0:
        return 0.0, 1.0
    weight = Z95 * Z95 / n
    centre = (rate + weight / 2) / (1 + weight)
    half = Z95 * math.sqrt((rate * (1 - rate) + weight / 4) / n) / (1 + weight)
    return max(0.0, centre - half), min(1.0, centre + half)


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """Return the unbiased chance that k of the samples hold a pass (Chen et al., 2021)."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Return a 95% interval for the mean of per-task differences in pass rate, from -1 to 1.

    It is Agresti and Min's: half a task is added to each cell of the paired table, so that it
    has width even when every task agrees.
    """
    n = len(differences) + 2
    centre = math.fsum(differences) / n
    variance = (math.fsum(d * d for d in differences) + 1) / n - centre * centre
    half = Z95 * math.sqrt(variance / n)
    return max(-1.0, centre - half), min(1.0, centre + half)


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value, which for one sample a task is McNemar's."""
    n = wins + losses
    term = 1
    tail = 0
    for k in range(min(wins, losses) + 1):
        tail += term
        term = term * (n - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << n))


def bounded_mean_test(differences: Sequence[float]) -> float:
    """Return the two-sided p-value for a mean of 0, where each difference is from -1 to 1.

    It is Gaffke's test (2005), which assumes nothing of their shape. It is the chance that the
    mean changes sign, under random weights, with one more task that is as bad as can be. On
    differences of -1, 0 and 1 it equals the sign test.
    """
    side = 1 if math.fsum(differences) >= 0 else -1
    gains = [side * d for d in differences if side * d > 0]
    losses = [-side * d for d in differences if side * d < 0]
    if {*gains, *losses} <= {1}:
        return sign_test(len(gains), len(losses))
    chances = [1.0] + [0.0] * len(gains)  # Varsi's recurrence for a simplex cut by a plane
    for loss in (*losses, 1.0):
        for k, gain in enumerate(gains, 1):
            chances[k] = (gain * chances[k] + loss * chances[k - 1]) / (gain + loss)
    return min(1.0, 2 * chances[-1])


def t_tail(t: float, freedom: int) -> float:
    """Return the two-sided tail of Student's t (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    cosine = math.cos(angle)
    odd = freedom % 2
    term = cosine if odd else 1.0
    series = 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    if odd:
        inside = 2 / math.pi * (angle + inside)
    return max(0.0, 1 - inside)


def _t95(freedom: int) -> float:
    """Return the critical value of Student's t for a 95% interval, found by bisection."""
    low, high = Z95, 13.0  # with endless degrees of freedom, and with one
    while high - low > 1e-9:
        middle = (low + high) / 2
        if t_tail(middle, freedom) > _TAIL_95:
            low = middle
        else:
            high = middle
    return high


def _standard_error(numbers: Sequence[float]) -> float:
    return stdev(numbers) / math.sqrt(len(numbers))


def t_interval(numbers: Sequence[float]) -> tuple[float, float] | None:
    """Return Student's 95% interval for the mean of real numbers. One number gives none."""
    if len(numbers) < 2:
        return None
    half = _t95(len(numbers) - 1) * _standard_error(numbers)
    return fmean(numbers) - half, fmean(numbers) + half


def t_test(differences: Sequence[float]) -> float:
    """Return the two-sided p-value of the paired t-test, or with no spread the sign test's."""
    if len(set(differences)) == 1:
        return sign_test(len(differences) if differences[0] else 0, 0)
    return t_tail(fmean(differences) / _standard_error(differences), len(differences) - 1)
