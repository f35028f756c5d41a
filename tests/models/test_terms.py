"""What the default model's terms do for a user, and what the pilot runs choose."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw
from mixwell.terms.ramps import edge_positions

RUN = {"n_chains": 2, "n_warmup": 300, "n_draws": 100, "thin": 2, "n_jobs": 1, "random_state": 0}
RNG = np.random.default_rng(0)
X, NEW, NOISE = RNG.random((600, 4)), RNG.random((600, 4)), RNG.normal(size=600)


def error(model, truth, rows=NEW):
    return np.sqrt(np.mean((model.predict(rows) - truth) ** 2))


def terms_of(model):
    return set(model.trees(slice(1))["term"])


def test_a_trend_goes_on_beyond_the_training_range_with_wider_intervals():
    model, far = mw.BARTRegressor(**RUN).fit(X, 5 * X[:, 0] + NOISE), NEW + np.array([2, 0, 0, 0])
    lower, upper = model.mean_interval(far).T
    assert np.mean((lower < 5 * far[:, 0]) & (5 * far[:, 0] < upper)) > 0.8
    assert np.mean(upper - lower) > 3 * np.diff(model.mean_interval(NEW)).mean()


def test_wild_missing_and_collinear_values_do_not_spoil_a_slope():
    spoilt = np.c_[X, X[:, 0], 1e9 + 3 * X[:, 0]]
    spoilt[:3, 1], spoilt[3:60, 2] = [1e12, -9999, 9999], np.nan
    model = mw.BARTRegressor(**RUN).fit(spoilt, X @ [3, 3, 3, 0] + NOISE)
    assert error(model, NEW @ [3, 3, 3, 0], np.c_[NEW, NEW[:, 0], 1e9 + 3 * NEW[:, 0]]) < 0.25


def test_a_small_difference_of_collinear_columns_is_found():
    rows = np.r_[X, NEW][:, :1] + 1e-2 * RNG.normal(size=(1200, 100))
    truth = 300 * (rows[:, 0] - rows[:, 1])
    model = mw.BARTRegressor(**RUN).fit(rows[:600], truth[:600] + NOISE)
    assert error(model, truth[600:], rows[600:]) < truth.std() / 4


def test_many_levels_are_shrunk_as_a_random_effect_would_be():
    codes, effects = RNG.integers(400, size=2000), RNG.normal(size=400)
    y, table = effects[codes] + RNG.normal(size=2000), pd.DataFrame({"site": [f"s{code}" for code in codes]})
    shrunken = (np.bincount(codes, y) / (np.bincount(codes) + 1))[codes]
    model = mw.BARTRegressor(**RUN).fit(table, y)
    assert error(model, effects[codes], table) < 1.1 * np.sqrt(np.mean((shrunken - effects[codes]) ** 2))
    with pytest.warns(UserWarning, match="never saw"):
        assert model.mean_draws(pd.DataFrame({"site": ["new"]})).std() == pytest.approx(1, rel=0.25)


def test_the_trees_leave_over_a_thousand_levels_to_their_effects():
    levels, effects = np.arange(2200) % 1100, RNG.normal(size=1100)
    table = pl.DataFrame({"level": levels, "x": RNG.random(2200)})
    y = effects[levels] + 0.5 * RNG.normal(size=2200)
    model = mw.BARTRegressor(n_trees=20, smooth=True, categorical=["level"], **RUN).fit(table, y)
    lines = model.trees(slice(20))
    assert set(lines.filter(pl.col("column") == "level")["term"]) == {"levels"}
    assert error(model, effects[levels], table) < 1.1 * (1 + 2 / 0.5**2) ** -0.5


def test_a_few_huge_costs_do_not_beat_a_faint_trend():
    rng = np.random.default_rng(1)
    rows = rng.random((4000, 4))
    truth = 300 * np.exp(rows[:, 0])
    y = ((rng.random(4000) < 0.15) * rng.lognormal(-0.72, 1.2, 4000) * truth / 0.15)[:2000]
    model = mw.BARTRegressor(**RUN | {"n_chains": 1}).fit(rows[:2000], y)
    assert error(model, truth[2000:], rows[2000:]) < np.sqrt(np.mean((y.mean() - truth[2000:]) ** 2))


def test_soft_trees_are_chosen_for_a_smooth_interaction_and_pay_there():
    def surface(rows):
        return 20 * np.sin(np.pi * rows[:, 0] * rows[:, 1])

    auto, hard = (
        mw.BARTRegressor(smooth=smooth, **RUN).fit(X, surface(X) + NOISE) for smooth in ("auto", False)
    )
    assert "soft" in terms_of(auto) - terms_of(hard)
    assert error(auto, surface(NEW)) < 0.7 * error(hard, surface(NEW))


def test_steps_get_many_hard_trees_and_noise_gets_few():
    steps = mw.BARTRegressor(**RUN).fit(X, 10 * ((X[:, 0] > 0.5) ^ (X[:, 1] > 0.3)) + NOISE)._fit.settings
    noise = mw.BARTRegressor(**RUN).fit(X, NOISE)
    assert steps.n_trees > 2 * noise._fit.settings.n_trees or steps.smooth
    assert error(noise, 0) < 0.15


def test_the_trees_are_not_spent_on_a_long_tail():
    mean = 300 * np.exp(X[:, 0])
    y = (NEW[:, 0] < 0.3) * np.exp(1.2 * NOISE - 0.72) * mean / 0.3
    model = mw.BARTRegressor(**RUN).fit(X, y)
    assert error(model, mean, X) < 1.15 * np.sqrt(np.mean((y.mean() - mean) ** 2))
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_the_plain_sum_has_only_hard_trees_of_a_fixed_scale():
    model = mw.BARTRegressor(additive=False, smooth=False, **RUN | {"n_draws": 4}).fit(X, NOISE)
    assert (terms_of(model), model.trees()["tree"].max(), np.ptp(model.parameters_["leaf_sd"])) == (
        {"forest"},
        199,
        0,
    )


TABLE = pl.DataFrame(
    {
        "x": np.where(NEW[:, 0] < 0.1, np.nan, np.exp(2 * X[:, 0])),
        "w": X[:, 1],
        "colour": RNG.choice(["a", "b", "c"], 600),
    },
    nan_to_null=True,
)
TARGET = 100 + 5 * X[:, 0] * X[:, 1] + (TABLE["colour"] == "a").to_numpy() + 0.3 * NOISE


@pytest.fixture(scope="module")
def every_term():
    return mw.BARTRegressor(n_trees=8, smooth=True, **RUN | {"n_draws": 10}).fit(TABLE, TARGET)


def leaves_value(nodes, node, row, model):
    """By the manual's description of the table."""
    line = nodes[node]
    if line["left"] is None:
        return line["value"]
    value = row[line["column"]]
    if value is None:
        share = line["missing_left"]
    elif line["width"] is None:
        share = value <= line["threshold"] if line["levels"] is None else value in line["levels"]
    else:
        cuts = model._posterior.binning.cuts[model.columns_.position(line["column"])]
        edges, place = edge_positions(cuts), np.searchsorted(cuts, value)
        centre = edges[1 + np.searchsorted(cuts, line["threshold"])]
        along = np.clip((centre - edges[place : place + 2].mean()) / line["width"] + 0.5, 0, 1)
        share = 3 * along**2 - 2 * along**3
    return sum(
        s * leaves_value(nodes, line[side], row, model) for s, side in ((share, "left"), (1 - share, "right"))
    )


def line_value(line, row):
    if line["column"] is None:
        return line["value"]
    value = row[line["column"]]
    if line["term"] == "levels":
        return line["value"] * (value in line["levels"] if line["levels"] else value is None)
    if line["low"] is None:
        return line["value"] * (value is None)
    return line["value"] * (
        line["missing_as"] if value is None else np.clip(value, line["low"], line["high"])
    )


def test_the_table_of_every_term_adds_up_to_the_prediction(every_term):
    table, rows = every_term.trees(slice(3, 4)).filter(chain=1), TABLE[:30]
    assert set(table["term"]) == {"additive", "levels", "soft", "forest"}
    is_tree = pl.col("term").is_in(["soft", "forest"])
    trees = [tree.rows(named=True) for tree in table.filter(is_tree).partition_by("term", "tree")]
    by_hand = [
        sum(leaves_value(nodes, 0, row, every_term) for nodes in trees)
        + sum(line_value(line, row) for line in table.filter(~is_tree).rows(named=True))
        for row in rows.rows(named=True)
    ]
    assert_allclose(by_hand, every_term.mean_draws(rows)[1, 3], atol=1e-4)


@pytest.mark.parametrize("columns", [["x"], ["colour", "w"]])
def test_dependence_covers_every_term(every_term, columns):
    for point in every_term.partial_dependence(TABLE, columns, n_points=3).table.rows(named=True):
        moved = TABLE.with_columns(**{name: pl.lit(point[name]) for name in columns})
        assert point["mean"] == pytest.approx(every_term.predict(moved).mean(), abs=1e-4)


def test_every_term_is_saved_and_goes_on(every_term, tmp_path):
    every_term.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    assert_array_equal(loaded.mean_draws(TABLE), every_term.mean_draws(TABLE))
    draws = loaded.extend(TABLE, TARGET).mean_draws(TABLE)
    assert np.abs(draws[:, 10] - draws[:, 9]).mean() < 2 * np.abs(draws[:, 9] - draws[:, 8]).mean()


def test_the_order_of_the_rows_does_not_change_the_prior():
    y, order = 3 * X[:, 0] * X[:, 1] + 0.3 * NOISE, RNG.permutation(600)
    first, second = (
        mw.BARTRegressor(**RUN | {"n_draws": 4}).fit(X[rows], y[rows]) for rows in (order, order[::-1])
    )
    assert first._fit.settings == second._fit.settings
