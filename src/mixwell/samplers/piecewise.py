"""Zig-Zag and the bouncy particle: straight flights, which turn at random times when they lead downhill.

Both fly in coordinates where the user's bound on the curvature is the identity. There the rate of turning
can grow only so fast along a flight, so turns are proposed from a linear bound and then thinned.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import require_positive
from mixwell.compiling.arrays import Record, record
from mixwell.diagnostics.matrices import covariance_root
from mixwell.samplers.checks import per_coordinate, require_all_positive
from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Point, Target, evaluate, height, portable, slope
from mixwell.samplers.tuning import Shape, new_dial, new_shape, stretch, stretch_gradient, turn

_ROUNDING = 1e-6
_LONGEST_DURATION = 1000.0
# Warm-up makes a step as long as it takes to turn as often as on a standard normal in this time.
_STANDARD_DURATION = 2.0


class RateBoundError(ValueError):
    """The rate of turning exceeded its bound, so the draws would have come from the wrong law."""


class PiecewiseMover(NamedTuple):  # compiled by numba
    shape: Shape
    velocity: Floats  # Zig-Zag's, which lasts from step to step
    bounces: bool
    duration: Record
    tally: Record

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        shape, position, remaining = self.shape, point.position, self.duration["value"]
        velocity = rng.standard_normal(position.size) if self.bounces else self.velocity
        growth = float(velocity @ velocity) if self.bounces else math.sqrt(position.size)
        gradient, n_turns = stretch_gradient(shape, slope(target, position)), 0
        while remaining > 0.0:
            rates = _rates(self.bounces, velocity, gradient)
            # When the integral of each bound, max(0, rate + growth * t), reaches an exponential draw.
            ahead = np.maximum(rates, 0.0) ** 2 + 2.0 * growth * rng.standard_exponential(rates.size)
            waits = (np.sqrt(ahead) - rates) / growth
            first = waits.argmin()
            flight = min(waits[first], remaining)
            remaining -= flight
            position = position + flight * stretch(shape, velocity)
            gradient = stretch_gradient(shape, slope(target, position))
            reached = _rates(self.bounces, velocity, gradient)
            _check_bound(rates, reached, growth * flight)
            if remaining > 0.0 and rng.random() * (rates[first] + growth * flight) < reached[first]:
                n_turns += 1
                if self.bounces:
                    velocity = velocity + 2.0 * reached[0] / float(gradient @ gradient) * gradient
                else:
                    velocity[first] = -velocity[first]
        self.tally["latest_turns"] = n_turns
        target.counts["events"] += n_turns
        end = evaluate(target, position)
        if height(target, end) == -math.inf:
            raise ValueError(_LEFT_THE_SUPPORT)
        return end, 1.0

    def adapt(self, point: Point, probability: float) -> None:
        if self.duration["gain"]:
            turn(self.duration, 1.0 - 0.5 * min(self.tally["latest_turns"] / self.tally["wanted_turns"], 4.0))
            self.duration["value"] = min(self.duration["value"], _LONGEST_DURATION)


_LEFT_THE_SUPPORT = (
    "The particle reached a point where the density is zero or its gradient is not finite. "
    "This sampler needs a smooth density that is positive everywhere: transform any bounded parameter."
)


@portable
def _rates(bounces: bool, velocity: Floats, gradient: Floats) -> Floats:
    """How steeply the flight leads downhill, as a whole or in each coordinate. A negative rate acts as zero."""
    return np.full(1, -float(velocity @ gradient)) if bounces else -velocity * gradient


@portable
def _check_bound(before: Floats, after: Floats, most_growth: float) -> None:
    """Every rate is checked after every flight, and not only the one whose turn was proposed."""
    excess = (after - before - _ROUNDING * (1.0 + np.abs(before))).max()
    if not math.isfinite(excess):
        raise ValueError(_LEFT_THE_SUPPORT)
    if excess > most_growth * (1.0 + _ROUNDING):
        raise RateBoundError(
            "The rate of turning exceeded its bound: the log density bends more sharply than curvature= allows. "
            "Raise it. If the curvature has no bound, use Hamiltonian()."
        )


@dataclass(frozen=True)
class _Piecewise(Kernel):
    curvature: ArrayLike
    duration: float | None = None
    needs_gradient = True
    cost = 10
    bounces: ClassVar[bool]

    def __post_init__(self) -> None:
        if np.ndim(self.curvature) != 2:
            require_all_positive("curvature", self.curvature)
        if self.duration is not None:
            require_positive("duration", self.duration)

    def warmup(self, dimension: int) -> int:
        return 500

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[PiecewiseMover, Point]:
        dimension = point.position.size
        wanted = (
            _STANDARD_DURATION * (math.sqrt(dimension) if self.bounces else dimension) / math.sqrt(math.tau)
        )
        mover = PiecewiseMover(
            self._shape(point.position),
            rng.choice([-1.0, 1.0], dimension),
            self.bounces,
            new_dial(self.duration or _STANDARD_DURATION, goal=0.5, gain=0.0 if self.duration else 1.0),
            record(latest_turns=0, wanted_turns=wanted),
        )
        return mover, point

    def _shape(self, position: Floats) -> Shape:
        dimension = position.size
        if np.ndim(self.curvature) != 2:
            return new_shape(per_coordinate("curvature", self.curvature, dimension) ** -0.5, position, False)
        factor = covariance_root("curvature", self.curvature, dimension)
        shape = new_shape(np.ones(dimension), position, True)
        shape.root[:], shape.inverse_root[:] = np.linalg.inv(factor).T, factor.T
        return shape

    def report(self, movers: Sequence[PiecewiseMover]) -> dict[str, Any]:
        return {"duration": np.array([mover.duration["value"] for mover in movers])}


class ZigZag(_Piecewise):
    """The Zig-Zag process (Bierkens, Fearnhead and Roberts 2019): each turn reverses one coordinate.

    Parameters
    ----------
    curvature : float, vector or matrix
        A Q such that the log density's Hessian lies between -Q and Q everywhere. A rate observed above the
        resulting bound raises `RateBoundError`.
    duration : float
        The time between draws, at unit speed in the coordinates where Q is the identity. Tuned by default.
    """

    bounces = False


class BouncyParticle(_Piecewise):
    """The bouncy particle (Bouchard-Cote, Vollmer and Doucet 2018): each turn reflects off a contour.

    Its settings are those of `ZigZag`. Each step begins with a fresh Gaussian velocity, without which the
    particle could circle a mode for ever.

    Parameters
    ----------
    curvature : float, vector or matrix
        A Q such that the log density's Hessian lies between -Q and Q everywhere. A rate observed above the
        resulting bound raises `RateBoundError`.
    duration : float
        The time between draws, at unit speed in the coordinates where Q is the identity. Tuned by default.
    """

    bounces = True
