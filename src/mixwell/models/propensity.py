"""The treatment's own model, whose prediction the baseline sees as one more column, or as one for each arm."""

import warnings
from typing import Any

import numpy as np

from mixwell.aliases import Floats, Tabular
from mixwell.columns import Columns, EncodedInput
from mixwell.families.causal import is_constant_within
from mixwell.families.targets import numbers, require_rows
from mixwell.models.base import SumOfTerms
from mixwell.models.estimators import BARTClassifier, BARTRegressor
from mixwell.settings import Settings
from mixwell.terms.rows import Rows

# Only its mean is used. Its seed is fixed, so that every seed of the main fit has the same posterior.
_RUN: dict[str, Any] = {
    "n_trees": 100,
    "additive": False,
    "smooth": False,
    "n_chains": 4,
    "n_warmup": 300,
    "n_draws": 50,
    "thin": 6,
    "random_state": 0,
}
# With few rows or groups, that prior would learn by heart which were treated. This one learns its scale.
_FEW_ROWS, _RUN_FOR_FEW = 400, {"n_trees": 50, "additive": True}
_RUN_FOR_GROUPS: dict[str, Any] = _RUN_FOR_FEW | {"groups": None, "weights": "counts"}


def assigned_column(columns: Columns, encoded: Floats, treatment: Floats) -> int | None:
    """The largest groups to which the treatment was given whole, if there are any."""
    whole = [
        position
        for position, column in enumerate(columns)
        if column.kind == "group" and is_constant_within(treatment, encoded[:, position])
    ]
    return min(whole, key=lambda position: len(columns[position].levels), default=None)


def fit_treatment(
    X: Tabular,
    columns: Columns,
    target: Floats,
    weights: Floats,
    has_arms: bool,
    settings: Settings,
    **options: Any,
) -> SumOfTerms:
    """A treatment of whole groups is fitted to one row for each, and to the columns that describe them."""
    shared = {name: getattr(settings, name) for name in ("categorical", "max_bins", "sparse", "weights")}
    options |= shared | _RUN | {"groups": [key for key, _ in settings.groups or []]}
    encoded, kept = columns.encode(X), np.flatnonzero(weights)
    if len(kept) < _FEW_ROWS and not settings.is_format_1:
        options |= _RUN_FOR_FEW
    if (position := assigned_column(columns, encoded[kept], target[kept])) is not None:
        groups = encoded[kept, position]
        describes = [is_constant_within(np.nan_to_num(each[kept], nan=np.inf), groups) for each in encoded.T]
        firsts = kept[np.unique(groups, return_index=True)[1]]
        X = EncodedInput(columns.columns, np.where(describes, encoded[firsts], np.nan))
        target, weights, options = (
            target[firsts],
            np.ones(len(firsts)),
            options | _RUN_FOR_GROUPS | {"categorical": None},
        )
    with warnings.catch_warnings(
        action="ignore"
    ):  # No column predicts a randomised treatment, and that is no fault.
        return (BARTClassifier if has_arms else BARTRegressor)(**options).fit(X, target, weights)


def predicted(model: SumOfTerms, encoded: Floats) -> Floats:
    """Shape (row, 1), or (row, arm) without the control."""
    means = model._posterior.mean(Rows(encoded), model.n_jobs)
    return means[:, None] if means.ndim == 1 else means[:, 1:]


def check_propensity(given: Any, n_rows: int, n_arms: int) -> Floats:
    """In the same shape. Several arms come with a column for each, the control's included."""
    if n_arms > 2 and np.shape(given) != (n_rows, n_arms):
        raise ValueError(
            f"With {n_arms} arms, propensity has a column for each, the control first, and {n_rows} rows."
        )
    lines = [numbers(each, "propensity") for each in (np.asarray(given).T[1:] if n_arms > 2 else [given])]
    if len(lines[0]) != n_rows:
        raise ValueError(
            f"There are inconsistent numbers of samples: X has {n_rows} and propensity has {len(lines[0])}."
        )
    if n_arms > 2:
        totals = np.asarray(given, float).sum(axis=1)
        require_rows(abs(totals - 1) < 0.02, totals, "A row's propensities add up to 1")
    for line in lines if n_arms else []:
        require_rows((line >= 0) & (line <= 1), line, "A propensity lies from 0 to 1")
    return np.column_stack(lines)
