"""From a statistician's file to predictions, with what training settled remembered in between."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import mixwell as mw
from mixwell.io import delimited
from tests.cli.running import SHORT_CHAINS, run

pytestmark = pytest.mark.usefixtures("brief_verdict")

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 9, 60).round(2)
TABLE = pl.DataFrame({"x": X, "group": [1, 2, 3] * 20, "y": (X + RNG.random(60)).round(2)})


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(name, *options):
    return run("fit", name, "--target", "y", "--out", "model", "--trees", 10, *SHORT_CHAINS, *options)


def predict(name, *options):
    return run("predict", "model", name, *options)


def predictions(name, *options):
    assert fit(name, *options).error is None
    return predict(name).stdout


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        ([f"{day:02}/03/2024" for day in range(1, 21)], ","),
        ([f"03/{day:02}/2024" for day in range(1, 21)], ","),
        (["2,490", "1,234,567", "12", "3,100"], ","),
        (["2,490", "0,5", "1,25", "3"], ";"),
        (["2.490", "1.234.567", "12", "3.100"], ";"),
        (["2.490", "1.234,5", "12", "3.100"], ","),
    ],
)
def test_a_row_cut_from_the_training_file_reads_as_it_did_there(tmp_path, cells, separator):
    table = pl.DataFrame({"a": cells * (60 // len(cells)), "y": [*range(len(cells))] * (60 // len(cells))})
    table.write_csv("all.csv", separator=separator)
    table.head(1).write_csv("one.csv", separator=separator)
    expected = predictions("all.csv").splitlines()[:2]
    assert predict("one.csv").stdout.splitlines() == expected


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ("1.5", '"2,490"', "--decimal"),
        ("2024-01-31", "01/03/2024", "--date-order"),
        ("CHF 5", "€5", "not in CHF"),
    ],
)
def test_what_training_did_not_settle_is_still_refused(tmp_path, trained, new, message):
    TABLE.select("y", a=pl.lit(trained)).write_csv("all.csv")
    fit("all.csv")
    (tmp_path / "one.csv").write_text(f"a,b\n{new},x\n", "utf-8")
    assert message in predict("one.csv").error


def test_a_code_for_missing_values_is_questioned_and_then_remembered():
    holed = TABLE.with_columns(
        TABLE["x"].clone().scatter(range(5), None), TABLE["y"].clone().scatter(range(4, 9), None)
    )
    holed.write_csv("clean.csv")
    holed.fill_null(-200).write_csv("coded.csv")
    assert "'y' is -200 in 5 rows" in fit("coded.csv").error
    remarks = fit("coded.csv", "--keep", "y").stderr
    assert "the target, -200 to" in remarks
    assert "-200 lies far from the other values of 'x'" in remarks
    expected = predictions("clean.csv")
    assert predictions("coded.csv", "--missing", "x=-200", "--missing", "y=-200") == expected
    assert predictions("coded.csv", "--missing", -200) == expected
    assert_array_equal(mw.load("model").predict(holed.fill_null(-200)), mw.load("model").predict(holed))
    assert "no column named 'z'" in fit("coded.csv", "--missing", "z=1").error


def test_a_signal_s_code_for_missing_values():
    pl.DataFrame({"x": TABLE["x"].clone().scatter([3, 9, 20], -9999)}).write_csv("signal.csv")
    assert "give --missing -9999" in run("denoise", "signal.csv").stderr
    readings = run("denoise", "signal.csv", "--missing", -9999).table()["reading"]
    assert readings.is_null().arg_true().to_list() == [3, 9, 20]


def test_a_labelled_file_predicts_alike_from_labels_and_from_codes():
    names = {1: "north", 2: "east", 3: "south"}
    labels = {"group": names, "x": {float(X[0]): "top-coded"}}
    pyreadstat.write_dta(TABLE.to_pandas(), "study.dta", variable_value_labels={"group": names})
    pyreadstat.write_sav(TABLE.to_pandas(), "study.sav", variable_value_labels=labels)
    TABLE.write_csv("codes.csv")
    TABLE.with_columns(pl.col("group").replace_strict(names)).write_csv("labels.csv")
    assert f"{X[0]} is 'top-coded'" in fit("study.sav").stderr
    expected = predictions("labels.csv")
    assert predictions("study.sav") == predictions("study.dta") == expected
    assert predict("codes.csv").stdout == predict("labels.csv").stdout == expected


def test_a_labelled_event_and_its_opposite():
    dead = np.arange(60) % 4 > 0
    table = TABLE.with_columns(dead=1 * dead, CNSR=1 - dead).to_pandas()
    pyreadstat.write_sav(table, "trial.sav", variable_value_labels={"dead": {0: "alive", 1: "dead"}})
    expected = predictions("trial.sav", "--event", "dead", "--drop", "CNSR")
    assert predictions("trial.sav", "--censored", "CNSR", "--drop", "dead") == expected
    assert "15 events and 45 censored rows" in fit("trial.sav", "--censored", "dead", "--drop", "CNSR").stdout


def test_an_ordered_category_in_parquet_reaches_the_model():
    sizes = pd.Categorical(["L", "S", "M"] * 20, ["S", "M", "L"], ordered=True)
    TABLE.to_pandas().assign(size=sizes).to_parquet("table.parquet")
    assert "ordered category, 3 levels: S, M, L" in fit("table.parquet").stderr
    assert predict("table.parquet").table()["note"].is_null().all()


def test_long_codes_stay_apart_as_classes_and_as_levels():
    codes = pl.Series([2**60, 2**60 + 1, None] * 20)
    TABLE.with_columns(code=codes, y=codes).write_parquet("table.parquet")
    fit("table.parquet", "--categorical", "code")
    assert mw.load("model").classes_.tolist() == [2**60, 2**60 + 1]
    assert len(mw.load("model").columns_["code"].levels) == 2


def test_predictions_in_parquet_keep_their_types():
    TABLE.with_columns(tags=pl.lit([1, 2]), text=pl.lit("=1")).write_parquet("table.parquet")
    assert "--drop" in fit("table.parquet").error
    fit("table.parquet", "--drop", "tags")
    assert predict("table.parquet", "--copy", "tags", "--copy", "text", "--out", "p.PARQUET").error is None
    found = pl.read_parquet("p.PARQUET")
    assert found.row(0)[:2] == ([1, 2], "=1")
    assert found[:, 2:].equals(predict("table.parquet").table())
    assert "CSV or Parquet" in predict("table.parquet", "--out", "p.xlsx").error


def test_batches_change_neither_the_model_nor_the_predictions(tmp_path, monkeypatch):
    table = TABLE.with_columns(town=pl.Series(["Rome", "ROME", "Bern", None] * 15))
    table.write_csv("table.csv")
    table.with_columns(pl.col("x") * 2).write_csv("new.csv")
    fit("table.csv", "--holdout", 0.2)
    expected = predict("new.csv", "--copy", "town")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    fit("table.csv", "--holdout", 0.2)
    assert predict("new.csv", "--copy", "town") == expected
    (tmp_path / "new.csv").write_text(table.write_csv() + "oops,1,1,Rome\n")
    assert predict("new.csv")[::2] == ("", predict("new.csv").error)
    assert "row 62" in predict("new.csv").error


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_name_is_never_a_pattern(format):
    table = pl.DataFrame({"^a$": ["u", "v"] * 30, "^b$": X, "^w$": [1, 2] * 30, "*": X, "^y$": TABLE["y"]})
    getattr(table, f"write_{format}")("table")
    assert fit("table", "--target", "^y$", "--weights", "^w$", "--holdout", 0.2).error is None
    assert predict("table", "--copy", "^a$").table()["^a$"].to_list() == ["u", "v"] * 30


def test_people_are_left_out_of_the_model_however_it_is_fitted(tmp_path):
    people = pl.Series([f"user{i // 2}@example.org" for i in range(60)])
    table = TABLE.with_columns(email=people)
    table.write_csv("table.csv")
    TABLE.write_csv("new.csv")
    assert "left out: it holds e-mail addresses" in fit("table.csv").stderr
    fit("table.csv", "--keep", "email")
    assert len(mw.load("model").columns_["email"].levels) == 30
    model = mw.BARTRegressor(n_trees=10, n_chains=2, n_warmup=20, n_draws=10, random_state=0)
    with pytest.warns(UserWarning, match="'email' looks like an identifier"):
        model.fit(table.drop("y"), table["y"]).save("model")
    assert "example.org" not in str(mw.load("model").columns_.to_json())
    assert predict("new.csv").table().height == 60


@pytest.mark.parametrize(
    ("code", "declared", "labels", "options", "spellings"),
    [
        (99, [99], {}, [], ["99", "99.0"]),
        (99, [{"lo": 97, "hi": 99}, -1], {98: "refused"}, [], ["99", "97.5", "-1", "refused"]),
        (-8, [{"lo": -np.inf, "hi": 0}], {}, [], ["-8", "-3"]),
        (0, [], {0: "Missing"}, [], ["0"]),
        (77, [], {77: "unsure"}, ["--missing", "unsure"], ["77", "unsure"]),
        (77, [], {77: "unsure"}, ["--missing", "70 thru 80"], ["71", "unsure"]),
        ("r", [], {"r": "refused"}, [], [".r", "refused"]),
    ],
)
def test_a_code_that_the_file_calls_missing_is_missing_in_new_rows(
    code, declared, labels, options, spellings
):
    table = TABLE.to_pandas().assign(x=[*X[:50].tolist(), *[code] * 10])
    if code == "r":
        pyreadstat.write_dta(
            table, "study", variable_value_labels={"x": labels}, missing_user_values={"x": ["r"]}
        )
    else:
        pyreadstat.write_sav(
            table, "study", variable_value_labels={"x": labels}, missing_ranges={"x": declared}
        )
    assert "10 missing" in fit("study", *options).stderr
    pl.DataFrame({"x": ["5", None, *spellings], "group": 1}).write_csv("new.csv")
    real, blank, *coded = predict("new.csv").table().rows()
    assert coded == [blank] * len(spellings)
    assert blank != real
    if code != "r":
        as_code, as_blank = mw.load("model").predict(pl.DataFrame({"x": [1.0 * code, None], "group": 1}))
        assert as_code == as_blank


def test_a_category_s_declared_code_is_no_unseen_level():
    table = TABLE.to_pandas().assign(group=[1, 2, 9] * 20, site=["a", "b", "zz"] * 20)
    labels, declared = {"group": {1: "north", 2: "east", 9: "refused"}}, {"group": [9], "site": ["zz"]}
    pyreadstat.write_sav(table, "study", variable_value_labels=labels, missing_ranges=declared)
    fit("study")
    pl.DataFrame({"x": 5, "group": [None, "9.0", "refused"], "site": [None, "zz", "zz"]}).write_csv("new.csv")
    found = predict("new.csv").table()
    assert found.n_unique() == 1
    assert found["note"].is_null().all()


def test_a_missing_code_that_is_another_value_s_label_stays_that_value():
    labels = {"group": {1: "3", 2: "25", 3: "missing"}}
    pyreadstat.write_dta(TABLE.to_pandas(), "study", variable_value_labels=labels)
    assert "number, 3 to 25; 20 missing" in fit("study").stderr
    assert mw.load("model").columns_.encode(pl.DataFrame({"x": [5], "group": [3]})).tolist() == [[5, 3]]
