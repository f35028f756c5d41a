"""Check the columns that `fit` uses beside the predictors: the target, weights, events and treatments."""

from typing import Any

import numpy as np
import polars as pl
from scipy.stats import skew

from mixwell.cli.predictors import respelt
from mixwell.families.hurdle import are_counts
from mixwell.io.missing_codes import suspected_codes
from mixwell.io.stored_types import TEXT_TYPES
from mixwell.io.words import counted, listing

FLAGS = dict.fromkeys(["1", "1.0", "true", "yes", "y"], 1) | dict.fromkeys(
    ["0", "0.0", "false", "no", "n"], 0
)
_MIN_ROWS_TO_JUDGE_TEXT, _DISTINCT_SHARE = 10, 0.9
_MIN_ROWS_TO_JUDGE_SHAPE, _WIDE_SPREAD, _MANY_ZEROS, _LONG_TAIL = 30, 0.6, 0.1, 1.5


def choose_task(
    target: pl.Series, name: str, task: str | None, order: list[Any] | None = None
) -> tuple[np.ndarray, bool, str]:
    """The target's values, whether they are classes, and why."""
    if target.dtype in TEXT_TYPES:
        target = target.cast(pl.String)
    elif target.dtype.is_numeric():
        target = _whole_if_possible(target, name)
    elif target.dtype != pl.Boolean:
        raise ValueError(f"the target {name!r} has type {target.dtype}. Give numbers or labels.")
    values = target.unique().sort() if order is None else pl.Series(order).cast(target.dtype)
    is_two_codes = (
        target.dtype.is_integer()
        and len(values) <= 2
        and (len(values) == 2 < len(target) or set(values) <= {0, 1})
    )
    if task == "regression" or (task is None and target.dtype.is_numeric() and not is_two_codes):
        reason = (
            "as asked" if task else f"because the target is a number with {len(values):,} distinct values"
        )
        return target.cast(pl.Float64).to_numpy(), False, reason
    if len(values) == 1:
        raise ValueError(f"the target {name!r} has one class, {values[0]!r}. Two are needed.")
    if len(values) > 2:
        if (
            not task
            and len(target) >= _MIN_ROWS_TO_JUDGE_TEXT
            and len(values) >= _DISTINCT_SHARE * len(target)
        ):
            raise ValueError(f"the target {name!r} has a different text in nearly every row. Check --target.")
        classes = "classes" if order is None else "ordered classes (--no-ordinal ignores the order)"
        return target.to_numpy(), True, f"with {len(values):,} {classes}: {listing(values, spell=repr)}"
    reason = "as asked" if task else f"because the target has two values, {values[0]!r} and {values[1]!r}"
    if is_two_codes and not task:
        reason += " (--task regression overrides this)"
    return target.to_numpy(), True, f"{reason}. Probabilities are for {values[1]!r}"


def class_order(
    target: pl.Series, name: str, told: list[str] | None, ordinal: bool | None
) -> list[Any] | None:
    """The target's classes from lowest to highest, as `--ordered`, the file or `--ordinal` has them."""
    if ordinal is False:
        return None
    present = target.unique().sort().to_list()  # An Enum sorts in its own order.
    if told is not None:
        if strays := [label for label in present if label not in told]:
            raise ValueError(f"the target {name!r} has the class {strays[0]!r}, which --ordered leaves out.")
        if len(set(told)) < len(told):
            raise ValueError(f"--ordered lists a class of {name!r} twice. List each once.")
        return [label for label in told if label in present]
    if target.dtype == pl.Enum:
        return present if len(present) > 2 else None
    if ordinal and target.dtype in TEXT_TYPES:
        raise ValueError(f"the target {name!r} is text, with no order. Give --ordered {name}=LOW,...,HIGH.")
    return present if ordinal else None


def family_hints(y: np.ndarray) -> list[str]:
    """For a target that cannot be negative, and whose intervals under normal noise would be."""
    if len(y) < _MIN_ROWS_TO_JUDGE_SHAPE or y.min() < 0 or not y.any():
        return []
    shares, zeros = y / y.max(), np.mean(y == 0)
    if shares.std() < _WIDE_SPREAD * shares.mean() or (zeros < _MANY_ZEROS and skew(shares) < _LONG_TAIL):
        return []
    looks = f"is 0 in {zeros:.0%} of rows" if zeros >= _MANY_ZEROS else "has a long right tail"
    family = "hurdle" if zeros else "gamma"
    if are_counts(y):
        family = "count" + ", or --family hurdle if the zeros have causes of their own" * bool(
            zeros >= _MANY_ZEROS
        )
    return [
        f"warning: the target is never negative and {looks}, so normal noise may give negative limits. "
        f"Use --family {family}."
    ]


def refuse_codes(y: np.ndarray, name: str) -> None:
    """A tree can set a predictor's code apart, but a code in the target would spoil every prediction."""
    if codes := suspected_codes(y):
        rest = y[~np.isin(y, list(codes))]
        spelt, rows = [f"{code:.15g}" for code in codes], counted(sum(codes.values()), "row")
        raise ValueError(
            f"the target {name!r} is {' or '.join(spelt)} in {rows}, and otherwise {rest.min():.7g} to "
            f"{rest.max():.7g}. If that is a code for a missing value, give --missing {' --missing '.join(spelt)}. "
            f"If it is real, give --keep {name!r}."
        )


def check_weights(column: pl.Series, name: str) -> np.ndarray:
    weights = column.cast(pl.Float64).to_numpy()
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"column {name!r} has a missing, infinite or negative weight. Give 0 or more.")
    if not weights.any():
        raise ValueError(f"every weight in column {name!r} is zero, so there is nothing to fit.")
    return weights


def require_filled(role: str, column: pl.Series, name: str) -> None:
    if column.null_count():
        raise ValueError(
            f"column {name!r}, the {role}, has {column.null_count():,} empty cells. Fill them in."
        )


def check_given(role: str, column: pl.Series, name: str) -> np.ndarray:
    """The propensity, a treatment's arms or doses, or else 1 and 0."""
    require_filled(role, column, name)
    if role == "propensity":
        return column.cast(pl.Float64).to_numpy()
    words = (
        column.cast(pl.Float64 if column.dtype.is_numeric() else pl.String).cast(pl.String).str.to_lowercase()
    )
    if not words.is_in(list(FLAGS)).all():
        if role == "treatment":
            return (
                column if column.dtype.is_numeric() else respelt(column.cast(pl.String), name, [])
            ).to_numpy()
        found = listing(map(repr, column.unique().sort()))
        raise ValueError(
            f"column {name!r}, the {role}, holds {found}. Write 1 or 0, true or false, yes or no."
        )
    return words.replace_strict(FLAGS).to_numpy()


def _whole_if_possible(target: pl.Series, name: str) -> pl.Series:
    """0.0 and 1.0 are the classes 0 and 1."""
    if target.dtype.is_integer() and not (whole := target.cast(pl.Int64, strict=False)).has_nulls():
        return whole
    numbers = target.cast(pl.Float64)
    if numbers.is_infinite().any():
        raise ValueError(f"the target {name!r} has an infinite value. Correct or empty the cell.")
    return (
        numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers
    )
