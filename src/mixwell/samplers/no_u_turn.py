"""Hamiltonian paths that double until they turn back (Hoffman and Gelman 2014; Betancourt 2017)."""

import math
from typing import NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.leapfrog import Dynamics, land, launch, leapfrog, learn
from mixwell.samplers.target import Point, Target, acceptance_probability, log_add, portable


class Arc(NamedTuple):
    """A stretch of path, as its first momentum, its last, and the sum of them all."""

    first: Floats
    last: Floats
    total: Floats


class NoUTurnMover(NamedTuple):  # compiled by numba
    dynamics: Dynamics
    max_doublings: int

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        dynamics = self.dynamics
        chosen = tip = tail = launch(dynamics, target, point, rng)
        first_energy, size = chosen.energy, dynamics.step_size["value"]
        total, log_weight = chosen.momentum, 0.0
        summed_acceptance, n_steps = 0.0, 0
        for doubling in range(self.max_doublings):
            if rng.random() < 0.5:
                tip, tail, size = tail, tip, -size
            # The path so far, then the new half's finished arcs, which merge like the digits of a binary count.
            arcs = [Arc(tail.momentum, tip.momentum, total)]
            candidate, new_log_weight, is_sound = tip, -math.inf, True
            for index in range(1 << doubling):
                tip, is_sound = leapfrog(dynamics, target, tip, size, 1, first_energy)
                summed_acceptance += acceptance_probability(first_energy - tip.energy)
                n_steps += 1
                is_sound = is_sound and _extend(arcs, tip.momentum, index)
                if not is_sound:
                    break
                new_log_weight = log_add(new_log_weight, first_energy - tip.energy)
                if rng.random() < math.exp(first_energy - tip.energy - new_log_weight):
                    candidate = tip
            if not is_sound:
                break
            # Favouring the new half carries the chain further, and still leaves the target invariant.
            if rng.random() < acceptance_probability(new_log_weight - log_weight):
                chosen = candidate
            log_weight, total = log_add(log_weight, new_log_weight), total + arcs[1].total
            if _turns(arcs[0], arcs[1], total):
                break
        return land(dynamics, target, chosen), summed_acceptance / n_steps

    def adapt(self, point: Point, probability: float) -> None:
        learn(self.dynamics, probability)


@portable
def _extend(arcs: list[Arc], momentum: Floats, index: int) -> bool:
    """Add step number `index` of the new half. False if an arc that it completes has turned back."""
    arc = Arc(momentum, momentum, momentum)
    while index & 1:
        earlier = arcs.pop()
        total = earlier.total + arc.total
        if _turns(earlier, arc, total):
            return False
        arc, index = Arc(earlier.first, arc.last, total), index >> 1
    arcs.append(arc)
    return True


@portable
def _turns(earlier: Arc, later: Arc, total: Floats) -> bool:
    """Test the whole, and then each half with one step of the other, lest a full circle pass for no turn."""
    return (
        _ends_oppose(earlier.first, later.last, total)
        or _ends_oppose(earlier.first, later.first, earlier.total + later.first)
        or _ends_oppose(earlier.last, later.last, later.total + earlier.last)
    )


@portable
def _ends_oppose(first: Floats, last: Floats, total: Floats) -> bool:
    return bool(first @ total <= 0.0 or last @ total <= 0.0)
