"""Additive effects of the ordered columns: a slope and a small linear spline for each, with learnt prior sds.

The slopes share one sd, and each column's hinges have their own. Coefficients are drawn in Gaussian blocks: all at
once if they are few, and otherwise the slopes together, and a few columns' whole splines at a time.
"""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.calls import BoundCall
from mixwell.forest.binning import Binning
from mixwell.forest.moves import Schedule
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms.additive_newton import RowScratch, move_block
from mixwell.terms.additive_update import Design, GaussianBlock, subtract_features, update_block
from mixwell.terms.base import ALWAYS, REBUILD, LinearPart, Role, Step, Term, rounded
from mixwell.terms.basis import Basis, source_values
from mixwell.terms.coefficients import CoefficientDraws, CoefficientState, period_of
from mixwell.terms.nodes import blank_lines
from mixwell.terms.rows import Block, TrainingRows

_MOST_AT_ONCE, _MOST_SLOPES_AT_ONCE, _SPLINES_AT_ONCE = 80, 256, 6
_HINGE_SHARE = 0.5
_NEWTON_COST = 2  # in Gaussian draws of the same block


@dataclass(frozen=True, eq=False)
class AdditiveDraws(CoefficientDraws):
    basis: Basis

    @property
    def columns(self) -> NDArray[np.int64]:
        return self.basis.columns

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        basis = self.basis._replace(features=self.basis.features[kept])
        return replace(self, coefficients=self.coefficients[:, kept], basis=basis)

    def add_to(self, block: Block, sums: Singles) -> None:
        sums[:, : len(block.X)] += self.coefficients @ self.basis.design(block.X)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """Each feature is a line, whose value multiplies its column clipped to `low` and `high`."""
        sources, features = self.basis.sources[self.basis.features["source"]], self.basis.features
        draw, feature = np.indices(self.coefficients.shape).reshape(2, -1)
        slopes = self.coefficients.astype(np.float64) * features["factor"]
        slopes[:, 0] -= slopes @ (features["mean"] + sources["centre"] / sources["spread"])
        is_value = sources["low"] < sources["high"]
        limits = {
            "low": np.maximum(features["low"], sources["low"]),
            "high": np.minimum(features["high"], sources["high"]),
            "missing_as": np.clip(0, features["low"], features["high"]),
        }
        return (
            blank_lines(draw, feature, 0 * draw)
            | {"value": (slopes / sources["spread"]).ravel(), "column": self.columns[feature]}
            | {
                n: np.where(is_value, sources["centre"] + z * sources["spread"], np.nan)[feature]
                for n, z in limits.items()
            }
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return super().to_arrays() | self.basis.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        basis = Basis.from_arrays(arrays, len(binning.columns))
        return cls(*cls.checked(arrays, len(basis.features)), basis)


@dataclass(frozen=True)
class AdditiveTerm(Term):
    role: Role
    is_sparse: bool = False  # each slope has its own sd
    hinge_share: float = _HINGE_SHARE
    checksum: int = 0  # of the basis, so that a fit can go on only with the same one
    basis: Any = field(default=None, repr=False, compare=False)
    design: Any = field(default=None, repr=False, compare=False)

    kind = "additive"
    draws: ClassVar[type[AdditiveDraws]] = AdditiveDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> Self | None:
        role = role._replace(sd=rounded(role.sd), unit=1.0)
        return (
            cls(role, bool(settings.sparse), _HINGE_SHARE * settings.hinge_share)
            if settings.additive
            else None
        )

    def prepared(self, X: Floats, training: TrainingRows) -> Self:
        table = training.table
        basis = Basis.learn(X, table.columns[: self.role.n_columns], self.hinge_share > 0)
        values = aligned_zeros((len(basis.sources), table.bins.shape[1]), np.float32)
        for place, source in enumerate(basis.sources):
            values[place, : table.n_rows] = source_values(source, X)[training.order]
        return replace(
            self,
            checksum=zlib.crc32(b"".join(map(np.ndarray.tobytes, basis))),
            basis=basis,
            design=Design(values, basis.features, table.n_rows, *self._groups(basis), self.role.multiplies),
        )

    def _groups(self, basis: Basis) -> tuple[NDArray[np.intp], Floats]:
        """Each coefficient's group, and the scale of each group's half-Cauchy prior. The intercept's sd is fixed."""
        sources, is_hinge = basis.features["source"], basis.is_hinge
        n_sources = max(len(basis.sources) - 1, 1)
        slopes = sources if self.is_sparse else 1 + (np.cumsum(~is_hinge) - 2) // _MOST_SLOPES_AT_ONCE
        keys, groups = np.unique(
            np.where(is_hinge, len(basis.sources) + sources, slopes), return_inverse=True
        )
        of_slopes = n_sources ** (-1.0 if self.is_sparse else -0.5)
        shares = np.where(
            keys >= len(basis.sources),
            self.hinge_share / n_sources,
            np.where(keys, of_slopes, self.role.intercept_share),
        )
        return groups, self.role.sd * shares

    def blocks(self) -> list[NDArray[np.intp]]:
        sources, is_hinge = self.basis.features["source"], self.basis.is_hinge
        if len(sources) <= _MOST_AT_ONCE:
            return [np.arange(len(sources))]
        slopes, splined = np.flatnonzero(~is_hinge)[1:], np.unique(sources[is_hinge])
        blocks = [
            np.r_[0, slopes[start : start + _MOST_SLOPES_AT_ONCE]]
            for start in range(0, len(slopes), _MOST_SLOPES_AT_ONCE)
        ]
        return blocks + [
            np.flatnonzero(np.isin(sources, splined[start : start + _SPLINES_AT_ONCE]))
            for start in range(0, len(splined), _SPLINES_AT_ONCE)
        ]

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        return _State(self, predictor)


class _State(CoefficientState):
    def __init__(self, term: AdditiveTerm, predictor: Predictor) -> None:
        design = term.design
        empty = term.draws(np.zeros((0, len(design.features)), np.float32), np.zeros((0, 0)), term.basis)
        super().__init__(empty, design.prior_scales, design.multiplies)
        self._design, self._predictor = design, predictor
        self._blocks = [GaussianBlock.of(design, members, predictor) for members in term.blocks()]
        sizes, n_rows = np.array([len(block.members) for block in self._blocks], float), design.n_rows
        cost = (
            sizes**3 / 20 + sizes**2 * 4 + n_rows * (sizes / 8 + sizes**2 / 12 * term.role.precision_varies)
        )
        self._rows = RowScratch(*aligned_zeros((2, n_rows * design.multiplies), np.float32))
        self._period = period_of(math.fsum(cost) * (_NEWTON_COST if design.multiplies else 1), n_rows)
        self._period = max(self._period, term.role.additive_thin)

    def start(self, rng: Generator, is_flat: bool) -> None:
        super().start(rng, is_flat)
        self.sds[0] = self._design.prior_scales[0]

    def linear_parts(self) -> list[LinearPart]:
        design, every = self._design, np.arange(len(self.coefficients))

        def feature(place: int, rows: Any) -> Floats:
            source, low, high, mean, factor = design.features[place].tolist()
            return (
                design.sources[source, : design.n_rows][rows].astype(np.float64).clip(low, high) - mean
            ) * factor

        def subtracting(change: Floats) -> BoundCall:
            return BoundCall(subtract_features, design, self._predictor, change, every)

        return [LinearPart(self.coefficients, self.sds, design.groups, None, feature, subtracting)]

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        shared = self._design, self._predictor, self.coefficients
        update, scratch = (move_block, [self._rows]) if self._design.multiplies else (update_block, [])
        updates = [
            Step(
                ALWAYS,
                BoundCall(update, *shared, self.sds, block, *scratch, rng),
                self._period,
                turn % self._period,
            )
            for turn, block in enumerate(self._blocks)
        ]
        every = np.arange(len(self.coefficients))
        return [Step(REBUILD, BoundCall(subtract_features, *shared, every)), *updates, self.trace.step]
