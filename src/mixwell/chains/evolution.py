"""Laws after any number of steps, by stepping or by repeated squaring, whichever costs less.

Laws are columns here. Sums of non-negative terms keep rare moves accurate, and rescaling the columns
after each squaring stops rounding from compounding, so 1e33 steps are as exact as ten.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from mixwell.chains.limits import CALL_OVERHEAD, MAX_WORK
from mixwell.chains.moves import Moves
from mixwell.interrupts import interruptibly
from mixwell.memory import TooLargeError, fits_in_memory, require_memory

# Powers are stored times SCALE with entries below 1 / SCALE dropped, so that their products are never
# subnormal numbers, on which a matrix product runs many times slower.
SCALE = 2.0**500
# A multiply-add in a dense matrix product is about this much cheaper than one in a sparse product.
DENSE_SPEEDUP = 25
# Dense matrices that squaring and bisection hold at once, for a chain that mixes in a few hundred steps.
WORKING_MATRICES = 12


def rescaled(laws: np.ndarray) -> np.ndarray:
    """Make each column sum to SCALE, in place."""
    laws *= SCALE / laws.sum(axis=0)
    laws[laws < 1 / SCALE] = 0
    return laws


class Evolution:
    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        self.n = moves.n

    @cached_property
    def forward(self) -> Any:
        """The transpose of P, which takes a law one step on."""
        return self.moves.to_array().T if self.moves.is_dense else self.moves.matrix.T.tocsr()

    def step_cost(self, n_laws: int) -> float:
        if self.moves.is_dense:
            return self.n**2 * max(n_laws / DENSE_SPEEDUP, 0.3) + CALL_OVERHEAD
        return (len(self.moves.target) + 4 * self.n) * n_laws + CALL_OVERHEAD

    @property
    def squaring_cost(self) -> float:
        return self.n**3 / DENSE_SPEEDUP + 5 * self.n**2 + CALL_OVERHEAD

    @property
    def can_square(self) -> bool:
        return fits_in_memory(WORKING_MATRICES * self.n**2)

    def require_squaring(self, request: str, remedy: str) -> None:
        require_memory(WORKING_MATRICES * self.n**2, f"{request} of a chain of {self.n:,} states", remedy)

    def powers(self) -> Iterator[np.ndarray]:
        """SCALE times the transposes of P, P^2, P^4, ..."""
        power = rescaled(self.moves.to_array().T)
        while True:
            yield power
            power = rescaled(interruptibly(self.n**3, np.matmul, power, power))

    def prefers_stepping(self, n_steps: int, n_laws: int) -> bool:
        work = n_steps * self.step_cost(n_laws)
        if self.can_square:
            return work <= 2 * n_steps.bit_length() * self.squaring_cost
        if work > MAX_WORK:
            raise TooLargeError(
                f"{n_steps:.3g} steps of a chain of {self.n:,} states are too many to take one by one, and "
                f"squaring its matrix needs {8e-9 * WORKING_MATRICES * self.n**2:,.1f} GB; ask for at most "
                f"{int(MAX_WORK / self.step_cost(n_laws)):,} steps"
            )
        return True

    def advance(self, laws: np.ndarray, n_steps: int) -> np.ndarray:
        """Take the columns of `laws`, which may be signed, `n_steps` on."""
        if n_steps <= 1 or self.prefers_stepping(n_steps, laws.shape[1]):
            for _ in range(n_steps):
                laws = self.forward @ laws
            return laws
        for bit, power in enumerate(islice(self.powers(), n_steps.bit_length())):
            if n_steps >> bit & 1:
                laws = power @ laws / SCALE
        return laws

    def advance_to_each(self, law: np.ndarray, times: list[int]) -> np.ndarray:
        """One column for each time, sharing the squarings between them."""
        require_memory(3 * self.n * len(times), f"a curve of {len(times):,} points", "ask for fewer times")
        laws = np.repeat(law, len(times), axis=1)
        for bit, power in enumerate(islice(self.powers(), max(times).bit_length())):
            due = np.array([time >> bit & 1 for time in times], dtype=bool)
            laws[:, due] = power @ laws[:, due] / SCALE
        return laws
