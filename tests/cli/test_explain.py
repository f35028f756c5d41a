import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import mixwell as mw
from mixwell.io import tables
from tests.cli.running import run
from tests.models.families import FEW, PENGUINS, X, Y


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    mw.BARTRegressor(**FEW).fit(X, Y).save(folder / "mass")
    mw.BARTClassifier(**FEW).fit(X, PENGUINS["species"]).save(folder / "species")
    X[:2].write_csv(folder / "two.csv")
    X.write_csv(folder / "all.csv")
    return folder


def test_the_values_add_up_to_the_prediction(folder):
    result = run("predict", folder / "mass", folder / "all.csv", "--explain")
    table = result.table()
    assert_allclose(
        table.select(pl.sum_horizontal("base", r"^shapley\(.*$")).to_series(), table["prediction"], 1e-5
    )
    assert "with the 342 rows of" in result.stderr


def test_a_long_background_is_sampled_as_in_python(folder, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 500)
    (long := X[np.arange(len(X)).repeat(5)]).write_csv(path := folder / "long.csv")
    result = run("predict", folder / "species", folder / "two.csv", "--explain", "--background", path)
    expected = mw.load(folder / "species").explain(X[:2], long)
    assert_allclose(
        result.table()["upper(island)[Gentoo]"], expected.upper[:, X.columns.index("island"), 2], 1e-5
    )
    assert "a random 1,000 of the 1,710 rows" in result.stderr
    one = run(
        "predict",
        folder / "species",
        folder / "two.csv",
        "--explain",
        "--background",
        path,
        "--explain-of",
        "Gentoo",
    )
    assert_allclose(one.table()["base"], expected.base[2], 1e-5)


def test_a_few_rows_need_a_background(folder):
    assert "Give --background" in run("predict", folder / "mass", folder / "two.csv", "--explain").error
    assert (
        "go with --explain" in run("predict", folder / "mass", folder / "two.csv", "--background", "x").error
    )
