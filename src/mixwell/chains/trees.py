"""Spanning trees of the states, in which removing one move cuts the states in two."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from mixwell.chains.logs import log_sums_before, log_sums_from


class Subtrees(NamedTuple):
    order: np.ndarray  # the states in preorder, so that each subtree is a run of them
    first: np.ndarray  # (state,) where its run starts
    size: np.ndarray  # (state,)
    log_inside: np.ndarray  # (state,) the stationary mass of its subtree
    log_outside: np.ndarray  # (state,) and of the rest, summed separately since it may be tiny
    diameter: int

    def members(self, state: int) -> np.ndarray:
        return self.order[self.first[state] : self.first[state] + self.size[state]]


def subtrees(parent: np.ndarray, root: int, log_stationary: np.ndarray) -> Subtrees:
    n = len(parent)
    children = sparse.csr_array((np.ones(n), (parent, np.arange(n))), shape=(n, n))
    downwards = csgraph.breadth_first_order(children, root, return_predecessors=False).tolist()
    if len(downwards) < n:
        raise ValueError("following the next states goes round a loop; every route must end at the root")
    parents, size, height, diameter = parent.tolist(), [1] * n, [0] * n, 0
    log_inside = log_stationary.copy()
    for state in downwards[:0:-1]:
        above = parents[state]
        size[above] += size[state]
        log_inside[above] = np.logaddexp(log_inside[above], log_inside[state])
        diameter = max(diameter, height[above] + height[state] + 1)
        height[above] = max(height[above], height[state] + 1)
    starts, placed = [0] * n, [1] * n
    for state in downwards[1:]:
        above = parents[state]
        starts[state] = starts[above] + placed[above]
        placed[above] += size[state]
    first, order = np.array(starts), np.argsort(starts)
    in_order = log_stationary[order]
    log_outside = np.logaddexp(log_sums_before(in_order)[first], log_sums_from(in_order)[first + size])
    return Subtrees(order, first, np.array(size), log_inside, log_outside, diameter)
