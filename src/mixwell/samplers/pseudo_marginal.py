"""Likelihoods that can only be estimated, or only simulated: pseudo-marginal Metropolis and ABC.

A point keeps the estimate with which it was accepted. That alone makes any Metropolis kernel exact.
"""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import require_choice, require_count
from mixwell.compiling.callbacks import bind, bind_own, call
from mixwell.samplers.adaptive import AdaptiveMetropolis
from mixwell.samplers.checks import (
    PositionError,
    checked_density,
    checked_target,
    per_coordinate,
    require_all_positive,
    require_function,
)
from mixwell.samplers.contract import Kernel, Mover
from mixwell.samplers.hastings import MetropolisHastings
from mixwell.samplers.parameters import Parameters
from mixwell.samplers.random_walk import BallWalk, RandomWalk
from mixwell.samplers.target import Density, Point, Target, evaluate, log_add, new_counts

_MOST_FIRST_TRIES = 10_000


@dataclass(frozen=True)
class _Noisy(Kernel):
    kernel: Kernel = field(default_factory=AdaptiveMetropolis, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, AdaptiveMetropolis | RandomWalk | BallWalk | MetropolisHastings):
            raise ValueError(
                "A noisy density needs AdaptiveMetropolis, RandomWalk, BallWalk or MetropolisHastings as its "
                "kernel. To temper it, put Tempering on the outside."
            )
        if isinstance(self.kernel, AdaptiveMetropolis):
            # Noise caps the acceptance rate, so a scale that chased the usual rate would shrink to nothing.
            object.__setattr__(self, "kernel", replace(self.kernel, tunes_scale=False))

    @property
    def on_vectors(self) -> bool:
        return self.kernel.on_vectors

    def warmup(self, dimension: int) -> int:
        return 2 * self.kernel.warmup(dimension)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Mover, Point]:
        return self.kernel.init(target, point, rng)

    def retune(self, mover: Mover) -> None:
        self.kernel.retune(mover)

    def report(self, movers: Sequence[Mover]) -> dict[str, Any]:
        return self.kernel.report(movers)


def _first_point(target: Target, position: Any, remedy: str) -> tuple[Target, Point]:
    """An estimate may be zero by chance, so try again until it is not."""
    with np.errstate(all="ignore"):
        for _ in range(_MOST_FIRST_TRIES):
            if (point := evaluate(target, position)).log_density > -math.inf:
                return target, point
    raise PositionError(
        f"{_MOST_FIRST_TRIES:,} estimates at {{place}} were all zero or NaN. {remedy}", position
    )


@dataclass(frozen=True)
class PseudoMarginal(_Noisy):
    """Sample exactly when `log_density(x, rng, *args)` is the log of an unbiased estimate of the density.

    The estimate must be unbiased before the log is taken, and draw its randomness from `rng`.

    Parameters
    ----------
    kernel : Kernel
        `AdaptiveMetropolis` (the default), `RandomWalk`, `BallWalk` or `MetropolisHastings`.
    """

    advice = "If the chains stick, make the estimate less noisy: an sd of about 1 in its log is best."
    passes_rng = True

    def make_target(self, density: Density, position: Any, rng: np.random.Generator) -> tuple[Target, Point]:
        noisy = checked_density(Density(density.log_density, None, (rng, *density.args)), position)
        return _first_point(
            Target(noisy, new_counts(), args=density.args), position, "Start inside the support."
        )


@dataclass(frozen=True)
class ABC(_Noisy):
    """Approximate Bayesian computation by MCMC. The density given to `sample` is the log prior.

    Parameters
    ----------
    simulate : callable
        ``simulate(x, rng, *args)`` returns the summaries of one simulated data set.
    observed : array_like
        The summaries of the real data.
    tolerance : array_like
        How far the two may differ: one number, or one for each summary.
    window : {"gaussian", "uniform"}
        With r the distance in tolerances, weigh a simulation by exp(-r^2 / 2), or by whether r is at most 1.
    n_simulations : int
        How many are averaged at each point. More make the chain stick less, on the same target.
    kernel : Kernel
        `AdaptiveMetropolis` (the default), `RandomWalk`, `BallWalk` or `MetropolisHastings`.
    """

    simulate: Callable[..., Any]
    observed: ArrayLike
    tolerance: ArrayLike
    window: Literal["gaussian", "uniform"] = "gaussian"
    n_simulations: int = 1
    advice = "If the chains stick, raise n_simulations or the tolerance."

    def __post_init__(self) -> None:
        super().__post_init__()
        require_function("simulate", self.simulate)
        require_all_positive("tolerance", self.tolerance)
        require_count("n_simulations", self.n_simulations)
        require_choice("window", self.window, ("gaussian", "uniform"))
        observed = np.asarray(self.observed)
        if observed.dtype.kind not in "biuf" or observed.ndim > 1 or not np.isfinite(observed).all():
            raise ValueError("observed must be a finite number, or a vector of them.")

    @property
    def cost(self) -> int:
        return self.n_simulations

    def transformed(self, parameters: Parameters) -> Self:
        return replace(self, simulate=parameters.simulator(self.simulate))

    def make_target(self, density: Density, position: Any, rng: np.random.Generator) -> tuple[Target, Point]:
        log_prior, args = checked_target(density, position, rng)[0].density.log_density, density.args
        observed = np.array(self.observed, dtype=float, ndmin=1)
        simulated = self.simulate(position, rng, *args)
        if np.atleast_1d(simulated).shape != observed.shape:
            raise ValueError(
                f"simulate must return {observed.size} summaries, like observed, not {reprlib.repr(simulated)}."
            )
        simulate = bind(self.simulate, position, rng, *args)
        tolerance = per_coordinate("tolerance", self.tolerance, observed.size)
        given = (rng, log_prior, simulate, args, observed, tolerance, self.window == "uniform", self.cost)
        noisy = Density(bind_own(_log_estimate, position, *given), None, given)
        remedy = "Start where simulations resemble the data, or raise the tolerance."
        return _first_point(Target(noisy, new_counts(), args=args), position, remedy)


def _log_estimate(
    position: Any,
    rng: np.random.Generator,
    log_prior: Callable[..., float],
    simulate: Callable[..., Any],
    args: tuple[Any, ...],
    observed: Floats,
    tolerance: Floats,
    is_uniform: bool,
    n_simulations: int,
) -> float:
    """The prior times the mean weight of some simulations. One that gives NaN has no weight."""
    prior = float(call(log_prior, (position, *args)))
    if not prior > -math.inf:
        return prior  # the simulator need not work outside the prior's support
    log_total, n_failed = -math.inf, 0
    for _ in range(n_simulations):
        misses = (call(simulate, (position, rng, *args)) - observed) / tolerance
        squared = float(misses @ misses)
        if math.isnan(squared):
            n_failed += 1
        elif not is_uniform:
            log_total = log_add(log_total, -0.5 * squared)
        elif squared <= 1.0:
            log_total = log_add(log_total, 0.0)
    return math.nan if n_failed == n_simulations else prior + log_total - math.log(n_simulations)
