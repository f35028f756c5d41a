"""What the trees have learnt, in the user's column names and with its uncertainty."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.models.interpretation.dependence import Dependence, dependence
from mixwell.models.interpretation.export import tree_table
from mixwell.models.interpretation.influence import Influence
from mixwell.models.posterior import Posterior
from mixwell.models.settings import check_settings

Key = str | int


class Interpretable:
    """A model keeps no rows, so these take the rows to describe. `n_draws` caps the draws, for speed."""

    columns_: Columns
    if TYPE_CHECKING:

        @property
        def _posterior(self) -> Posterior: ...

        def _rows(self, X: Any) -> Floats: ...

    def importance(self, X: Any, level: float = 0.9, n_draws: int = 200) -> pl.DataFrame:
        """How far each column moves the mean function, largest first. For an additive effect, this is its sd."""
        return self._influence(X, n_draws).importance(level)

    def interactions(
        self, X: Any, columns: Sequence[Key] | int = 10, level: float = 0.9, n_draws: int = 200
    ) -> pl.DataFrame:
        """For each pair of these columns, or of that many of the most important: the sd of what is not additive."""
        influence = self._influence(X, n_draws)
        keys = influence.importance(level)["column"][:columns] if isinstance(columns, int) else columns
        return influence.interactions(self._positions(keys), level)

    def partial_dependence(
        self,
        X: Any,
        columns: Key | Sequence[Key],
        level: float = 0.9,
        n_points: int = 30,
        n_draws: int = 1000,
    ) -> Dependence:
        """The mean function's average over the rows, with one column or two set to each point of a grid."""
        return dependence(
            self._pool(n_draws), self.columns_, self._rows(X), self._positions(columns), level, n_points, True
        )

    def individual_curves(
        self, X: Any, column: Key, level: float = 0.9, n_points: int = 30, n_draws: int = 200
    ) -> Dependence:
        """The same for each row by itself."""
        return dependence(
            self._pool(n_draws), self.columns_, self._rows(X), self._positions(column), level, n_points, False
        )

    def trees(self, draws: slice = slice(None)) -> pl.DataFrame:
        """One line for each node of each tree, for these draws of every chain. See docs/interpretation.md."""
        return tree_table(self._posterior, self.columns_, draws)

    def _pool(self, n_draws: int) -> Posterior:
        check_settings(n_draws=n_draws)
        return self._posterior.thinned(int(n_draws))

    def _influence(self, X: Any, n_draws: int) -> Influence:
        return Influence(self._pool(n_draws), self.columns_, self._rows(X))

    def _positions(self, keys: Any) -> list[int]:
        positions = list(map(self.columns_.position, [keys] if np.ndim(keys) == 0 else keys))
        if len(set(positions)) < len(positions):
            raise ValueError("A column is named twice.")
        return positions
