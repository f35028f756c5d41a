"""Check the training data, and set up the problem that the chains will share."""

import hashlib
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtri
from sklearn.utils import check_array

from mixwell.forest.binning import Binning
from mixwell.forest.chain import Problem
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.scales import ScalePrior
from mixwell.forest.table import Table, indexed
from mixwell.models.columns import Columns
from mixwell.models.columns.inputs import FrameInput, as_input
from mixwell.models.responses import Floats, Response

if TYPE_CHECKING:
    from mixwell.models.base import TreeModel

# As Chipman, George and McCulloch chose, the noise is below a straight line's with this probability.
_NOISE_QUANTILE = 0.9
_MOST_LINEAR_COLUMNS = 200


@dataclass(frozen=True)
class Training:
    X: Floats  # encoded, without the rows of weight 0
    columns: Columns
    binning: Binning
    response: Response
    problem: Problem

    @property
    def fingerprint(self) -> str:
        """Equal only for the same posterior."""
        table, outcome, n_trees, log_shape, leaf_prior = self.problem
        digest = hashlib.sha256(repr((n_trees, *leaf_prior, *outcome.noise, self.response.offset)).encode())
        for array in (table.bins, outcome.y, outcome.repeats, log_shape.round(9), *self.binning.cuts):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def prepare(model: "TreeModel", X: Any, y: Any, sample_weight: Any) -> Training:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    rows = as_input(X)
    y = model._check_target(y)
    if len(y) != rows.shape[0]:
        raise ValueError(f"X has {rows.shape[0]} rows but y has {len(y)}: inconsistent numbers of samples.")
    weights = _check_weights(sample_weight, len(y))
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        X = rows.frame[kept].to_native() if isinstance(rows, FrameInput) else rows.array[kept]
        y, weights = y[kept], weights[kept]
    if weights is not None and (weights == 1).all():
        weights = None

    response = model._learn_response(y, weights)
    columns = Columns.learn(X, model.categorical)
    encoded = columns.encode(X)
    binning = Binning.learn(encoded, columns.is_categorical, weights, model.max_bins)
    table = indexed(binning.table(encoded))
    outcome = response.outcome(y, np.zeros(0) if weights is None else weights, ScalePrior(1.0, math.inf))
    if response.has_noise:
        outcome = outcome._replace(noise=_noise_prior(model, response, table, outcome.y, weights))
    log_shape = shape_log_probabilities(model.split_probability, model.depth_penalty, model.max_depth)
    problem = Problem(
        table, outcome, int(model.n_trees), log_shape, _leaf_prior(model, response, outcome.y, weights)
    )
    return Training(encoded, columns, binning, response, problem)


def _check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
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


def _leaf_prior(model: "TreeModel", response: Response, y: Any, weights: Floats | None) -> ScalePrior:
    if model.leaf_sd is not None:
        return ScalePrior(_standardised("leaf_sd", model.leaf_sd, response), float(model.leaf_df))
    return ScalePrior(
        _rounded(response.forest_sd(y, weights) / math.sqrt(model.n_trees)), float(model.leaf_df)
    )


def _standardised(name: str, scale: float, response: Response) -> float:
    if not 1e-9 <= scale / response.scale <= 1e9:
        raise ValueError(f"{name} is {scale:g}, far from the target's own scale of {response.scale:g}.")
    return float(scale) / response.scale


def _rounded(scale: float) -> float:
    """So that the order of a sum cannot change the prior, and with it every draw."""
    return float(f"{scale:.3g}")


def _noise_prior(model: Any, response: Response, table: Table, y: Any, weights: Floats | None) -> ScalePrior:
    df = float(model.noise_df)
    if model.noise_scale is not None:
        return ScalePrior(_standardised("noise_scale", model.noise_scale, response), df)
    shrinkage = math.sqrt(chdtri(df, _NOISE_QUANTILE) / df) if df < math.inf else 1.0
    return ScalePrior(_rounded(max(_linear_noise(table, y, weights) * shrinkage, 1e-5)), df)


def _linear_noise(table: Table, y: Any, weights: Floats | None) -> float:
    """The residual sd of least squares on the ordered columns' bins, or with too few rows the sd of y."""
    weights = np.ones(len(y)) if weights is None else weights
    used = np.flatnonzero(table.columns["n_subset_words"] == 0)
    if len(used) > min(_MOST_LINEAR_COLUMNS, min(weights.sum(), len(y)) / 2 - 1):
        used = used[:0]
    gram = np.zeros((len(used) + 2, len(used) + 2))
    for start in range(0, len(y), 8192):
        rows = slice(start, min(start + 8192, len(y)))
        block = np.vstack([np.ones_like(weights[rows]), table.bins[used, rows], y[rows]])
        gram += (block * weights[rows]) @ block.T
    slopes, _, rank, _ = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1])
    unexplained = max(gram[-1, -1] - slopes @ gram[:-1, -1], 0.0)
    return math.sqrt(unexplained / max(weights.sum() - rank, weights.sum() / 2))
