import math
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mixwell import chains
from mixwell.chains import MarkovChain
from tests.chains import oracles
from tests.chains.oracles import either, expander, line, matrices, switch


@given(matrices(reversible=True, tiny=True), st.sampled_from([0.01, 0.25]))
def test_reversible_bounds_hold(matrix, eps):
    chain = MarkovChain(matrix)
    lower, upper = chains.sinclair_bounds(chain, eps)
    assert lower <= chains.spectral_lower_bound(chain, eps) <= chain.mixing_time(eps) * (1 + 1e-9)
    assert chain.mixing_time(eps) <= upper
    assert (chain.tv_curve(20, start=1) <= chains.spectral_tv_bound(chain, 20, start=1) + 1e-14).all()


@given(matrices(tiny=True))
def test_general_bounds_hold(matrix):
    chain = MarkovChain(matrix).lazy(0.1)
    time, cut = chain.mixing_time(), chains.conductance(chain)
    assert max(cut.mixing_lower_bound(), chains.spectral_lower_bound(chain)) <= time * (1 + 1e-9)
    assert time <= chains.fill_bound(chain) < math.inf
    assert max(cut.gap_lower_bound, 1 / chains.congestion(chain).relaxation_bound) <= chain.spectral_gap() * (
        1 + 1e-8
    )


def test_the_values_of_the_spectral_bounds():
    chain = MarkovChain(switch(0.01))
    assert chains.sinclair_bounds(chain) == (12, 83)  # 32.33 log(2) / 2 and log(12) / 0.03
    assert chains.spectral_lower_bound(chain) == 23
    assert chains.fill_bound(chain) == math.ceil(math.log(1 / 12) / math.log(0.97**2))
    assert_allclose(
        chains.spectral_tv_bound(chain, [0, 10], start=None), 0.5**0.5 * 0.97 ** np.array([0, 10])
    )


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        (chains.cycle(4, hold=0), "aperiodic"),
        (chains.riffle_shuffle(5), "reversible"),
        (MarkovChain(np.eye(2)), "communicating classes"),
    ],
)
def test_sinclairs_hypotheses_are_checked(chain, message):
    with pytest.raises(ValueError, match=message):
        chains.sinclair_bounds(chain)


def conductance_by_brute_force(matrix):
    law, states = oracles.rational_stationary(matrix), range(len(matrix))
    cuts = (np.isin(states, subset) for size in states[1:] for subset in combinations(states, size))
    return min(law[a] @ matrix[a][:, ~a].sum(axis=1) / min(law[a].sum(), law[~a].sum()) for a in cuts)


@given(st.booleans().flatmap(lambda reversible: matrices(reversible, tiny=True)))
def test_small_conductances_are_exact(matrix):
    chain = MarkovChain(matrix)
    cut = chains.conductance(chain)
    assert cut.is_exact
    assert cut.mass <= 0.5 + 1e-12
    assert_allclose(
        [cut.value, chains.conductance(chain, cut.bottleneck).value], conductance_by_brute_force(matrix)
    )
    if chain.is_reversible():
        assert chain.spectral_gap() <= cut.gap_upper_bound * (1 + 1e-9)
    else:
        assert cut.gap_upper_bound is None


def test_the_conductance_of_a_long_line_is_exact():
    cut = chains.conductance(MarkovChain(line(1000, 0.5)))
    assert (cut.is_exact, cut.value, len(cut.bottleneck)) == (True, pytest.approx(1 / 1000), 500)


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("n", [20, 600])
def test_a_sweep_finds_a_tiny_bottleneck_but_claims_no_lower_bound(n, reversible):
    cut = chains.conductance(MarkovChain(either(switch(1e-33), expander(n, reversible))))
    assert cut.bottleneck == list(range(n, 2 * n))
    assert_allclose(cut.value, 1e-33)
    assert (cut.is_exact, cut.gap_lower_bound) == (False, None)


@given(st.integers(23, 70), st.integers(0, 100))
def test_a_sweep_takes_the_best_cut_along_the_eigenfunction(n, seed):
    chain = MarkovChain(expander(n, reversible=True, seed=seed))
    order = np.argsort(chain.eigenfunctions(2)[:, 1])
    best = min(chains.conductance(chain, order[:size]).value for size in range(1, n))
    assert chains.conductance(chain).value == pytest.approx(best)


def along_the_line(x, y):
    return range(x, y + 1) if x < y else range(x, y - 1, -1)


def test_three_ways_to_give_paths_agree():
    chain = MarkovChain(line(8, 0.5))
    listed = {pair: along_the_line(*pair) for pair in permutations(range(8), 2)}
    for found in (
        chains.congestion(chain),
        chains.congestion(chain, along_the_line),
        chains.congestion(chain, listed),
        chains.tree_congestion(chain, lambda x: x + np.sign(2 - x)),
        chains.tree_congestion(chain, {x: x - 1 for x in range(1, 8)}),
    ):
        assert (found.rho, found.length, set(found.busiest_move)) == (pytest.approx(4), 7, {3, 4})


def test_congestion_where_the_masses_underflow():
    chain = MarkovChain(line(3, 0.5)).metropolis([0, -5000, -4930])
    for found in (chains.congestion(chain, along_the_line), chains.tree_congestion(chain, {0: 1, 1: 2})):
        assert_allclose(found.rho, 2 * math.exp(70), rtol=1e-9)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda chain: chains.congestion(chain, lambda x, y: [x, y]), "from 0 to 2, which is not a move"),
        (lambda chain: chains.congestion(chain, {}), "must start and end"),
        (lambda chain: chains.tree_congestion(chain, {1: 0}), "exactly one"),
        (lambda chain: chains.tree_congestion(chain, {1: 0, 2: 3, 3: 2}), "loop"),
    ],
)
def test_bad_paths_are_explained(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(MarkovChain(line(4, 0.5)))
