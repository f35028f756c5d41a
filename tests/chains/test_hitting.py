import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from mixwell import chains
from mixwell.chains import MarkovChain
from tests.chains import oracles
from tests.chains.oracles import expander, line, matrices


@given(matrices(tiny=True))
def test_hitting_times_have_a_small_relative_error(matrix):
    laplacian = oracles.rational_laplacian(matrix)[1:, 1:]
    expected = oracles.rational_solve(laplacian, [1] * len(laplacian)).astype(float)
    assert_allclose(MarkovChain(matrix).hitting_times(0), [0, *expected], rtol=1e-12)


@given(matrices(irreducible=False))
def test_absorption_matches_the_limit_of_the_powers(matrix):
    chain, limit = MarkovChain(matrix), np.linalg.matrix_power(matrix, 2**20)
    assert_allclose(chain.absorption_probabilities() @ chain.stationary_laws(), limit, atol=1e-8)
    first = chain.closed_classes()[0]
    assert_allclose(chain.hitting_probabilities(first), limit[:, first].sum(axis=1), atol=1e-8)
    assert_array_equal(np.isfinite(chain.hitting_times(first)), chain.hitting_probabilities(first) == 1)


def test_gamblers_ruin():
    chances = MarkovChain(line(101, 0.1)).hitting_probabilities(100, avoiding=0)
    assert_allclose(chances, (9.0 ** np.arange(101) - 1) / (9.0**100 - 1), rtol=1e-11)


def test_a_long_cycle():
    n, x = 20_000, np.arange(20_000)
    assert_allclose(chains.cycle(n, hold=0).hitting_times(0), x * (n - x), rtol=1e-11)


def test_a_chain_too_entangled_to_eliminate():
    matrix = expander(40_000, reversible=False)
    chain = MarkovChain(matrix)
    mean_return = 1 + (matrix @ chain.hitting_times(0))[0]
    assert mean_return * chain.stationary()[0] == pytest.approx(1, rel=1e-7)
    chances = chain.hitting_probabilities(0, avoiding=1)
    assert_allclose((matrix @ chances)[2:], chances[2:], rtol=1e-7)


def test_bad_targets_are_explained():
    with pytest.raises(ValueError, match="empty"):
        chains.cycle(4).hitting_times([])
    with pytest.raises(ValueError, match="both"):
        chains.cycle(4).hitting_probabilities({0, 1}, avoiding=1)


@given(matrices())
def test_the_asymptotic_variance_sums_the_autocovariances(matrix):
    chain, values = MarkovChain(matrix), np.arange(len(matrix)) ** 2
    law, centred = chain.stationary(), values - chain.expectation(values)
    fundamental = np.linalg.inv(np.eye(len(matrix)) - matrix + law)
    assert chain.asymptotic_variance(values) == pytest.approx(
        (law * centred) @ (2 * fundamental @ centred - centred)
    )
