"""Stata, SPSS, SAS and R files keep their labels, orders, dates and missing values."""

import datetime as dt
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import ConverterFromPythonToR, build_r_list
from rdata.unparser import unparse_file

from mixwell.io import read_matrix, read_table

DAY = dt.date(2024, 1, 31)
PLAIN = pd.DataFrame({"X": [1.5, None], "N": [3.0, 4.0], "S": ["a", ""], "DAY": [DAY, None]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study"


@pytest.mark.parametrize("format", ["dta", "sav", "por", "xport"])
def test_plain_columns(path, format):
    getattr(pyreadstat, f"write_{format}")(PLAIN, path)
    assert read_table(path).rows() == [(1.5, 3, "a", DAY), (None, 4, None, None)]
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"Stata|SPSS|SAS"):
        read_table(path)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_s_labels_and_dates_as_pandas_writes_them(path, version):
    table = pd.DataFrame({"sex": pd.Categorical(["mâle", None, "f"]), "day": pd.to_datetime([DAY] * 3)})
    table.to_stata(path, write_index=False, version=version, convert_dates={"day": "td"})
    assert read_table(path).rows() == [("mâle", DAY), (None, DAY), ("f", DAY)]


@pytest.mark.parametrize(("format", "display"), [("dta", "%tdDD/NN/CCYY"), ("xport", "WORDDATE18.")])
def test_a_date_in_any_display(path, format, display):
    getattr(pyreadstat, f"write_{format}")(pd.DataFrame({"D": [1.0]}), path, variable_format={"D": display})
    assert read_table(path)["D"][0] == dt.date(1960, 1, 2)


@pytest.mark.parametrize("version", [5, 8])
def test_one_of_a_transport_file_s_data_sets_must_be_chosen(path, version):
    pyreadstat.write_xport(PLAIN, path, table_name="ADSL", file_format_version=version)
    first = path.read_bytes()
    pyreadstat.write_xport(pd.DataFrame({"T": [7.5]}), path, table_name="ADTTE", file_format_version=version)
    path.write_bytes(first + path.read_bytes()[240:])
    with pytest.raises(ValueError, match=r"'ADSL', 'ADTTE'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="ADSL").height == 2
    assert read_table(path, sheet="ADTTE").rows() == [(7.5,)]


@pytest.mark.parametrize("period", ["tw", "tm", "tq", "th"])
def test_stata_s_periods_are_their_first_days(path, period):
    days = [dt.date(1953, 1, 1), None, dt.date(2010, 7, 2 if period == "tw" else 1)]
    pd.DataFrame({"t": pd.to_datetime(days)}).to_stata(path, write_index=False, convert_dates={"t": period})
    assert read_table(path)["t"].to_list() == days


def test_stata_s_kinds_of_missing_value(path):
    labels = {"a": {1: "yes", 0: "no", "r": "refused"}}
    table = pd.DataFrame({"a": [1, "r", 0]})
    pyreadstat.write_dta(table, path, missing_user_values={"a": ["r"]}, variable_value_labels=labels)
    assert read_table(path)["a"].to_list() == ["yes", None, "no"]


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 2, 9], {1: "male", 2: "female", 9: "refused"}, ["male", "female", None]),
        ([0, 12, 40], {0: "missing"}, [None, 12, 40]),
        ([0, 1, 2], {0: "None"}, [0, 1, 2]),
        ([1, 2, 3, 4, 5], {1: "low", 3: "middle", 5: "high"}, [1, 2, 3, 4, 5]),
        ([8, 12], {8: "8", 12: "12"}, [8, 12]),
        ([1, 2], {1: "10", 2: "25.5"}, [10, 25.5]),
        ([1, 2, 3], {1: "0", 2: "1", 3: "2+"}, ["0", "1", "2+"]),
        ([1, 2], {1: "other", 2: "other"}, ["other (1)", "other (2)"]),
        (["m", "f"], {"m": "male", "f": "female"}, ["male", "female"]),
    ],
)
def test_labels_are_used_where_they_name_the_values(path, codes, labels, expected):
    declared = {} if "m" in codes else {"a": [9]}
    pyreadstat.write_sav(
        pd.DataFrame({"a": codes}), path, variable_value_labels={"a": labels}, missing_ranges=declared
    )
    assert read_table(path)["a"].to_list() == expected


def test_an_ordinal_scale_keeps_its_order_and_can_give_its_codes(path):
    labels = {"a": {1: "poor", 2: "fair", 3: "good", 8: "unsure"}}
    table = pd.DataFrame({"a": [3, 1, 2, 8]})
    pyreadstat.write_sav(table, path, variable_value_labels=labels, variable_measure={"a": "ordinal"})
    for code in (8, "unsure"):
        assert read_table(path, missing=[code])["a"].dtype == pl.Enum(["poor", "fair", "good"])
        assert read_table(path, {"a": "number"}, missing=[code])["a"].to_list() == [3, 1, 2, None]


def r_object(value, **attributes):
    """An R object with these attributes, in whose names an underscore at the end is dropped."""
    found = convert_python_to_r_object(value)
    pairs = [
        (
            ConverterFromPythonToR().convert_to_r_sym(name.rstrip("_")),
            convert_python_to_r_object(np.array(each)),
        )
        for name, each in attributes.items()
    ]
    return replace(
        found, info=replace(found.info, object=True, attributes=True), attributes=build_r_list(pairs)
    )


FRAME = pd.DataFrame(
    {
        "x": [1.5, np.nan],
        "n": pd.array([None, 4], "Int32"),
        "flag": pd.array([True, None], "boolean"),
        "s": pd.array(["é", None], "string[python]"),
        "f": pd.Categorical([None, "b"]),
    }
)
FRAME_ROWS = [(1.5, None, True, "é", None), (None, 4, None, None, "b")]


@pytest.mark.parametrize("compression", ["gzip", "xz", None])
def test_an_r_data_frame(path, compression):
    rdata.write_rds(path, FRAME, compression=compression)
    assert read_table(path).rows() == FRAME_ROWS


def test_r_s_classes_of_column(path):
    columns = {
        "size": r_object(np.array([3], np.int32), levels=["S", "M", "L"], class_=["ordered", "factor"]),
        "day": r_object(np.array([-1.0]), class_=["Date"]),
        "time": r_object(np.array([90.0]), class_=["POSIXct", "POSIXt"]),
        "wait": r_object(np.array([2.0]), class_=["difftime"], units=["weeks"]),
        "long": r_object(np.array([2**53 + 1]).view(float), class_=["integer64"]),
        "refused": r_object(np.array([9.0]), class_=["haven_labelled"], na_values=[9.0]),
    }
    saved = convert_python_to_r_data(pd.DataFrame(dict.fromkeys(columns, (0.0,))))
    saved.object.value = list(columns.values())
    unparse_file(path, saved)
    table = read_table(path)
    assert table["size"].dtype == pl.Enum(["S", "M", "L"])
    moments = dt.date(1969, 12, 31), dt.datetime(1970, 1, 1, 0, 1, 30), dt.timedelta(days=14)
    assert table.row(0) == ("L", *moments, 2**53 + 1, None)


def test_one_of_a_workspace_s_data_frames_must_be_chosen(path):
    rdata.write_rda(path, {"train": FRAME, "note": "hello", "m": np.eye(2)})
    assert read_table(path).rows() == FRAME_ROWS
    assert read_matrix(path, sheet="m")[0].tolist() == [[1, 0], [0, 1]]
    rdata.write_rda(path, {"train": FRAME, "test": FRAME[:1]})
    with pytest.raises(ValueError, match=r"'train', 'test'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="test").rows() == FRAME_ROWS[:1]


def test_an_r_file_that_cannot_be_read_says_why(path, monkeypatch):
    rdata.write_rda(path, {"note": "hello"})
    with pytest.raises(ValueError, match="no data frame"):
        read_table(path)
    rdata.write_rds(path, FRAME, compression=None)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="cannot be read as an R file"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ValueError, match=r"pip install 'mixwell\[r\]'"):
        read_table(path)
