"""Hard or soft trees at every row, with some columns set to each point of a grid.

A share of a leaf is a factor from the row times one from the point. From one point to the next, few leaves' second
factors change, so only those changes are added up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined
from mixwell.compiling.arrays import aligned_zeros, copy
from mixwell.forest.draws import IS_SPLIT, Forests, Trees
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import Mask, Singles
from mixwell.terms.ramps import Ramps, mean_share, new_shares, share_either_way


class _Side(NamedTuple):
    """The rows, or the grid."""

    shares: Singles  # (node, row)
    masks: Mask
    slots: NDArray[np.intp]  # for each node, itself or the ancestor whose shares it has


def add_on_grid(rows: Ramps, grid: Ramps, columns: Sequence[int], forests: Forests, sums: Singles) -> None:
    """Add to `sums`, of shape (point, draw, padded row). If its last axis has length 1, add the rows' average."""
    n_nodes = np.diff(forests.tree_ends[:, IS_SPLIT], prepend=0).max()
    of_rows, of_grid = (
        _Side(*new_shares(each.table.bins.shape[1], n_nodes), np.zeros(n_nodes, np.intp))
        for each in (rows, grid)
    )
    of_rows.shares[0] = of_grid.shares[0] = 1
    is_set = np.isin(np.arange(len(rows.table.columns)), columns)
    changes = aligned_zeros((len(sums) + 1, sums.shape[2]), np.float32)
    _add_trees(rows, grid, is_set, forests.trees, forests.ends, of_rows, of_grid, changes, sums)


@entry_point
def _add_trees(
    rows: Ramps,
    grid: Ramps,
    is_set: NDArray[np.bool_],
    trees: Trees,
    ends: NDArray[np.int64],
    of_rows: _Side,
    of_grid: _Side,
    changes: Singles,
    sums: Singles,
) -> None:
    at, spare = Cursor(0, 0, 0, 0), changes[len(sums)]
    for forest in range(len(ends)):
        while at.node < ends[forest, IS_SPLIT]:
            node, n_nodes = 0, 1
            while node < n_nodes:
                if trees.is_split[at.node]:
                    rule, subset, at = read_split(rows.table, trees, at)
                    ramps, split, whole = (
                        (grid, of_grid, of_rows) if is_set[rule.column] else (rows, of_rows, of_grid)
                    )
                    left, right = split.shares[n_nodes], split.shares[n_nodes + 1]
                    copy(split.shares[split.slots[node]], left)
                    share_either_way(ramps, rule, subset, left, right, split.masks)
                    split.slots[n_nodes], split.slots[n_nodes + 1] = n_nodes, n_nodes + 1
                    whole.slots[n_nodes] = whole.slots[n_nodes + 1] = whole.slots[node]
                    n_nodes += 2
                else:
                    value, at = read_leaf(trees, at)
                    own = of_rows.shares[of_rows.slots[node]]
                    if len(spare) == 1:
                        spare[0], own = mean_share(own[: rows.table.n_rows]), spare
                    _add_changes(
                        np.float32(value), own, of_grid.shares[of_grid.slots[node]][: len(sums)], changes
                    )
                node += 1
        spare[:] = 0
        for point in range(len(sums)):
            total, change = sums[point, forest], changes[point]
            for row in range(len(spare)):
                spare[row] += change[row]
                total[row] += spare[row]
                change[row] = 0


@inlined
def _add_changes(value: np.float32, of_rows: Singles, of_points: Singles, changes: Singles) -> None:
    last = np.float32(0)
    for point in range(len(of_points)):
        if of_points[point] != last:
            step, last, change = value * (of_points[point] - last), of_points[point], changes[point]
            for row in range(len(of_rows)):
                change[row] += step * of_rows[row]
