"""Refuse a bad start, density, gradient or setting before any step is taken."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import refusal
from mixwell.compiling.callbacks import bind
from mixwell.samplers.target import Density, Point, Target, evaluate, new_counts

_DIFFERENCE_STEPS = 10.0 ** -np.array([5, 6, 4, 7, 3, 8, 2, 9, 10, 12, 14])
_GRADIENT_TOLERANCE = 1e-3
_MOST_AXES_CHECKED = 20


class PositionError(ValueError):
    """A fault at some position. Its text has `{place}` and `{axis}`, which `sample` can fill with names."""

    def __init__(self, text: str, position: Any, axis: int = 0) -> None:
        super().__init__(text, position, axis)
        self.text, self.position, self.axis = text, position, axis

    def __str__(self) -> str:
        return self.text.format(place=reprlib.repr(self.position), axis=f"coordinate {self.axis}")


def require_all_positive(name: str, value: ArrayLike) -> None:
    values = np.asarray(value)
    if values.dtype.kind not in "iuf" or not (values.size and np.all((values > 0) & np.isfinite(values))):
        raise refusal(name, "positive and finite", value)


def require_function(name: str, value: Any) -> None:
    if not callable(value):
        raise refusal(name, "a function", value)


def require_one_number(name: str, value: Any) -> None:
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "iuf":
        raise ValueError(f"{name} must return one real number, but returned {reprlib.repr(value)}.")


def require_tuple(args: Any) -> None:
    if not isinstance(args, tuple):
        raise ValueError("args must be a tuple. For a single argument, write args=(data,).")


def per_coordinate(name: str, value: ArrayLike, dimension: int) -> Floats:
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (dimension,)):
        raise ValueError(f"{name} must be one number or {dimension} of them, but has shape {values.shape}.")
    return np.full(dimension, values)


def as_vector(start: Any) -> Floats:
    try:
        vector = np.array(start, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise ValueError(
            f"The start must be a vector of numbers, not {reprlib.repr(start)}. "
            "For other states, use kernel=MetropolisHastings(propose)."
        ) from None
    if vector.ndim != 1 or vector.size == 0:
        raise ValueError(
            f"The start must be a vector, but has shape {vector.shape}. "
            "Flatten it, or give one start for each chain as starts=."
        )
    if not np.isfinite(vector).all():
        raise ValueError("The start holds NaN or infinity.")
    return vector


def checked_target(
    density: Density, position: Any, rng: np.random.Generator, needs_gradient: bool = False
) -> tuple[Target, Point]:
    target = Target(checked_density(density, position, needs_gradient), new_counts(), args=density.args)
    with np.errstate(all="ignore"):
        point = evaluate(target, position)
        if point.log_density == -math.inf:
            raise PositionError(
                f"The log density is {'NaN' if target.counts['nan'] else '-inf'} at the start "
                "{place}. Start inside the support, where it is finite.",
                position,
            )
        if needs_gradient:
            check_gradient(target.density, position, rng)
    return target, point


def checked_density(density: Density, position: Any, needs_gradient: bool = False) -> Density:
    """The user's functions, ready for `call`. A gradient that is not needed is dropped."""
    log_density, gradient, args = density
    require_function("The log density", log_density)
    value = leaving_unchanged("The log density", log_density, position, args)
    require_one_number("The log density", value)
    log_density = _unwrapped(log_density) if np.ndim(value) else bind(log_density, position, *args)
    if not needs_gradient:
        return Density(log_density, None, args)
    if not callable(gradient):
        raise ValueError("This kernel needs the gradient of the log density. Pass a function as gradient=.")
    shape = np.shape(leaving_unchanged("The gradient", gradient, position, args))
    if shape != position.shape:
        raise ValueError(
            f"The gradient has shape {shape}, but must have the start's shape, {position.shape}."
        )
    return Density(log_density, bind(gradient, position, *args), args)


def leaving_unchanged(name: str, function: Callable[..., Any], position: Any, args: tuple[Any, ...]) -> Any:
    """A function that wrote to its argument would move the chain without a sign."""
    is_array = isinstance(position, np.ndarray)
    trial = position.copy() if is_array else position
    with np.errstate(all="ignore"):
        value = function(trial, *args)
    if is_array and trial.tobytes() != position.tobytes():
        raise ValueError(f"{name} changed the array that it was given. Change a copy.")
    return value


def _unwrapped(log_density: Callable[..., Any]) -> Callable[..., float]:
    """In one dimension, the natural `-x**2 / 2` is an array of one number."""
    return lambda *arguments: np.asarray(log_density(*arguments)).item()


def check_gradient(density: Any, position: Floats, rng: np.random.Generator) -> None:
    """Compare with differences of the density: along each axis, or in many dimensions along a few lines."""
    gradient = np.array(density.gradient(position, *density.args), dtype=float)
    if not np.isfinite(gradient).all():
        raise PositionError("The gradient is not finite at {place}. Start somewhere else.", position)
    by_axis = position.size <= _MOST_AXES_CHECKED
    directions = np.eye(position.size) if by_axis else rng.standard_normal((3, position.size))
    for axis, direction in enumerate(directions * np.maximum(1.0, np.abs(position))):
        measured = _disagreeing_slope(density, position, direction, float(gradient @ direction))
        if measured is not None:
            length = np.linalg.norm(direction)
            raise PositionError(
                "The gradient disagrees with the log density at {place}: along "
                f"{'{axis}' if by_axis else 'a random direction'} it gives "
                f"{gradient @ direction / length:.6g}, but the density's slope is {measured / length:.6g}. "
                "It must be the gradient of the log density, not of its negative.",
                position,
                axis,
            )


def _disagreeing_slope(density: Density, position: Floats, direction: Floats, claimed: float) -> float | None:
    """None if the claim lies between the two one-sided slopes, for a step at which these can be trusted."""
    middle = float(density.log_density(position, *density.args))
    measured, doubt = None, math.inf
    for size in _DIFFERENCE_STEPS:
        ahead, behind = (
            float(density.log_density(position + h * direction, *density.args)) for h in (size, -size)
        )
        if not math.isfinite(ahead - behind):
            continue
        central = (ahead - behind) / (2 * size)
        error = (abs(ahead - 2 * middle + behind) + 1e-14 * max(abs(middle), 1.0)) / size
        if abs(central - claimed) <= _GRADIENT_TOLERANCE * abs(claimed):
            return None
        if error < doubt and ahead != behind:
            measured, doubt = central, error
    return None if measured is None or abs(measured - claimed) <= doubt else measured
