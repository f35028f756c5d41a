"""One chain: how it starts, and how it advances through warm-up and then its draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.callbacks import Callback, compiled_for, is_compilable
from mixwell.compiling.held import Held
from mixwell.samplers.contract import Kernel, Mover, adapt, step
from mixwell.samplers.parameters import Parameters
from mixwell.samplers.scales import approach
from mixwell.samplers.target import Density, Target
from mixwell.samplers.tuning import copy_into

_FIRST_WINDOW, _WINDOW_GROWTH = 25, 1.25
# The end of warm-up is left for step sizes to settle on the final shape.
_RETUNED_SHARE = 0.85
# So few steps before a draw are near enough to it for their acceptance to describe that place.
_NEARBY_STEPS = 4


@dataclass
class Chain:
    target: Target
    mover: Mover
    point: Any
    rng: np.random.Generator
    n_steps: int = 0
    n_warmup: int = 0  # the step at which warm-up ends
    last_retune: int = 0
    thin: int = 1
    total_acceptance: float = 0.0  # since warm-up
    nearby_acceptance: float = 0.0  # so far, of the steps just before the next draw

    @cached_property
    def loop(self) -> Callable[..., Any]:
        """`take_steps` for this chain. Numba is slow to find the type of a mover, and `Held` finds it once."""
        both = self.mover, self.target
        parts = Held(both) if _is_plain_data(both) else Parts(both)
        return partial(
            compiled_for(take_steps, (both, self.point)) if is_compilable(both) else take_steps, parts
        )

    def __getstate__(self) -> dict[str, Any]:
        """Another process finds the loop in its own cache. A copy would be compiled afresh."""
        return {name: value for name, value in vars(self).items() if name != "loop"}

    def plan(self, n_warmup: int, thin: int) -> None:
        """From now, warm up for `n_warmup` steps, and then keep every `thin`-th position."""
        self.last_retune = self.n_steps + int(_RETUNED_SHARE * n_warmup)
        self.n_warmup, self.thin, self.total_acceptance = self.n_steps + n_warmup, thin, 0.0

    def settle(self, kernel: Kernel) -> None:
        """Forget the statistics that should describe the coming draws alone."""
        kernel.settle(self.mover)
        self.target.counts["divergences"] = self.target.counts["events"] = 0


class Recipe(NamedTuple):
    kernel: Kernel
    keep: Callable[[Any], Any] | None = None
    parameters: Parameters | None = None


class Piece(NamedTuple):
    """The draws of one round."""

    states: list[Any]  # or, for vectors that are kept as they are, blocks of shape (draw, coordinate)
    log_densities: list[float]
    acceptances: list[float]  # the mean over the steps just before each draw


class Parts(NamedTuple):
    value: tuple[Mover, Target]


def start_chain(
    kernel: Kernel, density: Density, position: Any, rng: np.random.Generator, warms_up: bool
) -> Chain:
    target, point = kernel.make_target(density, position, rng)
    with np.errstate(all="ignore"):
        if warms_up and kernel.is_self_tuning:
            point = approach(target, point, rng)
        mover, point = kernel.init(target, point, rng)
    target.counts["nan"] = 0
    return Chain(target, mover, point, rng)


def take_steps(
    parts: Any,
    point: Any,
    rng: np.random.Generator,
    n_steps: int,
    until_draw: int,
    thin: int,
    is_warmup: bool,
    nearby: float,
    rows: Floats | None,
) -> tuple[Any, float, float, list[Any], list[float], list[float]]:
    """The loop that numba compiles, once for each kind of mover. Vectors go to `rows`, not to the list."""
    mover, target = parts.value
    positions, total = [point.position], 0.0
    log_densities, acceptances = [0.0][:0], [0.0][:0]
    for _ in range(n_steps):
        point, acceptance = step(mover, target, point, rng)
        if is_warmup:
            adapt(mover, point, acceptance)
            continue
        total += acceptance
        until_draw -= 1
        if until_draw < _NEARBY_STEPS:
            nearby += acceptance
        if until_draw == 0:
            if rows is None:
                positions.append(point.position)
            else:
                copy_into(rows[len(log_densities)], point.position)
            log_densities.append(point.log_density)
            acceptances.append(nearby / min(thin, _NEARBY_STEPS))
            until_draw, nearby = thin, 0.0
    return point, total, nearby, positions[1:], log_densities, acceptances


def advance(recipe: Recipe, chain: Chain, n_steps: int) -> tuple[Chain, Piece]:
    end, piece = chain.n_steps + n_steps, Piece([], [], [])
    with np.errstate(all="ignore"):  # a wild proposal may overflow, and is then rejected
        while chain.n_steps < end:
            is_warmup = chain.n_steps < chain.n_warmup
            pause = _next_pause(chain) if is_warmup else end
            _take(recipe, chain, min(pause, end) - chain.n_steps, piece)
            if chain.n_steps == chain.n_warmup:
                chain.settle(recipe.kernel)
            elif is_warmup and chain.n_steps == pause:
                recipe.kernel.retune(chain.mover)
    return chain, piece


def _is_plain_data(value: Any) -> bool:
    """`Held` skips the clean-up that Numba owes a list after each call, so that the next call would crash."""
    if isinstance(value, tuple):
        return all(map(_is_plain_data, value))
    return value is None or isinstance(value, np.ndarray | np.generic | int | float | Callback)


def _take(recipe: Recipe, chain: Chain, n_steps: int, piece: Piece) -> None:
    """Steps that are all of warm-up or all of the draws, which are added to `piece`."""
    is_warmup, thin = chain.n_steps < chain.n_warmup, chain.thin
    since_draw = (chain.n_steps - chain.n_warmup) % thin
    n_draws = 0 if is_warmup else (since_draw + n_steps) // thin
    rows = np.empty((n_draws, chain.point.position.size)) if recipe.kernel.on_vectors else None
    chain.point, total, chain.nearby_acceptance, positions, log_densities, acceptances = chain.loop(
        chain.point, chain.rng, n_steps, thin - since_draw, thin, is_warmup, chain.nearby_acceptance, rows
    )
    chain.n_steps += n_steps
    chain.total_acceptance += total
    positions = positions if rows is None else rows
    if recipe.keep is None:
        piece.states.extend(positions if rows is None else [rows])
    else:
        piece.states.extend(_kept(recipe.keep, position) for position in positions)
        if recipe.parameters is not None:
            log_densities -= recipe.parameters.values(positions)[1]  # while the positions are at hand
    piece.log_densities.extend(log_densities)
    piece.acceptances.extend(acceptances)


def _kept(keep: Callable[[Any], Any], position: Any) -> Any:
    value = keep(position)
    # A slice would hold on to the whole state.
    return value.copy() if isinstance(value, np.ndarray) else value


def _next_pause(chain: Chain) -> int:
    """Windows grow geometrically up to the last retuning. They follow the step number, not the rounds."""
    if chain.n_steps >= chain.last_retune or chain.last_retune < _FIRST_WINDOW:
        return chain.n_warmup
    pause = chain.last_retune
    while (earlier := min(math.floor(pause / _WINDOW_GROWTH), pause - _FIRST_WINDOW)) > max(
        chain.n_steps, _FIRST_WINDOW
    ):
        pause = earlier
    return pause
