"""Decide what a whole column of text holds. A column is read one way throughout, or refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NoReturn

import polars as pl

# "verbatim" is text in which only an empty cell is a gap.
ColumnType = Literal["number", "boolean", "date", "duration", "text", "verbatim"]

# "None", "-" and "?" can be real levels, so they are gaps only among numbers, dates and booleans.
MISSING_TEXT = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"]
_MISSING_VALUE = {word.lower() for word in MISSING_TEXT} | {
    *("na", "n.a.", "nat", "none", "missing", "?", ".", "-", "--", "\u2013", "\u2014")
}

_CURRENCY = "[$€£¥]"
_GROUPING = "[ '\u2019\u00a0\u202f]"
_EXPONENT = "([eE][-+]?[0-9]+)?"
_NUMBER = {
    decimal: rf"^[-+]?(([1-9][0-9]{{0,2}}(([{group}]|{_GROUPING})[0-9]{{3}})+|[0-9]+)([{decimal}][0-9]*)?"
    rf"|[{decimal}][0-9]+){_EXPONENT}$|^[-+]?(?i:inf|infinity)$"
    for decimal, group in (".,", ",.")
}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_QUANTITY = r"^[<>~≤≥(]?\s*[-+]?[0-9][0-9.,]*\s*[^0-9\s]{0,8}$"
_MAX_QUANTITY_LEVELS = 20

_DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_DAY_FORMATS += ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]
_CLOCK_FORMATS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z"]
_DATE = r"^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{4}[-/][0-9]{1,2}[-/][0-9]"
_DATE += r"|[0-9]{1,2}[- ]\p{L}{3,9}[- ][0-9]{2,4}|\p{L}{3,9} [0-9]{1,2},? [0-9]{4})([ T][0-9]{1,2}:.*)?$"
_DURATION = r"^(?<hours>[0-9]+):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"

_SHAPES: dict[ColumnType, str] = {"boolean": "^(?i:true|false)$", "date": _DATE, "duration": _DURATION}


def is_number(cell: str | None) -> bool:
    """Whether one cell could be a number."""
    return cell is not None and bool(_ANY_NUMBER.match(re.sub(f"{_CURRENCY}|%|\u2212", "", cell).strip()))


def is_missing(cell: str | None) -> bool:
    """Whether one cell would be a gap in a column of numbers."""
    return cell is None or cell.lower() in _MISSING_VALUE


def type_columns(
    text: pl.DataFrame,
    row_numbers: pl.Series,
    types: Mapping[str, ColumnType],
    decimal: str | None = None,
    delimiter: str | None = None,
) -> pl.DataFrame:
    """Convert each column to the type given for it, or else to the type of most of its cells."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}.")
    reader = _Reader(text, row_numbers, decimal, delimiter)
    return pl.DataFrame([reader.convert(column, types.get(column.name)) for column in text])


@dataclass
class _Reader:
    table: pl.DataFrame
    row_numbers: pl.Series
    decimal: str | None
    delimiter: str | None

    def convert(self, cells: pl.Series, told: ColumnType | None) -> pl.Series:
        if told == "verbatim":
            return cells
        if told in (None, "number") and (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        values = _without_gaps(cells)
        match told or self._likely_type(values):
            case "number":
                converted = self._numbers(values)
            case "boolean":
                converted = values.str.to_lowercase().replace_strict(
                    {"true": True, "false": False, "1": True, "0": False}, default=None
                )
            case "date":
                converted = self._dates(values)
            case "duration":
                converted = _durations(values)
            case _:
                return cells.set(cells.is_in(MISSING_TEXT).fill_null(False), None)
        if (unread := converted.is_null() & values.is_not_null()).any():
            kind = told or self._likely_type(values)
            remedy = {"date": "Write dates as 2024-01-31"}.get(str(kind), "Correct or empty the cell")
            remedy += "." if told else ", or name the column in --categorical or --drop."
            self._refuse(cells, unread, f"is not a {kind} like the rest of the column. {remedy}")
        return converted.alias(cells.name)

    def _refuse(self, cells: pl.Series, where: pl.Series, problem: str) -> NoReturn:
        place = where.arg_true()[0]
        raise ValueError(
            f"row {self.row_numbers[place]}, column {cells.name!r}: {cells[place][:60]!r} {problem}"
        )

    def _plain_numbers(self, cells: pl.Series) -> pl.Series | None:
        """The usual column, in one pass: numbers as a program writes them."""
        numbers = _cast_to_numbers(cells)
        if numbers.null_count() > cells.null_count() or self.decimal == ",":
            return None
        could_be_grouped = numbers.dtype.is_float() and cells.head(100).str.contains(_NUMBER[","]).all()
        return None if could_be_grouped else numbers.fill_nan(None) if numbers.dtype.is_float() else numbers

    def _likely_type(self, values: pl.Series) -> ColumnType:
        present = values.drop_nulls()
        if present.is_empty():
            return "text"
        sample = present.gather_every(1 + len(present) // 2000)
        if 2 * _bare(sample).str.contains(_ANY_NUMBER.pattern).sum() >= len(sample):
            return "number"
        for kind, shape in _SHAPES.items():
            if 2 * sample.str.contains(shape).sum() > len(sample):
                return kind
        if sample.filter(sample.str.contains(_QUANTITY)).n_unique() > max(
            _MAX_QUANTITY_LEVELS, sample.n_unique() // 2
        ):
            self._refuse(
                values,
                values.str.contains(_QUANTITY) & ~values.str.contains(_ANY_NUMBER.pattern),
                "mixes a number with text. Keep the numbers, or name the column in --categorical or --drop.",
            )
        return "text"

    def _numbers(self, values: pl.Series) -> pl.Series:
        if values.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() > 1:
            first = values.str.extract(f"({_CURRENCY})")
            self._refuse(values, first != first.drop_nulls()[0], "is in another currency. Use only one.")
        bare = _bare(values)
        readings = {mark: _read_with_decimal(bare, mark) for mark in self.decimal or ".,"}
        mark, *others = sorted(readings, key=lambda mark: readings[mark].null_count())
        for other in others:
            differ = readings[mark] != readings[other]
            if readings[mark].null_count() == readings[other].null_count() and differ.any():
                mark = self._decimal_of_table(values, differ)
        is_percent = values.str.ends_with("%")
        if not is_percent.any():
            return readings[mark]
        if not is_percent.all():
            self._refuse(values, ~is_percent, "has no % sign, but others do. Write them all one way.")
        return (readings[mark] / 100).round_sig_figs(15)

    def _decimal_of_table(self, values: pl.Series, ambiguous: pl.Series) -> str:
        """Settle 1.234 or 1,234 by the columns that can be read only one way."""
        marks = set()
        for column in self.table.head(10_000):
            bare = _bare(_without_gaps(column))
            fits = [mark for mark, pattern in _NUMBER.items() if bare.str.contains(pattern).all()]
            marks.update(fits if len(fits) == 1 else [])
        if len(marks) == 1:
            return marks.pop()
        if self.delimiter != ";" and not values.str.contains(",", literal=True).any():
            return "."
        self._refuse(values, ambiguous, "could hold decimals or thousands. Give --decimal . or --decimal ,")

    def _dates(self, values: pl.Series) -> pl.Series:
        # Without a four-digit year, 01/02/03 has three readings and no century.
        distinct = values.filter(values.str.contains(r"^[^:]*[0-9]{4}")).unique()
        spelt = distinct.str.replace("([0-9])T([0-9])", "$1 $2").str.replace(" UTC$", "Z")
        readings = [_read_with_day_format(spelt, day) for day in _DAY_FORMATS]
        best, second = sorted(readings, key=pl.Series.null_count)[:2]
        if best.null_count() == second.null_count() and (differ := best != second).any():
            self._refuse(
                values,
                values == distinct.filter(differ)[0],
                "could have the day or the month first. Write dates as 2024-01-31.",
            )
        return values.replace_strict(distinct, best, default=None, return_dtype=pl.Datetime("us"))


def _without_gaps(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(_MISSING_VALUE).fill_null(False), None)


def _bare(values: pl.Series) -> pl.Series:
    """Numbers without their currency or percent sign, and with a plain minus."""
    return values.str.replace("\u2212", "-", literal=True).str.replace(rf"\s*{_CURRENCY}\s*|\s*%$", "")


def _cast_to_numbers(values: pl.Series) -> pl.Series:
    if values.head(100).cast(pl.Int64, strict=False).count() == values.head(100).count():
        integers = values.cast(pl.Int64, strict=False)
        if integers.null_count() == values.null_count():
            return integers
    return values.cast(pl.Float64, strict=False)


def _read_with_decimal(values: pl.Series, mark: str) -> pl.Series:
    valid = values.set(~values.str.contains(_NUMBER[mark]).fill_null(True), None)
    grouping = "[,]" if mark == "." else "[.]"
    return _cast_to_numbers(valid.str.replace_all(f"{grouping}|{_GROUPING}", "").str.replace(",", "."))


def _read_with_day_format(values: pl.Series, day: str) -> pl.Series:
    moments = pl.repeat(None, len(values), dtype=pl.Datetime("us"), eager=True)
    if values.head(100).str.to_date(day, strict=False, exact=False).count():
        for clock in _CLOCK_FORMATS:
            if moments.has_nulls():
                read = values.str.to_datetime(day + clock, time_unit="us", strict=False)
                moments = moments.fill_null(read.dt.replace_time_zone(None))
    return moments


def _durations(values: pl.Series) -> pl.Series:
    parts = values.str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64)
    seconds = 3600 * parts["hours"] + 60 * parts["minutes"] + parts["seconds"].fill_null(0)
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
