"""A forest in the middle of sampling.

All trees share one pool of nodes, so memory follows the trees' real sizes. Invariants:

- every node has a mask of its training rows, and a split's mask is the disjoint union of its children's;
- no node is empty;
- `pool[:n_used]` is scrap, and the rest lists the free nodes, of which the first `n_drafted` form a proposal;
- `total`, `weight` and `score` are current only in the tree being visited.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.routing import TERM
from mixwell.forest.table import Table, aligned_zeros, as_mask

Node: TypeAlias = Any  # one NODE record, which kernels pass by reference
NO_NODE = 0  # the first node is never used

NODE = np.dtype(
    [
        ("total", np.float64),  # sum over its rows of precision times the residual without this tree
        ("weight", np.float64),  # sum over its rows of precision
        ("score", np.float64),  # log prior and log marginal likelihood of the subtree
        ("log_rule", np.float64),  # log prior probability of a split's rule, the choice of column included
        ("value", np.float32),  # of a leaf
        ("deviate", np.float32),  # that value, standardised by its conditional law; NaN for a new leaf
        ("id", np.uint32),  # its place in `nodes`, `rows` and `subsets`
        ("parent", np.uint32),
        ("left", np.uint32),  # NO_NODE for a leaf
        ("right", np.uint32),
        ("source", np.uint32),  # the node that a draft is to be copied from
        ("n_rows", np.uint32),
        ("n_open", np.uint32),  # columns that can still be split here
        ("column", np.uint32),
        ("cut", np.uint16),  # ordered bins 1..cut go left; 0 sets missing apart from all else
        ("depth", np.uint16),
        ("n_coins", np.uint16),  # fair coins counted in `log_rule` that affect no available bin
        ("missing_left", np.bool_),
        ("is_left", np.bool_),  # of its parent's two children
        ("routed", np.bool_),  # whether a split's children have their rows
    ],
    align=True,
)

STATUS = np.dtype(
    [
        ("tree", np.int64),  # being visited
        ("moves_left", np.int64),  # in this visit
        ("n_leaves", np.int64),  # of that tree
        ("n_used", np.int64),
        ("n_drafted", np.int64),
        ("replaced", np.uint32),  # the node whose place the draft would take
        ("lacks_masks", np.bool_),  # the draft's sums were found without them
        ("n_terms", np.int64),
        ("constant", np.float64),  # with the terms: what has yet to be added to the residual
        ("leaf_precision", np.float64),  # of the prior on leaf values
        ("noise_precision", np.float64),  # multiplies each row's own; 0 switches the likelihood off
        ("n_leaves_swept", np.int64),  # in all the trees that this sweep has visited
        ("sum_of_squares", np.float64),  # of their values
    ],
    align=True,
)


class Forest(NamedTuple):
    nodes: NDArray[Any]  # (node,) of NODE
    rows: NDArray[np.uint64]  # (node, word)
    subsets: NDArray[np.uint64]  # (node, word): the bins that a categorical split sends left
    pool: NDArray[np.uint32]  # (node,)
    leaves: NDArray[np.uint32]  # of the tree being visited, breadth first
    splits: NDArray[np.uint32]  # likewise
    terms: NDArray[Any]  # of TERM
    roots: NDArray[np.uint32]  # (tree,)
    log_shape: NDArray[np.float64]  # (depth, 2): log prior probability of a leaf, and of a split
    log_factorial: NDArray[np.float64]
    log_integer: NDArray[np.float64]
    target: NDArray[np.float32]  # (row,): precision times what the trees are to explain
    residual: NDArray[np.float32]  # (row,): precision times what they leave unexplained
    precision: NDArray[np.float32]  # (row,), or empty when it is 1 throughout
    histogram: NDArray[np.float64]  # (bin, 3): scratch for informed proposals
    status: Any  # one STATUS record


_PER_NODE = ("nodes", "subsets", "pool", "leaves", "splits", "terms")


def record(dtype: np.dtype[Any], **fields: Any) -> Any:
    """One record, which kernels can change in place."""
    values = np.zeros(1, dtype).view(np.recarray)
    for name, value in fields.items():
        values[name] = value
    return values[0]


def stumps(table: Table, n_trees: int, log_shape: NDArray[np.float64], has_precision: bool) -> Forest:
    """A forest of single leaves, all of value 0."""
    every_row = as_mask(np.ones(table.n_rows, np.bool_))
    columns, n_nodes = table.columns, 1 + n_trees
    n_bins = int(columns["n_bins"].max()) + 1
    log_integer = np.log(np.maximum(np.arange(max(n_bins, len(columns)) + 1), 1))
    nodes = np.zeros(n_nodes, NODE)
    nodes["id"] = np.arange(n_nodes)
    nodes["n_rows"] = table.n_rows
    nodes["n_open"] = np.count_nonzero(columns["n_bins"] + columns["has_missing"] > 1)
    forest = Forest(
        nodes=nodes,
        rows=np.repeat(every_row[None], n_nodes, axis=0),
        subsets=np.zeros((n_nodes, columns["n_subset_words"].max()), np.uint64),
        pool=np.arange(n_nodes, dtype=np.uint32),
        leaves=np.zeros(n_nodes, np.uint32),
        splits=np.zeros(n_nodes, np.uint32),
        terms=np.zeros(n_nodes, TERM),
        roots=np.arange(1, n_nodes, dtype=np.uint32),
        log_shape=log_shape,
        log_factorial=np.cumsum(log_integer),
        log_integer=log_integer,
        target=aligned_zeros(table.bins.shape[1:], np.float32),
        residual=aligned_zeros(table.bins.shape[1:], np.float32),
        precision=aligned_zeros(table.bins.shape[1:] if has_precision else (0,), np.float32),
        histogram=np.zeros((n_bins, 3)),
        status=record(STATUS, n_used=n_nodes, leaf_precision=1.0),
    )
    return enlarged(forest, 6 * n_trees + 32)


def enlarged(forest: Forest, capacity: int) -> Forest:
    """The same forest with room for `capacity` nodes. The one passed in must not be used again."""
    # The masks are nearly all of a chain's memory, so they grow in place. No view of them outlives a kernel.
    forest.rows.resize((capacity, forest.rows.shape[1]), refcheck=False)
    n_old = len(forest.nodes)
    arrays = {}
    for name in _PER_NODE:
        old = getattr(forest, name)
        arrays[name] = np.zeros((capacity, *old.shape[1:]), old.dtype)
        arrays[name][:n_old] = old
    arrays["nodes"]["id"][n_old:] = arrays["pool"][n_old:] = np.arange(n_old, capacity)
    return forest._replace(**arrays)
