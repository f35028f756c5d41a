"""The mean function along a grid in one or two columns: for each row, or averaged over the rows."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.columns import Column
from mixwell.columns.inputs import ArrayInput
from mixwell.fitting.posterior import Posterior, interval
from mixwell.forest.binning import round_between
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.interpretation.on_grid import at_points, on_grid
from mixwell.terms.calendar import holding_cycles
from mixwell.terms.rows import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 100_000
MOST_CURVE_CELLS = 50_000_000
_MOST_CELLS = 2**20
_NEAR, _FEWEST_NEAR = 0.1, 5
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
    is_thin : ndarray of bool
        For each point, whether under 5 rows are near it: at the same level, or within a tenth of the column's range.
        The mean there is extrapolated.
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
    is_thin: NDArray[np.bool_] = np.False_  # type: ignore[assignment]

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
        from mixwell.plots.thin import mark_thin

        axes = [
            Axis(
                c.name,
                grid,
                None if c.kind == "number" else list(map(c.spell, grid)),
                not c.levels,
                c.kind == "date",
            )
            for c, grid in zip(self.columns, map(np.sort, self.grids), strict=True)
        ]
        order = np.ix_(*map(np.argsort, self.grids))
        index: Any = (..., *order, *[slice(None)] * bool(self.classes))
        mean, lower, upper = self.mean[index], self.lower[index], self.upper[index]
        figure = plot_dependence(axes, mean, lower, upper, self.quantity, list(map(str, self.classes)))
        if np.any(self.is_thin):
            mark_thin(figure, [axis.values for axis in axes], self.is_thin[order])
        return figure

    def __repr__(self) -> str:
        n_thin = np.count_nonzero(self.is_thin)
        caution = f"\nFew rows are near {n_thin:,} of the {np.size(self.is_thin):,} points. See is_thin."
        return repr(self.table) + caution * bool(n_thin)


def dependence(
    posterior: Posterior,
    rows: Rows,
    positions: list[int],
    level: float,
    n_points: int,
    averaged: bool,
    source: Rows | None = None,
    given: Mapping[int, Any] | None = None,
) -> Dependence:
    """`source` is the table from which the rows were resampled, if they were. `given` has the user's grids."""
    if not 1 <= len(positions) <= 1 + averaged:
        raise ValueError("Name one column or two." if averaged else "Name one column.")
    require_count("n_points", n_points, least=2)
    family, columns = posterior.family, posterior.columns
    if set(family.strata) & set(positions):
        raise ValueError("Each arm of the treatment has its own baseline. Compare them with average_effect.")
    if set(family.reserved) & set(positions):
        raise ValueError("The mean is simply proportional to the exposure. Name another column.")
    # Between the points of a default grid, a date's cycles would turn many times. So each row keeps its own.
    held = holding_cycles(posterior.draws.terms, [each for each in positions if each not in (given or {})])
    posterior = replace(posterior, draws=replace(posterior.draws, terms=held))
    grids = tuple(
        _encoded(columns[position], given[position])
        if given and position in given
        else _grid(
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
        blocks = on_grid(posterior, rows, positions, points)
        summary = np.concatenate(
            [
                np.stack([_summarise(family.mean(at), level) for at in latents], axis=2)
                for _, latents in blocks
            ],
            axis=1,
        )
    mean, lower, upper = summary
    named = tuple(columns[position] for position in positions)
    is_thin = _count_near(named, grids, (source or rows).X[:, positions]) < _FEWEST_NEAR
    return Dependence(named, grids, mean, lower, upper, family.quantity, family.labels, is_thin)


def average_over_rows(posterior: Posterior, rows: Rows, weights: Floats) -> Floats:
    """Each draw's weighted average of the mean function."""
    average = _by_terms if posterior.family.is_linear and np.ptp(weights) == 0 else _by_points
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


def _encoded(column: Column, given: Any) -> Floats:
    if np.ndim(given) != 1 or not len(given):
        raise ValueError(f"The grid for {column.name!r} must be a list of values.")
    table = ArrayInput(
        [[each] for each in given] if isinstance(given, list | tuple) else np.asarray(given)[:, None]
    )
    grid, _ = column.encode(table.column(0, column.name))
    if not (is_known := grid >= 0 if column.levels else ~np.isnan(grid)).all():
        stray = list(given)[is_known.argmin()]
        raise ValueError(f"The grid has {stray!r}, which is not a value that {column.name!r} can take.")
    return np.array(grid)


def _count_near(columns: tuple[Column, ...], grids: tuple[Floats, ...], values: Floats) -> Floats:
    """For each point of the grid, the rows that are near it in every column. `values` has those columns alone."""
    reaches = [0.0 if column.levels else _reach(each) for column, each in zip(columns, values.T, strict=True)]
    size, counts = max(_MOST_CELLS // max(map(len, grids)), 1), np.zeros(())
    for start in range(0, len(values), size):
        first, *others = (
            (abs(grid[:, None] / 2 - each / 2) <= reach / 2).astype(np.float32)
            for grid, each, reach in zip(grids, values[start : start + size].T, reaches, strict=True)
        )
        counts = counts + (first @ others[0].T if others else first.sum(axis=1))
    return counts


def _reach(values: Floats) -> float:
    """A share of the range, without the wild values that would stretch it."""
    observed = _NEAR * values[~np.isnan(values)]
    if not len(observed):
        return 0.0
    return float(np.ptp(np.quantile(observed, [0.01, 0.99], method="nearest")) or np.ptp(observed))


def _as_written(column: Column, grid: Floats) -> list[Any]:
    if column.levels:
        return [column.levels[int(level)] for level in grid]
    return grid.tolist() if column.kind == "number" else list(map(column.spell, grid))


def _summarise(draws: Floats, level: float) -> Floats:
    return np.stack([draws.mean(axis=0), *np.moveaxis(interval(draws, level), -1, 0)])


def _by_terms(
    posterior: Posterior, rows: Rows, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point). The mean function must be linear, and the weights equal."""
    total = np.zeros((len(posterior.draws), len(points)))
    for start in range(0, len(rows), _AVERAGED_ROWS):
        block = posterior.block(rows.X[start : start + _AVERAGED_ROWS])
        for first in range(0, len(points), BLOCK_ROWS):
            part = slice(first, first + BLOCK_ROWS)
            grid = posterior.block(at_points(rows.X, positions, points[part]))
            for term in posterior.first_terms:
                total[:, part] += term.average_on_grid(block, grid, positions) * (len(block.X) / len(rows))
    return posterior.family.link(total)


def _by_points(
    posterior: Posterior, rows: Rows, weights: Floats, positions: list[int], points: Floats
) -> Floats:
    """Shape (draw, point, ...)."""
    shares, total = weights / weights.sum(), np.zeros(())
    for part, latents in on_grid(posterior, rows, positions, points):
        total = total + np.stack([posterior.family.weighted_mean(at, shares[part]) for at in latents], axis=1)
    return total
