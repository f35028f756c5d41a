"""A known offset: a column that is added to the predictor as it stands."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.compiling.calls import BoundCall
from mixwell.forest.binning import Binning
from mixwell.forest.moves import Schedule
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.storage import typed
from mixwell.terms.base import REBUILD, Role, Step, Term
from mixwell.terms.basis import to_hundredth
from mixwell.terms.coefficients import CoefficientDraws, CoefficientState
from mixwell.terms.groups_update import Membership, subtract_effects
from mixwell.terms.nodes import blank_lines
from mixwell.terms.rows import Block, TrainingRows
from mixwell.terms.scales import HalfCauchy

_WIDEST_LOG = 30.0


@dataclass(frozen=True, eq=False)
class OffsetDraws(CoefficientDraws):
    """Every draw is the same: one coefficient, which puts the column on the engine's scale."""

    column: int
    centre: float

    @property
    def columns(self) -> NDArray[np.int64]:
        return np.array([self.column])

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        return self

    def add_to(self, block: Block, sums: Singles) -> None:
        sums[:, : len(block.X)] += self.coefficients * (_known(block.X[:, self.column]) - self.centre)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """A constant, and a value that multiplies the column in `slope`."""
        draw, place = np.indices((len(self), 2)).reshape(2, -1)
        values = self.coefficients * np.array([-self.centre, 1])
        return blank_lines(draw, place, 0 * draw) | {
            "value": values.ravel(),
            "slope": np.array([-1, self.column])[place],
        }

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return super().to_arrays() | {"layout": np.array([self.column, self.centre])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        column, centre = typed(arrays, "layout", np.float64).tolist()
        if not (column in range(len(binning.columns)) and np.isfinite(centre)):
            raise ValueError("the offset names no column")
        return cls(*cls.checked(arrays, 1), int(column), centre)


@dataclass(frozen=True)
class OffsetTerm(Term):
    """It is centred, since the family has already matched the predictor's mean to the target's."""

    column: int
    centre: float
    coefficient: float
    multiplies: bool
    checksum: int = 0
    values: Any = field(default=None, repr=False, compare=False)

    kind = "offset"
    draws = OffsetDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> None:
        """`Family.model_of` adds it, once the predictor's units are known."""

    @classmethod
    def of(cls, X: Floats, column: int, weights: Floats | None, unit: float, multiplies: bool) -> Self:
        values = _known(X[:, column])
        spread = float(values.std()) or abs(float(values[0])) or 1.0
        # A family with a log link has matched the mean of the exponential.
        shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
        centre = to_hundredth(float(logsumexp(values, b=shares) if multiplies else shares @ values), spread)
        if multiplies and np.ptp(values) > _WIDEST_LOG:
            raise ValueError(
                f"The offsets run from {values.min():g} to {values.max():g}, but are on the log scale."
            )
        return cls(column, centre, float(np.float32(1 / unit)), multiplies)

    @property
    def is_plain(self) -> bool:
        return True

    @property
    def n_visits(self) -> float:
        return 0

    def prepared(self, X: Floats, training: TrainingRows) -> Self:
        values = (X[training.order, self.column] - self.centre).astype(np.float32)
        return replace(self, values=values, checksum=zlib.crc32(values.data))

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        return _State(self, predictor)


class _State(CoefficientState):
    def __init__(self, term: OffsetTerm, predictor: Predictor) -> None:
        empty = OffsetDraws(np.zeros((0, 1), np.float32), np.zeros((0, 0)), term.column, term.centre)
        super().__init__(empty, np.ones(1))
        self.coefficients[0] = term.coefficient
        one_group = Membership(
            np.zeros(len(term.values), np.uint32),
            term.values[None],
            HalfCauchy(1.0, 0.0, 1.0),
            term.multiplies,
        )
        self._arguments = one_group, predictor, np.array([[0, term.coefficient]])

    def start(self, rng: Generator, is_flat: bool) -> None:
        pass

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        return [Step(REBUILD, BoundCall(subtract_effects, *self._arguments)), self.trace.step]


def _known(values: Floats) -> Floats:
    if (is_missing := np.isnan(values)).any():
        raise ValueError(f"The offset is missing in {is_missing.sum():,} rows. Every row needs one.")
    return values
