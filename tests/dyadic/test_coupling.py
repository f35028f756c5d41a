import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mixwell.dyadic import SAMPLERS, DyadicCART, all_trees
from mixwell.dyadic.coupling import walk_pair
from mixwell.dyadic.moves import define_moves
from mixwell.dyadic.state import start_at
from tests.dyadic.cases import SMALL_CAPS, SMALL_Y, noiseless_cart, small_cart

FULL = frozenset(range(1, 8))


def tree_of(state):
    return frozenset(np.flatnonzero(state.internal).tolist())


def joint_steps(cart, sampler, trees, n, **tuning):
    """How often one coupled step from the two trees leads to each pair of trees."""
    moves, rng, seen = define_moves(cart, sampler, **tuning), np.random.default_rng(0), Counter()
    originals = [start_at(moves, tree) for tree in trees]
    for _ in range(n):
        states = [type(state)(*map(np.ndarray.copy, state)) for state in originals]
        walk_pair(moves, *states, len(trees[0] ^ trees[1]), False, 1, rng)
        seen[tuple(map(tree_of, states))] += 1
    return seen


def least_p_value(seen, side, cart, sampler, tree, **tuning):
    row = {
        to: math.exp(move.log_probability) for to, move in cart.transitions(sampler, tree, **tuning).items()
    }
    row[tree] = 1 - sum(row.values())
    counts = Counter(pair[side] for pair in seen.elements())
    return min(stats.binomtest(counts[to], seen.total(), row.get(to, 0)).pvalue for to in {*row, *counts})


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("nodes", [({1, 2}, {1, 3, 7}), ((), FULL), (FULL, {1}), ({1, 2, 3, 5}, {1, 2, 3})])
def test_each_chain_of_a_pair_moves_by_its_exact_row(sampler, nodes):
    trees = list(map(frozenset, nodes))
    seen = joint_steps(small_cart(), sampler, trees, 5000, **SMALL_CAPS)
    wrong = SAMPLERS[SAMPLERS.index(sampler) ^ 1]
    for side, tree in enumerate(trees):
        assert least_p_value(seen, side, small_cart(), sampler, tree, **SMALL_CAPS) > 1e-4
    if nodes[0] == {1, 2}:
        assert least_p_value(seen, 1, small_cart(), wrong, trees[1], **SMALL_CAPS) < 1e-9


def test_weights_below_the_floor_leave_the_rows_exact():
    cart, trees = DyadicCART(SMALL_Y, depth=3, c=260), [frozenset({1, 2}), frozenset({1, 3, 7})]
    seen = joint_steps(cart, "informed_twiggy", trees, 2000)
    assert min(least_p_value(seen, side, cart, "informed_twiggy", trees[side]) for side in (0, 1)) > 1e-4


@given(st.sampled_from(SAMPLERS), st.permutations(all_trees(3)), st.integers(1, 30))
def test_the_count_of_differences_is_right(sampler, trees, n_steps):
    moves = define_moves(small_cart(), sampler)
    x, y = start_at(moves, trees[0]), start_at(moves, trees[1])
    rng = np.random.default_rng(n_steps)
    n_taken, n_different = walk_pair(moves, x, y, len(trees[0] ^ trees[1]), False, n_steps, rng)
    assert n_different == len(tree_of(x) ^ tree_of(y))
    assert n_taken == n_steps or n_different == 0


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(("start", "lazy"), [(frozenset(), False), (FULL, True)])
def test_the_bound_lies_above_the_exact_curve_and_near_it(sampler, start, lazy):
    chain = small_cart().chain(sampler, lazy=lazy)
    meetings = small_cart().couple(sampler, n_pairs=1000, start=start, lazy=lazy, random_state=0)
    assert np.all(meetings.tv_bound(100, level=0.9999) >= chain.tv_curve(100, start))
    assert meetings.mixing_time(0.1) <= 2 * chain.mixing_time(0.1, start) + 5


def test_with_one_likely_tree_the_bound_is_the_exact_curve():
    cart, steps = noiseless_cart("deep", 4, 64), [30, 100, 300, 1000]
    exact = cart.chain("twiggy", lazy=False).tv_curve(steps, frozenset())
    bound = cart.couple("twiggy", n_pairs=2000, random_state=0).tv_bound(steps)
    assert np.all(np.abs(bound - exact) < 4 * np.sqrt(exact * (1 - exact) / 2000))


@pytest.mark.parametrize("sampler", ["grow_prune", "informed"])
def test_single_node_samplers_read_as_unmixed_on_the_deep_signal(sampler):
    meetings = noiseless_cart("deep", 6, 256).couple(sampler, 5000, n_pairs=100, random_state=0)
    assert not meetings.mixed
    assert meetings.mixing_time() == math.inf
    assert meetings.tv_bound([5000]) == 1
    assert meetings.tv_lower_bound() > 0.5
    assert str(meetings).startswith("Not mixed: 100 of 100 pairs")
    assert "node 32 is 1.00 too low" in str(meetings)


def test_twig_samplers_read_as_mixed_on_the_deep_signal():
    meetings = noiseless_cart("deep", 6, 256).couple("twiggy", 50_000, random_state=0)
    assert str(meetings).startswith("Mixed.")
    assert meetings.tv_lower_bound() == meetings.worst_node == 0
    relaxation_time = 2**6 * (2**6 - 1)
    assert 1 < meetings.mixing_time() / (math.log(4) * relaxation_time) < 1.5
    assert noiseless_cart("deep", 12, 2**13).couple("informed_twiggy", random_state=0).mixing_time() < 100


def test_the_lower_bound_lies_below_the_exact_distance():
    meetings = small_cart().couple("twiggy", 6, n_pairs=2000, start=FULL, random_state=0)
    assert 0.2 < meetings.tv_lower_bound() < small_cart().chain("twiggy", lazy=False).tv_curve([6], FULL)[0]


def test_threads_do_not_change_the_times():
    one, two = (small_cart().couple(n_pairs=21, n_jobs=n_jobs, random_state=3).times for n_jobs in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n_steps": 0}, "n_steps"),
        ({"n_pairs": 1}, "n_pairs"),
        ({"n_pairs": 10**9}, "to 1,000,000"),
        ({"start": [2]}, "2"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(ValueError, match=message):
        small_cart().couple(**given)
