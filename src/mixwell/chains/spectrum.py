"""Eigenvalues and eigenfunctions of one communicating class.

Everything works on the Laplacian I - P conjugated by the root of the stationary law. That is symmetric
for a reversible chain, and close to normal for most others. Its eigenvalues are called rates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from mixwell.chains.elimination import green_function
from mixwell.chains.limits import CALL_OVERHEAD, MAX_WORK
from mixwell.chains.moves import Moves
from mixwell.interrupts import interruptibly
from mixwell.memory import TooLargeError, require_memory

# Up to this many states, finding every eigenvalue takes under a second.
ALWAYS_DENSE = 1000


def require_whole_spectrum(n: int) -> None:
    require_memory(4 * n**2, f"the whole spectrum of {n:,} states", "use spectral_gap()")


@dataclass(frozen=True, eq=False)
class Block:
    """The diagonal block of P on a communicating class. The blocks' eigenvalues are those of P."""

    moves: Moves  # within the class
    leak: np.ndarray  # (state,) probability of leaving the class
    is_closed: bool
    log_stationary: np.ndarray  # of `moves`
    is_reversible: bool

    @property
    def n(self) -> int:
        return self.moves.n

    @property
    def is_small(self) -> bool:
        return self.n <= ALWAYS_DENSE or self.moves.is_dense

    @cached_property
    def root(self) -> np.ndarray:
        """The unit vector of rate 0, on either side, if the class is closed."""
        return np.exp(self.log_stationary / 2)

    @cached_property
    def fastest_rate(self) -> float:
        """The scale of the Laplacian, to which the rounding of its eigenvalues is relative."""
        return float((self.moves.leaving + self.leak).max())

    @cached_property
    def laplacian(self) -> sparse.csr_array:
        moves = self.moves
        if self.is_reversible:
            log_entries = (moves.log_probability + moves.log_probability[moves.reverse]) / 2
        else:
            half = self.log_stationary / 2
            log_entries = moves.log_probability + half[moves.source] - half[moves.target]
        return sparse.diags_array(moves.leaving + self.leak, format="csr") - moves.as_sparse(
            np.exp(log_entries)
        )

    def shifted(self, shift: float) -> sparse.csr_array:
        """shift * I - laplacian, whose leading eigenvectors are those of the small rates."""
        return shift * sparse.eye_array(self.n, format="csr") - self.laplacian

    def dense_laplacian(self) -> np.ndarray:
        require_whole_spectrum(self.n)
        return self.laplacian.toarray()

    @cached_property
    def rates(self) -> np.ndarray:
        """All of them, by increasing real part."""
        solve: Any = np.linalg.eigvalsh if self.is_reversible else np.linalg.eigvals
        return np.sort(interruptibly(10 * self.n**3, solve, self.dense_laplacian()))

    @property
    def max_products(self) -> int:
        """How many products with the Laplacian an iterative method may take."""
        return min(100_000, int(MAX_WORK / (len(self.moves.target) + 10 * self.n + CALL_OVERHEAD)))

    def without_root(self, vector: np.ndarray) -> np.ndarray:
        return vector - self.root * (self.root @ vector) if self.is_closed else vector

    @cached_property
    def inverse(self) -> tuple[LinearOperator, float]:
        """An operator and a time whose product inverts the Laplacian away from `root`.

        Its largest eigenvalues give the smallest rates with a small relative error.
        """
        others = np.arange(self.n)
        moves, leak = self.moves, self.leak
        if self.is_closed:
            # Stopping at the most probable state loses the fewest digits to the projections.
            others = np.delete(others, self.log_stationary.argmax())
            moves, leak = moves.within(others)
        green = green_function(moves, leak)
        longest = float(green.apply(np.ones(moves.n)).max())
        green = green.conjugated(self.log_stationary[others] / 2)

        def apply(vector: np.ndarray) -> np.ndarray:
            result = np.zeros(self.n)
            result[others] = green.apply(self.without_root(vector.ravel())[others]) / longest
            return self.without_root(result)

        return LinearOperator((self.n, self.n), apply, dtype=float), longest

    def extreme_pairs(
        self, operator: Any, k: int, which: str, tolerance: float = 1e-10, max_products: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """ARPACK's eigenpairs, with a fixed start and a bound on its work."""
        solve = eigsh if self.is_reversible else eigs
        start = np.random.default_rng(0).standard_normal(self.n)
        n_vectors = min(self.n, max(2 * k + 1, 30))
        require_memory(3 * self.n * n_vectors, f"{k} eigenvectors of {self.n:,} states", "ask for fewer")
        restarts = max((max_products or self.max_products // 5) // (n_vectors - k), 3)
        try:
            return solve(operator, k, which=which, v0=start, ncv=n_vectors, tol=tolerance, maxiter=restarts)
        except ArpackError:
            raise self.unresolved() from None

    def unresolved(self) -> TooLargeError:
        return TooLargeError(
            f"the leading eigenvalues of these {self.n:,} states lie too close together to resolve at this "
            "size; merge states that behave alike, or use tv_curve"
        )
