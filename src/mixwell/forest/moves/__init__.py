"""The moves. Each drafts a subtree and returns log q(back) - log q(forth), or -inf to give up.

To add one, write its file, name it in `MOVES`, and give it a line in `propose`.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import inlined
from mixwell.compiling.randomness import coin
from mixwell.forest.drafts import drafted
from mixwell.forest.moves.change import propose_change
from mixwell.forest.moves.grow import propose_grow
from mixwell.forest.moves.prune import propose_prune
from mixwell.forest.moves.rotate import propose_rotate
from mixwell.forest.moves.shift import propose_shift
from mixwell.forest.moves.splice import propose_insert, propose_remove
from mixwell.forest.state import Forest
from mixwell.forest.table import Table

MOVES = ("grow_prune", "twiggy", "informed", "informed_twiggy", "shift", "change", "rotate", "splice")
SHIFT, CHANGE, ROTATE = map(MOVES.index, ("shift", "change", "rotate"))
# The moves that grow and prune, each of which can reach every tree: whether it takes whole twigs, and is informed.
_GROWING = {
    "grow_prune": (False, False),
    "twiggy": (True, False),
    "informed": (False, True),
    "informed_twiggy": (True, True),
}
_GROWS = tuple(name in _GROWING for name in MOVES)
_IS_TWIGGY, _IS_INFORMED = zip(*(_GROWING.get(name, (False, False)) for name in MOVES), strict=True)

LONGEST_TWIG = 4
MOST_MOVES_PER_TREE = 10_000

MOVE = np.dtype(
    [
        ("frequency", np.float64),
        ("cumulative", np.float64),  # of the frequencies up to this one
        ("growth_share", np.float64),  # how often a move that resizes the tree tries to enlarge it
        ("growth_correction", np.float64),  # log odds of trying to shrink it instead
        ("n_proposed", np.int64),
        ("n_accepted", np.int64),
    ],
    align=True,
)


class Schedule(NamedTuple):
    """Which moves a chain makes. Its forests share one, and tuning changes its arrays in place."""

    moves: NDArray[Any]  # (move,) of MOVE
    reach: NDArray[np.float64]  # (column,): the longest shift of a cut
    shifts: NDArray[np.int64]  # (column, 2): how many were rejected, and accepted
    relaxation: NDArray[np.float64]  # (1,): how strongly a leaf's new value is drawn opposite to its old one
    moves_per_tree: int
    most_crossed: int  # a shift over no more rows than this visits them one by one
    adapt_frequencies: bool = False


def make_schedule(table: Table, frequencies: Mapping[str, float], moves_per_tree: int) -> Schedule:
    if unknown := [name for name in frequencies if name not in MOVES]:
        raise ValueError(f"There is no move {unknown[0]!r}. Choose from {', '.join(MOVES)}.")
    moves = np.zeros(len(MOVES), MOVE)
    moves["frequency"] = [frequencies.get(name, 0.0) for name in MOVES]
    if not np.all((moves["frequency"] >= 0) & np.isfinite(moves["frequency"])):
        raise ValueError("The moves' frequencies must be finite, and 0 or more.")
    if not moves["frequency"][list(_GROWS)].any():
        raise ValueError(f"To reach every tree, the moves must include one of {', '.join(_GROWING)}.")
    set_frequencies(moves, moves["frequency"])
    moves["growth_share"] = 0.5
    shifts = np.zeros((len(table.columns), 2), np.int64)
    return Schedule(
        moves, table.columns["n_bins"] / 8, shifts, np.zeros(1), int(moves_per_tree), table.n_rows // 64
    )


def set_frequencies(moves: NDArray[Any], weights: NDArray[np.float64]) -> None:
    moves["frequency"] = weights / weights.sum()
    moves["cumulative"] = np.cumsum(moves["frequency"])


@inlined
def choose_move(schedule: Schedule, rng: Generator) -> int:
    position, move = rng.random() * schedule.moves[len(MOVES) - 1].cumulative, 0
    for earlier in range(len(MOVES) - 1):
        move += position >= schedule.moves[earlier].cumulative
    return move


@inlined
def tally(forest: Forest, schedule: Schedule, move: int, accepted: bool) -> None:
    """Note the fate of a draft, for tuning and for the diagnostics."""
    schedule.moves[move].n_accepted += accepted
    if move == SHIFT:
        schedule.shifts[drafted(forest, 0).column, 1 if accepted else 0] += 1


@inlined
def propose(table: Table, forest: Forest, schedule: Schedule, move: int, rng: Generator) -> float:
    settings = schedule.moves[move]
    if _GROWS[move]:
        informed, length = _IS_INFORMED[move], 1
        while _IS_TWIGGY[move] and length < LONGEST_TWIG and coin(rng):
            length += 1
        if rng.random() < settings.growth_share:
            return propose_grow(table, forest, length, informed, rng) + settings.growth_correction
        return propose_prune(table, forest, length, informed, rng) - settings.growth_correction
    if forest.visit.n_leaves == 1:
        return -math.inf
    if move == SHIFT:
        return propose_shift(table, forest, schedule.reach, schedule.most_crossed, rng)
    if move == CHANGE:
        return propose_change(table, forest, rng)
    if move == ROTATE:
        return propose_rotate(table, forest, rng)
    if rng.random() < settings.growth_share:
        return propose_insert(table, forest, rng) + settings.growth_correction
    return propose_remove(forest, rng) - settings.growth_correction
