"""A forest's average over many rows, with some columns set to each point of a grid.

A leaf is a box. It adds its value, times the share of rows that meet its conditions on the other columns, to the
grid points that meet the rest. So the work grows as rows plus points, and not as their product.
"""

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import count_bits
from mixwell.forest.draws import IS_SPLIT, Forests, Trees
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import INCREMENT, Mask, Singles, add_increments, divide_rows
from mixwell.forest.table import Table, as_mask


def average_on_grid(rows: Table, grid: Table, is_set: NDArray[np.bool_], forests: Forests) -> Singles:
    """Shape (forest, point), for up to BLOCK_ROWS points. `is_set` marks the columns that the grid sets."""
    n_nodes = np.diff(forests.tree_ends[:, IS_SPLIT], prepend=0).max()
    row_masks, grid_masks = (
        np.tile(as_mask(np.ones(t.n_rows, np.bool_)), (n_nodes, 1)) for t in (rows, grid)
    )
    sums = aligned_zeros((len(forests.ends), grid.bins.shape[1]), np.float32)
    _add_boxes(
        rows,
        grid,
        is_set,
        forests.trees,
        forests.ends,
        row_masks,
        grid_masks,
        np.zeros(n_nodes, INCREMENT),
        sums,
    )
    return sums[:, : grid.n_rows]


@inlined
def _pass_down(masks: Mask, node: int, left: int) -> None:
    for word in range(masks.shape[1]):
        masks[left, word] = masks[left + 1, word] = masks[node, word]


@entry_point
def _add_boxes(
    rows: Table,
    grid: Table,
    is_set: NDArray[np.bool_],
    trees: Trees,
    ends: NDArray[np.int64],
    row_masks: Mask,
    grid_masks: Mask,
    increments: NDArray,
    sums: Singles,
) -> None:
    at = Cursor(0, 0, 0, 0)
    for forest in range(len(ends)):
        while at.node < ends[forest, IS_SPLIT]:
            node, n_nodes, n_leaves = 0, 1, 0
            while node < n_nodes:
                if trees.is_split[at.node]:
                    rule, subset, at = read_split(rows, trees, at)
                    table, split, whole = (
                        (grid, grid_masks, row_masks)
                        if is_set[rule.column]
                        else (rows, row_masks, grid_masks)
                    )
                    divide_rows(table, rule, subset, split[node], split[n_nodes], split[n_nodes + 1])
                    _pass_down(whole, node, n_nodes)
                    n_nodes += 2
                else:
                    value, at = read_leaf(trees, at)
                    n_inside = 0
                    for word in range(row_masks.shape[1]):
                        n_inside += count_bits(row_masks[node, word])
                    increments[n_leaves].slot = node
                    increments[n_leaves].value = value * n_inside / rows.n_rows
                    n_leaves += 1
                node += 1
            add_increments(sums[forest], 0.0, grid_masks, increments[:n_leaves])
