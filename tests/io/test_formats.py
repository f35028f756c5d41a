"""Compressed files, JSON, Arrow's formats, and those that are only named."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import pickle
import zipfile

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mixwell.io import read_matrix, read_signal, read_table

TABLE = pl.DataFrame(
    {"town": ["Orléans", None, "Rome"], "size": [1.234, None, -20.25], "n": [3, 4, 2**60 + 1]}
)
CSV = TABLE.write_csv().encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


FORMS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"data/a.csv": CSV, "__MACOSX/data/._a.csv": b"\0", "README.txt": "About"}),
    "zipped parquet": zipped({"a": written(TABLE.write_parquet)}),
    "feather": written(TABLE.write_ipc),
    "json lines": TABLE.write_ndjson().encode(),
    "json lines in utf-16": TABLE.write_ndjson().replace("\n", "\r\n\r\n").encode("utf-16"),
    "gzipped json": gzip.compress(TABLE.write_json().encode()),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_table(saved, content):
    assert_frame_equal(read_table(saved(content)), TABLE)


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_a_file_cut_short_is_refused(saved, content):
    with pytest.raises(ValueError, match=r"input\.csv: "):
        read_table(saved(content[:-25]))


def test_matrices_and_signals_are_unpacked_too(saved):
    assert read_matrix(saved(gzip.compress(b"0,1\n0.5,0.5\n")))[0].tolist() == [[0, 1], [0.5, 0.5]]
    assert read_signal(saved('{"^y$": 1.5}\n{"^y$": 2}\n')).tolist() == [1.5, 2]


def test_one_of_several_zipped_files_must_be_chosen(saved):
    path = saved(zipped({"d/train.csv": CSV, "d/test.csv": "a\n1\n"}))
    with pytest.raises(ValueError, match=r"'d/train\.csv', 'd/test\.csv'.*--sheet"):
        read_table(path)
    assert_frame_equal(read_table(path, sheet="train.csv"), TABLE)


def test_json_records_may_differ_and_nest(saved):
    text = '{"a": 1, "day": "2024-01-31", "at": {"x": true}}\n{"a": NaN, "day": null}\n{"late": "z", "a": "2.5"}\n'
    assert read_table(saved(text)).to_dict(as_series=False) == {
        "a": [1, None, 2.5],
        "day": [dt.datetime(2024, 1, 31), None, None],
        "at.x": [True, None, None],
        "late": [None, None, "z"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7\n", "a PDF document"),
        (b"SQLite format 3\0", "an SQLite database"),
        (pickle.dumps([1]), "a Python pickle"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (b"<!DOCTYPE html>\n<html>", "a web page"),
        (b"\x28\xb5\x2f\xfd\0", "Zstandard"),
        (gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar\0"), "a tar archive"),
        (zipped({"word/document.xml": ""}), "a Word document"),
        (zipped({}), "empty"),
        (b'{"a": 1}\n{"a": \n', "line 2 is not valid"),
        (b'// note\n{"a": 1}\n', "line 1 is not valid in JSON"),
        (b'{"a": [1, 2], "b": [3, 4]}', "one JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize("name", ["PAR1", "BZh9", "ORC", "X", "RDX2 ", "CDF", "{id}"])
def test_a_column_s_name_is_not_taken_for_a_format(saved, name):
    assert read_table(saved(f"{name},b\n1,2\n")).rows() == [(1, 2)]


@pytest.mark.parametrize("format", ["parquet", "feather"])
def test_an_ordered_category_keeps_its_order(saved, format):
    sizes = pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"^size$": sizes, "town": pd.Categorical(["b", "a", "b"])})
    table = read_table(saved(written(getattr(frame, f"to_{format}"))))
    assert table.dtypes == [pl.Enum(["S", "M", "L"]), pl.Categorical]
    assert table.rows() == [("L", "b"), (None, "a"), ("S", "b")]


def test_codes_for_missing_values_apply_to_every_type(saved):
    day = dt.date(9999, 12, 31)
    table = pl.DataFrame({"a": [-9], "b": ["-9"], "c": [day], "d": [None], "e": [True], "f": [dt.time(1)]})
    table = table.with_columns(g=pl.lit("-9", pl.Enum(["-9"])), h=pl.lit("-9", pl.Categorical))
    found = read_table(saved(written(table.write_parquet)), missing=[-9, "9999-12-31"])
    assert found.row(0) == (None, None, None, None, True, dt.time(1), None, None)


def test_polars_own_types(saved):
    table = pl.DataFrame({"a": [2**100], "b": ["x"]}, schema={"a": pl.Int128, "b": pl.Categorical})
    assert_frame_equal(read_table(saved(written(table.write_parquet))), table)


def test_a_category_of_many_numbers_is_numbers_unless_they_are_codes(saved):
    codes = list(map(str, range(30)))
    table = pl.DataFrame({"months": ["missing", *codes[1:]], "code": codes}).cast(pl.Categorical)
    assert read_table(saved(written(table.write_parquet))).rows()[:2] == [(None, "0"), (1, "1")]
