"""Rotate: exchange the order of a split and the one above it, so that a rule at the top can be pruned.

Each case is its own reverse and keeps the number of splits, so nothing needs correcting.
"""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.compiling.randomness import coin
from mixwell.forest.drafts import copy_rule, draft_leaf
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import Table
from mixwell.forest.walking import any_split, sibling


@inlined
def propose_rotate(table: Table, forest: Forest, rng: Generator) -> float:
    lower = any_split(forest, rng)
    if lower.parent == NO_NODE:
        return -math.inf
    upper, other = forest.nodes[lower.parent], sibling(forest, lower)
    left, right = copy_rule(forest, draft_leaf(forest, upper), lower)
    if other.left != NO_NODE and _same_rule(table, forest, lower, other):
        # A two-by-two table, transposed: no row changes leaf.
        first, second = forest.nodes[upper.left], forest.nodes[upper.right]
        top, bottom = copy_rule(forest, left, upper)
        top.source, bottom.source = first.left, second.left
        top, bottom = copy_rule(forest, right, upper)
        top.source, bottom.source = first.right, second.right
        return 0.0
    # One grandchild keeps its two conditions, in the other order. The two subtrees beside it share the rest.
    keep_left = coin(rng)
    inner, outer = (left, right) if keep_left else (right, left)
    kept, beside = (lower.left, lower.right) if keep_left else (lower.right, lower.left)
    left, right = copy_rule(forest, inner, upper)
    same_side, far_side = (left, right) if lower.is_left else (right, left)
    same_side.source = kept
    far_side.source, outer.source = (other.id, beside) if coin(rng) else (beside, other.id)
    return 0.0


@inlined
def _same_rule(table: Table, forest: Forest, first: Node, second: Node) -> bool:
    same = first.column == second.column and first.cut == second.cut and first.width == second.width
    for word in range(table.columns[first.column].n_subset_words):
        same &= forest.subsets[first.id, word] == forest.subsets[second.id, word]
    return same and first.missing_left == second.missing_left
