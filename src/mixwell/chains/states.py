"""Naming states: from a user's labels to positions, and back."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixwell.io.words import listing, require_distinct

# A state, a vector of probabilities, or a mapping from states to probabilities.
type Start = Any
# One number per state: a vector, a mapping from states, or a function of the state.
type PerState = ArrayLike | Mapping[Any, float] | Callable[[Any], float]


class Default(Enum):
    FIRST_STATE = "the first state"


class States:
    """A state is named by its label, or by its position unless some label is itself an integer."""

    def __init__(self, n: int, labels: Iterable[Hashable] | None) -> None:
        self.n = n
        self.labels: Any = range(n)
        self._positions: dict[Hashable, int] = {}
        if labels is not None:
            self.labels = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
            if len(self.labels) != n:
                raise ValueError(f"there are {n} states but {len(self.labels)} labels; give one for each")
            try:
                self._positions = {label: position for position, label in enumerate(self.labels)}
            except TypeError:
                raise ValueError("labels must be hashable, such as strings, numbers or tuples") from None
            if len(self._positions) < n:
                require_distinct(self.labels, "states")
        self._by_position = not any(isinstance(label, Integral) for label in self._positions)

    def index(self, state: Any) -> int:
        if state is Default.FIRST_STATE:
            return 0
        if self._is_label(state):
            return self._positions[state]
        if self._by_position and isinstance(state, int | np.integer) and 0 <= state < self.n:
            return int(state)
        examples = listing(self.labels, 5, repr)
        raise ValueError(f"{state!r} is not a state of this chain; its states are {examples}")

    def _is_label(self, state: Any) -> bool:
        try:
            return state in self._positions
        except TypeError:
            return False

    def named(self, positions: np.ndarray) -> list[Any]:
        return [self.labels[position] for position in positions.tolist()]

    def as_array(self, positions: np.ndarray) -> np.ndarray:
        """The labels at `positions`: integers if they all are, and otherwise objects."""
        if not self._positions:
            return positions
        is_integer = all(isinstance(label, int) and abs(label) < 2**63 for label in self.labels)
        return np.fromiter(self.labels, np.int64 if is_integer else object)[positions]

    def mask(self, states: Any) -> np.ndarray:
        """Membership of one state, of a collection of states, or as given by a boolean vector."""
        if self._is_label(states) or isinstance(states, str) or not isinstance(states, Iterable):
            states = [states]
        members = states if isinstance(states, np.ndarray) else list(states)
        if len(members) == self.n and all(isinstance(member, bool | np.bool_) for member in members):
            mask = np.array(members)
        else:
            mask = np.zeros(self.n, dtype=bool)
            mask[[self.index(member) for member in members]] = True
        if not mask.any():
            raise ValueError("the set of states is empty; name at least one")
        return mask

    def values(self, values: PerState, name: str, may_be_minus_infinity: bool = False) -> np.ndarray:
        """One finite number per state."""
        if isinstance(values, Mapping):
            values = [values.get(label, np.nan) for label in self.labels]
        elif callable(values):
            values = [values(label) for label in self.labels]
        vector = np.array(values, dtype=float)
        if vector.shape != (self.n,):
            raise ValueError(f"{name} has shape {vector.shape}; give one number for each of {self.n} states")
        is_allowed = vector < np.inf if may_be_minus_infinity else np.isfinite(vector)
        if not is_allowed.all():
            state = self.labels[is_allowed.argmin()]
            raise ValueError(f"{name} is missing or infinite at state {state!r}; give finite numbers")
        return vector

    def law(self, start: Start) -> np.ndarray:
        law = np.zeros(self.n)
        if isinstance(start, Mapping):
            law[[self.index(state) for state in start]] = list(start.values())
        elif isinstance(start, list) or (hasattr(start, "__array__") and np.ndim(start) > 0):
            law = self.values(start, "start")
        else:
            law[self.index(start)] = 1.0
        if not (law.min() >= 0 and abs(law.sum() - 1) <= 1e-4):
            raise ValueError("start must be a state, or non-negative probabilities that sum to 1")
        return law / law.sum()
