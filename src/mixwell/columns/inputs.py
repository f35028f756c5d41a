"""One view of NumPy arrays, lists and data frames: a sequence of columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from .column import Column
from .values import Values

_EXACT_IN_FLOAT = 2**53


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
        return values_of(self.frame.get_column(self.labels[position]), name)

    def numeric_blocks(self, positions: Iterable[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Those of the columns that hold plain numbers, converted together, since each conversion has a fixed cost."""
        dtypes, by_dtype = self.frame.schema.dtypes(), defaultdict(list)
        for position in positions:
            by_dtype[type(dtypes[position])].append(position)
        for dtype in (nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.UInt8):
            if (some := by_dtype[dtype]) and (block := self.frame[:, some].to_numpy()).dtype.kind in "iuf":
                yield some, block


@dataclass(frozen=True, eq=False)
class EncodedInput:
    """Rows that are already learned and encoded, so that a large table need not be held twice.

    An estimator takes it as X. `Columns.learn` then gives `columns`, and their `encode` gives `array`.

    Attributes
    ----------
    columns : tuple of Column
    array : ndarray of shape (row, column)
    identifiers : dict
        For each column that was left out as an identifier, a number that rows with the same value share.
    """

    columns: tuple[Column, ...]
    array: np.ndarray
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape


def as_input(X: Any) -> ArrayInput | FrameInput | EncodedInput:
    """Wrap X without copying it."""
    if isinstance(X, EncodedInput):
        return X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it first.")
    return FrameInput(frame) if isinstance(frame, nw.DataFrame) else ArrayInput(X)


def values_of(column: Any, name: str) -> Values:
    """The values of a pandas, polars or Arrow column."""
    series = nw.from_native(column, series_only=True)
    if series.implementation.is_polars():
        series = series.alias("")  # Polars takes a name such as ^a$ for a pattern.
    is_category = series.dtype in (nw.Categorical, nw.Enum)
    if is_category and hasattr(getattr(series.to_native(), "dtype", None), "pyarrow_dtype"):
        import pyarrow  # pandas has no `cat` for a category that Arrow holds

        series = nw.from_native(pyarrow.chunked_array(series.to_arrow()), series_only=True)
    if is_category or series.dtype == nw.String:
        is_ordered = is_category and nw.is_ordered_categorical(series)
        order = series.cat.get_categories().to_list() if is_ordered else None
        return Values(name, _objects(series), is_category, order)
    if series.dtype in (nw.Int128, nw.UInt128) or _rounds_in_numpy(series):
        return Values(name, _objects(series))
    return Values(name, series.to_numpy())


def _rounds_in_numpy(series: nw.Series[Any]) -> bool:
    """A null turns integers into floats, in which long codes merge."""
    if not (series.dtype.is_integer() and 0 < series.null_count() < len(series)):
        return False
    return max(-int(series.min()), int(series.max())) > _EXACT_IN_FLOAT


def _objects(series: nw.Series[Any]) -> np.ndarray:
    """In an array of text, every cell would be padded to the longest."""
    if series.implementation.is_polars() and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        # One Python object for each level, and not for each row.
        text = series.cast(nw.String)
        levels = text.drop_nulls().unique().to_list()
        codes = text.cast(nw.Enum(levels)).to_native().to_physical().cast(int).fill_null(len(levels))
        return np.array([*levels, None], object)[codes.to_numpy()]
    return np.fromiter(series.to_list(), object)
