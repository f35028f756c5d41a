"""The mean function along a grid in one or two columns: for each row, or averaged over the rows."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.columns import Column
from mixwell.families import Latent
from mixwell.fitting.posterior import Posterior, interval
from mixwell.forest.binning import round_between
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.terms.rows import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 100_000
MOST_CURVE_CELLS = 50_000_000
_MOST_CELLS = 2**20
_FEWEST_SHARING = 3
_AVERAGED_ROWS = 4096  # at most one chunk


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    """The mean function on a grid in one or two columns.

    Attributes
    ----------
    mean, lower, upper : ndarray
        The posterior mean and its interval. They have an axis for each column. One for rows may come before
        those, and one for classes after.
    grids : tuple of ndarray
        Each column's points, as encoded: a level's number, or a date in seconds.
    table : polars.DataFrame
        The same with one line for each entry, in the columns' own terms.
    """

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

    def plot(self) -> Figure:
        """Draw the curve or the surface, as a matplotlib figure."""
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
    rows: Rows,
    positions: list[int],
    level: float,
    n_points: int,
    averaged: bool,
    source: Rows | None = None,
) -> Dependence:
    """`source` is the table from which the rows were resampled, if they were."""
    if not 1 <= len(positions) <= 1 + averaged:
        raise ValueError("Name one column or two." if averaged else "Name one column.")
    require_count("n_points", n_points, least=2)
    family, columns = posterior.family, posterior.columns
    if set(family.reserved) & set(positions):
        raise ValueError("The mean is simply proportional to the exposure. Name another column.")
    grids = tuple(
        _grid(
            columns[position],
            rows.X[:, position],
            (source or rows).X[:, position],
            min(n_points, MOST_POINTS),
        )
        for position in positions
    )
    shape = tuple(map(len, grids))
    if np.prod(shape) > (MOST_POINTS if averaged else MOST_CURVE_CELLS / len(rows)):
        raise ValueError(
            f"A grid of {np.prod(shape):,} points is too large. Lower n_points, or give fewer rows."
        )
    points = np.array(list(itertools.product(*grids)))
    if averaged:
        average = _by_terms if family.is_linear else _by_points
        summary = _summarise(average(posterior, rows, np.ones(len(rows)), positions, points), level)
        summary = summary.reshape(3, *shape, *summary.shape[2:])
    else:
        blocks = _curves(posterior, rows, positions, points)
        summary = np.concatenate(
            [np.stack([_summarise(m, level) for m in means], axis=2) for _, means in blocks], axis=1
        )
    mean, lower, upper = summary
    return Dependence(
        tuple(columns[p] for p in positions), grids, mean, lower, upper, family.quantity, family.labels
    )


def average_over_rows(posterior: Posterior, rows: Rows, weights: Floats) -> Floats:
    """Each draw's weighted average of a linear mean function."""
    average = _by_terms if np.ptp(weights) == 0 else _by_points
    return average(posterior, rows, weights, [], np.zeros((1, 0)))[:, 0]


def _grid(column: Column, values: Floats, source: Floats, n_points: int) -> Floats:
    """Every level, or else round numbers at even quantiles of the rows.

    Where ties use up the quantiles, as in a column that is mostly 0, the rest are quantiles of the distinct values.
    """
    if column.levels:
        return np.arange(len(column.levels), dtype=float)
    distinct = np.unique(observed := values[~np.isnan(values)])
    if not len(distinct):
        raise ValueError(f"Column {column.name!r} has no value in these rows.")
    points = distinct
    if len(distinct) > n_points:
        points = np.unique(np.quantile(observed, np.linspace(0.01, 0.99, n_points), method="nearest"))
        shares = np.linspace(0.99, 0.01, n_points - len(points))
        points = np.union1d(points, np.quantile(distinct, shares, method="nearest"))
    # A value that few rows share would give them away.
    ranked = np.sort(source)
    is_common = np.searchsorted(ranked, points, "right") - np.searchsorted(ranked, points) >= _FEWEST_SHARING
    if len(points) == 1 or column.kind == "boolean":
        return points
    gaps = np.diff(points / 2)
    reach = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]) * 0.9
    return np.where(is_common, points, round_between(points - reach, points + reach))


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


def _by_terms(
    posterior: Posterior, rows: Rows, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point). The mean function must be linear, and the weights equal."""
    total = np.zeros((len(posterior.draws), len(points)))
    for start in range(0, len(rows), _AVERAGED_ROWS):
        block = posterior.block(rows.X[start : start + _AVERAGED_ROWS])
        for first in range(0, len(points), BLOCK_ROWS):
            part = slice(first, first + BLOCK_ROWS)
            grid = posterior.block(_at_points(rows.X, positions, points[part]))
            for term in posterior.first_terms:
                total[:, part] += term.average_on_grid(block, grid, positions) * (len(block.X) / len(rows))
    return posterior.family.link(total)


def _by_points(
    posterior: Posterior, rows: Rows, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point, ...)."""
    shares, total = weights / weights.sum(), np.zeros(())
    for part, means in _curves(posterior, rows, positions, points):
        total = total + np.stack([np.tensordot(shares[part], mean, (0, 1)) for mean in means], axis=1)
    return total


def _curves(
    posterior: Posterior, rows: Rows, positions: list[int], points: Floats
) -> Iterator[tuple[slice, Iterator[Floats]]]:
    """For each block of rows, the mean function's draws at each point in turn."""
    moving = posterior.draws.mapped(lambda term: term.part(positions, jointly=False)) if positions else {}

    def means(some: Rows) -> Iterator[Floats]:
        block = posterior.block(some.X)
        rest = posterior.sums(block) - posterior.sums(block, moving)
        for point in points:
            with block.holding(dict(zip(positions, point, strict=True))):
                sums = rest + posterior.sums(block, moving)
            yield posterior.family.mean(Latent(sums, posterior.draws.parameters, some))

    size = posterior.block_rows(_MOST_CELLS)
    for start in range(0, len(rows), size):
        yield slice(start, start + size), means(rows[start : start + size])
