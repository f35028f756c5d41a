"""The tree posterior for every shift of the dyadic grid at once, in time `n log n`.

Shifted grids share their blocks: a block of a given width and start has the same halves, and so the same
subtree posterior, in every grid that contains it. Blocks that overhang an end of the signal are cut short,
and compare the means of what remains of their halves, so no padding or wrapping is needed.

The signal enters as `sums`, its running totals from 0, in units of the noise. Levels run from blocks of
width 2 upwards. Each grid starts from blocks at least as wide as the signal, whose means have a flat prior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined

Floats = NDArray[np.float64]
PerBlock = NDArray[np.float32]  # There are n log n blocks, so these arrays set the memory in use.

# Past three standard deviations a split's score is given a power-law tail, so that one huge jump is neither
# shrunk nor allowed to set the prior of its level. Such a split is near certain with either tail.
_TAIL_SQUARE = 9.0


class Blocks(NamedTuple):
    """The blocks of all grids whose shift is a multiple of some spacing, level after level in one list."""

    strides: NDArray[np.int64]  # (level,) the distance between the starts of neighbouring blocks
    firsts: NDArray[np.int64]  # (level + 1,) where each level begins in the list


class Prior(NamedTuple):
    split: Floats  # (level,) the probability that a block splits
    variance: Floats  # (level,) the variance of the coefficient it then has, over that of the noise


def lay_out_blocks(n: int, n_levels: int, spacing: int) -> Blocks:
    widths = 2 << np.arange(n_levels, dtype=np.int64)
    strides = np.minimum(widths, spacing)
    return Blocks(strides, np.concatenate([[0], np.cumsum((n + widths - 1) // strides)]))


@inlined
def _compare_halves(sums: Floats, start: int, half: int) -> tuple[float, float, float]:
    """The left half's share of a block, the halves' difference in mean, and that difference's precision."""
    n = len(sums) - 1
    if start >= 0 and start + 2 * half <= n:
        return 0.5, (2 * sums[start + half] - sums[start] - sums[start + 2 * half]) * (1 / half), half / 2
    low, middle, high = max(start, 0), start + half, min(start + 2 * half, n)
    if middle <= low or middle >= high:
        return 0.0, 0.0, 0.0
    left_share = (middle - low) / (high - low)
    difference = (sums[middle] - sums[low]) / (middle - low) - (sums[high] - sums[middle]) / (high - middle)
    return left_share, difference, left_share * (high - middle)


@entry_point
def fill_squared_scores(sums: Floats, blocks: Blocks, squares: PerBlock) -> None:
    """A block with an empty half has no score, and gets NaN."""
    for level in range(len(blocks.strides)):
        half, stride, first = 1 << level, blocks.strides[level], blocks.firsts[level]
        for k in range(blocks.firsts[level + 1] - first):
            _, difference, precision = _compare_halves(sums, (k + 1) * stride - 2 * half, half)
            squares[first + k] = difference * difference * precision if precision else math.nan


@inlined
def _child_rule(blocks: Blocks, level: int) -> tuple[int, int, int]:
    """Block `k` has the halves `step * k - lag` and `step * k - lag + gap` in the level below."""
    half, stride = 1 << level, blocks.strides[level]
    return (2, 0, 1) if stride > half else (1, half // stride, half // stride)


@entry_point
def fill_split_probabilities(
    blocks: Blocks, prior: Prior, squares: PerBlock, splits: PerBlock, below: Floats, above: Floats
) -> None:
    """Go up the levels. `splits` may be `squares`; `below` and `above` are workspace for one level each.

    Bayes factors are multiplied as they are, which saves a logarithm per block. One that overflows makes
    the split certain, as it should be.
    """
    n_below = 0
    for level in range(len(blocks.strides)):
        first, n_blocks = blocks.firsts[level], blocks.firsts[level + 1] - blocks.firsts[level]
        step, lag, gap = _child_rule(blocks, level)
        split, variance = prior.split[level], prior.variance[level]
        scale, rate = split / math.sqrt(1 + variance), variance / (1 + variance) / 2
        for k in range(n_blocks):
            left, square = step * k - lag, squares[first + k]
            factor = below[left] if 0 <= left < n_below else 1.0
            factor *= below[left + gap] if left + gap < n_below else 1.0
            if math.isnan(square):
                above[k], splits[first + k] = factor, 1.0
            else:
                above[k] = 1 - split + scale * math.exp(min(rate * square, 700.0)) * factor
                splits[first + k] = 1 - (1 - split) / above[k]
        below, above, n_below = above, below, n_blocks


@entry_point
def count_splits(
    blocks: Blocks,
    prior: Prior,
    squares: PerBlock,
    splits: PerBlock,
    reach: Floats,
    reach_below: Floats,
    counts: Floats,
) -> None:
    """Go down the levels, and fill the rows of `counts` with three expectations for each, in one grid:
    the blocks that could split, those that do, and the sum of the squared scores of those that do.
    """
    top = len(blocks.strides) - 1
    reach[:] = blocks.strides[top] / (2 << top)
    for level in range(top, -1, -1):
        first = blocks.firsts[level]
        n_below = first - blocks.firsts[level - 1] if level else 0
        step, lag, gap = _child_rule(blocks, level)
        tail = _TAIL_SQUARE * (1 + prior.variance[level])
        reach_below[:n_below] = 0.0
        n_reached, n_split, sum_of_squares = 0.0, 0.0, 0.0
        for k in range(blocks.firsts[level + 1] - first):
            left, split = step * k - lag, reach[k] * splits[first + k]
            if 0 <= left < n_below:
                reach_below[left] += split
            if left + gap < n_below:
                reach_below[left + gap] += split
            if not math.isnan(squares[first + k]):
                n_reached += reach[k]
                n_split += split
                sum_of_squares += split * min(squares[first + k], tail)
        counts[0, level], counts[1, level], counts[2, level] = n_reached, n_split, sum_of_squares
        reach, reach_below = reach_below, reach


class Heights(NamedTuple):
    """For each block of one level, the law of the height that it inherits, over all grids that contain it."""

    mean: Floats
    variance: Floats
    reach: Floats  # the probability that all the block's ancestors split
    covariance: Floats  # between the height and that event


@entry_point
def average_heights(sums: Floats, blocks: Blocks, prior: Prior, splits: PerBlock, heights: Heights) -> None:
    """Go down the levels of blocks with spacing 1. The first `n` heights end as those of the points."""
    n, width = len(sums) - 1, 1 << len(blocks.strides)
    for k in range(n + width - 1):
        low, high = max(k + 1 - width, 0), min(k + 1, n)
        heights.mean[k], heights.variance[k] = (sums[high] - sums[low]) / (high - low), 1 / (high - low)
        heights.reach[k], heights.covariance[k] = 1.0, 0.0
    for level in range(len(blocks.strides) - 1, -1, -1):
        half, first = 1 << level, blocks.firsts[level]
        shrinkage = prior.variance[level] / (1 + prior.variance[level])
        for k in range(n + half - 1):
            # In half the grids this block is the left of its parent, and in the rest the right.
            a = _inherit(sums, heights, k + half, half, splits[first + k + half], shrinkage, 1.0)
            b = _inherit(sums, heights, k, half, splits[first + k], shrinkage, 0.0)
            spread = (a[0] - b[0]) / 2
            heights.mean[k] = (a[0] + b[0]) / 2
            heights.variance[k] = (a[1] + b[1]) / 2 + spread * spread
            heights.reach[k] = (a[2] + b[2]) / 2
            heights.covariance[k] = (a[3] + b[3]) / 2 + spread * (a[2] - b[2]) / 2


@inlined
def _inherit(
    sums: Floats, heights: Heights, parent: int, half: int, split: float, shrinkage: float, is_left: float
) -> tuple[float, float, float, float]:
    """The fields of `Heights` for one half of a block."""
    left_share, difference, precision = _compare_halves(sums, parent + 1 - 2 * half, half)
    square = difference * difference * precision
    if square * (1 - shrinkage) > _TAIL_SQUARE:
        shrinkage = 1 - _TAIL_SQUARE / square
    loading = is_left - left_share
    step = shrinkage * difference * loading
    step_variance = shrinkage * loading * loading / precision if precision else 0.0
    reach, covariance = heights.reach[parent] * split, heights.covariance[parent] * split
    doubt = reach * (1 - reach) * step
    variance = heights.variance[parent] + (2 * covariance + doubt) * step + reach * step_variance
    return heights.mean[parent] + reach * step, variance, reach, covariance + doubt
