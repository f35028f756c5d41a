"""Splice: insert a split above a subtree, with a new leaf on its other side, or remove such a split.

Grow and prune reach only the bottom of a tree. This drops a useless condition from above useful ones.
"""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.compiling.randomness import coin
from mixwell.forest.drafts import draft_leaf, route, sprout
from mixwell.forest.prior import draw_rule
from mixwell.forest.state import NO_NODE, Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import any_leaf, any_split, sibling


@inlined
def _log_pick_ratio(n_leaves: int) -> float:
    """Log odds of picking the new leaf to remove, against picking the subtree and its side to insert it."""
    return math.log(2 * (n_leaves - 1) / (n_leaves + 1))


@inlined
def propose_insert(table: Table, forest: Forest, rng: Generator) -> float:
    subtree = any_split(forest, rng)
    inserted = draft_leaf(forest, subtree)
    if not draw_rule(table, forest, inserted, rng):
        return -math.inf
    left, right = sprout(forest, inserted)
    (left if coin(rng) else right).source = subtree.id
    if not route(table, forest, inserted):
        return -math.inf
    return _log_pick_ratio(forest.visit.n_leaves) - inserted.log_rule


@inlined
def propose_remove(forest: Forest, rng: Generator) -> float:
    leaf = any_leaf(forest, rng)
    removed, subtree = forest.nodes[leaf.parent], sibling(forest, leaf)
    if subtree.left == NO_NODE:
        return -math.inf
    draft_leaf(forest, removed).source = subtree.id
    return removed.log_rule - _log_pick_ratio(forest.visit.n_leaves - 1)
