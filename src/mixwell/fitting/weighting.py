"""Decide how much evidence each row is. docs/weights.md gives the rules and the reasons.

Trees can pass through every distinct row. Copies or large weights that are taken for independent observations then
say that there is no noise. So they count in full only where the table shows that they are such.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.terms.rows import Rows

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# The share of repeated cells that have different targets, beside what independent targets would give.
_PLAINLY_MIXED, _OFTEN_MIXED = 0.6, 0.15
_COMMON_SHARE = 0.02  # of the distinct rows, for a target's value
_LEAST_EXPECTED_TIES = 0.01
_FEW_VALUES, _MOST_LISTINGS = 20, 4
_RESAMPLED_SHARE = 0.25  # A bootstrap repeats 42% of the rows that it draws.
_CHANCE_RATIO, _NEAR_GAPS = 4, 2.5
_SMALL_COUNT, _CROWD_RATIO = 10, 5
_FIRST_COLUMNS, _HASHED_AT_ONCE = 8, 2**14


class Weighting(NamedTuple):
    kept: NDArray[np.intp] | slice
    weights: Floats | None  # of those rows
    notes: list[str]


def weigh(
    kind: str, rows: Rows, is_categorical: NDArray[np.bool_], y: NDArray[Any], weights: Floats | None
) -> Weighting:
    """`kind` is the estimators' `weights`."""
    if kind == "counts":
        return Weighting(slice(None), weights, [])
    if weights is None and _are_distinct(rows):
        return Weighting(slice(None), None, [])
    ties, notes = _Ties(rows, is_categorical, y), []
    are_counts = weights is not None and kind == "auto" and ties.are_counts(weights)
    is_copied = ties.copied_rows(weights if are_counts else None)
    kept: NDArray[np.intp] | slice = slice(None)
    if (is_dropped := is_copied & ~ties.is_first).any():
        kept, weights = np.flatnonzero(~is_dropped), None if weights is None else weights[~is_dropped]
        notes.append(
            f"{is_dropped.sum():,} of {len(y):,} rows are exact copies of others, and were not counted again. "
            "If they are independent observations, say that the weights are counts."
        )
    if weights is None:
        return Weighting(kept, None, notes)
    if are_counts:
        weights = np.where(is_copied[kept], 1.0, weights)
        notes.append(f"The weights were read as counts, of {weights.sum():,.0f} observations.")
    elif kind == "precision":
        weights = weights * np.mean(1 / weights)  # so that sigma is the root mean square of the rows' noise
    else:
        weights = weights / weights.max()
        weights *= weights.sum() / np.square(weights).sum()  # to Kish's effective sample size
        notes.append(
            f"The weights were read as survey weights, worth {weights.sum():,.0f} rows in all."
            + " If they are counts or precisions, say so." * (kind == "auto")
        )
    return Weighting(kept, weights, notes)


def _are_distinct(rows: Rows) -> bool:
    """A quick look, which may say no when they are. Measured columns soon tell all rows apart."""
    digests = _digests([*rows.X.T[:_FIRST_COLUMNS]])
    digests.sort()
    return bool((digests[1:] != digests[:-1]).all())


class _Ties:
    """A cell is a set of rows with the same columns. It is mixed if their targets differ."""

    def __init__(self, rows: Rows, is_categorical: NDArray[np.bool_], y: NDArray[Any]) -> None:
        self._columns = [*rows.X.T, *rows.given.values()]
        self._is_categorical = np.pad(is_categorical, (0, len(self._columns) - len(is_categorical)))
        self._has_classes = y.dtype.kind != "f" or bool(np.isin(y, (0, 1)).all())
        self._cell, self._y = row_codes(self._columns), y
        self._outcome = row_codes(list(y.T)) if y.ndim == 2 else np.unique(y, return_inverse=True)[1]
        _, self._distinct, self._twin, self._n_listed = np.unique(
            self._cell * (self._outcome.max() + 1) + self._outcome,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self.is_first = np.zeros(len(y), np.bool_)
        self.is_first[self._distinct] = True
        self._is_mixed = np.bincount(self._cell[self._distinct]) > 1

    def are_counts(self, weights: Floats) -> bool:
        """Whether this looks like a frequency table."""
        # A table that has lost a column lists nearly every combination a few times. A survey lists some often.
        is_regular = self._n_listed.max() <= _MOST_LISTINGS and np.mean(self._n_listed > 1) >= 0.8
        if np.any(weights % 1) or not (self.is_first.all() or is_regular):
            return False
        lists_each_once = self.is_first.all() and self._outcome.max() < _FEW_VALUES
        is_tabulated = lists_each_once or np.quantile(weights, 0.1) <= _SMALL_COUNT
        return bool(
            is_tabulated and (self._mixing(weights) >= _OFTEN_MIXED or not self.copied_rows(weights).any())
        )

    def copied_rows(self, counts: Floats | None) -> NDArray[np.bool_]:
        """The repeated rows that independent observations would not explain."""
        sizes = np.bincount(self._cell, counts)
        # Resampling copies every row about as often. A crowd in one cell, such as rows of zeros, is real.
        is_crowd = sizes > max(_SMALL_COUNT, _CROWD_RATIO * np.median(sizes))
        if counts is None and self._is_resampled():
            return (self._n_listed[self._twin] > 1) & ~(is_crowd & ~self._is_mixed)[self._cell]
        is_tied = ((sizes > 1) & ~self._is_mixed & ~is_crowd)[self._cell]
        if not is_tied.any() or (mixing := self._mixing(counts)) >= _PLAINLY_MIXED:
            return np.zeros(len(is_tied), np.bool_)
        tied = np.flatnonzero(is_tied)
        is_natural = self._has_classes | (self._share_of_others(self._outcome, tied, 0) >= _COMMON_SHARE)
        if mixing < _OFTEN_MIXED:
            with np.errstate(divide="ignore"):
                log_share = sum(
                    np.log(self._share_of_others(column, tied, np.inf if is_category else _FEW_VALUES))
                    for column, is_category in zip(self._columns, self._is_categorical, strict=True)
                )
            is_natural &= len(self._distinct) * np.exp(log_share) >= _LEAST_EXPECTED_TIES
        is_tied[tied[is_natural]] = False
        return is_tied

    def _is_resampled(self) -> bool:
        """Whether even rows with a target of their own are often repeated, which independent rows would not be."""
        outcomes = self._outcome[self._distinct]
        n_cells = np.bincount(outcomes)
        is_repeated = self._n_listed[(n_cells[outcomes] == 1) & self._are_isolated()] > 1
        # Among a few cells, as in a trial with no covariates, independent rows with one target often share a cell too.
        together = np.sum((np.bincount(self._cell) / len(self._cell)) ** 2)
        is_chance = is_repeated.sum() * (1 - together) <= _CHANCE_RATIO * np.sum(n_cells > 1) * together
        return bool(
            len(is_repeated) >= _FEW_VALUES and is_repeated.mean() >= _RESAMPLED_SHARE and not is_chance
        )

    def _are_isolated(self) -> NDArray[np.bool_]:
        """Whether each distinct row's target is far from the others in its cell. Rounded ones that crowd also tie."""
        if self._has_classes:
            return np.ones(len(self._distinct), np.bool_)
        values, cells = (
            self._y[self._distinct].reshape(len(self._distinct), -1)[:, 0],
            self._cell[self._distinct],
        )
        order, gaps = np.lexsort((values, cells)), np.diff(np.unique(values))
        reach = _NEAR_GAPS * np.quantile(gaps, 0.25) if len(gaps) else 0.0
        is_apart = np.r_[True, (np.diff(cells[order]) > 0) | (np.diff(values[order]) > reach), True]
        return (is_apart[:-1] & is_apart[1:])[np.argsort(order)]

    def _mixing(self, counts: Floats | None) -> float:
        sizes, shares = np.bincount(self._cell, counts), np.bincount(self._outcome, counts)
        shares = shares / shares.sum()
        # Against the probability that a cell's rows would all agree, which is exact for a pair.
        expected = np.sum(1 - (shares @ shares) ** (sizes - 1.0))
        return float(self._is_mixed.sum() / expected) if expected else 1.0

    def _share_of_others(self, values: NDArray[Any], rows: NDArray[np.intp], few: float) -> Floats:
        """Of the distinct rows, for each of these rows' values. Among `few` values, a row counts for itself too."""
        distinct, counts = np.unique(values[self._distinct], return_counts=True)
        return (counts[np.searchsorted(distinct, values[rows])] - (len(distinct) > few)) / len(self._distinct)


def row_codes(columns: list[NDArray[Any]]) -> NDArray[np.intp]:
    """The same number for rows that are equal in every column, by a 64-bit hash."""
    return np.unique(_digests(columns), return_inverse=True)[1]


def _digests(columns: list[NDArray[Any]]) -> NDArray[np.uint64]:
    digests = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(digests), _HASHED_AT_ONCE):  # so that the rows stay in the cache
        digest = digests[start : start + _HASHED_AT_ONCE]
        for column in columns:
            values = column[start : start + _HASHED_AT_ONCE]
            digest ^= np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float64).view(np.uint64)
            for _ in range(2):
                digest ^= digest >> np.uint64(32)
                digest *= _MULTIPLIER
    return digests
