"""Check what the user gives for each row: numbers, flags and class labels."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mixwell.aliases import Floats
from mixwell.columns.inputs import values_of


def or_ones(weights: Floats | None, n_rows: int) -> Floats:
    return np.ones(n_rows) if weights is None else weights


def numbers(values: Any, name: str) -> Floats:
    """One finite number for each row."""
    return check_array(column_or_1d(values, warn=True), ensure_2d=False, dtype=np.float64, input_name=name)


def require_rows(is_right: NDArray[np.bool_], values: Floats, rule: str) -> None:
    if not is_right.all():
        row = int(is_right.argmin())
        raise ValueError(f"{rule}, but row {row} has {values[row]:g}.")


def flags(values: Any, name: str) -> Floats:
    """0 or 1 for each row. Other codes are refused, since which of 1 and 2 means yes is a convention."""
    array = column_or_1d(values, warn=True)
    is_right = [(value == 0) is True or (value == 1) is True for value in array.tolist()]
    if not all(is_right):
        row = is_right.index(False)
        raise ValueError(
            f"{name} must be 0 or 1, or false or true, but row {row} has {array.tolist()[row]!r}."
        )
    return array.astype(np.float64)


def side_by_side(**columns: Floats) -> Floats:
    if len(set(map(len, columns.values()))) > 1:
        lengths = " and ".join(f"{name} has {len(values)}" for name, values in columns.items())
        raise ValueError(f"There are inconsistent numbers of samples: {lengths}.")
    return np.column_stack(list(columns.values()))


def declared_order(y: Any) -> list[Any] | None:
    """An ordered categorical's levels, from lowest to highest."""
    if getattr(getattr(y, "dtype", None), "ordered", False):  # pandas, whose Categorical is no series
        return [str(level) if _has_intervals(y) else level for level in y.dtype.categories.tolist()]
    column = nw.from_native(y, allow_series=True, pass_through=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    order = values_of(column.head(1), "y").order if isinstance(column, nw.Series) else None
    return None if order is None else list(order)


def _has_intervals(y: Any) -> bool:
    """As `pandas.cut` gives. They are labelled by their text."""
    categories = getattr(getattr(y, "dtype", None), "categories", None)
    return hasattr(categories, "closed")


def check_labels(y: Any) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    if _has_intervals(y):
        labels = np.array([label if label != label else str(label) for label in labels], object)
    if labels.dtype.kind in "Of":
        # NaN differs from itself, and pandas' NA gives neither True nor False.
        is_missing = [label is None or (label == label) is not True for label in labels.tolist()]
        if any(is_missing):
            raise ValueError(f"Input y contains NaN: the class of row {is_missing.index(True)} is missing.")
    if labels.dtype.kind == "O" and not isinstance(labels[0], str) and len(set(map(type, labels))) == 1:
        labels = labels if isinstance(y, np.ndarray) else np.array(labels.tolist())
    check_classification_targets(labels)
    return labels
