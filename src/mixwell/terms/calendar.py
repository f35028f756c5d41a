"""Effects of a date's weekday, time of day and season, with learnt prior sds. They are drawn as additive effects are.

They are functions of the date's own column, so every explanation counts them as that column.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.forest.binning import Binning
from mixwell.terms.additive import AdditiveDraws, AdditiveTerm
from mixwell.terms.additive_update import Design
from mixwell.terms.base import TermDraws
from mixwell.terms.basis import FEATURE
from mixwell.terms.cycles import WEEK, Cycles
from mixwell.terms.rows import TrainingRows

_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class CalendarDraws(AdditiveDraws):
    basis: Cycles  # type: ignore[assignment]
    held: tuple[int, ...] = ()  # columns whose waves count as no column's, so that a curve shows their trend

    @property
    def columns(self) -> NDArray[np.int64]:
        return np.where(np.isin(self.basis.columns, self.held), -1, self.basis.columns)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """None, since a wave is no tree and no slope."""
        return {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        cycles = Cycles.from_arrays(arrays, len(binning.columns))
        return cls(*cls.checked(arrays, len(cycles.features)), cycles)


def holding_cycles[Key](terms: Mapping[Key, TermDraws], columns: Sequence[int]) -> dict[Key, TermDraws]:
    """The same terms, but setting these columns no longer moves their calendar effects."""
    return {
        key: replace(term, held=tuple(columns)) if isinstance(term, CalendarDraws) else term
        for key, term in terms.items()
    }


@dataclass(frozen=True)
class CalendarTerm(AdditiveTerm):
    kind = "calendar"
    draws = CalendarDraws

    def prepared(self, X: Floats, training: TrainingRows) -> Self | None:  # type: ignore[override]
        table = training.table
        dates = [position for position, column in enumerate(training.columns) if column.kind == "date"]
        cycles = Cycles.learn(X, [position for position in dates if table.columns["n_bins"][position] > 1])
        if not (n_features := len(cycles.features)):
            return None
        values = aligned_zeros((n_features, table.bins.shape[1]), np.float32)
        for place, feature in enumerate(cycles.values(X)):
            values[place, : table.n_rows] = feature[training.order]
        unclipped = np.array([(place, -np.inf, np.inf, 0, 1) for place in range(n_features)], FEATURE)
        groups = cycles.groups
        n_waves = np.bincount(groups, cycles.features["cycle"] != WEEK).clip(1)  # that add up in one row
        scales = _SHARE * self.role.sd / len(table.columns) / np.sqrt(n_waves)
        # The kernels keep group 0 for an intercept, which this term has not.
        design = Design(values, unclipped, table.n_rows, groups + 1, np.r_[1, scales], self.role.multiplies)
        return replace(self, checksum=zlib.crc32(cycles.features.tobytes()), basis=cycles, design=design)

    def blocks(self) -> list[NDArray[np.intp]]:
        """One for each cycle of each date. They are nearly orthogonal."""
        _, numbers = np.unique(self.basis.features[["column", "cycle"]], return_inverse=True)
        return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
