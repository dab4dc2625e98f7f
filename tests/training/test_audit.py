import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from training.audit import draw_sample, estimate


def interval(right, drawn, skipped=0):
    rows = np.arange(drawn)
    return estimate(np.ones(drawn), rows < right, rows >= drawn - skipped)


def test_it_covers_at_every_accuracy_and_is_never_wider_than_clopper_pearson():
    found = [interval(right, 100) for right in range(101)]

    for accuracy in np.arange(0.70, 0.995, 0.005):
        covers = [each.low <= accuracy <= each.high for each in found]
        assert binom.pmf(np.arange(101), 100, accuracy) @ covers >= 0.95
    for right, each in enumerate(found):
        exact = binomtest(right, 100).proportion_ci()
        assert exact.low - 1e-9 <= each.low and each.high <= exact.high + 1e-9


def test_skips_widen_it_to_hold_either_way():
    skipping = interval(80, 100, skipped=10)

    assert skipping.accuracy == pytest.approx(80 / 90)
    assert (skipping.low, skipping.high) == (interval(80, 100).low, interval(90, 100).high)
    assert interval(0, 5, skipped=5) is None


def test_a_stratified_sample_is_weighted_back_to_the_whole():
    rng = np.random.default_rng(0)
    strata = np.repeat(np.arange(6), [2000, 300, 60, 20, 10, 3])
    right = rng.random(len(strata)) < np.where(strata == 0, 0.95, 0.5)

    samples = [draw_sample(strata, 100, rng) for _ in range(200)]
    found = [estimate(weights, right[rows], np.zeros(100, bool)) for rows, weights in samples]

    assert np.mean([each.accuracy for each in found]) == pytest.approx(right.mean(), abs=0.01)
    assert np.mean([each.low <= right.mean() <= each.high for each in found]) >= 0.93
    assert all(len(set(strata[rows])) == 6 for rows, _ in samples)


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=60), st.integers(1, 70), st.integers(0, 999)
)
def test_a_sample_has_the_size_asked_for_and_no_repeat(strata, size, seed):
    rows, weights = draw_sample(np.array(strata), size, np.random.default_rng(seed))

    assert len(set(rows)) == len(rows) == min(size, len(strata))
    assert np.all(weights >= 1)
