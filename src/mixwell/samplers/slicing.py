"""Slice sampling along a line (Neal 2003). It shrinks its interval to fit, however narrow the region is."""

import math

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.target import Point, Target, evaluate, height, portable

# On the scale of asinh. It spans four units about the centre, and a factor of 20 in a tail.
_WIDTH = 3.0
# Enough to shrink an interval by 1e-40.
_MOST_TRIES = 200


@portable
def slice_along(
    target: Target, point: Point, unit: Floats, place: float, rng: np.random.Generator
) -> tuple[Point, float]:
    """The next point on a line, and the share of the proposals that was accepted.

    The point lies `place` times the vector `unit` from the line's centre. The slice is taken in the asinh of
    that, so the interval grows with the distance from the centre, and a heavy tail is crossed in a few moves.
    """
    start = math.asinh(place)
    level = height(target, point) + _log_stretch(place) - rng.standard_exponential()
    low = start - _WIDTH * rng.random()
    high = low + _WIDTH
    for n_tries in range(1, _MOST_TRIES + 1):
        tried = low + (high - low) * rng.random()
        reached = math.sinh(tried)
        proposed = evaluate(target, point.position + (reached - place) * unit)
        if height(target, proposed) + _log_stretch(reached) >= level:
            return proposed, 1.0 / n_tries
        if tried < start:
            low = tried
        else:
            high = tried
    return point, 0.0


@portable
def _log_stretch(place: float) -> float:
    """The log Jacobian of the sinh."""
    return 0.5 * math.log1p(place * place)


@portable
def along_axis(dimension: int, axis: int, length: float) -> Floats:
    vector = np.zeros(dimension)
    vector[axis] = length
    return vector
