"""How a finite chain is given, and what it is: its states, classes and stationary laws."""

import math
import warnings
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from mixwell.chains import building, stationary, structure
from mixwell.chains.logs import normalised
from mixwell.chains.moves import Moves, from_log_matrix, from_matrix, square_matrix
from mixwell.chains.spectrum import Block
from mixwell.chains.states import PerState, States
from mixwell.memory import require_memory

Labels = Iterable[Hashable] | None


class Kernel:
    #: What was done to rows that missed 1 by rounding, in words; None if there were none.
    rescaling: str | None = None

    def __init__(self, P: Any, labels: Labels = None) -> None:
        matrix = square_matrix(P)
        self._states = States(matrix.shape[0], labels)
        self._moves, self.rescaling = from_matrix(matrix, self._states)
        if self.rescaling:
            warnings.warn(self.rescaling, stacklevel=2)

    @classmethod
    def _from_moves(cls, moves: Moves, states: States) -> Self:
        chain = cls.__new__(cls)
        chain._moves, chain._states = moves, states
        return chain

    @classmethod
    def from_log_probabilities(
        cls, log_P: Any, labels: Labels = None, log_stationary: PerState | None = None
    ) -> Self:
        """A chain whose probabilities may be too small for doubles.

        -inf means no move, as does an entry that a sparse matrix does not store. The diagonal is not read:
        a state holds with whatever probability is left. `log_stationary` need not be normalised. It is
        checked, and saves computing the law of a chain that is not reversible.

        Parameters
        ----------
        log_P : array_like or sparse matrix
            The logs of the transition probabilities.
        labels : iterable, optional
            A hashable name for each state. By default they are numbered from 0.
        log_stationary : array_like, mapping or callable, optional
            The log of the stationary law, if it is known.
        """
        matrix = square_matrix(log_P)
        states = States(matrix.shape[0], labels)
        chain = cls._from_moves(from_log_matrix(matrix, states), states)
        if log_stationary is not None:
            chain._adopt(states.values(log_stationary, "log_stationary"))
        return chain

    @classmethod
    def from_neighbours(
        cls, neighbours: building.Neighbours, start: Hashable, max_states: int = 2_000_000
    ) -> Self:
        """The chain on the states that can be reached from `start`, which is the first of them.

        `neighbours(state)` maps the next states to their probabilities, and what is left over holds. Or it
        lists them, and one is picked uniformly.

        Parameters
        ----------
        neighbours : callable
            From a state to a mapping or a list of the next states.
        start : hashable
            The first state.
        max_states : int, default 2000000
            More states than this raise `TooLargeError`.
        """
        return cls(*building.explore(neighbours, start, max_states))

    def metropolis(self, log_target: PerState) -> Self:
        """The Metropolis-Hastings chain that proposes with this one. `log_target` need not be normalised.

        Parameters
        ----------
        log_target : array_like, mapping or callable
            The log weight of each state.
        """
        log_weights = self._states.values(log_target, "log_target", may_be_minus_infinity=True)
        if log_weights.max() == -np.inf:
            raise ValueError("log_target is -inf everywhere; give some state a positive weight")
        return self._from_moves(building.metropolised(self._moves, log_weights), self._states)

    def _adopt(self, log_weights: np.ndarray) -> None:
        moves = self._moves
        if not self.is_irreducible():
            return  # each class has a law of its own, which is computed when it is needed
        is_reversible = stationary.in_detailed_balance(moves, log_weights, tolerance=1e-9)
        if not (is_reversible or stationary.in_global_balance(moves, log_weights, tolerance=1e-9)):
            raise ValueError("log_stationary is not stationary for this chain; correct it or leave it out")
        self._recurrent = Block(moves, np.zeros(moves.n), True, normalised(log_weights), is_reversible)

    def lazy(self, hold: float = 0.5) -> Self:
        """The chain that stays put with probability `hold`, and otherwise steps as this one does.

        Parameters
        ----------
        hold : float, default 0.5
            The probability of staying put.
        """
        if not 0 <= hold < 1:
            raise ValueError(f"hold must be at least 0 and below 1, not {hold}")
        chain = self._from_moves(self._moves.slowed(hold), self._states)
        chain.rescaling = self.rescaling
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
        """The position of a state in the vectors that this chain returns.

        Parameters
        ----------
        state : state
            A label, or a position.
        """
        return self._states.index(state)

    def matrix(self, sparse: bool = False) -> Any:
        """A copy of the transition matrix, as an array or in CSR form.

        Parameters
        ----------
        sparse : bool, default False
            Whether to return it in CSR form.
        """
        if sparse:
            return self._moves.matrix.copy()
        require_memory(self.n_states**2, f"a dense matrix of {self.n_states:,} states", "pass sparse=True")
        return self._moves.to_array()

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
        return self._period

    @cached_property
    def _period(self) -> int:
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

    def _require_cuts(self, request: str) -> None:
        self._require_irreducible(request)
        if self.n_states == 1:
            raise ValueError(f"{request} needs at least two states")

    # Stationary laws

    def _block(self, members: np.ndarray, is_closed: bool) -> Block:
        moves, leak = self._moves.within(members)
        return Block(moves, leak, is_closed, *stationary.log_stationary(moves))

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

    @cached_property
    def _log_laws_within_classes(self) -> np.ndarray:
        if len(self._classes.closed) == 1:
            return self.log_stationary()
        log_laws = np.full(self.n_states, -np.inf)
        for members in self._classes.closed:
            log_laws[members] = self._block(members, True).log_stationary if len(members) > 1 else 0
        return log_laws

    def stationary_laws(self) -> np.ndarray:
        """One law for each closed class, shape (class, state). Every stationary law is a mixture of them."""
        closed = self._classes.closed
        require_memory(
            len(closed) * self.n_states, f"a table of {len(closed):,} laws", "use closed_classes()"
        )
        laws = np.zeros((len(closed), self.n_states))
        for law, members in zip(laws, closed, strict=True):
            law[members] = np.exp(self._log_laws_within_classes[members])
        return laws
