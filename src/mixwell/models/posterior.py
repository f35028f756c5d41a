"""A fitted model's draws, and what they say about rows, a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_level
from mixwell.forest.binning import Binning
from mixwell.forest.draws import Draws
from mixwell.forest.merging import mean_forest
from mixwell.forest.prediction import BLOCK_ROWS, evaluate
from mixwell.forest.table import Table
from mixwell.memory import require_memory
from mixwell.models.responses import Latent, Response

_MOST_BLOCK_CELLS = 2**23
_PIECE_CELLS = 2**17  # turned into the user's units at once, so that they stay in the cache

Reading = Callable[[Latent], NDArray[Any]]  # such as a response's `mean`


def forests_at(table: Table, draws: Draws) -> NDArray[np.float32]:
    """Shape (forest, draw, row)."""
    return evaluate(table, draws).reshape(len(draws), draws.n_forests, -1).swapaxes(0, 1)


def spread_evenly(n: int, most: int) -> NDArray[np.intp]:
    """Up to `most` of the numbers below n."""
    return np.unique(np.linspace(0, n - 1, most).astype(np.intp))


def interval(draws: Floats, level: float) -> Floats:
    """Equal-tailed, over the first axis. The two limits make a new last axis."""
    require_level(level)
    ranked = np.array(np.moveaxis(draws, 0, -1), order="C")
    ranked.sort()  # vectorised, and several times quicker than np.quantile's selection
    positions = (len(draws) - 1) * (1 + np.array([-level, level])) / 2
    below, above = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    return ranked[..., below] + (positions - below) * (ranked[..., above] - ranked[..., below])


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
    def parameters(self) -> dict[str, Floats]:
        """By name, in the user's units, shape (chain, draw, ...)."""
        return self.response.parameters(self.draws.scales.reshape(self.n_chains, self.n_draws, -1))

    def chain(self, chain: int) -> Draws:
        return self.draws.select(slice(chain * self.n_draws, (chain + 1) * self.n_draws))

    def thinned(self, most_draws: int) -> Self:
        """A pool of draws from all the chains."""
        return replace(self, draws=self.draws.select(spread_evenly(len(self.draws), most_draws)), n_chains=1)

    def latent(self, block: Floats) -> Latent:
        """For up to BLOCK_ROWS rows."""
        return Latent(forests_at(self.binning.table(block), self.draws), self.draws.scales, block)

    def mean(self, X: Floats, n_jobs: int | None) -> Floats:
        if not self.response.is_linear:
            return self.reduce(X, lambda latent, _: self.response.mean(latent).mean(axis=0), n_jobs)
        merged = self._mean_forest

        def linear_mean(rows: slice) -> Floats:
            return self.response.link(
                evaluate(self.binning.table(X[rows]), merged).sum(axis=0, dtype=np.float64)
            )

        return _in_blocks(len(X), BLOCK_ROWS, linear_mean, n_jobs)

    def reduce(
        self, X: Floats, summarise: Callable[[Latent, slice], NDArray[Any]], n_jobs: int | None = 1
    ) -> NDArray[Any]:
        """`summarise` is given the draws at a few rows, and their place in X. Its results are joined by row."""

        def by_piece(rows: slice) -> NDArray[Any]:
            return np.concatenate([summarise(*piece) for piece in self._pieces(X, rows)])

        return _in_blocks(len(X), self.block_rows(), by_piece, n_jobs)

    def all_draws(self, X: Floats, read: Callable[[Latent, slice], NDArray[Any]]) -> NDArray[Any]:
        """Shape (chain, draw, row, ...)."""
        values = None
        for start in range(0, len(X), self.block_rows()):
            for latent, rows in self._pieces(X, slice(start, start + self.block_rows())):
                piece = read(latent, rows)
                if values is None:
                    request = f"Every draw at {len(X):,} rows"
                    require_memory(
                        piece[:, 0].size * len(X), request, "ask for fewer rows, or for means and intervals."
                    )
                    values = np.empty((len(piece), len(X), *piece.shape[2:]), piece.dtype)
                values[:, rows] = piece
        assert values is not None
        return values.reshape(self.n_chains, self.n_draws, *values.shape[1:])

    def mean_draws(self, X: Floats) -> Floats:
        return self.all_draws(X, lambda latent, _: self.response.mean(latent))

    def summary(
        self, X: Floats, level: float, centre: Reading, spread: Reading | None, n_jobs: int | None
    ) -> Floats:
        """The mean of `centre`, then an interval for `spread` or else for `centre` itself: shape (row, ..., 3)."""

        def summarise(latent: Latent, _: slice) -> Floats:
            centres = centre(latent)
            limits = interval(centres if spread is None else spread(latent), level)
            return np.concatenate([centres.mean(axis=0)[..., None], limits], axis=-1)

        return self.reduce(X, summarise, n_jobs)

    @cached_property
    def _mean_forest(self) -> Draws:
        return mean_forest(self.first_forest, self.binning.columns)

    @property
    def first_forest(self) -> Draws:
        return self.draws if self.draws.n_forests == 1 else self.draws.select(slice(None), 0)

    def block_rows(self, most_cells: int = _MOST_BLOCK_CELLS) -> int:
        """How many rows to evaluate at once."""
        return int(np.clip(most_cells // len(self.draws.ends), 64, BLOCK_ROWS))

    def _pieces(self, X: Floats, rows: slice) -> Iterator[tuple[Latent, slice]]:
        forests, scales, block = self.latent(X[rows])
        size = max(_PIECE_CELLS // len(self.draws.ends), 16)
        for start in range(0, len(block), size):
            part = slice(start, min(start + size, len(block)))
            yield (
                Latent(forests[..., part], scales, block[part]),
                slice(rows.start + start, rows.start + part.stop),
            )


def _in_blocks(n_rows: int, size: int, compute: Callable[[slice], Floats], n_jobs: int | None) -> Floats:
    parallel = Parallel(n_jobs=n_jobs if n_rows > size else 1, require="sharedmem")
    return np.concatenate(
        parallel(delayed(compute)(slice(start, start + size)) for start in range(0, n_rows, size))
    )
