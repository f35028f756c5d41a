"""The further outcomes from the command line give what the library gives."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import mixwell as mw
from tests.cli.running import SHORT_CHAINS, run

pytestmark = pytest.mark.usefixtures("brief_verdict")

RNG = np.random.default_rng(0)
X = pl.DataFrame({"x": RNG.random(200), "years": RNG.uniform(1, 2, 200)})
Y, FLAG = RNG.poisson(10 * X["x"].to_numpy()), RNG.random(200) < 0.6
SHORT = {"n_chains": 2, "n_warmup": 60, "n_draws": 40, "random_state": 0}


def fit(folder, table, *options):
    table.write_csv(folder / "table.csv")
    return run(
        "fit", folder / "table.csv", "--target", "y", "--out", folder / "model", *SHORT_CHAINS, *options
    )


@pytest.mark.parametrize(
    ("options", "model", "given"),
    [
        (["--noise", "varying", "--sparse"], mw.BARTRegressor(noise="varying", sparse=True), {}),
        (["--exposure", "years"], mw.BARTRegressor(family="count", exposure="years"), {}),
        (["--event", "flag"], mw.BARTSurvival(), {"event": FLAG}),
        (["--treatment", "flag"], mw.CausalBART(), {"treatment": FLAG}),
    ],
)
def test_the_command_matches_the_library(options, model, given, tmp_path):
    table = X.with_columns(y=Y, **({"flag": np.where(FLAG, "Yes", "no")} if given else {}))
    result = fit(tmp_path, table, *options)
    assert ("Average effect on the treated" in result.stdout) == ("treatment" in given)
    found = run("predict", tmp_path / "model", tmp_path / "table.csv").table()
    assert_allclose(found[:, :3], model.set_params(**SHORT).fit(X, Y, **given).predict_summary(X), rtol=1e-9)
    at_times = run("predict", tmp_path / "model", tmp_path / "table.csv", "--at", 3)
    if "event" in given:
        assert_allclose(at_times.table()["survival_3"], model.survival(X, 3)[:, 0])
    else:
        assert "--at is for survival" in at_times.error


def test_three_classes_and_a_holdout(tmp_path):
    labels = np.array(["low", "=mid", "high"])[np.digitize(X["x"], [0.3, 0.6])]
    assert (
        "Held out, on 49 rows: accuracy" in fit(tmp_path, X.with_columns(y=labels), "--holdout", 0.25).stdout
    )
    assert mw.load(tmp_path / "model").overview_.n_rows == 151
    found = run("predict", tmp_path / "model", tmp_path / "table.csv").table()
    assert np.mean(found["prediction"].str.strip_prefix("'").to_numpy() == labels) > 0.9
    assert_allclose(found.select("^probability_.*$").sum_horizontal(), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--event", "code"], "holds 1, 2. Write 0 or 1"),
        (["--event", "y"], "two options"),
        (["--propensity", "x"], "needs --treatment"),
        (["--noise", "student", "--model", "cart"], "--noise does not apply"),
        (["--holdout", 20], "share"),
    ],
)
def test_a_mistake_is_named(options, message, tmp_path):
    assert message in fit(tmp_path, X.with_columns(y=Y, code=1 + FLAG), *options).error


@pytest.mark.parametrize(("y", "family"), [(np.exp(8 * X["x"]), "gamma"), (Y * FLAG * 0.7, "hurdle")])
def test_the_command_names_the_family_for_amounts_and_fits_it(y, family, tmp_path):
    table = X.with_columns(y=y)
    assert f"Use --family {family}." in fit(tmp_path, table, "--trees", 20, "--no-smooth").stderr
    assert "Use --family" not in fit(tmp_path, table, "--family", family).stderr
    found = run("predict", tmp_path / "model", tmp_path / "table.csv", "--quantile", 0.5).table()
    model = mw.BARTRegressor(family=family, **SHORT).fit(X, y)
    assert_allclose(found[:, :4], np.c_[model.predict_summary(X), model.predict_quantiles(X, 0.5)], rtol=1e-9)


def test_a_target_s_order_comes_from_an_option_or_from_its_file(tmp_path):
    levels, codes = ["low", "mid", "high"], np.digitize(Y, [3, 7])
    table, few = X.with_columns(y=np.array(levels)[codes]), ["--trees", 20, "--no-smooth"]
    assert (
        "3 ordered classes" in fit(tmp_path, table, "--ordered", "y=low,mid,high", "--folds", 2, *few).stderr
    )
    found = run("predict", tmp_path / "model", tmp_path / "table.csv").table()
    assert found.columns[1:4] == [f"probability_{level}" for level in levels]
    assert "accuracy" in run("evaluate", tmp_path / "model", tmp_path / "table.csv").stdout
    assert "Give --ordered" in fit(tmp_path, table, "--ordinal").error
    assert "'high', which --ordered leaves out" in fit(tmp_path, table, "--ordered", "y=low,mid").error
    assert "3 ordered classes" in fit(tmp_path, X.with_columns(y=codes), "--ordinal", *few).stderr
    table.cast({"y": pl.Enum(levels)}).write_parquet(path := tmp_path / "table.parquet")
    for options, classes in (([], levels), (["--no-ordinal"], sorted(levels))):
        run("fit", path, "--target", "y", "--out", tmp_path / "model", *SHORT_CHAINS, *few, *options)
        assert mw.load(tmp_path / "model").classes_.tolist() == classes
