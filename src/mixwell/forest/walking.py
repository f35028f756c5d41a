"""Find nodes in the tree being visited."""

import numpy as np
from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.compiling.randomness import below
from mixwell.forest.state import NO_NODE, Forest, Node


@inlined
def list_nodes(forest: Forest, tree: int) -> None:
    """Fill `leaves`, `splits` and `n_leaves`. The k-th split's children are the tree's nodes 2k+1 and 2k+2."""
    n_leaves, n_splits = _list(forest, forest.roots[tree], 0, 0)
    n_opened = 0
    while n_opened < n_splits:
        split = forest.nodes[forest.splits[n_opened]]
        left, right = split.left, split.right
        n_leaves, n_splits = _list(forest, left, n_leaves, n_splits)
        n_leaves, n_splits = _list(forest, right, n_leaves, n_splits)
        n_opened += 1
    forest.visit.n_leaves = n_leaves


@inlined
def _list(forest: Forest, node: np.uint32, n_leaves: int, n_splits: int) -> tuple[int, int]:
    """Writing to both lists avoids a branch that the processor could not predict."""
    is_leaf = forest.nodes[node].left == NO_NODE
    forest.leaves[np.uintp(n_leaves)] = forest.splits[np.uintp(n_splits)] = node
    return n_leaves + is_leaf, n_splits + (not is_leaf)


@inlined
def listed_node(forest: Forest, position: int) -> Node:
    """The node at a breadth-first position past the root."""
    parent = forest.nodes[forest.splits[(position - 1) >> 1]]
    return forest.nodes[parent.left if position & 1 else parent.right]


@inlined
def any_leaf(forest: Forest, rng: Generator) -> Node:
    return forest.nodes[forest.leaves[below(rng, forest.visit.n_leaves)]]


@inlined
def any_split(forest: Forest, rng: Generator) -> Node:
    """The tree must have one."""
    return forest.nodes[forest.splits[below(rng, forest.visit.n_leaves - 1)]]


@inlined
def sibling(forest: Forest, node: Node) -> Node:
    parent = forest.nodes[node.parent]
    return forest.nodes[parent.right if node.is_left else parent.left]
