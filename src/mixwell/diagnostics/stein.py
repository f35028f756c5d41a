"""The kernel Stein discrepancy: how far draws are from a target that is known only by its gradient."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.diagnostics.stein_points import Gradient, Points, Scale, as_points, rescaled

# Pairs of points times dimensions that one request may take: about a quarter of an hour of one core.
MAX_WORK = 2e12
# A pair's square root and division cost about as much as this many dimensions.
_PAIR_OVERHEAD = 5
_MOST_PICKS = 1_000_000


def stein_discrepancy(
    draws: ArrayLike, gradient: Gradient, *, scale: Scale = 1.0, weights: ArrayLike | None = None
) -> float:
    """The distance of `draws` from the target whose log density has this `gradient`, as a V-statistic.

    `draws` has shape (draw,), (draw, dimension) or (chain, draw, dimension). `gradient` is an array of the
    same shape, or a function of one draw. `weights`, one for each draw, need not sum to 1.

    The kernel is `(1 + r^2)^(-1/2)`, with `r` in units of `scale`: a length, one for each dimension, or a
    covariance matrix. Only discrepancies with the same scale can be compared.
    """
    points = as_points(draws, gradient)
    return discrepancy_of(points, scale, points.counts if weights is None else _pooled(weights, points))


def stein_thin(draws: ArrayLike, gradient: Gradient, n_points: int, *, scale: Scale = "spread") -> Any:
    """Choose `n_points` draws, one by one, each to lower the discrepancy most. A draw may be chosen again.

    `draws[result]` is the choice: the result is an array of positions, or for draws of shape
    (chain, draw, dimension) a pair of arrays. Its first `m` entries are the choice for `n_points=m`.

    `scale` is as in `stein_discrepancy`, or is measured from the draws: "spread" is each dimension's mean
    absolute deviation, "median" multiplies that by the median distance, and "covariance" whitens them.
    """
    from mixwell.diagnostics.stein_kernel import pick_greedily  # Numba loads slowly

    require_count("n_points", n_points, most=_MOST_PICKS)
    points = as_points(draws, gradient)
    _limit_work(points, int(n_points), "Ask for fewer points.")
    picks = points.firsts[pick_greedily(*rescaled(points, scale), n_points)]
    return picks if len(points.shape) == 1 else np.unravel_index(picks, points.shape)


def discrepancy_of(points: Points, scale: Scale, weights: np.ndarray) -> float:
    from mixwell.diagnostics.stein_kernel import mean_over_pairs  # Numba loads slowly

    _limit_work(points, len(weights) // 2, "Keep every k-th draw.")
    return math.sqrt(max(mean_over_pairs(*rescaled(points, scale), weights / weights.sum()), 0))


def _pooled(weights: ArrayLike, points: Points) -> Floats:
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != points.shape:
        raise ValueError(f"The weights have shape {values.shape}. Give one for each draw: {points.shape}.")
    if not (values.min() >= 0 and 0 < values.max() < np.inf):
        raise ValueError("The weights must be finite, none negative and not all zero.")
    return np.add.reduceat(values.ravel() / values.max(), points.firsts)


def _limit_work(points: Points, n_passes: int, remedy: str) -> None:
    n_points, n_dimensions = points.positions.shape
    if n_passes * n_points * (n_dimensions + _PAIR_OVERHEAD) > MAX_WORK:
        raise ValueError(
            f"This would compare {n_passes * n_points:.1e} pairs of {n_dimensions}-dimensional draws, "
            f"which takes too long. {remedy}"
        )
