"""Learn and encode a file's predictors one by one, letting go of each, so that the table is held only once."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from mixwell.cli.roles import Roles
from mixwell.columns import MAX_LEVELS, Column, EncodedInput
from mixwell.columns.identifiers import codes_of, why_identifier
from mixwell.columns.inputs import values_of
from mixwell.columns.values import Kind, Values
from mixwell.io.column_types import Typed
from mixwell.io.missing_codes import suspected_codes
from mixwell.io.spellings import merge_spellings
from mixwell.io.words import counted, listing


@dataclass
class Predictors:
    """The columns so far, and what there is to say about them."""

    roles: Roles
    fitted: pl.Series  # Which of the file's rows are fitted,
    held: pl.Series  # and which are held out.
    numbers: np.ndarray  # Room for the fitted rows of every column. Unused columns take no memory.
    columns: list[Column] = field(default_factory=list)
    held_values: dict[str, pl.Series] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    codes: dict[float, list[str]] = field(default_factory=dict)  # Suspected codes, and where they are.
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, name: str, typed: Typed) -> str:
        """Use a column unless it is an identifier, and say how it was read."""
        series, overrides = typed.values, self.roles.overrides
        if series.dtype.is_nested():
            raise ValueError(f"column {name!r} holds lists or records. Leave it out with --drop.")
        may_identify = name not in (
            *overrides,
            *self.roles.keep,
            *self.roles.groups,
            self.roles.exposure,
            self.roles.offset,
        )
        rows = self._fitted_rows(series)
        if may_identify and rows.dtype == pl.String and rows.head(2 * MAX_LEVELS).n_unique() > MAX_LEVELS:
            rows = rows.head(2 * MAX_LEVELS)  # Evidence enough, and millions of names would fill the memory.
        values = values_of(rows, name)
        if name in overrides:
            column = Column.overridden(values, overrides[name])
        else:
            kind = "group" if name in self.roles.groups else _kind_of(values, series)
            if may_identify and (reason := why_identifier(values, kind)):
                if len(rows) == len(self.numbers):  # for the checks, which look for clusters
                    self.identifiers[name] = codes_of(values)
                return f"left out: {reason} (--keep uses it)"
            if (merged := respelt(series, name, self.remarks)) is not series:
                series, values = merged, values_of(self._fitted_rows(merged), name)
            column = Column.learn(values, kind, None if kind == "group" else values.order)
        labels = tuple((code, label) for code, label in typed.notation.labels if label in column.levels)
        numbers = self.numbers[:, len(self.columns)] = column.encode(values)[0]
        self.columns.append(replace(column, notation=replace(typed.notation, labels=labels)))
        self.held_values[name] = series.gather(self.held.arg_true())
        if column.kind == "number" and name not in self.roles.keep:
            for code in suspected_codes(numbers):
                self.codes.setdefault(code, []).append(name)
        return "; ".join(filter(None, [describe(column, numbers), typed.remark]))

    def encoded(self) -> EncodedInput:
        """The fitted rows, as an estimator takes them."""
        if not self.columns:
            raise ValueError("no column is left to predict from. Add one, or use an identifier with --keep.")
        return EncodedInput(tuple(self.columns), self.numbers[:, : len(self.columns)], self.identifiers)

    def warnings(self) -> list[str]:
        """One line for each suspected code."""
        return [
            f"warning: {code:.15g} lies far from the other values of {listing(names, spell=repr)}, and is "
            f"used as a number. If it is a code for a missing value, give --missing {code:.15g}, or "
            f"--missing COLUMN={code:.15g} for one column."
            for code, names in self.codes.items()
        ]

    def _fitted_rows(self, series: pl.Series) -> pl.Series:
        return series if self.fitted.all() else series.filter(self.fitted)


def respelt(series: pl.Series, name: str, remarks: list[str]) -> pl.Series:
    """Text with each level in its commonest spelling, or else the very series. Changes are added to `remarks`."""
    if series.dtype not in (pl.String, pl.Categorical):
        return series
    merged, changes = merge_spellings(series, name)
    if changes:
        pairs = listing(f"{old!r} as {new!r}" for old, new in changes.items())
        remarks.append(f"In column {name!r}, read {pairs}.")
    return merged


def describe(column: Column, numbers: np.ndarray) -> str:
    """With the exact range, which is for the user's eyes and is not saved."""
    if column.bounds is None:
        return "empty"
    low, high = float(np.nanmin(numbers)), float(np.nanmax(numbers))
    if column.kind == "group":
        words = f"{counted(len(column.levels), 'group')}: {listing(column.levels, 6)}"
    elif column.levels:
        kind = "category" if column.kind == "category" else "ordered category"
        words = f"{kind}, {counted(len(column.levels), 'level')}: {listing(column.levels, 6)}"
    elif column.kind == "boolean":
        words = "true or false"
    else:
        words = f"{column.kind}, {column.spell(low)} to {column.spell(high)}"
    if n_missing := np.isnan(numbers).sum():
        return f"{words}; {n_missing:,} missing"
    could_count = column.kind == "number" and 2 < len(numbers) <= high - low + 1
    if could_count and (numbers == numbers.round()).all() and len(np.unique(numbers)) == len(numbers):
        words += "; a different whole number in each row (--drop it if it is an identifier)"
    return words


def _kind_of(values: Values, series: pl.Series) -> Kind:
    """The reader has already turned whatever text it could into numbers and dates."""
    return "category" if series.dtype in (pl.String, pl.Categorical) else values.natural_kind()
