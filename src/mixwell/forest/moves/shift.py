"""Shift: move a cut by a few bins, or send one level, or the missing values, to the other side.

A soft split may have its ramp widened or narrowed instead.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import inlined, kernel
from mixwell.compiling.randomness import below, coin
from mixwell.forest.drafts import copy_source, copy_split, draft_leaf, drafted
from mixwell.forest.prior import weigh_rule
from mixwell.forest.residual import settled_total
from mixwell.forest.routing import flip_bit, goes_left, has_bit
from mixwell.forest.state import DIRICHLET, NO_NODE, Forest, Node
from mixwell.forest.table import SPAN_ROWS, Table
from mixwell.forest.walking import any_split

_MISSING_SHARE, _WIDTH_SHARE = 0.1, 0.3


@inlined
def propose_shift(
    table: Table, forest: Forest, reach: NDArray[np.float64], most_crossed: int, rng: Generator
) -> float:
    """`reach` is each column's longest step. Every case is its own reverse, so nothing needs correcting."""
    split = any_split(forest, rng)
    shifted = draft_leaf(forest, split)
    copy_split(forest, shifted, split)
    column = table.columns[split.column]
    if len(forest.prior.log_widths) and rng.random() < _WIDTH_SHARE:
        width = split.width + (1 if coin(rng) else -1)
        if not 0 <= width < forest.prior.log_widths.shape[1]:
            return -math.inf
        shifted.width = width
    elif column.n_subset_words:
        flip_bit(forest.subsets[shifted.id], column.n_bins - below(rng, column.n_bins + column.has_missing))
    elif split.cut == 0:
        return -math.inf
    elif column.has_missing and rng.random() < _MISSING_SHARE:
        shifted.missing_left = not split.missing_left
    else:
        # Squaring favours short steps, which strong splits need, and keeps long ones for the weak.
        signed = 2 * rng.random() - 1
        step = 1 + int(signed**2 * reach[split.column])
        cut = split.cut + (step if signed > 0 else -step)
        if not 1 <= cut < column.n_bins:
            return -math.inf
        shifted.cut = cut
        n_spans = (table.n_rows + SPAN_ROWS - 1) // SPAN_ROWS
        starts = table.run_starts[split.column][(min(cut, split.cut) + 1) * n_spans :]
        first, last = starts[0], starts[abs(cut - split.cut) * n_spans]
        # A Dirichlet leaf reads its mask, and uneven rows must be summed afresh.
        if last - first <= most_crossed and forest.leaf.kind != DIRICHLET and not forest.all_rows.are_uneven:
            crossed = table.rows_by_bin[split.column][first:last]
            return 0.0 if _move_rows(table, forest, split, crossed, starts, n_spans) else -math.inf
    return 0.0


@kernel
def _move_rows(
    table: Table,
    forest: Forest,
    split: Node,
    crossed: NDArray[np.uint16],
    run_starts: NDArray[np.uint32],
    n_spans: int,
) -> bool:
    """Get the draft's sums from the tree's by moving only the rows that the cut crossed.

    That replaces `route`, and likewise returns False if the prior forbids the result.
    """
    forest.draft.lacks_masks = True
    index = 1
    while index < forest.draft.n_nodes:
        node = drafted(forest, index)
        source = forest.nodes[node.source]
        node.n_rows, node.total, node.weight = source.n_rows, source.total, source.weight
        copy_source(forest, node)
        index += 1

    shifted = drafted(forest, 0)
    left, right = forest.nodes[shifted.left], forest.nodes[shifted.right]
    giver, taker = (right, left) if shifted.cut > split.cut else (left, right)
    factor, shift = settled_total(forest, 1.0, 0.0), settled_total(forest, 0.0, 1.0)  # which is linear
    run = span_start = 0
    for position in range(len(crossed)):
        while n_spans > 1 and run_starts[0] + position >= run_starts[run + 1]:
            run += 1
            span_start = (span_start + SPAN_ROWS) * (span_start + SPAN_ROWS < table.n_rows)
        row: Any = np.uint32(span_start + crossed[position])  # unsigned, which indexes faster
        if has_bit(forest.rows[split.id], row):
            weight = forest.predictor.precision[row] if len(forest.predictor.precision) else 1.0
            total = factor * forest.predictor.residual[row] + shift * weight
            old, new = _leaf_of(table, forest, giver, row), _leaf_of(table, forest, taker, row)
            old.n_rows, old.total, old.weight = old.n_rows - 1, old.total - total, old.weight - weight
            new.n_rows, new.total, new.weight = new.n_rows + 1, new.total + total, new.weight + weight

    for index in range(forest.draft.n_nodes - 1, -1, -1):
        node = drafted(forest, index)
        if node.left != NO_NODE:
            node.n_rows = forest.nodes[node.left].n_rows + forest.nodes[node.right].n_rows
    for index in range(forest.draft.n_nodes):
        node = drafted(forest, index)
        node.routed = True
        if node.n_rows == 0 or (node.left != NO_NODE and not weigh_rule(table, forest, node)):
            return False
    return True


@inlined
def _leaf_of(table: Table, forest: Forest, node: Node, row: int) -> Node:
    while node.left != NO_NODE:
        node = forest.nodes[node.left if goes_left(table, node, forest.subsets[node.id], row) else node.right]
    return node
