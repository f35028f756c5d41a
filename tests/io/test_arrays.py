"""Matrices and signals, with and without labels."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from mixwell.io import read_matrix, read_signal, squares

MATRIX = [[0.25, 0.75], [1, 0]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0.25,0.75\n1,0\n", None),
        (" .25   .75\n1      0\n\n", None),
        ("0,25;0,75\n1;0\n", None),
        ("0,25\t0,75\n1\t0\n", None),
        ("25%,75%\n100%,0%\n", None),
        ("Weather\n\n0.25,0.75\n1,0\n", None),
        ("wet,dry\n0.25,0.75\n1,0\n", ["wet", "dry"]),
        ("wet,0.25,0.75\ndry,1,0\n", ["wet", "dry"]),
        (",wet,dry\nwet,0.25,0.75\ndry,1,0\n", ["wet", "dry"]),
        ("from,wet,dry\ndry,1,0\nwet,0.25,0.75\n", ["wet", "dry"]),
        ("wet dry\nwet 0.25 0.75\ndry 1 0\n", ["wet", "dry"]),
        (",wet,dry\n0,0.25,0.75\n1,1,0\n", ["wet", "dry"]),
        (",0,1\n0,0.25,0.75\n1,1,0\n", ["0", "1"]),
        ("state,1,2\n1,0.25,0.75\n2,1,0\n", ["1", "2"]),
        ("0,1\n0.25,0.75\n1,0\n", ["0", "1"]),
    ],
)
def test_forms_of_one_matrix(saved, text, labels):
    matrix, found = read_matrix(saved(text))
    assert_array_equal(matrix, MATRIX)
    assert found == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,\n1,0\n", "row 1, column '2' has no number"),
        ("0.5,0.5\n1\n", "row 2 has 1 cell"),
        ("1\n0.5,0.5\n0.5,0.5\n", "row 2 has 2 cells"),
        ("0.5,0.5\n1,zero\n", "'zero' is not a number"),
        ("0.5,0.5\n1,inf\n", "infinite"),
        (",a,b\na,1,0\nc,0,1\n", "rows are labelled a, c"),
        ("a,b\n", "no numbers"),
    ],
)
def test_a_doubtful_matrix_is_refused(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(saved(text))


@given(
    st.integers(1, 4).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(-1e9, 1e9))),
    st.sampled_from([" ", ",", "\t", ";"]),
)
def test_what_numpy_writes_comes_back(saved, matrix, delimiter):
    path = saved("")
    np.savetxt(path, matrix, delimiter=delimiter)
    assert_array_equal(read_matrix(path)[0], matrix)


@pytest.mark.parametrize(
    "text",
    [
        "3.5\n-1.25\n\n2\n",
        "3,5\n-1,25\nNA\n2\n",
        'level\n3,5\n-1,25\n""\n2\n',
        "Well log\n\n3.5\n-1.25\nnan\n2\n",
        "Well log, 1996\n\nlevel\n3.5\n-1.25\n\n2\n",
        "sep=,\nlevel\n3.5\n-1.25\n\n2\n",
        ",0\n0,3.5\n1,-1.25\n2,\n3,2\n",
        "day;level\n2024-01-01;3,5\n2024-01-02;-1,25\n2024-01-03;\n2024-01-04;2\n",
    ],
)
def test_forms_of_one_signal(saved, text):
    assert_array_equal(read_signal(saved(text)), [3.5, -1.25, np.nan, 2])


def test_one_of_several_columns_must_be_chosen(saved):
    path = saved("depth,level\n0.5,7\n1.5,9\n")
    with pytest.raises(ValueError, match=r"depth, level.*--column"):
        read_signal(path)
    assert read_signal(path, "level").tolist() == read_signal(path, "2").tolist() == [7, 9]


def test_times_and_values_are_not_taken_for_decimals(saved):
    assert read_signal(saved("1,7\n2,9\n3,4\n")).tolist() == [7, 9, 4]
    with pytest.raises(ValueError, match="--column"):
        read_signal(saved("10,7\n20,9\n30,4\n"))
    assert read_signal(saved("10,7\n20,9\n30,4\n"), decimal=",").tolist() == [10.7, 20.9, 30.4]


def test_a_stray_word_in_a_signal_is_named(saved):
    with pytest.raises(ValueError, match=r"row 3.*'oops'"):
        read_signal(saved("1\n2\noops\n4\n"))


def test_parquet(tmp_path):
    path = tmp_path / "matrix.parquet"
    pl.DataFrame(np.array(MATRIX), schema=["wet", "dry"]).write_parquet(path)
    matrix, labels = read_matrix(path)
    assert (matrix.tolist(), labels) == (MATRIX, ["wet", "dry"])
    assert read_signal(path, "dry").tolist() == [0.75, 0]


def large_square(top, side, delimiter, n=70):
    matrix = np.random.default_rng(0).random((n, n))
    matrix += matrix.T  # Its first row repeats its first column, as labels would.
    rows = [[side.format(i)] * bool(side) + list(map(repr, row)) for i, row in enumerate(matrix.tolist())]
    header = [[""] * bool(side) + [top.format(i) for i in range(n)]] * bool(top)
    return matrix, "".join(delimiter.join(row) + "\n" for row in header + rows)


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    ("top", "side"), [("", ""), ("é{}", ""), ("{}", ""), ("", "s{}"), ("{}", "{}"), ('"s {}"', '"s {}"')]
)
def test_the_short_cut_for_large_squares_agrees_with_the_full_reader(
    saved, monkeypatch, top, side, delimiter
):
    matrix, text = large_square(top, side, delimiter)
    path = saved(text)
    quick, quick_labels = squares.read_plain_square(path)
    monkeypatch.setattr(squares, "LEAST_BYTES", np.inf)
    full, labels = read_matrix(path)
    assert_array_equal([quick, full], [matrix, matrix])
    assert quick_labels == labels


@pytest.mark.parametrize(
    ("last_cell", "message"),
    [
        ("", "69 cells"),
        (",", "no number"),
        (",1,1", "71 cells"),
        (",x", "not a number"),
        (",inf", "infinite"),
    ],
)
def test_a_flaw_in_a_large_square_is_still_named(saved, last_cell, message):
    text = large_square("", "", ",")[1]
    with pytest.raises(ValueError, match=message):
        read_matrix(saved(text.rpartition(",")[0] + last_cell + "\n"))


def test_labels_in_another_case_are_the_same_states(saved):
    matrix, labels = read_matrix(saved("from,WET,DRY\ndry,1,0\nwet,0.25,0.75\n"))
    assert (matrix.tolist(), labels) == (MATRIX, ["WET", "DRY"])


@pytest.mark.parametrize("cell", ["#DIV/0!", "(0.25)", "<0.25", "0.25*", "\uff10\uff0e\uff12"])
def test_a_spoilt_first_number_is_not_taken_for_a_name(saved, cell):
    with pytest.raises(ValueError, match="spoilt number"):
        read_signal(saved(f"{cell}\n0.5\n0.7\n"))
    with pytest.raises(ValueError, match=r"row 1, column '1'.* is not a number"):
        read_matrix(saved(f"{cell},0.75\n1,0\n"))


@pytest.mark.parametrize("times", [(45292, 45293, 45294), (0.1, 0.2, 0.3), (2020, 2019, 2018)])
def test_evenly_spaced_times_are_not_the_signal(saved, times):
    lines = "".join(f"{time},{value}\n" for time, value in zip(times, (4, 9, 5), strict=True))
    assert read_signal(saved(f"t,PM 2.5\n{lines}")).tolist() == [4, 9, 5]
