"""Adaptive Metropolis: a mixture of four moves, whose settings and shares are learned in warm-up.

- A step of a random walk, with a learned scale and covariance.
- A leap: an independent draw from a fitted Student t. Where that fits, one does the work of many steps.
- A slice along an axis or a random line. It finds its own length, so it enters where steps are too long.
- A dilation along a funnel or a curved ridge, if warm-up has found one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.samplers.contract import Kernel
from mixwell.samplers.dilation import Funnels, dilate, fit_funnels, new_funnels
from mixwell.samplers.products import displaced, squared_distance, squared_length
from mixwell.samplers.scales import probe_scales
from mixwell.samplers.slicing import along_axis, slice_along
from mixwell.samplers.target import Point, Target, metropolis, portable
from mixwell.samplers.tuning import (
    MOST_DENSE,
    Shape,
    copy_into,
    covariance,
    invert,
    loosen,
    new_dial,
    new_shape,
    recent,
    refit,
    remember,
    stretch,
    turn,
    whiten,
)

_STEP, _LEAP, _OTHER = range(3)
_FEWEST_LEAPS, _MOST_LEAPS = 0.05, 0.88
# Where steps are short for want of room, the slices that replace them still travel this far.
_LEAST_LEAP_RATE = 0.3
# Of the moves that are not leaps; and of the slices, those along an axis.
_FEWEST_SLICES, _MOST_SLICES, _DILATIONS, _AXIS_SLICES = 0.1, 0.7, 0.3, 0.8
# Leaps accepted this often, wherever the chain is, leave no funnel to look for.
_EVEN_LEAP_RATE = 0.25
# The search is costly, and needs many steps to go on.
_FIRST_SEARCH, _SEARCH_GROWTH = 4500.0, 1.4
_MEMORY = 0.7  # of the tallies, from one window of warm-up to the next
_MOST_WARMUP = 50_000
# The columns of a move's tally. A wait is the number of tries since the move was last accepted.
_TRIES, _ACCEPTED, _WAITS, _WAIT = range(4)


class AdaptiveMover(NamedTuple):  # compiled by numba
    shape: Shape
    scale: Record  # of a step
    moves: Record  # their shares, and which kind the latest was
    noise: Floats  # of the latest step
    funnels: Funnels
    tallies: Floats  # (step | leap, column)
    climb: Record  # the first stage of warm-up, which lasts until the log density has stopped rising

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        shape, moves, dimension = self.shape, self.moves, point.position.size
        choice = rng.random()
        if choice < moves["leaps"]:
            moves["latest"], noise, df = _LEAP, rng.standard_normal(dimension), moves["degrees_of_freedom"]
            origin, size = shape.mean, math.sqrt(df / _chi_square(df, rng))
            here = squared_distance(point.position, shape.mean, shape.inverse_root, shape.scales)
            tails = (df + size * size * squared_length(noise)) / (df + here)
            log_correction = 0.5 * (df + dimension) * math.log(tails)
        elif choice < moves["leaps"] + moves["slices"]:
            moves["latest"] = _OTHER
            # A climb changes the root and not its inverse, which a random line needs.
            return _slice(shape, 1.0 if self.climb["is_reshaped"] else _AXIS_SLICES, target, point, rng)
        elif choice < moves["leaps"] + moves["slices"] + moves["dilations"]:
            moves["latest"] = _OTHER
            return dilate(self.funnels, target, point, rng)
        else:
            moves["latest"], noise = _STEP, rng.standard_normal(dimension)
            origin, size, log_correction = point.position, self.scale["value"], 0.0
            copy_into(self.noise, noise)
        candidate = displaced(origin, size, noise, shape.root, shape.scales)
        return metropolis(target, point, candidate, log_correction, rng)

    def adapt(self, point: Point, acceptance: float) -> None:
        climb, latest = self.climb, self.moves["latest"]
        if climb["steps_left"]:
            if latest == _STEP:
                _reshape(self.shape.root, self.noise, acceptance - self.scale["goal"])
            climb["steps_left"] -= 1
            if point.log_density > climb["level"] + 3 + self.noise.size:
                climb["level"], climb["steps_left"] = point.log_density, climb["patience"]
        if 2 * climb["steps_left"] <= climb["patience"]:
            remember(self.shape.history, point.position)
        if latest == _STEP:
            turn(self.scale, acceptance)
        if latest != _OTHER:
            _tally(self.tallies[latest], acceptance)


@portable
def _slice(
    shape: Shape, by_axis: float, target: Target, point: Point, rng: np.random.Generator
) -> tuple[Point, float]:
    """A line's centre is its nearest point to the mean, which is the same from anywhere on the line."""
    dimension = point.position.size
    if rng.random() < by_axis:
        axis = int(rng.random() * dimension)
        unit = along_axis(dimension, axis, shape.scales[axis])
        place = (point.position[axis] - shape.mean[axis]) / shape.scales[axis]
    else:
        direction = rng.standard_normal(dimension)
        direction = (1.0 / math.sqrt(direction.dot(direction))) * direction
        unit, place = stretch(shape, direction), direction.dot(whiten(shape, point.position))
    return slice_along(target, point, unit, place, rng)


@portable
def _tally(tally: Floats, acceptance: float) -> None:
    tally[_TRIES] += 1.0
    tally[_ACCEPTED] += acceptance
    tally[_WAITS] += tally[_WAIT]
    tally[_WAIT] = 1.0 + (1.0 - acceptance) * tally[_WAIT]


@portable
def _reshape(root: Floats, noise: Floats, surplus: float) -> None:
    """Vihola's rule: widen or narrow the direction just tried, by how its acceptance compares with the goal.

    Unlike a covariance, this is not misled by the climb from a far-off start.
    """
    changes = (math.sqrt(1.0 + surplus) - 1.0) / (noise @ noise) * (root @ noise)
    root += changes.reshape(-1, 1) * noise


@portable
def _chi_square(degrees_of_freedom: int, rng: np.random.Generator) -> float:
    """For an even number of degrees of freedom. NumPy's gamma sampler is slow to compile."""
    product = 1.0
    for _ in range(degrees_of_freedom // 2):
        product *= 1.0 - rng.random()
    return -2.0 * math.log(product)


@dataclass(frozen=True)
class AdaptiveMetropolis(Kernel):
    """The default kernel: random-walk steps, independent leaps, slices and moves along funnels.

    It learns during warm-up only, so the draws come from a fixed Markov chain.

    Parameters
    ----------
    leaps : bool, default True
        Whether to propose independent draws from a Student t fitted to the warm-up.
    tunes_scale : bool, default True
        Whether lengths follow the acceptance rate. If not, a step is the multiple of the covariance that
        suits a Gaussian, and there are no slices or dilations. That is for noisy densities.
    local : bool, default True
        Whether to make the slices and dilations, which enter narrow regions. With ``leaps=False`` and
        ``local=False`` the kernel is a pure random walk.
    """

    leaps: bool = True
    tunes_scale: bool = True
    local: bool = True
    advice = "If they sit in separate modes, use kernel=Tempering(); in many dimensions, Hamiltonian()."

    @property
    def is_self_tuning(self) -> bool:
        return self.tunes_scale

    @property
    def _is_local(self) -> bool:
        return self.local and self.tunes_scale

    def warmup(self, dimension: int) -> int:
        return min(2000 + 30 * dimension**2, _MOST_WARMUP)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[AdaptiveMover, Point]:
        scales, dimension = probe_scales(target, point, rng), point.position.size
        is_dense = dimension <= MOST_DENSE
        patience = 100 + 40 * dimension if is_dense and self.tunes_scale and dimension > 1 else 0
        shares = {"leaps": 0.0, "slices": 2 * _FEWEST_SLICES * self._is_local, "dilations": 0.0}
        degrees_of_freedom = 2 * min(3 + dimension // 6, 20)
        mover = AdaptiveMover(
            new_shape(scales, point.position, is_dense),
            # The best scale and rate for a Gaussian: the rate falls from 0.44 in one dimension to 0.234.
            new_dial(2.38 / math.sqrt(dimension), 0.234 + 0.206 / dimension, float(self.tunes_scale)),
            record(**shares, degrees_of_freedom=degrees_of_freedom, latest=_STEP, next_search=_FIRST_SEARCH),
            np.zeros(dimension),
            new_funnels(dimension if is_dense else 0),
            np.ones((2, 4)) * [1, 0, 10, 1],
            record(level=-math.inf, steps_left=patience, patience=patience, is_reshaped=patience > 0),
        )
        return mover, point

    def retune(self, mover: AdaptiveMover) -> None:
        if mover.climb["is_reshaped"]:
            invert(mover.shape)
        if mover.climb["steps_left"]:
            return
        mover.climb["is_reshaped"] = False
        positions = recent(mover.shape.history)
        loosen(mover.scale, 1 / refit(mover.shape, positions))
        # A move that is accepted equally often everywhere waits one over its acceptance. One that sticks
        # somewhere waits longer, and is worth that much less.
        tries, accepted, waits = mover.tallies[:, :_WAIT].T
        rates, moves = tries / waits, mover.moves
        if self.leaps:
            # Share the moves by the squared distance that each kind travels, per coordinate and in sds.
            by_step = mover.scale["goal"] * mover.scale["value"] ** 2
            share = rates[_LEAP] / (rates[_LEAP] + max(by_step / 3, _LEAST_LEAP_RATE / mover.noise.size))
            moves["leaps"] = min(max(share, _FEWEST_LEAPS), _MOST_LEAPS)
        if self._is_local:
            n_steps = mover.shape.history.clock["n_steps"]
            if mover.climb["patience"] and n_steps >= moves["next_search"]:
                mover.funnels.count["n"], moves["next_search"] = 0, _SEARCH_GROWTH * n_steps
                if rates[_LEAP] < _EVEN_LEAP_RATE:
                    fit_funnels(mover.funnels, positions)
            rest, unevenness = 1 - moves["leaps"], accepted[_STEP] / tries[_STEP] / rates[_STEP] - 1
            moves["dilations"] = rest * _DILATIONS * (mover.funnels.count["n"] > 0)
            # Where leaps cover the bulk, what is left is the tails, which slices cross faster than steps do.
            slices = min(max(unevenness, moves["leaps"], _FEWEST_SLICES), _MOST_SLICES)
            moves["slices"] = (rest - moves["dilations"]) * slices
        mover.tallies[:, :_WAIT] *= _MEMORY

    def settle(self, mover: AdaptiveMover) -> None:
        """Leaps and slices are exact only if the root and its inverse agree, and a climb changes the root."""
        if mover.climb["is_reshaped"]:
            invert(mover.shape)

    def report(self, movers: Sequence[AdaptiveMover]) -> dict[str, Any]:
        return {
            "scale": np.array([mover.scale["value"] for mover in movers]),
            "covariance": np.array([covariance(mover.shape) for mover in movers]),
            "leap_share": np.array([mover.moves["leaps"] for mover in movers]),
            "slice_share": np.array([mover.moves["slices"] for mover in movers]),
            "dilation_share": np.array([mover.moves["dilations"] for mover in movers]),
        }
