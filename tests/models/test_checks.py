"""The checks pass right models and name what is wrong with others. Leaving a row out is held to an exact answer."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mixwell as mw
from benchmarks.checks import right_model, table, wrong_model
from mixwell.families import Latent
from mixwell.families.normal import Normal
from mixwell.interpretation.checks import spread
from mixwell.interpretation.left_out import _cavity
from mixwell.terms.rows import Rows
from tests.cli.running import SHORT_CHAINS, run

RUN = {"n_chains": 2, "n_warmup": 150, "n_draws": 60, "n_jobs": 1, "random_state": 0, "progress": False}
QUICK = RUN | {"n_trees": 50, "smooth": False, "leaf_df": 3.0}  # which needs no pilot


def noisy(n_rows=300):
    X, f = table(rng := np.random.default_rng(0), n_rows)
    return X, f + 0.5 * rng.normal(size=n_rows)


@pytest.mark.parametrize("are_precisions", [False, True])
def test_the_cavity_is_a_linear_model_s_exact_leave_one_out(are_precisions):
    rng, n_rows, n_draws = np.random.default_rng(0), 30, 40_000
    design, weights = rng.normal(size=(n_rows, 12)), rng.uniform(0.5, 2, n_rows) ** are_precisions
    y = design @ rng.normal(size=12) + rng.normal(size=n_rows) / weights**0.5

    def law(weights):
        covariance = np.linalg.inv(np.eye(12) + design.T * weights @ design)
        return covariance @ design.T @ (weights * y), covariance

    draws = (rng.multivariate_normal(*law(weights), n_draws) @ design.T).astype(np.float32)
    fitted = Latent(draws[None], {"sigma": np.ones((n_draws, 1))}, Rows(design))
    with np.errstate(all="ignore"):
        _, (found,), _, _ = _cavity(Normal(0.0, 1.0), fitted, y, weights, are_precisions)
    laws = [law(weights * (np.arange(n_rows) != row)) for row in range(n_rows)]
    errors = (y - [x @ mean for x, (mean, _) in zip(design, laws, strict=True)]) * weights**0.5
    variances = [x @ covariance @ x for x, (_, covariance) in zip(design, laws, strict=True)] * weights
    # A variance from these draws is within 0.7%, which a leverage of 0.7 makes 2.3%.
    assert np.allclose(y - found.mean(axis=0), errors, rtol=0.08, atol=0.05)
    assert np.allclose(found.var(axis=0), variances, rtol=0.08)
    assert not np.allclose((y - draws.mean(axis=0)) * weights**0.5, errors, rtol=0.3, atol=0.05)


@pytest.mark.parametrize("name", ["normal", "varying", "count", "binary", "classes", "survival", "causal"])
def test_a_right_model_passes(name):
    model, arguments = right_model(name, np.random.default_rng(1), 400)
    assert model.set_params(**RUN, n_trees=50, smooth=False).fit(**arguments).checks_.failed == []
    assert (model.checks_.passed, model.checks_.why_missing) == (True, "")


@pytest.mark.parametrize(
    "fault",
    [
        "mild outlier",
        "skewed target",
        "changing noise",
        "autocorrelation",
        "autocorrelation, dated",
        "noise alone",
    ],
)
def test_a_fault_is_named_first_and_its_remedy_mends_it(fault):
    name, X, y, options, mended = wrong_model(fault, np.random.default_rng(1), 500)
    with pytest.warns(mw.ModelCheckWarning, match=name.capitalize()):
        first = mw.BARTRegressor(**QUICK).fit(X, y).checks_.failed[0]
    assert first.name == name
    assert all(f'{option}="{value}"' in first.remedy for option, value in options.items())
    assert mw.BARTRegressor(**QUICK, **options).fit(mended, y).checks_[name].passed


@pytest.mark.filterwarnings("ignore:Column 'patient'")
@pytest.mark.parametrize(
    ("fault", "column"), [("clusters, named", "patient"), ("clusters, described", "age")]
)
def test_clusters_are_found_in_a_column_that_is_unused_or_that_the_trees_have_learnt(fault, column):
    _, X, y, _, _ = wrong_model(fault, np.random.default_rng(1), 500)
    check = mw.BARTRegressor(**QUICK).fit(X, y).checks_["clusters"]
    assert (check.passed, check.column) == (False, column)
    assert f'groups="{column}"' in check.remedy


@pytest.mark.parametrize("n_rows", [24, 300, 5000])
def test_an_outlier_has_the_user_s_row_number_after_copies_and_zero_weights_are_dropped(n_rows, tmp_path):
    X, y = noisy(n_rows)
    y[-3] = 98765
    rows = np.r_[0, 0, 1, 1, 2, np.arange(n_rows)]
    model = mw.BARTRegressor(**QUICK).fit(X[rows], y[rows], sample_weight=rows != 4)
    assert model.overview_.n_rows == n_rows - 1
    assert model.checks_.failed[0].rows == (len(rows) - 3,)
    model.save(tmp_path / "model")
    assert mw.load(tmp_path / "model").checks_ == model.checks_
    assert "98765" not in json.dumps(model.checks_.to_json())


def test_a_target_that_the_trees_pass_through_is_still_an_outlier():
    X, y = noisy()
    y[5] = 99999
    flagged = X.with_columns(flag=np.arange(len(y)) == 5)
    assert mw.BARTRegressor(**QUICK).fit(flagged, y).checks_["outliers"].rows == (5,)


def test_sorted_rows_and_weights_fail_no_right_model():
    X, y = noisy(600)
    order, rng = np.argsort(y), np.random.default_rng(1)
    weights = rng.lognormal(0, 0.8, len(y))
    assert mw.BARTRegressor(**QUICK).fit(X[order], y[order]).checks_.passed
    assert mw.BARTClassifier(**QUICK).fit(X[order], y[order] > 0).checks_.passed
    assert mw.BARTRegressor(**QUICK).fit(X, y, weights).checks_.passed
    uneven = table(np.random.default_rng(0), 600)[1] + 0.5 * rng.normal(size=len(y)) / weights
    assert mw.BARTRegressor(weights="precision", **QUICK).fit(X, uneven, weights**2).checks_.passed


def test_a_model_with_no_checks_says_why():
    X, y = noisy(12)
    old = mw.load(Path(__file__).parent / "format-1" / "normal.mixwell").checks_
    few = mw.BARTRegressor(**QUICK).fit(X, y).checks_
    assert (old.passed, few.passed) == (None, None)
    assert "saved before mixwell had checks" in str(old)
    assert "20 rows" in str(few)
    with pytest.raises(KeyError, match="no check 'bias'"):
        few["bias"]


def test_an_error_in_a_check_does_not_cost_the_fit(monkeypatch):
    monkeypatch.setattr(spread, "partitions_of", lambda _: 1 / 0)
    checks = mw.BARTRegressor(**QUICK).fit(*noisy()).checks_
    assert ("bias" in checks, "changing noise" in checks) == (True, False)
    assert "an error stopped changing noise (ZeroDivisionError)" in " ".join(str(checks).split())


def test_the_command_names_the_file_s_rows_and_its_own_options(tmp_path):
    X, y = noisy()
    y[[0, 1, 100]] = np.nan, np.nan, 500
    X.with_columns(y=pl.Series(y, nan_to_null=True)).write_csv(tmp_path / "table")
    result = run("fit", tmp_path / "table", "--target", "y", "--out", tmp_path / "model", *SHORT_CHAINS)
    said = " ".join(result.stdout.split())
    assert "See row 101." in said
    assert "--noise student" in said
    assert "checks" not in result.stderr
    assert mw.load(tmp_path / "model").checks_["outliers"].rows == (101,)


@pytest.mark.parametrize("is_tabulated", [False, True])
def test_leaving_rows_out_does_not_rank_like_rows_backwards(is_tabulated):
    X, y, counts = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1]), np.array([360, 240, 240, 360])
    rows = (X, y, counts) if is_tabulated else (X.repeat(counts, axis=0), y.repeat(counts))
    overview = mw.BARTClassifier(weights="counts", **QUICK).fit(*rows).overview_
    assert overview.left_out.figures["AUC"] == pytest.approx(0.6, abs=0.04)  # Single rows would give 0.36.
