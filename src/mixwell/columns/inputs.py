"""One view of NumPy arrays, lists and data frames: a sequence of columns."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from .values import Values


class ArrayInput:
    """Anything that scikit-learn takes for a 2-D array, with text and objects allowed."""

    names = None

    def __init__(self, X: Any) -> None:
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data) if X.dtype.kind in "biuf" else X.tolist()
        if isinstance(X, Sequence):
            as_array = np.asarray(X)
            # One word would make NumPy turn every number in the list into text.
            X = np.array(X, dtype=object) if as_array.dtype.kind in "SU" else as_array
        self.array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        self.shape = self.array.shape
        self.is_numeric = self.array.dtype.kind in "biuf"

    def column(self, position: int, name: str) -> Values:
        return Values(name, self.array[:, position])


class FrameInput:
    """A pandas, polars or Arrow table."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame = frame
        self.shape = frame.shape
        self.labels = frame.columns
        is_named = any(isinstance(label, str) for label in self.labels)
        self.names = [str(label) for label in self.labels] if is_named else None
        if 0 in self.shape:
            raise ValueError(
                f"X has {self.shape[0]} rows and {self.shape[1]} columns, but needs one of each."
            )

    def column(self, position: int, name: str) -> Values:
        series = self.frame.get_column(self.labels[position])
        if series.dtype in (nw.Categorical, nw.Enum):
            order = series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else None
            return Values(name, np.fromiter(series.to_list(), object), is_category=True, order=order)
        if series.dtype == nw.String:  # As an array, every cell would be padded to the longest.
            return Values(name, np.fromiter(series.to_list(), object))
        return Values(name, series.to_numpy())


def as_input(X: Any) -> ArrayInput | FrameInput:
    """Wrap X without copying it."""
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it first.")
    return FrameInput(frame) if isinstance(frame, nw.DataFrame) else ArrayInput(X)
