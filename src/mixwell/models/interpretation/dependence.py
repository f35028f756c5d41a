"""The mean function along a grid in one or two columns: for each row, or averaged over the rows."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.columns import Column, Columns
from mixwell.forest.boxes import average_on_grid
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.models.interpretation.parts import TreeIndex, with_bins
from mixwell.models.posterior import Posterior, forests_at, interval
from mixwell.models.responses import Classes, Count, Latent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 100_000
MOST_CURVE_CELLS = 50_000_000
_BOX_ROWS = 2**16
_MOST_CELLS = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    """The arrays have an axis for each column. One for rows may come before those, and one for classes after."""

    columns: tuple[Column, ...]
    grids: tuple[Floats, ...]  # as encoded: a level's number, or a date in seconds
    mean: Floats
    lower: Floats
    upper: Floats
    quantity: str
    classes: list[Any]  # empty unless there are three or more

    @property
    def table(self) -> pl.DataFrame:
        """One line for each entry of the arrays."""
        axes = [(c.name, _as_written(c, grid)) for c, grid in zip(self.columns, self.grids, strict=True)]
        axes += [("class", self.classes)] * bool(self.classes)
        axes = [("row", list(range(len(self.mean))))] * (self.mean.ndim - len(axes)) + axes
        places = np.indices(self.mean.shape).reshape(len(axes), -1)
        series = [pl.Series(name, values)[place] for (name, values), place in zip(axes, places, strict=True)]
        series += [pl.Series(name, getattr(self, name).ravel()) for name in ("mean", "lower", "upper")]
        names = [each.name for each in series]
        return pl.DataFrame(
            [s.alias(s.name + "_" * names[i + 1 :].count(s.name)) for i, s in enumerate(series)]
        )

    def plot(self) -> "Figure":
        from mixwell.plots.models import Axis, plot_dependence

        axes = [
            Axis(c.name, grid, None if c.kind == "number" else list(map(c.spell, grid)), not c.levels)
            for c, grid in zip(self.columns, self.grids, strict=True)
        ]
        return plot_dependence(
            axes, self.mean, self.lower, self.upper, self.quantity, list(map(str, self.classes))
        )

    def __repr__(self) -> str:
        return repr(self.table)


def dependence(
    posterior: Posterior,
    columns: Columns,
    X: Floats,
    positions: list[int],
    level: float,
    n_points: int,
    averaged: bool,
) -> Dependence:
    if not 1 <= len(positions) <= 1 + averaged:
        raise ValueError("Name one column or two." if averaged else "Name one column.")
    require_count("n_points", n_points, least=2)
    response = posterior.response
    if isinstance(response, Count) and response.exposure in positions:
        raise ValueError("The mean is simply proportional to the exposure. Name another column.")
    grids = tuple(
        _grid(columns[position], X[:, position], min(n_points, MOST_POINTS)) for position in positions
    )
    shape = tuple(map(len, grids))
    if np.prod(shape) > (MOST_POINTS if averaged else MOST_CURVE_CELLS / len(X)):
        raise ValueError(
            f"A grid of {np.prod(shape):,} points is too large. Lower n_points, or give fewer rows."
        )
    points = np.array(list(itertools.product(*grids)))
    if averaged:
        average = _by_boxes if response.is_linear else _by_points
        summary = _summarise(average(posterior, X, np.ones(len(X)), positions, points), level)
        summary = summary.reshape(3, *shape, *summary.shape[2:])
    else:
        blocks = _curves(posterior, X, positions, points)
        summary = np.concatenate(
            [np.stack([_summarise(m, level) for m in means], axis=2) for _, means in blocks], axis=1
        )
    classes = response.classes.tolist() if isinstance(response, Classes) else []
    mean, lower, upper = summary
    return Dependence(
        tuple(columns[p] for p in positions), grids, mean, lower, upper, response.quantity, classes
    )


def average_over_rows(posterior: Posterior, X: Floats, weights: Floats) -> Floats:
    """Each draw's weighted average of a linear mean function."""
    average = _by_boxes if np.ptp(weights) == 0 else _by_points
    return average(posterior, X, weights, [], np.zeros((1, 0)))[:, 0]


def _grid(column: Column, values: Floats, n_points: int) -> Floats:
    """Every level, or else values that the rows really have, at even quantiles."""
    if column.levels:
        return np.arange(len(column.levels), dtype=float)
    distinct = np.unique(seen := values[~np.isnan(values)])
    if not len(distinct):
        raise ValueError(f"Column {column.name!r} has no value in these rows.")
    shares = np.linspace(0.01, 0.99, n_points)
    return distinct if len(distinct) <= n_points else np.unique(np.quantile(seen, shares, method="nearest"))


def _as_written(column: Column, grid: Floats) -> list[Any]:
    if column.levels:
        return list(column.levels)
    return grid.tolist() if column.kind == "number" else list(map(column.spell, grid))


def _summarise(draws: Floats, level: float) -> Floats:
    return np.stack([draws.mean(axis=0), *np.moveaxis(interval(draws, level), -1, 0)])


def _at_points(X: Floats, positions: list[int], points: Floats) -> Floats:
    rows = np.repeat(X[:1], len(points), axis=0)
    rows[:, positions] = points
    return rows


def _by_boxes(
    posterior: Posterior, X: Floats, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point). The weights must be equal."""
    binning, is_set = posterior.binning, np.isin(np.arange(X.shape[1]), positions)
    draws, total = posterior.first_forest, np.zeros((len(posterior.draws), len(points)))
    for start in range(0, len(X), _BOX_ROWS):
        rows = binning.table(X[start : start + _BOX_ROWS])
        for first in range(0, len(points), BLOCK_ROWS):
            grid = binning.table(_at_points(X, positions, points[first : first + BLOCK_ROWS]))
            total[:, first : first + BLOCK_ROWS] += average_on_grid(rows, grid, is_set, draws) * (
                rows.n_rows / len(X)
            )
    return posterior.response.link(total)


def _by_points(
    posterior: Posterior, X: Floats, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point, ...)."""
    shares, total = weights / weights.sum(), np.zeros(())
    for rows, means in _curves(posterior, X, positions, points):
        total = total + np.stack([np.tensordot(shares[rows], mean, (0, 1)) for mean in means], axis=1)
    return total


def _curves(
    posterior: Posterior, X: Floats, positions: list[int], points: Floats
) -> Iterator[tuple[slice, Iterator[Floats]]]:
    """For each block of rows, the mean function's draws at each point in turn."""
    index, binning, draws = TreeIndex(posterior), posterior.binning, posterior.draws
    part = index.part(np.any([index.using(position) for position in positions or [-1]], axis=0))
    point_bins = binning.table(_at_points(X, positions, points)).bins[positions, : len(points)]

    def means(block: Floats) -> Iterator[Floats]:
        table = binning.table(block)
        rest = forests_at(table, draws) - forests_at(table, part)
        for bins in point_bins.T:
            forests = rest + forests_at(with_bins(table, dict(zip(positions, bins, strict=True))), part)
            yield posterior.response.mean(Latent(forests, draws.scales, block))

    size = posterior.block_rows(_MOST_CELLS)
    for start in range(0, len(X), size):
        yield slice(start, start + size), means(X[start : start + size])
