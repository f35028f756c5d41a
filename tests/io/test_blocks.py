"""A long file, read a block at a time, gives what it would give if it were read at once."""

import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mixwell.io import delimited, read_table
from mixwell.io.notation import Notation
from mixwell.io.tables import Request, read_batches

N = 100


@pytest.fixture
def in_blocks(monkeypatch):
    return lambda: monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)


def text_of(cells, end=""):
    return "Title\n\nn,a\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells)) + end


FILES = {
    "a late decimal": text_of(["1"] * N + ["0.5"]),
    "late values": text_of([""] * N + ["2024-01-31"]),
    "late missing words": text_of(["1.5"] * N + ["?"] * N),
    "codes, then words": text_of(["007"] * N + ["x"] * 2 * N),
    "a late decimal comma": text_of(["1.234"] * N + ["1.234,5"]),
    "a late day": text_of(["01/02/2024"] * N + ["13/02/2024"]),
    "lines in cells": text_of(['é\n""x"",\n\ny'] * N),
    "empty rows": text_of(["x"] * N, ",\n" * 5 * N + "1,y\n\n" + ",\n" * 5 * N),
    "no last line end": text_of(["x"] * N, "1,y"),
    "windows line ends": text_of(["x"] * N).replace("\n", "\r\n"),
    "old mac line ends": text_of(["x"] * N).replace("\n", "\r"),
    "one column": "a\n" + "1\n\n\n" * 3 * N + "2\n",
    "utf-16": text_of(["é"] * N).encode("utf-16"),
    "windows-1252": text_of(["x"] * N + ["é"]).encode("cp1252"),
    "gzip": gzip.compress(text_of(["1"] * N + ["x"] * 2 * N).encode()),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_blocks_give_the_same_table(saved, in_blocks, text):
    expected = read_table(saved(text))
    in_blocks()
    assert_frame_equal(read_table(saved(text)), expected)


@pytest.mark.parametrize(
    "text",
    [
        text_of(["1"] * N + ["oops"] * 40),
        text_of(["1%"] * N + ["1"] * N),
        text_of(["$1"] * N + ["€1"] * N),
        text_of(["13/01/2024"] * N + ["01/13/2024"] * 40),
        text_of(["1"] * N, "1,2,3\n"),
        text_of(["1"] * N, '1,2"\n' + "1,2\n" * 5 * N),
        text_of(["1"] * N, "Total,2\n"),
    ],
    ids=lambda text: repr(text[-12:]),
)
def test_blocks_give_the_same_refusal(saved, in_blocks, text):
    with pytest.raises(ValueError, match=r"(row|line) 10\d") as expected:
        read_table(saved(text))
    in_blocks()
    with pytest.raises(ValueError, match=r"(row|line) 10\d") as found:
        read_table(saved(text))
    assert str(found.value) == str(expected.value)


def test_a_late_value_under_no_name_is_not_lost(saved, in_blocks):
    in_blocks()
    with pytest.raises(ValueError, match="row 102 has the first value of a column with no name"):
        read_table(saved("a,b,\n" + "10,20,\n" * N + "1,2,3\n"))


def test_batches_read_later_rows_as_they_read_earlier_ones(saved, in_blocks):
    in_blocks()
    request = Request({"a": "date"}, only_typed=True, trained={"a": Notation(date_order="mdy")})
    batches = list(read_batches(saved(text_of(["13/02/2024"] + ["01/02/2024"] * N)), request, ["n"]))
    rows, copied = (pl.concat(frames) for frames in zip(*batches, strict=True))
    assert len(batches) > 2
    assert set(rows["a"].dt.month()) == {2}
    assert copied["n"].to_list() == list(map(str, range(N + 1)))
    with pytest.raises(ValueError, match="--date-order"):
        list(read_batches(saved(text_of(["01/02/2024"] * N + ["13/02/2024"])), request, []))
