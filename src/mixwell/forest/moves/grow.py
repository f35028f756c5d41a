"""Grow: replace a leaf by a twig, which is a chain of splits each below the last. One split is a twig."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.compiling.randomness import coin
from mixwell.forest.drafts import draft_leaf, route, sprout
from mixwell.forest.moves.informed import draw_informed_cut
from mixwell.forest.prior import LOG_HALF, can_split, draw_rule
from mixwell.forest.state import Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import any_leaf


@inlined
def log_pick_ratio(n_leaves: int, length: int) -> float:
    """Log odds of picking a twig to prune, against picking its leaf and its turns to grow it.

    `n_leaves` counts the tree without the twig. Pruning finds a twig from either of its two lowest leaves.
    """
    return math.log(2 * n_leaves / (n_leaves + length)) - (length - 1) * LOG_HALF


@inlined
def propose_grow(table: Table, forest: Forest, length: int, informed: bool, rng: Generator) -> float:
    tip = draft_leaf(forest, any_leaf(forest, rng))
    log_correction = log_pick_ratio(forest.visit.n_leaves, length)
    for n_to_come in range(length - 1, -1, -1):
        if not (can_split(forest, tip) and draw_rule(table, forest, tip, rng)):
            return -math.inf
        if informed and n_to_come == 0:
            log_correction -= draw_informed_cut(table, forest, tip, rng)
        left, right = sprout(forest, tip)
        if not route(table, forest, tip):
            return -math.inf
        log_correction -= tip.log_rule
        if n_to_come:
            tip = left if coin(rng) else right
    return log_correction
