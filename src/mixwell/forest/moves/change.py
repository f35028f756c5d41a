"""Change: give a split a new rule from the prior, and keep what lies below."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.forest.drafts import copy_split, draft_leaf, route
from mixwell.forest.prior import draw_rule
from mixwell.forest.state import Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import any_split


@inlined
def propose_change(table: Table, forest: Forest, rng: Generator) -> float:
    split = any_split(forest, rng)
    changed = draft_leaf(forest, split)
    copy_split(forest, changed, split)
    if not (draw_rule(table, forest, changed, rng) and route(table, forest, changed)):
        return -math.inf
    return split.log_rule - changed.log_rule
