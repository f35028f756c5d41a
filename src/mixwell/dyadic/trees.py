"""Dyadic trees. A tree is the set of its internal nodes; node `j` has children `2j` and `2j + 1`."""

import operator
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count

Tree = frozenset[int]

MAX_LISTED_DEPTH = 4
MAX_COUNTED_DEPTH = 20


def level_slices(depth: int) -> Iterator[tuple[slice, slice, slice]]:
    """From the root down: where each level's nodes, their left children and their right children lie."""
    for level in range(depth):
        first = 1 << level
        yield slice(first, 2 * first), slice(2 * first, 4 * first, 2), slice(2 * first + 1, 4 * first, 2)


def as_nodes(nodes: Iterable[int], depth: int | None = None) -> frozenset[int]:
    """Check that these are node numbers, within `depth` levels if it is given."""
    try:
        checked = frozenset(map(operator.index, nodes))
    except TypeError:
        raise ValueError("give nodes as a collection of whole numbers, such as {1, 2, 5}") from None
    if min(checked, default=1) < 1:
        raise ValueError(f"there is no node {min(checked)}: nodes are numbered from 1, the root")
    if depth is not None and max(checked, default=0) >= 1 << depth:
        raise ValueError(f"there is no node {max(checked)} at depth {depth}: the last is {(1 << depth) - 1}")
    return checked


def as_tree(nodes: Iterable[int], depth: int) -> Tree:
    """Check that these nodes form a tree of at most `depth` levels."""
    tree = as_nodes(nodes, depth)
    for node in tree:
        if node > 1 and node // 2 not in tree:
            raise ValueError(
                f"not a tree: node {node} lacks its parent {node // 2}; smallest_tree() adds the ancestors"
            )
    return tree


def smallest_tree(nodes: Iterable[int]) -> Tree:
    """The nodes with all their ancestors. For a signal's non-zero coefficients this is the true tree.

    Parameters
    ----------
    nodes : iterable of int
        Node numbers: the root is 1, and the children of j are 2j and 2j + 1.
    """
    return frozenset(node >> up for node in as_nodes(nodes) for up in range(node.bit_length()))


def is_connected(nodes: Iterable[int]) -> bool:
    """Whether a signal's non-zero coefficients form a tree by themselves, so that grow/prune finds them.

    Parameters
    ----------
    nodes : iterable of int
        Node numbers: the root is 1, and the children of j are 2j and 2j + 1.
    """
    signal = as_nodes(nodes)
    return smallest_tree(signal) == signal


def all_trees(depth: int) -> list[Tree]:
    """Every tree of at most `depth` levels, smallest first.

    Parameters
    ----------
    depth : int
        The number of levels of internal nodes.
    """
    if require_count("depth", depth, least=0) > MAX_LISTED_DEPTH:
        raise ValueError(
            f"trees can be listed for depth 0 to {MAX_LISTED_DEPTH} (677 trees; depth 5 has 458,330), "
            f"not {depth}; for deeper models use exact() or sample()"
        )

    def rooted_at(node: int) -> list[Tree]:
        if node >= 1 << depth:
            return [frozenset()]
        lefts, rights = rooted_at(2 * node), rooted_at(2 * node + 1)
        return [frozenset(), *(left | right | {node} for left in lefts for right in rights)]

    return sorted(rooted_at(1), key=lambda tree: (len(tree), sorted(tree)))


def count_trees(depth: int) -> int:
    """The number of trees of at most `depth` levels, the null tree included.

    Parameters
    ----------
    depth : int
        The number of levels of internal nodes.
    """
    _check_countable(depth)
    count = 1
    for _ in range(depth):
        count = 1 + count**2
    return count


def count_twigs(depth: int) -> int:
    """The number of twigs that can grow from a leaf with `depth` levels beneath it.

    Parameters
    ----------
    depth : int
        The number of levels of internal nodes.
    """
    _check_countable(depth)
    return (1 << depth) - 1


def accumulate_from_root(combine: np.ufunc, values: NDArray) -> NDArray:
    """For each node on the last axis, the sum or product of `values` over it and its ancestors."""
    totals = values.copy()
    for nodes, *children in level_slices(values.shape[-1].bit_length() - 2):
        for side in children:
            combine(totals[..., side], totals[..., nodes], out=totals[..., side])
    return totals


def subtree_sums(values: NDArray) -> NDArray:
    """For each node, the sum of `values` over it and its descendants."""
    sums = values.copy()
    for nodes, lefts, rights in reversed(list(level_slices(len(values).bit_length() - 2))):
        sums[nodes] += sums[lefts] + sums[rights]
    return sums


def indicator(tree: Tree, depth: int) -> NDArray[np.int64]:
    """1 at the tree's nodes and 0 elsewhere, shape (2^depth,)."""
    member = np.zeros(1 << depth, np.int64)
    member[list(tree)] = 1
    return member


def _check_countable(depth: int) -> None:
    require_count("depth", depth, 0, MAX_COUNTED_DEPTH)
