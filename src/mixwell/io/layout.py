"""Find the table among a file's cells: its title, header and body."""

import re

import polars as pl

from .cells import Cells
from .column_types import is_missing, is_number
from .words import counted, require_distinct

_MAX_TITLE_ROWS = 100
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)

Row = tuple[str | None, ...]


def split_header(cells: Cells) -> tuple[list[str | None] | None, Cells]:
    """The column names, or None if the file starts with data, and the rows below them."""
    cells = cells.rows(slice(_first_table_row(cells), None))
    if _used_columns(cells.text) > 1:  # In a single column, a blank line is a missing value.
        cells = cells.rows(cells.widths > 0)
    first, body = cells.text.row(0), cells.rows(slice(1, None))
    if _is_data(first, body.text.head(_MAX_TITLE_ROWS)):
        _require_rectangle(cells, cells.widths[0])
        return None, cells.with_text(cells.text.select(c for c in cells.text if c.count()))

    width = cells.widths[0]
    if body.text.height and _has_row_names(body, width):
        first, width = (None, *first[:-1]), width + 1
    _require_rectangle(body, width)
    _refuse_summary_row(body)
    kept = [i for i, name in enumerate(first) if name is not None or body.text[:, i].count()]
    return [first[i] for i in kept], body.with_text(body.text[:, kept])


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
        # A word between a header and its numbers may be a stray value: only a gap or a phrase marks a title.
        if width == 1 and rows[place + 1][0] == index + 1 and " " not in "".join(filter(None, row)):
            return index
    return rows[-1][0] if filled[-1] == width and len(rows) < _MAX_TITLE_ROWS else 0


def _is_data(first: Row, below: pl.DataFrame) -> bool:
    """A row is data if it has a number or a gap on top of every column of numbers."""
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
