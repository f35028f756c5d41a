"""The posterior mean as a single forest, in which a tree that recurs across draws stands once."""

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined
from mixwell.forest.draws import IS_SPLIT, RULES, SUBSETS, VALUES, Forests, Trees, keep_trees

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_TREES_PER_PART = 512  # few enough to sum well in float32


def first_alike(trees: Trees, ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each tree, the first one with the same shape and rules."""
    bounds = np.concatenate([np.zeros((1, 4), np.int64), ends])
    firsts, slots = np.empty(len(ends), np.int64), np.full(2 ** (2 * len(ends)).bit_length(), -1, np.int32)
    _find_alike(trees, bounds, slots, firsts)
    return firsts


def mean_forest(forests: Forests) -> Forests:
    """Their mean, as parts that add up to it."""
    trees, ends = forests.trees, forests.tree_ends
    sizes = np.diff(ends, axis=0, prepend=0)
    firsts = first_alike(trees, ends)
    is_first = firsts == np.arange(len(ends))
    places = np.arange(len(trees.values)) + np.repeat(
        ends[firsts, VALUES] - ends[:, VALUES], sizes[:, VALUES]
    )
    means = np.bincount(places, trees.values, len(trees.values)) / len(forests)
    averaged = trees._replace(values=means.astype(np.float32))
    merged = keep_trees(averaged, ends, is_first)
    part_ends = np.cumsum(sizes[is_first], axis=0)[::-_TREES_PER_PART][::-1].copy()
    return Forests(merged, part_ends, forests.columns)


@entry_point
def _find_alike(
    trees: Trees, bounds: NDArray[np.int64], slots: NDArray[np.int32], firsts: NDArray[np.int64]
) -> None:
    """`slots` is a hash table with linear probing, whose size is a power of two."""
    for tree in range(len(firsts)):
        digest = np.uint64(0)
        for part in (IS_SPLIT, RULES, SUBSETS):
            for index in range(bounds[tree, part], bounds[tree + 1, part]):
                digest = (digest ^ (digest >> np.uint64(32)) ^ _code(trees, part, index)) * _MULTIPLIER
        slot = np.int64(digest >> np.uint64(32)) & (len(slots) - 1)
        while slots[slot] >= 0 and not _alike(trees, bounds, tree, slots[slot]):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = tree
        firsts[tree] = slots[slot]


@inlined
def _code(trees: Trees, part: int, index: int) -> np.uint64:
    if part == RULES:
        rule = trees.rules[index]
        return np.uint64(
            (np.int64(rule.column) << 25) + (rule.width << 17) + (rule.cut << 1) + rule.missing_left
        )
    return trees.subsets[index] if part == SUBSETS else np.uint64(trees.is_split[index])


@inlined
def _alike(trees: Trees, bounds: NDArray[np.int64], tree: int, other: int) -> bool:
    # Equal shapes have as many rules, and equal rules as many subset words, so the first difference comes in time.
    for part in (IS_SPLIT, RULES, SUBSETS):
        gap = bounds[tree, part] - bounds[other, part]
        for index in range(bounds[tree, part], bounds[tree + 1, part]):
            if _code(trees, part, index) != _code(trees, part, index - gap):
                return False
    return True
