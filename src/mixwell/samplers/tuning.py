"""Warm-up adaptation: a step size that follows the acceptance rate, and a shape that follows the draws."""

import math
from typing import NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.samplers.target import inlined, portable

# Beyond this many dimensions a shape is diagonal: a covariance would cost more to learn than it saves.
MOST_DENSE = 100
_MOST_REMEMBERED_NUMBERS = 2_000_000
_MOST_LOG_SIZE = 100.0
_FURTHEST = 1e100


def new_dial(value: float, goal: float, gain: float = 1.0) -> Record:
    """A positive setting, which `turn` raises while some rate is above `goal`. A gain of 0 fixes it."""
    return record(value=float(value), goal=float(goal), gain=float(gain), n_crossings=0, last_error=0.0)


@portable
def turn(dial: Record, rate: float) -> None:
    """Robbins-Monro with Kesten's rule: the steps shrink only once the errors change sign."""
    error = rate - dial["goal"]
    if error * dial["last_error"] < 0:
        dial["n_crossings"] += 1
    dial["last_error"] = error
    log_value = math.log(dial["value"]) + dial["gain"] * error / (1.0 + dial["n_crossings"]) ** 0.7
    dial["value"] = math.exp(min(max(log_value, -_MOST_LOG_SIZE), _MOST_LOG_SIZE))


def loosen(dial: Record, factor: float) -> None:
    """The shape has changed: rescale the setting, and let it move quickly again."""
    if dial["gain"]:
        dial["value"] *= factor
        dial["n_crossings"] = min(dial["n_crossings"], 5)


class History(NamedTuple):  # compiled by numba
    """A ring of vectors from warm-up, thinned as warm-up grows so that its memory stays fixed."""

    rows: Floats
    times: Floats  # the step at which each row was written
    clock: Record


def new_history(dimension: int) -> History:
    n_rows = max(50, min(max(1000, 40 * dimension), _MOST_REMEMBERED_NUMBERS // dimension))
    return History(np.zeros((n_rows, dimension)), np.zeros(n_rows), record(n_steps=0, n_written=0, stride=1))


@inlined
def copy_into(destination: Floats, source: Floats) -> None:
    np.positive(source, destination)  # a slice assignment takes Numba seconds longer to compile


@portable
def remember(history: History, vector: Floats) -> None:
    clock = history.clock
    clock["n_steps"] += 1
    if clock["n_steps"] % clock["stride"] == 0:
        row = clock["n_written"] % history.times.size
        copy_into(history.rows[row], vector)
        history.times[row] = clock["n_steps"]
        clock["n_written"] += 1


def recent(history: History) -> Floats:
    """A copy of the rows from the later part of warm-up, in order. From now the ring spans such a part."""
    clock, order = history.clock, np.argsort(history.times)
    clock["stride"] = 1 + int(0.6 * clock["n_steps"]) // history.times.size
    return history.rows[order[history.times[order] > 0.4 * clock["n_steps"]]]


class Shape(NamedTuple):  # compiled by numba
    """The target's mean and covariance as warm-up has estimated them, with the positions they come from."""

    mean: Floats
    scales: Floats  # each coordinate's sd
    root: Floats  # times its transpose, the covariance of a dense shape; else empty
    inverse_root: Floats
    history: History


def new_shape(scales: Floats, mean: Floats, dense: bool) -> Shape:
    diagonal = scales if dense else np.empty(0)
    return Shape(mean.copy(), scales.copy(), np.diag(diagonal), np.diag(1 / diagonal), new_history(mean.size))


@portable
def stretch(shape: Shape, standard: Floats) -> Floats:
    """Give a vector of unit covariance the shape's."""
    return shape.root.dot(standard) if shape.root.size else shape.scales * standard


@portable
def stretch_gradient(shape: Shape, gradient: Floats) -> Floats:
    """The gradient with respect to the vector that `stretch` is given."""
    return gradient @ shape.root if shape.root.size else shape.scales * gradient


@portable
def whiten(shape: Shape, position: Floats) -> Floats:
    """The vector that `stretch` would turn into the position's offset from the mean."""
    offset = position - shape.mean
    return shape.inverse_root.dot(offset) if shape.root.size else offset / shape.scales


def require_bounded(*arrays: Floats) -> None:
    if not all(np.all(np.abs(array) < _FURTHEST) for array in arrays):
        raise ValueError("A chain ran off to infinity. Check that the density has a finite integral.")


def refit(shape: Shape, positions: Floats) -> float:
    """Fit the shape to the later part of warm-up. Returns how much a typical direction has grown."""
    dense = shape.root.size > 0
    if len(positions) < 5:
        return 1.0
    shape.mean[:] = positions.mean(axis=0)
    offsets = positions - shape.mean
    white = offsets @ shape.inverse_root.T if dense else offsets / shape.scales
    variances, jumps = np.mean(white**2, axis=0), np.sum(np.diff(white, axis=0) ** 2, axis=0)
    require_bounded(shape.mean, white)
    if not jumps.all():
        variances, typical, trust = np.zeros_like(variances), 0.25, 0.0  # stuck, so the shape is too wide
    else:
        # Few effective draws make a covariance nearly singular, so lean on the previous shape in proportion.
        typical, n_effective = float(np.median(variances)), float(np.median(jumps / variances)) / 2
        trust = n_effective / (n_effective + (shape.mean.size if dense else 5))
    if dense:
        blend = trust * white.T @ white / len(white) + (1 - trust) * typical * np.eye(shape.mean.size)
        values, vectors = np.linalg.eigh(blend)
        sds = np.sqrt(np.maximum(values, (1 - trust) * typical))
        shape.root[:] = shape.root @ (vectors * sds) @ vectors.T
        shape.inverse_root[:] = (vectors / sds) @ vectors.T @ shape.inverse_root
        shape.scales[:] = np.linalg.norm(shape.root, axis=1)
    else:
        shape.scales[:] *= np.sqrt(trust * variances + (1 - trust) * typical)
    return math.sqrt(typical)


def covariance(shape: Shape) -> Floats:
    """A matrix for a dense shape, the variances for a diagonal one."""
    return shape.root @ shape.root.T if shape.root.size else shape.scales**2


def invert(shape: Shape) -> None:
    """Bring the rest of a dense shape into line with its root, whose rows' units would mislead pivoting."""
    shape.scales[:] = np.linalg.norm(shape.root, axis=1)
    shape.inverse_root[:] = np.linalg.inv(shape.root / shape.scales[:, None]) / shape.scales
