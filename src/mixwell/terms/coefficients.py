"""What the terms that are linear in their coefficients share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.storage import typed
from mixwell.terms.base import TermDraws, TermState
from mixwell.terms.products import MOST_LOG_SD
from mixwell.terms.rows import Block
from mixwell.terms.trace import Trace

# What such a term may cost a sweep, in nanoseconds: once, and for each row. Past that it takes turns.
_BUDGET, _BUDGET_PER_ROW = 30_000, 25


def period_of(nanoseconds: float, n_rows: int) -> int:
    """The sweeps between its updates. This follows from counts, and never from the clock."""
    return int(np.ceil(nanoseconds / (_BUDGET + _BUDGET_PER_ROW * n_rows)))


@dataclass(frozen=True, eq=False)
class CoefficientDraws(TermDraws):
    coefficients: NDArray[np.float32]  # (draw, coefficient)
    sds: Floats  # (draw, group): their prior sds

    def __len__(self) -> int:
        return len(self.coefficients)

    @property
    def scales(self) -> dict[str, Floats]:
        return {}

    @property
    @abstractmethod
    def columns(self) -> NDArray[np.int64]:
        """Of each coefficient."""

    @abstractmethod
    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """With only the coefficients marked, which are whole columns'."""

    def select(self, draws: NDArray[np.intp]) -> Self:
        return replace(self, coefficients=self.coefficients[draws], sds=self.sds[draws])

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        coefficients, sds = (
            np.concatenate([vars(piece)[name] for piece in pieces]) for name in ("coefficients", "sds")
        )
        return replace(pieces[0], coefficients=coefficients, sds=sds)

    def averaged(self) -> Self:
        return replace(self, coefficients=self.coefficients.mean(axis=0, dtype=np.float64, keepdims=True))

    def part(self, columns: Sequence[int], jointly: bool) -> Self | None:
        kept = np.isin(self.columns, columns)
        return self.keeping(kept) if kept.any() and not (jointly and len(columns) > 1) else None

    def average_on_grid(self, rows: Block, grid: Block, columns: Sequence[int]) -> NDArray[Any]:
        """Each column's effect is its own, so the rows count only through one average."""
        averages = np.zeros((len(self), len(grid.X)))
        if (is_set := np.isin(self.columns, columns)).any():
            averages += self.keeping(is_set).at(grid)
        if not is_set.all():
            averages += self.keeping(~is_set).at(rows).mean(axis=1, dtype=np.float64, keepdims=True)
        return averages

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"coefficients": self.coefficients, "sds": self.sds}

    @staticmethod
    def checked(arrays: Any, n_coefficients: int) -> tuple[NDArray[np.float32], Floats]:
        coefficients = typed(arrays, "coefficients", np.float32, n_coefficients)
        sds = typed(arrays, "sds", np.float64, arrays["sds"].shape[-1])
        if not (
            len(sds) == len(coefficients)
            and np.all(abs(coefficients) < 1e15)
            and np.all((sds > 1e-30) & (sds < 1e15))
        ):
            raise ValueError("a coefficient or its sd is not a usable number")
        return coefficients, sds


class CoefficientState(TermState):
    """Coefficients are held in double precision, but only ever take values that single precision can store."""

    def __init__(self, empty: CoefficientDraws, first_sds: Floats, multiplies: bool = False) -> None:
        self._most_sd = MOST_LOG_SD if multiplies else np.inf
        self._empty, self._n = empty, empty.coefficients.shape[1]
        self._vector = np.concatenate([np.zeros(self._n), first_sds])
        self.coefficients, self.sds = self._vector[: self._n], self._vector[self._n :]
        self.trace = Trace(self._vector)

    def start(self, rng: Generator, is_flat: bool) -> None:
        self.sds *= np.exp(0.5 * rng.standard_normal(len(self.sds)))
        self.sds.clip(max=self._most_sd, out=self.sds)

    def make_room(self) -> None:
        self.trace.make_room()

    def take_draws(self) -> list[TermDraws]:
        return [self._draws(self.trace.take())]

    def current(self) -> CoefficientDraws:
        return self._draws(self._vector[None])

    def restore(self, draw: CoefficientDraws, saved: dict[str, Any]) -> None:
        self.coefficients[:], self.sds[:] = draw.coefficients[0], draw.sds[0]

    def _draws(self, vectors: Floats) -> CoefficientDraws:
        return replace(
            self._empty,
            coefficients=vectors[:, : self._n].astype(np.float32),
            sds=vectors[:, self._n :].copy(),
        )
