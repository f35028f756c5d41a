"""What every sampler provides: `Kernel.init` makes a mover, and `step` moves a point with it.

A mover is a named tuple of one chain's settings, with a method `step(target, point, rng)` that returns the
next point and its probability of acceptance. If it tunes itself, it also has `adapt(point, probability)`, which follows
each warm-up step and updates its arrays in place. Both use only what Numba can compile, and never run
compiled unless all of the user's functions do.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numba.extending import overload

from mixwell.compiling import OPTIONS
from mixwell.samplers.checks import checked_target
from mixwell.samplers.parameters import Parameters
from mixwell.samplers.target import Density, Point, Target

type Mover = Any


class Kernel(ABC):
    """A sampler's settings. It holds no state, so one kernel serves any number of chains and runs."""

    #: What to try, besides a longer run, when the chains have not converged.
    advice = ""

    @property
    def on_vectors(self) -> bool:
        """Whether positions are vectors of real numbers, rather than states of any kind."""
        return True

    @property
    def needs_gradient(self) -> bool:
        return False

    @property
    def passes_rng(self) -> bool:
        """Whether the log density takes a random generator before `args`."""
        return False

    @property
    def is_self_tuning(self) -> bool:
        """Whether warm-up finds the units. If so, it begins by bringing a far-off start within reach."""
        return False

    @property
    def judges_rejections(self) -> bool:
        """Whether a region in which its proposals fail is one that the chain cannot explore."""
        return self.on_vectors

    @property
    def cost(self) -> int:
        """Roughly how many evaluations a step takes. It bounds the length of an automatic run."""
        return 1

    def warmup(self, dimension: int) -> int:
        return 1000

    def make_target(self, density: Density, position: Any, rng: np.random.Generator) -> tuple[Target, Point]:
        """Check the user's functions at a chain's start, and make its target and first point."""
        return checked_target(density, position, rng, self.needs_gradient)

    @abstractmethod
    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Mover, Any]:
        """A new chain's mover, and the point to pass to its first step."""

    def retune(self, mover: Mover) -> None:  # noqa: B027
        """Adaptation that is too costly for every step. Python calls it between windows of warm-up."""

    def shorten_steps(self, mover: Mover) -> bool:
        """Paths have diverged: aim at shorter steps in the coming warm-up. False if that cannot be done."""
        return False

    def transformed(self, parameters: Parameters) -> Self:
        """This kernel with any functions that it holds of the user's made functions of the position."""
        return self

    def settle(self, mover: Mover) -> None:  # noqa: B027
        """Warm-up has ended: forget any statistics that should describe the draws alone."""

    def report(self, movers: Sequence[Mover]) -> dict[str, Any]:
        """What the chains tuned or measured, by name."""
        return {}


def step(mover: Mover, target: Target, point: Any, rng: np.random.Generator) -> tuple[Any, float]:
    return mover.step(target, point, rng)


def adapt(mover: Mover, point: Any, probability: float) -> None:
    if hasattr(mover, "adapt"):
        mover.adapt(point, probability)


@overload(step, strict=False, jit_options=OPTIONS | {"forceinline": True})
def _compiled_step(mover: Any, target: Any, point: Any, rng: Any) -> Any:
    return mover.instance_class.step


@overload(adapt, strict=False, jit_options=OPTIONS | {"forceinline": True})
def _compiled_adapt(mover: Any, point: Any, probability: Any) -> Any:
    return getattr(mover.instance_class, "adapt", lambda mover, point, probability: None)
