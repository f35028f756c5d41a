"""`mixwell fit` says what it did with a file, or why it cannot use it."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import mixwell as mw
from tests.cli.running import SHORT_CHAINS, run

pytestmark = pytest.mark.usefixtures("brief_verdict")

X = np.random.default_rng(0).random(60).round(4)
TABLE = pl.DataFrame({"x": X, "size": ["S", "M", "L"] * 20, "code": [7, 8] * 30, "y": 1 + 5 * X})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model.mixwell"


@pytest.fixture
def fit(tmp_path, out):
    def fit_table(table, *options):
        table.write_csv(tmp_path / "data.csv")
        return run("fit", tmp_path / "data.csv", "--target", "y", "--out", out, *SHORT_CHAINS, *options)

    return fit_table


def test_it_accounts_for_every_row_and_column(fit, out):
    result = fit(mw.datasets.penguins().rename({"body_mass_g": "y"}))
    for line in [
        "Read 344 rows",
        "Skipped 2 rows with no target",
        "species +category, 3 levels: Adelie, Chinstrap, Gentoo",
        "bill_length_mm +number, 32.1 to 59.6",
        "sex +category, 2 levels: female, male; 9 missing",
        "y +the target",
        "Task: regression, because",
    ]:
        assert re.search(line, result.stderr)
    assert result.stdout.strip() == f"{mw.load(out).diagnostics_}\n{mw.load(out).checks_}"


def test_it_gives_the_library_s_model(fit, out):
    table = TABLE.with_columns(n=pl.Series([1, 2, 0] * 20))
    columns = ["--weights", "n", "--categorical", "code", "--ordered", "size=S, M, L"]
    assert fit(table, *columns, "--trees", 7, "--thin", 2, "--log-target").error is None
    expected = mw.BARTRegressor(
        n_trees=7,
        n_chains=2,
        n_warmup=60,
        n_draws=40,
        thin=2,
        random_state=0,
        target_scale="log",
        categorical={"code": None, "size": ["S", "M", "L"]},
    ).fit(TABLE.drop("y"), TABLE["y"], sample_weight=table["n"])
    assert_array_equal(mw.load(out).predict(TABLE), expected.predict(TABLE))


def test_parquet_and_a_european_csv_give_the_same_model(fit, tmp_path, out):
    fit(TABLE)
    expected = mw.load(out).predict(TABLE)
    TABLE.write_parquet(tmp_path / "data.parquet")
    text = "Résultats\n\n" + TABLE.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "export.txt").write_text(text, encoding="cp1252")
    for name in ("data.parquet", "export.txt"):
        assert run("fit", tmp_path / name, "--target", "y", "--out", out, *SHORT_CHAINS).error is None
        assert_array_equal(mw.load(out).predict(TABLE), expected)


@pytest.mark.parametrize("labels", [(0.0, 1.0), (1, 2), (False, True), ("no", "yes"), ("None", "some")])
@pytest.mark.parametrize("model", ["bart", "cart"])
def test_two_values_are_classes(fit, out, labels, model):
    table = TABLE.with_columns(y=pl.Series([labels[int(x > 0.5)] for x in X]))
    assert "Task: classification, because" in fit(table, "--model", model).stderr
    fitted = mw.load(out)
    assert tuple(fitted.classes_) == labels
    assert np.mean(fitted.predict(table) == table["y"].to_numpy()) > 0.9


def test_the_task_can_be_overridden(fit, out):
    fit(TABLE.with_columns(y=pl.col("code")), "--task", "regression")
    assert isinstance(mw.load(out), mw.BARTRegressor)


def test_cart_prints_its_tree(fit, out):
    result = fit(TABLE, "--model", "cart")
    assert "x <= " in result.stdout
    assert str(mw.load(out).most_probable_tree()) in result.stdout


def test_identifiers_are_never_used_unannounced(fit, out):
    names = [f"P{i}X" for i in range(60)]
    table = TABLE.with_row_index("").with_columns(
        name=pl.Series(names), patient_id=pl.int_range(60) * 7, year=pl.int_range(1960, 2020)
    )
    remarks = fit(table).stderr
    assert mw.load(out).columns_.names == ["x", "size", "code", "year"]
    for line in ["unnamed_1 +left out.*index", "name +left out.*identifier", "year .*--drop it if"]:
        assert re.search(line, remarks)
    fit(table, "--keep", "patient_id", "--drop", "year", "--drop", "code")
    assert mw.load(out).columns_.names == ["x", "size", "patient_id"]


STRAY_WORD = TABLE.with_columns(x=pl.Series(["oops", *map(str, X[1:])]))
RESPELT = TABLE.with_columns(size=pl.Series(["AaBb", "aabb"] * 30))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.rename({"y": "yy"}), [], "no column named 'y'. Did you mean 'yy'"),
        (TABLE, ["--drop", "z"], "no column named 'z'"),
        (TABLE, ["--drop", "y"], "two options"),
        (TABLE.select("y"), [], "no column is left"),
        (TABLE.head(0), [], "no row has a value"),
        (TABLE.with_columns(y="size"), ["--task", "regression"], "'S' is not a number"),
        (TABLE.with_columns(y=1), [], "one class"),
        (TABLE.with_columns(y=np.inf), [], "infinite"),
        (TABLE.with_columns(y=pl.date(2024, 1, 31)), [], "numbers or labels"),
        (TABLE.with_columns(x=np.inf), [], "'x' contains infinity"),
        (TABLE.with_columns(y=-pl.col("y")), ["--log-target"], "positive"),
        (TABLE.with_columns(y="code"), ["--log-target"], "--log-target does not apply"),
        (TABLE.with_columns(n=-1), ["--weights", "n"], "negative weight"),
        (TABLE, ["--ordered", "size=S,M"], "'L', which its order leaves out"),
        (TABLE, ["--ordered", "size"], "lists no levels"),
        (TABLE, ["--model", "cart", "--trees", 5], "--trees does not apply"),
        (STRAY_WORD, [], "row 2, column 'x': 'oops' is not a number"),
        (RESPELT, [], "both 'aabb' and 'AaBb'"),
    ],
)
def test_a_mistake_gets_one_line_and_no_model(fit, out, table, options, message):
    result = fit(table, *options)
    assert message in result.error
    assert "\n" not in result.error
    assert not out.exists()


def test_the_remedies_that_errors_offer_work(fit):
    assert fit(STRAY_WORD, "--drop", "x").error is None
    assert fit(STRAY_WORD, "--categorical", "x").error is None
    assert fit(RESPELT, "--categorical", "size").error is None


def test_the_output_is_checked_before_the_data_is_read(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("not a table")
    for out, message in [(data, "overwrite"), (tmp_path, "folder"), (tmp_path / "a" / "b", "does not exist")]:
        assert message in run("fit", data, "--target", "y", "--out", out).error
    assert data.read_text() == "not a table"


def test_names_and_levels_cannot_drive_the_terminal(fit):
    levels = pl.Series(["\x1b[31mhigh" if x > 0.5 else "[bold]low" for x in X])
    result = fit(pl.DataFrame({"\x1b[2Jsize": levels, "y": 1.0 * (X > 0.5) + X / 9}), "--model", "cart")
    assert r"\x1b[2Jsize" in result.stdout
    assert "[bold]low" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_levels_classes_and_names_in_another_case_give_the_clean_model(fit, out):
    clean = TABLE.with_columns(
        size=pl.Series(["São Paulo", "yes", "no"] * 20), y=pl.Series(["low", "high"] * 30)
    )
    fit(clean)
    expected = mw.load(out).mean_draws(clean)
    typed = clean.with_columns(
        clean["size"].clone().scatter([0, 1, 2, 3], ["SÃO PAULO", "Yes.", "No", "São\u00a0Paulo"]),
        clean["y"].clone().scatter(0, "LOW"),
    )
    assert "read 'LOW' as 'low'" in fit(typed).stderr
    assert_array_equal(mw.load(out).mean_draws(typed), expected)
    fit(typed, "--categorical", "size", "--categorical", "y")
    assert (len(mw.load(out).columns_["size"].levels), len(mw.load(out).classes_)) == (7, 3)


def test_an_identifier_written_with_decimals_is_left_out(fit, out):
    assert "looks like an identifier" in fit(TABLE.with_columns(patient_id=np.arange(101.0, 161))).stderr
    assert mw.load(out).columns_.names == ["x", "size", "code"]


def test_an_event_may_be_text_in_parquet(tmp_path, out):
    TABLE.with_columns(dead=pl.Series(["0", "1"] * 30)).write_parquet(tmp_path / "data")
    fit = ["fit", tmp_path / "data", "--target", "y", "--event", "dead", "--out", out, *SHORT_CHAINS]
    assert run(*fit).error is None
    assert "--exposure does not apply" in run(*fit, "--exposure", "x").error


def test_an_option_in_another_case_leaves_the_file_s_names(fit, out):
    assert fit(TABLE, "--categorical", "CODE", "--ordered", "Size=S,M,L").error is None
    assert [(column.name, column.kind) for column in mw.load(out).columns_][1:] == [
        ("size", "ordered"),
        ("code", "category"),
    ]
    assert "no column named 'X'" in fit(TABLE, "--drop", "X").error


def test_genotypes_and_leading_points_stay_apart(fit, out):
    levels = ["A/A", "A/a", "a/a", ".NET", "NET", "01", "1", "other", "other", "OTHER"]
    table = TABLE.with_columns(size=pl.Series(levels * 6))
    fit(table)
    assert set(mw.load(out).columns_["size"].levels) == set(levels[:-1])
    assert not mw.load(out).check_rows(table).unusual.any()
    assert "has both" in fit(TABLE.with_columns(size=pl.Series(["AABB", "aabb"] * 30))).error
