"""What depends only on which moves are possible: classes, period and reachability."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from mixwell.chains.moves import Moves


@dataclass(frozen=True, eq=False)
class Classes:
    members: list[np.ndarray]  # the sorted states of each communicating class, ordered by first state
    is_closed: np.ndarray  # (class,)

    @cached_property
    def closed(self) -> list[np.ndarray]:
        return [self.members[index] for index in np.flatnonzero(self.is_closed)]

    @cached_property
    def is_recurrent(self) -> np.ndarray:
        """Whether each state is in a closed class."""
        mask = np.zeros(sum(map(len, self.members)), dtype=bool)
        mask[np.concatenate(self.closed)] = True
        return mask


def communicating_classes(moves: Moves) -> Classes:
    n_classes, class_of = csgraph.connected_components(moves.graph, connection="strong")
    is_closed = np.ones(n_classes, dtype=bool)
    if n_classes == 1:
        return Classes([np.arange(moves.n)], is_closed)
    left = class_of[moves.source]
    is_closed[left[left != class_of[moves.target]]] = False
    members = np.split(np.argsort(class_of, kind="stable"), np.cumsum(np.bincount(class_of))[:-1])
    order = np.argsort([states[0] for states in members])
    return Classes([members[index] for index in order], is_closed[order])


def spanning_tree(moves: Moves) -> np.ndarray:
    """Each state's parent in a breadth-first tree of an irreducible kernel. State 0 is its own parent."""
    parent = csgraph.breadth_first_order(moves.graph, 0)[1]
    parent[0] = 0
    return parent


def sums_from_root(parent: np.ndarray, increments: np.ndarray) -> np.ndarray:
    """Add increments down every branch, by pointer doubling so that rounding grows with log(depth)."""
    while parent.any():
        increments = increments + increments[parent]
        parent = parent[parent]
    return increments


def period(moves: Moves) -> int:
    """The period of an irreducible kernel."""
    if moves.hold.any():
        return 1
    depth = sums_from_root(spanning_tree(moves), np.minimum(np.arange(moves.n), 1))
    return int(np.gcd.reduce(depth[moves.source] + 1 - depth[moves.target]))


def can_reach(moves: Moves, goal: np.ndarray, avoiding: np.ndarray | None = None) -> np.ndarray:
    """Which states have a path into the mask `goal` that never leaves a state of `avoiding`."""
    usable = slice(None) if avoiding is None else ~avoiding[moves.source]
    source, target = moves.source[usable], moves.target[usable]
    backwards = sparse.csr_array((np.ones(len(source)), (target, source)), shape=(moves.n, moves.n))
    return np.isfinite(csgraph.dijkstra(backwards, indices=np.flatnonzero(goal), min_only=True))
