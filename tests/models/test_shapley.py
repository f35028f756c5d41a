"""Shapley values against a sum over every coalition, and against each family's own predictions."""

import itertools
import math
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.base import clone

import mixwell as mw
from mixwell.terms import tree_shapley
from mixwell.terms.shapley import coalition_explainer
from tests.models import families

RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.uniform(-1, 1, (400, 4)), schema=list("abcd")).with_columns(
    kind=RNG.choice(["$x^$", "y", "z"], 400)
)
Y = (4 * X["a"] * X["b"] * (X["c"] > 0) + X["d"] * (X["kind"] == "y")).to_numpy() + RNG.normal(0, 0.1, 400)
X = X.with_columns(b=pl.when(pl.col("d") < 0.8).then("b"))
RUN = {"n_chains": 2, "n_warmup": 100, "n_draws": 35, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def model():
    return mw.BARTRegressor(n_trees=8, smooth=True, **RUN).fit(X, Y)


def by_coalitions(draws_at, rows, background):
    """Shape (draw, row, column), from the definition."""
    n_columns, pairs = rows.width, np.indices((len(rows), len(background))).reshape(2, -1)
    worths = {}
    for chosen in itertools.product([False, True], repeat=n_columns):
        mixed = [
            rows[name][pairs[0]] if own else background[name][pairs[1]]
            for name, own in zip(rows.columns, chosen, strict=True)
        ]
        worths[chosen] = draws_at(pl.DataFrame(mixed)).reshape(-1, len(rows), len(background)).mean(axis=2)
    values = np.zeros((*worths[chosen].shape, n_columns))
    for chosen, column in itertools.product(worths, range(n_columns)):
        if not chosen[column]:
            gain = worths[*chosen[:column], True, *chosen[column + 1 :]] - worths[chosen]
            values[..., column] += gain / (n_columns * math.comb(n_columns - 1, sum(chosen)))
    return values


def assert_exact(found, draws):
    expected = [draws.mean(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)]
    assert_allclose([found.values, found.lower, found.upper], expected, atol=2e-5 * abs(draws).max())


def test_every_term_s_values_and_intervals_equal_the_sum_over_coalitions(model):
    rows, background = X[:7], X[100:170]
    assert set(model.trees(slice(1))["term"]) == {"forest", "soft", "additive", "levels"}
    assert rows["b"].has_nulls()
    found = model.explain(rows, background)
    assert_exact(found, by_coalitions(model.mean_draws, rows, background))
    assert found.base == pytest.approx(model.predict(background).mean(), abs=1e-5)
    assert_allclose(found.base + found.values.sum(axis=1), model.predict(rows), atol=1e-5)


def test_random_slopes_and_an_offset_are_exact_without_a_fast_path():
    groups = {"kind": ["a", "b"], "other": ["a"]}
    table = X.drop("c").with_columns(other=np.arange(400) % 9)
    model = mw.BARTRegressor(n_trees=3, groups=groups, offset="d", **RUN | {"n_draws": 5})
    model.fit(table, Y + table["other"].to_numpy() * X["a"].to_numpy())
    rows, background = table[:25].with_columns(other=np.arange(25) % 11), table[100:150]
    assert_exact(found := model.explain(rows, background), by_coalitions(model.mean_draws, rows, background))
    assert found.table.filter(row=10, column="other")["value"].item() == "new"


def test_a_date_s_trend_and_cycles_are_exact_together():
    table = X.select("a", "kind").with_columns(day=np.datetime64("2020-01-01") + np.arange(400))
    model = mw.BARTRegressor(n_trees=3, **RUN | {"n_draws": 4}).fit(table, Y + 3 * (np.arange(400) % 7 < 2))
    assert (0, "calendar") in model._posterior.draws.terms
    assert_exact(model.explain(table[:9], table[::9]), by_coalitions(model.mean_draws, table[:9], table[::9]))


def test_each_arm_has_its_own_values():
    arms = np.array(["a", "b", "c"])[np.arange(400) % 3]
    model = mw.CausalBART(n_trees=3, n_effect_trees=3, **RUN | {"n_draws": 4})
    model.fit(X, Y * (arms == "c"), treatment=arms, propensity=np.full((400, 3), 1 / 3))
    found = model.explain(X[:20])
    assert (found.predictors, found.scale) == (["effect b", "effect c"], "effect on the mean")
    assert_allclose(found.prediction, model.effect(X[:20]), atol=1e-5)
    assert len(found.plot_summary().axes) == 3


@pytest.mark.parametrize("most_enumerated", [0, 2, 10])
def test_a_deep_tree_is_exact_by_pairs_and_by_coalitions(most_enumerated, monkeypatch):
    tree = mw.BayesianCARTRegressor(**RUN | {"n_draws": 4}).fit(X, Y)
    monkeypatch.setattr(tree_shapley, "MOST_ENUMERATED", most_enumerated)
    assert_exact(tree.explain(X[:9], X[-30:]), by_coalitions(tree.mean_draws, X[:9], X[-30:]))


def test_the_fallback_agrees_with_the_trees_own_way(model):
    posterior, encoded = model._posterior, model.columns_.encode(X)
    rows, background = posterior.block(encoded[:40]), posterior.block(encoded[40:70])
    for term in posterior.thinned(3).first_terms:
        own, general = values = np.zeros((2, 3, X.width, 40), np.float32)
        term.shapley(background)(rows, own)
        coalition_explainer(term, background)(rows, general)
        assert_allclose(*values, atol=1e-5)


def test_a_large_background_is_sampled_or_used_whole(model):
    large = pl.concat([X[:50]] * 20 + [X[50:100]] * 5)
    whole = model.explain(X[:3], large, n_background=len(large))
    parts = [model.explain(X[:3], each).values for each in (X[:50], X[50:100])]
    assert_allclose(whole.values, 0.8 * parts[0] + 0.2 * parts[1], atol=1e-5)
    sampled = model.explain(X[:3], large)
    assert sampled.base == pytest.approx(whole.base, abs=0.05)
    assert_allclose(sampled.prediction, whole.prediction, atol=1e-5)


@pytest.mark.parametrize("name", families.FAMILIES)
def test_every_predictor_of_every_family_adds_up_on_the_scale_that_is_named(name):
    estimator, given = families.FAMILIES[name]
    model, rows = clone(estimator).fit(families.X, **given), families.X[::40]
    posterior, found = model._posterior, model.explain(rows, families.X[::7])
    assert "linear predictor" not in found.scale
    meanings, sums = posterior.family.predictors, posterior.latent(model._rows(rows)).predictors.mean(axis=1)
    expected = {each.name: each.offset + each.scale * own for each, own in zip(meanings, sums, strict=True)}
    if "over the classes" in found.scale:
        assert found.predictors == list(model.classes_)
        logs = np.log(model.mean_draws(rows)).mean(axis=(0, 1))
        assert_allclose(found.prediction, logs - logs.mean(axis=1, keepdims=True), atol=1e-4)
        assert_allclose(model.explain(rows, families.X[::7], of="Gentoo").values, found.values[..., 2])
        return
    if name == "binary":
        assert_allclose(found.prediction, special.ndtri(model.mean_draws(rows)).mean(axis=(0, 1)), atol=1e-4)
    for of in expected.keys() - {"baseline"}:
        one = model.explain(rows, families.X[::7], of=of)
        assert_allclose(one.prediction, expected[of], atol=1e-4 * abs(expected[of]).max())
        assert (one.lower <= one.upper).all()
    if name == "causal":
        assert_allclose(found.prediction, model.effect(rows), atol=0.01)
        with pytest.raises(ValueError, match="lacks the propensity"):
            model.explain(families.X, of="baseline")


def test_the_table_and_the_figures_use_the_columns_own_terms(model, tmp_path):
    found = model.explain(X[:30])
    row = X["kind"].to_list().index("$x^$")
    line = found.table.filter(row=row, column="kind").row(0)
    assert line[2:] == ("$x^$", found.values[row, 4], found.lower[row, 4], found.upper[row, 4])
    waterfall = found.plot_waterfall(row, n_columns=2)
    bars = waterfall.axes[0].patches
    assert bars[-1].get_x() == pytest.approx(found.base)
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(found.prediction[row])
    for figure in (found.plot_waterfall(row), found.plot_summary()):
        figure.savefig(tmp_path / "figure.svg")


def test_shap_is_optional(model, monkeypatch):
    found = model.explain(X[:12])
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        found.to_shap()
    monkeypatch.undo()
    pytest.importorskip("shap")
    exported = found.to_shap()[3]
    assert exported.base_values + exported.values.sum() == pytest.approx(found.prediction[3])
    assert exported.display_data[4] == X["kind"][3]


def test_bad_requests_are_refused(model):
    with pytest.raises(ValueError, match="as background="):
        model.explain(X[:1])
    with pytest.raises(ValueError, match="of must be one of 'mean'"):
        model.explain(X, of="noise")
    with pytest.raises(ValueError, match="row must be a whole number from 0 to 9"):
        model.explain(X[:10]).plot_waterfall(10)
