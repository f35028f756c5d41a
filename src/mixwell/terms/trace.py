"""Keep draws of a vector that a kernel updates in place."""

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.arrays import Record, copy, record
from mixwell.compiling.calls import BoundCall
from mixwell.terms.base import KEEP, Step

_MOST_DRAWS, _MOST_CELLS = 256, 2**18


class Trace:
    def __init__(self, vector: Floats) -> None:
        n_draws = max(min(_MOST_DRAWS, _MOST_CELLS // (len(vector) + 1)), 1)
        self._buffer, self._count = np.zeros((n_draws, len(vector))), record(n_draws=0)
        self._kept: list[Floats] = []
        self.step = Step(KEEP, BoundCall(_append, vector, self._buffer, self._count))

    def make_room(self) -> None:
        self._kept.append(self._buffer[: self._count.n_draws].copy())
        self._count.n_draws = 0

    def take(self) -> Floats:
        """The draws since the last call, shape (draw, entry)."""
        self.make_room()
        kept, self._kept = np.concatenate(self._kept), []
        return kept


@callee
def _append(vector: Floats, buffer: Floats, count: Record) -> bool:
    if count.n_draws == len(buffer):
        return False
    copy(vector, buffer[count.n_draws])
    count.n_draws += 1
    return True
