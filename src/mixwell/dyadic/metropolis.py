"""One Metropolis-Hastings step of any of the four samplers.

The simulated chain and the exact transition matrix both take their probabilities from `make_move`.
"""

import math

import numpy as np

from mixwell.compiling import inlined
from mixwell.compiling.randomness import accepts, below, coin

from .moves import Moves, grow_weight, log_grow_weight, twig_log_odds
from .state import TreeState, level_of, toggle


@inlined
def step(moves: Moves, state: TreeState, rng: np.random.Generator) -> tuple[int, int]:
    """Advance `state` in place. Return the top and bottom of the twig that changed, or two zeros."""
    top, bottom = propose(moves, state, rng)
    if top == 0:
        return 0, 0
    log_forward, log_backward = make_move(moves, state, top, bottom)
    if accepts(log_backward - log_forward, rng):
        return top, bottom
    toggle(moves, state, top, bottom)
    return 0, 0


@inlined
def make_move(moves: Moves, state: TreeState, top: int, bottom: int) -> tuple[float, float]:
    """Toggle a twig, from T to U, and return the logs of `S(T, U)` and `S(U, T) pi(U) / pi(T)`.

    `S` is the proposal. The smaller of the two is the transition probability.
    """
    log_odds = twig_log_odds(moves, top, bottom)
    log_forward = log_proposal(moves, state, top, bottom)
    toggle(moves, state, top, bottom)
    log_ratio = log_odds if state.internal[top] else -log_odds
    return log_forward, log_proposal(moves, state, top, bottom) + log_ratio


@inlined
def log_proposal(moves: Moves, state: TreeState, top: int, bottom: int) -> float:
    """The log probability, coin included, that `propose` picks this twig, which must be a legal move."""
    if state.internal[top]:
        return math.log(state.prune_weights[top] / (2 * state.prune_sums[1]))
    if moves.twigs and not moves.informed:
        level = level_of(bottom)
        return math.log(
            moves.level_weights[level] / (2 * _open_weight(moves, state) * state.n_missing[level])
        )
    return log_grow_weight(moves, twig_log_odds(moves, top, bottom)) - math.log(2 * state.grow_sums[1])


@inlined
def propose(moves: Moves, state: TreeState, rng: np.random.Generator) -> tuple[int, int]:
    """Toss for grow or prune, and draw a twig's top and bottom: two zeros if there is no such move."""
    if coin(rng):
        return _draw_prune(state, rng) if state.internal[1] else (0, 0)
    if state.grow_sums[1] == 0:
        return 0, 0
    if moves.twigs and not moves.informed:
        bottom = _draw_missing_node(moves, state, rng)
        return top_of_growth(state, bottom), bottom
    top = 1
    while state.internal[top]:
        top = _descend(top, 0.0, state.grow_sums[2 * top], state.grow_sums[2 * top + 1], rng)
    return top, _draw_informed_bottom(moves, top, rng) if moves.twigs else top


@inlined
def top_of_growth(state: TreeState, bottom: int) -> int:
    """The highest missing ancestor of a missing node."""
    top = bottom
    while top > 1 and not state.internal[top // 2]:
        top //= 2
    return top


@inlined
def _descend(node: int, own: float, left: float, right: float, rng: np.random.Generator) -> int:
    """Draw a node or one of its children, in proportion to these weights."""
    target = rng.random() * (own + left + right)
    if target < own:
        return node
    return 2 * node if target < own + left else 2 * node + 1


@inlined
def _draw_prune(state: TreeState, rng: np.random.Generator) -> tuple[int, int]:
    sums, top, below = state.prune_sums, 0, 1
    while below != top:
        top = below
        below = _descend(top, state.prune_weights[top], sums[2 * top], sums[2 * top + 1], rng)
    return top, state.tips[top]


@inlined
def _draw_informed_bottom(moves: Moves, top: int, rng: np.random.Generator) -> int:
    sums, node, log_odds = moves.twig_sums[level_of(top)], top, 0.0
    while 2 * node < len(sums):
        log_odds += moves.log_odds[node]
        below = _descend(node, grow_weight(moves, log_odds), sums[2 * node], sums[2 * node + 1], rng)
        if below == node:
            break
        node = below
    return node


@inlined
def _open_weight(moves: Moves, state: TreeState) -> float:
    """The total weight of the levels that still miss a node."""
    total = 0.0
    for level in range(len(state.n_missing)):
        if state.n_missing[level]:
            total += moves.level_weights[level]
    return total


@inlined
def _draw_missing_node(moves: Moves, state: TreeState, rng: np.random.Generator) -> int:
    target, total = rng.random() * _open_weight(moves, state), 0.0
    for level in range(len(state.n_missing)):
        if state.n_missing[level]:
            total += moves.level_weights[level]
            if target < total:
                break
    return state.shelf[(1 << level) + below(rng, state.n_missing[level])]
