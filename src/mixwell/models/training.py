"""Check the training data, and set up the problem that the chains will share."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.columns.inputs import FrameInput, as_input
from mixwell.forest.arranging import arranged
from mixwell.forest.binning import Binning
from mixwell.forest.problem import Problem
from mixwell.models.limits import require_room_for_table
from mixwell.models.responses.base import Data, Response

if TYPE_CHECKING:
    from mixwell.models.base import TreeModel


@dataclass(frozen=True)
class Training:
    data: Data
    columns: Columns
    binning: Binning
    response: Response
    problem: Problem  # with its rows in the engine's order
    fingerprint: str  # of the problem in the user's order


def fingerprint_of(problem: Problem, response: Response, binning: Binning) -> str:
    """Equal only for the same posterior."""
    table, family, outcome, priors, *_ = problem
    settings = (
        [(p.n_trees, *p.leaf, *p[3:]) for p in priors],
        family,
        *outcome.noise,
        response.offset,
    )
    digest = hashlib.sha256(repr(settings).encode())
    arrays: list[Any] = [
        table.bins,
        outcome.y,
        outcome.repeats,
        outcome.by_row,
        outcome.groups,
        outcome.tallies,
    ]
    for array in (*arrays, *(prior.log_shape.round(9) for prior in priors), *binning.cuts):
        digest.update(np.ravel(array).data)
    return digest.hexdigest()


def check_target(model: "TreeModel", n_rows: int, y: Any, **given: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    y = model._check_target(y, **given)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(y)}: inconsistent numbers of samples.")
    return y


def prepare(model: "TreeModel", X: Any, y: Any, sample_weight: Any, **given: Any) -> Training:
    """`given` holds what a model needs beside the target, such as the treatment."""
    rows = as_input(X)
    require_room_for_table(*rows.shape)
    y = check_target(model, rows.shape[0], y, **given)
    weights = check_weights(sample_weight, len(y))
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        X = rows.frame[kept].to_native() if isinstance(rows, FrameInput) else rows.array[kept]
        y, weights = y[kept], weights[kept]
    if weights is not None and (weights == 1).all():
        weights = None

    columns = Columns.learn(X, model.categorical)
    encoded, unsplit = model._training_rows(columns, X, y, weights)
    is_categorical = np.pad(columns.is_categorical, (0, encoded.shape[1] - len(columns)))
    binning = Binning.learn(encoded, is_categorical, weights, model.max_bins).without_cuts(unsplit)
    data = Data(encoded, y, weights, binning.table(encoded))
    response, problem = model._pose(columns, data)
    return Training(
        data, columns, binning, response, arranged(problem), fingerprint_of(problem, response, binning)
    )


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(
            f"Weights count repeats, but row {weights.argmin()} has a negative one, {weights.min():g}."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to fit.")
    if weights.max() > 1e15 or weights[weights > 0].min() < 1e-15:
        raise ValueError("Weights count repeats, and must be zero or lie between 1e-15 and 1e15.")
    return weights
