"""Readings that are logged several times each. They share one draw of the noise, so they count once."""

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats

_LONGEST_HOLD, _FEWEST_HOLDS = 64, 32
_MOST_EXAMINED = 20_000
# Within a hold, the readings move by less than this share of what they do between holds.
_MOST_MOVEMENT = 0.2
# A longer hold must be all but exact, or it is more likely a step of the signal under other noise.
_SHORT_HOLD, _MOST_LONG_MOVEMENT = 8, 0.02


def find_holds(y: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """Where in `y` each fresh reading begins, if there are repeats. `rows` number them among missing ones."""
    starts = _regular_holds(y, rows)
    starts = _irregular_holds(y) if starts is None else starts
    return None if starts is None or len(starts) < _FEWEST_HOLDS or _is_periodic(y[starts]) else starts


def _regular_holds(y: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """The signal may move on beneath the held noise, so the repeats need not be equal."""
    adjacent = np.diff(rows[:_MOST_EXAMINED]) == 1
    moves, ends = np.abs(np.diff(y[:_MOST_EXAMINED]))[adjacent], rows[1:_MOST_EXAMINED][adjacent]
    if np.count_nonzero(moves) < _FEWEST_HOLDS:
        return None
    moves = np.minimum(moves, np.quantile(moves[moves > 0], 0.99))
    for length in range(min(_LONGEST_HOLD, len(y) // _FEWEST_HOLDS), 1, -1):
        phases = ends % length
        means = np.bincount(phases, moves, length) / np.maximum(np.bincount(phases, minlength=length), 1)
        most = _MOST_MOVEMENT if length <= _SHORT_HOLD else _MOST_LONG_MOVEMENT
        if np.sort(means)[-2] < most * means.max():
            holds = (rows - means.argmax()) // length
            return np.flatnonzero(np.diff(holds, prepend=-2))
    return None


def _irregular_holds(y: Floats) -> NDArray[np.intp] | None:
    """Runs of equal readings, if there are more than coarse rounding, clipping or a clean ramp explain."""
    starts = np.flatnonzero(np.append(True, y[1:] != y[:-1]))
    fresh, lengths = y[starts], np.diff(starts, append=len(y))
    if len(starts) < _FEWEST_HOLDS or len(np.unique(fresh[lengths > 1])) < _FEWEST_HOLDS / 2:
        return None
    moves = np.diff(fresh)
    tied, recurring = np.mean(lengths > 1), np.mean(fresh[2:] == fresh[:-2])
    reverses = np.mean(np.sign(moves[1:]) != np.sign(moves[:-1]))
    is_held = tied > max(0.1, 4 * recurring) and reverses > 0.25 and np.median(lengths) <= _LONGEST_HOLD / 4
    return starts if is_held else None


def _is_periodic(fresh: Floats) -> bool:
    """A square wave is held too, but it is no noise."""
    head = fresh[:_MOST_EXAMINED]
    moves = [np.abs(head[lag:] - head[:-lag]).mean() for lag in range(1, _FEWEST_HOLDS // 2 + 1)]
    return bool(min(moves[1:]) < _MOST_MOVEMENT * moves[0])
