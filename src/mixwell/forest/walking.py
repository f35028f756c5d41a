"""Find nodes in the tree being visited."""

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.compiling.randomness import below
from mixwell.forest.state import NO_NODE, Forest, Node


@inlined
def list_nodes(forest: Forest, tree: int) -> None:
    """Fill `leaves`, `splits` and `n_leaves`. The k-th split's children are the tree's nodes 2k+1 and 2k+2."""
    node = forest.nodes[forest.roots[tree]]
    n_leaves = n_splits = 0
    while True:
        # Writing to both lists avoids a branch that the processor could not predict.
        forest.leaves[n_leaves] = forest.splits[n_splits] = node.id
        n_leaves += node.left == NO_NODE
        n_splits += node.left != NO_NODE
        if n_leaves > n_splits:
            break
        node = listed_node(forest, n_leaves + n_splits)
    forest.visit.n_leaves = n_leaves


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
