"""Column types, encoding and the check of new rows, for every kind of input."""

import datetime as dt
import json
import pickle
import warnings
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixwell.columns import MAX_LEVELS, Columns, EncodedInput, IdentifierWarning
from mixwell.io.notation import Notation

NAN = np.nan
DAY = 86_400
MIXED = {
    "size": [1.5, None, -2.0],
    "count": [3, 4, None],
    "flag": [True, None, False],
    "colour": ["red", "None", None],
    "day": [dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)],
    "wait": [dt.timedelta(minutes=1), dt.timedelta(days=1), None],
}
ENCODED = [[1.5, 3, 1, 1, 2 * DAY, 60], [NAN, 4, NAN, 0, NAN, DAY], [-2, NAN, 0, NAN, -DAY, NAN]]
MAKERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas on arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "lists": lambda data: [list(row) for row in zip(*data.values(), strict=True)],
    "objects": lambda data: np.array(list(data.values()), dtype=object).T,
}


@pytest.mark.parametrize("trained_on", MAKERS)
def test_every_container_gives_the_same_numbers(trained_on):
    columns = Columns.learn(MAKERS[trained_on](MIXED))
    assert [c.kind for c in columns] == ["number", "number", "boolean", "category", "date", "duration"]
    assert columns[3].levels == ("None", "red")
    for make in MAKERS.values():
        assert_array_equal(columns.encode(make(MIXED)), ENCODED)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_row_of_missing_values_has_no_types_but_is_encoded(make):
    columns = Columns.learn(pl.DataFrame(MIXED))
    assert np.isnan(columns.encode(make({name: [None] for name in MIXED}))).all()


@given(st.lists(st.one_of(st.none(), st.text("abcé =", max_size=3)), min_size=1), st.randoms())
def test_levels_ignore_row_order_and_library(labels, random):
    shuffled = random.sample(labels, len(labels))
    columns = Columns.learn(pl.DataFrame({"a": labels}), "a")
    assert columns == Columns.learn(pd.DataFrame({"a": pd.Categorical(shuffled)}), "a")
    codes = columns.encode(pd.DataFrame({"a": labels}))[:, 0]
    assert [None if np.isnan(code) else columns[0].levels[int(code)] for code in codes] == labels


@given(st.lists(st.integers(-(10**12), 4 * 10**12), min_size=1, max_size=5))
def test_time_unit_and_zone_do_not_matter(milliseconds):
    moments = pl.DataFrame({"t": pl.Series(milliseconds).cast(pl.Datetime("ms"))})
    columns = Columns.learn(moments)
    expected = columns.encode(moments)
    np.testing.assert_allclose(expected[:, 0], np.array(milliseconds) / 1000, atol=1e-6)
    zoned = moments.select(pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    for same in (moments.cast(pl.Datetime("ns")), zoned, zoned.to_pandas(), zoned.to_arrow(), zoned.rows()):
        assert_array_equal(columns.encode(same), expected)


ORDER = ["S", "M", "L", "XL"]
SIZES = ["L", "S", None, "M"]


@pytest.mark.parametrize(
    ("table", "categorical"),
    [
        (pd.DataFrame({"size": pd.Categorical(SIZES, ORDER, ordered=True)}), None),
        (pa.table(pd.DataFrame({"size": pd.Categorical(SIZES, ORDER, ordered=True)})), None),
        (
            pa.table(pd.DataFrame({"size": pd.Categorical(SIZES, ORDER, ordered=True)})).to_pandas(
                types_mapper=pd.ArrowDtype
            ),
            None,
        ),
        (pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Enum(ORDER))}), None),
        (pl.DataFrame({"size": SIZES}), {"size": ORDER}),
    ],
)
def test_ordered_categories_keep_their_order(table, categorical):
    columns = Columns.learn(table, categorical)
    assert_array_equal(columns.encode(table)[:, 0], [2, 0, NAN, 1])
    assert not columns.is_categorical[0]
    assert columns[0].describe_cut(1.5, below=True) == "size in {S, M}"
    assert columns[0].describe_cut(1.5, below=False) == "size in {L, XL}"
    assert columns.check([["XL"], ["M"]]).notes() == ["size: outside the training range", ""]


@pytest.mark.parametrize("categorical", ["b", 1, -1, ["b"], np.array([1]), [False, True], {"b": None}])
def test_categorical_overrides_the_type(categorical):
    columns = Columns.learn(pd.DataFrame({"a": [1, 2, 3], "b": [10, 9, 10]}), categorical)
    assert columns.is_categorical.tolist() == [False, True]
    assert columns["b"].levels == ("9", "10")
    for codes in ([10.0, NAN, 9.0, 8.0], ["10", None, "09", "8"]):
        assert_array_equal(columns.encode(pd.DataFrame({"a": 0, "b": codes}))[:, 1], [1, NAN, 0, NAN])


def test_long_codes_stay_distinct():
    codes = np.array([[2**60], [2**60 + 1]])
    columns = Columns.learn(codes, [0])
    assert_array_equal(columns.encode(np.vstack([codes, [[2**60 + 2]]]))[:, 0], [0, 1, NAN])


@pytest.mark.parametrize(
    ("categorical", "message"),
    [
        (["colur"], "Did you mean 'colour'"),
        ([6], "position from 0 to 5"),
        ({"colour": ["red"]}, "'None', which its order leaves out"),
        ({"colour": []}, "which its order leaves out"),
        ({"colour": ["red", "None", "red"]}, "twice"),
        ({"colour": "red"}, "list of levels"),
    ],
)
def test_a_wrong_override_is_refused(categorical, message):
    with pytest.raises(ValueError, match=message):
        Columns.learn(pl.DataFrame(MIXED), categorical)


def test_arrays_of_text_and_other_number_types():
    text = np.array([[1.5, "a"], [NAN, "b"]])
    assert_array_equal(Columns.learn(text).encode(text), [[1.5, 0], [NAN, 1]])
    exact = pl.DataFrame({"price": [Decimal("1.25"), None], "clock": [dt.time(1, 0, 30), None]})
    assert_array_equal(Columns.learn(exact).encode(exact), [[1.25, 3630], [NAN, NAN]])
    masked = np.ma.masked_equal([[1, -99]], -99)
    assert_array_equal(Columns.learn(masked).encode(masked), [[1, NAN]])
    binned = pd.DataFrame({"age": pd.cut([5, 50, 15], [0, 10, 20, 99])})
    assert_array_equal(Columns.learn(binned).encode(binned)[:, 0], [0, 2, 1])


@pytest.mark.parametrize("stray", [[], ["?"]])
def test_numbers_stored_as_text_do_not_become_levels(stray):
    table = pd.DataFrame({"dose": [f"{value}.5" for value in range(50)] + stray})
    with pytest.raises(ValueError, match=r"'dose' holds numbers.*categorical"):
        Columns.learn(table)
    assert Columns.learn(table, ["dose"]).is_categorical.all()


def test_a_float64_array_is_not_copied():
    X = np.asfortranarray(np.arange(6.0).reshape(3, 2))
    X.flags.writeable = False
    columns = Columns.learn(X)
    assert columns.encode(X) is X
    assert (columns.names, columns.has_names) == (["x0", "x1"], False)


def test_columns_are_matched_by_name():
    table = pl.DataFrame(MIXED)
    columns = Columns.learn(table)
    shuffled = table.select(reversed(table.columns)).with_columns(extra=pl.lit([1, 2]))
    assert_array_equal(columns.encode(shuffled), ENCODED)
    with pytest.raises(ValueError, match="no column named 'flag'"):
        columns.encode(table.drop("flag"))
    with pytest.raises(ValueError, match="X has 2 features, but mixwell is expecting 6"):
        columns.encode(np.zeros((1, 2)))


@pytest.mark.parametrize(("name", "value"), [("size", "big"), ("day", 3), ("size", dt.date(2020, 1, 1))])
def test_a_column_cannot_change_its_type(name, value):
    with pytest.raises(ValueError, match=f"column '{name}' held a"):
        Columns.learn(pl.DataFrame(MIXED)).encode(pl.DataFrame(MIXED | {name: [value] * 3}))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.zeros(3), ValueError, "Reshape your data"),
        (pd.Series([1.0, 2.0]), ValueError, "2-dimensional"),
        (np.zeros((0, 3)), ValueError, "0 sample"),
        (np.zeros((3, 0)), ValueError, "0 feature"),
        (pd.DataFrame({"a": []}), ValueError, "0 rows"),
        (scipy.sparse.eye_array(3), TypeError, "[Ss]parse"),
        (np.ones((2, 2), complex), ValueError, "Complex data not supported"),
        (pd.DataFrame({"a": [1j]}), ValueError, "Complex data not supported"),
        (np.array([[{}, 1]]), TypeError, "argument must be .* string.* number"),
        (pl.DataFrame({"a": [[1], [2, 3]]}), TypeError, "column 'a'"),
        (np.array([[0, np.inf]]), ValueError, "'x1' contains infinity"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "unique"),
        (
            pl.DataFrame({"a": [f"2024-01-{day}" for day in range(10, 32)]}),
            ValueError,
            "dates stored as text",
        ),
        (pl.LazyFrame({"a": [1]}), ValueError, "Collect"),
        ([[f"id{i}"] for i in range(MAX_LEVELS + 1)] * 4, ValueError, "limit is 30,000"),
    ],
)
def test_unusable_input_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        Columns.learn(X)


def test_infinity_is_refused_in_new_rows():
    with pytest.raises(ValueError, match="'x1' contains infinity"):
        Columns.learn(np.eye(2)).encode(np.array([[0, -np.inf]]))


def test_check_finds_each_kind_of_unusual_row():
    columns = Columns.learn(pl.DataFrame({"x": [0, 1], "gappy": [0, None], "c": ["a", "b"], "empty": None}))
    rows = [[0.5, None, "a", None], [2, 0, "z", None], [None, 0, None, None], [1, 0, "b", "new"]]
    findings = columns.check(rows)
    assert findings.notes() == [
        "",
        "x: outside the training range; c: unseen level",
        "x: never missing in training; c: never missing in training",
        "empty: unseen level",
    ]
    assert findings.unusual.tolist() == [False, True, True, True]
    assert np.argwhere(findings.unseen_level).tolist() == [[1, 2], [3, 3]]
    assert np.argwhere(findings.new_missing).tolist() == [[2, 0], [2, 2]]
    assert np.argwhere(findings.out_of_range).tolist() == [[1, 0]]
    assert str(findings).startswith("3 of 4 rows")
    assert columns.check(rows[:1]).notes() == [""]


def test_cuts_read_in_the_column_s_own_terms():
    columns = Columns.learn(pl.DataFrame(MIXED))
    assert columns["size"].describe_cut(float(np.float32(0.35)), True) == "size <= 0.35"
    assert columns["flag"].describe_cut(0.5, False) == "flag is true"
    assert columns["day"].describe_cut(DAY, False) == "day > 1970-01-02"
    assert columns["wait"].describe_cut(90, True) == "wait <= 0:01:30"
    far = Columns.learn(pl.DataFrame({"a\x1b": [1e12, 1e12 + 1]}))
    assert far[0].describe_cut(1e12 + 0.5, True) == r"a\x1b <= 1000000000000.5"


def test_json_and_pickle_round_trip():
    columns = Columns.learn(pl.DataFrame(MIXED), {"count": [4, 3]})
    assert Columns.from_json(json.loads(json.dumps(columns.to_json()))) == columns
    assert pickle.loads(pickle.dumps(columns)) == columns


@given(
    st.integers(0, 5),
    st.sampled_from(["name", "kind", "levels", "bounds", "has_missing"]),
    st.sampled_from([None, 3, "size", "category", [], ["a", "a"], [1], [NAN, 1.0], [0.0, 9.0], {}]),
)
def test_edited_json_is_refused_or_still_usable(position, field, value):
    saved = Columns.learn(pl.DataFrame(MIXED)).to_json()
    saved["columns"][position][field] = value
    try:
        columns = Columns.from_json(saved)
    except ValueError:
        return
    assert columns.to_json() == saved
    assert all(column.spell(bound) for column in columns for bound in column.bounds or ())


NAMES = np.array([f"Person {i}" for i in range(200)])
RESAMPLE = np.random.default_rng(0).integers(200, size=200)
IDENTIFIERS = {
    "one for each row": ("who", NAMES),
    "a bootstrap resample": ("who", NAMES[RESAMPLE]),
    "a panel of three waves": ("who", np.repeat(NAMES, 3)),
    "a long panel of patients": ("Patient ID", np.repeat(NAMES[:30], 20)),
    "among a filler": ("who", [*NAMES[:40], *["unknown"] * 900]),
    "a few addresses, often": ("rep", ["ann@example.org", "bo@example.org"] * 50),
    "a categorical": ("who", pd.Categorical(NAMES)),
    "an ordered categorical": ("who", pd.Categorical(NAMES, ordered=True)),
    "numbers": ("patient_id", [*range(7000, 7050), None]),
    "resampled numbers": ("id", 7000 + RESAMPLE),
}


@pytest.mark.parametrize(("name", "values"), IDENTIFIERS.values(), ids=IDENTIFIERS)
@pytest.mark.parametrize("make", [pd.DataFrame, lambda data: pl.from_pandas(pd.DataFrame(data))])
def test_an_identifier_keeps_its_place_and_none_of_its_values(name, values, make):
    table = make({name: values, "x": np.ones(len(values))})
    with pytest.warns(IdentifierWarning, match=f"'{name}' looks like an identifier.*categorical") as caught:
        columns = Columns.learn(table)
    assert len(caught) == 1
    saved = columns.to_json()
    assert saved["columns"][0] == {
        "name": name,
        "kind": "identifier",
        "levels": [],
        "bounds": None,
        "has_missing": True,
    }
    for rows in (table, make({"x": [1.0]}), [["anyone", 1.0]], np.array([[7.0, 1.0]])):
        assert_array_equal(Columns.from_json(saved).encode(rows)[0], [NAN, 1])
        assert not columns.check(rows).unusual.any()
    assert Columns.learn(table, [name])[name].levels


def test_several_identifiers_share_one_warning_and_may_be_asked_for():
    table = pd.DataFrame({"who": NAMES, "id": range(200)})
    with pytest.warns(IdentifierWarning, match="'who', 'id'") as caught:
        Columns.learn(table)
    assert len(caught) == 1
    columns = Columns.learn(table, {"who": None, "id": False})
    assert_array_equal(columns.encode(table)[:, 1], range(200))
    assert Columns.learn(table, json.loads(json.dumps(columns.overrides))) == columns


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("country", np.repeat(NAMES, 5)),
        ("store_id", np.repeat(NAMES[:30], 20)),
        ("subject", ["maths", "art"] * 50),
        ("year", range(1900, 2000)),
        ("index", np.linspace(0, 1, 50)),
        ("month", pd.Categorical(list("abcdefghijkl"), ordered=True)),
    ],
)
def test_an_ordinary_column_is_no_identifier(name, values):
    with warnings.catch_warnings(action="error"):
        assert Columns.learn(pd.DataFrame({name: values}))[0].bounds


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9))
def test_the_saved_range_holds_every_row(values):
    X = np.array(values)[:, None]
    assert not Columns.from_json(Columns.learn(X).to_json()).check(X).unusual.any()


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        ([20_417, 55_000, 89_312], (20_000, 90_000)),
        ([20_000, 90_000], (18_000, 92_000)),
        ([0.3, 2.3], (0.2, 2.4)),
        ([61_250, None], (60_000, 62_000)),
        ([0] * 10 + [97], (0, 98)),
        ([dt.date(1970, 1, 4), dt.date(1970, 4, 20)], (0, 110 * DAY)),
    ],
)
def test_the_saved_range_is_no_row_s_own_value(values, bounds):
    assert Columns.learn(pl.DataFrame({"a": values}))[0].bounds == bounds


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical([*map(float, range(1, 50)), "missing"] * 4),
        pd.Categorical([*map(float, range(50))] * 4),
        [f"CHF {i}.5" for i in range(50)],
        [f"(${i}M)" for i in range(50)] * 4,
        [f"{2010 + i // 12}-{1 + i % 12:02}" for i in range(50)] * 4,
    ],
)
def test_labelled_numbers_money_and_months_do_not_become_levels(values):
    with pytest.raises(ValueError, match=r"'a' holds (numbers|dates).*categorical"):
        Columns.learn(pd.DataFrame({"a": values}))


@pytest.mark.parametrize(
    "values", [pd.Categorical([*range(50)] * 4), [f"{1950 + i}-{(51 + i) % 100:02}" for i in range(65)] * 4]
)
def test_codes_and_seasons_are_levels(values):
    assert Columns.learn(pd.DataFrame({"a": values})).is_categorical.all()


LONG = [2**60, 2**60 + 1, None]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"a": LONG}),
        pl.DataFrame({"a": pl.Series(LONG, dtype=pl.Int128)}),
        pa.table({"a": LONG}),
        pd.DataFrame({"a": pd.array(LONG, "Int64")}),
        pd.DataFrame({"a": pd.array(LONG, "uint64[pyarrow]")}),
    ],
)
def test_long_codes_stay_distinct_beside_a_null(table):
    assert_array_equal(Columns.learn(table, "a").encode(table)[:, 0], [0, 1, NAN])
    assert_array_equal(Columns.learn(table).encode(table)[:, 0], [2.0**60, 2.0**60, NAN])


def test_a_name_is_never_a_pattern():
    table = pl.DataFrame({"^a$": ["x", None, "y"], "^b$": [1, None, 2], "*": [True, False, True]})
    assert_array_equal(Columns.learn(table).encode(table), [[0, 1, 1], [NAN, NAN, 0], [1, 2, 1]])


def test_a_file_s_codes_are_understood_in_python():
    size, sex = Columns.learn(pl.DataFrame({"size": [1.0, None], "sex": ["female", "male"]}))
    labels = Notation(missing=("9",), labels=(("1", "male"), ("2", "female")))
    columns = Columns(
        (replace(size, notation=Notation(missing=("-200",))), replace(sex, notation=labels)), True
    )
    assert Columns.from_json(json.loads(json.dumps(columns.to_json()))) == columns
    rows = np.array([[-200, 1], [1, 2], [1, 9]])
    assert_array_equal(columns.encode(rows), [[NAN, 1], [1, 0], [1, NAN]])
    assert not columns.check(rows).unseen_level.any()


@pytest.mark.parametrize("notation", [3, {"decimal": ";"}, {"missing": [9]}, {"labels": {"1": 1}}])
def test_a_damaged_notation_is_refused(notation):
    saved = Columns.learn([[1.0]]).to_json()
    saved["columns"][0]["notation"] = notation
    with pytest.raises(ValueError, match="damaged"):
        Columns.from_json(saved)


def test_encoded_rows_pass_through_without_a_copy():
    columns = Columns.learn(pl.DataFrame(MIXED))
    rows = EncodedInput(columns.columns, np.array(ENCODED))
    assert Columns.learn(rows, "colour").encode(rows) is rows.array
    assert not columns.check(rows).unusual.any()
    with pytest.raises(ValueError, match="already encoded"):
        Columns.learn(rows, "size")
    with pytest.raises(ValueError, match="already encoded"):
        Columns.learn(np.eye(6)).encode(rows)
