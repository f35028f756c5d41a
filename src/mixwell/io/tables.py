"""Read a table with named columns."""

from collections.abc import Mapping

import polars as pl

from mixwell.aliases import FilePath

from .cells import Cells, naming, read_cells
from .column_types import ColumnType, type_columns
from .layout import name_columns, split_header
from .spellings import find_columns


def read_table(
    path: FilePath,
    types: Mapping[str, ColumnType] | None = None,
    *,
    only_typed: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read delimited text, a workbook or Parquet. What could be read two ways raises ValueError.

    `types` fixes the type of the columns that it names; with `only_typed`, the others are left out unread.
    Each must exist, but may be in another letter case, which it keeps.
    `decimal` ("." or ",") and `sheet` are needed only when an error asks for them.
    """
    with naming(path):
        cells = read_cells(path, sheet)
        if isinstance(cells, pl.DataFrame):
            return _with_types(*_choose(cells, types or {}, only_typed), decimal)
        header, body = split_header(cells)
        if header is None:
            header, body = _numbers_as_header(body)
        body.text.columns = name_columns(header)
        text, types = _choose(body.text, types or {}, only_typed)
        return type_columns(text, body.row_numbers, types, decimal, body.delimiter)


def _choose(
    table: pl.DataFrame, types: Mapping[str, ColumnType], only_typed: bool
) -> tuple[pl.DataFrame, Mapping[str, ColumnType]]:
    """The columns to read, and the types under the file's names."""
    types = dict(zip(find_columns(list(types), table.columns), types.values(), strict=True))
    return pl.DataFrame([table[name] for name in types]) if only_typed else table, types


def _with_types(table: pl.DataFrame, types: Mapping[str, ColumnType], decimal: str | None) -> pl.DataFrame:
    """Parquet has types of its own: only text that should be something else is converted."""
    text = [table[name] for name, kind in types.items() if kind != "text" and table[name].dtype == pl.String]
    row_numbers = pl.int_range(1, table.height + 1, eager=True)
    return table.with_columns(type_columns(pl.DataFrame(text), row_numbers, types, decimal).get_columns())


def _numbers_as_header(cells: Cells) -> tuple[list[str | None], Cells]:
    """Accept 0, 1, 2 or 2020, 2021, 2022 as names. Any other numbers mean that the header is absent."""
    first = list(cells.text.row(0))
    counts = [int(cell) for cell in first if cell is not None and cell.isdecimal()]
    if len(counts) < max(2, len(first) - 1) or counts != list(range(counts[0], counts[0] + len(counts))):
        raise ValueError(
            f"row {cells.row_numbers[0]} holds data, not column names. Start the table with a row of words."
        )
    return first, cells.rows(slice(1, None))
