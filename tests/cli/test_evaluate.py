import json

import numpy as np
import polars as pl
import pytest

import mixwell as mw
from tests.cli.running import SHORT_CHAINS, run

RNG = np.random.default_rng(0)
X = pl.DataFrame({"a": RNG.random(150).round(3), "b": RNG.choice(["u", "v", "w"], 150)})
Y, COIN = (3 * X["a"].to_numpy() + RNG.random(150)).round(3), RNG.integers(0, 2, 150)
LABELS = np.where(Y > 2.5, "yes", "no")


def fitted(folder, columns, *options):
    X.with_columns(**columns).write_csv(data := folder / "data.csv")
    result = run(
        "fit", data, "--target", "y", "--out", folder / "model", "--trees", 10, *SHORT_CHAINS, *options
    )
    return folder / "model", data, result


@pytest.mark.parametrize(
    ("columns", "options", "arguments"),
    [
        ({"y": Y, "w": 1 + COIN}, ["--weights", "w"], {"sample_weight": 1 + COIN}),
        ({"y": LABELS}, [], {}),
        ({"y": COIN}, [], {}),
        ({"y": Y, "c": COIN}, ["--censored", "c"], {"event": 1 - COIN}),
        ({"y": Y, "z": COIN}, ["--treatment", "z"], {"treatment": COIN}),
    ],
)
def test_the_model_remembers_its_columns_and_scores_as_python_does(tmp_path, columns, options, arguments):
    model, data, result = fitted(tmp_path, columns, *options, "--folds", 2)
    assert "Held out, on 150 rows (2-fold cross-validation)" in result.stdout
    expected, found = (
        mw.load(model).evaluate(X, columns["y"], **arguments),
        run("evaluate", model, data, "--json"),
    )
    assert json.loads(found.stdout)["figures"] == pytest.approx(expected.figures)


def test_cross_validation_does_not_see_the_rows_that_it_scores(tmp_path):
    noise = {f"n{k}": RNG.random(150) for k in range(10)}
    model, _, _ = fitted(tmp_path, noise | {"y": RNG.random(150)}, "--folds", 3)
    overview = mw.load(model).overview_
    assert overview.held_out.figures["R-squared"] < 0.02 < overview.in_sample.figures["R-squared"]


def test_a_threshold_means_the_same_to_both_commands(tmp_path):
    model, data, _ = fitted(tmp_path, {"y": LABELS})
    predicted = run("predict", model, data, "--threshold", 0.1).table()
    assert (predicted["prediction"] == "yes").equals(predicted["probability_yes"] > 0.1)
    X.with_columns(y=np.char.upper(LABELS)).write_csv(data)
    figures = json.loads(run("evaluate", model, data, "--threshold", 0.1, "--json").stdout)["figures"]
    assert figures["accuracy"] == pytest.approx(np.mean(predicted["prediction"].to_numpy() == LABELS))
    assert "has no event" in run("evaluate", model, data, "--event", "a").error
    X.with_columns(y=pl.lit("maybe")).write_csv(data)
    assert "'maybe' was not seen" in run("evaluate", model, data).error
