"""Draws and their gradients, checked and put in the units in which the Stein kernel measures distance."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_choice
from mixwell.diagnostics.matrices import cholesky, differs_from_last

# The gradient of the log density: its value at every draw, or a function of one draw.
type Gradient = ArrayLike | Callable[[Floats], ArrayLike]
type Scale = ArrayLike | Literal["spread", "median", "covariance"]

# Sums of products of two such numbers stay within doubles.
_LARGEST = 1e140
_POINTS_FOR_MEDIAN = 1000


class DivergedError(ValueError):
    """Draws or gradients that are NaN, infinite or too large to square."""


class Points(NamedTuple):
    """Pooled draws. A run of equal draws, such as a rejection leaves, is held once."""

    positions: Floats  # (point, dimension)
    gradients: Floats  # (point, dimension)
    firsts: NDArray[np.int64]  # where each run begins among the pooled draws
    counts: NDArray[np.int64]  # its length
    shape: tuple[int, ...]  # (draw,) or (chain, draw), as the draws were given

    def spread(self, values: Floats) -> Floats:
        """The mean absolute deviation over all draws, for each column of `values`."""
        shares = self.counts / self.counts.sum()
        deviations = values - values[0]  # so that a constant column gives exactly zero
        deviations -= shares @ deviations
        return shares @ np.abs(deviations, out=deviations)


def as_points(draws: ArrayLike, gradient: Gradient) -> Points:
    values = _real_array(draws, "draws")
    if not 1 <= values.ndim <= 3 or values.size == 0:
        raise ValueError(
            f"Draws must have shape (draw,), (draw, dimension) or (chain, draw, dimension), not {values.shape}."
        )
    shape = values.shape[: max(values.ndim - 1, 1)]
    positions = values.reshape(int(np.prod(shape)), -1)
    _require_moderate(positions, "draws", "Remove those at which the sampler diverged.")
    is_new = differs_from_last(positions)
    if callable(gradient):
        gradients = _evaluate(gradient, positions[is_new])
    else:
        gradients = _real_array(gradient, "gradients")
        if gradients.shape != values.shape:
            raise ValueError(
                f"The gradients have shape {gradients.shape}, but the draws {values.shape}. "
                "Give the gradient of the log density at every draw, or a function that returns it."
            )
        gradients = gradients.reshape(positions.shape)
        is_new |= differs_from_last(gradients)
        gradients = gradients[is_new]
    _require_moderate(gradients, "gradients", "Check that every draw lies inside the support.")
    firsts = np.flatnonzero(is_new)
    return Points(positions[firsts], gradients, firsts, np.diff(firsts, append=len(positions)), shape)


def rescaled(points: Points, scale: Scale) -> tuple[Floats, Floats]:
    """The positions and gradients after the change of variable that makes `scale` the unit."""
    lengths = _measured(points, scale) if isinstance(scale, str) else _real_array(scale, "scale")
    n_dimensions = points.positions.shape[1]
    if lengths.shape == (n_dimensions, n_dimensions):
        if (factor := cholesky(lengths)) is None:
            raise ValueError("The covariance is not symmetric and positive definite. Use scale='spread'.")
        positions, gradients = points.positions @ np.linalg.inv(factor).T, points.gradients @ factor
    elif lengths.shape in ((), (n_dimensions,)) and np.all((lengths > 0) & (lengths < np.inf)):
        positions, gradients = points.positions / lengths, points.gradients * lengths
    else:
        raise ValueError(
            f"The scale must be a positive length, one for each of the {n_dimensions} dimensions, "
            "or a covariance matrix."
        )
    for values in (positions, gradients):
        _require_moderate(values, "scaled values", "Choose a scale nearer to the spread of the draws.")
    return positions, gradients


def _measured(points: Points, rule: str) -> Floats:
    require_choice("A named scale", rule, ("spread", "median", "covariance"))
    spread = points.spread(points.positions)
    if not spread.all():
        raise ValueError(
            f"Dimension {spread.argmin()} is the same in every draw, so it has no scale. Drop it, or give scale."
        )
    if rule == "covariance":
        return np.atleast_2d(np.cov(points.positions, rowvar=False, fweights=points.counts))
    return spread * _median_distance(points, spread) if rule == "median" else spread


def _median_distance(points: Points, spread: Floats) -> float:
    from scipy.spatial.distance import pdist  # slow to import

    n_draws = int(points.counts.sum())
    evenly = np.linspace(0, n_draws - 1, min(n_draws, _POINTS_FOR_MEDIAN)).astype(int)
    some = points.positions[np.searchsorted(points.firsts, evenly, side="right") - 1]
    if (median := float(np.median(pdist(some / spread)))) == 0:
        raise ValueError("Most draws are the same, so their median distance is 0. Use scale='spread'.")
    return median


def _evaluate(gradient: Callable[[Floats], ArrayLike], positions: Floats) -> Floats:
    gradients = np.empty_like(positions)
    for row, position in enumerate(positions):
        value = np.atleast_1d(gradient(position))
        if value.shape != position.shape:
            raise ValueError(
                f"The gradient has shape {value.shape} at a draw of shape {position.shape}. "
                "It must return one derivative of the log density for each dimension."
            )
        gradients[row] = value
    return gradients


def _real_array(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values).astype(np.float64, casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise ValueError(f"The {name} must be a rectangular array of real numbers.") from None


def _require_moderate(values: Floats, name: str, remedy: str) -> None:
    if not (values.min() > -_LARGEST and values.max() < _LARGEST):
        raise DivergedError(f"Some {name} are NaN, infinite or beyond {_LARGEST:.0e}. {remedy}")
