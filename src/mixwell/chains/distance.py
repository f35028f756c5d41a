"""Distance from the stationary law: its curve over time, and the time at which it falls to a threshold."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixwell.chains.evolution import SCALE, Evolution, rescaled
from mixwell.chains.limits import MAX_TIME, MAX_WORK
from mixwell.memory import TooLargeError, require_memory

# Times below 2^40, about 1e12, are found exactly. One step changes the distance too little after that.
EXACT_BITS = 40
# Starts that step together: enough to share each pass over the moves, few enough to stay in cache.
BLOCK = 32

Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Mixing(NamedTuple):
    time: int | float
    slowest: int  # a start that takes this long


def total_variation(deviations: np.ndarray, stationary: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(deviations).sum(axis=0) / 2, 1.0)


def chi_square(deviations: np.ndarray, stationary: np.ndarray) -> np.ndarray:
    return (deviations * (deviations / stationary[:, None])).sum(axis=0)


def curve(
    evolution: Evolution, stationary: np.ndarray, law: np.ndarray | None, times: list[int], metric: Metric
) -> np.ndarray:
    """The distance at increasing `times`, from `law`, or from each time's worst state if it is None."""
    if law is None:
        evolution.require_squaring("the worst-start curve", "give a start")
    # Following the difference from the stationary law keeps the far tail clear of that law's rounding.
    deviations = (np.eye(evolution.n) if law is None else law[:, None]) - stationary[:, None]
    is_scattered = times[-1] > 4 * len(times)
    if law is not None and not evolution.prefers_stepping(times[-1], 1) and is_scattered:
        return metric(_centred(evolution.advance_to_each(deviations, times), stationary), stationary)
    distances = np.empty(len(times))
    for index, (before, time) in enumerate(zip([0, *times], times, strict=False)):
        deviations = _centred(evolution.advance(deviations, time - before), stationary)
        distances[index] = metric(deviations, stationary).max()
    return distances


def _centred(deviations: np.ndarray, stationary: np.ndarray) -> np.ndarray:
    deviations -= stationary[:, None] * deviations.sum(axis=0)
    return deviations


def mixing(evolution: Evolution, stationary: np.ndarray, law: np.ndarray | None, eps: float) -> Mixing:
    """The first time within `eps`, from `law` or from every state; infinite if it is beyond MAX_TIME."""
    threshold = eps * (1 + 1e-13)  # an exact tie counts as mixed, whichever way it was rounded
    can_square = evolution.can_square
    budget = 6 * evolution.squaring_cost if can_square else MAX_WORK
    max_steps = int(budget / evolution.step_cost(evolution.n if law is None else 1))
    if law is not None or not evolution.moves.is_dense:
        found = _by_stepping(evolution, stationary, law, threshold, max_steps)
        if found is not None:
            return found
    if not can_square:
        raise TooLargeError(
            f"the chain has not mixed after {max_steps:,} steps, the limit at its size; use sinclair_bounds"
        )
    return _by_squaring(evolution, stationary, law, threshold)


def _distances(laws: np.ndarray, stationary: np.ndarray) -> np.ndarray:
    return total_variation(laws - stationary[:, None], stationary)


def _by_stepping(
    evolution: Evolution, stationary: np.ndarray, law: np.ndarray | None, threshold: float, max_steps: int
) -> Mixing | None:
    found = Mixing(0, 0)
    for first in range(0, evolution.n if law is None else 1, BLOCK):
        laws = np.eye(evolution.n, min(BLOCK, evolution.n - first), -first) if law is None else law[:, None]
        for time in range(max_steps + 1):
            if time >= found.time:  # before that, this block cannot set the record
                distances = _distances(laws, stationary)
                if distances.max() <= threshold:
                    break
                found = Mixing(time + 1, first + int(distances.argmax()))
            laws = evolution.forward @ laws
        else:
            return None
    return found


def _by_squaring(
    evolution: Evolution, stationary: np.ndarray, law: np.ndarray | None, threshold: float
) -> Mixing:
    """Double the time until every start has mixed, then bisect. The distance from a start never grows."""
    scaled_stationary = SCALE * stationary[:, None]

    def unmixed(laws: np.ndarray) -> np.ndarray:
        deviations = laws - scaled_stationary
        return np.abs(deviations, out=deviations).sum(axis=0) > 2 * SCALE * threshold

    # `laws` are those at `time` from the `starts` that have not mixed by then. Few are left near the end.
    laws = SCALE * (np.eye(evolution.n) if law is None else law[:, None])
    time, starts = 0, np.flatnonzero(unmixed(laws))
    if len(starts) == 0:
        return Mixing(0, 0)
    powers: deque[tuple[int, np.ndarray]] = deque(maxlen=EXACT_BITS)
    for bit, power in enumerate(evolution.powers()):
        later = power if law is None else rescaled(power @ (SCALE * law[:, None]))
        still = np.flatnonzero(unmixed(later))
        if len(still) == 0:
            break
        if 2**bit > MAX_TIME:
            return Mixing(math.inf, int(still[0]))
        time, starts, laws = 2**bit, still, later
        powers.append((time, power))
        require_memory(4 * power.size, f"going on from {time:.3g} steps", "use sinclair_bounds")
    laws = laws[:, starts]
    for jump, power in list(powers)[-2::-1]:
        later = rescaled(power @ laws)
        if (still := unmixed(later)).any():
            time, starts, laws = time + jump, starts[still], later[:, still]
    slowest = starts[np.abs(laws - scaled_stationary).sum(axis=0).argmax()]
    return Mixing(time + 1 if time < 2**EXACT_BITS else float(time), int(slowest))
