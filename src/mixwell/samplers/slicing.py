"""Slice sampling along a line (Neal 2003). It shrinks its interval to fit, however narrow the region is."""

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.target import Point, Target, evaluate, height, portable

# Enough to shrink an interval by 1e-40.
_MOST_TRIES = 200


@portable
def slice_along(
    target: Target, point: Point, interval: Floats, rng: np.random.Generator
) -> tuple[Point, float, int]:
    """The next point, how far it lies as a fraction of the vector `interval`, and the evaluations made."""
    level = height(target, point) - rng.standard_exponential()
    low = -rng.random()
    high = low + 1.0
    for n_tries in range(1, _MOST_TRIES + 1):
        offset = low + (high - low) * rng.random()
        proposed = evaluate(target, point.position + offset * interval)
        if height(target, proposed) >= level:
            return proposed, abs(offset), n_tries
        if offset < 0.0:
            low = offset
        else:
            high = offset
    return point, 0.0, _MOST_TRIES


@portable
def along_axis(dimension: int, axis: int, length: float) -> Floats:
    vector = np.zeros(dimension)
    vector[axis] = length
    return vector
