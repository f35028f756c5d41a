"""Noise for new observations: random for draws, and stratified for intervals."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaincinv, ndtri, stdtrit

from mixwell.aliases import Floats
from mixwell.compiling import ufunc

_MOST_SUMMED = 60.0
_MOST_POISSON = 1e18
HURDLE_STREAM, ARRIVAL_STREAM = 2, 3  # The laws below use 0 and 1.


class RandomNoise:
    """Independent in each draw and row."""

    def __init__(self, rng: Generator, shape: tuple[int, int]) -> None:
        self._rng, self._shape = rng, shape

    def uniform(self, stream: int = 0) -> Floats:
        return self._rng.random(self._shape)

    def normal(self) -> Floats:
        return self._rng.standard_normal(self._shape)

    def student(self, df: Floats) -> Floats:
        return self._rng.standard_t(df, self._shape)

    def gamma(self, shape: Floats) -> Floats:
        return self._rng.standard_gamma(shape, self._shape)

    def count(self, mean: Floats, size: Floats) -> Floats:
        rates = mean / size * self.gamma(size)
        return self._rng.poisson(np.minimum(rates, _MOST_POISSON)).astype(np.float64)


class StratifiedNoise:
    """A law's quantiles, spread evenly along the draws.

    All rows share them, so an interval has little Monte Carlo error and does not depend on the other rows.
    """

    def __init__(self, n_draws: int) -> None:
        turns = (
            np.arange(n_draws)[:, None]
            * [(math.sqrt(5) - 1) / 2, math.sqrt(2), math.sqrt(3), math.sqrt(11)]
            % 1
        )
        self._streams = ((turns.argsort(axis=0).argsort(axis=0) + 0.5) / n_draws).T[..., None]
        self._first, self._second = self._streams[:2]

    def uniform(self, stream: int = 0) -> Floats:
        """Each stream is spread evenly against the others."""
        return self._streams[stream]

    def normal(self) -> Floats:
        return ndtri(self._first)

    def student(self, df: Floats) -> Floats:
        return stdtrit(df, self._first)

    def gamma(self, shape: Floats) -> Floats:
        return gammaincinv(shape, self._first)

    def count(self, mean: Floats, size: Floats) -> Floats:
        rates = mean * (self.gamma(size) / size)
        return _poisson_quantile(rates, self._second, ndtri(self._second))


Noise = RandomNoise | StratifiedNoise


@ufunc
def _poisson_quantile(rate: Any, share: Any, deviate: Any) -> Any:
    """SciPy's is a hundred times slower. Large rates use the Cornish-Fisher series."""
    if not rate < _MOST_SUMMED:
        root = math.sqrt(rate)
        return np.floor(
            rate + deviate * root + (deviate**2 + 2) / 6 - deviate * (deviate**2 + 2) / (72 * root)
        )
    count, term = 0.0, math.exp(-rate)
    while share > term > 0:
        share, count = share - term, count + 1
        term *= rate / count
    return count
