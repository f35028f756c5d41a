"""A table gives the clean file's result, or a message that names the cause."""

import csv
import datetime as dt
import io
import unicodedata
from types import SimpleNamespace

import polars as pl
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from mixwell.io import read_table

CLEAN = "town,size,n\nOrléans,1.5,3\nNone,,4\nSão Paulo,-20.25,5\n"
TABLE = pl.DataFrame({"town": ["Orléans", "None", "São Paulo"], "size": [1.5, None, -20.25], "n": [3, 4, 5]})
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "title and semicolons": "Towns, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": 'town         size  n\nOrléans       1.5  3\nNone           NA  4\n"São Paulo" -20.25 5\n',
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "title": "Towns of the world\n\n" + CLEAN,
    "title with a comma": "Towns, 2024\n" + CLEAN,
    "padded title": "Towns,,\n,,\n" + CLEAN,
    "comments": "# by A, B, C, and D\n# 2024\n" + CLEAN,
    "excel hint": "sep=,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nNone", "\n\n  \nNone") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiters": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n", 1),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("town", ' "town" ').replace("1.5", '"1.5"'),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ["NA", "#N/A", "nan", "None", "?", "."]
    },
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_forms_of_one_table(saved, text):
    assert_frame_equal(read_table(saved(text)), TABLE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(saved, encoding):
    assert_frame_equal(read_table(saved(CLEAN, encoding)), TABLE)


@pytest.mark.parametrize(
    "text", [",a,b\n0,5,x\n1,7,y\n", '"a" "b"\n"0" 5 "x"\n"1" 7 "y"\n', "Title\n,a,b\n0,5,x\n1,7,y\n"]
)
def test_an_unnamed_index_keeps_the_names_in_place(saved, text):
    table = read_table(saved(text))
    assert table.to_dict(as_series=False) == {"unnamed_1": [0, 1], "a": [5, 7], "b": ["x", "y"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\nx,y\n,\nz,w\n", {"a": ["x", None, "z"], "b": ["y", None, "w"]}),
        ("a,b,c,d\n,,,1\n,,,2\n", {"a": [None] * 2, "b": [None] * 2, "c": [None] * 2, "d": [1, 2]}),
        ("a,,c\nx,y,z\nu,v,1w\n", {"a": ["x", "u"], "unnamed_2": ["y", "v"], "c": ["z", "1w"]}),
        ("0,1\n5,3\n4,1\n", {"0": [5, 4], "1": [3, 1]}),
        (",y\n0,5\n1,3\n", {"unnamed_1": [0, 1], "y": [5, 3]}),
        ("home town\nNew York\nSan Jose\nRome\n", {"home town": ["New York", "San Jose", "Rome"]}),
        ("town\nNew York\nSan Jose\n", {"town": ["New York", "San Jose"]}),
        ("body mass\n1,5\n\n2\n", {"body mass": [1.5, None, 2]}),
        ("a,b\n1,x;y;z\n2,u;v;w\n", {"a": [1, 2], "b": ["x;y;z", "u;v;w"]}),
        ("a, kg;b, m\n1,5;2,5\n3,5;4,5\n", {"a, kg": [1.5, 3.5], "b, m": [2.5, 4.5]}),
        ("Title\na;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a;b\n1.234;0,5\n2.500;1\n", {"a": [1234, 2500], "b": [0.5, 1]}),
    ],
)
def test_awkward_layouts(saved, text, expected):
    assert read_table(saved(text)).to_dict(as_series=False) == expected


JANUARY_31, FEBRUARY_1 = dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1 234", "1'000'000"], [1234, 1_000_000]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["7%", "12.5 %"], [0.07, 0.125]),
        (["CHF 5.8", "CHF 1'200", "7 CHF"], [5.8, 1200, 7]),
        (["R$ 392", "R$ 1.234,5", "-R$ 3"], [392, 1234.5, -3]),
        (["5,8 €", "1 200 €"], [5.8, 1200]),
        (["$69.45M", "$1.2bn", "$5k", "$7"], [69_450_000, 1.2e9, 5000, 7]),
        (["($392)", "$(1,200.50)", "$3", "$ -"], [-392, -1200.5, 3, 0]),
        (["5K", "10K", "LOT 5", "Room 2013"], ["5K", "10K", "LOT 5", "Room 2013"]),
        (["9007199254740993", "NA"], [2**53 + 1, None]),
        (["2024-02", "2024M02", "02/2024"], [FEBRUARY_1] * 3),
        (["Feb 2024", "2024-February"], [FEBRUARY_1] * 2),
        (["2024-Q2", "2024q2", "Q2 2024", "2024-W14"], [dt.datetime(2024, 4, 1)] * 4),
        (["2009-10", "2010-11", "2011-12"], ["2009-10", "2010-11", "2011-12"]),
        (["31JAN2024", "01feb2024:00:00:00"], [JANUARY_31, FEBRUARY_1]),
        (["2024-01-31T02:00+02:00", "2024-01-31 19:00 -0500"], [JANUARY_31, FEBRUARY_1]),
        (["2024-01-31T00:00Z", "2024-02-01"], [JANUARY_31, FEBRUARY_1]),
        (["1e3", "+.5"], [1000, 0.5]),
        (["1"] * 3000 + ["0.5"], [1] * 3000 + [0.5]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "-", "NA", "mild"], ["None", "-", None, "mild"]),
        (["2024-01-31", "2024-02-01"], [JANUARY_31, FEBRUARY_1]),
        (["31/01/2024", "1/2/2024"], [JANUARY_31, FEBRUARY_1]),
        (["1/31/2024", "2/1/2024 12:00 AM"], [JANUARY_31, FEBRUARY_1]),
        (["01.02.2024"], [FEBRUARY_1]),
        (["Jan 31, 2024", "February 1, 2024"], [JANUARY_31, FEBRUARY_1]),
        (["2024-01-31T02:00:00+02:00", "2024-02-01T00:00:00Z"], [JANUARY_31, FEBRUARY_1]),
        (["1:30", "0:00:01.5"], [dt.timedelta(minutes=90), dt.timedelta(seconds=1.5)]),
    ],
)
def test_spellings_of_values(saved, cells, expected):
    text = "a,b\n" + "".join(f'"{cell}",x\n' for cell in cells)
    assert read_table(saved(text))["a"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (b"\x01\r\n\x1a\n\0\0\0\x81\x8d", "not text"),
        (b"PAR1\0\0\0", "damaged"),
        (b"PK\x03\x04\0\0", "damaged"),
        ("1,7\n3,4\n", "row 1 holds data"),
        ("x,1.5\ny,2.5\n", "row 1 holds data"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3 has 2 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ("a,b\n1,2,5\n3,4,5\n6,7,5\n", "row 2 has 3 cells"),
        ("a,b\n1.5,2.5\n3.5,4.5,x,y\n", "row 3 has 4 cells"),
        ('a,b\n1,"x\n2,y\n', "quote in line 2"),
        ('a,b\n1,5"\n2,6"\n3,7\n', "quote in line 2"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4.*summary"),
        ("a,b\n" + "1,2\n" * 5000 + "1,oops\n", "row 5002, column 'b': 'oops' is not a number"),
        ("a;b\n1,5;x\n2.5;y\n", "not a number"),
        ("a;b\n1.234;x\n", "--decimal"),
        ('a,b\n"1,234",x\n', "--decimal"),
        ("a,b\n$1,x\n€2,y\n", "another currency"),
        ("a,b\nCHF 1,x\nEUR 2,y\n", "another currency"),
        ("a,b\n" + "".join(f"XAU {i}.5,x\n" for i in range(30)), "mixes a number with text"),
        ("a,b\n" + "".join(f"{i}.5M,x\n" for i in range(30)), "mixes a number with text"),
        ("a,b\nMar-13,x\nApr-13,y\n", "not a date"),
        ("town,n\nOrléans,1\n".encode() + b"Orl\xe9ans,2\nS\xe3o,3\n", "UTF-8, but for a byte in line 3"),
        ("town,n\n東京,1\n".encode() + b"x\x81,2\n", "UTF-8, but for a byte in line 3"),
        ("a,b\n1%,x\n0.02,y\n", "no % sign"),
        ("a,b\n" + "".join(f"{i}.5 kg,x\n" for i in range(30)), "mixes a number with text"),
        ("a,b\n01/02/2024,x\n", "day or the month"),
        ("a,b\n01/02/03,x\n", "not a date"),
        ("a,b\n2024-01-31,x\n2024-02-31,y\n", "row 3.*not a date"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_what_cannot_be_read_for_certain_is_refused(saved, text, message):
    with pytest.raises(ValueError, match=rf"input\.csv: .*{message}"):
        read_table(saved(text))


def test_given_types_and_decimal_mark(saved):
    path = saved("code;dose;state;junk\n007;1.234;NA;01/02/03\n")
    types = {"dose": "number", "code": "text", "state": "verbatim"}
    assert read_table(path, types, only_typed=True, decimal=",").rows() == [(1234, "007", "NA")]
    assert read_table(path, types, only_typed=True, decimal=".").rows() == [(1.234, "007", "NA")]
    with pytest.raises(ValueError, match=r"no column named 'Doses'\. Did you mean 'dose'"):
        read_table(path, {"Doses": "number"})


def test_a_cell_does_not_choose_the_encoding(saved):
    assert read_table(saved("a,b\nOrléans,charset=windows-1252\n"))["a"][0] == "Orléans"


def test_windows_text_that_spells_utf_8_by_chance_is_read(saved):
    text = "« café\u00a0» à Orléans"
    assert read_table(saved(f"a,b\n{text},x\n", "cp1252"))["a"][0] == text


def test_codes_for_missing_values_and_the_order_of_dates(saved):
    path = saved("a,b,c,day\n-200.0,refused,9,01/02/2024\n9,3,-200,31/12/9999\n")
    table = read_table(path, missing=[-200, "refused", "31/12/9999"], date_order="dmy")
    assert table.rows() == [(None, None, 9, FEBRUARY_1), (9, 3, None, None)]
    assert read_table(path, dict.fromkeys("ac", "number"), only_typed=True, missing={"a": [9]}).rows() == [
        (-200, 9),
        (None, -200),
    ]


def test_a_name_is_never_a_pattern(saved):
    table = read_table(saved("^a$,*,^.*$\n$1,x,2024-01-31\nNA,y,\n"))
    assert table.to_dict(as_series=False) == {"^a$": [1, None], "*": ["x", "y"], "^.*$": [JANUARY_31, None]}


def test_parquet_keeps_its_types(tmp_path):
    path = tmp_path / "table.parquet"
    table = TABLE.with_columns(state=pl.lit("NA"), dose=pl.lit("1.5"))
    table.write_parquet(path)
    assert_frame_equal(read_table(path), table)
    assert read_table(path, {"dose": "number", "n": "number"}, only_typed=True).row(0) == (1.5, 3)


WORDS = st.text('ab ,;\t|"\né', max_size=6).map("w{}w".format)
ROWS = st.lists(st.tuples(WORDS, st.floats(allow_nan=False), st.integers(-999, 10**15)), min_size=1)


@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_comes_back(saved, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("word", "real", "whole"), *rows])
    assert read_table(saved(text.getvalue()), decimal=".").rows() == rows


@given(st.text('a1 ,;."\n#-', max_size=30))
def test_any_text_gives_a_table_or_a_plain_error(saved, text):
    try:
        table = read_table(saved(text))
    except ValueError as error:
        message = str(error)
    else:
        assert table.width > 0
        return
    assert "damaged" not in message


@pytest.mark.parametrize(
    ("kind", "free", "remedy"),
    [
        ("parquet", 1e3, "about 62 of them"),
        ("csv", 3.2e7, "about 500,000 of them"),
        ("parquet", 8e6, "about 500,000 of them"),
    ],
)
def test_a_file_too_large_for_memory_is_refused(kind, free, remedy, tmp_path, monkeypatch):
    getattr(pl.DataFrame({"a": [0] * 10**6, "b": 1}), f"write_{kind}")(tmp_path / "table")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free))
    with pytest.raises(ValueError, match=remedy):
        read_table(tmp_path / "table")
