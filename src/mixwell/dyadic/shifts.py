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

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined

PerBlock = NDArray[np.float32]  # There are n log n blocks, so these arrays set the memory in use.

# Past three standard deviations a split's score is given a power-law tail, so that one huge jump is neither
# shrunk nor allowed to set the prior of its level. Such a split is near certain with either tail.
TAIL_SQUARE = 9.0


class Blocks(NamedTuple):
    """The blocks of all grids whose shift is a multiple of some spacing, level after level in one list."""

    strides: NDArray[np.int64]  # (level,) the distance between the starts of neighbouring blocks
    firsts: NDArray[np.int64]  # (level + 1,) where each level begins in the list


class Prior(NamedTuple):
    split: Floats  # (level,) the probability that a block splits
    variance: Floats  # (level,) the variance of the coefficient it then has, over that of the noise


class Noise(NamedTuple):
    """How the noise departs from independence with variance 1."""

    levels: Floats  # (level + 1,) the variance of each level's scores, and last of the top blocks' means
    totals: Floats  # running totals from 0 of each reading's variance; empty if they are all 1
    least_total: float  # added to a block's total, since readings that happen to agree still have noise


def independent_noise(n: int) -> Noise:
    return Noise(np.ones(max((n - 1).bit_length(), 1) + 1), np.empty(0), 0.0)


@inlined
def local_variance(noise: Noise, low: int, high: int) -> float:
    return (noise.totals[high] - noise.totals[low] + noise.least_total) / (high - low)


def lay_out_blocks(n: int, n_levels: int, spacing: int) -> Blocks:
    widths = 2 << np.arange(n_levels, dtype=np.int64)
    strides = np.minimum(widths, spacing)
    return Blocks(strides, np.concatenate([[0], np.cumsum((n + widths - 1) // strides)]))


@entry_point
def fill_squared_scores(sums: Floats, noise: Noise, blocks: Blocks, squares: PerBlock) -> None:
    """Each block's squared Haar score. A block with an empty half has none, and gets NaN."""
    n = len(sums) - 1
    for level in range(len(blocks.strides)):
        half, stride, variance = 1 << level, blocks.strides[level], noise.levels[level]
        row = squares[blocks.firsts[level] : blocks.firsts[level + 1]]
        for k in range(len(row)):
            end = (k + 1) * stride
            low, middle, high = max(end - 2 * half, 0), min(max(end - half, 0), n), min(max(end, 0), n)
            n_left, n_right = float(middle - low), float(high - middle)
            contrast = (sums[middle] - sums[low]) * n_right - (sums[high] - sums[middle]) * n_left
            row[k] = contrast * contrast / (n_left * n_right * (n_left + n_right) * variance)
        for k in range(len(row) if len(noise.totals) else 0):
            end = (k + 1) * stride
            row[k] /= local_variance(noise, max(end - 2 * half, 0), min(end, n))


@inlined
def _child_rule(blocks: Blocks, level: int) -> tuple[int, int, int]:
    """Block `k` has the halves `step * k - lag` and `step * k - lag + apart` in the level below."""
    half, stride = 1 << level, blocks.strides[level]
    return (2, 0, 1) if stride > half else (1, half // stride, half // stride)


@inlined
def _exp(x: float) -> float:
    """Unlike the library's, this vectorises. It has 7 digits up to 25, past which any split is certain."""
    t = x / 1024
    return (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24))))) ** 1024


@inlined
def _multiply(products: Floats, factors: Floats) -> None:
    for k in range(len(factors)):
        products[k] *= factors[k]


@entry_point
def scores_to_splits(blocks: Blocks, prior: Prior, values: PerBlock, below: Floats, above: Floats) -> None:
    """Go up the levels, replacing each squared score by the probability that its block splits if reached.

    `below` and `above` are workspace for one level's Bayes factors. These are multiplied as they are, which
    saves a logarithm per block; one that overflows makes the split certain, as it should be.
    """
    n_below = 0
    for level in range(len(blocks.strides)):
        row = values[blocks.firsts[level] : blocks.firsts[level + 1]]
        step, lag, apart = _child_rule(blocks, level)
        above[: len(row)] = 1.0
        _multiply(above[lag:], below[:n_below:step])
        _multiply(above, below[apart - lag : n_below : step])
        split, variance = prior.split[level], prior.variance[level]
        scale, rate = split / math.sqrt(1 + variance), variance / (1 + variance) / 2
        for k in range(len(row)):
            has_score = not math.isnan(row[k])
            factor = 1 - split + scale * _exp(rate * row[k]) * above[k]
            above[k] = factor if has_score else above[k]
            row[k] = 1 - (1 - split) / factor if has_score else 1.0
        below, above, n_below = above, below, len(row)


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
        step, lag, apart = _child_rule(blocks, level)
        tail = TAIL_SQUARE * (1 + prior.variance[level])
        reach_below[:n_below] = 0.0
        n_reached, n_split, sum_of_squares = 0.0, 0.0, 0.0
        for k in range(blocks.firsts[level + 1] - first):
            left, split = step * k - lag, reach[k] * splits[first + k]
            if 0 <= left < n_below:
                reach_below[left] += split
            if left + apart < n_below:
                reach_below[left + apart] += split
            if not math.isnan(squares[first + k]):
                n_reached += reach[k]
                n_split += split
                sum_of_squares += split * min(squares[first + k], tail)
        counts[0, level], counts[1, level], counts[2, level] = n_reached, n_split, sum_of_squares
        reach, reach_below = reach_below, reach
