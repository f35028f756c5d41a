import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mixwell import chains
from mixwell.chains import MarkovChain
from tests.chains.oracles import line, matrices, switch


def test_one_drift_on_a_biased_line():
    chain = MarkovChain(line(30, 0.1)).lazy()
    found = chains.drift(chain, np.arange(30) * math.log(3), target=0)
    assert found.holds
    assert found.rate == pytest.approx(0.2)
    assert_allclose(found.tv_bound([40], start=5), 2 * 3**5 * 0.8**41)
    assert chain.mixing_time() <= found.mixing_bound() == math.ceil(math.log(8 * 3**29) / -math.log(0.8) - 1)


@given(matrices(reversible=True), st.floats(0.01, 10))
def test_a_certificate_bounds_the_exact_curves(matrix, scale):
    chain = MarkovChain(matrix).lazy()
    found = chains.drift(chain, np.log1p(scale * chain.hitting_times(0)), target=0)
    assert (chain.tv_curve(60, start=None) <= found.tv_bound(60) + 1e-14).all()
    survival = [np.linalg.matrix_power(chain.matrix()[1:, 1:], t)[0].sum() for t in range(61)]
    assert (survival <= found.hitting_tail_bound(60, start=1) + 1e-14).all()


def test_a_drift_too_faint_for_subtraction():
    assert_allclose(chains.drift(MarkovChain(switch(1e-20)), [0, 1e-15], 0).rate, 2e-35)


def test_the_flip_chain_drifts_but_gets_no_certificate():
    found = chains.drift(chains.cycle(2, hold=0), [0, math.log(2)], target=0)
    assert (found.rate, found.holds) == (0.5, False)
    assert found.hitting_tail_bound([2], start=1) == pytest.approx([0.5])
    with pytest.raises(ValueError, match="negative eigenvalue"):
        found.mixing_bound()


def test_each_failed_hypothesis_is_named():
    chain = MarkovChain(line(5, 0.1)).lazy()
    assert chains.drift(chain, [0, 1, 0.5, 2, 3], 0).failures == (
        "V does not shrink on average from state 2",
    )
    assert "more than one state" in chains.drift(chain, np.arange(5), [0, 1]).failures[0]
    assert "not reversible" in chains.drift(chains.riffle_shuffle(5), np.zeros(5), 1).failures[-1]
    with pytest.raises(ValueError, match="at least 1"):
        chains.drift(chain, np.arange(5) - 1, 0)


def two_stage(step_out=10.0, **constants):
    """A gentle slope down to 0 on the first five states, and a cliff beyond them."""
    x = np.arange(10)
    chain = MarkovChain(line(10, 0.5)).metropolis(-2.0 * x - step_out * (x > 4)).lazy()
    log_v1, log_v2 = 0.2 * (x - 4).clip(0), 0.2 * x.clip(max=4)
    return chain, chains.two_drift(chain, log_v1, log_v2, x <= 4, 0, **constants)


def test_two_drifts_follow_their_formula_and_bound_the_curve():
    chain, found = two_stage(q=0.005, K=3, M=4)
    rate = -(math.expm1(-0.2) + math.exp(-2) * math.expm1(0.2)) / 4
    assert_allclose([found.rate1, found.rate2, found.escape], [rate, rate, math.exp(-12) / 4])
    rho = 0.005 * 3 / rate
    alpha = (1 + rho ** (-math.log(1 - 0.0025) / math.log(4 / rho))) / 2
    assert_allclose(found.tv_bound([10**4], start=9), 4 * alpha**10001 * (1 + math.e / 4))
    default = two_stage()[1]
    assert_allclose([default.K, default.M], [math.exp(0.8), 2 * math.exp(0.2)])
    assert chain.mixing_time() <= default.mixing_bound() < found.mixing_bound()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"K": 1.5}, "above K"),
        ({"M": 2}, "above M / 2"),
        ({"q": 0.5}, "must lie between"),
        ({"step_out": 0}, "is left"),
    ],
)
def test_two_drifts_check_each_condition(settings, message):
    with pytest.raises(ValueError, match=message):
        two_stage(**settings)[1].mixing_bound()


def test_the_second_function_must_not_fall_on_leaving():
    chain, x = two_stage()[0], np.arange(10)
    found = chains.two_drift(chain, 0.2 * x, 0.2 * x * (x <= 4), x <= 4, 0)
    assert found.failures == ("on leaving the region V2 can fall on average",)
