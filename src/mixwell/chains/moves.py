"""The one representation of a kernel: its moves between different states, and its holding probabilities.

Each move keeps its logarithm, so one too rare for a double still connects its states. The probability of
leaving a state is always the sum of its moves: one minus the diagonal would round to zero.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mixwell.chains.rounding import checked_row_sums
from mixwell.chains.states import States
from mixwell.memory import require_memory

# A holding probability found by subtraction is zero below this, or rounding would hide a period.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Moves:
    source: np.ndarray  # (move,) sorted by source, then by target
    target: np.ndarray  # (move,)
    probability: np.ndarray  # (move,) zero where it underflows
    log_probability: np.ndarray  # (move,) always finite
    hold: np.ndarray  # (state,) the diagonal

    @property
    def n(self) -> int:
        return len(self.hold)

    @cached_property
    def offsets(self) -> np.ndarray:
        """The moves from state x are offsets[x]:offsets[x + 1]."""
        offsets = np.searchsorted(self.source, np.arange(self.n + 1, dtype=self.source.dtype))
        return offsets.astype(self.target.dtype) if len(self.target) < 2**31 else offsets

    def as_sparse(self, values: np.ndarray) -> sparse.csr_array:
        """A matrix with one value per move."""
        return sparse.csr_array((values, self.target, self.offsets), shape=(self.n, self.n))

    def sum_from(self, values: np.ndarray) -> np.ndarray:
        """Add up one value per move, by the state that it leaves."""
        return self.as_sparse(values) @ np.ones(self.n)

    @cached_property
    def graph(self) -> sparse.csr_array:
        return self.as_sparse(np.ones(len(self.target)))

    @cached_property
    def leaving(self) -> np.ndarray:
        return self.sum_from(self.probability)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return self.as_sparse(self.probability) + sparse.diags_array(self.hold, format="csr")

    def to_array(self) -> np.ndarray:
        array = self.as_sparse(self.probability).toarray()
        np.fill_diagonal(array, self.hold)
        return array

    @property
    def is_dense(self) -> bool:
        """Whether dense products beat sparse ones."""
        return self.n <= 64 or len(self.target) > 0.2 * self.n**2

    @cached_property
    def reverse(self) -> np.ndarray | None:
        """The position of each move's reverse, or None if some move cannot be undone."""
        transposed = self.as_sparse(np.arange(len(self.target))).T.tocsr()
        paired = np.array_equal(transposed.indptr, self.offsets)
        return transposed.data if paired and np.array_equal(transposed.indices, self.target) else None

    def find(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The positions of the given moves, with -1 for those that do not exist."""
        if len(source) == 0:
            return np.zeros(0, dtype=int)
        return self.as_sparse(np.arange(1, len(self.target) + 1))[source, target] - 1

    def within(self, members: np.ndarray) -> tuple[Moves, np.ndarray]:
        """The kernel on sorted `members` that holds where it would leave them, and its probability of that."""
        if len(members) == self.n:
            return self, np.zeros(self.n)
        counts = self.offsets[members + 1] - self.offsets[members]
        source = np.repeat(np.arange(len(members)), counts)
        picked = np.arange(len(source)) + (self.offsets[members] - np.cumsum(counts) + counts)[source]
        target = np.searchsorted(members, self.target[picked]).clip(max=len(members) - 1)
        inside = members[target] == self.target[picked]
        leak = np.bincount(source[~inside], self.probability[picked[~inside]], len(members)).astype(float)
        kept = picked[inside]
        hold = self.hold[members] + leak
        moves = Moves(
            source[inside], target[inside], self.probability[kept], self.log_probability[kept], hold
        )
        return moves, leak

    def slowed(self, hold: float) -> Moves:
        """The kernel hold * I + (1 - hold) * P."""
        probability, log_probability = self.probability * (1 - hold), self.log_probability + np.log1p(-hold)
        return Moves(self.source, self.target, probability, log_probability, hold + (1 - hold) * self.hold)


def square_matrix(matrix: Any) -> Any:
    """A dense or CSR matrix of doubles with at least one state."""
    try:
        if np.iscomplexobj(matrix):
            raise TypeError
        matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix, dtype=float)
    except TypeError, ValueError:
        raise ValueError("a transition matrix must hold real numbers, in rows of equal length") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise ValueError(f"a transition matrix must be square and not empty, but has shape {matrix.shape}")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
    return matrix


def _entries(matrix: Any, absent: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and values of the off-diagonal entries other than `absent`, in row order."""
    n = matrix.shape[0]
    positions = np.arange(n, dtype=np.int32)
    if sparse.issparse(matrix):
        source = np.repeat(positions, np.diff(matrix.indptr))
        present = (matrix.data != absent) & (source != matrix.indices)
        return source[present], matrix.indices[present].astype(np.int32, copy=False), matrix.data[present]
    present = matrix != absent
    np.fill_diagonal(present, False)
    counts = np.count_nonzero(present, axis=1)
    require_memory(6 * counts.sum(), f"a chain with {counts.sum():,} moves", "merge some states")
    return np.repeat(positions, counts), np.broadcast_to(positions, (n, n))[present], matrix[present]


def from_matrix(matrix: Any, states: States) -> tuple[Moves, str | None]:
    """Check a `square_matrix` of probabilities, and rescale rows that miss 1 by rounding, with a remark."""
    stored = matrix.data if sparse.issparse(matrix) else matrix
    if stored.size and not (stored.min() >= -ROUNDING and stored.max() < np.inf):
        entries = sparse.coo_array(matrix)
        bad = np.argmin(np.isfinite(entries.data) & (entries.data >= -ROUNDING))
        raise ValueError(
            f"the entry from state {states.labels[entries.row[bad]]!r} to {states.labels[entries.col[bad]]!r}"
            f" is {entries.data[bad]}; every entry must be a probability between 0 and 1"
        )
    source, target, probability = _entries(matrix, absent=0.0)
    if (probability < 0).any():  # as 1 - 0.9 - 0.1 is
        source, target, probability = (array[probability > 0] for array in (source, target, probability))
    totals, remark = checked_row_sums(matrix, len(source), states)
    probability /= totals[source]
    hold = matrix.diagonal().clip(min=0) / totals
    return Moves(source, target, probability, np.log(probability), hold), remark


def from_log_matrix(log_matrix: Any, states: States) -> Moves:
    """Read a `square_matrix` of logarithms. A sparse one lists its moves, so a stored 0 is a certain move."""
    return from_logs(*_entries(log_matrix, absent=-np.inf), states)


def from_logs(source: np.ndarray, target: np.ndarray, log_probability: np.ndarray, states: States) -> Moves:
    """Sorted moves between different states. What is left of each row holds."""
    with np.errstate(over="ignore"):
        probability = np.exp(log_probability)
    leaving = np.bincount(source, probability, states.n)
    if not (leaving <= 1 + 1e-9).all():
        row = np.argmin(leaving <= 1 + 1e-9)
        raise ValueError(
            f"the moves from state {states.labels[row]!r} have total probability {leaving[row]:.6g}; give "
            "natural logarithms of probabilities that sum to at most 1, and -inf for no move"
        )
    return Moves(
        source, target, probability, log_probability, np.where(leaving < 1 - ROUNDING, 1 - leaving, 0.0)
    )
