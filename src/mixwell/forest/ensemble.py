"""The forests of one chain: one for a mean, and more for a variance, an effect or each of several classes."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.forest.problem import Problem
from mixwell.forest.routing import TERM
from mixwell.forest.state import GAMMA, NODE, ODDS, STATUS, Forest, enlarged
from mixwell.forest.table import as_mask


class Ensemble(NamedTuple):
    """`first` is forest 0, and has all that the forests share. The arrays below stack what each has of its own."""

    first: Forest
    sizes: NDArray[np.int64]  # (forest, 2): the lengths of its `roots` and its `precision`
    roots: NDArray[np.uint32]
    log_shapes: Floats
    odds: NDArray[Any]
    targets: NDArray[np.float32]
    residuals: NDArray[np.float32]
    precisions: NDArray[np.float32]
    statuses: NDArray[Any]
    scales: Floats  # the sd of the noise and of forest 0's leaves, then the family's own parameters
    scratch: Floats  # (3, scale), for the family


@njit(inline="always")  # as source, since a compiled function cannot return a record inside a tuple
def forest_of(ensemble: Ensemble, index: int) -> Forest:
    shared = ensemble.first
    return Forest(
        shared.nodes,
        shared.rows,
        shared.subsets,
        shared.pool,
        shared.leaves,
        shared.splits,
        shared.terms,
        shared.log_factorial,
        shared.log_integer,
        shared.histogram,
        shared.tallies,
        ensemble.roots[index][: ensemble.sizes[index, 0]],
        ensemble.log_shapes[index],
        ensemble.odds[index],
        ensemble.targets[index],
        ensemble.residuals[index],
        ensemble.precisions[index][: ensemble.sizes[index, 1]],
        ensemble.statuses[index],
    )


def view_forest(ensemble: Ensemble, index: int) -> Forest:
    """`forest_of`, for Python."""
    return forest_of.py_func(ensemble, index)


def with_room(ensemble: Ensemble, n_more_nodes: int) -> Ensemble:
    """The one passed in must not be used again."""
    return ensemble._replace(first=enlarged(ensemble.first, len(ensemble.first.nodes) + n_more_nodes))


def bare_ensemble(problem: Problem) -> Ensemble:
    """Single leaves of value 0, with the likelihood switched off until the family's first update."""
    table, outcome, priors = problem.table, problem.outcome, problem.priors
    n_padded, rows = table.bins.shape[1], slice(table.n_rows)
    sizes = np.array([(p.n_trees, n_padded * bool(p.is_weighted or len(outcome.repeats))) for p in priors])
    ensemble = Ensemble(
        first=_shared_part(problem, 1 + problem.n_trees),
        sizes=sizes,
        roots=np.zeros((len(priors), sizes[:, 0].max()), np.uint32),
        log_shapes=np.array([prior.log_shape for prior in priors]),
        odds=np.zeros((len(priors), len(table.columns)), ODDS),
        targets=aligned_zeros((len(priors), n_padded), np.float32),
        residuals=aligned_zeros((len(priors), n_padded), np.float32),
        precisions=aligned_zeros((len(priors), sizes[:, 1].max()), np.float32),
        statuses=np.zeros(len(priors), (np.record, STATUS)),
        scales=np.array([1.0, 1.0] + [problem.first_parameter] * problem.n_parameters),
        scratch=np.zeros((3, 2 + problem.n_parameters)),
    )
    is_open = table.columns["n_bins"] + table.columns["has_missing"] > 1
    for index, prior in enumerate(priors):
        forest = view_forest(ensemble, index)
        status = forest.status
        status.n_used, status.leaf_kind, status.leaf_precision = len(forest.nodes), prior.leaf_kind, 1.0
        status.n_columns, status.concentration = len(is_open) - prior.n_hidden, 1.0
        forest.roots[:] = 1 + sizes[:index, 0].sum() + np.arange(prior.n_trees)
        forest.nodes["n_open"][forest.roots] = np.count_nonzero(is_open[: status.n_columns])
        weights = outcome.repeats.astype(np.float32) if len(outcome.repeats) else 1
        forest.precision[rows] = weights
        forest.target[rows] = forest.residual[rows] = 1 if prior.leaf_kind == GAMMA else weights * outcome.y
    return with_room(ensemble._replace(first=view_forest(ensemble, 0)), 5 * problem.n_trees + 31)


def _shared_part(problem: Problem, n_nodes: int) -> Forest:
    table, columns = problem.table, problem.table.columns
    n_bins = int(columns["n_bins"].max()) + 1
    log_integer = np.log(np.maximum(np.arange(max(n_bins, len(columns)) + 1), 1))
    nodes = np.zeros(n_nodes, NODE)
    nodes["id"], nodes["n_rows"] = np.arange(n_nodes), table.n_rows
    unset: dict[str, Any] = dict.fromkeys(Forest._fields[Forest._fields.index("roots") :])
    return Forest(
        nodes=nodes,
        rows=np.repeat(as_mask(np.ones(table.n_rows, np.bool_))[None], n_nodes, axis=0),
        subsets=np.zeros((n_nodes, columns["n_subset_words"].max()), np.uint64),
        pool=np.arange(n_nodes, dtype=np.uint32),
        leaves=np.zeros(n_nodes, np.uint32),
        splits=np.zeros(n_nodes, np.uint32),
        terms=np.zeros(n_nodes, TERM),
        log_factorial=np.cumsum(log_integer),
        log_integer=log_integer,
        histogram=np.zeros((n_bins, 3)),
        tallies=problem.outcome.tallies,
        **unset,
    )
