"""What all chains share, and none changes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import NORMAL
from mixwell.forest.table import Table


class Outcome(NamedTuple):
    """The response. Each family's file says what it keeps in the optional fields."""

    y: NDArray[np.float32]  # (row,)
    repeats: NDArray[np.float64]  # (row,), or empty when each row counts once
    noise: ScalePrior = ScalePrior(1.0, math.inf)
    offset: float = 0.0  # added to the forest, where `y` cannot be centred
    by_row: NDArray[np.float64] = np.zeros(0)
    groups: NDArray[np.int32] = np.zeros(0, np.int32)  # (row,)
    by_group: NDArray[np.float64] = np.zeros((0, 0))
    tallies: NDArray[np.float32] = np.zeros((0, 0), np.float32)  # `Forest.tallies`


class ForestPrior(NamedTuple):
    n_trees: int
    log_shape: NDArray[np.float64]
    leaf: ScalePrior  # of a leaf's value
    leaf_kind: int = NORMAL
    is_weighted: bool = False  # its rows differ in precision, even without repeats
    is_sparse: bool = False
    n_hidden: int = 0  # the table's last columns, which it may not split


class Problem(NamedTuple):
    table: Table
    family: str
    outcome: Outcome
    priors: tuple[ForestPrior, ...]
    n_parameters: int = 0  # the family's own, all positive
    first_parameter: float = 1.0  # where each of them starts

    @property
    def n_trees(self) -> int:
        return sum(prior.n_trees for prior in self.priors)

    @property
    def n_observations(self) -> float:
        """The rows, each counted as often as it repeats."""
        return float(self.outcome.repeats.sum() or self.table.n_rows)

    @property
    def n_outputs(self) -> int:
        """The forests in a draw. A tree of Dirichlet leaves is written once for each class."""
        return len(self.outcome.tallies) or len(self.priors)
