"""The signal's posterior mean and variance over all trees and shifts, by one pass down the levels."""

from typing import NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.arrays import copy

from .shifts import TAIL_SQUARE, Blocks, Noise, PerBlock, Prior, local_variance

# Few enough to stay in the fastest cache.
_SCRATCH_BLOCKS = 264


class Heights(NamedTuple):
    """For each block of one level, the law of the height that it inherits, over all grids that contain it."""

    mean: Floats
    variance: Floats
    reach: Floats  # the probability that all the block's ancestors split
    covariance: Floats  # between the height and that event
    data_mean: Floats  # of the block's own points
    data_variance: Floats  # of that mean, under independent noise of variance 1
    noise: Floats  # the factor on the variance of the step to this block


def average_heights(
    sums: Floats, noise: Noise, blocks: Blocks, prior: Prior, splits: PerBlock
) -> tuple[Floats, Floats]:
    """The mean and variance at each point. The blocks must have spacing 1."""
    n = len(sums) - 1
    heights = Heights(*np.empty((len(Heights._fields), n + (1 << len(blocks.strides)))))
    _descend(sums, noise, blocks, prior, splits, heights, Heights(*np.empty((len(heights), _SCRATCH_BLOCKS))))
    return heights.mean[:n], heights.variance[:n]


@entry_point
def _descend(
    sums: Floats,
    noise: Noise,
    blocks: Blocks,
    prior: Prior,
    splits: PerBlock,
    heights: Heights,
    scratch: Heights,
) -> None:
    """Overwrite `heights` with each level in turn, ending with the single points."""
    n, n_levels = len(sums) - 1, len(blocks.strides)
    n_top = n + (1 << n_levels) - 1
    _fill_data_means(sums, noise, n_levels, 0, n_top, heights)
    for k in range(n_top):
        heights.mean[k], heights.variance[k] = (
            heights.data_mean[k],
            heights.data_variance[k] * heights.noise[k],
        )
        heights.reach[k], heights.covariance[k] = 1.0, 0.0
    for level in range(n_levels - 1, -1, -1):
        half, row = 1 << level, splits[blocks.firsts[level] :]
        shrinkage = prior.variance[level] / (1 + prior.variance[level])
        # In half the grids block k is the right of parent k, and in the rest the left of parent k + half.
        # Children pass through `scratch`, because a loop that overwrote its own input would not vectorise.
        for start in range(0, n + half - 1, len(scratch.mean)):
            size = min(len(scratch.mean), n + half - 1 - start)
            _fill_data_means(sums, noise, level, start, size, scratch)
            parents = _from(heights, start), _from(heights, start + half)
            _merge_parents(parents, (row[start:], row[start + half :]), shrinkage, scratch, size)
            for field in range(len(scratch) - 1):  # no child reads its parent's noise
                copy(scratch[field], heights[field][start : start + size])


@inlined
def _from(h: Heights, k: int) -> Heights:
    return Heights(
        h.mean[k:],
        h.variance[k:],
        h.reach[k:],
        h.covariance[k:],
        h.data_mean[k:],
        h.data_variance[k:],
        h.noise[k:],
    )


@kernel
def _fill_data_means(sums: Floats, noise: Noise, level: int, start: int, size: int, heights: Heights) -> None:
    width, variance = 1 << level, noise.levels[level]
    for k in range(size):
        end = start + k + 1
        low, high = max(end - width, 0), min(max(end, 0), len(sums) - 1)
        heights.data_variance[k] = share = 1 / (high - low)
        heights.data_mean[k] = (sums[high] - sums[low]) * share
        heights.noise[k] = variance
    for k in range(size if len(noise.totals) else 0):
        end = start + k + 1
        heights.noise[k] *= local_variance(noise, max(end - width, 0), min(end, len(sums) - 1))


@kernel
def _merge_parents(
    parents: tuple[Heights, Heights],
    splits: tuple[PerBlock, PerBlock],
    shrinkage: float,
    children: Heights,
    size: int,
) -> None:
    for k in range(size):
        mean_a, variance_a, reach_a, covariance_a = _inherit(parents[0], children, k, splits[0][k], shrinkage)
        mean_b, variance_b, reach_b, covariance_b = _inherit(parents[1], children, k, splits[1][k], shrinkage)
        spread = (mean_a - mean_b) / 2
        children.mean[k] = (mean_a + mean_b) / 2
        children.variance[k] = (variance_a + variance_b) / 2 + spread * spread
        children.reach[k] = (reach_a + reach_b) / 2
        children.covariance[k] = (covariance_a + covariance_b + spread * (reach_a - reach_b)) / 2


@inlined
def _inherit(
    parents: Heights, children: Heights, k: int, split: float, shrinkage: float
) -> tuple[float, float, float, float]:
    """A child's height is its parent's, plus a step if the parent splits."""
    step = children.data_mean[k] - parents.data_mean[k]
    step_variance = (children.data_variance[k] - parents.data_variance[k]) * children.noise[k]
    shrinkage = max(shrinkage, 1 - TAIL_SQUARE * step_variance / (step * step + 1e-30))
    step *= shrinkage
    reach, covariance = parents.reach[k] * split, parents.covariance[k] * split
    doubt = reach * (1 - reach) * step
    variance = parents.variance[k] + (2 * covariance + doubt) * step + reach * shrinkage * step_variance
    return parents.mean[k] + reach * step, variance, reach, covariance + doubt
