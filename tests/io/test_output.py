"""Users' text stays text, and inputs stay as they are."""

import csv
import io

import polars as pl
import pytest

from mixwell.io import check_outputs, write_csv


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_cannot_run_as_a_formula(tmp_path, dtype):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    frame = pl.DataFrame({"=name": pl.Series([*risky, "-1.5", "a=b", None], dtype=dtype), "*": -1})
    stream = io.StringIO()
    write_csv(frame, stream)
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == stream.getvalue()
    texts, numbers = zip(*csv.reader(io.StringIO(stream.getvalue())), strict=True)
    assert texts == ("'=name", *(f"'{text}" for text in risky), "-1.5", "a=b", "")
    assert set(numbers[1:]) == {"-1"}


def test_a_terminal_is_sent_no_control_characters():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    write_csv(pl.DataFrame({"a": ["\x1b[2Jé"]}), terminal)
    assert terminal.getvalue() == "a\n\\x1b[2Jé\n"


def test_a_long_frame_has_one_header():
    stream = io.StringIO()
    write_csv(pl.DataFrame({"a": range(120_000)}), stream)
    assert stream.getvalue().split() == ["a", *map(str, range(120_000))]


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.touch()
    link.symlink_to(data)
    check_outputs([tmp_path / "new.csv"], [data])
    with pytest.raises(ValueError, match="would overwrite"):
        check_outputs([link], [tmp_path / "absent", data])
