"""How long a run lasts, and how large it may be."""

import math
from typing import NamedTuple, Self

from mixwell.checks import require_count, require_positive
from mixwell.diagnostics.convergence import WORST_ESS
from mixwell.memory import TooLargeError, require_memory

from .box import Box
from .chain import SWEEPS_PER_LOOK
from .estimates import FEWEST_SWEEPS, Measurements
from .grid import grid_shape

MOST_SWEEPS = 10**15
_MOST_CHAINS = 256
_MOST_CELLS, _BYTES_PER_CELL = 100_000_000, 20
# Budgets count moves and not seconds, so that a seed gives the same result on any machine.
_DEFAULT_MOVES, _DEFAULT_SWEEPS = 2 * 10**9, 2_000_000
_FIRST_SWEEPS = 10_000


class Length(NamedTuple):
    """Run `first` sweeps, then half as many again each time until the goal is met or `most` are done."""

    first: int
    most: int
    precision: float | None  # None if the length is fixed

    @classmethod
    def checked(
        cls, n_sweeps: int | None, precision: float, max_sweeps: int | None, n_discs: int, done: int
    ) -> Self:
        """The length that a user asked for, after `done` sweeps. `n_discs` counts those of all the chains."""
        precision, least = require_positive("precision", precision), max(FEWEST_SWEEPS - done, 0)
        if n_sweeps is not None and max_sweeps is not None:
            raise ValueError("Give an exact number of sweeps or a largest number, not both.")
        most = max_sweeps if n_sweeps is None else n_sweeps
        if most is None:
            most = max(FEWEST_SWEEPS, min(_whole_looks(_DEFAULT_MOVES / n_discs), _DEFAULT_SWEEPS))
        most = require_count("The number of sweeps", most, least)
        if done + most > MOST_SWEEPS:
            raise ValueError(f"{done + most:,} sweeps are over the limit of {MOST_SWEEPS:.0e}.")
        return cls(min(most, _FIRST_SWEEPS), most, precision) if n_sweeps is None else cls(most, most, None)

    def is_met(self, measured: Measurements) -> bool:
        if self.precision is None:
            return True
        judged, pressure = measured.diagnosis, measured.estimate("pressure")
        # One chain never counts as converged, but it can be long enough.
        mixed = judged.converged if judged.n_chains > 1 else judged.ess.min() >= WORST_ESS
        return bool(mixed and pressure.error <= self.precision * pressure.value)

    def more(self, done: int, measured: Measurements) -> int:
        if done >= self.most or self.is_met(measured):
            return 0
        return min(_whole_looks(done / 2), self.most - done)


def require_room(box: Box, n_chains: int) -> None:
    n_cells = require_count("The number of chains", n_chains, most=_MOST_CHAINS) * math.prod(grid_shape(box))
    remedy = "use fewer chains, fewer discs or a higher packing."
    if n_cells > _MOST_CELLS:
        raise TooLargeError(f"The chains need {n_cells:,} cells, over the limit of {_MOST_CELLS:,}; {remedy}")
    require_memory(n_cells, f"Running {n_chains:,} such chains", remedy, _BYTES_PER_CELL)


def _whole_looks(n_sweeps: float) -> int:
    return math.ceil(n_sweeps / SWEEPS_PER_LOOK) * SWEEPS_PER_LOOK
