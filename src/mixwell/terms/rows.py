"""Encoded rows, as the terms and the families receive them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.forest.binning import Binning
from mixwell.forest.table import Table, set_bins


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
    def of(cls, X: Floats, binning: Binning) -> Block:
        return cls(np.array(X), binning.table(X), binning)

    @contextmanager
    def holding(self, changes: dict[int, Any]) -> Iterator[None]:
        """Inside, some columns have new values: one for each row, or one for all. A copy would cost every column."""
        before = {column: self.X[:, column].copy() for column in changes}
        self._assign(changes)
        yield
        self._assign(before)

    def _assign(self, changes: dict[int, Any]) -> None:
        for column, values in changes.items():
            self.X[:, column] = values
            set_bins(self.table, column, self.binning.bins(column, self.X[:, column]))


class TrainingRows(NamedTuple):
    """The rows that the chains sample, in the engine's order."""

    table: Table
    values: dict[str, NDArray[Any]]  # the family's arrays, which include "y" and "weights"
    order: NDArray[np.int32] | slice  # the user's row at each place
    binning: Binning
    columns: Columns
