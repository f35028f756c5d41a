"""Keep the residual in step with the trees.

Changes are queued as terms, so one pass over the rows both puts the last tree back and lifts the next one out.
"""

import math
from typing import Any

from numpy.typing import NDArray

from mixwell.compiling import inlined, kernel
from mixwell.compiling.arrays import copy
from mixwell.forest.routing import CHUNK_WORDS, add_chunk, is_absent, scale_chunk, sum_chunk
from mixwell.forest.state import GAMMA, Forest
from mixwell.forest.walking import list_nodes


@inlined
def queue_tree(forest: Forest, sign: float) -> None:
    """Queue `sign` times the listed tree. Its first leaf needs no mask: the others differ from it."""
    status = forest.status
    first = forest.nodes[forest.leaves[0]].value
    status.constant += sign * first
    for index in range(1, status.n_leaves):
        leaf, term = forest.nodes[forest.leaves[index]], forest.terms[status.n_terms]
        term.slot, term.value = leaf.id, sign * (leaf.value - first)
        status.n_terms += 1


@kernel
def apply_queue(forest: Forest) -> None:
    """Add the queued terms, and sum the new residual over the listed leaves."""
    status = forest.status
    n_leaves, weighted = status.n_leaves, len(forest.precision) > 0
    for index in range(n_leaves):
        leaf = forest.nodes[forest.leaves[index]]
        leaf.total, leaf.weight = 0.0, 0.0 if weighted else leaf.n_rows
    terms = forest.terms[: status.n_terms]
    if status.leaf_kind == GAMMA:  # lifting a tree out divides by it
        status.constant = math.exp(-status.constant)
        for index in range(len(terms)):
            terms[index].value = math.exp(-terms[index].value)
    for start in range(0, forest.rows.shape[1], CHUNK_WORDS):
        present = terms[: _bring_forward(forest, terms, start)]
        if status.leaf_kind == GAMMA:
            scale_chunk(forest.residual, forest.rows, present, status.constant, start)
        else:
            add_chunk(forest.residual, forest.precision, forest.rows, present, status.constant, start)
        for index in range(n_leaves):
            leaf = forest.nodes[forest.leaves[index]]
            leaf.total += sum_chunk(forest.residual, forest.rows[leaf.id], start)
            if weighted:
                leaf.weight += sum_chunk(forest.precision, forest.rows[leaf.id], start)
    status.n_terms, status.constant = 0, 0.0


@inlined
def _bring_forward(forest: Forest, terms: NDArray[Any], start: int) -> int:
    """Move the terms with rows in the chunk to the front, and count them."""
    n_present = 0
    for index in range(len(terms)):
        term, front = terms[index], terms[n_present]
        if not is_absent(forest.rows[term.slot], start):
            term.slot, term.value, front.slot, front.value = front.slot, front.value, term.slot, term.value
            n_present += 1
    return n_present


@kernel
def rebuild_residual(forest: Forest) -> None:
    """Start again from the target, so that rounding errors do not pile up."""
    copy(forest.target, forest.residual)
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        queue_tree(forest, -1.0)
        apply_queue(forest)
