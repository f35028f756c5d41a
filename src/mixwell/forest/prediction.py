"""Evaluate kept forests on blocks of rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import WORD
from mixwell.forest.draws import IS_SPLIT, Draws, Trees
from mixwell.forest.routing import TERM, Mask, Singles, add_chunk, divide_rows
from mixwell.forest.table import Table

BLOCK_ROWS = 1024  # at most one chunk
# Masks are added up and forgotten once there are this many, so that they stay in the first-level cache.
_BATCH_MASKS = 96


class _Scratch(NamedTuple):
    masks: Mask  # (node, word)
    terms: NDArray[Any]
    no_factors: Singles


def evaluate(table: Table, draws: Draws) -> Singles:
    """The sum of each forest's trees at up to BLOCK_ROWS rows, shape (forest, row)."""
    n_padded = table.bins.shape[1]
    n_masks = _BATCH_MASKS + int((draws.ends - draws.starts)[:, IS_SPLIT].max())
    masks = aligned_zeros((n_masks, n_padded // WORD), np.uint64)
    sums = aligned_zeros((len(draws.ends), n_padded), np.float32)
    _add_trees(table, draws.trees, draws.ends, _Scratch(masks, np.zeros(n_masks, TERM), sums[0, :0]), sums)
    return sums[:, : table.n_rows]


@entry_point
def _add_trees(table: Table, trees: Trees, ends: NDArray[np.int64], scratch: _Scratch, sums: Singles) -> None:
    masks, terms = scratch.masks, scratch.terms
    for word in range(masks.shape[1]):
        masks[0, word] = ~np.uint64(0)  # shared by all roots
    n_nodes = n_rules = n_values = n_words = 0
    for draw in range(len(ends)):
        while n_nodes < ends[draw, IS_SPLIT]:
            n_masks, n_terms, constant = 1, 0, 0.0
            while n_masks < _BATCH_MASKS and n_nodes < ends[draw, IS_SPLIT]:
                # One tree. Its first leaf goes into the constant, and the others differ from that.
                slot, next_slot, first_leaf = 0, n_masks, n_values
                constant += trees.values[first_leaf]
                while slot < n_masks:
                    if trees.is_split[n_nodes]:
                        rule, subset = trees.rules[n_rules], trees.subsets[n_words:]
                        divide_rows(table, rule, subset, masks[slot], masks[n_masks], masks[n_masks + 1])
                        n_masks, n_rules = n_masks + 2, n_rules + 1
                        n_words += table.columns[rule.column].n_subset_words
                    else:
                        terms[n_terms].slot = slot
                        terms[n_terms].value = trees.values[n_values] - trees.values[first_leaf]
                        n_terms += n_values > first_leaf
                        n_values += 1
                    slot, next_slot, n_nodes = next_slot, next_slot + 1, n_nodes + 1
            add_chunk(sums[draw], scratch.no_factors, masks, terms[:n_terms], constant, 0)
