"""The user's own moves, on states of any kind: numbers, arrays, strings or other objects."""

import copy
import math
import pickle
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import typeof

from mixwell.compiling.callbacks import Callback, bind, call
from mixwell.samplers.checks import require_function
from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Point, Target, evaluate, height, metropolis

_TRIAL_MOVES = 10


class HastingsMover(NamedTuple):
    propose: Callable[..., tuple[Any, float]]
    args: tuple[Any, ...]

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        candidate, log_correction = call(self.propose, (point.position, rng, *self.args))
        return metropolis(target, point, candidate, float(log_correction), rng)


@dataclass(frozen=True)
class MetropolisHastings(Kernel):
    """Your own proposal, on states of any kind.

    Parameters
    ----------
    propose : callable
        ``propose(x, rng, *args)`` returns a new state y and log q(x given y) - log q(y given x), which is 0.0
        if the proposal is symmetric.
    """

    propose: Callable[..., tuple[Any, float]]
    on_vectors = False

    def __post_init__(self) -> None:
        require_function("propose", self.propose)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[HastingsMover, Point]:
        args = target.args
        result = try_move("propose", self.propose, point.position, rng, *args)
        if not (
            isinstance(result, tuple)
            and len(result) == 2
            and isinstance(result[1], float | np.floating | int)
        ):
            raise ValueError(
                f"propose must return (new state, log correction), but returned {reprlib.repr(result)}. "
                "For a symmetric proposal the correction is 0.0."
            )
        propose = bind(self.propose, point.position, rng, *args)
        require_same_type("propose", propose, point.position, result[0])
        return HastingsMover(propose, args), point


class GibbsMover(NamedTuple):
    update: Callable[..., Any]
    args: tuple[Any, ...]

    def step(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[Point, float]:
        updated = evaluate(target, call(self.update, (point.position, target.beta, rng, *self.args)))
        if height(target, updated) == -math.inf:
            raise ValueError(
                "update returned a state outside the support, so it does not preserve the target."
            )
        return updated, 1.0


@dataclass(frozen=True)
class Gibbs(Kernel):
    """Your own update, such as a Gibbs sweep, on states of any kind.

    Parameters
    ----------
    update : callable
        ``update(x, beta, rng, *args)`` returns a new state, and itself preserves the target to the power
        beta. Beta is 1 except under `Tempering`. It may be many Metropolis moves that each need only the
        change in the log density.
    """

    update: Callable[..., Any]
    on_vectors = False

    def __post_init__(self) -> None:
        require_function("update", self.update)

    def init(self, target: Target, point: Point, rng: np.random.Generator) -> tuple[GibbsMover, Point]:
        args = target.args
        result = try_move("update", self.update, point.position, 1.0, rng, *args)
        update = bind(self.update, point.position, 1.0, rng, *args)
        require_same_type("update", update, point.position, result)
        return GibbsMover(update, args), point


def try_move(name: str, move: Callable[..., Any], position: Any, *rest: Any) -> Any:
    """A move that changed its argument would corrupt rejections and earlier draws without a sign."""
    trial = copy.deepcopy(position)
    before = pickle.dumps(trial)
    for _ in range(_TRIAL_MOVES):
        result = move(trial, *rest)
        if pickle.dumps(trial) != before:
            raise ValueError(f"{name} changed the state that it was given. Change a copy, and return that.")
    return result


def require_same_type(name: str, function: Callable[..., Any], position: Any, result: Any) -> None:
    if isinstance(function, Callback) and typeof(result) != typeof(position):
        raise ValueError(
            f"{name} returns a state of type {typeof(result)}, but the start has type {typeof(position)}. "
            "Compiled functions need the two to be the same."
        )
