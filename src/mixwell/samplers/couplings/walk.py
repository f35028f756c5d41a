"""Couple random-walk Metropolis with itself: propose the same point if possible, and else mirror the step."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record
from mixwell.compiling.callbacks import run
from mixwell.diagnostics.matrices import covariance_root, differs_from_last
from mixwell.running import RandomState, spawn_generators
from mixwell.samplers.adaptive import AdaptiveMetropolis
from mixwell.samplers.checks import (
    as_vector,
    checked_target,
    per_coordinate,
    require_all_positive,
    require_function,
    require_tuple,
)
from mixwell.samplers.couplings.lagged import Integrate, LaggedCoupling
from mixwell.samplers.sampling import sample
from mixwell.samplers.target import Density, Point, Target, acceptance_probability, evaluate, portable
from mixwell.samplers.tuning import copy_into

_PILOT_CHAINS = 4


class CoupledWalk(LaggedCoupling):
    """Pairs of random-walk Metropolis chains. The function to estimate takes a position.

    Parameters
    ----------
    log_density : callable
        ``log_density(x, *args)``, of a vector.
    start : array_like or callable
        A point, or ``start(rng)``, which draws one. Spread it over every region that may hold a mode.
    scale : array_like
        The Gaussian step's sd, one for each coordinate, or its covariance matrix. By default a separate run
        tunes it. It is then fixed, and `step_covariance` holds it.
    args : tuple
        Further arguments for your functions.
    random_state : int or numpy.random.Generator
        The seed of that tuning.
    """

    def __init__(
        self,
        log_density: Callable[..., Any],
        start: ArrayLike | Callable[[np.random.Generator], ArrayLike],
        scale: ArrayLike | None = None,
        *,
        args: tuple[Any, ...] = (),
        random_state: RandomState = None,
    ) -> None:
        require_tuple(args)
        # `meet` and `estimate` take the first two streams, and must not share one with the tuning.
        rng = spawn_generators(random_state, 3)[2]
        self._draw_start = start if callable(start) else None
        position = as_vector(start(rng) if callable(start) else start)
        self._target, self._first = checked_target(Density(log_density, None, args), position, rng)
        if scale is None:
            starts = [self._start(rng).position for _ in range(_PILOT_CHAINS)]
            scale = _tuned_covariance(log_density, starts, args, rng)
        self._root = _step_root(scale, position.size)
        self._inverse_root = np.ascontiguousarray(np.linalg.inv(self._root))

    @property
    def step_covariance(self) -> Floats:
        return self._root @ self._root.T

    @property
    def n_nan(self) -> int:
        """How many proposals have been rejected for a NaN density. Parallel workers may miss some."""
        return int(self._target.counts["nan"])

    def _start(self, rng: np.random.Generator) -> Point:
        if self._draw_start is None:
            return self._first
        position = as_vector(self._draw_start(rng))
        if position.shape != self._first.position.shape:
            raise ValueError("The starts must all have the same length.")
        with np.errstate(all="ignore"):
            point = evaluate(self._target, position)
        if point.log_density == -math.inf:
            raise ValueError(f"start drew {position}, which is outside the support. Draw only inside it.")
        return point

    def _advance(
        self, leader: Point, follower: Point, is_coupled: bool, n_steps: int, rng: np.random.Generator
    ) -> tuple[Point, Point, np.ndarray, bool]:
        paths = np.empty((2, n_steps, leader.position.size))
        # Numba is slow to find the type of a tuple that holds a function, so the target is passed in parts.
        target = self._target.density.log_density, self._target.density.args, self._target.counts
        leader, follower, n_taken = run(
            _walk_pair, *target, self._root, self._inverse_root, leader, follower, is_coupled, rng, paths
        )
        return leader, follower, paths[:, :n_taken], is_coupled and _coincide(leader, follower)

    def _integrator(self, f: Any) -> Integrate:
        if f is not None:
            require_function("f", f)
        return partial(_weighted_sum, f)


def _tuned_covariance(
    log_density: Callable[..., Any], starts: list[Floats], args: tuple[Any, ...], rng: np.random.Generator
) -> Floats:
    kernel = AdaptiveMetropolis(leaps=False, local=False)
    tuning = sample(
        log_density, starts=starts, args=args, kernel=kernel, n_draws=1, thin=1, random_state=rng
    ).tuning
    pooled = np.mean(
        [size**2 * shape for size, shape in zip(tuning["scale"], tuning["covariance"], strict=True)], 0
    )
    return pooled if pooled.ndim == 2 else np.diag(pooled)


def _step_root(scale: ArrayLike, dimension: int) -> Floats:
    if np.ndim(scale) < 2:
        require_all_positive("scale", scale)
        return np.diag(per_coordinate("scale", scale, dimension))
    return covariance_root("scale", scale, dimension)


def _weighted_sum(f: Callable[[Floats], Any] | None, positions: Floats, weights: Floats) -> Any:
    if f is None:
        return weights @ positions
    positions, weights = positions[weights != 0], weights[weights != 0]
    if len(weights) == 0:
        return 0.0
    # Most steps are rejections, and f need not be called for them.
    firsts = np.flatnonzero(differs_from_last(positions))
    values = np.array([np.array(f(position), float) for position in positions[firsts]])
    if not np.isfinite(values).all():
        raise ValueError("f returned NaN, infinity or None. It must be finite wherever the chains can go.")
    return np.tensordot(np.add.reduceat(weights, firsts), values, 1)


@portable
def _coincide(x: Point, y: Point) -> bool:
    return x.log_density == y.log_density and bool((x.position == y.position).all())


def _walk_pair(
    log_density: Callable[..., float],
    args: tuple[Any, ...],
    counts: Record,
    root: Floats,
    inverse_root: Floats,
    x: Point,
    y: Point,
    is_coupled: bool,
    rng: np.random.Generator,
    paths: Floats,
) -> tuple[Point, Point, int]:
    """The reflection-maximal coupling of the proposals, with one uniform number to judge both."""
    target = Target(Density(log_density, None, args), counts, None, 1.0)
    for t in range(paths.shape[1]):
        if is_coupled and _coincide(x, y):
            return x, y, t
        noise, mark = rng.standard_normal(len(root)), rng.random()
        proposed = evaluate(target, x.position + root @ noise)
        copy_into(paths[0, t], x.position)
        if is_coupled:
            copy_into(paths[1, t], y.position)
            difference, partner = inverse_root @ (x.position - y.position), proposed
            along, squared_distance = noise @ difference, difference @ difference
            if rng.random() >= acceptance_probability(-along - squared_distance / 2):
                partner = evaluate(
                    target, y.position + root @ (noise - (2 * along / squared_distance) * difference)
                )
            if mark < acceptance_probability(partner.log_density - y.log_density):
                y = partner
        if mark < acceptance_probability(proposed.log_density - x.log_density):
            x = proposed
    return x, y, paths.shape[1]
