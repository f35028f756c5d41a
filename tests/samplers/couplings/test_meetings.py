import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mixwell.samplers import LaggedMeetings, Meetings
from mixwell.samplers.couplings.unbiased import Window


@given(st.lists(st.integers(0, 40), min_size=2, max_size=30), st.integers(1, 12))
def test_the_lagged_bound_is_the_published_formula(times, lag):
    taus = np.array(times) + lag
    expected = [
        min(np.mean([max(0, math.ceil((tau - lag - t) / lag)) for tau in taus]), 1) for t in range(42)
    ]
    meetings = LaggedMeetings(np.array(times, float), 40, lag)
    np.testing.assert_allclose(meetings.tv_bound(41), expected)
    assert np.all(meetings.tv_bound(41, level=0.95) >= expected)
    assert meetings.tv_bound([41], level=0.95) > 0


@given(st.integers(0, 9), st.integers(1, 15), st.integers(1, 7))
def test_the_correction_averages_one_telescoping_sum_for_each_time_in_the_window(first, length, lag):
    expected = np.zeros(60)
    for time in range(first, first + length):
        expected[time + lag :: lag] += 1 / length
    window = Window(first, first + length)
    np.testing.assert_allclose(window.correction_weights(np.arange(60), lag), expected)
    assert window.weights(np.arange(60)).sum() == pytest.approx(1)


def test_the_confidence_limit_is_the_exact_binomial_one():
    meetings = Meetings(np.append(np.arange(1.0, 100), np.inf), 99)
    for t, limit in enumerate(meetings.tv_bound(99, level=0.9)):
        assert limit == pytest.approx(
            stats.binomtest(100 - t, 100, alternative="less").proportion_ci(0.9).high
        )
    first = meetings.mixing_time(0.3)
    assert meetings.tv_bound([first], 0.95) <= 0.3 < meetings.tv_bound([first - 1], 0.95)
    assert meetings.tv_bound([10**9]) == 0.01


def test_verdicts():
    assert str(Meetings(np.ones(59), 10)).startswith("Mixed.")
    assert "Raise n_pairs" in str(Meetings(np.ones(58), 10))
    assert "cannot see a mode" in str(LaggedMeetings(np.ones(100), 10, 5))
    one_lost = LaggedMeetings(np.append(np.ones(999), np.inf), 10, 5)
    assert one_lost.tv_bound([10]) == 1
    assert "1 of 1,000 pairs had not met in 10 steps" in str(one_lost)


@pytest.mark.parametrize("level", [95, 1.0, 0.05, "high"])
def test_bad_level(level):
    with pytest.raises(ValueError, match="level"):
        Meetings(np.ones(9), 10).tv_bound(3, level)
