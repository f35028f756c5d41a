"""Hamiltonian and Langevin steps, with a step size and a mass that warm-up tunes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from mixwell.checks import require_between, require_count, require_positive
from mixwell.compiling.arrays import record
from mixwell.samplers.checks import per_coordinate, require_all_positive
from mixwell.samplers.contract import Kernel, Mover
from mixwell.samplers.leapfrog import Dynamics, land, launch, leapfrog, learn
from mixwell.samplers.mass import refit_mass
from mixwell.samplers.no_u_turn import NoUTurnMover
from mixwell.samplers.scales import probe_scales
from mixwell.samplers.target import Point, Target, acceptance_probability
from mixwell.samplers.tuning import (
    MOST_DENSE,
    covariance,
    loosen,
    new_dial,
    new_history,
    new_shape,
)

Mass = Literal["auto", "dense", "diagonal", "fixed"]
_GAIN = 2.0
# After divergences, warm-up aims at this share of the rejections that it had, down to the least.
_FEWER_REJECTIONS, _LEAST_REJECTION = 1 / 3, 0.002
_MOST_DOUBLINGS = 15
_LARGEST_DENSE = 2000


class PathMover(NamedTuple):  # compiled by numba
    """A path of about `n_steps`, and one Metropolis test. A fixed length could return to where it began."""

    dynamics: Dynamics
    n_steps: int

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        dynamics, reach = self.dynamics, self.n_steps // 2
        n_steps = self.n_steps - reach + int(rng.random() * (2 * reach + 1))
        start = launch(dynamics, target, point, rng)
        end, _ = leapfrog(dynamics, target, start, dynamics.step_size["value"], n_steps, start.energy)
        probability = acceptance_probability(start.energy - end.energy)
        return land(dynamics, target, end if rng.random() < probability else start), probability

    def adapt(self, point: Point, probability: float) -> None:
        learn(self.dynamics, probability)


@dataclass(frozen=True, kw_only=True)
class _GradientKernel(Kernel):
    acceptance: float = 0.8
    step_size: float | None = None
    mass: Mass = "auto"
    scales: ArrayLike | None = None
    needs_gradient = True

    def __post_init__(self) -> None:
        require_between("acceptance", self.acceptance, 0, 1)
        if not isinstance(self.mass, str) or self.mass not in get_args(Mass):
            raise ValueError(f"mass must be one of {get_args(Mass)}. Give each coordinate's sd as scales=.")
        if self.step_size is not None:
            require_positive("step_size", self.step_size)
        if self.scales is not None:
            require_all_positive("scales", self.scales)

    @property
    def _learns_mass(self) -> bool:
        """A step size that the user gives would mean nothing in units that then changed."""
        return self.mass != "fixed" and (self.mass != "auto" or self.step_size is None)

    @property
    def is_self_tuning(self) -> bool:
        return self._learns_mass

    def shorten_steps(self, mover: Mover) -> bool:
        dial = mover.dynamics.step_size
        rejection = _FEWER_REJECTIONS * (1 - dial["goal"])
        if self.step_size is not None or rejection < _LEAST_REJECTION:
            return False
        dial["goal"] = 1 - rejection
        # Rejections grow about as the square of the step, and errors this small would move the dial slowly.
        dial["gain"] /= math.sqrt(_FEWER_REJECTIONS)
        loosen(dial, math.sqrt(_FEWER_REJECTIONS))
        return True

    def _dynamics(self, target: Target, point: Point, rng: np.random.Generator) -> Dynamics:
        dimension = point.position.size
        if self.mass == "dense" and dimension > _LARGEST_DENSE:
            raise ValueError(
                f"A dense mass takes at most {_LARGEST_DENSE:,} dimensions. Use mass='diagonal'."
            )
        if self.scales is not None:
            scales = per_coordinate("scales", self.scales, dimension)
        else:
            scales = probe_scales(target, point, rng) if self._learns_mass else np.ones(dimension)
        dense = self.mass == "dense" or (
            self.mass == "auto" and self._learns_mass and dimension <= MOST_DENSE
        )
        return Dynamics(
            new_shape(scales, point.position, dense),
            new_dial(self.step_size or dimension**-0.25, self.acceptance, 0 if self.step_size else _GAIN),
            new_history(dimension),
            np.zeros(dimension),
            np.zeros(dimension),
            record(beta=math.nan, n_paths=0, n_leapfrogs=0),
        )

    def retune(self, mover: Mover) -> None:
        dynamics = mover.dynamics
        if self._learns_mass:
            loosen(dynamics.step_size, refit_mass(dynamics.shape, dynamics.gradients))

    def settle(self, mover: Mover) -> None:
        mover.dynamics.tally["n_paths"] = mover.dynamics.tally["n_leapfrogs"] = 0

    def report(self, movers: Sequence[Mover]) -> dict[str, Any]:
        chains = [mover.dynamics for mover in movers]
        return {
            "step_size": np.array([chain.step_size["value"] for chain in chains]),
            "target_acceptance": np.array([chain.step_size["goal"] for chain in chains]),
            "covariance": np.array([covariance(chain.shape) for chain in chains]),
            "n_steps": np.array([c.tally["n_leapfrogs"] / max(c.tally["n_paths"], 1) for c in chains]),
        }


@dataclass(frozen=True)
class Hamiltonian(_GradientKernel):
    """Hamiltonian Monte Carlo. By default each path runs until it turns back, which is the no-U-turn sampler.

    Parameters
    ----------
    n_steps : int
        Instead, take between half and one and a half times this many leapfrog steps. These need the density
        only at a path's end, so the gradient may be asked for outside the support.
    max_doublings : int
        A no-U-turn path has fewer than ``2 ** max_doublings`` steps.
    acceptance : float
        The mean probability of acceptance at which warm-up first aims. It aims higher if paths diverge.
    step_size : float
        A fixed step size, in units of `scales`. The mass is then fixed too, unless you name its kind.
    mass : {"auto", "dense", "diagonal", "fixed"}
        The kind of mass matrix to learn. "auto" is dense up to 100 dimensions.
    scales : array_like
        Each coordinate's sd, as a first guess or as the fixed value.
    """

    n_steps: int | None = None
    max_doublings: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_steps is not None:
            require_count("n_steps", self.n_steps, most=2**_MOST_DOUBLINGS)
        require_count("max_doublings", self.max_doublings, most=_MOST_DOUBLINGS)

    @property
    def cost(self) -> int:
        return self.n_steps or 15

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Mover, Point]:
        if self.n_steps is None:
            return NoUTurnMover(self._dynamics(target, point, rng), int(self.max_doublings)), point
        return PathMover(self._dynamics(target, point, rng), int(self.n_steps)), point


@dataclass(frozen=True, kw_only=True)
class Langevin(_GradientKernel):
    """Metropolis-adjusted Langevin, which is one leapfrog step. Its settings are those of `Hamiltonian`.

    With step size h and unit scales it proposes x + h^2 / 2 * gradient + h * noise.

    Parameters
    ----------
    acceptance : float
        The mean probability of acceptance at which warm-up first aims. It aims higher if paths diverge.
    step_size : float
        A fixed step size, in units of `scales`. The mass is then fixed too, unless you name its kind.
    mass : {"auto", "dense", "diagonal", "fixed"}
        The kind of mass matrix to learn. "auto" is dense up to 100 dimensions.
    scales : array_like
        Each coordinate's sd, as a first guess or as the fixed value.
    """

    acceptance: float = 0.574
    cost = 2

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[PathMover, Point]:
        return PathMover(self._dynamics(target, point, rng), 1), point
