"""The one reader of recorded trees. It goes through a tree's nodes breadth first."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined
from mixwell.compiling.vectors import WORD
from mixwell.forest.draws import Trees
from mixwell.forest.routing import Mask, divide_rows
from mixwell.forest.table import BIN, Table, as_flags, make_table


class Cursor(NamedTuple):
    """Where the next node lies in each of the arrays of `Trees`."""

    node: int
    rule: int
    value: int
    word: int


class Rule(NamedTuple):
    column: int
    cut: int
    missing_left: bool
    width: int


@inlined
def read_split(table: Table, trees: Trees, at: Cursor) -> tuple[Rule, Mask, Cursor]:
    """The rule, its subset, and the next node."""
    saved = trees.rules[at.rule]
    rule = Rule(saved.column, saved.cut, saved.missing_left, saved.width)
    n_words = table.columns[rule.column].n_subset_words
    return rule, trees.subsets[at.word :], Cursor(at.node + 1, at.rule + 1, at.value, at.word + n_words)


@inlined
def read_leaf(trees: Trees, at: Cursor) -> tuple[float, Cursor]:
    """The value, and the next node."""
    return trees.values[at.value], Cursor(at.node + 1, at.rule, at.value + 1, at.word)


def bins_going_left(trees: Trees, columns: NDArray[Any], column: int) -> NDArray[np.bool_]:
    """For each split on the column, a flag for each of its bins. They are found by routing a row from each bin."""
    n_bins = columns["n_bins"][column] + 1
    alone = columns[[column]]
    alone["first_level"] = 0
    table = make_table(np.arange(n_bins, dtype=BIN)[None], alone)
    splits = np.flatnonzero(trees.rules["column"] == column)
    first_words = np.cumsum(np.r_[0, columns["n_subset_words"][trees.rules["column"]]])[splits]
    rules = trees.rules[splits]
    rules["column"] = 0
    masks = np.full((len(splits) + 2, table.bins.shape[1] // WORD), ~np.uint64(0))
    _route_bins(table, rules, trees.subsets, first_words, masks)
    return as_flags(masks[2:]).reshape(len(splits), table.bins.shape[1])[:, :n_bins]


@entry_point
def _route_bins(
    table: Table, rules: NDArray[Any], subsets: Mask, first_words: NDArray[np.intp], masks: Mask
) -> None:
    for split in range(len(rules)):
        divide_rows(table, rules[split], subsets[first_words[split] :], masks[0], masks[split + 2], masks[1])
