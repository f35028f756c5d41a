"""Only the trees that split on a column can feel a change in it."""

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.draws import RULES, Draws, keep_trees, tree_ends
from mixwell.forest.table import Table, make_table
from mixwell.models.posterior import Posterior


class TreeIndex:
    def __init__(self, posterior: Posterior) -> None:
        self._draws = draws = posterior.draws
        self._ends = tree_ends(draws.trees, posterior.binning.columns)
        self._sizes = np.diff(self._ends, axis=0, prepend=0)
        self._last_trees = np.searchsorted(self._ends[:, 0], draws.ends[:, 0])
        self._owners = np.repeat(np.arange(len(self._ends)), self._sizes[:, RULES])

    def using(self, column: int) -> NDArray[np.bool_]:
        """For each tree, whether it splits on the column."""
        uses = np.zeros(len(self._ends), np.bool_)
        uses[self._owners[self._draws.trees.rules["column"] == column]] = True
        return uses

    def part(self, kept: NDArray[np.bool_]) -> Draws:
        """The same draws, with only those trees."""
        places, draws = np.flatnonzero(kept), self._draws
        ends = np.vstack([np.zeros((1, 4), np.int64), np.cumsum(self._sizes[places], axis=0)])
        trees = keep_trees(draws.trees, self._ends, kept)
        return Draws(
            trees, ends[np.searchsorted(places, self._last_trees, "right")], draws.scales, draws.n_forests
        )


def with_bins(table: Table, changes: dict[int, NDArray[np.uint16]]) -> Table:
    """The table with new bins in some columns: one for each row, or one for all."""
    bins = table.bins[:, : table.n_rows].copy()
    for column, values in changes.items():
        bins[column] = values
    return make_table(bins, table.columns)
