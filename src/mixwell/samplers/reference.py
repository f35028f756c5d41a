"""The law on the hottest rung of a tempered chain, when the user names none: a wide Gaussian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.callbacks import bind, compiled_for
from mixwell.samplers.target import Density


def _log_density(x: Floats, centre: Floats, sds: Floats, log_peak: float) -> float:
    standard = (x - centre) / sds
    return log_peak - 0.5 * float(standard @ standard)


def _gradient(x: Floats, centre: Floats, sds: Floats, log_peak: float) -> Floats:
    return (centre - x) / (sds * sds)


def _draw(rng: np.random.Generator, centre: Floats, sds: Floats, log_peak: float) -> Floats:
    return centre + sds * rng.standard_normal(sds.size)


def gaussian_reference(
    centre: Floats, sds: Floats, rng: np.random.Generator, *, compiled: bool, needs_gradient: bool
) -> tuple[Density, Callable[..., Floats]]:
    """A normalised density, and a function that draws from it."""
    args = (centre.copy(), sds, -float(np.log(sds * math.sqrt(2 * math.pi)).sum()))

    def prepared(function: Callable[..., Any], first: Any) -> Callable[..., Any]:
        return bind(compiled_for(function, args), first, *args) if compiled else function

    gradient = prepared(_gradient, centre) if needs_gradient else None
    return Density(prepared(_log_density, centre), gradient, args), prepared(_draw, rng)
