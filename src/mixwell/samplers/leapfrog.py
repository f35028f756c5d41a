"""Hamiltonian dynamics, in coordinates where the learned shape is a sphere and momenta are standard normal."""

import math
from typing import NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record
from mixwell.samplers.target import Point, Target, evaluate, height, portable, slope
from mixwell.samplers.tuning import History, Shape, copy_into, remember, stretch, stretch_gradient, turn

# A path whose energy has risen by this much has broken down.
_DIVERGENT_ENERGY = 1000.0


class Dynamics(NamedTuple):  # compiled by numba
    """What a chain has tuned, and the gradient at its latest position, which the next path starts from."""

    shape: Shape
    step_size: Record
    gradients: History  # at the positions in the shape's history
    position: Floats
    gradient: Floats
    tally: Record  # the beta of that gradient; the paths and leapfrog steps since warm-up


class Phase(NamedTuple):
    point: Point
    gradient: Floats
    momentum: Floats
    energy: float  # infinite outside the support


@portable
def launch(dynamics: Dynamics, target: Target, point: Point, rng: np.random.Generator) -> Phase:
    """Give the point a fresh momentum."""
    if dynamics.tally["beta"] == target.beta and np.array_equal(dynamics.position, point.position):
        gradient = dynamics.gradient.copy()
    else:
        gradient = slope(target, point.position)
    momentum = rng.standard_normal(gradient.size)
    return Phase(point, gradient, momentum, 0.5 * float(momentum @ momentum) - height(target, point))


@portable
def land(dynamics: Dynamics, target: Target, phase: Phase) -> Point:
    copy_into(dynamics.position, phase.point.position)
    copy_into(dynamics.gradient, phase.gradient)
    dynamics.tally["beta"] = target.beta
    dynamics.tally["n_paths"] += 1
    return phase.point


@portable
def leapfrog(
    dynamics: Dynamics, target: Target, phase: Phase, size: float, n_steps: int, first_energy: float
) -> tuple[Phase, bool]:
    """The phase after `n_steps`, and whether the path is still sound. Only the last step needs the density."""
    shape, position, gradient = dynamics.shape, phase.point.position, phase.gradient
    momentum = phase.momentum + 0.5 * size * stretch_gradient(shape, gradient)
    position = position + size * stretch(shape, momentum)
    for _ in range(n_steps - 1):
        momentum += size * stretch_gradient(shape, slope(target, position))
        if not math.isfinite(momentum @ momentum):
            break
        position = position + size * stretch(shape, momentum)
    dynamics.tally["n_leapfrogs"] += n_steps
    kinetic = 0.5 * float(momentum @ momentum)
    point = evaluate(target, position) if math.isfinite(kinetic) else phase.point
    if math.isfinite(kinetic) and height(target, point) > -math.inf:
        gradient = slope(target, position)
        momentum += 0.5 * size * stretch_gradient(shape, gradient)
        energy = 0.5 * float(momentum @ momentum) - height(target, point)
        if energy - first_energy < _DIVERGENT_ENERGY:
            return Phase(point, gradient, momentum, energy), True
        target.counts["divergences"] += 1
    elif not kinetic - height(target, phase.point) - first_energy < _DIVERGENT_ENERGY:
        target.counts["divergences"] += 1  # whereas to leave the support at an ordinary speed is no fault
    return Phase(point, gradient, momentum, math.inf), False


@portable
def learn(dynamics: Dynamics, probability: float) -> None:
    turn(dynamics.step_size, probability)
    remember(dynamics.shape.history, dynamics.position)
    remember(dynamics.gradients, dynamics.gradient)
