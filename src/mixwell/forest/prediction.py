"""Evaluate kept forests on blocks of rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import WORD
from mixwell.forest.draws import IS_SPLIT, Forests, Trees
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import INCREMENT, Mask, Singles, add_increments, divide_rows
from mixwell.forest.table import Table

BLOCK_ROWS = 1024
# Masks are added up and forgotten once there are this many, so that they stay in the first-level cache.
_BATCH_MASKS = 96


class _Scratch(NamedTuple):
    masks: Mask  # (node, word)
    increments: NDArray[Any]


def add_forests(table: Table, forests: Forests, sums: Singles) -> None:
    """Add each forest's trees at up to BLOCK_ROWS rows to `sums`, of shape (forest, padded row)."""
    n_masks = _BATCH_MASKS + int((forests.ends - forests.starts)[:, IS_SPLIT].max())
    masks = aligned_zeros((n_masks, table.bins.shape[1] // WORD), np.uint64)
    scratch = _Scratch(masks, np.zeros(n_masks, INCREMENT))
    _add_trees(table, forests.trees, forests.ends, scratch, sums)


@entry_point
def _add_trees(table: Table, trees: Trees, ends: NDArray[np.int64], scratch: _Scratch, sums: Singles) -> None:
    masks, increments = scratch.masks, scratch.increments
    for word in range(masks.shape[1]):
        masks[0, word] = ~np.uint64(0)  # shared by all roots
    at = Cursor(0, 0, 0, 0)
    for forest in range(len(ends)):
        while at.node < ends[forest, IS_SPLIT]:
            n_masks, n_increments, constant = 1, 0, 0.0
            while n_masks < _BATCH_MASKS and at.node < ends[forest, IS_SPLIT]:
                # One tree. Its first leaf goes into the constant, and the others differ from that.
                slot, next_slot, first_leaf = 0, n_masks, at.value
                constant += trees.values[first_leaf]
                while slot < n_masks:
                    if trees.is_split[at.node]:
                        rule, subset, at = read_split(table, trees, at)
                        divide_rows(table, rule, subset, masks[slot], masks[n_masks], masks[n_masks + 1])
                        n_masks += 2
                    else:
                        value, at = read_leaf(trees, at)
                        increments[n_increments].slot = slot
                        increments[n_increments].value = value - trees.values[first_leaf]
                        n_increments += at.value > first_leaf + 1
                    slot, next_slot = next_slot, next_slot + 1
            add_increments(sums[forest], constant, masks, increments[:n_increments])
