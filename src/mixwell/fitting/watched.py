"""The rows at which the verdict judges a fit.

At a training row the target pins the fit, and chains agree there that disagree everywhere else. So each watched row
is a new one: a training row, moved by part of the difference between two of its neighbours. That keeps it as near to
the data as a real new row would be, and keeps collinear columns collinear.
"""

import numpy as np
from numpy.typing import NDArray

from mixwell.families import Data
from mixwell.terms.rows import Rows

N_WATCHED, _FEWEST_WATCHED_ROWS = 128, 8
_N_NEIGHBOURS, _STEP = 6, 0.7
_MOST_CANDIDATES, _MOST_COMPARED_COLUMNS = 8192, 64
_FEW_BINS = 20


def watched_rows(data: Data, n_classes: int, reserved: list[int]) -> Rows:
    """The `reserved` columns keep their rows' values."""
    rng, X, layouts = np.random.default_rng(0), data.rows.X, data.binning.columns
    candidates = rng.permutation(len(X))[:_MOST_CANDIDATES]
    places = np.resize(np.arange(len(candidates)), max(N_WATCHED // n_classes, _FEWEST_WATCHED_ROWS))
    neighbours = rng.permuted(candidates[_neighbours(data, candidates, places, rng)], axis=1)
    own, one, other = X[candidates[places]], X[neighbours[:, 0]], X[neighbours[:, -1]]
    moved = own + _STEP * (one - other)
    # A level or a missing value cannot be moved a little, so it may be exchanged.
    donors = np.take_along_axis(neighbours, rng.integers(neighbours.shape[1], size=own.shape), axis=1)
    exchanged = np.where(rng.random(own.shape) < _STEP, X[donors, np.arange(X.shape[1])], own)
    is_discrete = (layouts["n_subset_words"] > 0) | (layouts["n_bins"] <= _FEW_BINS)
    bounds = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    new = np.where(is_discrete | ~np.isfinite(moved), exchanged, np.clip(moved, *bounds))
    new[:, reserved] = own[:, reserved]
    return Rows(new, data.rows[candidates[places]].given)


def _neighbours(
    data: Data, candidates: NDArray[np.intp], places: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.intp]:
    """For each of those places among the candidates, the nearest other ones, by their bins."""
    distances = np.zeros((len(places), len(candidates)), np.float32)
    for column in rng.permutation(len(data.binning.columns))[:_MOST_COMPARED_COLUMNS]:
        layout = data.binning.columns[column]
        bins = data.binning.bins(column, data.rows.X[candidates, column]).astype(np.float32)
        apart = np.abs(bins[places, None] - bins)
        distances += np.minimum(apart, 1) / 2 if layout["n_subset_words"] else apart / layout["n_bins"]
    distances[np.arange(len(places)), places] = np.inf
    n_nearest = max(min(_N_NEIGHBOURS, len(candidates) - 1), 1)
    return np.sort(np.argpartition(distances, n_nearest - 1, axis=1)[:, :n_nearest], axis=1)
