"""Moves that follow the target's form: one coordinate changes, and the others are carried along with it.

In a funnel they stretch, which does for a centred hierarchical model what non-centring would. On a curved
ridge they follow a parabola. Each is a generalised Gibbs move (Liu and
Sabatti 2000) under a one-parameter group, so it is exact however badly warm-up has fitted the form.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.samplers.target import Point, Target, metropolis, portable

_MOST_FUNNELS, _MOST_BENDS = 4, 2
# Of the variance, in some direction, that a straight ridge leaves.
_LEAST_EXPLAINED = 0.4
# Each funnel gets a second move, fitted to its narrowest draws: one in this many.
_DEPTH = 4
_FEWEST_ROWS = 100
_LEAST_CORRELATION = 0.25
# A coordinate of one sign that spans this ratio is taken for a scale, and not for the log of one.
_SCALE_RATIO = 10.0
# A step is between these multiples of the sd of the log scale, and log-uniform.
_SHORTEST, _LONGEST = 0.15, 2.5
# The rows of a funnel's vectors.
_CENTRE, _RATES, _SHIFT, _BEND, _GAUGE = range(5)


class Funnels(NamedTuple):  # compiled by numba
    """A step t multiplies the components of `position - centre` by exp(t rates), and adds t shift.

    On a ridge it also adds bend times the change in u^2, where u = gauge . (position - centre) grows by t.
    """

    vectors: Floats  # (funnel, centre | rates | shift | bend | gauge, coordinate)
    bases: Floats  # (funnel, to components | from components, coordinate, coordinate)
    count: Record  # how many are in use


def new_funnels(dimension: int) -> Funnels:
    most = 2 * _MOST_FUNNELS + _MOST_BENDS
    return Funnels(np.zeros((most, 5, dimension)), np.zeros((most, 2, dimension, dimension)), record(n=0))


@portable
def dilate(funnels: Funnels, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
    which = int(rng.random() * funnels.count["n"])
    vectors, bases = funnels.vectors[which], funnels.bases[which]
    size = _SHORTEST * math.exp(math.log(_LONGEST / _SHORTEST) * rng.random())
    step = size if rng.random() < 0.5 else -size
    offset = point.position - vectors[_CENTRE]
    growth = bases[1].dot(bases[0].dot(offset) * np.expm1(step * vectors[_RATES]))
    bend = step * (2.0 * vectors[_GAUGE].dot(offset) + step) * vectors[_BEND]
    candidate = point.position + growth + step * vectors[_SHIFT] + bend
    return metropolis(target, point, candidate, _log_jacobian(vectors[_RATES], step), rng)


@portable
def _log_jacobian(rates: Floats, step: float) -> float:
    return step * rates.sum()


def fit_funnels(funnels: Funnels, positions: Floats) -> None:
    """Add a move for each coordinate that scales or bends the others, in (draw, coordinate)."""
    n_rows, dimension = positions.shape
    if n_rows < max(_FEWEST_ROWS, 10 * dimension) or not np.ptp(positions, axis=0).all():
        return
    sizes = np.abs(positions)
    is_scale = (np.ptp(np.sign(positions), axis=0) == 0) & (sizes.max(0) > _SCALE_RATIO * sizes.min(0))
    drivers = np.where(is_scale, np.log(sizes), positions)
    try:
        standard = _standardised(positions)
        white = standard @ _whitener(standard)
        _add_bends(funnels, positions, standard, white)
        links = _links(standard, white, _standardised(drivers))
        for axis in np.argsort(-np.abs(links))[:_MOST_FUNNELS]:
            if abs(links[axis]) > max(_LEAST_CORRELATION, 0.5 * np.abs(links).max()):
                widening = math.copysign(1.0, links[axis])
                _add_funnel(funnels, positions, axis, drivers[:, axis], widening, is_scale[axis])
    except np.linalg.LinAlgError:
        return  # the chain has yet to move in some direction


def _standardised(rows: Floats) -> Floats:
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


def _whitener(rows: Floats) -> Floats:
    """A matrix W such that `rows @ W` has unit covariance."""
    root = np.linalg.cholesky(np.atleast_2d(np.cov(rows.T, bias=True)))
    return np.asarray(np.linalg.inv(root).T, float)


def _links(standard: Floats, white: Floats, drivers: Floats) -> Floats:
    """Each driver's correlation with the log Mahalanobis distance of the other coordinates, given it."""
    distances = np.sum(white**2, axis=1, keepdims=True) - standard**2
    return np.nan_to_num(np.mean(drivers * _standardised(np.log(np.maximum(distances, 1e-12))), axis=0))


def _add_bends(funnels: Funnels, positions: Floats, standard: Floats, white: Floats) -> None:
    """Where a coordinate's square is well predicted by the others, they lie on a parabola in it."""
    curved = _standardised(standard**2 - standard * np.mean(standard**3, axis=0))
    explained = np.nan_to_num(np.sum((white.T @ curved / len(white)) ** 2, axis=0))
    for axis in np.argsort(-explained)[:_MOST_BENDS]:
        if explained[axis] > _LEAST_EXPLAINED:
            vectors, centre, sd = (
                funnels.vectors[funnels.count["n"]],
                positions.mean(0),
                positions[:, axis].std(),
            )
            fitted = np.linalg.lstsq(np.vander(standard[:, axis], 3), positions - centre)[0]
            vectors[:], funnels.bases[funnels.count["n"]] = 0.0, 0.0
            vectors[_CENTRE], vectors[_BEND], vectors[_SHIFT] = centre, fitted[0], fitted[1]
            # Exactly so, or a step back would not undo a step.
            vectors[_BEND, axis], vectors[_SHIFT, axis], vectors[_GAUGE, axis] = 0.0, sd, 1 / sd
            funnels.count["n"] += 1


def _add_funnel(
    funnels: Funnels, positions: Floats, axis: int, driver: Floats, widening: float, is_scale: bool
) -> None:
    """The components are those that are uncorrelated both in the neck and beyond it."""
    # The mouth is left out: there the data, and not the scale, often set the spread.
    order = np.argsort(widening * driver)[: int(0.7 * len(driver))]
    others, n_neck = np.arange(positions.shape[1]) != axis, len(order) // 3
    rows, units, spread = positions[order][:, others], positions.std(axis=0)[others], driver.std()
    centre = rows[:n_neck].mean(axis=0)
    rows, levels = (rows - centre) / units, (driver[order] - driver[order].mean()) / spread
    whitener = _whitener(rows[:n_neck])
    beyond = rows[n_neck:] @ whitener
    basis = whitener @ np.linalg.eigh(beyond.T @ beyond)[1]
    rates = levels @ np.log(np.abs(rows @ basis)) / (levels @ levels)
    shrinks = widening * rates > 0.5 * np.max(widening * rates)
    for n_rows in (len(rows), len(rows) // _DEPTH) if shrinks.any() else ():
        offset = _sharpen(basis, rates, shrinks, rows[:n_rows], levels[:n_rows], is_deep=n_rows < len(rows))
        vectors, bases = funnels.vectors[funnels.count["n"]], funnels.bases[funnels.count["n"]]
        vectors[:], bases[:] = 0.0, np.eye(len(others))
        vectors[_CENTRE, others], vectors[_RATES, others] = centre + units * offset, rates
        vectors[_RATES if is_scale else _SHIFT, axis] = spread
        block = np.ix_(others, others)
        bases[0][block], bases[1][block] = basis.T / units, (np.linalg.inv(basis) * units).T
        if np.isfinite(vectors).all() and np.isfinite(bases).all():
            funnels.count["n"] += 1


def _sharpen(
    basis: Floats, rates: Floats, shrinks: NDArray[np.bool_], rows: Floats, levels: Floats, is_deep: bool
) -> Floats:
    """Refit the basis and the rates in place, and return the point on which the funnel closes.

    Deep in the neck, the components that shrink must hold no trace of those that do not. That is regressed
    out, by least squares weighted for the narrowness of each draw's place.
    """
    levels, design = levels - levels.mean(), np.column_stack([np.ones(len(rows)), rows @ basis[:, ~shrinks]])
    for _ in range(1 + is_deep):
        # LAPACK prints a complaint if it meets NaN, as it would when the chain has stood still.
        weights = np.exp(np.nan_to_num(-np.median(rates[shrinks]) * levels).clip(-30, 30))[:, None]
        fitted = np.linalg.lstsq(weights * design, weights * (rows @ basis[:, shrinks]))[0]
        residuals = rows @ basis[:, shrinks] - design @ fitted
        slopes = levels @ np.log(np.abs(residuals)) / (levels @ levels)
        # Where the data no longer count, they all shrink alike; and there are too few draws to fit each.
        rates[shrinks] = slopes.mean() if is_deep else slopes
    if is_deep:
        rates[~shrinks] = 0.0
    basis[:, shrinks] -= basis[:, ~shrinks] @ fitted[1:]
    return fitted[0] @ np.linalg.inv(basis)[shrinks]
