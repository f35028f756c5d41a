"""Weighted sums of the normal distribution function, in single precision and in vectors."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, summing
from mixwell.compiling.exponentials import exp32
from mixwell.forest.routing import Singles

_single = np.float32
_KNEE = 4.0


def _tail_ratio(t: Floats) -> Floats:
    """The tail beyond z, over t exp(-z²/2). In t = knee / (knee + z) it is nearly a polynomial, however far out."""
    return erfcx(_KNEE * (1 / t - 1) / math.sqrt(2)) / (2 * t)


_SERIES = tuple(
    map(_single, Chebyshev.interpolate(_tail_ratio, 8, (0.2, 1)).convert(kind=Polynomial).coef[::-1])
)


def sum_normal_cdf(values: Singles, offset: float, scale: float, weights: Floats) -> Floats:
    """Over the last axis of `offset + scale * values`, to about six significant digits."""
    sums = np.empty(len(values))
    _sum_each(np.ascontiguousarray(values), _single(offset), _single(scale), weights.astype(_single), sums)
    return sums


@entry_point
def _sum_each(values: Singles, offset: np.float32, scale: np.float32, weights: Singles, sums: Floats) -> None:
    for draw in range(len(sums)):
        sums[draw] = _sum(values[draw], offset, scale, weights)


@summing
def _sum(values: Singles, offset: np.float32, scale: np.float32, weights: Singles) -> np.float32:
    total = _single(0)
    for row in range(len(values)):
        z = offset + scale * values[row]
        t, ratio = _single(_KNEE) / (_single(_KNEE) + abs(z)), _single(0)
        for coefficient in _SERIES:
            ratio = ratio * t + coefficient
        tail = ratio * t * exp32(_single(-0.5) * z * z)
        total += weights[row] * (tail if z < 0 else _single(1) - tail)
    return total
