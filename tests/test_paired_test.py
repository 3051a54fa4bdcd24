"""The test behind `compare` holds its level for any sample counts."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurarch_bench.results.stats import bounded_mean_test, sign_test


def p_value(rng, rates, samples):
    def seen(rate, tries):
        return sum(rng.random() < rate for _ in range(tries)) / tries

    return bounded_mean_test([seen(a, samples[0]) - seen(b, samples[1]) for a, b in rates])


def test_many_small_losses_do_not_outvote_a_few_large_wins():
    assert bounded_mean_test([1 - 1 / 8] * 12 + [-1 / 8] * 36) > 0.05


EQUAL_MEANS = {
    "alike": [(0.25, 0.25)] * 48,
    "rare passes": [(0.02, 0.02)] * 48,
    "few tasks": [(0.5, 0.5)] * 8,
    "other strengths": [(1.0, 0.125)] * 6 + [(0.0, 0.125)] * 42,
}


@pytest.mark.parametrize("samples", [(1, 1), (1, 8), (2, 3), (1, 32), (8, 8)])
@pytest.mark.parametrize("name", EQUAL_MEANS)
def test_equal_contenders_differ_at_most_one_time_in_twenty(name, samples):
    rng = random.Random(f"{name} {samples}")
    assert sum(p_value(rng, EQUAL_MEANS[name], samples) < 0.05 for _ in range(500)) <= 25


def test_a_real_gap_is_found_and_more_samples_help():
    def found(samples):
        rng = random.Random(0)
        return sum(p_value(rng, [(0.55, 0.4)] * 48, samples) < 0.05 for _ in range(200))

    assert found((1, 1)) < found((1, 8)) < found((8, 8)) > 150


@given(st.integers(0, 30), st.integers(0, 30))
def test_it_joins_the_sign_test_smoothly(wins, losses):
    nearly = [1 - 1e-12] * wins + [-1.0] * losses
    assert bounded_mean_test(nearly) == pytest.approx(sign_test(wins, losses))
