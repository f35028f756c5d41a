"""Adaptive Metropolis: random-walk steps of a learned scale and covariance, mixed with leaps.

A leap is an independent draw from a Student t fitted to the warm-up. Where that fit is good, one leap does
the work of many steps. Where it is poor, warm-up sees the leaps rejected and all but stops making them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Floats, Point, Record, Target, metropolis, portable, record
from mixwell.samplers.tuning import (
    MOST_DENSE,
    Shape,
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

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        shape, leaps = self.shape, self.leaps
        noise = rng.standard_normal(shape.mean.size)
        leaps["is_latest"] = is_leap = rng.random() < leaps["share"]
        if is_leap:
            freedom = leaps["freedom"]
            origin, size = shape.mean, math.sqrt(freedom / _chi_square(freedom, rng))
            offset = point.position - shape.mean
            here = shape.inverse_root @ offset if shape.root.size else offset / shape.scales
            tails = (freedom + size * size * (noise @ noise)) / (freedom + here @ here)
            log_correction = 0.5 * (freedom + noise.size) * math.log(tails)
        else:
            origin, size, log_correction = point.position, self.scale["value"], 0.0
        return metropolis(target, point, origin + size * stretch(shape, noise), log_correction, rng)

    def adapt(self, point: Point, chance: float) -> None:
        remember(self.shape.history, point.position)
        if self.leaps["is_latest"]:
            self.leaps["n_tried"] += 1.0
            self.leaps["n_accepted"] += chance
        else:
            turn(self.scale, chance)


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
        return min(1000 + 20 * dimension**2, _MOST_WARMUP)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[AdaptiveMover, Point]:
        scales = probe_scales(target, point) if self.tunes_scale else np.ones(point.position.size)
        return _new_mover(point.position, scales, gain=float(self.tunes_scale)), point

    def retune(self, mover: AdaptiveMover) -> None:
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
    return AdaptiveMover(new_shape(scales, position, dimension <= MOST_DENSE), scale, leaps)
