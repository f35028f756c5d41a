"""Importance and interactions, from how the mean function changes when a row takes another row's values.

Each draw's change is projected on the posterior mean's, so a column gains nothing where the draws merely wander.
But the posterior mean itself follows some of the noise, and the size that this alone would give is taken off.
"""

import itertools
import math
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.fitting.draws import TermKey
from mixwell.fitting.posterior import Posterior, interval
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.forest.routing import Singles
from mixwell.terms import TermDraws
from mixwell.terms.rows import Rows

MOST_PAIRED_COLUMNS = 100
_MOST_CELLS = 2**21


class Influence:
    """Its results are lines of names, a size and that size's interval, the largest first."""

    def __init__(self, posterior: Posterior, rows: Rows, n_pairs: int = BLOCK_ROWS) -> None:
        n_pairs = min(n_pairs, max(_MOST_CELLS // posterior.cells_per_row, 128))
        rng = np.random.default_rng(0)
        takers, donors = (
            rows[rng.permutation(np.resize(rng.permutation(len(rows)), n_pairs))] for _ in range(2)
        )
        self._posterior, self._block, self._donors = posterior, posterior.block(takers.X), donors.X
        self._latent = Latent(posterior.sums(self._block), posterior.draws.parameters, takers)
        self._usual = posterior.family.mean(self._latent)
        # The sampling variance of an average over all the training rows.
        self._resolution = float(posterior.family.variance(self._latent).mean()) / posterior.n_observations

    def importance(self, level: float) -> list[Any]:
        family, latent, lines = self._posterior.family, self._latent, []
        for position, column in enumerate(self._posterior.columns):
            if position in family.reserved and position not in family.strata:
                continue
            moved = latent
            if part := self._part(position):
                shift = self._swapped(part, position) - self._swapped(part)
                moved = moved._replace(predictors=latent.predictors + shift)
            if position in family.strata:
                X = latent.rows.X.copy()
                X[:, position] = self._donors[:, position]
                moved = moved._replace(rows=Rows(X, latent.rows.given))
            change = (
                np.zeros_like(self._usual[:, :1]) if moved is latent else family.mean(moved) - self._usual
            )
            lines.append((column.name, *_size(change / math.sqrt(2), self._resolution, level)))
        return _ranked(lines)

    def interactions(self, positions: list[int], level: float) -> list[Any]:
        """On the scale on which the terms add up, since a link alone would make any two columns interact."""
        if len(positions) > MOST_PAIRED_COLUMNS:
            raise ValueError(
                f"Pairs of {len(positions):,} columns are too many. The limit is {MOST_PAIRED_COLUMNS}."
            )
        names, lines = self._posterior.columns.names, []
        stretch = self._on_link_scale(self._latent.predictors).var(axis=0).mean() / (
            self._usual.var(axis=0).mean() or 1
        )
        for one, other in itertools.combinations(positions, 2):
            part = self._part(one, other)
            contrast = (
                self._swapped(part)
                - self._swapped(part, one)
                - self._swapped(part, other)
                + self._swapped(part, one, other)
            )
            size = _size(self._on_link_scale(contrast) / 2, self._resolution * stretch, level)
            lines.append((names[one], names[other], *size))
        return _ranked(lines)

    def _part(self, *positions: int) -> dict[TermKey, TermDraws]:
        return self._posterior.draws.mapped(lambda term: term.part(positions, jointly=True))

    def _swapped(self, part: dict[TermKey, TermDraws], *positions: int) -> Singles:
        with self._block.holding({position: self._donors[:, position] for position in positions}):
            return self._posterior.sums(self._block, part)

    def _on_link_scale(self, sums: Singles) -> Floats:
        family = self._posterior.family
        return (
            np.moveaxis(sums - sums.mean(axis=0), 0, 2) if len(family.labels) == len(sums) else sums[0]
        ) * np.float64(family.scale)


def _size(changes: Floats, resolution: float, level: float) -> tuple[float, ...]:
    """The root mean square of the mean change net of noise, its interval, and the same before that correction.

    `changes` has shape (draw, row, ...). Along a direction in which its posterior variance is v, the data have a share
    `v / resolution` of the say, and noise alone gives the posterior mean that share of v as its expected square.
    """
    unit = np.abs(changes).max() or 1
    flat = changes.reshape(len(changes), -1) / (unit * math.sqrt(changes.shape[1]))
    mean = flat.mean(axis=0)
    sizes, centred = flat @ mean / (np.linalg.norm(mean) or 1), flat - mean
    variances = np.linalg.eigvalsh(centred @ centred.T / len(flat)).clip(0)
    shares = np.minimum(variances / (resolution / unit**2 + 1e-300), 1)
    from_noise = variances @ (shares + 1 / len(flat))
    gross = np.r_[sizes.mean(), interval(sizes, level)].clip(0)
    return *(unit * np.sqrt(np.maximum(gross**2 - from_noise, 0))).tolist(), float(unit * gross[0])


def _ranked(lines: list[Any]) -> list[Any]:
    return [line[:-1] for line in sorted(lines, key=lambda line: (-line[-4], -line[-1]))]
