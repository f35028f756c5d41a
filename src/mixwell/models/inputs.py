"""Check the weights, and warn of new rows that may be misread."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_array

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.columns.inputs import FrameInput, as_input
from mixwell.io.words import listing


class UnseenLevelWarning(UserWarning):
    """New rows have levels that training never saw."""


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(f"Row {weights.argmin()} has a negative weight, {weights.min():g}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to fit.")
    if weights.max() > 1e15 or weights[weights > 0].min() < 1e-15:
        raise ValueError("Weights must be zero or lie between 1e-15 and 1e15.")
    return weights


def take_rows(X: Any, rows: Any) -> Any:
    table = as_input(X)
    return table.frame[rows].to_native() if isinstance(table, FrameInput) else table.array[rows]


def encode_new_rows(columns: Columns, X: Any) -> Floats:
    encoded = columns.encode(X)
    if columns.has_names and as_input(X).names is None:
        warnings.warn(
            "X does not have valid feature names, but the model was fitted with them. "
            f"Its columns are taken to be in this order: {listing(columns.names)}.",
            stacklevel=4,
        )
    may_be_unseen = any(
        column.levels and np.isnan(values).any() for column, values in zip(columns, encoded.T, strict=True)
    )
    is_foreseen = np.array(
        [column.kind == "group" for column in columns]
    )  # A new group is part of the model.
    if may_be_unseen and (unseen := columns.check(X).unseen_level & ~is_foreseen).any():
        names = listing(repr(columns.names[position]) for position in np.flatnonzero(unseen.any(axis=0)))
        warnings.warn(
            f"{unseen.any(axis=1).sum():,} of {len(unseen):,} rows have a level that training never saw, in {names}. "
            "It is treated as missing. check_rows(X) finds them.",
            UnseenLevelWarning,
            stacklevel=4,
        )
    return encoded
