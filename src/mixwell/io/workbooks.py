"""Choose a workbook's sheet, and turn it into cells of text."""

import datetime
import io
from typing import Any

import polars as pl
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from .grid import UNSAVED_FORMULA, Cells, require_room, spell, stripped
from .words import listing
from .xlsx import SheetXml, sheet_xml


def workbook_cells(content: bytes, format: str, sheet: str | None) -> Cells:
    """The cells of the sheet that is named, or else of the only visible one that holds a table."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise ValueError("it is locked with a password. Save a copy without one.") from None
    sheets = [about for about in workbook.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]

    def xml_of(name: str) -> SheetXml | None:
        return sheet_xml(content, name) if format == "xlsx" else None

    if sheet is None and len(visible) > 1:
        extents = {name: _extent(workbook, name, xml_of(name)) for name in visible}
        used = [name for name in visible if extents[name]]
        visible = [name for name in used if extents[name] > 1] or used or visible[:1]
    if sheet is None and len(visible) == 1:
        sheet = visible[0]
    if sheet is None or sheet not in [about.name for about in sheets]:
        names = visible if sheet is None and visible else [about.name for about in sheets]
        raise ValueError(f"its sheets are {listing(map(repr, names))}. Choose one with --sheet.")
    rows = _rows(workbook, format, sheet, xml_of(sheet))
    columns = enumerate(zip(*rows, strict=True))
    cells = pl.DataFrame({str(position): [spell(value) for value in values] for position, values in columns})
    widths = pl.Series([len(row) if row.count("") < len(row) else 0 for row in rows])
    return Cells(stripped(cells), pl.int_range(1, cells.height + 1, eager=True), widths, None)


def _extent(workbook: CalamineWorkbook, name: str, xml: SheetXml | None) -> int:
    """The lesser of a sheet's height and width."""
    if xml is not None and xml.far_cell:
        return xml.extent
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    return 0 if sheet.start is None else min(sheet.height, sheet.width)


def _rows(workbook: CalamineWorkbook, format: str, name: str, xml: SheetXml | None) -> list[list[Any]]:
    if xml is not None and xml.far_cell:  # Calamine would allocate the whole rectangle.
        raise ValueError(f"cell {xml.far_cell} of sheet {name!r} lies far outside the table. Clear it.")
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=format != "ods")
    if sheet.end is None:
        raise ValueError("it is empty.")
    require_room(sheet.end[0] + 1, sheet.end[1] + 1)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    if xml is not None:
        _restore(rows, xml)
    elif format != "ods":
        _refuse_lost_dates(rows)
    for (top, left), (bottom, right) in [] if format == "ods" else sheet.merged_cell_ranges:
        if left == right < len(rows[0]):  # A value merged down a column belongs to each of its rows.
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _restore(rows: list[list[Any]], xml: SheetXml) -> None:
    """Calamine gives a date before 1900 as a time of day, and a formula with no value as an empty cell."""
    if any(isinstance(value, datetime.time) for row in rows for value in row):
        for (row, column), days in xml.negative_numbers():
            if isinstance(rows[row][column], datetime.time):
                rows[row][column] = xml.moment(days)
    for row, column in xml.unsaved_formulas():
        if row < len(rows) and column < len(rows[0]):
            rows[row][column] = UNSAVED_FORMULA


def _refuse_lost_dates(rows: list[list[Any]]) -> None:
    for position, column in enumerate(zip(*rows, strict=True), start=1):
        if {value for value in column if not isinstance(value, str)} == {datetime.time(0)}:
            raise ValueError(f"column {position} seems to hold dates before 1900. Save the workbook as xlsx.")
