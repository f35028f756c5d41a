"""From a forest in the middle of sampling to flat arrays, and back."""

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined
from mixwell.forest.drafts import adopt, complete, draft_leaf, drafted, sprout
from mixwell.forest.draws import IS_SPLIT, RULES, SUBSETS, VALUES, Trees
from mixwell.forest.routing import ONE
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import Table
from mixwell.forest.walking import list_nodes, listed_node


@entry_point
def write_forest(table: Table, forest: Forest, trees: Trees, position: NDArray[np.int64]) -> None:
    """Write every tree at `position`, and move that on. The caller makes sure of the room."""
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        n_leaves = forest.status.n_leaves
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
    first_node = n_rules = n_values = n_words = 0
    for tree in range(len(forest.roots)):
        forest.status.tree = tree
        draft_leaf(forest, forest.nodes[forest.roots[tree]])
        index = 0
        while index < forest.status.n_drafted:
            node = drafted(forest, index)
            if trees.is_split[first_node + index]:
                rule = trees.rules[n_rules]
                column = table.columns[rule.column]
                node.column, node.cut = rule.column, rule.cut
                node.missing_left = rule.missing_left and column.has_missing
                for word in range(column.n_subset_words):
                    forest.subsets[node.id, word] = trees.subsets[n_words + word]
                if column.n_subset_words and not column.has_missing:
                    forest.subsets[node.id, 0] &= ~ONE
                sprout(forest, node)
                n_rules, n_words = n_rules + 1, n_words + column.n_subset_words
            else:
                node.value = trees.values[n_values]
                n_values += 1
            index += 1
        first_node += index
        if complete(table, forest) == -np.inf:
            return False
        adopt(table, forest)
        list_nodes(forest, tree)
    forest.status.tree = 0
    return True
