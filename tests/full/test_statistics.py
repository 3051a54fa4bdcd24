"""Intervals and tests against SciPy and statsmodels."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.weightstats import DescrStatsW

from neurarch_bench.results import stats

COUNTS = (0, 1, 2, 7, 30, 500)


@pytest.mark.parametrize(("passed", "failed"), list(product(COUNTS, COUNTS))[1:])
def test_wilson_and_the_paired_test(passed, failed):
    total = passed + failed
    expected = scipy_stats.binomtest(passed, total).proportion_ci(method="wilson")
    assert stats.wilson(passed / total, total) == pytest.approx(tuple(expected), abs=1e-12)
    table = [[5, passed], [failed, 9]]
    assert stats.sign_test(passed, failed) == pytest.approx(mcnemar(table, exact=True).pvalue)


@pytest.mark.parametrize(
    ("wins", "losses", "ties"), [(0, 0, 12), (6, 0, 6), (30, 12, 78), (1, 9, 5)]
)
def test_the_paired_interval_is_wald_with_half_a_task_added_to_each_cell(wins, losses, ties):
    weighted = DescrStatsW(np.array([1, -1, 0]), weights=[wins + 0.5, losses + 0.5, ties + 1])
    expected = scipy_stats.norm.interval(
        0.95, weighted.mean, weighted.std / math.sqrt(weighted.nobs)
    )
    assert stats.paired_interval([1] * wins + [-1] * losses + [0] * ties) == pytest.approx(expected)


def test_the_paired_interval_covers_the_true_gap():
    draws = np.random.default_rng(0).choice([1, -1, 0], size=(4000, 60), p=[0.15, 0.05, 0.8])
    covered = [low <= 0.1 <= high for low, high in map(stats.paired_interval, draws.tolist())]
    assert 0.93 < np.mean(covered) < 0.98


def test_pass_at_k_is_the_share_of_subsets_with_a_pass():
    for passed, k in product(range(7), range(1, 7)):
        subsets = [any(subset) for subset in combinations([i < passed for i in range(6)], k)]
        assert stats.pass_at_k(6, passed, k) == pytest.approx(np.mean(subsets))


@pytest.mark.parametrize("size", [2, 3, 4, 11, 60, 501])
def test_the_interval_and_the_test_of_real_numbers_are_students(size):
    numbers = np.random.default_rng(size).normal(0.3, 2, size).tolist()
    expected = scipy_stats.ttest_1samp(numbers, 0)
    assert stats.t_interval(numbers) == pytest.approx(tuple(expected.confidence_interval()))
    assert stats.t_test(numbers) == pytest.approx(expected.pvalue)
