"""Exact transition probabilities, read from the same kernel that the simulated chains run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point

from .metropolis import make_move, top_of_growth
from .moves import Moves
from .state import TreeState, start_at, toggle
from .trees import Tree


class Transition(NamedTuple):
    """The logs of the probabilities that one step proposes a neighbouring tree, and that it goes there."""

    log_proposal: float
    log_probability: float


def transitions_from(moves: Moves, tree: Tree) -> dict[Tree, Transition]:
    n_nodes = len(moves.log_odds)
    twigs, logs = np.zeros((n_nodes, 2), np.int64), np.zeros((n_nodes, 2))
    n_moves = _try_every_move(moves, start_at(moves, tree), twigs, logs)
    return {
        tree ^ {bottom >> up for up in range(bottom.bit_length() - top.bit_length() + 1)}: Transition(*pair)
        for (top, bottom), pair in zip(twigs[:n_moves].tolist(), logs[:n_moves].tolist(), strict=True)
    }


def log_transition_matrix(moves: Moves, trees: list[Tree]) -> NDArray[np.float64]:
    """The moves between different trees. The diagonal is left at -inf."""
    index = {tree: i for i, tree in enumerate(trees)}
    log_matrix = np.full((len(trees), len(trees)), -np.inf)
    for i, tree in enumerate(trees):
        for neighbour, transition in transitions_from(moves, tree).items():
            log_matrix[i, index[neighbour]] = transition.log_probability
    return log_matrix


@entry_point
def _try_every_move(
    moves: Moves, state: TreeState, twigs: NDArray[np.int64], logs: NDArray[np.float64]
) -> int:
    """Each node names at most one move: the top of a twig to prune, or the bottom of one to grow."""
    n_moves = 0
    for node in range(1, len(moves.log_odds)):
        if state.internal[node]:
            top, bottom = node, state.tips[node]
        else:
            top, bottom = top_of_growth(state, node), node
        if bottom == top or (moves.twigs and bottom > top):
            log_forward, log_backward = make_move(moves, state, top, bottom)
            toggle(moves, state, top, bottom)
            twigs[n_moves, 0], twigs[n_moves, 1] = top, bottom
            logs[n_moves, 0], logs[n_moves, 1] = log_forward, min(log_forward, log_backward)
            n_moves += 1
    return n_moves
