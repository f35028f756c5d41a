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
    """The kernel Stein discrepancy of draws from a target, as the square root of a V-statistic.

    Parameters
    ----------
    draws : array-like of shape (draw,), (draw, dimension) or (chain, draw, dimension)
        Chains are pooled.
    gradient : array-like or callable
        The gradient of the target's log density: an array shaped like `draws`, or a function of one draw.
    scale : float, array-like or str, default 1.0
        The unit of `r` in the base kernel ``(1 + r^2)^(-1/2)``: a length, one for each dimension, a covariance
        matrix, or one of the rules of `stein_thin`.
    weights : array-like, optional
        One for each draw. They need not sum to 1.

    Returns
    -------
    float
        Lower is better. Only discrepancies with the same scale can be compared.
    """
    points = as_points(draws, gradient)
    return discrepancy_of(points, scale, points.counts if weights is None else _pooled(weights, points))


def stein_thin(draws: ArrayLike, gradient: Gradient, n_points: int, *, scale: Scale = "spread") -> Any:
    """Choose draws one by one, each to lower the kernel Stein discrepancy most.

    Parameters
    ----------
    draws : array-like of shape (draw,), (draw, dimension) or (chain, draw, dimension)
        Chains are pooled.
    gradient : array-like or callable
        The gradient of the target's log density: an array shaped like `draws`, or a function of one draw.
    n_points : int
        How many to choose. A draw may be chosen again.
    scale : {"spread", "median", "covariance"}, float or array-like, default "spread"
        "spread" is each dimension's mean absolute deviation, "median" multiplies that by the median distance,
        and "covariance" whitens the draws. Numbers are as in `stein_discrepancy`.

    Returns
    -------
    ndarray or tuple of ndarray
        An index such that ``draws[index]`` is the choice: positions, or for draws of shape
        (chain, draw, dimension) a pair of arrays. Its first `m` entries are the choice for ``n_points=m``.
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
