"""Counts and coarsely rounded readings. Their noise comes in rare whole steps, which would pass for spikes.

So each block is judged against the noise variance of its own readings, as in the Haar-Fisz transform.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from mixwell.aliases import Floats

_FEWEST_MOVES = 6
# With fewer ties than this, the noise spans several steps and is as good as continuous.
_LEAST_TIES = 0.3
_LEAST_DISPERSION = 0.5
_WINDOW = 15
# The log dispersion of n Poisson counts has an sd near 2.2 / sqrt(n). This is three and a half of those.
_POISSON_REACH, _WIDEST_REACH = 7.7, 1.5
_CLEAR_LOSS = 15.0  # in deviance
_LARGEST_COUNT = 2.0**53
#: A move of more steps than this is a jump of the signal, and no flicker of a coarse sensor.
MOST_FLICKER = 2.0


class Discrete(NamedTuple):
    kind: Literal["counts", "binary", "rounded"]
    origin: float  # a level; for counts and events, that of none
    step: float
    variances: Floats  # for each reading, an estimate of the noise variance in steps; good only on average


def find_discrete(y: Floats) -> Discrete | None:
    found = _on_a_lattice(y)
    return as_counts(y) if (found is None or found.kind == "rounded") and _look_like_counts(y) else found


def could_be_counts(y: Floats) -> bool:
    return bool(y.min() >= 0 and (y == y.round()).all())


def as_counts(y: Floats) -> Discrete:
    """Their variance is a multiple of their mean: at least 1, unless the readings show that it is less."""
    step = 1.0 if could_be_counts(y) else float(y[y > 0].min())
    counts = y / step
    dispersion = _variance_over_mean(counts)[0] if len(y) >= _FEWEST_MOVES else 1.0
    if dispersion == 0 or _could_be_poisson(dispersion, len(y)):
        dispersion = max(dispersion, 1.0)
    return Discrete("counts", 0.0, step, dispersion * counts)


def _look_like_counts(y: Floats) -> bool:
    """A short record cannot prove that its variance follows its mean. But whole numbers that stop at 0, or whose
    variance is their mean, are seldom anything else. So they are counts unless a constant variance fits clearly better.
    """
    n_moves, n_pairs = np.count_nonzero(y[1:] != y[:-1]), np.count_nonzero(y[1:] + y[:-1])
    if not (
        could_be_counts(y) and 1 < y.max() < _LARGEST_COUNT and n_moves >= max(_FEWEST_MOVES, n_pairs / 2)
    ):
        return False
    dispersion, gain = _variance_over_mean(y)
    is_plausible = _could_be_poisson(dispersion, len(y)) or (y.min() == 0 and dispersion > 1)
    return is_plausible and gain > -_CLEAR_LOSS


def _could_be_poisson(dispersion: float, n: int) -> bool:
    return dispersion > 0 and abs(math.log(dispersion)) < min(_POISSON_REACH / math.sqrt(n), _WIDEST_REACH)


def _on_a_lattice(y: Floats) -> Discrete | None:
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
    dispersion, gain = _variance_over_mean(y, _LEAST_DISPERSION)
    return dispersion if dispersion and (np.mean(y == 0) > _LEAST_TIES or gain > 0.05 * len(y) + 20) else None


def _variance_over_mean(y: Floats, least: float = 0.0) -> tuple[float, float]:
    """That ratio, or 0 if it is mostly no more than `least`; and the deviance that it saves on a constant variance."""
    squares = np.diff(y, 2) ** 2 / 6
    window = np.ones(min(_WINDOW, len(y)))
    means = (np.convolve(y, window, "same") / np.convolve(np.ones(len(y)), window, "same"))[1:-1]
    # Each stretch has an equal say, so that one tall peak does not set it.
    edges = np.arange(0, max(len(squares) - _WINDOW + 1, 1), 4 * _WINDOW)
    totals = np.add.reduceat(y[1:-1], edges)
    ratios = np.add.reduceat(squares, edges)[totals > 0] / totals[totals > 0]
    if len(ratios) == 0 or np.median(ratios) <= least:
        return 0.0, 0.0
    dispersion = float(np.mean(np.minimum(ratios, 3 * np.median(ratios))))
    variances = dispersion * (means + 0.5 / _WINDOW)
    return dispersion, float(np.sum(np.log(squares.mean() / variances) + 1 - squares / variances))
