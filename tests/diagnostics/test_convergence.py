import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import mixwell as mw


def autoregression(correlation, shape, seed=0):
    """Stationary chains of unit variance, shape (chain, draw, ...)."""
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 500, *shape[2:]))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 500:]


def test_figures_match_those_of_an_autoregression():
    diagnosis = mw.diagnose(autoregression(0.8, (4, 4000, 5, 4)))
    exact_ess = 16_000 * 0.2 / 1.8
    assert diagnosis.rhat.shape == (5, 4)
    assert diagnosis.ess.mean() == pytest.approx(exact_ess, rel=0.08)
    assert 1 <= diagnosis.mcse.mean() * np.sqrt(exact_ess) < 1.25
    assert diagnosis.converged
    assert str(diagnosis).startswith("Converged.")


@given(st.integers(-60, 60), st.integers(0, 7))
def test_one_displaced_chain_is_named_in_any_units(exponent, chain):
    draws = autoregression(0.3, (8, 300))
    draws[chain] += 1.5
    diagnosis = mw.diagnose(draws * 10.0**exponent)
    assert diagnosis.stray_chains == (chain,)
    assert not diagnosis.converged


def test_one_stuck_quantity_among_many_is_enough():
    draws = autoregression(0, (4, 500, 50))
    draws[:2, :, 7] += 1
    assert mw.diagnose(draws).faults[0] == "the chains disagree"


@pytest.mark.parametrize(
    ("draws", "fault"),
    [
        (autoregression(0, (1, 5000)), "single chain"),
        (autoregression(0, (4, 3)), "too few to judge"),
        (autoregression(0, (4, 50)), "too few independent"),
        (autoregression(0, (4, 500)) + np.linspace(0, 2, 500), "disagree"),
        (autoregression(0, (4, 500)) * [[1], [1], [1], [4]], "disagree"),
        (np.arange(4)[:, None] * np.ones(500), "disagree"),
        (np.ones((4, 500)), "never moved"),
    ],
)
def test_what_is_not_converged(draws, fault):
    diagnosis = mw.diagnose(draws)
    assert not diagnosis.converged
    assert fault in str(diagnosis)


def test_a_constant_or_a_coin_among_the_quantities_does_no_harm():
    draws = autoregression(0, (4, 500, 3))
    draws[..., 0], draws[..., 1] = 7, np.argsort(draws[..., 1]) % 2
    assert mw.diagnose(draws).converged


@pytest.mark.parametrize(("draws", "cause"), [(np.ones(9), "shape"), (np.full((2, 9), np.nan), "NaN")])
def test_bad_draws_are_named(draws, cause):
    with pytest.raises(ValueError, match=cause):
        mw.diagnose(draws)


@given(st.integers(1, 4), st.integers(4, 41), st.booleans())
def test_the_figures_are_arviz_s_own(n_chains, n_draws, has_ties):
    draws = autoregression(0.5, (n_chains, n_draws)).round(1 if has_ties else 15)
    draws = (draws - draws.mean()) / draws.std()
    found = mw.diagnose(draws)
    assert found.ess == pytest.approx(array_stats.ess(draws))
    assert found.rhat == pytest.approx(
        array_stats.rhat(draws), rel=0.02, nan_ok=True
    )  # rounding can tie a fold
