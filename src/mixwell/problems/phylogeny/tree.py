"""An unrooted binary tree, laid out for a sampler that walks around it.

The tips are nodes 0 to n - 1, and the n - 2 forks follow. Node v owns the *slots* 3v to 3v + 2, of which a tip
uses only the first. A branch joins two slots.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined


class Tree(NamedTuple):
    n_taxa: int
    across: NDArray[np.intp]  # for each slot, the slot at the other end of its branch
    length: NDArray[np.float64]  # for each slot, of its branch


class Shapes(NamedTuple):
    """Recorded trees, hung from taxon 0. All but `order` have shape (draw, node), and describe the branch above."""

    key: NDArray[np.uint64]  # the XOR of the keys of the taxa below, which identifies the split
    length: NDArray[np.float64]
    first: NDArray[np.int16]  # the taxa below are order[first:last]
    last: NDArray[np.int16]
    order: NDArray[np.int16]  # (draw, taxon)


def empty_shapes(n_draws: int, n_taxa: int) -> Shapes:
    shape = (n_draws, 2 * n_taxa - 2)
    first, last, order = (np.zeros(size, np.int16) for size in (shape, shape, (n_draws, n_taxa)))
    return Shapes(np.zeros(shape, np.uint64), np.zeros(shape), first, last, order)


def random_tree(n_taxa: int, branch_length: float, rng: np.random.Generator) -> Tree:
    """A topology that is uniform among all, grown by adding each taxon to a random branch."""
    across = np.zeros(3 * (2 * n_taxa - 2), np.intp)
    across[[0, 3]] = 3, 0
    used = [0, 3]
    for taxon in range(2, n_taxa):
        fork, cut = 3 * (n_taxa + taxon - 2), used[rng.integers(len(used))]
        slots, ends = [fork, fork + 1, fork + 2], [cut, across[cut], 3 * taxon]
        across[slots], across[ends] = ends, slots
        used += [*slots, 3 * taxon]
    return Tree(n_taxa, across, np.full(len(across), branch_length))


@inlined
def is_tip(tree: Tree, slot: int) -> bool:
    return slot < 3 * tree.n_taxa


@inlined
def neighbour(tree: Tree, slot: int) -> int:
    """The node at the other end of a slot's branch."""
    return tree.across[slot] // 3


@inlined
def turn(slot: int, times: int) -> int:
    """Another slot of the same fork."""
    return slot - slot % 3 + (slot + times) % 3


@inlined
def tour_length(tree: Tree) -> int:
    return 2 * (2 * tree.n_taxa - 3)


@inlined
def onward(tree: Tree, slot: int) -> int:
    """The next slot on a tour that passes along each branch once in each direction."""
    arrival = tree.across[slot]
    return arrival if is_tip(tree, arrival) else turn(arrival, 1)


@inlined
def connect(tree: Tree, one: int, other: int, length: float) -> None:
    tree.across[one], tree.across[other] = other, one
    tree.length[one] = tree.length[other] = length


@entry_point
def record_shape(tree: Tree, taxon_keys: NDArray[np.uint64], shapes: Shapes, draw: int) -> None:
    """Fill one row of `shapes`, which must hold zeros."""
    key, first, last = shapes.key[draw], shapes.first[draw], shapes.last[draw]
    slot, n_visited = 0, 1
    for _ in range(tour_length(tree)):
        here, there = slot // 3, neighbour(tree, slot)
        if there != 0 and first[there] == 0:  # going down
            first[there], shapes.length[draw, there] = n_visited, tree.length[slot]
            if there < tree.n_taxa:
                key[there], shapes.order[draw, n_visited] = taxon_keys[there], there
                n_visited += 1
        else:
            last[here] = n_visited
            key[there] ^= key[here]
        slot = onward(tree, slot)
    key[0] = 0  # Taxon 0 has no branch above it.
