"""The first stage of warm-up: find each coordinate's units, and come within reach of the bulk."""

import math

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.slicing import along_axis, slice_along
from mixwell.samplers.target import Point, Target, evaluate, height

# Work along every axis costs the square of the dimension.
MOST_PROBED = 2000
_MOST_PROBES = 80  # each by a factor of 4
_MOST_SWEEPS = 100
_BEND = 0.5


def probe_scales(target: Target, point: Point, rng: np.random.Generator) -> Floats:
    """A first guess at each coordinate's sd, from how far it must move for the density to bend."""
    position, state = point.position, rng.bit_generator.state
    if position.size > MOST_PROBED:
        return np.ones(position.size)

    def height_at(offset: Floats | float) -> float:
        rng.bit_generator.state = state  # a noisy density must meet the same noise everywhere
        return height(target, evaluate(target, position + offset))

    scales, middle = np.where(position == 0, 1.0, np.abs(position)), height_at(0.0)
    if middle == -math.inf:
        return scales
    # Far from the bulk, the log density is so large that its rounding would pass for a bend.
    least_bend = max(_BEND, 1e-13 * abs(middle))
    for axis in range(position.size):
        factor = 0.0
        for _ in range(_MOST_PROBES):
            offset = along_axis(position.size, axis, scales[axis])
            inside = [side for side in (height_at(offset), height_at(-offset)) if side > -math.inf]
            wanted = 4.0 if inside and abs(middle - sum(inside) / len(inside)) < least_bend else 0.25
            if factor not in (0.0, wanted):
                break
            factor = wanted
            scales[axis] *= factor
        scales[axis] /= math.sqrt(factor)
    return scales


def approach(target: Target, point: Point, rng: np.random.Generator) -> Point:
    """Slice along each axis in turn, with intervals that grow, until the log density has stopped rising.

    It covers any distance in logarithmic time. An optimiser would too, but it would run down a funnel's neck,
    and bring chains together that were meant to start apart.
    """
    dimension = point.position.size
    if dimension > MOST_PROBED:
        return point
    units = probe_scales(target, point, rng)
    for _ in range(_MOST_SWEEPS):
        before = height(target, point)
        for axis in range(dimension):
            earlier = point.position[axis]
            point, _ = slice_along(target, point, along_axis(dimension, axis, units[axis]), 0.0, rng)
            units[axis] = max(3 * abs(point.position[axis] - earlier), units[axis] / 2)
        if height(target, point) - before < 3 + dimension:
            break
    return point
