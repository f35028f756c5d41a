"""Find the table among a file's cells: its title, header and body."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from .column_types import is_missing, is_number
from .grid import Cells
from .words import counted, require_distinct

_MAX_TITLE_ROWS = 100
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class _Layout:
    """What the top of a file says about all its rows."""

    header: list[str | None] | None
    width: int
    kept: list[int]  # The columns that have a name or a value.
    keeps_blank_lines: bool

    def body(self, cells: Cells) -> Cells:
        """The table's columns in these rows, which must fit it."""
        if not self.keeps_blank_lines:
            cells = cells.rows(cells.widths > 0)
        _require_rectangle(cells, self.width)
        if self.header is not None and cells.is_last:
            _refuse_summary_row(cells)
        for position in set(range(min(self.width, cells.text.width))).difference(self.kept):
            for place in cells.text[:, position].is_not_null().arg_true().head(1):
                row = cells.row_numbers[place]
                raise ValueError(f"row {row} has the first value of a column with no name. Give it one.")
        return cells.with_text(cells.text[:, self.kept])


def split_header(cells: Cells) -> tuple[list[str | None] | None, Cells]:
    """The column names, or None if the file starts with data, and the rows below them."""
    layout, below = _find_layout(cells)
    return layout.header, layout.body(below)


def named_blocks(blocks: Iterator[Cells]) -> Iterator[Cells]:
    """The rows of a table that must have a header, with their columns named after it."""
    layout, cells = _find_layout(next(blocks).trimmed())
    header, cells = layout.header, layout.body(cells)
    if header is None:
        header, cells = _numbers_as_header(cells)
    cells.text.columns = names = name_columns(header)
    yield cells
    for cells in blocks:
        if (cells := cells.trimmed(above=False)).text.height:
            cells = layout.body(cells)
            cells.text.columns = names
            yield cells


def _find_layout(cells: Cells) -> tuple[_Layout, Cells]:
    """The layout, and the rows below the header."""
    cells = cells.rows(slice(_first_table_row(cells), None))
    is_single = _used_columns(cells.text) <= 1  # Then a blank line is a missing value.
    if not is_single:
        cells = cells.rows(cells.widths > 0)
    first, body, width = cells.text.row(0), cells.rows(slice(1, None)), cells.widths[0]
    if _is_data(first, body.text.head(_MAX_TITLE_ROWS)):
        return _Layout(
            None, width, [i for i, column in enumerate(cells.text) if column.count()], is_single
        ), cells
    if body.text.height and _has_row_names(body, width):
        first, width = (None, *first[:-1]), width + 1
    kept = [i for i, name in enumerate(first) if name is not None or body.text[:, i].count()]
    return _Layout([first[i] for i in kept], width, kept, is_single), body


def _numbers_as_header(cells: Cells) -> tuple[list[str | None], Cells]:
    """Accept 0, 1, 2 or 2020, 2021, 2022 as names. Any other numbers mean that the header is absent."""
    first = list(cells.text.row(0))
    counts = [int(cell) for cell in first if cell is not None and cell.isdecimal()]
    if len(counts) < max(2, len(first) - 1) or counts != list(range(counts[0], counts[0] + len(counts))):
        raise ValueError(
            f"row {cells.row_numbers[0]} holds data, not column names. Start the table with a row of words."
        )
    return first, cells.rows(slice(1, None))


def name_columns(header: list[str | None]) -> list[str]:
    """Call a column with no name `unnamed_N`, and refuse a name that is used twice."""
    names = [name or f"unnamed_{position}" for position, name in enumerate(header, start=1)]
    require_distinct(names, "columns")
    return names


def _used_columns(text: pl.DataFrame) -> int:
    return sum(column.count() > 0 for column in text)


def _holds_number(row: Row) -> bool:
    return any(is_number(cell) for cell in row)


def _first_table_row(cells: Cells) -> int:
    """Skip titles: rows that fill under half the table's width, or sit on top of a fuller header."""
    top = cells.text.head(2 * _MAX_TITLE_ROWS)
    rows = [(index, row) for index, row in enumerate(top.rows()) if any(row)]
    filled = [sum(cell is not None for cell in row) for _, row in rows]
    width = max(filled[len(filled) // 2 :])
    has_numbers = any(_holds_number(row) for _, row in rows[len(rows) // 2 :])
    for place, (index, row) in enumerate(rows[:-1]):
        if all(is_number(cell) or is_missing(cell) for cell in row):
            return index
        following = rows[place + 1][1]
        is_comment = (row[0] or "").startswith("#") and cells.widths[index] != cells.widths[rows[-1][0]]
        if is_comment or (2 * filled[place] <= width and not (row[0] is None and filled[place] == width - 1)):
            continue
        header_follows = has_numbers and not any(is_number(c) or (c and is_missing(c)) for c in following)
        if not (header_follows and (filled[place + 1] == width != filled[place] or width == 1)):
            return index
        # A word between a header and its numbers may be a stray value: only a blank or a phrase marks a title.
        if width == 1 and rows[place + 1][0] == index + 1 and " " not in "".join(filter(None, row)):
            return index
    return rows[-1][0] if filled[-1] == width and len(rows) < _MAX_TITLE_ROWS else 0


def _is_data(first: Row, below: pl.DataFrame) -> bool:
    """A row is data if it has a number or a missing value on top of every column of numbers."""
    if below.is_empty():
        return all(is_number(cell) for cell in first)
    tops = [
        cell
        for cell, column in zip(first, below, strict=True)
        if 2 * sum(map(is_number, column)) > sum(not is_missing(value) for value in column)
    ]
    return any(tops) and all(is_number(cell) or is_missing(cell) for cell in tops)


def _has_row_names(body: Cells, header_width: int) -> bool:
    """R's write.table starts each row with a name, and leaves that column out of the header."""
    return (
        body.delimiter != ","  # There the extra cell may as well come from a decimal comma.
        and (body.widths == header_width + 1).all()
        and body.text[:, header_width].count() > 0
        and body.text[:, 0].is_unique().all()
    )


def _require_rectangle(body: Cells, width: int) -> None:
    """A row that has lost or gained a delimiter would put its values in the wrong columns."""
    wrong = (body.widths > 0) & (body.widths < width)
    for column in body.text[:, width:]:
        wrong |= column.is_not_null()
    if (places := (wrong & (body.filled() > 0)).arg_true()).len():
        place = places[0]
        count = body.widths[place]
        raise ValueError(
            f"row {body.row_numbers[place]} has {counted(count, 'cell')}, but the table has {width} "
            "columns. Complete or remove the row, and put quotes around a cell that holds the delimiter."
        )


def _refuse_summary_row(body: Cells) -> None:
    if body.text.height < 2:
        return
    for column in body.text:
        if (label := column[-1]) is not None:
            if _SUMMARY_LABEL.fullmatch(label) and (column == label).sum() == 1:
                raise ValueError(f"row {body.row_numbers[-1]} ({label!r}) is a summary, not data. Remove it.")
            return
