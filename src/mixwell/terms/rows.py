"""Encoded rows, as the terms and the families receive them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.forest.binning import Binning
from mixwell.forest.table import Table, make_table


@dataclass(frozen=True, eq=False)
class Rows:
    X: Floats  # (row, column)
    given: dict[str, Floats] = field(default_factory=dict)  # known for each row, such as the treatment

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.X[rows], {name: values[rows] for name, values in self.given.items()})


class Block(NamedTuple):
    """Rows that are evaluated together, both as numbers and as bins."""

    X: Floats
    table: Table
    binning: Binning

    @classmethod
    def of(cls, X: Floats, binning: Binning) -> "Block":
        return cls(X, binning.table(X), binning)

    def with_values(self, changes: dict[int, Any]) -> "Block":
        """With new values in some columns: one for each row, or one for all."""
        X, bins = self.X.copy(), self.table.bins[:, : len(self.X)].copy()
        for column, values in changes.items():
            X[:, column], bins[column] = values, self.binning.bins(column, np.atleast_1d(values))
        return Block(X, make_table(bins, self.table.columns), self.binning)


class TrainingRows(NamedTuple):
    """The rows that the chains sample, in the engine's order."""

    table: Table
    values: dict[str, NDArray[Any]]  # the family's arrays, which include "y" and "weights"
    order: NDArray[np.intp] | slice  # the user's row at each place
    binning: Binning
