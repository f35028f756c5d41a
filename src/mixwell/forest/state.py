"""A forest in the middle of sampling.

Its trees share one pool of nodes, so memory follows their real sizes. Invariants:

- every node has a mask of its training rows, and a split's mask is the disjoint union of its children's;
- no node is empty;
- `pool[:draft.first]` is scrap, and the rest lists the free nodes, of which the first `draft.n_nodes` form a proposal;
- `total`, `weight` and `score` are current only in the tree being visited.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.forest.routing import Mask, Singles
from mixwell.forest.table import Table, as_mask

type Node = Any  # one NODE record, which kernels pass by reference
NO_NODE = 0  # the first node is in no tree, and holds every row

# Kinds of leaf. Normal ones add up, gamma ones multiply, and a Dirichlet one holds every class's probability.
NORMAL, GAMMA, DIRICHLET = range(3)

NODE = np.dtype(
    [
        ("total", np.float64),  # sum over its rows of precision times the residual without this tree
        ("weight", np.float64),  # sum over its rows of precision
        ("score", np.float64),  # log prior and log marginal likelihood of the subtree
        (
            "log_rule",
            np.float64,
        ),  # log probability of proposing a split's rule, the choice of column included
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
        ("width", np.uint8),  # of a soft split's ramp, as a place among those allowed
        ("is_left", np.bool_),  # of its parent's two children
        ("routed", np.bool_),  # whether a split's children have their rows
    ],
    align=True,
)

COLUMN_CHOICE = np.dtype(
    [
        ("cumulative", np.float64),  # of the probabilities of proposing the columns up to this one
        ("log_proposal", np.float64),
        ("log_tilt", np.float64),  # log of the column's prior probability over that of proposing it
        ("is_barred", np.bool_),  # so that it is closed at every node
    ],
    align=True,
)


class Predictor(NamedTuple):
    """The likelihood of each row, given the family's latents. Every term of a predictor works on these arrays.

    Where terms add up to f, a row is normal about f. Where they multiply, its likelihood is
    `f**precision * exp(-target * f)`; then `residual` is `target * f`, and a leaf's value is the log of its factor.
    """

    target: Singles  # (row,): precision times what the terms are to explain
    residual: Singles  # (row,): precision times what they leave unexplained
    precision: Singles  # (row,), or empty when it is 1 throughout
    noise_precision: Floats  # (1,): multiplies each row's own; 0 switches the likelihood off


class RulePrior(NamedTuple):
    """The prior on a tree's shape and rules."""

    log_shape: Floats  # (depth, 2): log probability of a leaf, and of a split
    choices: NDArray[
        Any
    ]  # (column,) of COLUMN_CHOICE, for the first columns of the table, which may be split
    sparsity: Record  # `is_on`: columns are chosen by `choices`, not evenly; the Dirichlet's `concentration`
    log_widths: Floats  # (column, width): log probability of each, for soft splits; otherwise empty
    log_factorial: Floats
    log_integer: Floats


class Forest(NamedTuple):
    # The trees
    roots: NDArray[np.uint32]  # (tree,)
    nodes: NDArray[Any]  # (node,) of NODE
    rows: Mask  # (node, word)
    subsets: Mask  # (node, word): the bins that a categorical split sends left
    # The tree being visited
    visit: Record  # `tree`, its `n_leaves`, and `moves_left`
    leaves: NDArray[np.uint32]  # breadth first
    splits: NDArray[np.uint32]  # likewise
    all_rows: (
        Record  # the constant that they are `owed`, their `total` and `weight`, and if they `are_uneven`
    )
    # The proposal
    draft: Record  # `first`, `n_nodes`, the node to be `replaced`, `lacks_masks`, a soft `log_evidence_ratio`
    pool: NDArray[np.uint32]  # (node,)
    histogram: Floats  # (bin, 3): scratch for informed proposals
    # The model
    prior: RulePrior
    leaf: Record  # see `new_forest`
    predictor: Predictor
    hooks: Record  # for soft trees, the addresses of the calls that bring in their likelihood; otherwise 0
    class_weights: Singles  # (class, row), for Dirichlet leaves


def new_forest(
    table: Table,
    predictor: Predictor,
    n_trees: int,
    log_shape: Floats,
    leaf_kind: int,
    n_columns: int,
    class_weights: Singles | None = None,
    most_levels: float = math.inf,
) -> Forest:
    """Single leaves of value 0, which may split the table's first `n_columns`, unless one has too many levels."""
    columns, n_nodes = table.columns, 1 + n_trees
    n_bins = int(columns["n_bins"].max()) + 1
    log_integer = np.log(np.maximum(np.arange(max(n_bins, len(columns)) + 1), 1))
    nodes = np.zeros(n_nodes, NODE)
    nodes["id"], nodes["n_rows"] = np.arange(n_nodes), table.n_rows
    is_barred = (columns["n_subset_words"] > 0) & (columns["n_bins"] > most_levels)
    is_open = (columns["n_bins"] + columns["has_missing"] > 1) & ~is_barred
    nodes["n_open"], choices = np.count_nonzero(is_open[:n_columns]), np.zeros(n_columns, COLUMN_CHOICE)
    choices["is_barred"] = is_barred[:n_columns]
    sparsity = record(is_on=False, concentration=1.0)
    forest = Forest(
        roots=np.arange(1, n_nodes, dtype=np.uint32),
        nodes=nodes,
        rows=np.repeat(as_mask(np.ones(table.n_rows, np.bool_))[None], n_nodes, axis=0),
        subsets=np.zeros((n_nodes, columns["n_subset_words"].max(where=~is_barred, initial=0)), np.uint64),
        visit=record(tree=0, n_leaves=0, moves_left=0),
        leaves=np.zeros(n_nodes, np.uint32),
        splits=np.zeros(n_nodes, np.uint32),
        draft=record(
            first=n_nodes, n_nodes=0, replaced=np.uint32(0), lacks_masks=False, log_evidence_ratio=0.0
        ),
        pool=np.arange(n_nodes, dtype=np.uint32),
        histogram=np.zeros((n_bins, 3)),
        all_rows=record(owed=0.0, total=0.0, weight=0.0, are_uneven=False),
        prior=RulePrior(
            log_shape,
            choices,
            sparsity,
            np.zeros((0, 0)),
            np.cumsum(log_integer),
            log_integer,
        ),
        leaf=record(
            kind=leaf_kind,
            precision=1.0,  # of the prior on their values
            log_constant=0.0,  # the part of a gamma leaf's log evidence that comes from its prior
            share_per_row=0.0,  # one over the rows, if a leaf's prior goes by its size
            n_swept=0,  # in all the trees that this sweep has visited
            sum_of_squares=0.0,  # of their values
        ),
        predictor=predictor,
        hooks=record(lift=0, score=0, adopt=0, draw=0),
        class_weights=np.zeros((0, 0), np.float32) if class_weights is None else class_weights,
    )
    return with_room(forest, 5 * n_trees + 31)


_PER_NODE = ("nodes", "subsets", "pool", "leaves", "splits")


def with_room(forest: Forest, n_more_nodes: int) -> Forest:
    """The same forest with more free nodes. The one passed in must not be used again."""
    n_old = len(forest.nodes)
    capacity = n_old + n_more_nodes
    # The masks are nearly all of a chain's memory, so they grow in place.
    forest.rows.resize((capacity, forest.rows.shape[1]), refcheck=False)
    arrays: dict[str, Any] = {}
    for name in _PER_NODE:
        old = getattr(forest, name)
        arrays[name] = np.zeros((capacity, *old.shape[1:]), old.dtype)
        arrays[name][:n_old] = old
    arrays["nodes"]["id"][n_old:] = arrays["pool"][n_old:] = np.arange(n_old, capacity)
    return forest._replace(**arrays)
