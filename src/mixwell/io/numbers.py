"""Read a column of text as numbers: with either decimal mark, and as percentages or amounts of money."""

import re
from collections.abc import Callable

import polars as pl

from .notation import Notation
from .patterns import ANY_NUMBER, CURRENCY, GROUPING, MONEY, MULTIPLIER, NUMBER, POWERS_OF_TEN
from .refusals import BadCellError

_SIGNED = re.compile(rf"{MONEY}|^[-+\u2212]?\s*{CURRENCY}")
_ANY_NUMBER = re.compile(ANY_NUMBER)
_SCALE = rf"[0-9]\s*({MULTIPLIER})$"
_ACCOUNTING_ZERO = rf"^{CURRENCY}\s*-$|^-\s*{CURRENCY}$"

# Given the mark in a number such as 1.234, it gives the decimal mark, or None if that cannot be known.
Settle = Callable[[str], str | None]


def is_number(cell: str | None) -> bool:
    """Whether one cell could be a number."""
    if cell is None:
        return False
    if _SIGNED.match(cell):
        cell = re.sub(rf"{MULTIPLIER}\s*$", "", re.sub(rf"{CURRENCY}|[()]", "", cell))
    return bool(_ANY_NUMBER.match(re.sub("%|\u2212", "", cell).strip()))


def look_like_numbers(values: pl.Series) -> pl.Series:
    """Whether each cell could be a number."""
    return _bare(values)[0].str.contains(ANY_NUMBER)


def only_decimal_mark(values: pl.Series) -> str | None:
    """The decimal mark under which every cell is a number, if there is just one."""
    bare = _bare(values)[0]
    fits = [mark for mark, pattern in NUMBER.items() if bare.str.contains(pattern).all()]
    return fits[0] if len(fits) == 1 else None


def plain_numbers(cells: pl.Series) -> tuple[pl.Series, Notation] | None:
    """The usual column, in one pass: numbers as a program writes them."""
    numbers = _cast(cells)
    if numbers.null_count() > cells.null_count():
        return None
    if not numbers.dtype.is_float():
        return numbers, Notation()
    mark = "." if cells.str.contains(".", literal=True).any() else ""
    could_be_grouped = mark and cells.drop_nulls().head(100).str.contains(NUMBER[","]).all()
    return None if could_be_grouped else (numbers.fill_nan(None), Notation(mark, mark))


def read_numbers(values: pl.Series, decimal: str | None, settle: Settle) -> tuple[pl.Series, Notation]:
    """Null for a cell that is not a number."""
    bare, powers, currencies = _bare(values)
    readings = {mark: _with_decimal(bare, mark) for mark in decimal or ".,"}
    marks = "".join(mark for mark in ",." if bare.str.contains(mark, literal=True).any())
    mark, *others = sorted(readings, key=lambda mark: readings[mark].null_count())
    for other in others:
        differ = readings[mark] != readings[other]
        if readings[mark].null_count() == readings[other].null_count() and differ.any():
            if (settled := settle(marks)) is None:
                raise BadCellError(
                    differ, "could hold decimals or thousands. Give --decimal . or --decimal ,"
                )
            mark = settled
    numbers = readings[mark]
    unit = next(iter(currencies.drop_nulls().head(1)), "")
    if (currencies != unit).any():
        raise BadCellError(currencies != unit, "is in another currency. Use only one.")
    if (is_percent := values.str.ends_with("%")).any():
        if not is_percent.all():
            raise BadCellError(~is_percent, "has no % sign, but others do. Write them all one way.")
        numbers, unit = (numbers / 100).round_sig_figs(15), "%"
    if powers.cast(pl.Boolean).any():
        numbers = (numbers * 10.0 ** powers.cast(pl.Float64)).round_sig_figs(15)
    return numbers, Notation(mark if marks else "", marks, unit)


def _bare(values: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Each cell as a sign and digits, the power of ten that follows them, and the currency."""
    bare = values.str.replace("\u2212", "-", literal=True).str.replace(r"\s*%$", "")
    is_money = values.str.contains(f"{_SIGNED.pattern}|{_ACCOUNTING_ZERO}").fill_null(False)
    if not is_money.any():
        return bare, is_money, values.clear(len(values))
    amounts = bare.str.replace(_ACCOUNTING_ZERO, "0").str.replace(rf"\s*{CURRENCY}\s*", "")
    amounts = amounts.str.replace(r"^\((.*?)\s*\)$", "-$1")  # as accountants write a loss
    powers = amounts.str.extract(_SCALE).str.to_lowercase().replace_strict(POWERS_OF_TEN, default=0)
    amounts = amounts.str.replace(rf"([0-9])\s*{MULTIPLIER}$", "$1")
    currencies = values.str.extract(f"({CURRENCY})").set(~is_money, None)
    return amounts.zip_with(is_money, bare), powers.set(~is_money, 0).cast(pl.Int8), currencies


def _cast(values: pl.Series) -> pl.Series:
    if values.head(100).cast(pl.Int64, strict=False).count() == values.head(100).count():
        integers = values.cast(pl.Int64, strict=False)
        if integers.null_count() == values.null_count():
            return integers
    return values.cast(pl.Float64, strict=False)


def _with_decimal(values: pl.Series, mark: str) -> pl.Series:
    valid = values.set(~values.str.contains(NUMBER[mark]).fill_null(True), None)
    grouping = "[,]" if mark == "." else "[.]"
    return _cast(valid.str.replace_all(f"{grouping}|{GROUPING}", "").str.replace(",", ".", literal=True))
