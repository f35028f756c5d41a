"""Read a matrix or a signal: tables of numbers, whose header is optional."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from mixwell.aliases import FilePath

from .cells import Cells, naming, read_cells, spelt_out
from .column_types import is_missing, is_number, type_columns
from .layout import name_columns, split_header
from .spellings import respelt
from .squares import read_plain_square
from .words import listing, require_columns

# A spreadsheet's error, or one number among signs: (12.5), <0.5, 7*.
_SPOILT_NUMBER = re.compile(r"#[A-Z/0]+[!?]|[^\w#]*\d+(\W\d+)?\W*")


def read_matrix(
    path: FilePath, *, decimal: str | None = None, sheet: str | None = None
) -> tuple[np.ndarray, list[str] | None]:
    """Read a matrix with no missing values, from any format that `read_table` reads.

    Parameters
    ----------
    path : path
    decimal : {".", ","}, optional
    sheet : str, optional
        As for `read_table`.

    Returns
    -------
    matrix : ndarray of shape (row, column)
        Rows that carry the columns' labels in another order are put in the columns' order.
    labels : list of str, or None
        Those along the top, down the side or both.
    """
    with naming(path):
        if decimal in (None, ".") and (plain := read_plain_square(path)):
            return plain
        cells = read_cells(path, sheet)
        if isinstance(cells, pl.DataFrame):
            cells = spelt_out(cells)
        top, side, body = _split_labels(cells.rows(cells.filled() > 0))
        body.text.columns = name_columns(list(top) if top else [str(i + 1) for i in range(body.text.width)])
        numbers = _as_numbers(body, decimal)
        if np.isnan(numbers).any():
            row, column = np.argwhere(np.isnan(numbers))[0].tolist()
            raise ValueError(
                f"row {body.row_numbers[row]}, column {body.text.columns[column]!r} has no number. "
                "Write 0 if that is what it means."
            )
        if top and side and len(top) == len(side):
            side = respelt(side, top)
            if sorted(top) == sorted(side):
                numbers = numbers[np.argsort(side)[np.argsort(np.argsort(top))]]
            elif not _counts_rows(pl.Series(side)):
                raise ValueError(f"the rows are labelled {listing(side)}, but the columns {listing(top)}.")
        return numbers, top or side


def read_signal(
    path: FilePath,
    column: str | None = None,
    *,
    decimal: str | None = None,
    missing: Iterable[str | float] = (),
    sheet: str | None = None,
) -> np.ndarray:
    """Read one column of numbers, from any format that `read_table` reads.

    Parameters
    ----------
    path : path
    column : str, optional
        A name, or a position from 1. It is not needed if the others only count or date the rows.
    decimal : {".", ","}, optional
    missing : list, optional
    sheet : str, optional
        As for `read_table`.

    Returns
    -------
    ndarray of shape (row,)
        With NaN for missing values.
    """
    with naming(path):
        if decimal == ",":
            cells = read_cells(path, sheet, lone_comma="decimal")
        else:
            cells = read_cells(path, sheet, lone_comma="delimiter" if column or decimal else "either")
        header, body = split_header(spelt_out(cells) if isinstance(cells, pl.DataFrame) else cells)
        if header is None and body.text.row(0) == (None, "0"):
            header, body = [None, "0"], body.rows(slice(1, None))  # An unnamed pandas series.
        body = body.rows(body.widths.cum_sum() > 0)  # Blank lines below a title are not missing values.
        names = name_columns(header or [str(i + 1) for i in range(body.text.width)])
        body.text.columns = names = respelt(names, [column] if column else [])
        if column is None:
            column = _only_signal(body.text, header is not None)
            if _SPOILT_NUMBER.fullmatch(column) and not is_number(column):
                raise ValueError(
                    f"{column!r}, at the top, looks like a spoilt number. Correct it, or name it in --column."
                )
        elif column not in names and column.isdecimal() and 1 <= int(column) <= len(names):
            column = names[int(column) - 1]
        require_columns([column], names)
        signal = _as_numbers(body.with_text(body.text[[column]]), decimal, tuple(map(str, missing)))[:, 0]
        if np.isnan(signal).all():
            raise ValueError(f"column {column!r} holds no numbers.")
        return signal


def _as_numbers(cells: Cells, decimal: str | None, missing: tuple[str, ...] = ()) -> np.ndarray:
    if cells.text.is_empty():
        raise ValueError("it holds no numbers.")
    # One long column, so that a wide matrix is converted in one call and with one decimal mark.
    stacked = pl.concat(column.alias("") for column in cells.text).cast(pl.Float64, strict=False)
    is_plain = stacked.count() == cells.filled().sum() and decimal != "," and cells.delimiter != ";"
    if is_plain and not missing:
        numbers = stacked.to_numpy().reshape(cells.text.width, -1).T
    else:
        typed = type_columns(
            cells.text,
            cells.row_numbers,
            dict.fromkeys(cells.text.columns, "number"),
            decimal,
            cells.delimiter,
            missing,
        )
        numbers = typed.cast(pl.Float64).to_numpy()
    if np.isinf(numbers).any():
        raise ValueError(f"row {cells.row_numbers[int(np.argwhere(np.isinf(numbers))[0, 0])]} is infinite.")
    return np.array(numbers, order="C")


def _split_labels(cells: Cells) -> tuple[list[str] | None, list[str] | None, Cells]:
    header, body = split_header(cells)
    if header is None and _starts_with_numbered_labels(body.text):
        header, body = list(body.text.row(0)), body.rows(slice(1, None))
    side = None
    first = body.text[:, 0]
    has_corner = header is not None and (header[0] is None or header[1:] == first.to_list())
    if body.text.width > 1 and (has_corner or not any(is_number(c) or is_missing(c) for c in first)):
        side, body = first.fill_null("").to_list(), body.with_text(body.text[:, 1:])
        header = header and header[1:]
    elif header and body.text.height == len(header) - 1 and 2 * sum(map(is_number, header)) >= len(header):
        return None, None, cells.rows(slice(-len(header), None))  # A square's first row, with a fault in it.
    return name_columns(header) if header else None, side, body


def _starts_with_numbered_labels(text: pl.DataFrame) -> bool:
    """An empty corner marks labels; so does a row 0, 1, 2... on top of a square."""
    first = text.row(0)
    if first[0] is None:
        return first[1:] == tuple(text[1:, 0]) or _counts_rows(pl.Series(first[1:], dtype=pl.String))
    return text.height == text.width + 1 and _counts_rows(pl.Series(first))


def _counts_rows(cells: pl.Series) -> bool:
    counts = cells.cast(pl.Int64, strict=False)
    return len(counts) > 0 and not counts.has_nulls() and counts[0] in (0, 1) and (counts.diff() == 1).all()


def _is_evenly_spaced(cells: pl.Series) -> bool:
    """Row numbers, years or times."""
    steps = cells.cast(pl.Float64, strict=False).diff().slice(1).to_numpy()
    return len(steps) > 0 and steps[0] != 0 and np.allclose(steps, steps[0], atol=0)


def _only_signal(text: pl.DataFrame, has_header: bool) -> str:
    columns = {column.name: column.alias("") for column in text}
    numeric = [name for name in columns if any(map(is_number, columns[name].drop_nulls().head(100)))]
    is_time = _is_evenly_spaced if has_header else _counts_rows  # Without one, 10,7 may be a single number.
    candidates = [name for name in numeric if not is_time(columns[name])]
    if text.width == 1 or len(candidates) == 1:
        return (candidates or text.columns)[0]
    raise ValueError(f"its columns are {listing(text.columns)}. Choose the signal with --column.")
