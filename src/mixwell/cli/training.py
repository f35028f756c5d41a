"""Turn a file and `fit`'s options into predictors, a target and an account of every choice made."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixwell.cli.outcomes import check_given, check_weights, choose_task, class_order, refuse_codes
from mixwell.cli.predictors import Predictors, respelt
from mixwell.cli.roles import Roles
from mixwell.cli.split_rule import SplitRule, split_rule
from mixwell.cli.splits import Fold, hold_out, make_folds
from mixwell.cli.survival_columns import SURVIVAL_ROLES, require_lower_limits, survival_argument
from mixwell.columns import Columns
from mixwell.io.cells import naming
from mixwell.io.tables import Request, read_columns
from mixwell.io.words import counted, printable


@dataclass(frozen=True)
class TrainingTable:
    """The arguments of an estimator's `fit` and `evaluate`, and lines that say how they were found."""

    roles: Roles  # as the file spells them
    columns: Columns
    fitted: dict[str, Any]
    held: dict[str, Any]
    row_numbers: np.ndarray  # of the fitted rows, among the file's data rows from 1
    is_classification: bool
    remarks: list[str]
    folds: list[Fold]
    order: list[Any] | None  # of ordered classes
    split: str  # how rows are held out, unless at random


def read_training_table(
    path: Path,
    roles: Roles,
    task: str | None,
    request: Request,
    holdout: float,
    seed: int | None,
    n_folds: int | None = None,
    split_by: str | None = None,
    split: str | None = None,
    *,
    ordinal: bool | None = None,
) -> TrainingTable:
    """Read the file. Whatever is wrong with it raises ValueError here, before any sampling."""
    read = read_columns(path, replace(request, types=roles.types(task), skipped=roles.drop), lean=True)
    names, table = list(read), {name: typed for name, typed in read.items() if typed is not None}
    del read
    with naming(path):
        roles = roles.as_in(names)
        readings = dict.fromkeys(roles.drop, "left out by --drop")
        target, _, target_remark = table.pop(roles.target)
        is_used = has_target = target.is_not_null()
        if not is_used.any():
            raise ValueError(f"no row has a value in the target column {roles.target!r}.")
        remarks = [f"Read {len(target):,} rows from {path}.", *_skipped(~is_used, "no target")]

        arrays = {}
        if roles.weights is not None:
            weights = check_weights(table.pop(roles.weights).values.filter(is_used), roles.weights)
            is_used = _among(is_used, weights > 0)
            arrays["sample_weight"], readings[roles.weights] = weights[weights > 0], "the weights"
            remarks += _skipped(pl.Series(weights == 0), "a weight of 0")

        target = target.filter(is_used)
        if roles.target in (*roles.categorical, *roles.orders):
            task = task or "classification"
        else:
            target = respelt(target, roles.target, remarks)
        if ordinal is None and roles.target in roles.categorical:
            ordinal = False
        order = class_order(target, roles.target, roles.orders.get(roles.target), ordinal)
        y, is_classification, reason = choose_task(target, roles.target, task, order)
        arrays["y"], readings[roles.target] = y, "the target"
        if not is_classification:
            if roles.target not in roles.keep:
                refuse_codes(y, roles.target)
            readings[roles.target] += f", {y.min():.7g} to {y.max():.7g}" + f"; {target_remark}" * bool(
                target_remark
            )

        for role, name in roles.given.items():
            column, readings[name] = table.pop(name).values, f"the {role}"
            if role == "upper":
                require_lower_limits(has_target, column)
            if role in SURVIVAL_ROLES:
                arrays |= survival_argument(role, column.filter(is_used), name)
            else:
                arrays[role] = check_given(role, column.filter(is_used), name)

        rule = (
            split_rule(table, is_used, y, is_classification, split, split_by)
            if holdout or n_folds
            else SplitRule()
        )
        remarks += rule.remarks
        held = hold_out(y, is_classification, holdout, seed, rule.groups, rule.times)
        folds = make_folds(y, is_classification, n_folds, seed, rule.groups, rule.times) if n_folds else []
        if holdout and rule.times is not None:
            remarks.append(
                "The saved model lacks the latest rows. To forecast, use --folds, which keeps them."
            )
        numbers = np.empty((len(y) - held.sum(), len(table)), order="F")
        predictors = Predictors(
            roles, _among(is_used, ~held), _among(is_used, held), numbers, remarks=remarks
        )
        readings |= {name: predictors.add(name, table.pop(name)) for name in list(table)}
        X = predictors.encoded()

    width = min(40, max(len(printable(name)) for name in names))
    if "treatment" in roles.given:
        reason = f"as --treatment asks; {reason.removeprefix('because ')}"
    remarks += [f"  {printable(name):{width}}  {readings[name]}" for name in names]
    job = "survival" if arrays.keys() & SURVIVAL_ROLES else "causal effects" if roles.given else "regression"
    remarks += [
        f"Task: {'classification' if is_classification and not roles.given else job}, {reason}.",
        *predictors.warnings(),
    ]
    fitted = {"X": X} | {name: values[~held] for name, values in arrays.items()}
    scored = {"X": pl.DataFrame(predictors.held_values)} | {
        name: values[held] for name, values in arrays.items()
    }
    row_numbers = predictors.fitted.arg_true().to_numpy() + 1
    return TrainingTable(
        roles,
        Columns.learn(X),
        fitted,
        scored,
        row_numbers,
        is_classification,
        remarks,
        folds,
        order,
        rule.method,
    )


def _skipped(rows: pl.Series, cause: str) -> list[str]:
    return [f"Skipped {counted(int(rows.sum()), 'row')} with {cause}."] if rows.any() else []


def _among(rows: pl.Series, chosen: np.ndarray) -> pl.Series:
    """Narrow a mask by another, which has one value for each of its true ones."""
    mask = rows.to_numpy().copy()
    mask[mask.copy()] = chosen
    return pl.Series(mask)
