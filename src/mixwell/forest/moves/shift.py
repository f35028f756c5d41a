"""Shift: move a cut by a few bins, or send one level, or the missing values, to the other side."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import inlined
from mixwell.forest.chance import below
from mixwell.forest.drafts import copy_split, draft_leaf
from mixwell.forest.routing import flip_bit
from mixwell.forest.state import Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import any_split

_MISSING_SHARE = 0.1


@inlined
def propose_shift(table: Table, forest: Forest, reach: NDArray[np.float64], rng: Generator) -> float:
    """`reach` is each column's longest step. Every case is its own reverse, so nothing needs correcting."""
    split = any_split(forest, rng)
    shifted = draft_leaf(forest, split)
    copy_split(forest, shifted, split)
    column = table.columns[split.column]
    if column.n_subset_words:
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
    return 0.0
