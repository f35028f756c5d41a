"""Turn a file and `fit`'s options into predictors, a target and an account of every choice made."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixwell.columns import Column, Columns
from mixwell.io.cells import naming
from mixwell.io.column_types import ColumnType
from mixwell.io.identifiers import holds_whole_numbers, why_identifier
from mixwell.io.spellings import find_columns, merge_spellings
from mixwell.io.tables import read_table
from mixwell.io.words import counted, listing, printable

_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes"], 1) | dict.fromkeys(["0", "0.0", "false", "no"], 0)


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    target: str
    weights: str | None
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    orders: dict[str, list[str]]
    given: dict[str, str]  # the columns for the event, the treatment or the propensity
    exposure: str | None

    def __post_init__(self) -> None:
        levelled = {*self.categorical} - {self.target}
        groups = [{self.target}, {self.weights or ""}, {*self.drop}, levelled, {*self.orders}]
        groups += [{name} for name in (*self.given.values(), self.exposure) if name is not None]
        for name, count in Counter(name for group in groups for name in group).items():
            if count > 1:
                raise ValueError(f"column {name!r} is named by two options that exclude each other. Use one.")

    def as_in(self, columns: list[str]) -> "Roles":
        """With each name as the file spells it."""

        def found(name: str) -> str:
            return find_columns([name], columns)[0]

        return Roles(
            found(self.target),
            self.weights and found(self.weights),
            [*map(found, self.drop)],
            [*map(found, self.keep)],
            [*map(found, self.categorical)],
            {found(name): levels for name, levels in self.orders.items()},
            {role: found(name) for role, name in self.given.items()},
            self.exposure and found(self.exposure),
        )

    @property
    def overrides(self) -> dict[str, list[str] | None]:
        """The estimators' `categorical` argument."""
        return {name: None for name in self.categorical if name != self.target} | self.orders


@dataclass(frozen=True)
class TrainingTable:
    """The arguments of an estimator's `fit`, and lines that say how they were found."""

    roles: Roles  # as the file spells them
    X: pl.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    given: dict[str, np.ndarray]
    is_classification: bool
    remarks: list[str]

    def arguments(self, rows: np.ndarray) -> dict[str, Any]:
        """For `fit` or `evaluate`, on the rows marked."""
        arrays = {"y": self.y, "sample_weight": self.weights} | self.given
        chosen = {name: values[rows] for name, values in arrays.items() if values is not None}
        return {"X": self.X if rows.all() else self.X.filter(rows)} | chosen

    def hold_out(self, share: float, seed: int | None) -> np.ndarray:
        """Mark that share of the rows at random, and of each class."""
        order = np.random.default_rng(seed or 0).permutation(len(self.y))
        groups = np.unique(self.y, return_inverse=True)[1][order] if self.is_classification else 0 * order
        held = np.zeros(len(order), bool)
        for group in range(groups.max() + 1):
            members = order[groups == group]
            held[members[: min(round(share * len(members)), len(members) - 1)]] = True
        if share and not held.any():
            raise ValueError(f"--holdout {share:g} leaves no row to score on. Raise it.")
        return held


def read_training_table(
    path: Path, roles: Roles, task: str | None, decimal: str | None, sheet: str | None
) -> TrainingTable:
    """Read the file. Whatever is wrong with it raises ValueError here, before any sampling."""
    types: dict[str, ColumnType] = dict.fromkeys([*roles.drop, *roles.categorical, *roles.orders], "text")
    for name in (roles.weights, roles.exposure, roles.given.get("propensity")):
        if name is not None:
            types[name] = "number"
    if task == "regression":
        types[roles.target] = "number"
    table = read_table(path, types, decimal=decimal, sheet=sheet)
    with naming(path):
        roles = roles.as_in(table.columns)
        if roles.target in roles.categorical:
            task = task or "classification"
        target = table[roles.target]
        has_target = (target.fill_nan(None) if target.dtype.is_float() else target).is_not_null()
        if not has_target.any():
            raise ValueError(f"no row has a value in the target column {roles.target!r}.")
        remarks = [f"Read {table.height:,} rows from {path}."]
        if n_skipped := table.height - int(has_target.sum()):
            remarks.append(f"Skipped {counted(n_skipped, 'row')} with no target.")

        table = table.filter(has_target)
        unused = _unused_columns(table, roles)
        table, respellings = _with_merged_spellings(table, roles, unused)
        remarks += respellings
        y, is_classification, reason = _choose_task(table[roles.target], task)
        X = pl.DataFrame([column for column in table if column.name not in unused])
        if X.width == 0:
            raise ValueError("no column is left to predict from. Add one, or use an identifier with --keep.")
        columns = Columns.learn(X, roles.overrides)
        readings = unused | {column.name: _describe(column, X[column.name]) for column in columns}
        width = min(40, max(len(printable(name)) for name in readings))
        remarks += [f"  {printable(name):{width}}  {readings[name]}" for name in table.columns]
        name = "survival" if "event" in roles.given else "causal effects" if roles.given else "regression"
        remarks.append(f"Task: {'classification' if is_classification else name}, {reason}.")
        given = {role: _given(role, table[name]) for role, name in roles.given.items()}
        weights = None if roles.weights is None else _weights(table[roles.weights])
    return TrainingTable(roles, X, y, weights, given, is_classification, remarks)


def _unused_columns(table: pl.DataFrame, roles: Roles) -> dict[str, str]:
    """Each column that is no predictor, with the reason."""
    wanted = {*roles.keep, *roles.overrides, roles.exposure}
    unused = {
        column.name: f"left out: {reason} (--keep uses it)"
        for column in table
        if column.name not in wanted and (reason := why_identifier(column))
    }
    unused |= dict.fromkeys(roles.drop, "left out by --drop") | {roles.target: "the target"}
    unused |= {name: f"the {role}" for role, name in roles.given.items()}
    return unused if roles.weights is None else unused | {roles.weights: "the weights"}


def _with_merged_spellings(
    table: pl.DataFrame, roles: Roles, unused: dict[str, str]
) -> tuple[pl.DataFrame, list[str]]:
    untouched, remarks = {*unused} - {roles.target} | {*roles.categorical, *roles.orders}, []
    for column in table:
        if column.dtype in (pl.String, pl.Categorical) and column.name not in untouched:
            merged, changes = merge_spellings(column.cast(pl.String))
            if changes:
                table = table.with_columns(merged)
                pairs = listing(f"{old!r} as {new!r}" for old, new in changes.items())
                remarks.append(f"In column {column.name!r}, read {pairs}.")
    return table, remarks


def _choose_task(target: pl.Series, task: str | None) -> tuple[np.ndarray, bool, str]:
    """The target's values, whether they are classes, and why."""
    if target.dtype in (pl.String, pl.Categorical, pl.Enum):
        target = target.cast(pl.String)
    elif target.dtype.is_numeric():
        target = _whole_if_possible(target)
    elif target.dtype != pl.Boolean:
        raise ValueError(f"the target {target.name!r} has type {target.dtype}. Give numbers or labels.")
    values = target.unique().sort()
    is_two_codes = target.dtype.is_integer() and (len(values) == 2 < len(target) or set(values) <= {0, 1})
    if task == "regression" or (task is None and target.dtype.is_numeric() and not is_two_codes):
        reason = (
            "as asked" if task else f"because the target is a number with {len(values):,} distinct values"
        )
        return target.cast(pl.Float64).to_numpy(), False, reason
    if len(values) == 1:
        raise ValueError(f"the target {target.name!r} has one class, {values[0]!r}. Two are needed.")
    if len(values) > 2:
        if not task and why_identifier(target):
            raise ValueError(
                f"the target {target.name!r} has a different text in nearly every row. Check --target."
            )
        return target.to_numpy(), True, f"with {len(values):,} classes: {listing(map(repr, values))}"
    reason = "as asked" if task else f"because the target has two values, {values[0]!r} and {values[1]!r}"
    if is_two_codes and not task:
        reason += " (--task regression overrides this)"
    return target.to_numpy(), True, f"{reason}. Probabilities are for {values[1]!r}"


def _whole_if_possible(target: pl.Series) -> pl.Series:
    """0.0 and 1.0 are the classes 0 and 1."""
    numbers = target.cast(pl.Float64)
    if numbers.is_infinite().any():
        raise ValueError(f"the target {target.name!r} has an infinite value. Correct or empty the cell.")
    return numbers.cast(pl.Int64) if holds_whole_numbers(numbers) else numbers


def _weights(column: pl.Series) -> np.ndarray:
    weights = column.cast(pl.Float64).to_numpy()
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"column {column.name!r} has a missing, infinite or negative weight. Give 0 or more."
        )
    return weights


def _given(role: str, column: pl.Series) -> np.ndarray:
    if column.null_count():
        raise ValueError(
            f"column {column.name!r}, the {role}, has {column.null_count():,} empty cells. Fill them in."
        )
    if role == "propensity":
        return column.to_numpy()
    words = (
        column.cast(pl.Float64 if column.dtype.is_numeric() else pl.String).cast(pl.String).str.to_lowercase()
    )
    if not words.is_in(list(_FLAGS)).all():
        found = listing(map(repr, column.unique().sort()))
        raise ValueError(
            f"column {column.name!r}, the {role}, holds {found}. Write 1 or 0, true or false, yes or no."
        )
    return words.replace_strict(_FLAGS).to_numpy()


def _describe(column: Column, values: pl.Series) -> str:
    if column.bounds is None:
        return "empty"
    if column.levels:
        kind = "category" if column.kind == "category" else "ordered category"
        words = f"{kind}, {counted(len(column.levels), 'level')}: {listing(column.levels, 6)}"
    elif column.kind == "boolean":
        words = "true or false"
    else:
        words = f"{column.kind}, {column.spell(column.bounds[0])} to {column.spell(column.bounds[1])}"
    if n_missing := (values.fill_nan(None) if values.dtype.is_float() else values).null_count():
        words += f"; {n_missing:,} missing"
    if holds_whole_numbers(values) and len(values) > 2 and values.n_unique() == len(values):
        words += "; a different whole number in each row (--drop it if it is an identifier)"
    return words
