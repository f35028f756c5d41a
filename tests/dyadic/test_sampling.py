import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixwell.dyadic import SAMPLERS, DyadicCART, all_trees, haar_signal
from mixwell.dyadic.moves import define_moves
from mixwell.dyadic.sampling import advance
from mixwell.dyadic.state import start_at
from tests.dyadic.cases import SMALL_CAPS, small_cart

TREES = all_trees(3)


def visited_trees(run):
    return np.argmin([run.distances(tree) for tree in TREES], axis=0)


def largest_surprise(path, matrix):
    """How far the counted transitions lie from the matrix, in standard errors."""
    counts = np.zeros_like(matrix)
    np.add.at(counts, (path[:-1], path[1:]), 1)
    assert not counts[matrix == 0].any()
    expected = counts.sum(axis=1, keepdims=True) * matrix
    return (np.abs(counts - expected) / np.sqrt(expected * (1 - matrix) + 1)).max()


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("noise_sd", [1.0, 0.6])
def test_simulated_frequencies_match_the_matrix_and_the_recursion(sampler, noise_sd):
    cart, n_steps = DyadicCART(small_cart().y, c=0.25, noise_sd=noise_sd), 300_000
    run = cart.sample(sampler, n_steps, n_chains=1, random_state=0, **SMALL_CAPS)
    chain = cart.chain(sampler, lazy=False, **SMALL_CAPS)
    assert largest_surprise(visited_trees(run)[0], chain.matrix()) < 4.5
    exact = cart.exact().node_probabilities
    error = np.sqrt(exact * (1 - exact) * 2 / chain.spectral_gap() / n_steps)
    assert np.all(np.abs(run.node_probabilities() - exact) <= 4 * error)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_sampler_without_its_proposal_correction_fails_that_check(sampler):
    cart, rng = small_cart(), np.random.default_rng(0)
    tree, path = frozenset(), []
    options = {tree: cart.transitions(sampler, tree, **SMALL_CAPS) for tree in TREES}
    for pick, accept in rng.random((20_000, 2)):
        for neighbour, transition in options[tree].items():
            if (pick := pick - np.exp(transition.log_proposal)) < 0:
                if np.log(accept) < cart.log_odds[list(neighbour)].sum() - cart.log_odds[list(tree)].sum():
                    tree = neighbour
                break
        path.append(TREES.index(tree))
    assert largest_surprise(np.array(path), cart.chain(sampler, lazy=False, **SMALL_CAPS).matrix()) > 6


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_deep_chains_match_the_exact_node_probabilities(sampler):
    cart = DyadicCART(np.random.default_rng(0).normal(size=128), c=0.14, noise_sd=0.45)
    runs = [cart.sample(sampler, 100_000, n_chains=1, random_state=seed) for seed in range(12)]
    shares = np.array([run.node_probabilities(n_warmup=10_000) for run in runs])
    exact = cart.exact().node_probabilities
    assert exact[32:].max() > 0.05
    assert np.all(np.abs(shares.mean(0) - exact) <= 5 * shares.std(0) / np.sqrt(12) + 1e-3)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_only_twigs_find_a_deep_signal(sampler):
    cart = DyadicCART(haar_signal([16], 2048) + np.random.default_rng(0).normal(size=2048))
    times = cart.sample(sampler, 20_000, random_state=0).hitting_times({1, 2, 4, 8, 16})
    assert np.all(np.isfinite(times) == sampler.endswith("twiggy"))


@given(st.sampled_from(SAMPLERS), st.integers(0, 1000), st.sampled_from([0.05, 3, 200]), st.floats(0.01, 1))
def test_the_sums_depend_on_the_tree_alone(sampler, seed, c, noise_sd):
    rng = np.random.default_rng(seed)
    cart = DyadicCART(rng.normal(size=64), c=c, noise_sd=noise_sd)
    moves = define_moves(cart, sampler, grow_cap=1e200, prune_cap=1e200)
    state = start_at(moves, frozenset(range(1, 1 + seed % 32)))
    advance(moves, (state, rng), 500)
    fresh = start_at(moves, frozenset(np.flatnonzero(state.internal).tolist()))
    for name in ("log_odds", "tips", "prune_weights", "prune_sums", "grow_sums", "n_missing"):
        assert np.array_equal(getattr(state, name), getattr(fresh, name)), name


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_summaries_agree_with_the_trees_visited(sampler):
    cart = small_cart()
    run = cart.sample(sampler, 200, n_chains=2, start={1, 3, 7}, random_state=0)
    trees = [[run.tree(t, chain) for t in range(1, 201)] for chain in range(2)]
    member = np.array([[[node in tree for node in range(8)] for tree in row] for row in trees])
    assert run.tree(0) == {1, 3, 7}
    assert np.array_equal(run.sizes, member.sum(2))
    assert run.log_odds == pytest.approx(member @ cart.log_odds)
    assert run.node_probabilities(50, 150)[1:] == pytest.approx(member[:, 50:150, 1:].mean((0, 1)))
    assert run.hitting_times([]).tolist() == [row.index(frozenset()) + 1 for row in trees]
    assert not run.hitting_times({1, 3, 7}).any()
    assert run.acceptance_rate == np.mean(np.diff(run.sizes, prepend=3) != 0)


def test_draws_depend_on_the_seed_and_not_on_threads_or_length():
    cart = small_cart()
    first = cart.sample("twiggy", 3000, random_state=1).log_odds
    assert np.array_equal(first[:, :100], cart.sample("twiggy", 100, random_state=1, n_jobs=2).log_odds)
    assert not np.array_equal(first[0], first[1])


def test_the_kernels_stay_within_their_arrays():
    # Run as plain Python, every index is checked, and nothing needs compiling.
    program = """
import numpy as np
from mixwell import dyadic
rng = np.random.default_rng(0)
for n in (4, 32):
    cart = dyadic.DyadicCART(rng.normal(size=n), c=0.2, noise_sd=0.4)
    cart.exact().band()
    for sampler in dyadic.SAMPLERS:
        cart.transitions(sampler, cart.sample(sampler, 300, random_state=0).tree())
for n in (1, 2, 3, 64, 65, 700):
    dyadic.denoise(rng.normal(size=n), 1.0)
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler": "gibbs"}, "must be one of"),
        ({"n_steps": 0}, "n_steps"),
        ({"n_steps": 10**12}, "over the limit"),
        ({"n_chains": 0}, "n_chains"),
        ({"start": {2}}, "lacks its parent 1"),
        ({"start": {1, 2, 4, 8}}, "no node 8"),
        ({"grow_cap": 0}, "grow_cap"),
        ({"prune_cap": np.inf}, "prune_cap"),
        ({"twig_decay": -1}, "twig_decay"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        small_cart().sample(**settings)
