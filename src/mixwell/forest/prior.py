"""The prior on tree shapes and rules, as docs/prior.md states it.

A rule also says where unavailable bins would go, each by a fair coin. That changes no partition and no
probability, and it keeps a rule meaningful when a move above it lets more bins through.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import inlined, kernel
from mixwell.compiling.randomness import below, coin
from mixwell.compiling.vectors import WORD, count_bits
from mixwell.forest.routing import ONE
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import Table

LOG_HALF = math.log(0.5)
_MISSING_APART = 1 / 3
_LOG_MISSING_APART = math.log(_MISSING_APART)
_LOG_NOT_APART = math.log(1 - _MISSING_APART)
_ALL_BITS = ~np.uint64(0)


def shape_log_probabilities(
    split_probability: float, depth_penalty: float, max_depth: int
) -> NDArray[np.float64]:
    """`Forest.log_shape`."""
    splits = np.append(split_probability * np.arange(1.0, max_depth + 1) ** -depth_penalty, 0.0)
    with np.errstate(divide="ignore"):
        return np.column_stack([np.log1p(-splits), np.log(splits)])


@inlined
def can_split(forest: Forest, node: Node) -> bool:
    return node.n_open > 0 and node.depth + 1 < len(forest.prior.log_shape)


@inlined
def leaf_log_prior(forest: Forest, node: Node) -> float:
    return forest.prior.log_shape[node.depth, 0] if node.n_open else 0.0


@inlined
def split_log_prior(forest: Forest, node: Node) -> float:
    log_tilt = forest.prior.choices[node.column].log_tilt if forest.prior.sparsity.is_on else 0.0
    return forest.prior.log_shape[node.depth, 1] + node.log_rule + log_tilt


@inlined
def available_range(table: Table, forest: Forest, node: Node) -> tuple[int, int, bool]:
    """The lowest and highest bin of the node's ordered column that can reach it, and whether missing can."""
    column = table.columns[node.column]
    low, high, missing = 1, int(column.n_bins), column.has_missing
    child = node
    while child.parent != NO_NODE:
        parent = forest.nodes[child.parent]
        if parent.column == node.column:
            missing &= parent.missing_left == child.is_left
            if child.is_left:
                high = min(high, int(parent.cut))
            else:
                low = max(low, parent.cut + 1)
        child = parent
    return low, high, missing


@inlined
def _present_levels(table: Table, node: Node, word: int) -> np.uint64:
    column = table.columns[node.column]
    levels = _ALL_BITS >> np.uint64(max(WORD - 1 - (column.n_bins - word * WORD), 0))
    return levels if word > 0 or column.has_missing else levels ^ ONE


@inlined
def _available_levels(table: Table, forest: Forest, node: Node, word: int) -> np.uint64:
    """One word of the set of levels of the node's categorical column that can reach it."""
    levels = _present_levels(table, node, word)
    child = node
    while child.parent != NO_NODE:
        parent = forest.nodes[child.parent]
        if parent.column == node.column:
            subset = forest.subsets[parent.id, word]
            levels &= subset if child.is_left else ~subset
        child = parent
    return levels


@inlined
def weigh_rule(table: Table, forest: Forest, node: Node) -> bool:
    """Set a split's `log_rule` and its children's `n_open`. False if the prior forbids the rule."""
    if not can_split(forest, node):
        return False
    if table.columns[node.column].n_subset_words:
        n_left, n_right, log_rule = _weigh_subset(table, forest, node)
    else:
        n_left, n_right, log_rule = _weigh_cut(table, forest, node)
    is_sparse = forest.prior.sparsity.is_on
    log_column = (
        forest.prior.choices[node.column].log_proposal
        if is_sparse
        else -forest.prior.log_integer[node.n_open]
    )
    node.log_rule = log_rule + node.n_coins * LOG_HALF + log_column
    if len(forest.prior.log_widths):
        node.log_rule += forest.prior.log_widths[node.column, node.width]
    forest.nodes[node.left].n_open = node.n_open - (n_left == 1)
    forest.nodes[node.right].n_open = node.n_open - (n_right == 1)
    return n_left > 0 and n_right > 0


@inlined
def _weigh_cut(table: Table, forest: Forest, node: Node) -> tuple[int, int, float]:
    """The numbers of available bins on each side, and the rule's log probability given its column."""
    low, high, missing = available_range(table, forest, node)
    node.n_coins = table.columns[node.column].has_missing and not missing
    if node.cut == 0:
        return int(missing), high - low + 1, _LOG_MISSING_APART if high > low else 0.0
    if not low <= node.cut < high:
        return 0, 0, 0.0
    log_rule = (LOG_HALF + _LOG_NOT_APART) * missing - forest.prior.log_integer[high - low]
    n_left = node.cut - low + 1 + (missing and node.missing_left)
    return n_left, high - low + 1 + missing - n_left, log_rule


@inlined
def _weigh_subset(table: Table, forest: Forest, node: Node) -> tuple[int, int, float]:
    column = table.columns[node.column]
    n_left = n_available = 0
    for word in range(column.n_subset_words):
        levels = _available_levels(table, forest, node, word)
        n_available += count_bits(levels)
        n_left += count_bits(levels & forest.subsets[node.id, word])
    n_right = n_available - n_left
    node.n_coins = column.n_bins + column.has_missing - n_available
    log_factorial = forest.prior.log_factorial
    log_subsets = log_factorial[n_available] - log_factorial[n_left] - log_factorial[n_right]
    return n_left, n_right, -log_subsets - forest.prior.log_integer[n_available - 1]


@kernel
def draw_rule(table: Table, forest: Forest, node: Node, rng: Generator) -> bool:
    """Give a node that can split a rule from the prior. False if the sparse prior picked a closed column."""
    while True:
        is_sparse = forest.prior.sparsity.is_on
        node.column = _draw_column(forest, rng) if is_sparse else below(rng, len(forest.prior.choices))
        if forest.prior.choices[node.column].is_barred:
            drawn = False
        elif table.columns[node.column].n_subset_words:
            drawn = _draw_subset(table, forest, node, rng)
        else:
            drawn = _draw_cut(table, forest, node, rng)
        if drawn and len(forest.prior.log_widths):
            node.width = _draw_width(forest.prior.log_widths[node.column], rng)
        if drawn or is_sparse:
            return drawn


@inlined
def _draw_width(log_probabilities: NDArray[np.float64], rng: Generator) -> int:
    width, remaining = 0, rng.random() - math.exp(log_probabilities[0])
    while remaining > 0 and width < len(log_probabilities) - 1:
        width += 1
        remaining -= math.exp(log_probabilities[width])
    return width


@inlined
def _draw_column(forest: Forest, rng: Generator) -> int:
    position, low, high = rng.random(), 0, len(forest.prior.choices) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (
            (low, middle) if position < forest.prior.choices[middle].cumulative else (middle + 1, high)
        )
    return low


@inlined
def _draw_cut(table: Table, forest: Forest, node: Node, rng: Generator) -> bool:
    """False if the column is not open."""
    low, high, missing = available_range(table, forest, node)
    if high - low + missing < 1:
        return False
    if missing and (high == low or rng.random() < _MISSING_APART):
        node.cut, node.missing_left = 0, True
    else:
        node.cut = low + below(rng, high - low)
        node.missing_left = table.columns[node.column].has_missing and coin(rng)
    return True


@inlined
def _draw_subset(table: Table, forest: Forest, node: Node, rng: Generator) -> bool:
    n_words = table.columns[node.column].n_subset_words
    n_undecided = 0
    for word in range(n_words):
        n_undecided += count_bits(_available_levels(table, forest, node, word))
    if n_undecided < 2:
        return False
    node.cut, node.missing_left = 0, False
    n_wanted = 1 + below(rng, n_undecided - 1)
    for word in range(n_words):
        available = _available_levels(table, forest, node, word)
        subset, undecided = np.uint64(0), _present_levels(table, node, word)
        while undecided:
            level = undecided & -undecided
            undecided ^= level
            if level & available:
                goes_left = below(rng, n_undecided) < n_wanted
                n_undecided -= 1
                n_wanted -= goes_left
            else:
                goes_left = coin(rng)
            subset |= level * np.uint64(goes_left)
        forest.subsets[node.id, word] = subset
    return True
