"""The density that a kernel samples, and the one Metropolis test that every kernel shares."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import register_jitable

from mixwell.aliases import Floats
from mixwell.compiling import OPTIONS
from mixwell.compiling.arrays import Record, record
from mixwell.compiling.callbacks import call


def portable[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that runs as plain Python, and is compiled into any compiled loop that calls it."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """`portable`, for the path of every step, where Numba's reference counts would cost more than the work."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


class Density(NamedTuple):
    """A user's functions, each called with a position and then `args`."""

    log_density: Callable[..., float]
    gradient: Callable[..., Floats] | None
    args: tuple[Any, ...]


class Target(NamedTuple):
    """The law proportional to density^beta * reference^(1 - beta). Only tempering changes those two."""

    density: Density
    counts: Record  # of one chain
    reference: Density | None = None
    beta: float = 1.0
    args: tuple[Any, ...] = ()  # the user's own, for their proposals


def new_counts() -> Record:
    return record(nan=0, divergences=0, events=0)


class Point(NamedTuple):
    """A position with its densities. No kernel changes a position in place, so points can be kept."""

    position: Any
    log_density: float
    log_reference: float


@inlined
def _log_density(density: Density | None, position: Any) -> float:
    if density is None:
        return 0.0
    return float(call(density.log_density, (position, *density.args)))


@inlined
def evaluate(target: Target, position: Any) -> Point:
    log_density = _log_density(target.density, position)
    if math.isnan(log_density):
        target.counts["nan"] += 1
        log_density = -math.inf
    elif log_density == math.inf:
        raise ValueError(
            "The log density returned +inf. Return -inf outside the support, else a finite number."
        )
    return Point(position, log_density, _log_density(target.reference, position))


@inlined
def height(target: Target, point: Point) -> float:
    """The log of the tempered density."""
    if target.beta == 1.0:
        return point.log_density
    if target.beta == 0.0:  # the reference's support may be the wider
        return point.log_reference
    return target.beta * point.log_density + (1.0 - target.beta) * point.log_reference


@portable
def _gradient(density: Any, position: Floats) -> Floats:
    if density is None:
        return np.zeros(position.size)
    gradient = np.asarray(call(density.gradient, (position, *density.args)), np.float64)
    if gradient.shape != position.shape:
        raise ValueError("The gradient changed its shape. It must always have the shape of the position.")
    return gradient


@portable
def slope(target: Target, position: Floats) -> Floats:
    """The gradient of `height`."""
    if target.beta == 0.0:
        return _gradient(target.reference, position).copy()
    gradient = target.beta * _gradient(target.density, position)  # a copy: the user may reuse their array
    if target.beta != 1.0:
        gradient += (1.0 - target.beta) * _gradient(target.reference, position)
    return gradient


@portable
def log_add(a: float, b: float) -> float:
    if a < b:
        a, b = b, a
    return a if b == -math.inf else a + math.log1p(math.exp(b - a))


@inlined
def acceptance_probability(log_ratio: float) -> float:
    return 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))


@inlined
def metropolis(
    target: Target, point: Point, candidate: Any, log_correction: float, rng: np.random.Generator
) -> tuple[Point, float]:
    """The next point, and the probability that it was `candidate`. The correction is log q(back) - log q(forth)."""
    proposed = evaluate(target, candidate)
    probability = acceptance_probability(height(target, proposed) - height(target, point) + log_correction)
    return (proposed if rng.random() < probability else point), probability
