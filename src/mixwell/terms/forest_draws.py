"""A forest's kept draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.forest.binning import Binning
from mixwell.forest.boxes import average_on_grid
from mixwell.forest.draws import Forests
from mixwell.forest.merging import mean_forest
from mixwell.forest.prediction import add_forests
from mixwell.forest.routing import Singles
from mixwell.storage import typed
from mixwell.terms.base import TermDraws
from mixwell.terms.nodes import node_lines
from mixwell.terms.ramps import Ramps
from mixwell.terms.rows import Block
from mixwell.terms.shapley import Explainer
from mixwell.terms.tree_grid import add_on_grid
from mixwell.terms.tree_shapley import add_tree_shapley


@dataclass(frozen=True, eq=False)
class ForestDraws(TermDraws):
    forests: Forests
    leaf_sd: Floats  # (draw,): NaN where a file of format 1 did not keep it

    def __len__(self) -> int:
        return len(self.forests)

    @property
    def scales(self) -> dict[str, Floats]:
        return {"leaf_sd": self.leaf_sd}

    def select(self, draws: NDArray[np.intp]) -> Self:
        return replace(self, forests=self.forests.select(draws), leaf_sd=self.leaf_sd[draws])

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        forests = Forests.concatenate([piece.forests for piece in pieces])
        return replace(
            pieces[0], forests=forests, leaf_sd=np.concatenate([piece.leaf_sd for piece in pieces])
        )

    def add_to(self, block: Block, sums: Singles) -> None:
        add_forests(block.table, self.forests, sums)

    def averaged(self) -> Self:
        return replace(self, forests=mean_forest(self.forests))

    def part(self, columns: Sequence[int], jointly: bool) -> Self | None:
        kept = (np.all if jointly else np.any)([self.forests.using(column) for column in columns], axis=0)
        return replace(self, forests=self.forests.with_trees(kept)) if kept.any() else None

    def average_on_grid(self, rows: Block, grid: Block, columns: Sequence[int]) -> NDArray[Any]:
        is_set = np.isin(np.arange(rows.X.shape[1]), columns)
        return average_on_grid(rows.table, grid.table, is_set, self.forests)

    def add_on_grid(self, rows: Block, grid: Block, columns: Sequence[int], sums: Singles) -> None:
        add_on_grid(self._ramps(rows), self._ramps(grid), columns, self.forests, sums)

    def shapley(self, background: Block) -> Explainer:
        def explain(rows: Block, values: Singles) -> None:
            both = Block.of(np.vstack([rows.X, background.X]), rows.binning)
            add_tree_shapley(self._ramps(both), self.forests, values)

        return explain

    def _ramps(self, block: Block) -> Ramps:
        return Ramps.none(block.table)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        return node_lines(self.forests, binning)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return self.forests.to_arrays() | {"leaf_sd": self.leaf_sd}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        leaf_sd = typed(arrays, "leaf_sd", np.float64)
        if np.any((leaf_sd <= 0) | (leaf_sd > 1e30)):
            raise ValueError("a scale is not a positive number")
        return cls(Forests.from_arrays(arrays, len(leaf_sd), binning.columns), leaf_sd)
