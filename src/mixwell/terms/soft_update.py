"""The likelihood of a soft tree, whose leaves overlap and so are integrated out and drawn together.

The engine makes the moves, and weighs their priors and proposals, as for a hard tree with no data. It calls these
kernels at the four points where the data come in.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined, kernel
from mixwell.compiling.algebra import dot, draw_factorised, factorise
from mixwell.compiling.arrays import Record, aligned_zeros, record
from mixwell.forest.drafts import drafted
from mixwell.forest.routing import Mask, Singles
from mixwell.forest.state import NO_NODE, Forest, Predictor
from mixwell.forest.walking import list_nodes
from mixwell.terms.ramps import MOST_LEAVES, Ramps, fill_root, new_shares, share_out

LIFT, SCORE, ADOPT, DRAW, SUBTRACT = range(5)


class Leaves(NamedTuple):
    """Two trees' leaves: the one being visited, whose place is `held.tree`, and the proposal."""

    shares: Singles  # (2, leaf, row)
    ids: NDArray[np.uint32]  # (2, leaf)
    counts: NDArray[np.int64]  # (2,)
    factors: Floats  # (2, leaf, leaf)
    shifts: Floats  # (2, leaf)
    evidence: Floats  # (2,)
    held: Record
    # Scratch
    weighted: Singles  # (row,)
    masks: Mask

    @classmethod
    def empty(cls, n_padded: int) -> Leaves:
        return cls(
            aligned_zeros((2, MOST_LEAVES, n_padded), np.float32),
            np.zeros((2, MOST_LEAVES), np.uint32),
            np.zeros(2, np.int64),
            np.zeros((2, MOST_LEAVES, MOST_LEAVES)),
            np.zeros((2, MOST_LEAVES)),
            np.zeros(2),
            record(tree=0),
            aligned_zeros((n_padded,), np.float32),
            new_shares(n_padded)[1],
        )


@callee
def soft_step(
    action: int, ramps: Ramps, forest: Forest, predictor: Predictor, leaves: Leaves, rng: Generator
) -> None:
    """One kernel does them all, so that it is compiled once."""
    held, n_rows = leaves.held.tree, ramps.table.n_rows
    if action == ADOPT:
        leaves.held.tree = 1 - held
    elif action == DRAW:
        draw_factorised(leaves.factors[held], leaves.shifts[held], leaves.counts[held], rng)
        for leaf in range(leaves.counts[held]):
            node = forest.nodes[leaves.ids[held, leaf]]
            node.value = leaves.shifts[held, leaf]
            forest.leaf.n_swept, forest.leaf.sum_of_squares = (
                forest.leaf.n_swept + 1,
                forest.leaf.sum_of_squares + node.value**2,
            )
        _add_tree(forest, predictor, leaves, n_rows, -1.0)
    else:
        place = 1 - held if action == SCORE else held
        for tree in (
            range(len(forest.roots))
            if action == SUBTRACT
            else range(forest.visit.tree, forest.visit.tree + 1)
        ):
            _find_shares(ramps, forest, leaves, tree, place, action == SCORE)
            if action != SCORE:
                _add_tree(forest, predictor, leaves, n_rows, 1.0 if action == LIFT else -1.0)
        if action != SUBTRACT:
            _integrate(forest, predictor, leaves, n_rows, place)
            forest.draft.log_evidence_ratio = leaves.evidence[place] - leaves.evidence[held]


@inlined
def _find_shares(
    ramps: Ramps, forest: Forest, leaves: Leaves, tree: int, place: int, with_draft: bool
) -> None:
    """A split leaves its left child in its own slot, and gives its right child the next."""
    shares, ids = leaves.shares[place], leaves.ids[place]
    fill_root(shares[0])
    ids[0], slot, n_slots = forest.roots[tree], 0, 1
    while slot < n_slots:
        if with_draft and ids[slot] == forest.draft.replaced:
            ids[slot] = drafted(forest, 0).id
        node = forest.nodes[ids[slot]]
        if node.left == NO_NODE:
            slot += 1
        else:
            share_out(ramps, node, forest.subsets[node.id], shares[slot], shares[n_slots], leaves.masks)
            ids[slot], ids[n_slots], n_slots = node.left, node.right, n_slots + 1
    leaves.counts[place] = n_slots


@inlined
def _integrate(forest: Forest, predictor: Predictor, leaves: Leaves, n_rows: int, place: int) -> None:
    shares, factor, shift, n_leaves = (
        leaves.shares[place],
        leaves.factors[place],
        leaves.shifts[place],
        leaves.counts[place],
    )
    power, precision = predictor.noise_precision[0], predictor.precision
    for leaf in range(n_leaves):
        weighted = own = shares[leaf, :n_rows]
        if len(precision):
            weighted = leaves.weighted[:n_rows]
            for row in range(n_rows):
                weighted[row] = own[row] * precision[row]
        shift[leaf] = power * dot(own, predictor.residual)
        for other in range(leaf + 1):
            factor[leaf, other] = power * dot(weighted, shares[other])
        factor[leaf, leaf] += forest.leaf.precision
    leaves.evidence[place] = (
        factorise(factor, shift, n_leaves) + n_leaves * math.log(forest.leaf.precision) / 2
    )


@kernel
def _add_tree(forest: Forest, predictor: Predictor, leaves: Leaves, n_rows: int, sign: float) -> None:
    residual, precision, held = predictor.residual[:n_rows], predictor.precision, leaves.held.tree
    for leaf in range(leaves.counts[held]):
        value, shares = (
            np.float32(sign * forest.nodes[leaves.ids[held, leaf]].value),
            leaves.shares[held, leaf],
        )
        if len(precision):
            for row in range(n_rows):
                residual[row] += value * shares[row] * precision[row]
        else:
            for row in range(n_rows):
                residual[row] += value * shares[row]


@callee
def draw_width_probabilities(forest: Forest, concentration: float, rng: Generator) -> None:
    """Each column's are Dirichlet. The rules must be weighed again afterwards."""
    log_widths = forest.prior.log_widths  # which first counts the splits
    for column in range(len(log_widths)):
        for width in range(log_widths.shape[1]):
            log_widths[column, width] = concentration
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(forest.visit.n_leaves - 1):
            split = forest.nodes[forest.splits[index]]
            log_widths[split.column, split.width] += 1
    for column in range(len(log_widths)):
        line, total = log_widths[column], 0.0
        for width in range(len(line)):
            line[width] = rng.standard_gamma(line[width])
            total += line[width]
        for width in range(len(line)):
            line[width] = math.log(line[width] / total + 1e-300)
