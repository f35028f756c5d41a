"""The tuned kernels agree with naive ones, and the state keeps its invariants, on tables of every kind."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mixwell.forest.arranging import arranged
from mixwell.forest.binning import Binning
from mixwell.forest.chain import advance, start_chain
from mixwell.forest.draws import Draws
from mixwell.forest.ensemble import view_forest
from mixwell.forest.merging import mean_forest
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.forest.prediction import evaluate
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.problem import ForestPrior, Outcome, Problem
from mixwell.forest.scales import ScalePrior
from mixwell.forest.snapshots import restore, snapshot_of
from mixwell.forest.state import GAMMA, NORMAL
from mixwell.forest.table import indexed, make_table

from . import naive
from .harness import Case, excess_error, sample

LEAVES = dict.fromkeys(["normal", "probit", "student"], (NORMAL,)) | dict.fromkeys(
    ["count", "survival"], (GAMMA,)
)
LEAVES |= {"varying": (NORMAL, GAMMA), "causal": (NORMAL, NORMAL), "multinomial": (GAMMA,) * 3}


@st.composite
def problems(draw, sizes=(1, 2, 63, 64, 65, 200, 300)):
    n_rows = draw(st.sampled_from(sizes))
    kinds = st.tuples(
        st.sampled_from([1, 2, 5, 63, 64, 130, 1000]), st.booleans(), st.sampled_from([0, 0.3, 1])
    )
    columns = draw(st.lists(kinds, min_size=1, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    X = np.column_stack(
        [np.where(rng.random(n_rows) < gaps, np.nan, rng.permutation(n_rows) % k) for k, _, gaps in columns]
    )
    table = indexed(Binning.learn(X, np.array([c[1] for c in columns]), None, 255).table(X))
    repeats = rng.uniform(0.2, 3, n_rows * draw(st.booleans()))
    family = draw(st.sampled_from(list(LEAVES)))
    groups = rng.integers(3, size=n_rows).astype(np.int32)
    outcome = Outcome(rng.choice(np.array([-1, 1], np.float32), n_rows), repeats, ScalePrior(1.0, 3.0))
    outcome = outcome._replace(by_row=groups + 0.5, groups=groups, by_group=np.full((1, 3), 1 / 3))
    if family in ("count", "survival"):
        outcome = outcome._replace(
            y=abs(outcome.y), by_group=np.array([[1.0, 2, 3], [repeats.sum() or n_rows, 0, 0]])
        )
    log_shape = shape_log_probabilities(0.95, draw(st.sampled_from([0.5, 2])), 8)
    prior = ForestPrior(
        draw(st.integers(1, 5)), log_shape, ScalePrior(0.3, np.inf), is_sparse=draw(st.booleans())
    )
    priors = tuple(
        prior._replace(leaf_kind=kind, is_weighted=family not in ("normal", "probit"))
        for kind in LEAVES[family]
    )
    return Problem(table, family, outcome, priors, {"student": 1, "count": 1, "survival": 3}.get(family, 0))


def started(problem):
    schedule = make_schedule(problem.table, dict.fromkeys(MOVES, 1), 5)._replace(adapt_frequencies=True)
    return start_chain(problem, schedule, 20, 3, np.random.default_rng(0))


LARGE = problems(sizes=(16_384, 20_001))  # enough rows to be arranged


@given(problems() | LARGE.map(arranged))
def test_prediction_and_the_residual_agree_with_a_walk_down_the_trees(problem):
    chain, draws = advance(problem, started(problem), 80)
    rows, n_forests = slice(0, problem.table.n_rows, 1 + problem.table.n_rows // 301), len(problem.priors)
    table = make_table(problem.table.bins[:, rows], problem.table.columns)
    fits = evaluate(table, draws)
    for index, prior in enumerate(problem.priors):
        forest, fit = (
            view_forest(chain.ensemble, index),
            naive.sum_trees(table, draws.forest(index - n_forests)),
        )
        assert_allclose(fits[index - n_forests], fit, atol=1e-5)
        target, residual = forest.target[rows], forest.residual[rows]
        precision = forest.precision[rows] if len(forest.precision) else 1
        held = np.log(residual / target) if prior.leaf_kind == GAMMA else (target - residual) / precision
        assert_allclose(held, fit, atol=1e-4)
    merged = mean_forest(draws.select(slice(None), 0), table.columns)
    assert_allclose(evaluate(table, merged).sum(0), fits[::n_forests].mean(0), atol=1e-5)
    sizes = [prior.n_trees for prior in problem.priors]
    assert_array_equal(
        Draws.from_arrays(draws.to_arrays(), sizes, draws.scales.shape[1], table.columns).ends, draws.ends
    )


@given(LARGE)
def test_arranging_keeps_each_row_whole(problem):
    def rows_of(problem):
        table, outcome = problem.table, problem.outcome
        fields = (*table.bins[:, : table.n_rows], outcome.y, outcome.repeats, outcome.by_row, outcome.groups)
        rows = np.array([field for field in fields if len(field)])
        return rows[:, np.lexsort(rows)]

    assert_array_equal(rows_of(arranged(problem)), rows_of(problem))


@given(LARGE, st.sampled_from([("normal", NORMAL), ("survival", GAMMA)]))
def test_skipping_chunks_changes_no_draw(problem, kind):
    """These families draw no number for each row, so the order of the rows shows only in the rounding."""
    (family, leaf), bins = kind, problem.table.bins[:, : problem.table.n_rows]
    y = ((bins[0] > bins[0].mean()) ^ (bins[-1] % 3 == 0)) * (problem.outcome.groups > 0)
    problem = problem._replace(
        family=family,
        outcome=problem.outcome._replace(y=y.astype(np.float32), by_group=np.ones((1, 3))),
        priors=(problem.priors[0]._replace(leaf_kind=leaf, is_weighted=leaf == GAMMA),),
        n_parameters=3,
    )
    ours, plain = (advance(each, started(each), 26)[1] for each in (arranged(problem), problem))
    assert_array_equal(ours.trees.rules, plain.trees.rules)
    assert_allclose(ours.trees.values, plain.trees.values, atol=1e-3)


def test_arranging_empties_most_chunks_of_a_small_leaf():
    X = np.random.default_rng(0).random((2**17, 6))
    table, y = Binning.learn(X, np.zeros(6, bool), None, 255).table(X), (X[:, 2] + X[:, 4]).astype(np.float32)
    bins = arranged(Problem(table, "normal", Outcome(y, np.zeros(0)), ())).table.bins
    assert ((bins[2] < 100) & (bins[4] > 150)).reshape(32, -1).any(axis=1).mean() < 0.4


@given(problems() | LARGE.map(arranged))
def test_masks_partition_the_rows_and_no_node_is_lost(problem):
    ensemble = advance(problem, started(problem), 80)[0].ensemble
    forest, in_use = ensemble.first, ensemble.roots.ravel().tolist()
    for index in in_use:
        node, rows = forest.nodes[index], forest.rows[index]
        assert node["n_rows"] == np.bitwise_count(rows).sum() > 0
        if node["left"]:
            left, right = forest.rows[node["left"]], forest.rows[node["right"]]
            assert_array_equal(left | right, rows)
            assert not (left & right).any()
            in_use += [int(node["left"]), int(node["right"])]
    assert sorted([0, *in_use, *forest.pool[forest.status.n_used :]]) == list(range(len(forest.nodes)))


@given(problems() | LARGE.map(arranged), st.lists(st.integers(1, 30), min_size=2, max_size=6), st.booleans())
def test_neither_rounds_nor_a_snapshot_between_them_change_the_draws(problem, rounds, is_packed):
    chain, pieces = started(problem), []
    for n_sweeps in rounds:
        chain, piece = advance(problem, chain, n_sweeps)
        pieces.append(piece)
        if is_packed:
            chain = restore(problem, pickle.loads(pickle.dumps(snapshot_of(problem, chain))))
    at_once, in_rounds = advance(problem, started(problem), sum(rounds))[1], Draws.concatenate(pieces)
    assert len(at_once) == max(sum(rounds) - 20, 0) // 3
    for name, array in at_once.to_arrays().items():
        assert_array_equal(array, in_rounds.to_arrays()[name])


def test_tuning_ends_with_the_warm_up():
    problem = Case([list(range(1, 101))], [False], np.linspace(0, 1, 100), n_trees=3).problem()
    cold = started(problem)
    reach = cold.schedule.reach.copy()
    warm, _ = advance(problem, cold, 20)
    tuning = warm.schedule.reach.tolist(), warm.schedule.moves["frequency"].tolist()
    later, _ = advance(problem, warm, 500)
    assert tuning[0] != reach.tolist()
    assert len(set(tuning[1])) > 1
    assert (later.schedule.reach.tolist(), later.schedule.moves["frequency"].tolist()) == tuning


@pytest.mark.parametrize("n_levels", [63, 64, 150])
def test_subsets_of_many_levels_have_uniform_size_under_the_prior(n_levels):
    case = Case([list(range(1, n_levels + 1))], [True], np.zeros(n_levels), max_depth=1)
    problem = case.problem("none")
    _, draws = sample(problem, {"grow_prune": 1, "change": 1, "shift": 4}, n_draws=8000)
    fits = evaluate(problem.table, draws)
    n_alike = (fits == fits[:, -1:]).sum(axis=1)
    # With k levels on the left, uniform on 1..m-1, a given level shares a side with k of them with chance k/m.
    sizes = np.arange(1, n_levels)
    expected = 0.2 * n_levels + 0.8 * np.mean(sizes**2 + (n_levels - sizes) ** 2) / n_levels
    assert excess_error(np.column_stack([n_alike, n_alike == n_levels]), [expected, 0.2]) <= 1


def test_no_kernel_reads_out_of_bounds_and_narrow_vectors_work():
    """Run the properties above with Numba's bounds checks, compiled for a processor with no extensions."""
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "agree or partition or snapshot"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "3 passed" in result.stdout
