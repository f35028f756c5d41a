"""Exact kernels against values from an independent enumeration, and the talk's table of rapid and slow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixwell.dyadic import SAMPLERS, DyadicCART, all_trees, haar_signal
from tests.dyadic.cases import LARGE_CAPS, SMALL_CAPS, noiseless_cart, small_cart

# (depth, signal, n): the gaps and the mixing times of the four samplers.
RAPID_AND_SLOW = {
    (3, "full", 64): ([0.0833334, 0.0833333, 0.249738, 0.24973], [26, 36, 20, 20]),
    (3, "full", 1024): ([0.0833333, 0.0833333, 0.249988, 0.249977], [26, 36, 20, 20]),
    (3, "spine", 64): ([0.0833333, 0.0208334, 0.249675, 0.24977], [34, 66, 24, 23]),
    (3, "spine", 1024): ([0.0833333, 0.0208333, 0.249987, 0.249977], [34, 66, 24, 23]),
    (3, "deep", 64): ([1.39921e-14, 0.00892858, 2.79842e-14, 0.24977], [9.90768e13, 155, 4.95384e13, 22]),
    (3, "deep", 128): ([1.10162e-16, 0.00892857, 2.20323e-16, 0.249923], [1.25842e16, 155, 6.29210e15, 22]),
    (3, "deep", 256): ([8.63987e-19, 0.00892857, 1.72797e-18, 0.249967], [1.60453e18, 155, 8.02266e17, 22]),
    (3, "deep", 512): ([6.76305e-21, 0.00892857, 1.35261e-20, 0.249976], [2.04981e20, 155, 1.02490e20, 22]),
    (3, "deep", 1024): ([5.28879e-23, 0.00892857, 1.05776e-22, 0.249977], [2.62119e22, 155, 1.31060e22, 22]),
    (4, "full", 64): ([0.0357143, 0.05, 0.249559, 0.24955], [87, 82, 38, 38]),
    (4, "full", 1024): ([0.0357143, 0.05, 0.249966, 0.249954], [87, 82, 38, 38]),
    (4, "spine", 64): ([0.0625, 0.00446429, 0.249519, 0.249679], [73, 310, 55, 47]),
    (4, "spine", 1024): ([0.0625, 0.00446429, 0.249986, 0.249966], [73, 310, 55, 47]),
    (4, "deep", 64): ([5.29634e-21, 0.00208333, 1.32408e-20, 0.249679], [2.61746e20, 665, 1.04698e20, 47]),
    (4, "deep", 128): ([3.69994e-24, 0.00208333, 9.24986e-24, 0.249895], [3.74680e23, 665, 1.49872e23, 47]),
    (4, "deep", 256): ([2.56987e-27, 0.00208333, 6.42467e-27, 0.249955], [5.39442e26, 665, 2.15777e26, 47]),
    (4, "deep", 512): ([1.77977e-30, 0.00208333, 4.44943e-30, 0.249965], [7.78917e29, 665, 3.11567e29, 47]),
    (4, "deep", 1024): ([1.23079e-33, 0.00208333, 3.07698e-33, 0.249966], [1.12634e33, 665, 4.50537e32, 47]),
}

# From {1, 2} in the small case: each sampler's proposal probability, and its lazy transition probability.
ROW = {
    (): [None, (0.25, 0.125), None, (0.3316350, 0.1658175)],
    (1,): [(0.5, 0.25), (0.25, 0.125), (0.5, 0.25), (0.1683650, 0.0841825)],
    (1, 2, 3): [(1 / 6, 0.0086518), (1 / 3, 0.0086518), (0.1014600, 0.0125481), (0.0885681, 0.0125481)],
    (1, 2, 4): [(1 / 6, 0.0242677), (1 / 24, 0.0080892), (0.1422947, 0.0242677), (0.1242142, 0.0080892)],
    (1, 2, 5): [(1 / 6, 0.0437015), (1 / 24, 0.0145672), (0.2562453, 0.0437015), (0.2236859, 0.0097198)],
    (1, 2, 3, 6): [None, (1 / 24, 0.0003497), None, (0.0053702, 0.0004410)],
    (1, 2, 3, 7): [None, (1 / 24, 0.0037877), None, (0.0581615, 0.0074207)],
}


@pytest.mark.parametrize(("column", "sampler"), list(enumerate(SAMPLERS)))
def test_one_row_of_the_small_case(column, sampler):
    found = small_cart().transitions(sampler, {1, 2}, **SMALL_CAPS)
    expected = {frozenset(tree): row[column] for tree, row in ROW.items() if row[column]}
    assert found.keys() == expected.keys()
    for tree, logs in found.items():
        assert np.exp(logs) / [1, 2] == pytest.approx(expected[tree], abs=1e-7)


@pytest.mark.parametrize(
    ("sampler", "gap", "lazy_time", "time"),
    [
        ("grow_prune", 0.070932117, 36, 18),
        ("twiggy", 0.126162564, 25, 12),
        ("informed", 0.084352178, 34, 17),
        ("informed_twiggy", 0.156680878, 22, 11),
    ],
)
def test_mixing_in_the_small_case(sampler, gap, lazy_time, time):
    chain = small_cart().chain(sampler, **SMALL_CAPS)
    assert chain.spectral_gap() == pytest.approx(gap, abs=1e-9)
    assert chain.mixing_time() == lazy_time
    assert small_cart().chain(sampler, lazy=False, **SMALL_CAPS).mixing_time() == time


@pytest.mark.parametrize(("depth", "signal", "n"), RAPID_AND_SLOW)
def test_rapid_and_slow(depth, signal, n):
    chains = [noiseless_cart(signal, depth, n).chain(sampler, **LARGE_CAPS) for sampler in SAMPLERS]
    gaps, times = RAPID_AND_SLOW[depth, signal, n]
    assert [chain.spectral_gap() for chain in chains] == pytest.approx(gaps, rel=5e-6, abs=0)
    assert [chain.mixing_time() for chain in chains] == pytest.approx(times, rel=5e-6)


@pytest.mark.parametrize(
    ("twig_decay", "time"), [(1, 177), (4, 3771), (100, pytest.approx(4.48e7, rel=2e-3))]
)
def test_favouring_shallow_twigs_slows_a_deep_signal(twig_decay, time):
    assert noiseless_cart("deep", 4, 64).chain("twiggy", twig_decay=twig_decay).mixing_time() == time


@pytest.mark.parametrize(
    ("log_odds", "default", "large_caps", "no_caps"),
    [
        (3, [26, 27, 21, 26], [159, 125], [161, 126]),
        (5, [26, 29, 21, 27], [657, 658], [1193, 931]),
        (7, [26, 29, 21, 27], [223, 234], [8783, 6865]),
        (10, [26, 28, 21, 27], [20, 26], [72369, 67661]),
    ],
)
def test_large_caps_trap_the_informed_samplers_on_moderate_signals(log_odds, default, large_caps, no_caps):
    cost = -DyadicCART(np.zeros(256), depth=3).log_odds[1]
    cart = DyadicCART(haar_signal([1, 2, 3], 256, np.sqrt(2 * 257 * (log_odds + cost)) / 256), depth=3)
    assert [cart.chain(sampler).mixing_time() for sampler in SAMPLERS] == default
    for caps, times in ((LARGE_CAPS, large_caps), ({"grow_cap": 1e290, "prune_cap": 1e290}, no_caps)):
        assert [cart.chain(sampler, **caps).mixing_time() for sampler in SAMPLERS[2:]] == times


def test_default_caps_cost_little_on_strong_signals():
    carts = (noiseless_cart(signal, 4, 256) for signal in ("full", "deep"))
    assert [cart.chain("informed_twiggy").mixing_time() for cart in carts] == [41, 46]


@given(st.sampled_from(SAMPLERS), st.integers(0, 1000), st.sampled_from([0.1, 3, 400]), st.floats(-5, 1))
def test_detailed_balance_holds_where_probabilities_underflow(sampler, seed, c, log_noise):
    cart = DyadicCART(np.random.default_rng(seed).normal(size=16), c=c, noise_sd=10**log_noise)
    rows = {tree: cart.transitions(sampler, tree) for tree in all_trees(3)}
    for tree, row in rows.items():
        assert sum(np.exp(move.log_probability) for move in row.values()) <= 1 + 1e-12
        for other, move in row.items():
            log_ratio = cart.log_odds[list(other - tree)].sum() - cart.log_odds[list(tree - other)].sum()
            assert move.log_probability - rows[other][tree].log_probability == pytest.approx(log_ratio)
    assert cart.chain(sampler).is_reversible()


def test_a_matrix_too_large_to_build_is_refused():
    with pytest.raises(ValueError, match="458,330"):
        DyadicCART(np.zeros(64)).chain("twiggy")
