"""The estimators' methods of interpretation."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from mixwell.aliases import Tabular
from mixwell.families.targets import or_ones
from mixwell.fitting.posterior import Posterior
from mixwell.interpretation.calendar import calendar_curves
from mixwell.interpretation.contrast import ClassContrast, contrast
from mixwell.interpretation.dependence import Dependence, dependence
from mixwell.interpretation.effects import AverageEffect
from mixwell.interpretation.export import tree_table
from mixwell.interpretation.influence import Influence
from mixwell.interpretation.shapley import FEWEST_OWN_BACKGROUND, MOST_BACKGROUND, Explanation, explain
from mixwell.models.inputs import check_weights
from mixwell.settings import check_settings
from mixwell.terms.rows import Rows

Key = str | int
Grid = ArrayLike | Mapping[Key, ArrayLike] | None


class Interpretable:
    """A model keeps no rows, so these take the rows to describe."""

    if TYPE_CHECKING:
        n_jobs: int | None

        @property
        def _posterior(self) -> Posterior: ...

        def _rows(self, X: Tabular) -> Rows: ...

    def importance(self, X: Tabular, level: float = 0.9, n_draws: int = 200) -> pl.DataFrame:
        """How far each column moves the mean function, beyond what noise would. For an additive effect, its sd.

        Parameters
        ----------
        X : table
            Rows among which each column's values are exchanged.
        level : float, default=0.9
            The probability of the intervals.
        n_draws : int, default=200
            The most draws to use.

        Returns
        -------
        polars.DataFrame
            `column`, `importance`, `lower` and `upper`, the largest first.
        """
        return _table(self._influence(X, n_draws).importance(level), ["column"], "importance")

    def interactions(
        self, X: Tabular, columns: Sequence[Key] | int = 10, level: float = 0.9, n_draws: int = 200
    ) -> pl.DataFrame:
        """For each pair of columns, the sd of what is not additive in them, on the link's scale.

        Parameters
        ----------
        X, level, n_draws
            As for `importance`.
        columns : list of columns or int, default=10
            By name or position; or that many of the most important.

        Returns
        -------
        polars.DataFrame
            `first`, `second`, `strength`, `lower` and `upper`, the strongest first.
        """
        influence = self._influence(X, n_draws)
        keys = (
            [line[0] for line in influence.importance(level)[:columns]]
            if isinstance(columns, int)
            else columns
        )
        return _table(influence.interactions(self._positions(keys), level), ["first", "second"], "strength")

    def partial_dependence(
        self,
        X: Tabular,
        columns: Key | Sequence[Key],
        level: float = 0.9,
        n_points: int = 30,
        n_draws: int = 1000,
        grid: Grid = None,
    ) -> Dependence:
        """The mean function's average over the rows, with one column or two set to each point of a grid.

        Parameters
        ----------
        X : table
            The rows to average over.
        columns : column or pair of columns
            By name or position.
        level : float, default=0.9
            The probability of the band.
        n_points : int, default=30
            The most points for an ordered column. A category has one for each level.
        n_draws : int, default=1000
            The most draws to use.
        grid : list of values, or dict of such lists by column, optional
            The points to use, written as the column is: numbers, levels or dates. For two columns give a dict, which
            may leave one of them out.

        Returns
        -------
        Dependence
            With `mean`, `lower`, `upper`, `is_thin`, `table` and `plot()`.
        """
        return self._dependence(X, columns, level, n_points, n_draws, grid, averaged=True)

    def individual_curves(
        self,
        X: Tabular,
        column: Key,
        level: float = 0.9,
        n_points: int = 30,
        n_draws: int = 200,
        grid: Grid = None,
    ) -> Dependence:
        """Each row's own curve along one column. The arguments and the result are as for `partial_dependence`."""
        return self._dependence(X, column, level, n_points, n_draws, grid, averaged=False)

    def calendar_effects(
        self, X: Tabular, column: Key, level: float = 0.9, n_draws: int = 1000
    ) -> dict[str, Dependence]:
        """The mean function's average over the rows, with a date moved to each weekday, hour and month.

        Parameters
        ----------
        X, level, n_draws
            As for `partial_dependence`, which shows the date's trend.
        column : column
            Of dates, by name or position.

        Returns
        -------
        dict of Dependence
            For those of "weekday", "hour" and "month" that the training dates supported.
        """
        posterior = self._pool(n_draws)
        position = posterior.columns.position(column)
        if not (curves := calendar_curves(posterior, self._rows(X), position, level)):
            raise ValueError(
                f"Column {posterior.columns[position].name!r} has no calendar effects in these rows. "
                "They need dates that span one and a half days, weeks or years, and additive=True."
            )
        return curves

    def contrast(
        self,
        X_a: Tabular,
        X_b: Tabular,
        scale: Literal["difference", "ratio"] = "difference",
        level: float = 0.95,
        sample_weight: ArrayLike | None = None,
    ) -> AverageEffect | ClassContrast:
        """The mean function's average over `X_a`, less or divided by its average over `X_b`.

        Parameters
        ----------
        X_a, X_b : table
            The same rows with a column changed, or two groups of rows.
        scale : "difference" or "ratio", default="difference"
        level : float, default=0.95
            The interval's probability.
        sample_weight : array-like of shape (row,), optional
            For weighted averages. It serves both tables, which must then be equally long.

        Returns
        -------
        AverageEffect or ClassContrast
            With `value`, `interval`, `draws` and `diagnostics`. For three or more classes, each has an axis for them.
        """
        tables = [self._rows(X_a), self._rows(X_b)]
        weighted = [(rows, or_ones(check_weights(sample_weight, len(rows)), len(rows))) for rows in tables]
        return contrast(self._posterior, weighted, scale, level)

    def explain(
        self,
        X: Tabular,
        background: Tabular | None = None,
        level: float = 0.9,
        of: Any = None,
        n_background: int = MOST_BACKGROUND,
    ) -> Explanation:
        """Exact interventional Shapley values: each column's part in each row's prediction, with an interval.

        Parameters
        ----------
        X : table
            The rows to explain.
        background : table, optional
            The rows that they are compared with, usually the training rows. By default, `X` itself.
        level : float, default=0.9
            The probability of the intervals.
        of : str, optional
            One predictor, as `trees()` names it, such as a class or "noise". By default, those of the mean.
        n_background : int, default=1000
            From a larger background, this many rows are taken at random, and the same ones in each call.

        Returns
        -------
        Explanation
            `base + values.sum(axis=1)` is the prediction, on the scale that `scale` names.
        """
        rows = self._rows(X)
        if background is None and len(rows) < FEWEST_OWN_BACKGROUND:
            raise ValueError(
                f"X has too few rows to be its own background, which takes {FEWEST_OWN_BACKGROUND}. "
                "Give the rows to compare with, such as the training rows, as background=."
            )
        usual = rows if background is None else self._rows(background)
        return explain(self._posterior, rows, usual, of, level, n_background, self.n_jobs)

    def trees(self, draws: slice = slice(None)) -> pl.DataFrame:
        """One line for each node of each tree.

        Parameters
        ----------
        draws : slice, default=all
            Of every chain.

        Returns
        -------
        polars.DataFrame
            `chain`, `draw`, `forest`, `term`, `tree` and `node` say where a node is; node 0 is the root. A row goes to
            the child `left` if its value in `column` is at most `threshold`, is among `levels`, or is missing
            and `missing_left`; otherwise to `right`. Its leaves' `value` add up to the predictor named in `forest`.
        """
        return tree_table(self._posterior, draws)

    def _pool(self, n_draws: int) -> Posterior:
        check_settings(n_draws=n_draws)
        return self._posterior.thinned(int(n_draws))

    def _dependence(
        self, X: Tabular, keys: Any, level: float, n_points: int, n_draws: int, grid: Grid, averaged: bool
    ) -> Dependence:
        positions = self._positions(keys)
        if not isinstance(grid, Mapping):
            if grid is not None and len(positions) > 1:
                raise ValueError("For two columns, give grid as a dict: a list of values for each.")
            grid = {} if grid is None else dict.fromkeys(positions, grid)
        given = dict(zip(self._positions(list(grid)), grid.values(), strict=True))
        if not given.keys() <= set(positions):
            raise ValueError("grid names a column that is not among those asked for.")
        return dependence(
            self._pool(n_draws), self._rows(X), positions, level, n_points, averaged, given=given
        )

    def _influence(self, X: Tabular, n_draws: int) -> Influence:
        return Influence(self._pool(n_draws), self._rows(X))

    def _positions(self, keys: Any) -> list[int]:
        positions = list(map(self._posterior.columns.position, [keys] if np.ndim(keys) == 0 else keys))
        if len(set(positions)) < len(positions):
            raise ValueError("A column is named twice.")
        return positions


def _table(lines: list[Any], labels: list[str], name: str) -> pl.DataFrame:
    schema = dict.fromkeys(labels, pl.String) | dict.fromkeys([name, "lower", "upper"], pl.Float64)
    return pl.DataFrame({key: [line[place] for line in lines] for place, key in enumerate(schema)}, schema)
