"""The tuned kernels agree with naive ones, and the state keeps its invariants, on tables of every kind."""

import os
import pickle
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from mixwell import BARTSurvival
from mixwell.columns import Columns
from mixwell.families import FAMILIES
from mixwell.families.causal import Causal
from mixwell.fitting import specification as specifying
from mixwell.fitting.chain import Chain
from mixwell.fitting.draws import Draws, evaluate
from mixwell.fitting.training import prepare
from mixwell.forest.arranging import format_1_order, row_order
from mixwell.forest.binning import Binning
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.forest.residual import lift_out, put_back, settle
from mixwell.forest.table import SPAN_ROWS, as_flags
from mixwell.forest.walking import list_nodes
from mixwell.settings import Settings
from mixwell.terms.rows import Block, Rows

from . import naive
from .harness import NO_LIKELIHOOD, Case, excess_error, sample

KINDS = ("normal", "varying", "student", "count", "probit", "multinomial", "survival", "causal")


@st.composite
def fits(draw, sizes=(3, 63, 64, 65, 200, 300), has_every_term=True, families=KINDS):
    """The arguments of `prepare`."""
    n_rows = draw(st.sampled_from(sizes))
    kinds = st.tuples(
        st.sampled_from([1, 2, 5, 63, 64, 130, 1000]), st.booleans(), st.sampled_from([0, 0.3, 1])
    )
    columns = draw(st.lists(kinds, min_size=1, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    X = np.column_stack(
        [
            np.where(rng.random(n_rows) < missing, np.nan, rng.permutation(n_rows) % k)
            for k, _, missing in columns
        ]
    )
    described = Columns.learn(X, [place for place, column in enumerate(columns) if column[1]])
    family, codes = draw(st.sampled_from(sorted(families))), rng.permutation(n_rows) % 3
    y = codes > 0 if family == "probit" else 1.0 * codes
    if family == "survival":
        y = BARTSurvival()._check_target(np.c_[codes + 1, codes > 0])
    rows = Rows(described.encode(X))
    if family == "causal":
        rows = Rows(np.c_[rows.X, rng.random(n_rows)], {"treatment": 1.0 * (rng.permutation(n_rows) % 3 > 0)})
    settings = Settings(
        **dict.fromkeys(["n_trees", "n_noise_trees", "n_effect_trees"], draw(st.integers(1, 5))),
        **dict.fromkeys(["leaf_sd", "noise_leaf_sd"], 0.3),
        depth_penalty=draw(st.sampled_from([0.5, 2])),
        max_depth=8,
        weights="counts",
        is_settled=True,
        n_soft_trees=2,
        **draw(st.sampled_from([{}, {"additive": True, "smooth": True}][: 1 + has_every_term])),
        is_skewed=draw(st.booleans()),
        sparse=draw(st.booleans()),
    )
    return (
        Causal.of(FAMILIES["normal"]) if family == "causal" else FAMILIES[family],
        settings,
        described,
        rows,
        y,
        rng.uniform(0.2, 3, n_rows) if draw(st.booleans()) else None,
    )


def started(specification):
    schedule = make_schedule(specification.training.table, dict.fromkeys(MOVES, 1), 5)
    return Chain.start(
        specification, schedule._replace(adapt_frequencies=True), 20, 3, np.random.default_rng(0)
    )


LARGE = (16_384, 20_001)  # whole chunks, and a last word with padding
TRAININGS = (fits() | fits(LARGE)).map(lambda arguments: prepare(*arguments))


@given(TRAININGS)
def test_prediction_and_the_residual_agree_with_a_walk_down_the_trees(training):
    specification, data = training.specification, training.data
    draws, model = (chain := started(specification)).advance(80), specification.model
    rows = slice(0, specification.n_rows, 1 + specification.n_rows // 301)
    block = Block.of(data.rows.X[specification.training.order][rows], data.binning)
    sums = evaluate(draws.terms, block, len(model.predictors), len(draws))
    for effect, baseline, multipliers in model.family.links(model):
        sums[baseline] += sums[effect] * multipliers[rows]
    for number, (target, residual, precision, _) in enumerate(chain.state.predictors):
        forest = draws.terms[number, "forest"]
        assert_allclose(forest.at(block)[-1], naive.sum_trees(block.table, forest.forests[-1]), atol=1e-5)
        target, residual, precision = target[rows], residual[rows], precision[rows] if len(precision) else 1
        multiplies = model.predictors[number].role.multiplies
        held = np.log(residual / target) if multiplies else (target - residual) / precision
        assert_allclose(held, sums[number, -1], atol=1e-4)
    saved = Draws.from_arrays(draws.to_arrays(), model.family, data.binning)
    for key, term in draws.terms.items():
        assert_allclose(term.averaged().at(block).sum(axis=0), term.at(block).mean(axis=0), atol=1e-4)
        assert_array_equal(saved.terms[key].at(block), term.at(block))


@njit
def lift_last_tree(forest):
    for tree in range(len(forest.roots)):
        if tree:
            put_back(forest)
        forest.visit.tree = tree
        list_nodes(forest, tree)
        lift_out(forest)
    settle(forest)


@given(TRAININGS)
def test_sums_by_subtraction_equal_sums_over_a_leaf_s_rows(training):
    (chain := started(training.specification)).advance(30)
    for number in range(len(chain.state.predictors)):
        lift_last_tree(forest := chain.terms[number, "forest"].forest)
        _, residual, precision, _ = forest.predictor
        for leaf in forest.nodes[forest.leaves[: forest.visit.n_leaves]]:
            rows = as_flags(forest.rows[leaf["id"]])
            for name, values in ("total", residual), ("weight", precision if len(precision) else 1.0 * rows):
                assert abs(leaf[name] - values[rows].sum(dtype=float)) < 1e-5 * (1 + abs(values).sum())


def unarranged(arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(specifying, "row_order", lambda *_: None)
        return prepare(*arguments).specification


@given(fits(LARGE))
def test_arranging_keeps_each_row_whole_and_knows_where_it_went(arguments):
    def rows_of(specification):
        table, values, *_ = specification.training
        return np.array([field for field in (*table.bins[:, : table.n_rows], *values.values()) if len(field)])

    arranged = prepare(*arguments).specification
    assert_array_equal(rows_of(arranged), rows_of(unarranged(arguments))[:, arranged.training.order])


@given(fits(LARGE, False, ["normal"]))
def test_skipping_words_changes_no_draw(arguments):
    """This family draws no number for each row, so the order of the rows shows only in the rounding."""
    both = prepare(*arguments).specification, unarranged(arguments)
    ours, plain = (started(each).advance(26).terms[0, "forest"].forests.trees for each in both)
    assert_array_equal(ours.rules, plain.rules)
    assert_allclose(ours.values, plain.values, atol=1e-3)


def test_a_shift_finds_its_rows_in_every_span_of_the_index():
    """Without an index, whose runs are then all too long, a shift routes the node's rows afresh."""
    rng = np.random.default_rng(0)
    X = rng.random((2 * SPAN_ROWS + 99, 2))
    y, settings = X.sum(axis=1) + rng.normal(size=len(X)), Settings(n_trees=3)
    listed = prepare(FAMILIES["normal"], settings, Columns.learn(X), Rows(X), y, None).specification
    table = listed.training.table
    too_long = np.arange(table.run_starts.size, dtype=np.uint32).reshape(2, -1) * np.uint32(len(X))
    unlisted = replace(listed, training=listed.training._replace(table=table._replace(run_starts=too_long)))
    ours, plain = (started(each).advance(60).terms[0, "forest"].forests.trees for each in (listed, unlisted))
    assert_array_equal(ours.rules, plain.rules)
    assert_allclose(ours.values, plain.values, atol=1e-3)


def test_arranging_empties_most_words_of_a_small_leaf():
    X = np.random.default_rng(0).random((2**17, 6))
    table = Binning.learn(X, np.zeros(6, bool), None, 255).table(X)
    bins = table.bins[:, row_order(table, X[:, 2] + X[:, 4])]
    assert ((bins[2] < 100) & (bins[4] > 150)).reshape(-1, 64).any(axis=1).mean() < 0.3


def test_a_large_checkpoint_of_format_1_finds_its_rows_in_the_order_that_it_saved():
    X = np.random.default_rng(0).random((20_000, 6))
    table = Binning.learn(X, np.zeros(6, bool), None, 255).table(X)
    assert zlib.crc32(format_1_order(table, X[:, 2] + 2 * X[:, 4])) == 2136201298


@given(TRAININGS)
def test_masks_partition_the_rows_and_no_node_is_lost(training):
    (chain := started(training.specification)).advance(80)
    forest = chain.terms[0, "forest"].forest
    in_use = forest.roots.tolist()
    for index in in_use:
        node, rows = forest.nodes[index], forest.rows[index]
        assert node["n_rows"] == np.bitwise_count(rows).sum() > 0
        if node["left"]:
            left, right = forest.rows[node["left"]], forest.rows[node["right"]]
            assert_array_equal(left | right, rows)
            assert not (left & right).any()
            in_use += [int(node["left"]), int(node["right"])]
    assert sorted([0, *in_use, *forest.pool[forest.draft.first :]]) == list(range(len(forest.nodes)))


@given(TRAININGS, st.lists(st.integers(1, 30), min_size=2, max_size=6), st.booleans())
def test_neither_rounds_nor_a_snapshot_between_them_change_the_draws(training, rounds, is_packed):
    chain, pieces = started(specification := training.specification), []
    for n_sweeps in rounds:
        pieces.append(chain.advance(n_sweeps))
        if is_packed:
            chain = Chain.restore(specification, pickle.loads(pickle.dumps(chain.snapshot())))
    at_once, in_rounds = started(specification).advance(sum(rounds)), Draws.concatenate(pieces)
    assert len(at_once) == max(sum(rounds) - 20, 0) // 3
    for name, array in at_once.to_arrays().items():
        assert_array_equal(array, in_rounds.to_arrays()[name])


def test_tuning_ends_with_the_warm_up():
    chain = started(Case([list(range(1, 101))], [False], np.linspace(0, 1, 100), n_trees=3).specification())

    def tuning_after(n_sweeps):
        chain.advance(n_sweeps)
        return chain.schedule.reach.tolist(), chain.schedule.moves["frequency"].tolist()

    cold, warm, later = map(tuning_after, (0, 20, 500))
    assert warm[0] != cold[0]
    assert len(set(warm[1])) > 1
    assert later == warm


@pytest.mark.parametrize("n_levels", [63, 64, 150])
def test_subsets_of_many_levels_have_uniform_size_under_the_prior(n_levels):
    case = Case([list(range(1, n_levels + 1))], [True], np.zeros(n_levels), max_depth=1)
    specification = case.specification(NO_LIKELIHOOD)
    _, draws = sample(specification, {"grow_prune": 1, "change": 1, "shift": 4}, n_draws=8000)
    values = case.fits(draws)
    n_alike = (values == values[:, -1:]).sum(axis=1)
    # With k levels on the left, uniform on 1..m-1, a given level shares a side with k of them with probability k/m.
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
