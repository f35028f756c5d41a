"""A fitted model's draws, and predictions from them in the user's units, a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtri

from mixwell.forest.binning import Binning
from mixwell.forest.draws import Draws
from mixwell.forest.merging import mean_forest
from mixwell.forest.prediction import BLOCK_ROWS, evaluate
from mixwell.models.responses import Floats, Response

_MOST_BLOCK_CELLS = 2**23
_BATCH_DRAWS = 64  # converted to the user's units at once, so that they stay in the cache


@dataclass(frozen=True)
class Posterior:
    """Methods take encoded rows, of shape (row, column)."""

    binning: Binning
    response: Response
    draws: Draws  # chain after chain, all equally long
    n_chains: int

    @property
    def n_draws(self) -> int:
        return len(self.draws) // self.n_chains

    @property
    def scales(self) -> Floats:
        """The sd of the noise and of the prior on leaves, in the target's units, shape (2, chain, draw)."""
        return self.draws.scales.T.reshape(2, self.n_chains, -1) * self.response.scale

    def chain(self, chain: int) -> Draws:
        return self.draws.select(slice(chain * self.n_draws, (chain + 1) * self.n_draws))

    def mean(self, X: Floats, n_jobs: int | None) -> Floats:
        if not self.response.is_linear:
            return self._by_block(X, n_jobs, lambda block: self._mean_of(self._forests(block)))
        merged = self._mean_forest

        def linear_mean(block: Floats) -> Floats:
            parts = evaluate(self.binning.table(block), merged)
            return self.response.to_units(parts.sum(axis=0, dtype=np.float64))

        return self._by_block(X, n_jobs, linear_mean)

    def mean_draws(self, X: Floats) -> Floats:
        return self._all_draws(X, lambda forests: self.response.to_units(forests + self._mean_shift))

    def observation_draws(self, X: Floats, rng: Generator) -> NDArray[Any]:
        def observe(forests: NDArray[np.float32]) -> NDArray[Any]:
            return self.response.observe(forests + self._sigma * rng.standard_normal(forests.shape))

        return self._all_draws(X, observe)

    def summary(self, X: Floats, level: float, with_noise: bool, n_jobs: int | None) -> Floats:
        """The posterior mean and an equal-tailed interval, shape (row, 3)."""
        shift = (self._sigma * self._even_noise if with_noise else self._mean_shift).astype(np.float32).T
        positions = (len(self.draws) - 1) * (1 + np.array([-level, level])) / 2
        below, above = np.floor(positions).astype(int), np.ceil(positions).astype(int)

        def summarise(block: Floats) -> Floats:
            forests = self._forests(block)
            ranked = np.add(forests.T, shift, order="C")
            ranked.sort(axis=1)  # vectorised, and several times quicker than np.quantile's selection
            limits = ranked[:, below] + (positions - below) * (ranked[:, above] - ranked[:, below])
            return np.column_stack([self._mean_of(forests), self.response.to_units(limits)])

        return self._by_block(X, n_jobs, summarise)

    @cached_property
    def _mean_forest(self) -> Draws:
        return mean_forest(self.draws, self.binning.columns)

    @property
    def _sigma(self) -> Floats:
        return self.draws.scales[:, :1]

    @property
    def _mean_shift(self) -> Floats:
        return self.response.mean_shift(self._sigma)

    @cached_property
    def _even_noise(self) -> Floats:
        """The normal's quantiles, spread evenly along the draws by the golden ratio.

        All rows share them, so an interval has little Monte Carlo error and does not depend on the other rows.
        """
        n = len(self.draws)
        ranks = np.argsort(np.argsort(np.arange(n) * (np.sqrt(5) - 1) / 2 % 1))
        return ndtri((ranks[:, None] + 0.5) / n)

    def _forests(self, block: Floats) -> NDArray[np.float32]:
        return evaluate(self.binning.table(block), self.draws)

    def _mean_of(self, forests: NDArray[np.float32]) -> Floats:
        if self.response.is_linear:
            return self.response.to_units(forests.mean(axis=0, dtype=np.float64))
        shift = self._mean_shift
        batches = (slice(start, start + _BATCH_DRAWS) for start in range(0, len(forests), _BATCH_DRAWS))
        sums = [self.response.to_units(forests[batch] + shift[batch]).sum(axis=0) for batch in batches]
        return np.sum(sums, axis=0) / len(forests)

    def _blocks(self, n_rows: int) -> list[slice]:
        size = int(np.clip(_MOST_BLOCK_CELLS // len(self.draws), 64, BLOCK_ROWS))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def _by_block(self, X: Floats, n_jobs: int | None, compute: Callable[[Floats], Floats]) -> Floats:
        blocks = self._blocks(len(X))
        parallel = Parallel(n_jobs=n_jobs if len(blocks) > 1 else 1, require="sharedmem")
        return np.concatenate(parallel(delayed(compute)(X[rows]) for rows in blocks))

    def _all_draws(self, X: Floats, convert: Callable[[NDArray[np.float32]], NDArray[Any]]) -> NDArray[Any]:
        dtype = convert(np.zeros((len(self.draws), 0), np.float32)).dtype
        values = np.empty((len(self.draws), len(X)), dtype)
        for rows in self._blocks(len(X)):
            values[:, rows] = convert(self._forests(X[rows]))
        return values.reshape(self.n_chains, self.n_draws, len(X))
