"""Keep the residual in step with the trees.

A tree's largest leaf is never read or written. Its value goes into a constant that all rows are still owed, the
other leaves add their differences from it, and its sums come by subtraction from those of all the rows.
Where rows differ vastly in precision, rounding would swamp a light leaf's sums, so then every leaf is visited.
"""

import math
from typing import Any

import numpy as np

from mixwell.compiling import blocks, callee, inlined, kernel, lanes
from mixwell.forest.routing import CHUNK_WORDS, Mask, next_word, occupied_words, sum_inside
from mixwell.forest.state import GAMMA, NO_NODE, Forest, Node, Predictor
from mixwell.forest.walking import list_nodes

_MOST_UNEVEN = 1000  # precisions
_SETTLE_EVERY = 32  # trees, so that neither the constant nor the rounding in the total can grow


@inlined
def with_added(forest: Forest, total: float, weight: float, value: float) -> float:
    """A sum of the residual, after `value` is lifted out at its rows. A product is divided by that factor."""
    return total * math.exp(-value) if forest.leaf.kind == GAMMA else total + value * weight


@inlined
def settled_total(forest: Forest, total: float, weight: float) -> float:
    """During a sweep, any sum of the stored residual needs this."""
    return with_added(forest, total, weight, forest.all_rows.owed)


@inlined
def lift_out(forest: Forest) -> None:
    """Take the listed tree out of the fit, and sum the new residual over its leaves."""
    if forest.visit.tree == 0:
        _note_evenness(forest)
    if forest.visit.tree % _SETTLE_EVERY == 0:
        settle(forest)
    node, place, n_others = _largest_leaf(forest)
    largest, all_rows = forest.nodes[node], forest.all_rows
    all_rows.owed += largest.value
    total, weight = all_rows.total, all_rows.weight
    for index in range(n_others):
        leaf = forest.nodes[forest.leaves[index + (index >= place)]]
        stored, leaf.weight = _add_to_leaf(forest, leaf, leaf.value - largest.value, True)
        leaf.total = settled_total(forest, stored, leaf.weight)
        total, weight = total - _total_with_value(forest, leaf), weight - leaf.weight
    largest.weight = max(weight, 0.0)
    largest.total = with_added(forest, total, largest.weight, largest.value)


@inlined
def put_back(forest: Forest) -> None:
    """The reverse, with the leaves' new values."""
    node, place, n_others = _largest_leaf(forest)
    largest, all_rows = forest.nodes[node], forest.all_rows
    all_rows.owed, all_rows.total = all_rows.owed - largest.value, _total_with_value(forest, largest)
    for index in range(n_others):
        leaf = forest.nodes[forest.leaves[index + (index >= place)]]
        all_rows.total += _total_with_value(forest, leaf)
        _add_to_leaf(forest, leaf, largest.value - leaf.value, False)


@kernel
def settle(forest: Forest) -> None:
    """Give every row the constant, and sum them afresh."""
    all_rows = forest.all_rows
    all_rows.total, all_rows.weight = _add_to_leaf(forest, forest.nodes[NO_NODE], all_rows.owed, True)
    all_rows.owed = 0.0


@callee
def subtract_forest(forest: Forest) -> None:
    """Take every tree out of a residual that holds none of them."""
    _note_evenness(forest)
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        put_back(forest)
        if tree % _SETTLE_EVERY == 0 or tree == len(forest.roots) - 1:
            settle(forest)


@inlined
def _total_with_value(forest: Forest, leaf: Node) -> float:
    return with_added(forest, leaf.total, leaf.weight, -leaf.value)


@inlined
def _largest_leaf(forest: Forest) -> tuple[Any, int, int]:
    """Its node, its place among the leaves, and the number of others. With uneven rows, a node of value 0 stands in."""
    if forest.all_rows.are_uneven:
        return NO_NODE, forest.visit.n_leaves, forest.visit.n_leaves
    place = most_rows = 0
    for index in range(forest.visit.n_leaves):
        n_rows = forest.nodes[forest.leaves[index]].n_rows
        place, most_rows = index if n_rows > most_rows else place, max(n_rows, most_rows)
    return np.intp(forest.leaves[place]), place, forest.visit.n_leaves - 1


@kernel
def _note_evenness(forest: Forest) -> None:
    """A gamma row's precision is a count, and a count of 0 is no lighter than one of 1."""
    precision = forest.predictor.precision[: forest.nodes[NO_NODE].n_rows]
    least, most = np.float32(math.inf), np.float32(0)
    for row in range(len(precision)):
        least, most = min(least, precision[row]), max(most, precision[row])
    forest.all_rows.are_uneven = most > _MOST_UNEVEN * (least + (forest.leaf.kind == GAMMA))


@inlined
def _add_to_leaf(forest: Forest, leaf: Node, value: float, is_summed: bool) -> tuple[float, float]:
    """Return the sums of its stored residual and of its precision, if they are wanted."""
    predictor, rows = forest.predictor, forest.rows[leaf.id]
    # With constant flags, each case compiles to a loop without branches. Gamma rows always have a precision.
    if forest.leaf.kind == GAMMA:
        return _add_to_rows(predictor, rows, value, True, True, is_summed)
    if len(predictor.precision):
        return _add_to_rows(predictor, rows, value, False, True, is_summed)
    return _add_to_rows(predictor, rows, value, False, False, is_summed)[0], float(leaf.n_rows)


@inlined
def _add_to_rows(
    predictor: Predictor, rows: Mask, value: float, multiplies: bool, is_weighted: bool, is_summed: bool
) -> tuple[float, float]:
    change, total, weight = blocks.filled(np.float32(math.exp(-value) if multiplies else value)), 0.0, 0.0
    for start in range(0, len(rows), CHUNK_WORDS):
        words = occupied_words(rows, start)
        totals = weights = lanes.zeros()
        while words:
            word, words = next_word(words, start)
            block = blocks.load(predictor.residual, word)
            # Choosing between the old block and the new would compile to a masked store, which is slow on AMD.
            inside = blocks.where(rows, word, change, blocks.filled(1.0 if multiplies else 0.0))
            if multiplies:
                block = blocks.multiply(block, inside)
            elif is_weighted:
                block = blocks.add(block, blocks.multiply(inside, blocks.load(predictor.precision, word)))
            else:
                block = blocks.add(block, inside)
            if is_summed:
                totals = totals + sum_inside(block, rows, word)
            if is_summed and is_weighted:
                weights = weights + sum_inside(blocks.load(predictor.precision, word), rows, word)
            blocks.store(predictor.residual, word, block)
        total, weight = total + lanes.total(totals), weight + lanes.total(weights)
    return total, weight
