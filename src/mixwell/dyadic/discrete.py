"""Counts and coarsely rounded readings. Their noise comes in rare whole steps, which would pass for spikes.

So each block is judged against the noise variance of its own readings, as in the Haar-Fisz transform.
"""

from typing import Literal, NamedTuple

import numpy as np

from mixwell.aliases import Floats

_FEWEST_MOVES = 6
# With fewer ties than this, the noise spans several steps and is as good as continuous.
_LEAST_TIES = 0.3
_LEAST_DISPERSION = 0.5
_WINDOW = 15
#: A move of more steps than this is a jump of the signal, and no flicker of a coarse sensor.
MOST_FLICKER = 2.0


class Discrete(NamedTuple):
    kind: Literal["counts", "binary", "rounded"]
    origin: float  # a level; for counts and events, that of none
    step: float
    variances: Floats  # for each reading, an estimate of the noise variance in steps; good only on average


def find_discrete(y: Floats) -> Discrete | None:
    moves = np.abs(np.diff(y))
    rounding = 8 * np.spacing(np.abs(y).max())
    if np.count_nonzero(moves > rounding) < _FEWEST_MOVES:
        return None
    step = float(moves[moves > rounding].min())
    if moves.max() / 1e6 > step:
        return None
    steps = moves / step
    # Printed to few digits, a converter's levels are not quite evenly spaced.
    if np.mean(np.abs(steps - steps.round()) > 0.1) > 0.01:
        return None
    squares = np.minimum(steps.round(), MOST_FLICKER) ** 2
    flicker = (np.append(squares, squares[-1]) + np.append(squares[0], squares)) / 4
    lowest = float(y.min())
    levels, has_levels = ((y - lowest) / step).round(), np.ptp(y) > 1.5 * step
    if lowest == 0 and not has_levels:
        return Discrete("binary", 0.0, step, flicker) if _flickers(y) else None
    # Counts may be in any unit, such as events a second, and sparse ones may stand on a baseline.
    is_candidate = has_levels and (lowest == 0 or np.mean(levels == 0) > _LEAST_TIES)
    if is_candidate and (dispersion := _dispersion(levels)) is not None:
        return Discrete("counts", lowest, step, dispersion * levels)
    is_coarse = np.mean(squares == 0) > _LEAST_TIES and np.mean(squares[squares > 0] == 1) > 0.5
    if not (is_coarse and (has_levels or _flickers(y))):
        return None
    return Discrete("rounded", lowest, step, flicker)


def _flickers(y: Floats) -> bool:
    """Whether two-valued readings have single blips, as a clean square wave has not."""
    moves = y[1:] != y[:-1]
    return bool(np.count_nonzero(moves[1:] & moves[:-1]) >= 0.05 * np.count_nonzero(moves))


def _dispersion(y: Floats) -> float | None:
    """The ratio of the variance to the mean, if the readings are counts: if their variance follows their mean."""
    if len(y) < 2 * _WINDOW:
        return None
    squares = np.diff(y, 2) ** 2 / 6
    means = np.convolve(y, np.ones(_WINDOW) / _WINDOW, "same")[1:-1]
    # Each stretch has an equal say, so that one tall peak does not set it.
    edges = np.arange(0, len(squares) - _WINDOW + 1, 4 * _WINDOW)
    totals = np.add.reduceat(y[1:-1], edges)
    ratios = np.add.reduceat(squares, edges)[totals > 0] / totals[totals > 0]
    if len(ratios) == 0 or np.median(ratios) < _LEAST_DISPERSION:
        return None
    dispersion = float(np.mean(np.minimum(ratios, 3 * np.median(ratios))))
    variances = dispersion * (means + 0.5 / _WINDOW)
    gain = np.sum(np.log(squares.mean() / variances) + 1 - squares / variances)
    return dispersion if np.mean(y == 0) > _LEAST_TIES or gain > 0.05 * len(y) + 20 else None
