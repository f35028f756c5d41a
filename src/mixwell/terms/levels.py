"""An effect for each level of each category, shrunk towards 0 by a learnt sd for the column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.binning import Binning
from mixwell.forest.moves import Schedule
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.forest.table import BIN
from mixwell.settings import Settings
from mixwell.storage import typed
from mixwell.terms.base import ALWAYS, REBUILD, LinearPart, Role, Step, Term, rounded
from mixwell.terms.coefficients import CoefficientDraws, CoefficientState, period_of
from mixwell.terms.level_products import move_levels, multiply_levels
from mixwell.terms.nodes import blank_lines
from mixwell.terms.rows import Block, TrainingRows
from mixwell.terms.scales import log_prior, unlimited

_SHARE = 0.5
_NANOSECONDS_PER_ROW, _NANOSECONDS_PER_LEVEL = 1.5, (40, 150)


@dataclass(frozen=True, eq=False)
class LevelDraws(CoefficientDraws):
    """Each column has a coefficient for each bin. Where none was missing, that bin's stands for an unseen level."""

    categories: NDArray[np.int64]  # the columns
    sizes: NDArray[np.int64]  # their bins, with the one for missing values

    @property
    def columns(self) -> NDArray[np.int64]:
        return np.repeat(self.categories, self.sizes)

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        is_kept = np.isin(self.categories, self.columns[kept])
        return replace(
            self,
            coefficients=self.coefficients[:, kept],
            categories=self.categories[is_kept],
            sizes=self.sizes[is_kept],
        )

    def add_to(self, block: Block, sums: Singles) -> None:
        for column, first in zip(self.categories, self.sizes.cumsum() - self.sizes, strict=True):
            sums += np.take(self.coefficients, first + block.table.bins[column].astype(np.intp), axis=1)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """Each level is a line, whose value goes to its rows."""
        draw, place = np.indices(self.coefficients.shape).reshape(2, -1)
        bins = np.concatenate([np.arange(size) for size in self.sizes])
        lines = {"value": self.coefficients.ravel(), "column": self.columns[place], "level": bins[place] - 1}
        return blank_lines(draw, place, 0 * draw) | lines

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return super().to_arrays() | {"categories": self.categories}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        categories = typed(arrays, "categories", np.int64)
        if not (
            len(categories) and np.isin(categories, np.flatnonzero(binning.columns["n_subset_words"])).all()
        ):
            raise ValueError("the levels' effects name no category")
        sizes = binning.columns["n_bins"][categories].astype(np.int64) + 1
        return cls(*cls.checked(arrays, int(sizes.sum())), categories, sizes)


@dataclass(frozen=True)
class LevelTerm(Term):
    sd: float  # of the whole predictor
    n_columns: int | None = None
    multiplies: bool = False

    kind = "levels"
    draws = LevelDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> Self | None:
        return cls(rounded(role.sd), role.n_columns, role.multiplies) if settings.additive else None

    def prepared(self, X: Floats, training: TrainingRows) -> Self | None:
        return self if len(self.categories(training)) else None

    def categories(self, training: TrainingRows) -> NDArray[np.int64]:
        layouts = training.table.columns[: self.n_columns]
        return np.flatnonzero(
            (layouts["n_subset_words"] > 0) & (layouts["n_bins"] + layouts["has_missing"] > 1)
        )

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        return _State(self, training, predictor)


class _State(CoefficientState):
    def __init__(self, term: LevelTerm, training: TrainingRows, predictor: Predictor) -> None:
        table, categories = training.table, term.categories(training)
        sizes = table.columns["n_bins"][categories].astype(np.int64) + 1
        self._scale = _SHARE * term.sd / len(table.columns)
        empty = LevelDraws(np.zeros((0, sizes.sum()), np.float32), np.zeros((0, 0)), categories, sizes)
        super().__init__(empty, np.full(len(sizes), self._scale), term.multiplies)
        self._bins = [table.bins[column, : table.n_rows] for column in categories]
        self._effects, self._predictor = np.split(self.coefficients, sizes.cumsum()[:-1]), predictor
        self._sums, self._multiplies = np.zeros((3, sizes.max())), term.multiplies
        cost = _NANOSECONDS_PER_ROW * table.n_rows * len(sizes)
        cost += _NANOSECONDS_PER_LEVEL[term.multiplies] * sizes.sum()
        self._period = period_of(cost, table.n_rows)

    def linear_parts(self) -> list[LinearPart]:
        return list(map(LinearPart.of_levels, self._effects, self.sds[:, None], self._bins, strict=True))

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        steps = [self.trace.step]
        move, subtract, scratch = (
            (move_levels, multiply_levels, [self._sums[1]]) if self._multiplies else (_update, _subtract, [])
        )
        for turn, (bins, effects) in enumerate(zip(self._bins, self._effects, strict=True)):
            shared = self._predictor, bins, effects
            update = BoundCall(move, *shared, self.sds[turn : turn + 1], self._scale, self._sums, rng)
            steps += [
                Step(REBUILD, BoundCall(subtract, *shared, *scratch)),
                Step(ALWAYS, update, self._period, turn % self._period),
            ]
        return steps


@callee
def _update(
    predictor: Predictor,
    bins: NDArray[BIN],
    effects: Floats,
    sd: Floats,
    scale: float,
    sums: Floats,
    rng: Generator,
) -> None:
    """The sd moves with the effects integrated out, and they are then drawn."""
    totals, weights, power = sums[0, : len(effects)], sums[1, : len(effects)], predictor.noise_precision[0]
    for level in range(len(effects)):
        totals[level] = weights[level] = 0.0
    for row in range(len(bins)):
        totals[bins[row]] += predictor.residual[row]
        weights[bins[row]] += predictor.precision[row] if len(predictor.precision) else 1.0
    for level in range(len(effects)):
        totals[level], weights[level] = (
            power * (totals[level] + weights[level] * effects[level]),
            power * weights[level],
        )
    proposed = stepped(sd[0], len(effects), rng)
    if accepts(
        _log_density(proposed, scale, totals, weights) - _log_density(sd[0], scale, totals, weights), rng
    ):
        sd[0] = proposed
    for level in range(len(effects)):
        variance = 1 / (sd[0] ** -2 + weights[level])
        drawn = np.float32(totals[level] * variance + math.sqrt(variance) * rng.standard_normal())
        totals[level], effects[level] = drawn - effects[level], drawn
    _subtract(predictor, bins, totals)


@inlined
def _log_density(sd: float, scale: float, totals: Floats, weights: Floats) -> float:
    twice = 0.0
    for level in range(len(totals)):
        twice += totals[level] ** 2 / (sd**-2 + weights[level]) - math.log(1 + sd**2 * weights[level])
    return log_prior(sd, unlimited(scale)) + twice / 2


@callee
def _subtract(predictor: Predictor, bins: NDArray[BIN], effects: Floats) -> None:
    for row in range(len(bins)):
        predictor.residual[row] -= effects[bins[row]] * (
            predictor.precision[row] if len(predictor.precision) else 1.0
        )
