"""What the families for a number share: its standardisation, and the prior on its noise."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from mixwell.aliases import Floats
from mixwell.families.base import Data, Family, Latent, Parameter
from mixwell.forest.scales import ScalePrior
from mixwell.forest.table import Table
from mixwell.settings import Settings
from mixwell.terms.base import rounded, standardised

_FURTHEST_OFFSET = 1000  # in ranges of the target, beyond which float32 would blur it
# As Chipman, George and McCulloch chose, the noise is below a straight line's with this probability.
_NOISE_QUANTILE = 0.9
_MOST_LINEAR_COLUMNS = 200


class Standardised(NamedTuple):
    offset: float
    scale: float  # about the range
    y: NDArray[np.float32]
    sd: float  # the default prior sd of its predictor


def standardise(data: Data, y: Floats, settings: Settings) -> Standardised:
    offset = settings.offset
    low, high = float(y.min()), float(y.max())
    if not math.isfinite(high - low):
        raise ValueError("The target's range overflows floating point. Rescale it.")
    scale = high - low or abs(low - (low if offset is None else offset)) or 1e-6 * (abs(low) or 1.0)
    mean = low + scale * data.mean((y - low) / scale)
    if offset is not None and abs(offset - mean) > _FURTHEST_OFFSET * scale:
        raise ValueError(f"offset is {offset:g}, far from the target, which runs from {low:g} to {high:g}.")
    offset = mean if offset is None else float(offset)
    span = scale
    if not settings.is_format_1:  # The range of amounts that start at 0 is one row's value.
        scale = 2.0 ** math.floor(math.log2(span))
    standard = ((y - offset) / scale).astype(np.float32)
    # The target's own sd, or more if it has long tails.
    sd = max(math.sqrt(data.mean(np.square(standard, dtype=np.float64))), span / scale / 8)
    return Standardised(offset, scale, standard, sd)


def noise_prior(settings: Settings, data: Data, target: Standardised) -> ScalePrior:
    df = float(settings.noise_df)
    if settings.noise_scale is not None:
        return ScalePrior(standardised("noise_scale", settings.noise_scale, target.scale), df)
    shrinkage = math.sqrt(chdtri(df, _NOISE_QUANTILE) / df) if df < math.inf else 1.0
    return ScalePrior(rounded(max(_linear_noise(data.table, target.y, data.counts) * shrinkage, 1e-5)), df)


def normal_log_density(errors: Floats, sd: Floats) -> Floats:
    return -0.5 * (errors / sd) ** 2 - np.log(sd * math.sqrt(math.tau))


@dataclass(frozen=True, eq=False)
class Numeric(Family):
    """The engine sees `(y - offset) / scale`, with noise of scale `sigma`."""

    @property
    def quantity(self) -> str:
        return "mean"

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"sigma": Parameter()}

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return parameters | {"sigma": parameters["sigma"] * self.scale}

    def mean(self, latent: Latent) -> Floats:
        return self.link(latent.predictors[0])

    def noise_sd(self, latent: Latent) -> Floats:
        return latent.parameters["sigma"] * self.scale

    def variance(self, latent: Latent) -> Floats:
        return self.noise_sd(latent) ** 2

    def watched_noise(self, latent: Latent) -> Floats:
        return self.noise_sd(latent)[:, 0]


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
