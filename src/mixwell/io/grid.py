"""A rectangle of text, as a text file or a workbook holds it. What the cells mean is decided elsewhere."""

import datetime
import re
import unicodedata
from dataclasses import dataclass, replace

import polars as pl

from mixwell.memory import free_bytes, require_memory

# Stands in for a formula that no spreadsheet has worked out. It is an error only in a column that is used.
UNSAVED_FORMULA = "=(a formula with no saved value)"
_BYTES_PER_CELL = 32


@dataclass(frozen=True)
class Cells:
    """A rectangle of stripped text, with null for an empty cell."""

    text: pl.DataFrame
    row_numbers: pl.Series  # Each row's place in the file, from 1.
    widths: pl.Series  # How many cells the file spelt out in each row: 0 for a blank line.
    delimiter: str | None  # None for a workbook.
    is_last: bool = True  # False if more rows follow, in another block.

    def rows(self, which: slice | pl.Series) -> Cells:
        """Keep a slice of the rows, or those where a mask is true."""
        if isinstance(which, slice):
            text, numbers, widths = self.text[which], self.row_numbers[which], self.widths[which]
        else:
            text, numbers, widths = (
                self.text.filter(which),
                self.row_numbers.filter(which),
                self.widths.filter(which),
            )
        return replace(self, text=text, row_numbers=numbers, widths=widths)

    def filled(self) -> pl.Series:
        """The number of cells in each row that are not empty."""
        return self.text.select(pl.sum_horizontal(pl.all().is_not_null()).alias("")).to_series()

    def trimmed(self, above: bool = True) -> Cells:
        """Drop the empty rows below the contents, and those `above` them."""
        used = (self.filled() > 0).arg_true()
        if used.is_empty():
            if above:
                raise ValueError("it is empty.")
            return self.rows(slice(0, 0))
        return self.rows(slice(used[0] if above else 0, used[-1] + 1 if self.is_last else None))

    def with_text(self, text: pl.DataFrame) -> Cells:
        """The same rows, with other columns."""
        return replace(self, text=text)


def require_room(n_rows: int, n_columns: int, cell_bytes: int = _BYTES_PER_CELL) -> None:
    """Refuse a table that the free memory cannot hold."""
    remedy = f"about {free_bytes() // max(n_columns * cell_bytes, 1):,} of them would fit."
    require_memory(n_rows * n_columns, f"reading its {n_rows:,} rows", remedy, cell_bytes)


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the spaces around each cell, and with null for one that is then empty."""
    return cells.select(pl.all().str.strip_chars()).select(pl.when(pl.all() != "").then(pl.all()))


def spell(value: object) -> str:
    """A typed value as text that reads back as the same value."""
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from ever being taken for a thousand.
        return re.sub(r"^(-?\d{1,3}\.\d{3})$", r"\g<1>0", repr(value).removesuffix(".0"))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else unicodedata.normalize("NFC", str(value))
