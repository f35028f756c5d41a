"""Decide what a whole column of text holds. A column is read one way throughout, or refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from string import ascii_lowercase
from typing import Literal, NamedTuple

import polars as pl

from .dates import DURATION, look_like_dates, read_dates, read_durations
from .grid import UNSAVED_FORMULA
from .notation import Notation
from .numbers import is_number, look_like_numbers, only_decimal_mark, plain_numbers, read_numbers
from .patterns import ANY_NUMBER, MAX_LEVELS_THAT_LOOK_NUMERIC
from .refusals import BadCellError

__all__ = ["MISSING_TEXT", "CellReader", "ColumnType", "Typed", "is_missing", "is_number", "type_columns"]

# "verbatim" is text in which only an empty cell is missing. "unlabelled" is any type, but not value labels.
ColumnType = Literal["number", "boolean", "date", "duration", "text", "verbatim", "unlabelled"]

# "None", "-" and "?" can be real levels, so they are missing only among numbers, dates and booleans.
MISSING_TEXT = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"]
_MISSING_VALUE = {word.lower() for word in MISSING_TEXT} | {
    *("na", "n.a.", "nat", "none", "missing", "?", ".", "-", "--", "\u2013", "\u2014"),
    *(f".{letter}" for letter in ascii_lowercase),  # as Stata exports its kinds of missing value
}
_QUANTITY = r"^[<>~≤≥(]?\s*[-+]?[0-9][0-9.,]*\s*[^0-9\s]{0,8}$|^\p{L}{1,4}\.? -?[0-9][0-9.,]*[.,][0-9]+$"
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_SAMPLED_CELLS, _NEIGHBOURING_ROWS = 2000, 10_000


class Typed(NamedTuple):
    """One column, read. Its values have no name, since Polars takes one such as ^a$ for a pattern."""

    values: pl.Series
    notation: Notation
    remark: str = ""


def is_missing(cell: str | None) -> bool:
    """Whether one cell would be a missing value in a column of numbers."""
    return cell is None or cell.lower() in _MISSING_VALUE


def type_columns(
    text: pl.DataFrame,
    row_numbers: pl.Series,
    types: Mapping[str, ColumnType],
    decimal: str | None = None,
    delimiter: str | None = None,
    missing: tuple[str, ...] = (),
) -> pl.DataFrame:
    """Convert each column to the type given for it, or else to the type of most of its cells."""
    reader = CellReader(text.get_columns(), delimiter, decimal)
    typed = {
        c.name: reader.read(c, row_numbers, types.get(c.name), Notation(missing=missing)).values for c in text
    }
    return pl.DataFrame(typed)


@dataclass(frozen=True)
class CellReader:
    """Reads the columns of one table."""

    neighbours: Sequence[pl.Series]  # Columns of text that may show the table's decimal mark.
    delimiter: str | None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise ValueError(f"the order of dates must be 'dmy' or 'mdy', not {self.date_order!r}.")

    def read(
        self, cells: pl.Series, row_numbers: pl.Series, told: ColumnType | None, known: Notation
    ) -> Typed:
        """`known` holds the codes for a missing value, and settles what these cells leave open."""
        try:
            values, notation = self._convert(cells.alias(""), None if told == "unlabelled" else told, known)
        except BadCellError as error:
            place = f"row {row_numbers[error.place]}, column {cells.name!r}"
            raise ValueError(f"{place}: {cells[error.place][:60]!r} {error}") from None
        return Typed(values.alias(""), replace(notation, missing=known.missing))

    def _convert(
        self, cells: pl.Series, told: ColumnType | None, known: Notation
    ) -> tuple[pl.Series, Notation]:
        if self.delimiter is None and (cells == UNSAVED_FORMULA).any():
            raise BadCellError(
                cells == UNSAVED_FORMULA, "is unknown. Open the workbook in a spreadsheet, and save it."
            )
        if told == "verbatim":
            return cells, Notation()
        cells = without(cells, known.missing)
        could_be_plain = told in (None, "number") and self.decimal != ","
        if could_be_plain and (plain := plain_numbers(cells)):
            return without_codes(plain[0], known), plain[1]
        values, notation = _without_missing_words(cells), Notation()
        match kind := told or likely_type(values):
            case "number":
                converted, notation = (could_be_plain and plain_numbers(values)) or self._numbers(
                    values, known
                )
            case "boolean":
                converted = values.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
            case "date":
                converted, notation = read_dates(values, self.date_order, known.date_order)
            case "duration":
                converted = read_durations(values)
            case _:
                if told is None:
                    _refuse_quantities(values)
                return without(cells, MISSING_TEXT), notation
        if (unread := converted.is_null() & values.is_not_null()).any():
            remedy = "Write dates as 2024-01-31" if kind == "date" else "Correct or empty the cell"
            remedy += (
                "." if told else ", give it to --missing, or name the column in --categorical or --drop."
            )
            raise BadCellError(unread, f"is not a {kind} like the rest of the column. {remedy}")
        return without_codes(converted, known) if kind == "number" else converted, notation

    def _numbers(self, values: pl.Series, known: Notation) -> tuple[pl.Series, Notation]:
        numbers, notation = read_numbers(values, self.decimal, partial(self._settle_decimal, known))
        if known.unit and notation.unit not in ("", known.unit):
            raise BadCellError(
                values.str.contains(notation.unit, literal=True),
                f"is not in {known.unit}, as earlier rows were. Convert it, or leave out the sign.",
            )
        return numbers, notation

    def _settle_decimal(self, known: Notation, marks: str) -> str | None:
        """Settle 1.234 or 1,234: by the other columns, or else by what that mark has meant in this one."""
        if len(self._marks_of_neighbours) == 1:
            return next(iter(self._marks_of_neighbours))
        if marks in known.marks:
            return known.decimal
        return "." if self.delimiter != ";" and marks == "." else None

    @cached_property
    def _marks_of_neighbours(self) -> set[str]:
        tops = (
            _without_missing_words(column.head(_NEIGHBOURING_ROWS).alias("")) for column in self.neighbours
        )
        return {mark for mark in map(only_decimal_mark, tops) if mark}


def likely_type(values: pl.Series) -> ColumnType:
    """The type of most of the cells."""
    sample = _sample(values)
    if sample.is_empty():
        return "text"
    if 2 * look_like_numbers(sample).sum() >= len(sample):
        return "number"
    shapes: dict[ColumnType, pl.Series] = {
        "boolean": sample.str.contains("^(?i:true|false)$"),
        "date": look_like_dates(sample),
        "duration": sample.str.contains(DURATION),
    }
    return next((kind for kind, fits in shapes.items() if 2 * fits.sum() > len(sample)), "text")


def without(values: pl.Series, texts: Sequence[str]) -> pl.Series:
    """With null in place of these texts."""
    return _blanked(values, values.cast(pl.String).is_in(list(texts))) if texts else values


def without_codes(numbers: pl.Series, known: Notation) -> pl.Series:
    """With null in place of the numbers that stand for a missing value."""
    return _blanked(numbers, known.is_missing(numbers.cast(pl.Float64))) if known.missing_ranges else numbers


def _blanked(values: pl.Series, is_missing: pl.Series) -> pl.Series:
    return values.zip_with(~is_missing.fill_null(False), values.clear(1))


def _sample(values: pl.Series) -> pl.Series:
    present = values.drop_nulls()
    return present.gather_every(1 + len(present) // _SAMPLED_CELLS)


def _refuse_quantities(values: pl.Series) -> None:
    distinct = _sample(values).unique()
    if distinct.str.contains(_QUANTITY).sum() > max(MAX_LEVELS_THAT_LOOK_NUMERIC, len(distinct) // 2):
        has_text = ~values.str.contains(ANY_NUMBER)
        is_quantity = values.str.contains(_QUANTITY) & has_text
        raise BadCellError(
            is_quantity if is_quantity.any() else has_text,
            "mixes a number with text, or is text among numbers. Keep the numbers, or name the column in "
            "--categorical or --drop.",
        )


def _without_missing_words(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(_MISSING_VALUE).fill_null(False), None)
