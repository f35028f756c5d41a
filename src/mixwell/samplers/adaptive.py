"""Adaptive Metropolis: random-walk steps of a learned scale and covariance, mixed with leaps.

A leap is an independent draw from a Student t fitted to the warm-up. Where that fit is good, one leap does
the work of many steps. Where it is poor, warm-up sees the leaps rejected and all but stops making them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Point, Target, metropolis, portable
from mixwell.samplers.tuning import (
    MOST_DENSE,
    Shape,
    copy_into,
    covariance,
    loosen,
    new_dial,
    new_shape,
    probe_scales,
    refit,
    remember,
    stretch,
    turn,
)

_FEWEST_LEAPS, _MOST_LEAPS = 0.05, 0.8
_MOST_WARMUP = 50_000


class AdaptiveMover(NamedTuple):  # compiled by numba
    shape: Shape
    scale: Record
    leaps: Record
    noise: Floats  # of the latest random-walk step
    climb: Record  # the first stage of warm-up, which lasts until the log density has stopped rising

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        shape, leaps = self.shape, self.leaps
        noise = rng.standard_normal(shape.mean.size)
        leaps["is_latest"] = is_leap = rng.random() < leaps["share"]
        if is_leap:
            freedom = leaps["freedom"]
            origin, size = shape.mean, math.sqrt(freedom / _chi_square(freedom, rng))
            offset = point.position - shape.mean
            here = shape.inverse_root.dot(offset) if shape.root.size else offset / shape.scales
            tails = (freedom + size * size * noise.dot(noise)) / (freedom + here.dot(here))
            log_correction = 0.5 * (freedom + noise.size) * math.log(tails)
        else:
            origin, size, log_correction = point.position, self.scale["value"], 0.0
            copy_into(self.noise, noise)
        return metropolis(target, point, origin + size * stretch(shape, noise), log_correction, rng)

    def adapt(self, point: Point, probability: float) -> None:
        climb = self.climb
        if climb["steps_left"]:
            _reshape(self.shape.root, self.noise, probability - self.scale["goal"])
            climb["steps_left"] -= 1
            if point.log_density > climb["level"] + 3 + self.noise.size:
                climb["level"], climb["steps_left"] = point.log_density, climb["patience"]
        if 2 * climb["steps_left"] <= climb["patience"]:
            remember(self.shape.history, point.position)
        if self.leaps["is_latest"]:
            self.leaps["n_tried"] += 1.0
            self.leaps["n_accepted"] += probability
        else:
            turn(self.scale, probability)


@portable
def _reshape(root: Floats, noise: Floats, surplus: float) -> None:
    """Vihola's rule: widen or narrow the direction just tried, by how its probability compares with the goal.

    Unlike a covariance, this is not misled by the climb from a far-off start.
    """
    changes = (math.sqrt(1.0 + surplus) - 1.0) / (noise @ noise) * (root @ noise)
    root += changes.reshape(-1, 1) * noise


@portable
def _chi_square(freedom: int, rng: np.random.Generator) -> float:
    """For an even number of degrees of freedom. NumPy's gamma sampler is slow to compile."""
    product = 1.0
    for _ in range(freedom // 2):
        product *= 1.0 - rng.random()
    return -2.0 * math.log(product)


@dataclass(frozen=True)
class AdaptiveMetropolis(Kernel):
    """The default kernel. It learns during warm-up only, so the draws come from a fixed Markov chain.

    With `leaps=False` it is a pure random walk. With `tunes_scale=False` the step is the multiple of the
    covariance that suits a Gaussian, whatever the acceptance rate.
    """

    leaps: bool = True
    tunes_scale: bool = True
    advice = "If they sit in separate modes, use kernel=Tempering(); in many dimensions, Hamiltonian()."

    def warmup(self, dimension: int) -> int:
        return min(2000 + 30 * dimension**2, _MOST_WARMUP)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[AdaptiveMover, Point]:
        scales = probe_scales(target, point) if self.tunes_scale else np.ones(point.position.size)
        return _new_mover(point.position, scales, gain=float(self.tunes_scale)), point

    def retune(self, mover: AdaptiveMover) -> None:
        if mover.climb["steps_left"]:
            return
        if mover.climb["patience"]:
            mover.shape.inverse_root[:] = np.linalg.inv(mover.shape.root)
        loosen(mover.scale, 1 / refit(mover.shape))
        if self.leaps:
            # Share the moves by the squared distance that each kind travels, per coordinate and in sds.
            leaps = mover.leaps
            by_leap = leaps["n_accepted"] / (leaps["n_tried"] + 1)
            by_step = mover.scale["goal"] * mover.scale["value"] ** 2
            leaps["share"] = np.clip(by_leap / (by_leap + by_step / 2), _FEWEST_LEAPS, _MOST_LEAPS)
            leaps["n_tried"] = leaps["n_accepted"] = 0.0

    def report(self, movers: Sequence[AdaptiveMover]) -> dict[str, Any]:
        return {
            "scale": np.array([mover.scale["value"] for mover in movers]),
            "covariance": np.array([covariance(mover.shape) for mover in movers]),
            "leap_share": np.array([mover.leaps["share"] for mover in movers]),
        }


def _new_mover(position: Floats, scales: Floats, gain: float) -> AdaptiveMover:
    dimension = position.size
    # The best scale and rate for a Gaussian: the rate falls from 0.44 in one dimension to 0.234 in many.
    scale = new_dial(2.38 / math.sqrt(dimension), 0.234 + 0.206 / dimension, gain)
    freedom = 2 * min(3 + dimension // 3, 20)
    leaps = record(share=0.0, freedom=freedom, is_latest=False, n_tried=0.0, n_accepted=0.0)
    is_dense = dimension <= MOST_DENSE
    patience = 100 + 40 * dimension if is_dense and gain and dimension > 1 else 0
    climb = record(level=-math.inf, steps_left=patience, patience=patience)
    return AdaptiveMover(new_shape(scales, position, is_dense), scale, leaps, np.zeros(dimension), climb)
