"""Denoise a measured signal: estimate the noise, fit the prior by evidence, and average over all shifts."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import require_between, require_level
from mixwell.diagnostics.estimate import student_reach
from mixwell.interrupts import interruptibly

from . import shifts
from .checks import as_signal
from .heights import average_heights
from .noise import estimate_noise
from .shifts import Prior

MAX_POINTS = 10_000_000

# The prior is fitted on this many grids, evenly spaced; more change the error by under 1%.
_FITTING_GRIDS = 128
_MOST_ROUNDS = 30
_TOLERANCE = 0.02
# Each level starts from these, and keeps a fraction of an imaginary block's worth of them.
_SPLIT_GUESS, _VARIANCE_GUESS = 0.5, 10.0
_IMAGINARY_BLOCKS = 0.4
# Below this a split could not be told from no split.
_LEAST_VARIANCE = 1.0
# Running totals over a wider range, in noise standard deviations, would round the noise away.
_WIDEST_RANGE = 1e9
_STRAY_FACTOR = 1e3
_LARGEST_VALUE = 1e300


@dataclass(frozen=True, eq=False)
class Denoised:
    """A signal's posterior mean and standard deviation, each of shape (n,) and NaN at the gaps."""

    estimate: Floats = field(repr=False)
    sd: Floats = field(repr=False)
    noise_sd: float
    #: Of `noise_sd`: infinite if it was given.
    degrees_of_freedom: float = field(repr=False)

    def band(self, level: float = 0.9) -> Floats:
        """A pointwise credible band for the signal, not for new readings. Shape (n, 2)."""
        require_level(level)
        reach = student_reach(level, self.degrees_of_freedom) * self.sd
        return np.column_stack([self.estimate - reach, self.estimate + reach])


def denoise(y: ArrayLike, noise_sd: float | None = None) -> Denoised:
    """Estimate the signal beneath evenly spaced readings with independent noise of constant variance.

    The length is free, and no random numbers are used. Gaps (NaN) are closed up for the fit and stay gaps.
    """
    signal = as_signal(y)
    observed = ~np.isnan(signal)
    values = signal[observed]
    if not 1 <= len(values) <= MAX_POINTS:
        remedy = "denoise it in pieces" if len(values) else "pass at least one number"
        raise ValueError(
            f"the signal has {len(values):,} values, and 1 to {MAX_POINTS:,} are allowed; {remedy}"
        )
    if np.abs(values).max() > _LARGEST_VALUE:
        raise ValueError(
            f"the signal exceeds {_LARGEST_VALUE:g}; rescale it, or blank any missing-value codes"
        )
    if noise_sd is None:
        noise_sd, degrees_of_freedom = estimate_noise(values)
    else:
        require_between("noise_sd", noise_sd, 0, _LARGEST_VALUE)
        degrees_of_freedom = math.inf

    estimate, sd = signal.copy(), np.where(observed, float(noise_sd), np.nan)
    centre = np.median(values)
    distances = np.abs(values - centre)
    if distances.max() / _WIDEST_RANGE < noise_sd:
        mean, variance = interruptibly(2000 * len(values), average_over_shifts, (values - centre) / noise_sd)
        estimate[observed], sd[observed] = centre + noise_sd * mean, noise_sd * np.sqrt(variance)
    elif noise_sd > 0:
        _refuse_strays(signal, distances, noise_sd)
    return Denoised(estimate, sd, float(noise_sd), degrees_of_freedom)


def _refuse_strays(signal: Floats, distances: Floats, noise_sd: float) -> None:
    """A signal that dwarfs its noise is left as it is, unless a few wild values are all that dwarfs it."""
    is_far = distances / _WIDEST_RANGE >= noise_sd
    if distances[is_far].min() / _STRAY_FACTOR > distances[~is_far].max(initial=0) and not is_far.all():
        worst = int(np.flatnonzero(~np.isnan(signal))[distances.argmax()])
        raise ValueError(
            f"value number {worst + 1}, {signal[worst]:g}, lies over {_WIDEST_RANGE:g} noise standard "
            "deviations from the median; if it is a code for a missing value, blank it"
        )


def average_over_shifts(y: Floats, prior: Prior | None = None) -> tuple[Floats, Floats]:
    """The mean and variance of the signal, over trees and shifts, for noise of variance 1."""
    n = len(y)
    n_levels = max((n - 1).bit_length(), 1)
    sums = np.concatenate([[0.0], np.cumsum(y)])
    if prior is None:
        prior = fit_prior(sums, n_levels)
    blocks = shifts.lay_out_blocks(n, n_levels, spacing=1)
    splits = np.empty(blocks.firsts[-1], np.float32)
    shifts.fill_squared_scores(sums, blocks, splits)
    shifts.scores_to_splits(blocks, prior, splits, *np.empty((2, n + (1 << n_levels))))
    return average_heights(sums, blocks, prior, splits)


def fit_prior(sums: Floats, n_levels: int) -> Prior:
    """Each level's split probability and coefficient variance, by EM on the grids' mean log evidence."""
    spacing = max((1 << n_levels) // _FITTING_GRIDS, 1)
    # Starting a third of the way in keeps these grids off the round numbers where made-up signals jump.
    sums = sums[spacing // 3 :]
    blocks = shifts.lay_out_blocks(len(sums) - 1, n_levels, spacing)
    squares, splits = np.empty((2, blocks.firsts[-1]), np.float32)
    one_level, another_level = np.empty((2, np.diff(blocks.firsts).max()))
    counts = np.empty((3, n_levels))
    shifts.fill_squared_scores(sums, blocks, squares)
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
