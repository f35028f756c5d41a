"""From a forest in the middle of sampling to flat arrays, and back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, entry_point, inlined, kernel
from mixwell.compiling.arrays import Record, copy, record
from mixwell.forest.drafts import adopt, complete, draft_leaf, drafted, sprout
from mixwell.forest.draws import IS_SPLIT, RULES, SUBSETS, VALUES, Forests, Trees
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import ONE
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import Table
from mixwell.forest.walking import list_nodes, listed_node

_MOST_BUFFERED_WORDS = 2**21


class Recording(NamedTuple):
    """Room for forests, into which a kernel writes."""

    trees: Trees
    ends: NDArray[np.int64]  # (forest + 1, 4): 0, then the position after each
    scales: Floats  # (forest,): the prior sd of its leaves
    count: Record  # `n_forests`

    @classmethod
    def empty(cls, forest: Forest, most_forests: int, fewest_forests: int = 1) -> Recording:
        n_nodes, n_words = forest.subsets.shape
        n_forests = max(min(most_forests, _MOST_BUFFERED_WORDS // (n_nodes * (1 + n_words))), fewest_forests)
        trees = Trees.empty(n_forests * n_nodes, n_words)
        return cls(trees, np.zeros((n_forests + 1, 4), np.int64), np.zeros(n_forests), record(n_forests=0))

    def take(self, table: Table) -> tuple[Forests, Floats]:
        """Copy out what has been written, and start again."""
        n, self.count.n_forests = self.count.n_forests, 0
        trees = Trees(*map(np.copy, self.trees.part(self.ends[0], self.ends[n])))
        return Forests(trees, self.ends[1 : n + 1].copy(), table.columns), self.scales[:n].copy()


@callee
def record_forest(table: Table, forest: Forest, recording: Recording) -> bool:
    """False if there is no room."""
    if recording.count.n_forests == len(recording.scales):
        return False
    write_forest(table, forest, recording)
    return True


@kernel
def write_forest(table: Table, forest: Forest, recording: Recording) -> None:
    trees, number = recording.trees, recording.count.n_forests
    position = recording.ends[number + 1]
    copy(recording.ends[number], position)
    recording.scales[number], recording.count.n_forests = forest.leaf.precision**-0.5, number + 1
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        n_leaves = forest.visit.n_leaves
        trees.is_split[position[IS_SPLIT]] = n_leaves > 1
        for index in range(1, 2 * n_leaves - 1):
            trees.is_split[position[IS_SPLIT] + index] = listed_node(forest, index).left != NO_NODE
        for index in range(n_leaves):
            trees.values[position[VALUES] + index] = forest.nodes[forest.leaves[index]].value
        for index in range(n_leaves - 1):
            _write_rule(table, forest, forest.nodes[forest.splits[index]], trees, position)
        position[IS_SPLIT] += 2 * n_leaves - 1
        position[VALUES] += n_leaves


@inlined
def _write_rule(table: Table, forest: Forest, split: Node, trees: Trees, position: NDArray[np.int64]) -> None:
    column, rule = table.columns[split.column], trees.rules[position[RULES]]
    # Where training had no missing value, a later one follows the majority.
    with_majority = not column.has_missing and 2 * forest.nodes[split.left].n_rows >= split.n_rows
    rule.column, rule.cut, rule.missing_left = split.column, split.cut, split.missing_left or with_majority
    rule.width = split.width
    for word in range(column.n_subset_words):
        missing_bit = np.uint64(with_majority and word == 0)
        trees.subsets[position[SUBSETS] + word] = forest.subsets[split.id, word] | missing_bit
    position[RULES] += 1
    position[SUBSETS] += column.n_subset_words


@entry_point
def plant_forest(table: Table, forest: Forest, trees: Trees) -> bool:
    """Replace every tree by one that was written from the same table. False if the prior forbids any.

    The pool must have a free node for each of theirs. The residual is left as it was.
    """
    at = Cursor(0, 0, 0, 0)
    for tree in range(len(forest.roots)):
        forest.visit.tree = tree
        draft_leaf(forest, forest.nodes[forest.roots[tree]])
        index = 0
        while index < forest.draft.n_nodes:
            node = drafted(forest, index)
            if trees.is_split[at.node]:
                rule, subset, at = read_split(table, trees, at)
                column = table.columns[rule.column]
                node.column, node.cut, node.width = rule.column, rule.cut, rule.width
                node.missing_left = rule.missing_left and column.has_missing
                for word in range(column.n_subset_words):
                    forest.subsets[node.id, word] = subset[word]
                if column.n_subset_words and not column.has_missing:
                    forest.subsets[node.id, 0] &= ~ONE
                sprout(forest, node)
            else:
                node.value, at = read_leaf(trees, at)
            index += 1
        if complete(table, forest) == -np.inf:
            return False
        adopt(table, forest)
        list_nodes(forest, tree)
    forest.visit.tree = 0
    return True
