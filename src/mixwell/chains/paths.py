"""Canonical paths: route each pair of states, and bound the gap by the busiest move."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from mixwell.chains.chain import MarkovChain
from mixwell.chains.logs import log_sum_by
from mixwell.chains.trees import subtrees
from mixwell.memory import TooLargeError

# There is a path for each pair, so this allows 25 million.
MAX_STATES = 5000

Paths = Callable[[Any, Any], Sequence[Any]] | Mapping[tuple[Any, Any], Sequence[Any]]


@dataclass(frozen=True)
class Congestion:
    """The load that a set of paths puts on a chain.

    Attributes
    ----------
    rho : float
        The greatest load on a move, relative to its stationary flow.
    length : int
        Of the longest path.
    busiest_move : tuple
        The pair of states that bears that load.
    """

    rho: float  # the largest ratio of the traffic on a move to its stationary flow
    length: int  # the most moves on any path
    busiest_move: tuple[Any, Any]

    @property
    def relaxation_bound(self) -> float:
        """An upper bound on 1 / spectral_gap()."""
        return self.length * self.rho


def congestion(chain: MarkovChain, paths: Paths | None = None) -> Congestion:
    """The congestion of one path for each ordered pair of different states.

    `paths(x, y)`, or `paths[x, y]`, lists the states from x to y inclusive. The default is shortest paths.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    paths : callable or mapping, optional
        The states from x to y inclusive.
    """
    chain._require_cuts("a path bound")
    if chain.n_states > MAX_STATES:
        raise TooLargeError(
            f"{chain.n_states:,} states have too many pairs to route (limit {MAX_STATES:,} states); "
            "use tree_congestion"
        )
    return _busiest(chain, *(_shortest_traffic(chain) if paths is None else _traffic(chain, paths)))


def tree_congestion(chain: MarkovChain, next_state: Callable[[Any], Any] | Mapping[Any, Any]) -> Congestion:
    """The congestion of the paths in a spanning tree, without listing them.

    `next_state` takes each state one move towards the root, and takes the root to itself or to None.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    next_state : callable or mapping
        Each state's neighbour towards the root.
    """
    chain._require_cuts("a path bound")
    follow = next_state.get if isinstance(next_state, Mapping) else next_state
    following = [follow(label) for label in chain.labels]
    parent = np.array([x if label is None else chain.index(label) for x, label in enumerate(following)])
    is_root = parent == np.arange(chain.n_states)
    if is_root.sum() != 1:
        raise ValueError(f"{is_root.sum()} states have no next state; exactly one, the root, must have none")
    tree = subtrees(parent, int(is_root.argmax()), chain.log_stationary())
    below = np.flatnonzero(~is_root)
    log_traffic = np.full(len(chain._moves.target), -np.inf)
    for source, target in ((below, parent[below]), (parent[below], below)):
        log_traffic[_existing_moves(chain, source, target)] = (tree.log_inside + tree.log_outside)[below]
    return _busiest(chain, log_traffic, tree.diameter)


def _existing_moves(chain: MarkovChain, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    found = chain._moves.find(source, target)
    if found.min() < 0:
        left, right = chain.labels[source[found.argmin()]], chain.labels[target[found.argmin()]]
        raise ValueError(f"a path steps from {left!r} to {right!r}, which is not a move between two states")
    return found


def _traffic(chain: MarkovChain, paths: Paths) -> tuple[np.ndarray, int]:
    """The logarithm of the sum of pi(x) pi(y) over the paths through each move, and the longest length."""
    log_law, n_moves = chain.log_stationary(), len(chain._moves.target)
    log_traffic, length = np.full(n_moves, -np.inf), 0
    for x, origin in enumerate(chain.labels):
        source, target, destinations = [], [], []
        for y, destination in enumerate(chain.labels):
            if x == y:
                continue
            states = paths(origin, destination) if callable(paths) else paths.get((origin, destination), ())
            path = [chain.index(state) for state in states]
            if path[:1] != [x] or path[-1] != y:
                raise ValueError(f"the path from {origin!r} to {destination!r} must start and end at them")
            source += path[:-1]
            target += path[1:]
            destinations += [y] * (len(path) - 1)
            length = max(length, len(path) - 1)
        used, uses = np.unique(
            _existing_moves(chain, np.array(source), np.array(target)), return_inverse=True
        )
        added = log_law[x] + log_sum_by(uses, log_law[destinations], len(used))
        log_traffic[used] = np.logaddexp(log_traffic[used], added)
    return log_traffic, length


def _shortest_traffic(chain: MarkovChain) -> tuple[np.ndarray, int]:
    moves, log_law, origins = chain._moves, chain.log_stationary(), np.arange(chain.n_states)
    searches = [csgraph.breadth_first_order(moves.graph, origin) for origin in origins]
    order, before = (np.array(part) for part in zip(*searches, strict=True))
    # For every origin at once, pass each destination's mass back along its path, the farthest first.
    log_beyond = log_law[:, None] + log_law
    height = np.zeros_like(before)
    for state in order.T[:0:-1]:
        here, above = (origins, state), (origins, before[origins, state])
        log_beyond[above] = np.logaddexp(log_beyond[above], log_beyond[here])
        height[above] = np.maximum(height[above], height[here] + 1)
    origin, target = np.nonzero(before >= 0)
    used = moves.find(before[origin, target], target)
    return log_sum_by(used, log_beyond[origin, target], len(moves.target)), int(height.max())


def _busiest(chain: MarkovChain, log_traffic: np.ndarray, length: int) -> Congestion:
    moves = chain._moves
    log_load = log_traffic - chain.log_stationary()[moves.source] - moves.log_probability
    move = log_load.argmax()
    rho = math.exp(log_load[move]) if log_load[move] < 709 else math.inf
    return Congestion(rho, length, (chain.labels[moves.source[move]], chain.labels[moves.target[move]]))
