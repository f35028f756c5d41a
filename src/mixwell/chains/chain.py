"""A finite Markov chain, and the exact questions that can be put to it."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mixwell.chains import distance, gaps, stationary, structure
from mixwell.chains.checks import check_eps, listed_times, whole_steps
from mixwell.chains.evolution import Evolution
from mixwell.chains.limits import beyond_doubles, require_memory
from mixwell.chains.logs import normalised
from mixwell.chains.moves import Moves, from_log_matrix, from_matrix, square_matrix
from mixwell.chains.spectrum import Block
from mixwell.chains.states import Default, Start, States

Labels = Iterable[Hashable] | None
FIRST = Default.FIRST_STATE


class MarkovChain:
    """The chain that moves from state x to y with probability P[x, y]. P is dense or `scipy.sparse`."""

    def __init__(self, P: Any, labels: Labels = None) -> None:
        matrix = square_matrix(P)
        self._states = States(matrix.shape[0], labels)
        self._moves = from_matrix(matrix, self._states)

    @classmethod
    def _from_moves(cls, moves: Moves, states: States) -> Self:
        chain = cls.__new__(cls)
        chain._moves, chain._states = moves, states
        return chain

    @classmethod
    def from_log_probabilities(
        cls, log_P: Any, labels: Labels = None, log_stationary: ArrayLike | None = None
    ) -> Self:
        """A chain whose probabilities may be too small for doubles.

        -inf means no move, as does an entry that a sparse matrix does not store. The diagonal is not read:
        a state holds with whatever probability is left. `log_stationary` need not be normalised. It is
        checked, and saves computing the law of a chain that is not reversible.
        """
        matrix = square_matrix(log_P)
        states = States(matrix.shape[0], labels)
        chain = cls._from_moves(from_log_matrix(matrix, states), states)
        if log_stationary is not None:
            chain._adopt(states.values(log_stationary, "log_stationary"))
        return chain

    def _adopt(self, log_weights: np.ndarray) -> None:
        moves = self._moves
        is_reversible = stationary.in_detailed_balance(moves, log_weights, tolerance=1e-9)
        if not is_reversible:
            self._require_irreducible("giving log_stationary")
            if not stationary.in_global_balance(moves, log_weights, tolerance=1e-9):
                raise ValueError(
                    "log_stationary is not stationary for this chain; correct it or leave it out"
                )
        if self.is_irreducible():
            self._recurrent = Block(moves, np.zeros(moves.n), True, normalised(log_weights), is_reversible)

    def lazy(self, hold: float = 0.5) -> Self:
        """The chain that stays put with probability `hold`, and otherwise steps as this one does."""
        if not 0 <= hold < 1:
            raise ValueError(f"hold must be at least 0 and below 1, not {hold}")
        chain = self._from_moves(self._moves.slowed(hold), self._states)
        if "_recurrent" in vars(self) and self.is_irreducible():
            known = self._recurrent
            chain._recurrent = Block(
                chain._moves, known.leak, True, known.log_stationary, known.is_reversible
            )
        return chain

    def __repr__(self) -> str:
        return f"<MarkovChain: {self.n_states:,} states, {len(self._moves.target):,} moves between them>"

    @property
    def n_states(self) -> int:
        return self._states.n

    @property
    def labels(self) -> Sequence[Any]:
        return self._states.labels

    def index(self, state: Any) -> int:
        """The position of a state in the vectors that this chain returns."""
        return self._states.index(state)

    def matrix(self, sparse: bool = False) -> Any:
        """A copy of the transition matrix, as an array or in CSR form."""
        if sparse:
            return self._moves.matrix.copy()
        require_memory(self.n_states**2, f"a dense matrix of {self.n_states:,} states", "pass sparse=True")
        return self._moves.matrix.toarray()

    # Structure

    @cached_property
    def _classes(self) -> structure.Classes:
        return structure.communicating_classes(self._moves)

    def classes(self) -> list[list[Any]]:
        """The states of each communicating class."""
        return [self._states.named(members) for members in self._classes.members]

    def closed_classes(self) -> list[list[Any]]:
        """The classes that cannot be left. All other states are transient."""
        return [self._states.named(members) for members in self._classes.closed]

    def is_irreducible(self) -> bool:
        return len(self._classes.members) == 1

    def period(self) -> int:
        """The period; with several closed classes, the least common multiple of theirs."""
        large = (members for members in self._classes.closed if len(members) > 1)
        return math.lcm(*(structure.period(self._moves.within(members)[0]) for members in large))

    def is_reversible(self) -> bool:
        """Whether detailed balance holds for a law that is positive on every state."""
        if self.is_irreducible():
            return self._recurrent.is_reversible
        return bool(self._classes.is_closed.all()) and all(
            self._block(members, True).is_reversible for members in self._classes.members if len(members) > 2
        )

    def _require_irreducible(self, request: str) -> None:
        if not self.is_irreducible():
            raise ValueError(
                f"{request} needs every state to lead to every other, but this chain has "
                f"{len(self._classes.members):,} communicating classes; see classes()"
            )

    # Stationary laws

    def _block(self, members: np.ndarray, is_closed: bool) -> Block:
        return gaps.make_block(*self._moves.within(members), is_closed)

    @cached_property
    def _recurrent(self) -> Block:
        if len(self._classes.closed) > 1:
            raise ValueError(
                f"the chain has {len(self._classes.closed):,} closed classes, so its stationary law is not "
                "unique; see stationary_laws()"
            )
        return self._block(self._classes.closed[0], True)

    def log_stationary(self) -> np.ndarray:
        """The logarithm of the unique stationary law, finite even where the law underflows."""
        log_law = np.full(self.n_states, -np.inf)
        log_law[self._classes.closed[0]] = self._recurrent.log_stationary
        return log_law

    def stationary(self) -> np.ndarray:
        """The stationary law, if there is only one."""
        return np.exp(self.log_stationary())

    def stationary_laws(self) -> np.ndarray:
        """One law for each closed class, shape (class, state). Every stationary law is a mixture of them."""
        closed = self._classes.closed
        require_memory(
            len(closed) * self.n_states, f"a table of {len(closed):,} laws", "use closed_classes()"
        )
        laws = np.zeros((len(closed), self.n_states))
        for law, members in zip(laws, closed, strict=True):
            law[members] = np.exp(self._block(members, True).log_stationary)
        return laws

    # Spectrum

    @cached_property
    def _recurrent_gap(self) -> float:
        return gaps.gap(self._recurrent) if self._recurrent.n > 1 else math.inf

    @cached_property
    def _transient_gap(self) -> float:
        transient = [self._classes.members[index] for index in np.flatnonzero(~self._classes.is_closed)]
        found = min(
            (
                gaps.gap(self._block(members, False)) if len(members) > 1 else self._moves.leaving[members[0]]
                for members in transient
            ),
            default=math.inf,
        )
        if found == 0:
            raise beyond_doubles()
        return float(found)

    def spectral_gap(self) -> float:
        """One minus the second largest eigenvalue, or its real part. Tiny gaps keep their digits."""
        if len(self._classes.closed) > 1:
            return 0.0
        return min(self._recurrent_gap, self._transient_gap) if self.n_states > 1 else 1.0

    def absolute_gap(self) -> float:
        """One minus the second largest modulus of an eigenvalue. This is the gap that governs convergence."""
        return self._absolute_gap

    @cached_property
    def _absolute_gap(self) -> float:
        if len(self._classes.closed) > 1 or self.period() > 1:
            return 0.0
        recurrent = gaps.absolute_gap(self._recurrent, self._recurrent_gap) if self._recurrent.n > 1 else 1.0
        return min(recurrent, self._transient_gap)

    # Convergence

    @cached_property
    def _evolution(self) -> Evolution:
        return Evolution(self._moves)

    def law(self, steps: int, start: Start = FIRST) -> np.ndarray:
        """The law after `steps` steps from a state or from another law."""
        law = self._evolution.advance(self._states.law(start)[:, None], whole_steps(steps))[:, 0]
        return law / law.sum()

    def tv_curve(self, steps: int | Iterable[int], start: Start = FIRST) -> np.ndarray:
        """Total-variation distance from the stationary law at times 0, 1, ..., `steps`, or at listed times.

        `start` is a state or a law. With None, each value is that of the worst state for its time.
        """
        return self._curve(steps, start, distance.total_variation)

    def chi_square_curve(self, steps: int | Iterable[int], start: Start = FIRST) -> np.ndarray:
        """Like `tv_curve`, for the sum of (law - stationary)^2 / stationary, which is at least 4 TV^2."""
        self._require_irreducible("the chi-square distance")
        if self.stationary().min() < 1e-300:
            raise ValueError("stationary probabilities below 1e-300 make chi-square overflow; use tv_curve")
        return self._curve(steps, start, distance.chi_square)

    def _curve(self, steps: int | Iterable[int], start: Start, metric: distance.Metric) -> np.ndarray:
        law = None if start is None else self._states.law(start)
        asked = listed_times(steps)
        times = sorted({0, *asked})
        found = dict(
            zip(times, distance.curve(self._evolution, self.stationary(), law, times, metric), strict=True)
        )
        return np.array([found[time] for time in asked])

    def mixing_time(self, eps: float = 0.25, start: Start = None) -> int | float:
        """The first time at which total variation is at most `eps`, from the worst state or from `start`.

        It is an exact integer up to about 1e12, a float above, and infinite if the chain never mixes.
        """
        return self._mixing(eps, start).time

    def slowest_start(self, eps: float = 0.25) -> Any:
        """A state from which the chain takes its whole `mixing_time(eps)`."""
        return self.labels[self._mixing(eps, None).slowest]

    @cached_property
    def _worst_mixing(self) -> dict[float, distance.Mixing]:
        return {}

    def _mixing(self, eps: float, start: Start) -> distance.Mixing:
        check_eps(eps)
        if start is None and eps in self._worst_mixing:
            return self._worst_mixing[eps]
        law = None if start is None else self._states.law(start)
        closed, period = self._classes.closed, self.period()
        is_in_one_phase = law is None or law[closed[0]].max() == 1
        if len(closed) > 1 or (is_in_one_phase and eps < 1 - 1 / period):
            return distance.Mixing(math.inf, int(closed[0][0]))
        if law is None:
            self._evolution.require_squaring(
                "the worst-start mixing time", "give a start, or use spectral_bounds"
            )
        found = distance.mixing(self._evolution, self.stationary(), law, eps)
        if found.time == math.inf and period == 1:
            raise beyond_doubles()
        if law is None:
            self._worst_mixing[eps] = found
        return found
