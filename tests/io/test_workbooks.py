"""A workbook gives the values that a spreadsheet shows."""

import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from mixwell.io import read_table

JANUARY_31, FEBRUARY_1 = dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1)
ROWS = [("a", "b"), (1, "x"), (2, "y")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.xlsx"


def book(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


def test_titles_types_and_merged_cells(path):
    rows = [(1.234, "0,5", JANUARY_31, True, dt.timedelta(hours=30)), (2, "1,5", FEBRUARY_1, False, None)]
    workbook = book(notes=[["Read me"]], data=[["Title"], [], list("abcde"), rows[0], [], rows[1]])
    workbook.save(path)
    expected = [(1.234, 0.5, *rows[0][2:]), (2, 1.5, *rows[1][2:])]
    assert read_table(path).rows() == expected
    workbook["data"].append([3, "2,5", FEBRUARY_1])
    workbook["data"].merge_cells("D6:D7")
    expected.append((3, 2.5, FEBRUARY_1, False, None))
    workbook.copy_worksheet(workbook["data"])
    workbook.save(path)
    with pytest.raises(ValueError, match="--sheet"):
        read_table(path)
    assert read_table(path, sheet="data").rows() == expected


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("later", [[], [JANUARY_31]])
def test_dates_before_1900(path, from_1904, later):
    days = [dt.datetime(1850, 3, 1), dt.datetime(1799, 12, 31, 6, 30), *later]
    workbook = book(data=[("day", "n"), *((day, -1) for day in days)])
    if from_1904:
        workbook.epoch = CALENDAR_MAC_1904
    workbook.save(path)
    assert read_table(path).rows() == [(day, -1) for day in days]


@pytest.mark.parametrize("stand_in", [b"<v />", b"", b"<v>0</v>"])
def test_a_formula_with_no_saved_value_is_refused_where_it_is_used(path, stand_in):
    book(data=[("a", "b"), (1, 5), (2, "=A3*2")]).save(path)
    rewrite(path, b"<v />", stand_in)
    with pytest.raises(ValueError, match=r"row 3, column 'b'.*formula with no saved value"):
        read_table(path)
    assert read_table(path, {"a": "number"}, only_typed=True).rows() == [(1,), (2,)]


@pytest.mark.parametrize(
    ("cell", "value"), [(b"><f>A3*2</f><v>4</v>", 4), (b' t="str"><f>A3*2</f><v></v>', None)]
)
def test_a_formula_s_saved_value_is_read(path, cell, value):
    book(data=[("a", "b"), (1, 5), (2, "=A3*2")]).save(path)
    rewrite(path, b"><f>A3*2</f><v />", cell)
    assert read_table(path)["b"].to_list() == [5, value]


def test_a_hidden_sheet_is_read_only_by_name(path):
    workbook = book(data=ROWS, lookup=ROWS[:2])
    workbook["lookup"].sheet_state = "hidden"
    workbook.save(path)
    assert read_table(path).rows() == ROWS[1:]
    assert read_table(path, sheet="lookup").rows() == ROWS[1:2]


def test_a_far_off_cell_matters_only_in_the_sheet_that_is_read(path):
    workbook = book(notes=[["Read me"]], data=ROWS)
    workbook["notes"]["XFD1048576"] = "oops"
    workbook["data"]["XFD1048576"].number_format = "0.0"
    workbook.save(path)
    assert read_table(path).rows() == read_table(path, sheet="data").rows() == ROWS[1:]
    with pytest.raises(ValueError, match="cell XFD1048576 of sheet 'notes'"):
        read_table(path, sheet="notes")


def test_open_document(tmp_path):
    table = pd.DataFrame({"a": [1.234, None], "b": ["é", "y"], "day": [dt.date(1850, 3, 1), JANUARY_31]})
    table.to_excel(tmp_path / "table.ods", index=False)
    assert read_table(tmp_path / "table.ods").rows() == [
        (1.234, "é", dt.datetime(1850, 3, 1)),
        (None, "y", JANUARY_31),
    ]
