"""Groups, offsets and the kinds of treatment from the command line."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import mixwell as mw
from tests.cli.running import run
from tests.cli.test_outcomes import SHORT, fit

RNG = np.random.default_rng(0)
SCHOOL = np.arange(200) // 10
X = pl.DataFrame(
    {"school_id": SCHOOL + 100, "x": RNG.random(200).round(3), "known": RNG.random(200).round(3)}
)
Y = (5 * RNG.normal(size=20)[SCHOOL] + RNG.normal(size=200)).round(3)


def predicted(folder):
    return run("predict", folder / "model", folder / "table.csv").table()


def test_groups_slopes_and_an_offset_match_the_library(tmp_path):
    result = fit(tmp_path, X.with_columns(y=Y), "--groups", "SCHOOL_ID=x", "--offset", "known")
    assert "20 groups" in result.stderr
    assert "sd(school_id: x)" in result.stdout
    model = mw.BARTRegressor(groups={"school_id": ["x"]}, offset="known", **SHORT).fit(X, Y)
    assert_allclose(predicted(tmp_path)[:, :3], model.predict_summary(X), rtol=1e-9)


def test_whole_groups_are_held_out_when_asked(tmp_path):
    errors = []
    for options in ([], ["--split-by", "school_id"]):
        fit(tmp_path, X.with_columns(y=Y), "--groups", "school_id", "--holdout", 0.25, *options)
        model = mw.load(tmp_path / "model")
        errors.append(model.overview_.held_out.figures["RMSE"])
    assert len(model.group_effects()) == 15
    assert errors[0] < 1.5 < 3 < errors[1]


def test_a_treatment_of_whole_groups_is_questioned(tmp_path):
    table = X.with_columns(y=Y, z=SCHOOL % 2)
    assert "'school_id'" in fit(tmp_path, table, "--treatment", "z").error
    assert fit(tmp_path, table, "--treatment", "z", "--groups", "school_id").error is None
    assert fit(tmp_path, table, "--treatment", "z", "--no-groups").error is None


def test_arms_a_dose_and_an_outcome_of_labels(tmp_path):
    table = X.drop("school_id").with_columns(
        y=np.where(Y > 0, "died", "alive"), arm=RNG.choice(list("ABC"), 200)
    )
    assert "for A against B" in fit(tmp_path, table, "--treatment", "arm", "--control", "B").stdout
    assert predicted(tmp_path).columns[:4] == ["effect_A", "lower_A", "upper_A", "effect_C"]
    assert "Brier" in run("evaluate", tmp_path / "model", tmp_path / "table.csv").stdout
    assert "average outcome under each" in fit(tmp_path, table.with_columns(y=Y), "--treatment", "x").stdout
