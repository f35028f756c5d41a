"""The estimators' methods of interpretation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mixwell.aliases import Tabular
from mixwell.fitting.posterior import Posterior
from mixwell.interpretation.dependence import Dependence, dependence
from mixwell.interpretation.export import tree_table
from mixwell.interpretation.influence import Influence
from mixwell.settings import check_settings
from mixwell.terms.rows import Rows

Key = str | int


class Interpretable:
    """A model keeps no rows, so these take the rows to describe."""

    if TYPE_CHECKING:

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

        Returns
        -------
        Dependence
            With `mean`, `lower`, `upper`, `table` and `plot()`.
        """
        return dependence(self._pool(n_draws), self._rows(X), self._positions(columns), level, n_points, True)

    def individual_curves(
        self, X: Tabular, column: Key, level: float = 0.9, n_points: int = 30, n_draws: int = 200
    ) -> Dependence:
        """Each row's own curve along one column. The arguments and the result are as for `partial_dependence`."""
        return dependence(self._pool(n_draws), self._rows(X), self._positions(column), level, n_points, False)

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
