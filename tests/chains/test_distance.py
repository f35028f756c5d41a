import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mixwell import chains
from mixwell.chains import MarkovChain, TooLargeError
from tests.chains import oracles
from tests.chains.oracles import expander, matrices, switch


@given(matrices(), st.sampled_from([0.01, 0.25, 0.6]))
def test_the_mixing_time_is_the_first_time_within_eps(matrix, eps):
    chain = MarkovChain(matrix)
    time = chain.mixing_time(eps)
    assert oracles.distances(matrix, time).max() <= eps
    assert time == 0 or oracles.distances(matrix, time - 1)[chain.slowest_start(eps)] > eps
    assert time == max(chain.mixing_time(eps, start) for start in chain.labels)


@given(matrices())
def test_curves_match_matrix_powers(matrix):
    chain = MarkovChain(matrix)
    expected = np.array([oracles.distances(matrix, steps) for steps in range(8)])
    assert_allclose(chain.tv_curve(7, start=1), expected[:, 1], atol=1e-14)
    assert_allclose(chain.tv_curve([7, 2, 2], start=None), expected[[7, 2, 2]].max(axis=1), atol=1e-14)
    assert (4 * chain.tv_curve(7) ** 2 <= chain.chi_square_curve(7) + 1e-14).all()
    assert_allclose(chain.law(1000, start=1), np.linalg.matrix_power(matrix, 1000)[1], atol=1e-12)


def test_chi_square_of_two_states():
    chain = MarkovChain([[0.7, 0.3], [0.1, 0.9]])
    assert (4 * chain.tv_curve(3)[3] ** 2, chain.chi_square_curve(3)[3]) == pytest.approx(
        (0.104976, 0.139968)
    )
    assert_allclose(chain.tv_curve(300)[-1], 0.75 * 0.6**300, rtol=1e-10)


@pytest.mark.parametrize("rate", [1e-3, 1e-9, 1e-17, 1e-33, 1e-200])
def test_huge_mixing_times(rate):
    chain = MarkovChain(switch(rate))
    expected = math.log(3 / 8) / math.log1p(-3 * rate)
    assert chain.mixing_time() == (
        math.ceil(expected) if expected < 1e12 else pytest.approx(expected, rel=1e-10)
    )
    assert isinstance(chain.mixing_time(), int) == (expected < 1e12)
    steps = int(1 / rate)
    decay = math.exp(steps * math.log1p(-3 * rate))
    assert_allclose(chain.tv_curve([0, steps], start=1), [2 / 3, 2 / 3 * decay], rtol=1e-10)
    assert_allclose(chain.law(steps)[1], (1 - decay) / 3, rtol=1e-10)


def test_a_tie_counts_as_mixed():
    assert MarkovChain([[0.75, 0.25], [0.25, 0.75]]).mixing_time(0.25) == 1


def test_stepping_in_blocks_agrees_with_squaring():
    matrix = expander(900, reversible=False)
    chain = MarkovChain(matrix)
    time = chain.mixing_time()
    before, at = (np.linalg.matrix_power(matrix.toarray(), t) - chain.stationary() for t in (time - 1, time))
    assert np.abs(at).sum(axis=1).max() / 2 <= 0.25 < np.abs(before[chain.slowest_start()]).sum() / 2


def test_starts_as_laws():
    chain = MarkovChain(switch(0.1), "ab")
    for start in ([0.5, 0.5], np.array([0.5, 0.5]), {"a": 0.5, "b": 0.5}):
        assert_allclose(chain.tv_curve(1, start), [1 / 6, 0.7 / 6])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda chain: chain.mixing_time(0), "eps"),
        (lambda chain: chain.mixing_time(float("nan")), "eps"),
        (lambda chain: chain.tv_curve(-1), "whole number"),
        (lambda chain: chain.tv_curve(2.5), "whole number"),
        (lambda chain: chain.tv_curve(10**12), "list of the times"),
        (lambda chain: chain.tv_curve(2, start=5), "not a state"),
        (lambda chain: chain.tv_curve(2, start=[1, 1]), "sum to 1"),
        (lambda chain: chain.eigenvalues(3), "from 1 to 2"),
        (lambda chain: chain.lazy(1), "hold"),
        (lambda chain: chain.simulate(10**13), "GB"),
    ],
)
def test_bad_requests_are_explained(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(MarkovChain(switch(0.1)))


def test_a_million_states_are_never_made_dense():
    chain = chains.hypercube(20)
    assert chain.spectral_gap() == pytest.approx(1 / 20, rel=1e-9)
    assert_allclose(chain.tv_curve(25), chains.ehrenfest(20).tv_curve(25), rtol=1e-9)
    for question in (chain.mixing_time, chain.eigenvalues, chain.matrix, lambda: chain.tv_curve(3, None)):
        with pytest.raises(TooLargeError, match=r"1,048,576 states needs [\d,.]+ GB"):
            question()
    with pytest.raises(TooLargeError, match="ask for at most"):
        chain.law(10**9)
