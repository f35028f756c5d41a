"""The current tree, which is also the sum tree of its own proposal weights.

Each sum is rebuilt from the two children, never by subtraction, so it depends on the tree alone and a
weight of 1e-60 survives the passing of one of 1e60.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined, kernel

from .moves import Moves, prune_weight
from .trees import Tree


class TreeState(NamedTuple):
    """Arrays over nodes include the deepest leaves, so every internal node has two children to read."""

    internal: NDArray[np.bool_]
    log_odds: NDArray[np.float64]  # summed over the internal nodes at or under each node
    tips: NDArray[np.int64]  # the bottom of the twig that can be pruned at each node, or 0
    prune_weights: NDArray[np.float64]  # the weight of that twig
    prune_sums: NDArray[np.float64]  # the same, summed at or under each node
    grow_sums: NDArray[np.float64]  # the weight of the twigs that can grow at or under each node
    n_missing: NDArray[np.int64]  # (level,) twiggy only: how many nodes are not in the tree
    shelf: NDArray[np.int64]  # twiggy only: each level's nodes, the missing ones first
    places: NDArray[np.int64]  # twiggy only: where each node is on the shelf


def start_at(moves: Moves, tree: Tree) -> TreeState:
    size = len(moves.leaf_weights)
    state = TreeState(
        internal=np.zeros(size, np.bool_),
        log_odds=np.zeros(size),
        tips=np.zeros(size, np.int64),
        prune_weights=np.zeros(size),
        prune_sums=np.zeros(size),
        grow_sums=moves.leaf_weights.copy(),
        n_missing=1 << np.arange(len(moves.level_weights), dtype=np.int64),
        shelf=np.arange(size // 2, dtype=np.int64),
        places=np.arange(size // 2, dtype=np.int64),
    )
    _add_nodes(moves, state, np.array(sorted(tree), np.int64))
    return state


@inlined
def level_of(node: int) -> int:
    level = 0
    while node >> (level + 1):
        level += 1
    return level


@kernel
def toggle(moves: Moves, state: TreeState, top: int, bottom: int) -> None:
    """Grow the twig if it is absent and prune it if it is present, in time proportional to its depth."""
    node = bottom
    while node > 0:
        if node >= top:
            state.internal[node] = not state.internal[node]
            if moves.twigs and not moves.informed:
                _reshelve(state, node)
        _refresh(moves, state, node)
        node //= 2


@inlined
def _refresh(moves: Moves, state: TreeState, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    log_odds, tip, grow_sum = 0.0, 0, moves.leaf_weights[node]
    if state.internal[node]:
        log_odds = moves.log_odds[node] + state.log_odds[left] + state.log_odds[right]
        grow_sum = state.grow_sums[left] + state.grow_sums[right]
        if not (state.internal[left] or state.internal[right]):
            tip = node
        elif moves.twigs and state.internal[left] != state.internal[right]:
            tip = max(state.tips[left], state.tips[right])
    state.log_odds[node], state.tips[node], state.grow_sums[node] = log_odds, tip, grow_sum
    state.prune_weights[node] = prune_weight(moves, log_odds) if tip else 0.0
    state.prune_sums[node] = state.prune_weights[node] + state.prune_sums[left] + state.prune_sums[right]


@inlined
def _reshelve(state: TreeState, node: int) -> None:
    """Swap a node that has just changed across the border between its level's missing and present nodes."""
    level = level_of(node)
    if state.internal[node]:
        state.n_missing[level] -= 1
    border = (1 << level) + state.n_missing[level]
    if not state.internal[node]:
        state.n_missing[level] += 1
    other, place = state.shelf[border], state.places[node]
    state.shelf[place], state.places[other] = other, place
    state.shelf[border], state.places[node] = node, border


@entry_point
def _add_nodes(moves: Moves, state: TreeState, parents_first: NDArray[np.int64]) -> None:
    for node in parents_first:
        toggle(moves, state, node, node)
