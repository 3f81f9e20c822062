import numpy as np
import pytest

from uarcs.reports.statistics import bootstrap_interval, paired_interval, wilson_interval


def test_wilson_interval():
    assert wilson_interval(50, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)


def test_bootstrap_is_seeded_and_near_the_normal_interval():
    values = np.random.default_rng(0).normal(size=400)
    margin = 1.96 * values.std() / 20
    interval = bootstrap_interval(values)
    assert interval == pytest.approx((values.mean() - margin, values.mean() + margin), abs=0.01)
    assert interval == bootstrap_interval(values) != bootstrap_interval(values, seed=1)


def test_pairing_finds_a_gain_that_separate_intervals_miss():
    before, after = [True] * 100 + [False] * 100, [True] * 110 + [False] * 90
    assert bootstrap_interval(after).low < bootstrap_interval(before).high
    gain = paired_interval(after, before)
    assert 0 < gain.low < 0.05 < gain.high


def test_constant_values_give_a_point():
    assert bootstrap_interval([1]) == (1, 1)


@pytest.mark.parametrize(("a", "b"), [([], []), ([1], [1, 0]), ([float("nan")], [1])])
def test_unusable_values_are_refused(a, b):
    with pytest.raises(ValueError, match="needs"):
        paired_interval(a, b)
