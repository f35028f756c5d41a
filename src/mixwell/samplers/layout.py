"""Named parameters of any shape, laid end to end in one vector, and their bounds."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mixwell.aliases import Floats

Bounds = Mapping[str, tuple[Any, Any]] | Sequence[tuple[Any, Any]]


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, start: Mapping[str, Any]) -> Self:
        if not start or not all(isinstance(name, str) and name and name.isprintable() for name in start):
            raise ValueError('A named start must map printable names to numbers, as {"mu": 0.0} does.')
        return cls(tuple(start), tuple(_numbers(f"The start of {n}", x).shape for n, x in start.items()))

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> Self:
        return cls(tuple(names), ((),) * len(names))

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *map(math.prod, self.shapes)]).tolist()
        return dict(zip(self.names, map(slice, ends, ends[1:], strict=False), strict=False))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """One for each coordinate, such as theta[3]."""
        named = zip(self.names, self.shapes, strict=True)
        return tuple(f"{name}{list(index) or ''}" for name, shape in named for index in np.ndindex(shape))

    def split(self, values: Any) -> dict[str, Any]:
        """Each parameter's part of the last axis, in its own shape."""
        named = zip(self.slices.items(), self.shapes, strict=True)
        return {name: values[..., part].reshape(values.shape[:-1] + shape) for (name, part), shape in named}

    def joined(self, what: str, parts: Any) -> Floats:
        """One vector, from a mapping, a tuple in the order of the names, or a vector."""
        size = len(self.labels)
        if isinstance(parts, Mapping):
            if set(parts) != set(self.names):
                raise ValueError(
                    f"{what} must name {', '.join(self.names)}, not {reprlib.repr(list(parts))}."
                )
            parts = [parts[name] for name in self.names]
        elif not (isinstance(parts, tuple | list) and len(parts) == len(self.names)):
            vector = _numbers(what, parts)
            if vector.size != size or (vector.ndim > 1 and (vector.shape,) != self.shapes):
                raise ValueError(
                    f"{what} has shape {vector.shape}, but must be a tuple with one entry for each of "
                    f"{', '.join(self.names)}, or a vector of {size} numbers."
                )
            return vector.ravel()
        arrays = [_numbers(what, part) for part in parts]
        for name, shape, array in zip(self.names, self.shapes, arrays, strict=True):
            if array.shape != shape:
                raise ValueError(f"{what} has shape {array.shape} for {name}, whose shape is {shape}.")
        return np.concatenate(arrays, axis=None)

    def limits(self, bounds: Bounds | None) -> Floats:
        """Shape (coordinate, lower | upper), infinite where there is no bound."""
        limits = np.tile([-np.inf, np.inf], (len(self.labels), 1))
        if bounds is not None and not isinstance(bounds, Mapping):
            if not (isinstance(bounds, Sequence | np.ndarray) and len(bounds) == len(self.names)):
                raise ValueError(
                    f"bounds must map names to (lower, upper), or list {len(self.names)} such pairs."
                )
            bounds = dict(zip(self.names, bounds, strict=True))
        for name, pair in (bounds or {}).items():
            if name not in self.slices:
                raise ValueError(
                    f"bounds names {name!r}, which is not among {reprlib.repr(list(self.names))}."
                )
            shape, own = self.shapes[self.names.index(name)], limits[self.slices[name]]
            try:
                for side, limit in zip(own.T, pair, strict=True):
                    if limit is not None:
                        side[:] = np.broadcast_to(np.asarray(limit, float), shape).ravel()
            except TypeError, ValueError:
                raise ValueError(
                    f"The bounds of {name} must be (lower, upper), each None, a number or an array of "
                    f"shape {shape}, not {reprlib.repr(pair)}."
                ) from None
            if not (own[:, 0] < own[:, 1]).all():
                raise ValueError(f"The lower bound of {name} must be below its upper bound.")
        return limits


def _numbers(what: str, value: Any) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty(0)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise ValueError(f"{what} must be a number or an array of numbers, not {reprlib.repr(value)}.")
    return array.astype(float)
