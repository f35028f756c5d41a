"""Call a user's function of named parameters with one vector, compiled if that function is.

The wrappers are closures, so their signature does not depend on the names, and one compiled sampling loop on
disk serves every model.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted

from mixwell.aliases import Floats
from mixwell.compiling import OPTIONS
from mixwell.samplers.layout import Layout

Function = Callable[..., Any]


def like(model: Function, function: Function) -> Function:
    """`function`, compiled if `model` is."""
    if not is_jitted(model):
        return function
    function.__module__ = model.__module__  # no cache holds it, so mixwell's notice would be untrue
    return njit(function, nogil=True, **OPTIONS)


@lru_cache(maxsize=16)
def _compiled_reader(function: Function, layout: Layout) -> Function:
    return _reader(function, layout)


def on_vector(function: Function, layout: Layout) -> Function:
    """`function`, taking one vector in place of the parameters.

    If its arguments include all the names, it is given the parameters one by one. Otherwise it is given one
    object, which the names index.
    """
    return (_compiled_reader if is_jitted(function) else _reader)(function, layout)


def _reader(function: Function, layout: Layout) -> Function:
    order = _argument_order(function, layout.names)
    places = {
        name: (part.start if shape == () else part, shape)
        for (name, part), shape in zip(layout.slices.items(), layout.shapes, strict=True)
    }
    if not is_jitted(function):
        wanted = [(name, *places[name]) for name in order or layout.names]

        def plain(vector: Floats, *rest: Any) -> Any:
            parts = {
                n: vector[at].reshape(shape) if len(shape) > 1 else vector[at] for n, at, shape in wanted
            }
            return function(*parts.values(), *rest) if order else function(parts, *rest)

        return plain
    if order is None:
        fields = np.dtype([(name, float, shape) for name, (_, shape) in places.items()])
        return like(function, lambda vector, *rest: function(vector.view(fields)[0], *rest))
    parts = like(function, lambda vector: ())
    for name in order:
        parts = like(function, _one_more(parts, *places[name]))
    return like(function, lambda vector, *rest: function(*(parts(vector) + rest)))


def _one_more(earlier: Function, at: Any, shape: tuple[int, ...]) -> Function:
    if shape == ():
        return lambda vector: (*earlier(vector), vector[at])
    start, stop = at.start, at.stop
    return lambda vector: (*earlier(vector), vector[start:stop].reshape(shape))


def _argument_order(function: Function, names: tuple[str, ...]) -> list[str] | None:
    """The names, in the order in which `function` takes them; None if it takes one object."""
    try:
        arguments = list(inspect.signature(getattr(function, "py_func", function)).parameters)
    except TypeError, ValueError:
        return None
    leading = arguments[: len(names)]
    if set(leading) == set(names):
        return leading
    if arguments and arguments[0] in names:
        raise ValueError(
            f"A function takes ({', '.join(arguments)}), but the parameters are {', '.join(names)}. "
            "It must take them all first, by these names, or take one argument p and read p[name]."
        )
    return None


def flattener(model: Function, layout: Layout, what: str, example: Any) -> Function:
    """A function that makes one vector of whatever `model` returns, such as `example`."""
    size = layout.joined(what, example).size
    if not is_jitted(model):
        if isinstance(example, dict):
            return lambda parts: np.concatenate([parts[n] for n in layout.names], axis=None, dtype=float)
        return lambda parts: layout.joined(what, parts)

    if isinstance(example, dict):
        raise ValueError(f"{what} must be a tuple, in the order of the start, if its function is compiled.")
    is_tuple, fill = isinstance(example, tuple), like(model, lambda parts, vector: 0)
    for index in range(len(example) if is_tuple else 1):
        fill = like(model, _filling(fill, index))

    def from_tuple(parts: Any) -> Floats:
        vector = np.empty(size)
        if fill(parts, vector) != size:
            raise ValueError("A function returned parameters of another shape than at the start.")
        return vector

    joined = like(model, from_tuple)
    return joined if is_tuple else like(model, lambda part: joined((part,)))


def _filling(earlier: Function, index: int) -> Function:
    """Compiled code can index a tuple of mixed types only by a constant, so each part has its own function."""

    def fill(parts: Any, vector: Floats) -> int:
        n_filled = earlier(parts, vector)
        for value in np.asarray(parts[index]).flat:
            if n_filled < vector.size:
                vector[n_filled] = value
            n_filled += 1
        return n_filled

    return fill
