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
from mixwell.columns import Columns
from mixwell.families import Family, Latent
from mixwell.fitting.draws import Draws, TermKey, evaluate
from mixwell.forest.binning import Binning
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.forest.routing import Singles
from mixwell.memory import require_memory
from mixwell.terms import TermDraws
from mixwell.terms.rows import Block, Rows

_MOST_BLOCK_CELLS = 2**23
_PIECE_CELLS = 2**17  # turned into the user's units at once, so that they stay in the cache

Reading = Callable[[Latent], NDArray[Any]]  # such as a family's `mean`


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
    columns: Columns
    binning: Binning
    family: Family
    draws: Draws  # chain after chain, all equally long
    n_chains: int
    n_observations: float  # in training

    @property
    def n_draws(self) -> int:
        return len(self.draws) // self.n_chains

    @property
    def parameters(self) -> dict[str, Floats]:
        """By name, in the user's units, shape (chain, draw, ...)."""
        declared, meanings = self.family.parameters, self.family.predictors
        named = self.family.in_user_units(
            {
                name: values if declared[name].size else values[:, 0]
                for name, values in self.draws.parameters.items()
            }
        )
        for (number, _), term in self.draws.terms.items():
            for name, values in term.parameters(self.columns.names, abs(meanings[number].scale)).items():
                named.setdefault(meanings[number].prefix + name, values)
        return {name: each.reshape(self.n_chains, -1, *each.shape[1:]) for name, each in named.items()}

    def chain(self, chain: int) -> Draws:
        return self.draws.select(slice(chain * self.n_draws, (chain + 1) * self.n_draws))

    def thinned(self, most_draws: int) -> Self:
        """A pool of draws from all the chains."""
        return replace(self, draws=self.draws.select(spread_evenly(len(self.draws), most_draws)), n_chains=1)

    def block(self, X: Floats) -> Block:
        return Block.of(X, self.binning)

    def sums(self, block: Block, terms: dict[TermKey, TermDraws] | None = None) -> Singles:
        """Of all the terms or of these, at up to BLOCK_ROWS rows: shape (predictor, draw, row)."""
        terms = self.draws.terms if terms is None else terms
        return evaluate(terms, block, len(self.family.predictors), len(self.draws))

    def latent(self, rows: Rows) -> Latent:
        """For up to BLOCK_ROWS rows."""
        return Latent(self.sums(self.block(rows.X)), self.draws.parameters, rows)

    def mean(self, X: Rows, n_jobs: int | None) -> Floats:
        if not self.family.is_linear:
            return self.reduce(X, lambda latent, _: self.family.mean(latent).mean(axis=0), n_jobs)
        averaged = self._averaged

        def linear_mean(rows: slice) -> Floats:
            block = self.block(X.X[rows])
            return self.family.link(
                np.sum([term.at(block).sum(axis=0, dtype=np.float64) for term in averaged], axis=0)
            )

        return in_blocks(len(X), BLOCK_ROWS, linear_mean, n_jobs)

    def reduce(
        self, X: Rows, summarise: Callable[[Latent, slice], NDArray[Any]], n_jobs: int | None = 1
    ) -> NDArray[Any]:
        """`summarise` is given the draws at a few rows, and their place in X. Its results are joined by row."""

        def by_piece(rows: slice) -> NDArray[Any]:
            return np.concatenate([summarise(*piece) for piece in self._pieces(X, rows)])

        return in_blocks(len(X), self.block_rows(), by_piece, n_jobs)

    def all_draws(self, X: Rows, read: Callable[[Latent, slice], NDArray[Any]]) -> NDArray[Any]:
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

    def mean_draws(self, X: Rows) -> Floats:
        return self.all_draws(X, lambda latent, _: self.family.mean(latent))

    def summary(
        self, X: Rows, level: float, centre: Reading, spread: Reading | None, n_jobs: int | None
    ) -> Floats:
        """The mean of `centre`, then an interval for `spread` or else for `centre` itself: shape (row, ..., 3)."""

        def summarise(latent: Latent, _: slice) -> Floats:
            centres = centre(latent)
            limits = interval(centres if spread is None else spread(latent), level)
            return np.concatenate([centres.mean(axis=0)[..., None], limits], axis=-1)

        return self.reduce(X, summarise, n_jobs)

    @property
    def first_terms(self) -> list[TermDraws]:
        """Those of the first predictor."""
        return [term for (number, _), term in self.draws.terms.items() if number == 0]

    @cached_property
    def _averaged(self) -> list[TermDraws]:
        return [term.averaged() for term in self.first_terms]

    @property
    def cells_per_row(self) -> int:
        return len(self.draws) * len(self.family.predictors)

    def block_rows(self, most_cells: int = _MOST_BLOCK_CELLS) -> int:
        """How many rows to evaluate at once."""
        return int(np.clip(most_cells // self.cells_per_row, 64, BLOCK_ROWS))

    def _pieces(self, X: Rows, rows: slice) -> Iterator[tuple[Latent, slice]]:
        predictors, parameters, block = self.latent(X[rows])
        size = max(_PIECE_CELLS // self.cells_per_row, 16)
        for start in range(0, len(block), size):
            part = slice(start, min(start + size, len(block)))
            yield (
                Latent(predictors[..., part], parameters, block[part]),
                slice(rows.start + start, rows.start + part.stop),
            )


def in_blocks(n_rows: int, size: int, compute: Callable[[slice], Floats], n_jobs: int | None) -> Floats:
    parallel = Parallel(n_jobs=n_jobs if n_rows > size else 1, require="sharedmem")
    return np.concatenate(
        parallel(delayed(compute)(slice(start, start + size)) for start in range(0, n_rows, size))
    )
