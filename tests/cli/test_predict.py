"""`mixwell predict` writes the library's numbers, one line for each row."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import mixwell as mw
from tests.cli.running import SHORT_CHAINS, run

pytestmark = pytest.mark.usefixtures("brief_verdict")

SHORT = {"n_trees": 10, "n_chains": 2, "n_warmup": 60, "n_draws": 40, "random_state": 0}
EXAMPLE = Path(__file__).parents[2] / "examples" / "new_penguins.csv"
NEW = pl.read_csv(EXAMPLE)
NUMBERS = ["prediction", "lower", "upper"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("predict") / "penguins.mixwell"
    data = Path(mw.datasets.__file__).with_name("penguins.csv")
    assert run("fit", data, "--target", "body_mass_g", "--out", path, *SHORT_CHAINS).error is None
    return path


@pytest.fixture
def predict(tmp_path):
    def predict_text(model, text, *options):
        if not isinstance(model, Path):
            model.save(tmp_path / "model")
            model = tmp_path / "model"
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        return run("predict", model, tmp_path / "new.csv", *options)

    return predict_text


def test_the_example_gets_the_library_s_numbers_and_a_note(model):
    result = run("predict", model, EXAMPLE)
    table = result.table()
    assert table.columns == [*NUMBERS, "note"]
    assert_array_equal(table[NUMBERS], mw.load(model).predict_summary(NEW, 0.9, of="observation"))
    assert table["note"].to_list()[:4] == [None] * 4
    assert table["note"][4] == "species: unseen level; flipper_length_mm: outside the training range"
    assert "1 of 5 rows" in result.stderr


def test_level_interval_and_out(model, tmp_path):
    result = run("predict", model, EXAMPLE, "--level", 0.5, "--interval", "mean", "--out", tmp_path / "p.csv")
    assert (result.stdout, result.error) == ("", None)
    assert_array_equal(
        pl.read_csv(tmp_path / "p.csv")[NUMBERS], mw.load(model).predict_summary(NEW, 0.5, of="mean")
    )


def test_column_order_extra_columns_and_format_do_not_matter(model, predict, tmp_path):
    expected = run("predict", model, EXAMPLE).stdout
    messy = NEW.select(reversed(NEW.columns)).with_columns(junk=pl.Series(["1", "2", "3", "4", "oops"]))
    assert (
        predict(model, messy.write_csv(separator=";", decimal_comma=True, null_value="NA")).stdout == expected
    )
    messy.write_parquet(tmp_path / "new.parquet")
    assert run("predict", model, tmp_path / "new.parquet").stdout == expected


def test_a_row_of_gaps_keeps_its_line(model, predict):
    lines = EXAMPLE.read_text().splitlines()
    table = predict(model, "\n".join([*lines[:2], ",,,,,,", "", lines[2]])).table()
    assert table["prediction"].is_finite().to_list() == [True] * 3
    assert "island: never missing in training" in table["note"][1]


def test_new_rows_are_read_with_the_training_types(predict):
    X = pl.DataFrame(
        {
            "code": ["007", "7", "A1"] * 10,
            "country": ["NA", "ZA"] * 15,
            "flag": [True, False] * 15,
            "day": [dt.date(2024, 1, day + 1) for day in range(30)],
        }
    )
    fitted = mw.BARTRegressor(**SHORT).fit(X, np.arange(30) % 6)
    table = predict(fitted, "code,country,flag,day\n007,NA,1,1 Jan 2024\n7,ZA,FALSE,2 Jan 2024\n").table()
    assert_array_equal(table[NUMBERS], fitted.predict_summary(X.head(2), 0.9, of="observation"))
    assert table["note"].is_null().all()


def test_a_model_without_names_takes_columns_by_position(predict):
    X = np.random.default_rng(0).random((30, 2))
    fitted = mw.BARTRegressor(**SHORT).fit(X, X[:, 0])
    table = predict(fitted, pl.DataFrame(X, schema=["b", "a"]).write_csv()).table()
    np.testing.assert_allclose(table["prediction"], fitted.predict(X), atol=1e-6)


@pytest.mark.parametrize(("low", "high"), [("=no", "yes"), ("yes", "=no")])
def test_a_classifier_names_the_class_of_its_probability(predict, low, high):
    X = pl.DataFrame({"x": np.arange(60)})
    fitted = mw.BARTClassifier(**SHORT).fit(X, [low] * 30 + [high] * 30)
    table = predict(fitted, "x\n5\n55\n").table()
    assert table["prediction"].to_list() == [label.replace("=", "'=") for label in (low, high)]
    assert (table["probability_yes"] > 0.5).to_list() == [low == "yes", high == "yes"]
    assert ((table["lower"] >= 0) & (table["lower"] < table["upper"]) & (table["upper"] <= 1)).all()


def test_copied_columns_are_left_as_written(model, predict):
    text = NEW.head(2).with_columns(id=pl.Series(["007", "NA"]), note=pl.lit("=1")).write_csv()
    lines = predict(model, text, "--copy", "id", "--copy", "note").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines] == [["id", "input_note"], ["007", "'=1"], ["NA", "'=1"]]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (NEW.drop("island"), [], "new.csv: there is no column named 'island'"),
        (NEW.with_columns(year=pl.lit("soon")), [], "row 2, column 'year': 'soon' is not a number"),
        (NEW.with_columns(year=np.inf), [], "'year' contains infinity"),
        (NEW.head(0), [], "no rows"),
        (NEW, ["--level", 90], "between 0 and 1"),
        (NEW, ["--copy", "id"], "no column named 'id'"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(model, predict, table, options, message):
    result = predict(model, table.write_csv(), *options)
    assert message in result.error
    assert "\n" not in result.error
    assert result.stdout == ""


def test_wrong_files_are_refused(model, tmp_path):
    assert "not saved by mixwell" in run("predict", EXAMPLE, model).error
    assert "absent.csv" in run("predict", model, tmp_path / "absent.csv").error
    assert "would overwrite" in run("predict", model, EXAMPLE, "--out", model).error


def test_names_and_levels_in_capitals_give_the_same_numbers(model, predict):
    text = EXAMPLE.read_text("utf-8")
    assert predict(model, text.upper()).table().equals(predict(model, text).table())


def test_any_column_of_a_parquet_file_is_copied_or_refused(model, tmp_path):
    extras = {"prediction": 1, "input_prediction": 2, "wait": dt.timedelta(hours=1), "tags": [1, 2]}
    NEW.with_columns(**extras).write_parquet(tmp_path / "new")
    copies = [word for name in extras for word in ("--copy", name)]
    copied = run("predict", model, tmp_path / "new", *copies[:-2]).table()
    assert copied.row(0)[:3] == (1, 2, "PT1H")
    assert "CSV cannot hold" in run("predict", model, tmp_path / "new", *copies).error
