"""The Green's function G = (I - P)^-1 of a chain that leaks, without a single subtraction.

As in the algorithm of Grassmann, Taksar and Heyman, a pivot is the sum of the ways out of a state. So
every entry of G has a small relative error, however close to singular I - P is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mixwell.chains.limits import MAX_TIME, beyond_doubles
from mixwell.chains.moves import Moves
from mixwell.interrupts import interruptibly
from mixwell.memory import TooLargeError, require_memory

# Sparse rounds stop at a core that is this small, or this full.
SMALL_CORE = 700
FULL_CORE = 0.02
# Past these, the moves are too entangled for elimination to finish in a minute or two.
MAX_CORE = 12_000
MAX_SPARSE_WORK = 1.5e9
MAX_FILL = 8
MIN_PROGRESS = 0.002
REMEDY = "merge states that behave alike, or estimate the answer with simulate()"


class Round(NamedTuple):
    """The removal of states with no moves between them."""

    removed: np.ndarray  # positions among the states that remain at this round
    kept: np.ndarray
    stay: np.ndarray  # (removed,) mean steps before leaving
    into: sparse.csr_array  # (kept, removed)
    out_of: sparse.csr_array  # (removed, kept)


@dataclass(frozen=True)
class Green:
    rounds: list[Round]
    core: np.ndarray  # G on the states left after the rounds

    def apply(self, vector: np.ndarray) -> np.ndarray:
        """G @ vector: the expected sum of `vector` along the path, until the chain leaks."""
        local = []
        for step in self.rounds:
            local.append(step.stay * vector[step.removed])
            vector = vector[step.kept] + step.into @ local[-1]
        solution = self.core @ vector
        for step in reversed(self.rounds):
            expanded = np.empty(len(step.kept) + len(step.removed))
            expanded[step.kept] = solution
            expanded[step.removed] = local.pop() + step.stay * (step.out_of @ solution)
            solution = expanded
        return solution

    def transposed(self) -> Green:
        return Green(
            [step._replace(into=step.out_of.T, out_of=step.into.T) for step in self.rounds], self.core.T
        )

    def conjugated(self, log_scale: np.ndarray) -> Green:
        """S G S^-1 for S = diag(exp(log_scale)), which itself may be far outside the range of doubles."""
        rounds = []
        for step in self.rounds:
            removed, log_scale = log_scale[step.removed], log_scale[step.kept]
            into, out_of = _scaled(step.into, log_scale, removed), _scaled(step.out_of, removed, log_scale)
            rounds.append(step._replace(into=into, out_of=out_of))
        with np.errstate(divide="ignore"):
            return Green(rounds, np.exp(np.log(self.core) + log_scale[:, None] - log_scale))


def _scaled(matrix: sparse.csr_array, log_rows: np.ndarray, log_columns: np.ndarray) -> sparse.csr_array:
    entries = matrix.tocoo(copy=True)
    with np.errstate(divide="ignore"):
        entries.data = np.exp(np.log(entries.data) + log_rows[entries.row] - log_columns[entries.col])
    return entries.tocsr()


def green_function(moves: Moves, leak: np.ndarray) -> Green:
    """G for `moves`, stopped from each state with probability `leak`. Every state must lead to a leak."""
    matrix, rounds, work = moves.as_sparse(moves.probability), [], 0
    most_entries = max(MAX_FILL * matrix.nnz, 2e7)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        while len(leak) > SMALL_CORE and matrix.nnz < FULL_CORE * len(leak) ** 2:
            removed, fill = _cheap_independent_states(matrix)
            work += matrix.nnz + fill
            if work > MAX_SPARSE_WORK or matrix.nnz + fill > most_entries or removed.mean() < MIN_PROGRESS:
                break
            step, matrix, leak = _remove(matrix, leak, removed)
            rounds.append(step)
        n = len(leak)
        require_memory(4 * n**2, f"eliminating {n:,} entangled states", REMEDY)
        if n > MAX_CORE:
            raise TooLargeError(f"{n:,} states are too entangled to eliminate (limit {MAX_CORE:,}); {REMEDY}")
        green = Green(rounds, interruptibly(n**3, _dense_green, matrix.toarray(), leak))
        if not green.apply(np.ones(moves.n)).max() < MAX_TIME:
            raise beyond_doubles()
    return green


def _cheap_independent_states(matrix: sparse.csr_array) -> tuple[np.ndarray, float]:
    """The states whose removal adds fewer moves than any neighbour's, and how many they add at most."""
    n = matrix.shape[0]
    counts = np.diff(matrix.indptr)
    fill = counts * np.bincount(matrix.indices, minlength=n)
    # Near ties are broken at random, since an ordered line would otherwise lose two states a round.
    priority = (fill + 1) * np.random.default_rng(n).uniform(1, 2, n)
    source = np.repeat(np.arange(n, dtype=matrix.indices.dtype), counts)
    removed = priority <= 4 * np.median(priority)
    removed[np.where(priority[source] > priority[matrix.indices], source, matrix.indices)] = False
    return removed, float(fill[removed].sum())


def _remove(
    matrix: sparse.csr_array, leak: np.ndarray, mask: np.ndarray
) -> tuple[Round, sparse.csr_array, np.ndarray]:
    """Watch the chain only outside `mask`."""
    removed, kept = np.flatnonzero(mask), np.flatnonzero(~mask)
    from_kept, out_of = matrix[kept], matrix[removed][:, kept]
    into = from_kept[:, removed]
    stay = 1 / (out_of.sum(axis=1) + leak[removed])
    watched = from_kept[:, kept] + into @ (sparse.diags_array(stay) @ out_of)
    watched.data[watched.indices == np.repeat(np.arange(len(kept)), np.diff(watched.indptr))] = 0
    watched.eliminate_zeros()
    return Round(removed, kept, stay, into, out_of), watched, leak[kept] + into @ (stay * leak[removed])


def _dense_green(matrix: np.ndarray, leak: np.ndarray) -> np.ndarray:
    """Halve the states recursively, so that the work is all in matrix products. The diagonal is not read."""
    if len(leak) <= 1:
        return np.diag(1 / leak)
    first, second = slice(len(leak) // 2), slice(len(leak) // 2, None)
    across, back = matrix[first, second], matrix[second, first]
    within_first = _dense_green(matrix[first, first], leak[first] + across.sum(axis=1))
    arrival, visits = within_first @ across, back @ within_first
    green = np.empty_like(matrix)
    green[second, second] = _dense_green(
        matrix[second, second] + back @ arrival, leak[second] + visits @ leak[first]
    )
    green[first, second] = arrival @ green[second, second]
    green[second, first] = green[second, second] @ visits
    green[first, first] = within_first + green[first, second] @ visits
    return green
