"""The Jukes-Cantor likelihood by pruning, in single precision.

Every fork *faces* one of its slots, and holds the *partial* likelihood of the two subtrees behind it. A partial
is scaled to sum to 1 over the four bases, so it cannot underflow, and keeps the divisor as a fifth row. The
likelihood is the product of all the divisors and of one term for the branch that all forks face. A move changes
few of these factors, and the rest cancel.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.lanes import N_LANES, load, log, store, total, zeros
from mixwell.problems.phylogeny.alignment import ANY_BASE, Patterns
from mixwell.problems.phylogeny.tree import Tree, is_tip, neighbour, onward, tour_length, turn

type Singles = NDArray[np.float32]

_N_ROWS, _DIVISOR = 5, 4


class Sites(NamedTuple):
    """One chain's working memory. Patterns come in blocks of `N_LANES`, padded with patterns of weight 0."""

    weights: Singles  # (block, lane)
    partials: Singles  # (node, block, row, lane)
    spare: Singles  # two more partials, for proposals
    overlap: Singles  # (block, lane): the dot product of the partials that meet at the current branch
    spare_overlap: Singles


def new_sites(patterns: Patterns) -> Sites:
    n_taxa, n_patterns = patterns.bases.shape
    padding = -n_patterns % N_LANES
    bases = np.pad(patterns.bases, ((0, 0), (0, padding)), constant_values=ANY_BASE).reshape(
        n_taxa, -1, N_LANES
    )
    n_blocks = bases.shape[1]
    partials = _aligned_ones(2 * n_taxa, n_blocks, _N_ROWS, N_LANES)
    partials[:n_taxa, :, _DIVISOR] = n_allowed = np.bitwise_count(bases)
    for base in range(4):
        partials[:n_taxa, :, base] = (bases >> base & 1) / n_allowed
    weights, overlap, spare_overlap = _aligned_ones(3, n_blocks, N_LANES)
    weights.flat = np.pad(patterns.counts, (0, padding))
    return Sites(weights, partials[:-2], partials[-2:], overlap, spare_overlap)


def _aligned_ones(*shape: int) -> Singles:
    ones = aligned_zeros(shape, np.float32)
    ones.fill(1)
    return ones


@inlined
def _transition(length: float) -> tuple[float, float]:
    """Along a branch a base is kept, or else redrawn uniformly: the probability of the first, and of each redraw."""
    redrawn = -math.expm1(-4 / 3 * length)
    return 1 - redrawn, redrawn / 4


@inlined
def _through(partial: Singles, row: int, transition: tuple[float, float]) -> Any:
    """One row of a partial, as seen from the other end of a branch."""
    return load(partial, row) * transition[0] + transition[1]


@kernel
def join(joined: Singles, left: Singles, left_length: float, right: Singles, right_length: float) -> None:
    """The partial of a fork, from those of its two subtrees."""
    to_left, to_right = _transition(left_length), _transition(right_length)
    for row in range(0, _N_ROWS * len(joined), _N_ROWS):
        a = _through(left, row, to_left) * _through(right, row, to_right)
        c = _through(left, row + 1, to_left) * _through(right, row + 1, to_right)
        g = _through(left, row + 2, to_left) * _through(right, row + 2, to_right)
        t = _through(left, row + 3, to_left) * _through(right, row + 3, to_right)
        divisor = (a + c) + (g + t)
        scale = 1.0 / divisor
        store(joined, row, a * scale)
        store(joined, row + 1, c * scale)
        store(joined, row + 2, g * scale)
        store(joined, row + 3, t * scale)
        store(joined, row + _DIVISOR, divisor)


@kernel
def face(tree: Tree, sites: Sites, slot: int) -> None:
    """Turn a fork towards one of its slots. Its other two neighbours must face it."""
    if not is_tip(tree, slot):
        left, right = turn(slot, 1), turn(slot, 2)
        joined = sites.partials[slot // 3]
        join(
            joined,
            sites.partials[neighbour(tree, left)],
            tree.length[left],
            sites.partials[neighbour(tree, right)],
            tree.length[right],
        )


@kernel
def find_overlap(overlap: Singles, one: Singles, other: Singles) -> None:
    for block in range(len(overlap)):
        product = zeros()
        for row in range(_N_ROWS * block, _N_ROWS * block + 4):
            product = product + load(one, row) * load(other, row)
        store(overlap, block, product)


@kernel
def branch_gain(weights: Singles, new: Singles, new_length: float, old: Singles, old_length: float) -> float:
    """The change in the current branch's term of the log likelihood, from one overlap and length to another."""
    after, before = _transition(new_length), _transition(old_length)
    gain = zeros()
    for block in range(len(weights)):
        gain = gain + load(weights, block) * log(_through(new, block, after) / _through(old, block, before))
    return total(gain)


@kernel
def divisor_gain(weights: Singles, new: Singles, old: Singles) -> float:
    """The change in one fork's term of the log likelihood, from one partial to another."""
    gain = zeros()
    for block in range(len(weights)):
        row = _N_ROWS * block + _DIVISOR
        gain = gain + load(weights, block) * log(load(new, row) / load(old, row))
    return total(gain)


@entry_point
def face_first_taxon(tree: Tree, sites: Sites) -> None:
    """Compute every partial afresh. A tour leaves each fork for the last time towards where it began."""
    slot = 0
    for _ in range(tour_length(tree)):
        slot = onward(tree, slot)
        face(tree, sites, slot)


@entry_point
def log_likelihood(tree: Tree, sites: Sites, slot: int) -> float:
    """Of a tree whose forks all face the branch at `slot`."""
    find_overlap(sites.overlap, sites.partials[slot // 3], sites.partials[neighbour(tree, slot)])
    transition, result = _transition(tree.length[slot]), 0.0
    for block in range(len(sites.weights)):
        terms = log(_through(sites.overlap, block, transition) / 4.0)
        for node in range(len(sites.partials)):
            terms = terms + log(load(sites.partials[node], _N_ROWS * block + _DIVISOR))
        result += total(load(sites.weights, block) * terms)
    return result
