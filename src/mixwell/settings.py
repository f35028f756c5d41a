"""An estimator's parameters, checked and frozen."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from mixwell.checks import is_whole, refusal
from mixwell.forest.binning import MAX_BINS
from mixwell.forest.moves import MOST_MOVES_PER_TREE

MAX_TREES = 100_000
MAX_CHAINS = 10_000
MAX_DEPTH = 256
MAX_SWEEPS = 10**9

# What "auto" means for a forest that stands alone.
PLAIN_FOREST = {"n_trees": 200, "depth_penalty": 1.2, "leaf_df": math.inf, "smooth": False}


_FLAGS = ("additive", "smooth", "sparse", "equal_noise")


class Shares(NamedTuple):
    """The half-Cauchy prior on a forest's sd, as shares of its predictor's prior sd."""

    scale: float
    least: float
    first: float  # where the chains start
    most: float


FREE_SHARES = Shares(0.5, 1e-6, 0.3, 100.0)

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


def _or_auto(requirement: Requirement) -> Requirement:
    holds, description = requirement
    return (
        lambda value: (isinstance(value, str) and value == "auto") or holds(value),
        f"{description} or 'auto'",
    )


def group_columns(groups: Any) -> list[tuple[Any, list[Any]]]:
    """The estimators' `groups`, as pairs of a column and those of its slopes. Such pairs stay as they are."""

    def listed(keys: Any) -> list[Any]:
        return [] if keys is None else list(keys) if _is_collection(keys) else [keys]

    entries = groups.items() if isinstance(groups, Mapping) else listed(groups)
    return [(key, listed(slopes)) for key, slopes in (e if _is_collection(e) else (e, None) for e in entries)]


def _are_groups(groups: Any) -> bool:
    try:
        keys = [key for column, slopes in group_columns(groups) for key in (column, *slopes)]
    except ValueError:
        return False
    return all(isinstance(key, str) or is_whole(key) for key in keys)


_PROBABILITY = _number(lambda x: 0 < x < 1, "between 0 and 1")
_PENALTY = _number(lambda x: 0 <= x <= 100, "from 0 to 100")
_SCALE = _number(lambda x: 0 < x < math.inf, "a positive number", optional=True)
_DEGREES = _number(lambda x: x > 0, "a positive number or infinity")
_SHARES: Requirement = (
    lambda shares: np.shape(shares) == (4,) and all(1e-9 < share < 1e9 for share in shares),
    "four positive numbers",
)
_COLUMN: Requirement = (
    lambda column: isinstance(column, str | Integral | None),
    "a column's name or position, or None",
)
_REQUIREMENTS: dict[str, Requirement] = {
    "n_trees": _whole(1, MAX_TREES, "auto"),
    "n_soft_trees": _whole(1, MAX_TREES),
    "additive": _one_of(False, True),
    "smooth": _one_of("auto", False, True),
    "forest_shares": _SHARES,
    "soft_shares": _SHARES,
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
    "effect_leaf_df": _or_auto(_DEGREES),
    "equal_noise": _one_of(False, True),
    "effect_split_probability": _PROBABILITY,
    "effect_depth_penalty": _PENALTY,
    "weights": _one_of("auto", "counts", "survey", "precision"),
    "is_separable": _one_of(False, True),
    "is_skewed": _one_of(None, False, True),
    "sparse": _one_of(False, True),
    "noise": _one_of("constant", "varying", "student"),
    "exposure": _COLUMN,
    "proportional": _one_of(False, True),
    "causes": (
        lambda causes: causes is None or (np.ndim(causes) == 1 and 0 < len(set(causes)) == len(causes) <= 10),
        "a list of up to 10 different values of the event, or None",
    ),
    "family": _one_of("auto", "normal", "binary", "count", "gamma", "hurdle", "hurdle_gamma", "hurdle_count"),
    "ordinal": (
        lambda order: _is_order(order) if _is_collection(order) else _one_of("auto", False, True)[0](order),
        "'auto', True, False, or a list of distinct classes from lowest to highest",
    ),
    "treatment": _COLUMN,
    "time_cuts": (
        lambda cuts: (
            cuts is None or (np.ndim(cuts) == 1 and all(isinstance(c, Real) and float(c) > 0 for c in cuts))
        ),
        "a list of positive times, or None",
    ),
    "max_bins": _whole(2, MAX_BINS),
    "max_depth": _whole(1, MAX_DEPTH),
    "split_probability": _PROBABILITY,
    "depth_penalty": _or_auto(_PENALTY),
    "leaf_sd": _SCALE,
    "noise_scale": _SCALE,
    "leaf_df": _or_auto(_DEGREES),
    "noise_df": _DEGREES,
    "offset": (
        lambda offset: isinstance(offset, str | None) or (isinstance(offset, Real) and math.isfinite(offset)),
        "a finite number, a column's name or None",
    ),
    "offset_column": (lambda name: isinstance(name, str | None), "a column's name or None"),
    "arms": (lambda arms: isinstance(arms, list | tuple), "a list of labels"),
    "groups": (_are_groups, "a column, a list of columns, or a dict that gives each one's slopes"),
    "target_scale": _one_of("linear", "log"),
}


def check_settings(**settings: Any) -> None:
    for name, value in settings.items():
        if name in _REQUIREMENTS and not _REQUIREMENTS[name][0](value):
            raise refusal(name, _REQUIREMENTS[name][1], value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What decides the posterior, as the estimators' docstrings describe it. Each estimator sets those that it has."""

    categorical: Any = None
    max_bins: int = 255
    weights: str = "auto"
    n_trees: Any = 1
    additive: bool = False
    smooth: Any = False
    split_probability: float = 0.95
    depth_penalty: Any = 1.2
    max_depth: int = 32
    leaf_sd: float | None = None
    leaf_df: Any = math.inf
    sparse: bool = False
    offset: Any = None  # a number. `among` moves a column's name to `offset_column`
    groups: Any = None
    target_scale: str = "linear"
    noise: str = "constant"
    noise_scale: float | None = None
    noise_df: float = 3.0
    n_noise_trees: int = 40
    noise_leaf_sd: float | None = None
    family: str = "normal"
    exposure: str | int | None = None
    ordinal: Any = False  # once the target is read, False or the classes from lowest to highest
    time_cuts: Any = None
    proportional: bool = False
    causes: Any = None
    treatment: str | int | None = None
    n_effect_trees: int = 50
    effect_split_probability: float = 0.95
    effect_depth_penalty: float = 2.0
    effect_leaf_sd: float | None = None
    effect_leaf_df: Any = 3.0
    equal_noise: bool = False
    # No estimator has the rest.
    offset_column: str | None = None
    arms: Any = (0, 1)  # a treatment's labels, with the control first; none for a dose
    n_soft_trees: int = 40
    forest_shares: Shares = FREE_SHARES
    soft_shares: Shares = FREE_SHARES
    hinge_share: float = 1.0  # of the usual scale of the hinges' prior
    is_settled: bool = False  # whether a pilot run has had its say
    is_separable: bool = False  # classes, as a pilot run finds them
    is_skewed: bool | None = None  # varying or gamma noise, as a pilot run finds it
    is_format_1: bool = False  # its target's range and times were not rounded, and its log target not smeared

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        settings = cls(**_checked_fields(cls, parameters))
        if settings.groups is not None:
            settings = replace(settings, groups=group_columns(settings.groups))
        is_column = isinstance(settings.offset, str)
        return replace(settings, offset=None, offset_column=settings.offset) if is_column else settings

    def to_json(self) -> dict[str, Any]:
        """Without `categorical`, which the columns hold."""
        return json.loads(
            json.dumps(plain(vars(self) | {"categorical": None}), default=lambda number: number.item())
        )

    def filled(self, values: Mapping[str, Any]) -> Self:
        """With these values, for those of them that are still "auto"."""
        return replace(
            self, **{name: value for name, value in values.items() if getattr(self, name) == "auto"}
        )


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """What decides how the posterior is sampled."""

    n_chains: Any = "auto"
    n_warmup: Any = "auto"
    n_draws: Any = "auto"
    thin: int = 1
    moves: str | Mapping[str, float] = "auto"
    moves_per_tree: int | None = None
    random_state: Any = None
    n_jobs: int | None = 1
    progress: bool = False

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(**_checked_fields(cls, parameters))


def _checked_fields(kind: type, parameters: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {field.name: parameters[field.name] for field in fields(kind) if field.name in parameters}
    check_settings(**chosen)
    return {
        name: bool(value) if name in _FLAGS and not isinstance(value, str) else value
        for name, value in chosen.items()
    }


def plain(parameters: dict[str, Any]) -> dict[str, Any]:
    """With any mapping as a dict, and any other collection as a list."""
    return {
        name: dict(value) if isinstance(value, Mapping) else list(value) if _is_collection(value) else value
        for name, value in parameters.items()
    }


def _is_order(levels: Any) -> bool:
    is_listed = isinstance(levels, Collection) and not isinstance(levels, Set | Mapping)
    return (
        is_listed
        and all(isinstance(each, str | Real) for each in levels)
        and 1 < len(set(levels)) == len(levels)
    )


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
