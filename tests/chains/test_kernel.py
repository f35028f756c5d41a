import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mixwell import chains
from mixwell.chains import MarkovChain, TooLargeError
from tests.chains import oracles
from tests.chains.oracles import either, expander, line, matrices, switch


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.2], [0.5, 0.8]], "columns sum to 1"),
        ([[0.5, 0.49], [0.5, 0.5]], "state 0 sums to 0.99"),
        ([[0.3, 0.3, 0.3], [0, 1, 0], [0, 0, 1]], "sums to 0.9,"),
        ([[0.34, 0.34, 0.34], [0, 1, 0], [0, 0, 1]], "sums to 1.02"),
        ([[0.333, 0.333, 0.324], [0, 1, 0], [0, 0, 1]], "sums to 0.99"),
        (np.diag([0.97] + [1] * 50), "sums to 0.97"),
        ([[0.5, 0.51], [0.5, 0.49]], "columns sum to 1"),
        ([[0.5, 0.5], [0, 0]], "absorbing"),
        ([[1.5, -0.5], [0.5, 0.5]], "from state 0 to 1 is -0.5"),
        ([[np.nan, 1], [0.5, 0.5]], "is nan"),
        (sparse.csr_array([[0, 1], [np.inf, 0]]), "from state 1 to 0 is inf"),
        ([[0.5, 0.5]], "square"),
        (np.zeros((0, 0)), "not empty"),
        ([[1], [0.5, 0.5]], "equal length"),
        ([["a"]], "real numbers"),
        ([[1j]], "real numbers"),
    ],
)
def test_bad_matrices_are_explained(matrix, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(matrix)


@pytest.mark.parametrize(
    ("labels", "message"), [("abc", "3 labels"), ("aa", "2 states are named"), ([[1], [2]], "hashable")]
)
def test_bad_labels_are_explained(labels, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(np.eye(2), labels)


def test_integer_labels_are_never_read_as_positions():
    chain = MarkovChain(switch(0.1), [1, 2])
    assert (chain.index(1), chain.index(2)) == (0, 1)
    assert chain.tv_curve(0) == pytest.approx([1 / 3])
    with pytest.raises(ValueError, match="0 is not a state"):
        chain.index(0)
    assert MarkovChain(switch(0.1), "ab").index(1) == 1


def test_the_matrix_is_neither_changed_nor_shared():
    for matrix in (np.full((3, 3), 0.33333), sparse.csr_array(np.full((3, 3), 0.33333))):
        chain = MarkovChain(matrix)
        assert matrix.max() == 0.33333
        matrix *= 2
        chain.stationary()[:] = 0
        assert_allclose(chain.matrix(), 1 / 3, rtol=1e-15)
        assert_allclose(chain.stationary(), 1 / 3)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.dia_array])
def test_one_and_two_sparse_states(form):
    one, two = MarkovChain(form(np.ones((1, 1)))), MarkovChain(form(switch(0.1)))
    assert (one.stationary(), one.spectral_gap(), one.absolute_gap(), one.mixing_time()) == ([1], 1, 1, 0)
    assert (one.eigenvalues(), one.eigenfunctions(), one.hitting_times(0)) == ([1], [[1]], [0])
    assert chains.sinclair_bounds(one).lower == 0
    assert "1 state:" in chains.summary(one)
    assert (two.spectral_gap(), two.mixing_time()) == (pytest.approx(0.3), 3)


@given(st.integers(0, 1000), st.integers(4, 12), st.integers(2, 3), st.booleans())
def test_a_printed_matrix_is_rescaled_and_that_is_said(seed, n, decimals, is_sparse):
    printed = np.random.default_rng(seed).dirichlet(np.full(n, 3.0), n).round(decimals)
    assume(np.abs(printed.sum(axis=1) - 1).max() > 1e-9)
    with pytest.warns(UserWarning, match=f"Rounding to {decimals} decimals"):
        chain = MarkovChain(sparse.csr_array(printed) if is_sparse else printed)
    assert_allclose(chain.matrix(), printed / printed.sum(axis=1, keepdims=True))
    assert MarkovChain(chain.matrix()).rescaling is None


def test_a_stored_zero_is_not_a_move():
    assert MarkovChain(sparse.csr_array(([1.0, 0, 0, 1], [0, 1, 0, 1], [0, 2, 4]))).classes() == [[0], [1]]


def test_classes_and_their_laws():
    leak = 1e-12
    matrix = np.eye(5)
    matrix[:2, :3] = [[0.5, 0.5, 0], [0.5, 0.5 - leak, leak]]
    matrix[3:, 3:] = switch(0.1)
    chain = MarkovChain(matrix, "abcde")
    assert chain.classes() == [["a", "b"], ["c"], ["d", "e"]]
    assert chain.closed_classes() == [["c"], ["d", "e"]]
    assert_allclose(chain.stationary_laws(), [[0, 0, 1, 0, 0], [0, 0, 0, 2 / 3, 1 / 3]])
    assert_array_equal(chain.hitting_probabilities("c"), [1, 1, 1, 0, 0])
    assert (chain.spectral_gap(), chain.mixing_time(), chain.is_reversible()) == (0, math.inf, False)
    with pytest.raises(ValueError, match="not unique"):
        chain.stationary()


def test_the_identity():
    chain = MarkovChain(np.eye(3))
    assert_array_equal(chain.stationary_laws(), np.eye(3))
    assert (chain.period(), chain.is_reversible(), chain.absolute_gap()) == (1, True, 0)


@pytest.mark.parametrize("period", [2, 3, 12])
def test_a_periodic_chain_never_mixes(period):
    chain = MarkovChain(np.kron(np.roll(np.eye(period), 1, axis=1), switch(0.3)))
    assert (chain.period(), chain.mixing_time(), chain.absolute_gap()) == (period, math.inf, 0)
    assert chain.lazy().mixing_time() < math.inf
    assert chain.mixing_time(start=chain.stationary()) == 0


def test_cycles_of_coprime_lengths_are_aperiodic():
    assert MarkovChain([[0, 1, 0], [0.5, 0, 0.5], [1, 0, 0]]).period() == 1


def test_known_stationary_laws():
    assert_allclose(
        MarkovChain([[0.5, 0, 0.5], [0.25, 0.75, 0], [0.25, 0.75, 0]]).stationary(), [1 / 3, 1 / 2, 1 / 6]
    )
    assert MarkovChain(line(60, 0.1)).stationary()[59] == pytest.approx(8 / 9**60, rel=1e-12, abs=0)
    assert MarkovChain(line(5000, 0.1)).log_stationary()[-1] == pytest.approx(
        math.log(8) - 5000 * math.log(9)
    )


@given(st.booleans().flatmap(lambda reversible: matrices(reversible, tiny=True)))
def test_every_stationary_probability_has_a_small_relative_error(matrix):
    assert_allclose(MarkovChain(matrix).stationary(), oracles.rational_stationary(matrix), rtol=1e-10)


@given(matrices(reversible=True, tiny=True))
def test_reversibility_is_recognised(matrix):
    assert MarkovChain(matrix).is_reversible()


def test_a_faint_circulation_is_not_reversible():
    assert not MarkovChain(np.eye(3) + 1e-30 * np.array([[-3, 1, 2], [2, -3, 1], [1, 2, -3]])).is_reversible()


def test_moves_that_underflow_still_connect_their_states():
    log_matrix = np.full((3, 3), -np.inf)
    log_matrix[[0, 1, 2], [1, 2, 0]] = -3000, -1, -2
    for known in (None, [3000, 1, 2]):
        chain = MarkovChain.from_log_probabilities(log_matrix, log_stationary=known)
        assert chain.is_irreducible()
        assert_allclose(chain.lazy().log_stationary(), [0, -2999, -2998])
    with pytest.raises(ValueError, match="not stationary"):
        MarkovChain.from_log_probabilities(log_matrix, log_stationary=[3000, 2, 1])
    with pytest.raises(ValueError, match="natural logarithms"):
        MarkovChain.from_log_probabilities(np.full((2, 2), 0.5))


def test_rounding_in_logarithms_does_not_hide_a_period():
    log_matrix = np.where(np.kron([[0, 1], [1, 0]], np.ones((7, 7))), -math.log(7), -np.inf)
    assert MarkovChain.from_log_probabilities(log_matrix).period() == 2


def test_large_chains_that_are_not_reversible():
    quick = expander(3000, reversible=False)
    law = MarkovChain(quick).stationary()
    assert_allclose(law @ quick, law, rtol=1e-11)
    # Iteration would stop changing long before the switch had been flipped.
    trapped = MarkovChain(either(switch(1e-25), expander(700, reversible=False)))
    assert trapped.stationary()[:700].sum() == pytest.approx(2 / 3, rel=1e-10)


def test_neighbours_as_a_list_or_a_mapping():
    ring = MarkovChain.from_neighbours(lambda x: [(x + 1) % 5, (x - 1) % 5], 0)
    order = np.argsort(ring.labels)
    assert_allclose(ring.matrix()[np.ix_(order, order)], chains.cycle(5, hold=0).matrix())
    holding = MarkovChain.from_neighbours({"a": {"b": 0.1, "z": 0}, "b": {"a": 0.2}}.get, "a")
    assert_allclose(holding.matrix(), switch(0.1))
    with pytest.raises(TooLargeError, match="over 100 states"):
        MarkovChain.from_neighbours(lambda x: [x + 1], 0, max_states=100)
    with pytest.raises(ValueError, match="neighbours of 'b'"):
        MarkovChain.from_neighbours({"a": ["b"]}.get, "a")


@given(matrices(), st.integers(0, 100))
def test_metropolis_matches_its_formula(proposal, seed):
    weights = np.random.default_rng(seed).exponential(size=len(proposal))
    expected = np.minimum(proposal, proposal.T * weights / weights[:, None])
    expected += np.diag(1 - expected.sum(axis=1))
    assert_allclose(MarkovChain(proposal).metropolis(np.log(weights)).matrix(), expected, atol=1e-14)


def test_metropolis_reaches_targets_beyond_doubles_and_respects_their_support():
    chain = chains.cycle(5).metropolis([0, -2000, -4000, -np.inf, -1000])
    assert_allclose(chain.log_stationary(), [0, -2000, -4000, -np.inf, -1000])
