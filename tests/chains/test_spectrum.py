import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from mixwell import chains
from mixwell.chains import MarkovChain, TooLargeError
from tests.chains import oracles
from tests.chains.oracles import either, expander, line, matrices, switch


@pytest.mark.parametrize("rate", [1e-6, 1e-9, 1e-12, 1e-17, 1e-33, 1e-200])
def test_tiny_gaps_keep_their_digits(rate):
    chain = MarkovChain(switch(rate))
    assert_allclose(chain.stationary(), [2 / 3, 1 / 3])
    assert_allclose([chain.spectral_gap(), chain.absolute_gap()], 3 * rate, rtol=1e-10)


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("n", [10, 150, 700])
def test_a_tiny_gap_beside_large_ones(n, reversible):
    matrix = either(switch(1e-33), expander(n, reversible))
    chain = MarkovChain(matrix)
    assert_allclose([chain.spectral_gap(), chain.absolute_gap()], 1.5e-33, rtol=1e-8)
    if n == 150:  # the plain method fails here, so the test has teeth
        assert abs(oracles.gaps(matrix.toarray())[0] / 1.5e-33 - 1) > 0.5


def test_a_trap_whose_stationary_mass_underflows():
    chain = MarkovChain(line(3, 0.5)).metropolis([0, -5000, -4930])
    assert_allclose(chain.spectral_gap(), math.exp(-70) / 4, rtol=1e-9)
    assert_allclose(chain.mixing_time() * chain.spectral_gap(), math.log(4), rtol=1e-9)


def test_a_gap_beyond_doubles_is_refused():
    chain = MarkovChain(line(3, 0.5)).metropolis([0, -1000, 0])
    for question in (chain.spectral_gap, chain.mixing_time):
        with pytest.raises(TooLargeError, match="beyond double precision"):
            question()


@given(st.booleans().flatmap(lambda reversible: matrices(reversible, irreducible=False)))
def test_gaps_and_eigenvalues_match_a_plain_solver(matrix):
    chain = MarkovChain(matrix)
    assert_allclose([chain.spectral_gap(), chain.absolute_gap()], oracles.gaps(matrix), atol=1e-10)
    assert_allclose(np.poly(chain.eigenvalues()), np.poly(matrix), atol=1e-10)


def test_a_strongly_biased_line():
    assert 1 - MarkovChain(line(60, 0.1)).spectral_gap() == pytest.approx(
        0.6 * math.cos(math.pi / 60), rel=1e-12
    )
    assert 1 - MarkovChain(line(2000, 0.1)).spectral_gap() == pytest.approx(
        0.6 * math.cos(math.pi / 2000), rel=1e-6
    )


def test_the_gap_of_a_transient_class():
    ruin = line(201, 0.1).toarray()
    ruin[0, :2] = 1, 0
    ruin[-1, -2:] = 0.9, 0
    ruin[-1, 0] = 0.1
    assert 1 - MarkovChain(ruin).spectral_gap() == pytest.approx(0.6 * math.cos(math.pi / 201), rel=1e-12)
    leaking = MarkovChain([[1, 0, 0], [1e-20, 0.5, 0.5], [0, 0.5, 0.5]])
    assert_allclose(leaking.absolute_gap(), 0.5e-20)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_nearly_periodic_chains(n):
    chain = MarkovChain(np.roll(np.eye(n), 1, axis=1)).lazy(1e-20)
    assert_allclose(chain.absolute_gap(), 1e-20 * (1 - math.cos(2 * math.pi / n)), rtol=1e-8)


def test_large_slow_chains():
    n = 5001
    assert_allclose(chains.cycle(n).spectral_gap(), math.sin(math.pi / n) ** 2, rtol=1e-9)
    assert_allclose(chains.cycle(n, hold=0).absolute_gap(), 2 * math.sin(math.pi / (2 * n)) ** 2, rtol=1e-9)
    drifting = MarkovChain(sparse.csr_array((np.ones(n), (np.arange(n), np.roll(np.arange(n), 1))))).lazy()
    assert_allclose(drifting.spectral_gap(), math.sin(math.pi / n) ** 2, rtol=1e-6)


@pytest.mark.parametrize("kind", ["reversible", "directed", "dense"])
def test_iterative_gaps_match_a_plain_solver(kind):
    if kind == "dense":
        matrix = oracles.stochastic(np.random.default_rng(0).random((1010, 1010)))
    else:
        matrix = expander(1010, kind == "reversible").toarray()
    chain = MarkovChain(matrix)
    assert_allclose([chain.spectral_gap(), chain.absolute_gap()], oracles.gaps(matrix), rtol=1e-7)


def test_an_eigenvalue_that_rounding_has_moved_is_not_reported():
    streak = np.eye(30, k=1) / 2  # every eigenvalue but the first is 0, and solvers return about 0.15
    streak[:, 0] = streak[-1, -1] = 0.5
    chain = MarkovChain(streak)
    with pytest.raises(ValueError, match="rounding alone"):
        chain.spectral_gap()
    assert "exactly   2 " in chains.summary(chain)


@given(matrices(reversible=True))
def test_eigenfunctions_expand_the_matrix(matrix):
    chain = MarkovChain(matrix)
    functions = chain.eigenfunctions()
    expansion = (functions * chain.eigenvalues() ** 3) @ functions.T * chain.stationary()
    assert_allclose(expansion, np.linalg.matrix_power(matrix, 3), atol=1e-12)


def test_eigenfunctions_are_accurate_at_improbable_states():
    at_the_corner = chains.ehrenfest(100).eigenfunctions()[0]
    assert_allclose(at_the_corner**2, [float(math.comb(100, j)) for j in range(101)], rtol=1e-7)


@pytest.mark.parametrize("n", [10, 600])
def test_the_slow_eigenfunction_of_a_tiny_gap(n):
    chain = MarkovChain(either(switch(1e-33), expander(n, reversible=True)))
    functions = chain.eigenfunctions(3)
    assert_allclose(functions[:, 1], np.repeat([0.5**0.5, -(2**0.5)], n), rtol=1e-7)
    assert_allclose(functions.T * chain.stationary() @ functions, np.eye(3), atol=1e-9)
    assert_allclose(chain.matrix() @ functions, functions * chain.eigenvalues(3), atol=1e-8)


def test_repeated_eigenvalues_of_a_large_chain_are_all_found():
    assert_allclose(chains.hypercube(11).eigenvalues(13), [1] + [10 / 11] * 11 + [9 / 11])
