"""The conjugate prior on a standard deviation."""

import math
from typing import NamedTuple

from numpy.random import Generator

from mixwell.compiling import kernel


class ScalePrior(NamedTuple):
    """The variance is `df * scale**2 / chi2(df)`. Infinite `df` fixes it."""

    scale: float
    df: float


@kernel
def draw_precision(prior: ScalePrior, n_values: float, sum_of_squares: float, rng: Generator) -> float:
    """One over the variance, given that many centred normal values."""
    if prior.df == math.inf:
        return prior.scale**-2
    return 2 * rng.standard_gamma((prior.df + n_values) / 2) / (prior.df * prior.scale**2 + sum_of_squares)
