"""Recognise columns that name rows instead of describing them."""

import re

import polars as pl

_INDEX_NAME = re.compile(r"unnamed_1|Unnamed: 0|__index_level_\d+__|\.\.\.1|(?i:index|rownames?|row)")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(p?id|uuid|key)|id[\W_].*)|.*[a-z](Id|ID)|#")
_MIN_ROWS_TO_JUDGE_TEXT = 10
_DISTINCT_SHARE = 0.9  # Under 1, since a few rows may be repeated.


def holds_whole_numbers(column: pl.Series) -> bool:
    """One gap is enough to make a data frame write them all as 101.0, 102.0."""
    if not column.dtype.is_float():
        return column.dtype.is_integer()
    numbers = column.drop_nans()
    return bool(((numbers == numbers.round()) & (numbers.abs() < 2**53)).all())


def why_identifier(column: pl.Series) -> str | None:
    """The evidence that a column identifies rows, or None if there is none."""
    is_text = column.dtype in (pl.String, pl.Categorical)
    if not (is_text or holds_whole_numbers(column)) or column.count() < 2:
        return None
    if column.drop_nulls().n_unique() < _DISTINCT_SHARE * column.count():
        return None
    if _INDEX_NAME.fullmatch(column.name):
        return "it looks like the row index"
    if _ID_NAME.fullmatch(column.name) or (is_text and column.count() >= _MIN_ROWS_TO_JUDGE_TEXT):
        return "it looks like an identifier, with a value of its own for each row"
    return None
