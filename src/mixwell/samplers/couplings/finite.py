"""Couple a finite chain with itself, so that at each step the two copies meet with the greatest probability."""

from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.chains.chain import FIRST, MarkovChain
from mixwell.chains.states import Start, States
from mixwell.compiling import entry_point, kernel
from mixwell.samplers.couplings.lagged import Integrate, LaggedCoupling


class Rows(NamedTuple):
    """A transition matrix in CSR form, each row's targets in order."""

    offsets: NDArray[np.int64]
    targets: NDArray[np.int64]
    probabilities: Floats


class CoupledChain(LaggedCoupling):
    """Pairs of copies of a `MarkovChain`, each started from `start`: a state or a law.

    The function to estimate is a vector, a mapping from states, or a function of the state.

    Parameters
    ----------
    chain : MarkovChain
        An aperiodic chain with one closed class.
    start : state or law
        Where the chain begins.
    """

    def __init__(self, chain: MarkovChain, start: Start = FIRST) -> None:
        if not isinstance(chain, MarkovChain):
            raise ValueError(
                "chain must be a MarkovChain. For a matrix P, pass mixwell.chains.MarkovChain(P)."
            )
        if (n_closed := len(chain.closed_classes())) > 1:
            raise ValueError(
                f"The chain has {n_closed:,} closed classes, so no single target. Couple one of them."
            )
        if chain.period() > 1:
            raise ValueError(
                f"The chain has period {chain.period()}, so it never converges. Use chain.lazy()."
            )
        self.chain = chain
        matrix = chain.matrix(sparse=True).sorted_indices()
        self._rows = Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        law = chain.law(0, start)
        self._starts = np.flatnonzero(law)
        self._start_thresholds = np.cumsum(law[self._starts])[:-1]

    def _start(self, rng: np.random.Generator) -> int:
        return int(self._starts[self._start_thresholds.searchsorted(rng.random())])

    def _advance(
        self, leader: int, follower: int, is_coupled: bool, n_steps: int, rng: np.random.Generator
    ) -> tuple[int, int, np.ndarray, bool]:
        paths = np.empty((2, n_steps), np.int64)
        leader, follower, n_taken = _walk_pair(self._rows, leader, follower, is_coupled, rng, paths)
        return leader, follower, paths[:, :n_taken], is_coupled and leader == follower

    def _integrator(self, f: Any) -> Integrate:
        labels = self.chain.labels
        if f is None and not all(isinstance(label, Real) for label in labels):
            raise ValueError(
                "The states are not numbers, so they have no mean. Give a function f of the state."
            )
        return partial(_weighted_sum, States(len(labels), labels).values(labels if f is None else f, "f"))


def _weighted_sum(values: Floats, positions: np.ndarray, weights: Floats) -> float:
    return float(weights @ values[positions])


@entry_point
def _walk_pair(
    rows: Rows, x: int, y: int, is_coupled: bool, rng: np.random.Generator, paths: NDArray[np.int64]
) -> tuple[int, int, int]:
    for t in range(paths.shape[1]):
        if is_coupled and x == y:
            return x, y, t
        paths[0, t], paths[1, t] = x, y
        mark = rng.random()
        shared, overlap = _scan(rows, x, y if is_coupled else x, mark, np.bool_(True))
        if not is_coupled:
            x = shared
        elif mark < overlap:
            x = y = shared
        else:
            # Independent remainders: with a common mark, two walkers on a ring would keep their distance.
            other_mark, apart = rng.random() * (1 - overlap), np.bool_(False)
            x, y = _scan(rows, x, y, mark - overlap, apart)[0], _scan(rows, y, x, other_mark, apart)[0]
    return x, y, paths.shape[1]


@kernel
def _scan(rows: Rows, x: int, y: int, mark: float, in_overlap: np.bool_) -> tuple[int, float]:
    """Sum the part of row x that row y shares, or the rest, until it passes `mark`. Return where, and the sum."""
    state, total = x, 0.0
    other, others_end = rows.offsets[y], rows.offsets[y + 1]
    for move in range(rows.offsets[x], rows.offsets[x + 1]):
        target, shared = rows.targets[move], 0.0
        while other < others_end and rows.targets[other] < target:
            other += 1
        if other < others_end and rows.targets[other] == target:
            shared = min(rows.probabilities[move], rows.probabilities[other])
        probability = shared if in_overlap else rows.probabilities[move] - shared
        if probability > 0:
            state, total = target, total + probability
            if total > mark:
                break
    return state, total
