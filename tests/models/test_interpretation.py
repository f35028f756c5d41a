"""Importance, interactions, dependence, likelihoods and exported trees, against plain sums and known truths."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from arviz_stats import loo
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.base import clone

import mixwell as mw
from tests.models import families

pytestmark = pytest.mark.usefixtures("brief_verdict")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (1200, 7)), columns=list("abcdefg"))
X["colour"], X["many"] = RNG.choice(["red", "green", "blue"], 1200), RNG.integers(28, size=1200).astype(str)
Y = 1e6 + 3 * X["g"] + 4 * X["a"] * X["b"] + (X["colour"] == "red") + RNG.normal(0, 0.3, 1200)


@pytest.fixture(scope="module")
def model():
    return mw.BARTRegressor(n_trees=100, n_chains=2, n_warmup=500, n_draws=50, thin=10, random_state=0).fit(
        X, Y
    )


@pytest.fixture(scope="module", params=families.FAMILIES)
def fitted(request):
    model, given = families.FAMILIES[request.param]
    return clone(model).fit(families.X, **given), given


def test_importance_is_the_sd_of_a_column_s_effect(model):
    found = {name: values for name, *values in model.importance(X).rows()}
    for name, sd in {"g": 3**0.5, "a": 4 / 3, "b": 4 / 3, "colour": 2**0.5 / 3}.items():
        assert found[name][0] == pytest.approx(sd, rel=0.1)
        assert found[name][1] < found[name][0] < found[name][2]
    assert max(found[name][0] for name in ("c", "d", "many")) < 0.1


def test_only_the_true_pair_interacts(model):
    first, second, *_ = model.interactions(X).rows()
    assert (set(first[:2]), first[2]) == ({"a", "b"}, pytest.approx(4 / 3, rel=0.15))
    assert second[2] < 0.1


@pytest.mark.parametrize("columns", [["colour"], [6, 7], ["a", "b"]])
def test_dependence_by_boxes_is_the_average_of_predictions_on_the_grid(model, columns):
    table = model.partial_dependence(X, columns, n_points=3).table
    assert table.columns[:-3] == [X.columns[key] if isinstance(key, int) else key for key in columns]
    for point in table.rows(named=True):
        draws = model.mean_draws(X.assign(**{name: point[name] for name in table.columns[:-3]})).mean(axis=2)
        expected = [draws.mean(), *np.quantile(draws, [0.05, 0.95])]
        assert_allclose([point["mean"], point["lower"], point["upper"]], expected, rtol=0, atol=1e-4)


def test_curves_and_their_average_are_right_in_every_family(fitted):
    model, rows = fitted[0], families.X[::20]
    curves, average = model.individual_curves(rows, "island"), model.partial_dependence(rows, "island")
    for place, island in enumerate(model.columns_["island"].levels):
        expected = model.mean_draws(rows.with_columns(island=pl.lit(island))).mean(axis=(0, 1))
        assert_allclose(curves.mean[:, place], expected, rtol=1e-4, atol=1e-4)
        assert_allclose(average.mean[place], expected.mean(axis=0), rtol=1e-4, atol=1e-4)
    assert len(curves.table) == curves.mean.size
    assert curves.plot().axes


def walk(nodes, row):
    node = nodes[0]
    while node["value"] is None:
        value = row.get(node["column"], 0)
        if value is None:
            goes_left = node["missing_left"]
        else:
            goes_left = value <= node["threshold"] if node["levels"] is None else value in node["levels"]
        node = nodes[node["left" if goes_left else "right"]]
    return node["value"]


def test_exported_trees_add_up_to_the_prediction(fitted):
    model, rows = fitted[0], families.X[:12].with_columns(pl.col("flipper_length_mm").shift())
    if getattr(model, "groups", None):
        model = clone(model).set_params(groups=None, offset=None)
    if getattr(model, "additive", False):  # test_terms.py and test_groups.py add up the other terms
        model = clone(model).set_params(additive=False, smooth=False).fit(families.X, **fitted[1])
    trees = model.trees(slice(2, 3)).filter(chain=1).partition_by("forest", "tree", as_dict=True)
    sums = {}
    for (forest, _), nodes in trees.items():
        sums[forest] = sums.get(forest, 0) + np.array(
            [walk(nodes.rows(named=True), row) for row in rows.rows(named=True)]
        )
    if "latent" in sums:
        cutpoints = model.parameters_["cutpoints"][1, 2] / model.parameters_["usual_stretch"][1, 2]
        below = special.ndtr(np.outer(np.exp(sums["stretch"]), cutpoints) - sums["latent"][:, None])
        by_hand = np.diff(below, prepend=0, append=1)
    elif "hurdle" in sums:
        by_hand = special.ndtr(sums["hurdle"]) * np.exp(sums["amount"])
        if "size" in model.parameters_:
            size = model.parameters_["size"][1, 2]
            by_hand *= size / (1 + size) / (1 - (1 + np.exp(sums["amount"]) / (1 + size)) ** -size)
    elif len(getattr(model, "classes_", ())) > 2:
        by_hand = special.softmax([sums[label] for label in model.classes_], axis=0).T
    elif hasattr(model, "classes_"):
        by_hand = special.ndtr(sums["mean"])
    elif getattr(model, "family", "") == "count":
        by_hand = np.exp(sums["mean"]) * rows["bill_depth_mm"].to_numpy()
    elif getattr(model, "target_scale", "") == "log":
        by_hand = model.parameters_["smearing"][1, 2] * np.exp(
            sums["mean"] + model.sigma_draws_[1, 2] ** 2 / 2
        )
    elif isinstance(model, mw.BARTSurvival):
        first_rate = model.parameters_["baseline_hazard"][1, 2, 0] / np.exp(model._posterior.family.offset)
        assert_allclose(
            np.exp(-100 * first_rate * np.exp(sums["mean"] + sums["period 1"])),
            model.survival_draws(rows, 100)[1, 2, :, 0],
            1e-4,
        )
        return
    else:
        by_hand = sums.get("effect", sums.get("mean"))
    assert_allclose(by_hand, model.mean_draws(rows)[1, 2], rtol=1e-4, atol=1e-4)


def test_the_log_likelihood_of_new_rows_and_loo(model):
    new, y = X[:30] * 1, Y[30:60].to_numpy()
    expected = stats.norm.logpdf(y, model.mean_draws(new), model.sigma_draws_[..., None])
    assert_allclose(model.log_likelihood(new, y), expected, rtol=1e-6)
    ours = model.loo(X, Y)
    theirs = loo(model.to_arviz(X, Y), reff=ours.r_eff)
    assert (ours.elpd, ours.error, ours.n_parameters) == pytest.approx(
        (theirs.elpd, theirs.se, theirs.p), rel=1e-3
    )


def test_every_family_scores_its_rows_and_shows_itself_in_a_notebook(fitted):
    model, given = fitted
    pointwise = special.logsumexp(model.log_likelihood(families.X, **given), axis=(0, 1)) - np.log(8)
    assert model.evaluate(families.X, **given).figures["log score"] == pytest.approx(pointwise.mean())
    assert "Not converged" in model._repr_mimebundle_()["text/html"]
    assert "<div" in clone(model)._repr_html_()
