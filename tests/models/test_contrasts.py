"""Contrasts and dependence on a grid, against plain averages of the mean function's draws."""

import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.base import clone

import mixwell as mw
from mixwell.families.normal_cdf import sum_normal_cdf
from mixwell.interpretation import on_grid
from tests.models.families import FAMILIES, FEW, X, Y


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    estimator, given = FAMILIES[request.param]
    return clone(estimator).fit(X, **given)


def test_a_contrast_is_that_of_the_draws_in_every_family(model):
    a, b, weights = X.with_columns(sex=pl.lit("male")), X.with_columns(sex=pl.lit("female")), Y % 3
    first, second = (np.average(model.mean_draws(each), 2, weights) for each in (a, b))
    found = model.contrast(a, b, level=0.8, sample_weight=weights)
    tolerance = 1e-5 * abs(first).max()
    assert_allclose(found.draws, first - second, atol=tolerance)
    assert_allclose(found.value, (first - second).mean(axis=(0, 1)), atol=tolerance)
    assert_allclose(found.interval, np.quantile(first - second, [0.1, 0.9], axis=(0, 1)).T, atol=tolerance)
    assert found.diagnostics.headline.startswith("Not converged")
    assert "80% interval" in repr(found)
    if not isinstance(model, mw.CausalBART):
        first, second = (model.mean_draws(each).mean(axis=2) for each in (X[:50], X[50:]))
        assert_allclose(model.contrast(X[:50], X[50:], "ratio").draws, first / second, rtol=1e-4)


def test_a_ratio_to_what_may_be_zero_is_refused():
    model = mw.BARTRegressor(**FEW | {"n_draws": 30}).fit(X, Y - Y.mean())
    with pytest.raises(ValueError, match="may be 0"):
        model.contrast(X[:50], X, "ratio")


def test_a_surface_on_the_user_s_grid_is_the_average_of_predictions(model, monkeypatch):
    monkeypatch.setattr(on_grid, "_MOST_CELLS", 2048)  # so that both rows and points come in several lots
    grid, rows = {"flipper_length_mm": [230, 180, 201.5], "island": ["Torgersen", "Biscoe"]}, X[::3]
    found = model.partial_dependence(rows, list(grid), grid=grid)
    assert found.table["island"].unique(maintain_order=True).to_list() == grid["island"]
    for i, j in np.ndindex(3, 2):
        held = rows.with_columns(
            flipper_length_mm=grid["flipper_length_mm"][i], island=pl.lit(grid["island"][j])
        )
        draws = model.mean_draws(held).mean(axis=2)
        expected = [draws.mean(axis=(0, 1)), np.quantile(draws, 0.95, axis=(0, 1))]
        assert_allclose([found.mean[i, j], found.upper[i, j]], expected, atol=1e-5 * abs(draws).max())
    assert found.is_thin[0].tolist() == [True, False]  # Only Biscoe has Gentoos.


def test_soft_trees_give_each_row_its_own_curve():
    model, rows = mw.BARTClassifier(smooth=True, **FEW).fit(X, Y > 4000), X[::30]
    found = model.individual_curves(rows, "flipper_length_mm", n_points=5)
    for place, value in enumerate(found.grids[0]):
        expected = model.predict_proba(rows.with_columns(flipper_length_mm=value))[:, 1]
        assert_allclose(found.mean[:, place], expected, atol=1e-5)


def test_gaps_and_points_beyond_the_rows_are_marked():
    days = np.r_[0:40, 160:200]
    dates = pl.DataFrame({"day": np.datetime64("2020-01-01") + days.repeat(2), "kind": ["a", "b"] * 80})
    model = mw.BARTRegressor(**FEW).fit(dates, np.arange(160.0))
    found = model.partial_dependence(
        dates, "day", grid=[datetime.date(2020, month, 20) for month in (1, 4, 12)]
    )
    assert found.is_thin.tolist() == [False, True, True]
    assert "Few rows are near 2 of the 3 points" in repr(found)
    assert len(found.plot().axes[0].lines[-1].get_xdata()) == 2
    assert not model.partial_dependence(dates, "day").is_thin.any()
    for columns, grid, message in [
        ("kind", ["a", "c"], "'c', which is not a value"),
        ("day", 3, "must be a list"),
        (["day", "kind"], ["a"], "as a dict"),
        ("day", {"kind": ["a"]}, "not among those"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_dependence(dates, columns, grid=grid)


def test_the_quick_normal_distribution_function_is_accurate_in_the_tail():
    z = np.linspace(-12, 12, 2001, dtype=np.float32)
    assert_allclose(sum_normal_cdf(z[:, None], 0, 1, np.ones(1)), special.ndtr(z.astype(float)), rtol=3e-5)
