"""Fit the prior by evidence, and average the posterior over all trees and shifts."""

import numpy as np

from mixwell.aliases import Floats

from . import shifts
from .heights import average_heights
from .shifts import Noise, Prior

# The prior is fitted on this many grids, evenly spaced; more change the error by under 1%.
_FITTING_GRIDS = 128
_MOST_ROUNDS = 30
_TOLERANCE = 0.02
# Each level starts from these, and keeps a fraction of an imaginary block's worth of them.
_SPLIT_GUESS, _VARIANCE_GUESS = 0.5, 10.0
_IMAGINARY_BLOCKS = 0.4
# Below this a split could not be told from no split.
_LEAST_VARIANCE = 1.0


def average_over_shifts(y: Floats, noise: Noise, prior: Prior | None = None) -> tuple[Floats, Floats]:
    """The mean and variance of the signal, over trees and shifts. `y` is in units of the noise."""
    n = len(y)
    n_levels = len(noise.levels) - 1
    sums = np.concatenate([[0.0], np.cumsum(y)])
    if prior is None:
        prior = fit_prior(sums, noise)
    blocks = shifts.lay_out_blocks(n, n_levels, spacing=1)
    splits = np.empty(blocks.firsts[-1], np.float32)
    shifts.fill_squared_scores(sums, noise, blocks, splits)
    shifts.scores_to_splits(blocks, prior, splits, *np.empty((2, n + (1 << n_levels))))
    return average_heights(sums, noise, blocks, prior, splits)


def fit_prior(sums: Floats, noise: Noise) -> Prior:
    """Each level's split probability and coefficient variance, by EM on the grids' mean log evidence."""
    n_levels = len(noise.levels) - 1
    spacing = max((1 << n_levels) // _FITTING_GRIDS, 1)
    # Starting a third of the way in keeps these grids off the round numbers where made-up signals jump.
    sums, noise = sums[spacing // 3 :], noise._replace(totals=noise.totals[spacing // 3 :])
    blocks = shifts.lay_out_blocks(len(sums) - 1, n_levels, spacing)
    squares, splits = np.empty((2, blocks.firsts[-1]), np.float32)
    one_level, another_level = np.empty((2, np.diff(blocks.firsts).max()))
    counts = np.empty((3, n_levels))
    shifts.fill_squared_scores(sums, noise, blocks, squares)
    prior = Prior(np.full(n_levels, _SPLIT_GUESS), np.full(n_levels, _VARIANCE_GUESS))
    for _ in range(_MOST_ROUNDS):
        splits[:] = squares
        shifts.scores_to_splits(blocks, prior, splits, one_level, another_level)
        shifts.count_splits(blocks, prior, squares, splits, one_level, another_level, counts)
        previous, prior = prior, _most_likely_prior(*counts)
        if np.abs(np.log(np.divide(prior, previous))).max() < _TOLERANCE:
            break
    return prior


def _most_likely_prior(n_reached: Floats, n_split: Floats, sum_of_squares: Floats) -> Prior:
    imaginary_splits = _IMAGINARY_BLOCKS * _SPLIT_GUESS
    n_split = n_split + imaginary_splits
    variance = (sum_of_squares + imaginary_splits * (1 + _VARIANCE_GUESS)) / n_split - 1
    return Prior(n_split / (n_reached + _IMAGINARY_BLOCKS), np.maximum(variance, _LEAST_VARIANCE))
