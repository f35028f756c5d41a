"""The priors on forests and on noise, from an estimator's settings and the data's own scales."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtri

from mixwell.aliases import Floats
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.problem import ForestPrior
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import GAMMA
from mixwell.forest.table import Table
from mixwell.models.responses.base import Data

# As Chipman, George and McCulloch chose, the noise is below a straight line's with this probability.
_NOISE_QUANTILE = 0.9
_MOST_LINEAR_COLUMNS = 200


_MOST_GAMMA_SD = 3.0


def forest_prior(model: Any, forest_sd: float, unit: float = 1.0) -> ForestPrior:
    """Of the main forest. `forest_sd` is the default for its sum, and `unit` is the engine's 1 in the user's units."""
    log_shape = shape_log_probabilities(model.split_probability, model.depth_penalty, model.max_depth)
    leaf = leaf_prior("leaf_sd", model.leaf_sd, forest_sd, model.n_trees, unit)
    return ForestPrior(
        int(model.n_trees), log_shape, leaf._replace(df=float(model.leaf_df)), is_sparse=model.sparse
    )


def leaf_prior(
    name: str, given: float | None, forest_sd: float, n_trees: int, unit: float = 1.0
) -> ScalePrior:
    sd = _rounded(forest_sd / math.sqrt(n_trees)) if given is None else _standardised(name, given, unit)
    return ScalePrior(sd, math.inf)


def as_product(prior: ForestPrior) -> ForestPrior:
    """The same forest, with leaves that multiply."""
    if prior.leaf.df < math.inf:
        raise ValueError("leaf_df is for a number or two classes. Leave it out for this kind of target.")
    if not 1e-4 <= prior.leaf.scale <= _MOST_GAMMA_SD:
        raise ValueError(
            f"A leaf sd on the log scale must lie from 0.0001 to {_MOST_GAMMA_SD:g}, not {prior.leaf.scale:g}."
        )
    return prior._replace(leaf_kind=GAMMA, is_weighted=True)


def noise_prior(model: Any, data: Data, y: Any, unit: float) -> ScalePrior:
    df = float(model.noise_df)
    if model.noise_scale is not None:
        return ScalePrior(_standardised("noise_scale", model.noise_scale, unit), df)
    shrinkage = math.sqrt(chdtri(df, _NOISE_QUANTILE) / df) if df < math.inf else 1.0
    return ScalePrior(_rounded(max(_linear_noise(data.table, y, data.counts) * shrinkage, 1e-5)), df)


def _standardised(name: str, scale: float, unit: float) -> float:
    if not 1e-9 <= scale / unit <= 1e9:
        raise ValueError(f"{name} is {scale:g}, far from the target's own scale of {unit:g}.")
    return float(scale) / unit


def _rounded(scale: float) -> float:
    """So that the order of a sum cannot change the prior, and with it every draw."""
    return float(f"{scale:.3g}")


def _linear_noise(table: Table, y: Any, weights: Floats) -> float:
    """The residual sd of least squares on the ordered columns' bins, or with too few rows the sd of y."""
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
