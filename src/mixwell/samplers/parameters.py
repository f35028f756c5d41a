"""The user's parameters, with their names and bounds, and their functions as functions of a kernel's position."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers import transforms
from mixwell.samplers.calling import Function, flattener, like, on_vector
from mixwell.samplers.checks import as_vector, leaving_unchanged, require_function, require_one_number
from mixwell.samplers.layout import Bounds, Layout
from mixwell.samplers.transforms import constrain, pull_back, unconstrain

# Draws this close to a bound, in rounding steps, have most likely left some probability beyond them.
_LEAST_ROOM = 16


@dataclass(frozen=True, eq=False)
class Parameters:
    layout: Layout
    bounds: Floats  # (coordinate, lower | upper)
    is_named: bool  # whether the user's functions take names, and not one vector
    example: Floats  # the values at the start
    args: tuple[Any, ...]

    @classmethod
    def of(
        cls, start: Any, names: Sequence[str] | None, bounds: Bounds | None, args: tuple[Any, ...]
    ) -> Self:
        if is_named := isinstance(start, Mapping):
            layout = Layout.of(start)
            example = layout.joined("The start", start)
        else:
            example = as_vector(start)
            if isinstance(bounds, Mapping) and names is None:
                raise ValueError("bounds by name need a start that is a dict, or names=.")
            layout = Layout.of_numbers(names or [f"x[{k}]" for k in range(example.size)])
        return cls(layout, layout.limits(bounds), is_named, example, args)

    def position(self, start: Any) -> Floats:
        values = self.layout.joined("A start", start)
        for label, value, (low, high) in zip(self.layout.labels, values, self.bounds, strict=True):
            if not low < value < high:
                raise ValueError(f"{label} starts at {value:g}. Start strictly between {low:g} and {high:g}.")
        return unconstrain(values, self.bounds)

    def values(self, positions: Floats) -> tuple[Floats, Floats]:
        """The values and the log Jacobians at positions of shape (..., coordinate)."""
        values, logs = transforms.constrain_all(positions.reshape(-1, len(self.bounds)), self.bounds)
        return values.reshape(positions.shape), logs.reshape(positions.shape[:-1])

    def described(self, position: Floats) -> str:
        parts = self.layout.split(self.values(position)[0])
        shown = (f"{name} = {reprlib.repr(part.tolist())}" for name, part in parts.items())
        return ", ".join(shown) if len(parts) <= 10 else reprlib.repr(self.values(position)[0].tolist())

    def problems(self, values: Floats) -> dict[str, str]:
        """A fault, with its remedy, if draws (..., coordinate) come as near to a bound as a double can."""
        room = np.abs(values.reshape(-1, len(self.bounds), 1) - self.bounds).min(axis=0)
        least = np.fmax(_LEAST_ROOM * np.spacing(np.abs(self.bounds)), math.exp(-0.9 * transforms.FURTHEST))
        if not (pressed := (room < least).any(axis=1)).any():
            return {}
        fault = f"{self.layout.labels[pressed.argmax()]} reaches its bound to within rounding"
        return {fault: "Check that the density has a finite integral there, or sample its log or logit."}

    def _on_values(self, name: str, function: Function) -> Function:
        require_function(name, function)
        return on_vector(function, self.layout) if self.is_named else function

    @property
    def packed_args(self) -> tuple[Any, ...]:
        """What the functions below take in place of `args`. Compiled code cannot call one that takes `*args`."""
        return (self.args,)

    def keep(self, function: Function) -> Function:
        inner, bounds = self._on_values("keep", function), self.bounds
        return lambda position: inner(constrain(position, bounds)[0])

    def simulator(self, function: Function) -> Function:
        inner, bounds = self._on_values("simulate", function), self.bounds
        return like(function, lambda position, rng, args: inner(constrain(position, bounds)[0], rng, *args))

    def log_density(self, name: str, function: Function, takes_rng: bool = False) -> Function:
        """With the log Jacobian added. `function` is called only strictly inside the bounds."""
        inner, bounds = self._on_values(name, function), self.bounds
        first = (np.random.default_rng(0),) * takes_rng
        require_one_number(name, leaving_unchanged(name, inner, self.example, first + self.args))

        def log_density(position: Floats, args: tuple[Any, ...]) -> float:
            values, log_jacobian = constrain(position, bounds)
            return inner(values, *args) + log_jacobian if log_jacobian > -math.inf else -math.inf

        exact = like(function, log_density)
        return (
            like(function, lambda position, rng, args: exact(position, (rng, *args))) if takes_rng else exact
        )

    def gradient(self, name: str, function: Function) -> Function:
        inner, bounds = self._on_values(name, function), self.bounds
        flat = flattener(function, self.layout, name, leaving_unchanged(name, inner, self.example, self.args))

        def gradient(position: Floats, args: tuple[Any, ...]) -> Floats:
            values, log_jacobian = constrain(position, bounds)
            if log_jacobian == -math.inf:
                return np.full(values.size, np.nan)
            return pull_back(flat(inner(values, *args)), values, bounds)

        return like(function, gradient)

    def draw(self, name: str, function: Function) -> Function:
        """From a function that draws the parameters, one that draws a position."""
        example, bounds = function(np.random.default_rng(0), *self.args), self.bounds
        flat = flattener(function, self.layout, name, example)

        def draw(rng: np.random.Generator, args: tuple[Any, ...]) -> Floats:
            position = unconstrain(flat(function(rng, *args)), bounds)
            if np.isnan(position).any():
                raise ValueError("draw_reference drew a value outside the bounds. Draw only inside them.")
            return position

        return like(function, draw)
