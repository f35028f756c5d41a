"""From numbers to bins."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, kernel
from mixwell.forest.table import BIN, MISSING_BIN, Table, describe_columns, make_table

MAX_BINS = 2**15 - 1
_MOST_CELLS = 2**14  # binned in one call

# Pure quantiles would leave a long tail in one bin, so this share of the cuts is spread evenly in value.
_EVEN_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Binning:
    """The cuts of every column. A categorical column holds level numbers 0, 1, ..., one bin each."""

    cuts: list[Floats]  # cuts[column][c - 1] is the largest value in bin c
    columns: NDArray[Any]

    @classmethod
    def learn(
        cls,
        X: Floats,
        is_categorical: NDArray[np.bool_],
        weights: Floats | None,
        max_bins: int,
    ) -> Self:
        """Choose cuts for `X`, of shape (row, column), in which NaN is missing."""
        cuts, has_missing = [], []
        for column, categorical in zip(X.T, is_categorical, strict=True):
            values = np.ascontiguousarray(column)
            observed = ~np.isnan(values)
            has_missing.append(
                observed.any() and not observed.all()
            )  # with no value at all, it must never be open
            most_bins = MAX_BINS if categorical else max_bins
            cuts.append(
                _choose_cuts(values[observed], None if weights is None else weights[observed], most_bins)
            )
        return cls.from_cuts(cuts, is_categorical, np.array(has_missing))

    @classmethod
    def from_cuts(cls, cuts: list[Floats], is_categorical: Any, has_missing: Any) -> Self:
        return cls(cuts, describe_columns([len(c) + 1 for c in cuts], is_categorical, has_missing))

    def without_cuts(self, columns: list[int]) -> Self:
        """No tree can then split those columns, provided that they have no missing values."""
        cuts = [each[: 0 if index in columns else None] for index, each in enumerate(self.cuts)]
        return self.from_cuts(cuts, self.columns["n_subset_words"] > 0, self.columns["has_missing"])

    def table(self, X: Floats) -> Table:
        """Bin the rows of `X`."""
        bins = np.empty(X.shape[::-1], BIN)
        if len(bins) != len(self.cuts):
            raise ValueError(f"X has {len(bins)} columns, where there are cuts for {len(self.cuts)}.")
        step = max(_MOST_CELLS // max(len(X), 1), 1)
        for first in range(0, len(bins), step):
            self._fill(first, X.T[first : first + step], bins[first : first + step])
        return make_table(bins, self.columns)

    def bins(self, column: int, values: Floats) -> NDArray[BIN]:
        bins = np.empty((1, len(values)), BIN)
        self._fill(range(len(self.cuts))[column], np.asarray(values)[None], bins)
        return bins[0]

    def _fill(self, first: int, values: Floats, bins: NDArray[BIN]) -> None:
        """For some columns from the `first`. Both arrays have shape (column, row)."""
        cuts, starts = self._joined
        _bin_columns(np.array(values, np.float64, order="C"), cuts, starts[first:], bins)

    @cached_property
    def _joined(self) -> tuple[Floats, NDArray[np.intp]]:
        """All the cuts, and where each column's begin."""
        # The sum turns -0 into 0.
        return np.concatenate(self.cuts, dtype=np.float64) + 0.0, np.cumsum([0, *map(len, self.cuts)])


@entry_point
def _bin_columns(values: Floats, cuts: Floats, starts: NDArray[np.intp], bins: NDArray[BIN]) -> None:
    for column in range(len(values)):
        _find_bins(values[column], cuts[starts[column] : starts[column + 1]], bins[column])


@kernel
def _find_bins(values: Floats, cuts: Floats, bins: NDArray[BIN]) -> None:
    """Bisect for all rows in step. With no branch to mispredict, that is several times quicker than NumPy."""
    for row in range(len(values)):
        bins[row] = 0
    n_left = len(cuts) + 1
    while n_left > 1:
        half = n_left >> 1
        middles = cuts[half - 1 :]
        for row in range(len(values)):
            # The compiler would turn a comparison into a branch.
            bins[row] += half * np.signbit(middles[bins[row]] - values[row])
        n_left -= half
    for row in range(len(values)):
        bins[row] = MISSING_BIN if np.isnan(values[row]) else bins[row] + 1


def round_between(low: Floats, high: Floats) -> Floats:
    """A number of few digits above each `low` and below its `high`. It is `low` if there is none between them."""
    middle = low / 2 + high / 2
    found = np.where(middle < high, middle, low)
    with np.errstate(all="ignore"):
        finest = np.floor(np.log10(high / 2 - low / 2))
        for coarser in (0, 1, 2, 3, np.inf):
            # Dividing by a whole power of ten gives the float nearest to the decimal.
            up, down = 10.0 ** np.maximum(finest + coarser, 0), 10.0 ** np.maximum(-finest - coarser, 0)
            rounder = np.nan_to_num(np.round(middle / up * down) * up / down)
            found = np.where((low < rounder) & (rounder < high), rounder, found)
    return found


def _choose_cuts(values: Floats, weights: Floats | None, max_bins: int) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(distinct) > max_bins:
        mass = np.cumsum(
            counts if weights is None else np.bincount(np.searchsorted(distinct, values), weights)
        )
        halves = distinct / 2  # so that no difference overflows
        by_value = (halves[1:] - halves[0]) / (halves[-1] - halves[0])
        position = (1 - _EVEN_SHARE) * mass[:-1] / mass[-1] + _EVEN_SHARE * by_value
        wanted = np.searchsorted(position, np.arange(1, max_bins) / max_bins)
        gaps = np.unique(np.minimum(wanted, gaps[-1]))
    return round_between(distinct[gaps], distinct[gaps + 1])  # Midpoints would let the values be rebuilt.
