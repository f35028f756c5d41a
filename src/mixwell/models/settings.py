"""Check an estimator's parameters."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from mixwell.checks import is_whole, refusal
from mixwell.forest.binning import MAX_BINS
from mixwell.forest.moves import MOST_MOVES_PER_TREE

MAX_TREES = 100_000
MAX_CHAINS = 10_000
MAX_DEPTH = 256
MAX_SWEEPS = 10**9

Requirement = tuple[Callable[[Any], bool], str]


def _whole(low: int, high: int, *words: str | None) -> Requirement:
    def holds(value: Any) -> bool:
        if is_whole(value):
            return low <= int(value) <= high
        return isinstance(value, str | None) and value in words

    return holds, " or ".join([f"a whole number from {low} to {high:,}", *map(repr, words)])


def _number(holds: Callable[[Any], bool], description: str, optional: bool = False) -> Requirement:
    return (
        lambda value: (optional and value is None) or (isinstance(value, Real) and holds(value)),
        description + " or None" * optional,
    )


def _one_of(*choices: Any) -> Requirement:
    return lambda value: np.ndim(value) == 0 and value in choices, " or ".join(map(repr, choices))


_PROBABILITY = _number(lambda x: 0 < x < 1, "between 0 and 1")
_PENALTY = _number(lambda x: 0 <= x <= 100, "from 0 to 100")
_SCALE = _number(lambda x: 0 < x < math.inf, "a positive number", optional=True)
_DEGREES = _number(lambda x: x > 0, "a positive number or infinity")
_REQUIREMENTS: dict[str, Requirement] = {
    "n_trees": _whole(1, MAX_TREES),
    "n_chains": _whole(1, MAX_CHAINS, "auto"),
    "n_warmup": _whole(0, MAX_SWEEPS, "auto"),
    "n_draws": _whole(1, MAX_SWEEPS, "auto"),
    "n_jobs": (
        lambda n: n is None or (isinstance(n, Integral) and 0 < abs(int(n)) <= 4096),
        "a number of threads, or -1",
    ),
    "random_state": (
        lambda seed: not isinstance(seed, str | float | list | dict),
        "a whole number, a generator or None",
    ),
    "thin": _whole(1, MAX_SWEEPS),
    "moves": (
        lambda moves: isinstance(moves, str | Mapping),
        "'auto', a move's name or a dict of frequencies",
    ),
    "moves_per_tree": _whole(1, MOST_MOVES_PER_TREE, None),
    "n_noise_trees": _whole(1, MAX_TREES),
    "n_effect_trees": _whole(1, MAX_TREES),
    "noise_leaf_sd": _SCALE,
    "effect_leaf_sd": _SCALE,
    "effect_leaf_df": _DEGREES,
    "effect_split_probability": _PROBABILITY,
    "effect_depth_penalty": _PENALTY,
    "sparse": _one_of(False, True),
    "noise": _one_of("constant", "varying", "student"),
    "family": _one_of("normal", "count"),
    "exposure": (
        lambda column: isinstance(column, str | Integral | None),
        "a column's name or position, or None",
    ),
    "time_cuts": (
        lambda cuts: (
            cuts is None or (np.ndim(cuts) == 1 and all(isinstance(c, Real) and float(c) > 0 for c in cuts))
        ),
        "a list of positive times, or None",
    ),
    "max_bins": _whole(2, MAX_BINS),
    "max_depth": _whole(1, MAX_DEPTH),
    "split_probability": _PROBABILITY,
    "depth_penalty": _PENALTY,
    "leaf_sd": _SCALE,
    "noise_scale": _SCALE,
    "leaf_df": _DEGREES,
    "noise_df": _DEGREES,
    "offset": _number(math.isfinite, "a finite number", optional=True),
    "target_scale": _one_of("linear", "log"),
}


def check_settings(**settings: Any) -> None:
    for name, value in settings.items():
        if name in _REQUIREMENTS and not _REQUIREMENTS[name][0](value):
            raise refusal(name, _REQUIREMENTS[name][1], value)
