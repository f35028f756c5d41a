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

Node: TypeAlias = Any  # one NODE record, which kernels pass by reference
NO_NODE = 0  # the first node is never used

# Kinds of leaf. Normal ones add up, gamma ones multiply, and a Dirichlet one holds the chance of every class.
NORMAL, GAMMA, DIRICHLET = range(3)

NODE = np.dtype(
    [
        ("total", np.float64),  # sum over its rows of precision times the residual without this tree
        ("weight", np.float64),  # sum over its rows of precision
        ("score", np.float64),  # log prior and log marginal likelihood of the subtree
        ("log_rule", np.float64),  # log chance of proposing a split's rule, the choice of column included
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
        ("leaf_kind", np.int64),
        ("n_columns", np.int64),  # the first so many may be split
        ("is_sparse", np.bool_),  # columns are chosen by `odds`, not evenly
        ("concentration", np.float64),  # of the Dirichlet prior on those odds
        ("leaf_constant", np.float64),  # the part of a gamma leaf's log evidence that comes from its prior
        ("n_leaves_swept", np.int64),  # in all the trees that this sweep has visited
        ("sum_of_squares", np.float64),  # of their values
    ],
    align=True,
)

ODDS = np.dtype(
    [
        ("cumulative", np.float64),  # of the chances of proposing the columns up to this one
        ("log_proposal", np.float64),
        ("log_tilt", np.float64),  # log of the column's prior chance over that of proposing it
    ]
)


class Forest(NamedTuple):
    """With gamma leaves, a row's likelihood is `f**precision * exp(-target * f)`, where f is the product of its
    leaves. Then `residual` is `target * f`, and a leaf's `value` is the log of its factor.
    """

    nodes: NDArray[Any]  # (node,) of NODE
    rows: NDArray[np.uint64]  # (node, word)
    subsets: NDArray[np.uint64]  # (node, word): the bins that a categorical split sends left
    pool: NDArray[np.uint32]  # (node,)
    leaves: NDArray[np.uint32]  # of the tree being visited, breadth first
    splits: NDArray[np.uint32]  # likewise
    terms: NDArray[Any]  # of TERM
    log_factorial: NDArray[np.float64]
    log_integer: NDArray[np.float64]
    histogram: NDArray[np.float64]  # (bin, 3): scratch for informed proposals
    tallies: NDArray[np.float32]  # (class, row) for Dirichlet leaves: each row's weight in each class
    # The forests of an ensemble share the fields above. Each has its own of those below.
    roots: NDArray[np.uint32]  # (tree,)
    log_shape: NDArray[np.float64]  # (depth, 2): log prior probability of a leaf, and of a split
    odds: NDArray[Any]  # (column,) of ODDS
    target: NDArray[np.float32]  # (row,): precision times what the trees are to explain
    residual: NDArray[np.float32]  # (row,): precision times what they leave unexplained
    precision: NDArray[np.float32]  # (row,), or empty when it is 1 throughout
    status: Any  # one STATUS record


_PER_NODE = ("nodes", "subsets", "pool", "leaves", "splits", "terms")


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
