"""Keep the residual in step with the trees.

Changes are queued as increments, so one pass over the rows both puts the last tree back and lifts the next one out.
"""

import math
from typing import Any

from numpy.typing import NDArray

from mixwell.compiling import callee, inlined, kernel
from mixwell.forest.routing import CHUNK_WORDS, add_chunk, is_absent, scale_chunk, sum_chunk
from mixwell.forest.state import GAMMA, Forest
from mixwell.forest.walking import list_nodes


@inlined
def queue_tree(forest: Forest, sign: float) -> None:
    """Queue `sign` times the listed tree. Its first leaf needs no mask: the others differ from it."""
    first = forest.nodes[forest.leaves[0]].value
    forest.queue.constant += sign * first
    for index in range(1, forest.visit.n_leaves):
        leaf, increment = forest.nodes[forest.leaves[index]], forest.increments[forest.queue.n_increments]
        increment.slot, increment.value = leaf.id, sign * (leaf.value - first)
        forest.queue.n_increments += 1


@kernel
def apply_queue(forest: Forest) -> None:
    """Add the queued increments, and sum the new residual over the listed leaves."""
    n_leaves, weighted = forest.visit.n_leaves, len(forest.predictor.precision) > 0
    for index in range(n_leaves):
        leaf = forest.nodes[forest.leaves[index]]
        leaf.total, leaf.weight = 0.0, 0.0 if weighted else leaf.n_rows
    increments = forest.increments[: forest.queue.n_increments]
    if forest.leaf.kind == GAMMA:  # lifting a tree out divides by it
        forest.queue.constant = math.exp(-forest.queue.constant)
        for index in range(len(increments)):
            increments[index].value = math.exp(-increments[index].value)
    for start in range(0, forest.rows.shape[1], CHUNK_WORDS):
        present = increments[: _bring_forward(forest, increments, start)]
        if forest.leaf.kind == GAMMA:
            scale_chunk(forest.predictor.residual, forest.rows, present, forest.queue.constant, start)
        else:
            add_chunk(
                forest.predictor.residual,
                forest.predictor.precision,
                forest.rows,
                present,
                forest.queue.constant,
                start,
            )
        for index in range(n_leaves):
            leaf = forest.nodes[forest.leaves[index]]
            leaf.total += sum_chunk(forest.predictor.residual, forest.rows[leaf.id], start)
            if weighted:
                leaf.weight += sum_chunk(forest.predictor.precision, forest.rows[leaf.id], start)
    forest.queue.n_increments, forest.queue.constant = 0, 0.0


@inlined
def _bring_forward(forest: Forest, increments: NDArray[Any], start: int) -> int:
    """Move the increments with rows in the chunk to the front, and count them."""
    n_present = 0
    for index in range(len(increments)):
        increment, front = increments[index], increments[n_present]
        if not is_absent(forest.rows[increment.slot], start):
            increment.slot, increment.value, front.slot, front.value = (
                front.slot,
                front.value,
                increment.slot,
                increment.value,
            )
            n_present += 1
    return n_present


@callee
def subtract_forest(forest: Forest) -> None:
    """Take every tree out of a residual that holds none of them."""
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        queue_tree(forest, -1.0)
        apply_queue(forest)
