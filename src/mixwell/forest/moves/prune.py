"""Prune: replace a twig by a leaf. The reverse of grow."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.forest.drafts import draft_leaf
from mixwell.forest.moves.grow import log_pick_ratio
from mixwell.forest.moves.informed import informed_log_ratio
from mixwell.forest.state import NO_NODE, Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import any_leaf, sibling


@inlined
def propose_prune(table: Table, forest: Forest, length: int, informed: bool, rng: Generator) -> float:
    top = leaf = any_leaf(forest, rng)
    log_rules = 0.0
    for _ in range(length):
        if top.parent == NO_NODE or sibling(forest, top).left != NO_NODE:
            return -math.inf
        top = forest.nodes[top.parent]
        log_rules += top.log_rule
    if informed:
        log_rules += informed_log_ratio(table, forest, forest.nodes[leaf.parent])
    draft_leaf(forest, top)
    return log_rules - log_pick_ratio(forest.visit.n_leaves - length, length)
