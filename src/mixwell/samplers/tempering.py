"""Parallel tempering around any kernel: a copy of it runs on each rung of a ladder, and the rungs swap states."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.compiling.callbacks import bind, call, is_compilable
from mixwell.compiling.held import Held
from mixwell.samplers.adaptive import AdaptiveMetropolis
from mixwell.samplers.checks import (
    check_gradient,
    checked_density,
    per_coordinate,
    require_all_positive,
    require_function,
)
from mixwell.samplers.contract import Kernel, Mover, adapt, step
from mixwell.samplers.hastings import require_same_type
from mixwell.samplers.ladder import Ladder, forget, new_ladder, respace, swap
from mixwell.samplers.ladder_report import summarise
from mixwell.samplers.parameters import Parameters
from mixwell.samplers.reference import gaussian_reference
from mixwell.samplers.target import Density, Point, Target, evaluate, portable

_MOST_RUNGS = 1000
_DEFAULT_SPREAD = 10.0


class Replicas(NamedTuple):
    """The states of all the rungs. The position and density are the coldest one's, which is the draw."""

    position: Any
    log_density: float
    points: list[Point]


class TemperingMover(NamedTuple):  # compiled by numba
    movers: list[Held]  # one for each rung
    ladder: Ladder
    probabilities: Floats  # of each rung's latest move
    reference: Density | None
    draw: Callable[..., Any] | None  # from the reference, in place of the hottest rung's move
    draw_args: tuple[Any, ...]

    def step(self, target: Target, point: Replicas, rng: np.random.Generator) -> tuple[Replicas, float]:
        ladder, points = self.ladder, point.points[:]
        log_ratios = np.empty(len(points))
        for replica, each in enumerate(points):
            log_ratios[replica] = each.log_density - each.log_reference
        swap(ladder, log_ratios, rng)
        n_divergences = target.counts["divergences"]
        for rung in range(len(points)):
            target.counts["divergences"] = n_divergences  # only the coldest rung's cast doubt on the draws
            replica, beta = ladder.replicas[rung], float(ladder.betas[rung])
            tempered = Target(target.density, target.counts, self.reference, beta, target.args)
            points[replica], self.probabilities[rung] = _explore(
                self.movers[rung].value, tempered, points[replica], rng, self.draw, self.draw_args
            )
        coldest = points[ladder.replicas[-1]]
        return Replicas(coldest.position, coldest.log_density, points), self.probabilities[-1]

    def adapt(self, point: Replicas, probability: float) -> None:
        for rung in range(0 if self.draw is None else 1, len(self.movers)):
            adapt(self.movers[rung].value, point.points[self.ladder.replicas[rung]], self.probabilities[rung])


@portable
def _explore(
    mover: Mover, target: Target, point: Point, rng: np.random.Generator, draw: Any, args: tuple[Any, ...]
) -> tuple[Point, float]:
    if draw is not None:  # noqa: SIM102  (Numba drops the branch only if this test stands alone)
        if target.beta == 0.0:
            return evaluate(target, call(draw, (rng, *args))), 1.0
    return step(mover, target, point, rng)


@dataclass(frozen=True)
class Tempering(Kernel):
    """Run `kernel` on the laws reference^(1 - beta) * density^beta, for betas from 0 to 1.

    Parameters
    ----------
    kernel : Kernel
        What moves on each rung; by default `AdaptiveMetropolis()`.
    n_rungs : int
        How many betas. Warm-up spaces them so that all swaps are equally likely.
    betas : array_like
        In place of `n_rungs`, a fixed ladder that ends at 1.
    reference : callable
        ``reference(x, *args)``, the log density of a law that is easy to sample, such as the prior. By
        default it is a Gaussian about the start; for `MetropolisHastings` and `Gibbs`, it is uniform.
    reference_gradient : callable
        Its gradient, if `kernel` uses gradients.
    draw_reference : callable
        ``draw_reference(rng, *args)``, an exact draw from it.
    log_reference_z : float
        The log of its integral, or of the number of states. It turns a ratio into ln Z.
    spread : array_like
        The sd of the default Gaussian, which must reach every mode. By default 10 max(1, abs(start)).
    """

    kernel: Kernel = field(default_factory=AdaptiveMetropolis)
    n_rungs: int = 16
    betas: ArrayLike | None = None
    reference: Callable[..., float] | None = None
    reference_gradient: Callable[..., Floats] | None = None
    draw_reference: Callable[..., Any] | None = None
    log_reference_z: float | None = None
    spread: ArrayLike | None = None
    judges_rejections = False  # a swap carries the state out of such a region

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel) or isinstance(self.kernel, Tempering):
            raise ValueError(f"Tempering wraps another kernel, such as Hamiltonian(), not {self.kernel!r}.")
        require_count("n_rungs", self.n_rungs, 2, _MOST_RUNGS)
        if new_ladder(self._first_betas()).betas[-1] != 1:
            raise ValueError("The last of the betas must be 1, which is the target itself.")
        if self.log_reference_z is not None and self._first_betas()[0] != 0:
            raise ValueError("ln Z needs a ladder that reaches the reference. Begin the betas at 0.")
        for name in ("reference", "reference_gradient", "draw_reference"):
            if getattr(self, name) is not None:
                require_function(name, getattr(self, name))
        if self.reference is not None and self.needs_gradient and self.reference_gradient is None:
            raise ValueError("This kernel needs the gradient of the reference too. Pass reference_gradient=.")
        if self._is_gaussian and (self.draw_reference or self.reference_gradient):
            raise ValueError("Pass the reference's log density too, as reference=.")
        if self.spread is not None:
            require_all_positive("spread", self.spread)
            if not self._is_gaussian:
                raise ValueError(
                    "spread belongs to the default Gaussian reference, which is not in use here."
                )

    @property
    def on_vectors(self) -> bool:
        return self.kernel.on_vectors

    @property
    def needs_gradient(self) -> bool:
        return self.kernel.needs_gradient

    @property
    def passes_rng(self) -> bool:
        return self.kernel.passes_rng

    @property
    def cost(self) -> int:
        return self._first_betas().size * self.kernel.cost

    @property
    def _is_gaussian(self) -> bool:
        return self.reference is None and self.on_vectors

    def _first_betas(self) -> Floats:
        if self.betas is not None:
            return np.asarray(self.betas, dtype=float)
        return np.linspace(0, 1, self.n_rungs) ** (4 if self.on_vectors else 1)

    def warmup(self, dimension: int) -> int:
        return self.kernel.warmup(dimension)

    def make_target(self, density: Density, position: Any, rng: np.random.Generator) -> tuple[Target, Point]:
        return self.kernel.make_target(density, position, rng)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[TemperingMover, Replicas]:
        reference, draw = self._reference(target, point.position, rng)
        target = target._replace(reference=reference)
        point = point._replace(log_reference=evaluate(target, point.position).log_reference)
        if not math.isfinite(point.log_reference):
            raise ValueError("The reference's log density must be finite at the start.")
        ladder = new_ladder(self._first_betas())
        movers = [self.kernel.init(target._replace(beta=float(beta)), point, rng)[0] for beta in ladder.betas]
        args = target.args if reference is None else reference.args
        mover = TemperingMover(list(map(Held, movers)), ladder, np.zeros(len(movers)), reference, draw, args)
        return mover, Replicas(point.position, point.log_density, [point] * len(movers))

    def _reference(self, target: Target, start: Any, rng: np.random.Generator) -> tuple[Density | None, Any]:
        if self._is_gaussian:
            spread = _DEFAULT_SPREAD * np.maximum(1, np.abs(start)) if self.spread is None else self.spread
            sds, compiled = per_coordinate("spread", spread, start.size), is_compilable(target)
            return gaussian_reference(start, sds, rng, compiled=compiled, needs_gradient=self.needs_gradient)
        reference, draw = None, None
        if self.reference is not None:
            given = Density(self.reference, self.reference_gradient, target.args)
            reference = checked_density(given, start, self.needs_gradient)
            if self.needs_gradient:
                check_gradient(reference, start, rng)
        if self.draw_reference is not None:
            drawn = self.draw_reference(rng, *target.args)
            if isinstance(start, np.ndarray) and getattr(drawn, "shape", None) != start.shape:
                raise ValueError(f"draw_reference must return an array of the start's shape, {start.shape}.")
            draw = bind(self.draw_reference, rng, *target.args)
            require_same_type("draw_reference", draw, start, drawn)
        return reference, draw

    def retune(self, mover: TemperingMover) -> None:
        if self.betas is None:
            respace(mover.ladder)
        for each in mover.movers:
            self.kernel.retune(each.value)

    def shorten_steps(self, mover: TemperingMover) -> bool:
        return self.kernel.shorten_steps(mover.movers[-1].value)

    def transformed(self, parameters: Parameters) -> Self:
        wrappers: dict[str, Callable[..., Any]] = {
            "reference": parameters.log_density,
            "reference_gradient": parameters.gradient,
            "draw_reference": parameters.draw,
        }
        given = {name: wrap(name, own) for name, wrap in wrappers.items() if (own := getattr(self, name))}
        return replace(self, kernel=self.kernel.transformed(parameters), **given)

    def settle(self, mover: TemperingMover) -> None:
        forget(mover.ladder)
        for each in mover.movers:
            self.kernel.settle(each.value)

    def report(self, movers: Sequence[TemperingMover]) -> dict[str, Any]:
        log_z = self.log_reference_z
        if log_z is None and self._is_gaussian and self._first_betas()[0] == 0:
            log_z = 0.0
        coldest = self.kernel.report([mover.movers[-1].value for mover in movers])
        return coldest | {"ladder": summarise([mover.ladder for mover in movers], log_z)}
