"""Importance and interactions, from how the mean function changes when a row takes another row's values.

Each draw's change is projected on the posterior mean's. A column on which the draws merely wander, as they do on
noise with many levels, then scores near 0, where a sum of squares or a count of splits would score it high.
"""

import itertools
import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.forest.draws import Draws
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.models.interpretation.parts import TreeIndex, with_bins
from mixwell.models.posterior import Posterior, forests_at, interval
from mixwell.models.responses import Classes, Count, Latent

MOST_PAIRED_COLUMNS = 100
_MOST_CELLS = 2**21


class Influence:
    def __init__(self, posterior: Posterior, columns: Columns, X: Floats, n_pairs: int = BLOCK_ROWS) -> None:
        n_pairs = min(n_pairs, max(_MOST_CELLS // len(posterior.draws.ends), 128))
        rng = np.random.default_rng(0)
        rows, donors = (X[rng.permutation(np.resize(rng.permutation(len(X)), n_pairs))] for _ in range(2))
        self._response, self._columns, self._index = posterior.response, columns, TreeIndex(posterior)
        self._table, self._donors = (
            posterior.binning.table(rows),
            posterior.binning.table(donors).bins[:, :n_pairs],
        )
        self._latent = Latent(forests_at(self._table, posterior.draws), posterior.draws.scales, rows)

    def importance(self, level: float) -> pl.DataFrame:
        response, latent, lines = self._response, self._latent, []
        usual = response.mean(latent)
        for position, column in enumerate(self._columns):
            if isinstance(response, Count) and position == response.exposure:
                continue
            change = np.zeros_like(usual[:, :1])
            if (uses := self._index.using(position)).any():
                part = self._index.part(uses)
                shift = self._swapped(part, position) - self._swapped(part)
                change = response.mean(latent._replace(forests=latent.forests + shift)) - usual
            lines.append((column.name, *_size(change / math.sqrt(2), level)))
        return _ranked(lines, ["column"], "importance")

    def interactions(self, positions: list[int], level: float) -> pl.DataFrame:
        """On the scale on which the trees add up, since a link alone would make any two columns interact."""
        if len(positions) > MOST_PAIRED_COLUMNS:
            raise ValueError(
                f"Pairs of {len(positions):,} columns are too many. The limit is {MOST_PAIRED_COLUMNS}."
            )
        uses, names, lines = {p: self._index.using(p) for p in positions}, self._columns.names, []
        for one, other in itertools.combinations(positions, 2):
            part = self._index.part(uses[one] & uses[other])
            gap = (
                self._swapped(part)
                - self._swapped(part, one)
                - self._swapped(part, other)
                + self._swapped(part, one, other)
            )
            is_classes = isinstance(self._response, Classes)
            change = np.moveaxis(gap - gap.mean(axis=0), 0, 2) if is_classes else gap[0]
            lines.append(
                (names[one], names[other], *_size(change * np.float64(self._response.scale / 2), level))
            )
        return _ranked(lines, ["first", "second"], "strength")

    def _swapped(self, part: Draws, *positions: int) -> NDArray[np.float32]:
        changes = {position: self._donors[position] for position in positions}
        return forests_at(with_bins(self._table, changes) if changes else self._table, part)


def _size(changes: Floats, level: float) -> tuple[float, ...]:
    """The root mean square of the mean change, and its interval. `changes` has shape (draw, row, ...)."""
    flat = changes.reshape(len(changes), -1)
    mean = flat.mean(axis=0)
    direction = mean / (np.abs(mean).max() or 1)
    sizes = flat @ direction / (math.sqrt(changes.shape[1] * (direction @ direction)) or 1)
    return float(sizes.mean()), *interval(sizes, level).tolist()


def _ranked(lines: list[tuple[object, ...]], labels: list[str], name: str) -> pl.DataFrame:
    schema = dict.fromkeys(labels, pl.String) | dict.fromkeys([name, "lower", "upper"], pl.Float64)
    return pl.DataFrame(lines, schema, orient="row").sort(name, descending=True, maintain_order=True)
