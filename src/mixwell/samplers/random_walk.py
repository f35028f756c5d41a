"""Metropolis with a fixed, symmetric step: Gaussian, or uniform on a ball."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.samplers.checks import per_coordinate, require_all_positive
from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Point, Target, metropolis


class GaussianMover(NamedTuple):  # compiled by numba
    scale: Floats

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        candidate = point.position + self.scale * rng.standard_normal(self.scale.size)
        return metropolis(target, point, candidate, 0.0, rng)


@dataclass(frozen=True)
class RandomWalk(Kernel):
    """Metropolis with Gaussian steps. Nothing is tuned.

    Parameters
    ----------
    scale : array_like
        The step's sd: one number, or one for each coordinate.
    """

    scale: ArrayLike = 1.0

    def __post_init__(self) -> None:
        require_all_positive("scale", self.scale)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[GaussianMover, Point]:
        return GaussianMover(per_coordinate("scale", self.scale, point.position.size)), point


class BallMover(NamedTuple):
    radius: Floats

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        direction = rng.standard_normal(self.radius.size)
        reach = rng.random() ** (1 / direction.size) / math.sqrt(direction @ direction)
        return metropolis(target, point, point.position + reach * self.radius * direction, 0.0, rng)


@dataclass(frozen=True)
class BallWalk(Kernel):
    """Steps uniform on a ball. The domain is where the log density exceeds -inf.

    A proposal outside is a rejection. To draw again instead would thin the sample near the boundary.

    Parameters
    ----------
    radius : array_like
        One number, or one for each coordinate.
    """

    radius: ArrayLike

    def __post_init__(self) -> None:
        require_all_positive("radius", self.radius)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[BallMover, Point]:
        return BallMover(per_coordinate("radius", self.radius, point.position.size)), point
