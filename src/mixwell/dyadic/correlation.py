"""The autocorrelation of the noise, from how its second differences grow with their lag: a variogram.

Independent noise gives a flat variogram, and correlated noise one that rises and levels off. A signal can
only add to it, and more at longer lags. So a model may lie below the variogram there, but never above it.
"""

import math
from functools import cache

import numpy as np

from mixwell.aliases import Floats

from .noise import difference_sd, difference_sizes

_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])
_FEWEST_LAGS, _READINGS_PER_LAG = 4, 24
# A rise of the log variogram from lag 1 to lag 2 must exceed this, and this many standard errors.
_LEAST_RISE, _LEAST_ERRORS = 0.2, 3.0
_RISE_PER_OUTLIER = 3.0
_RISE_ERROR = 2.4  # times the root of the length
# Noise must forget itself this many times over in the record, or it cannot be told from a signal.
_FEWEST_RANGES = 25
# In squared standard errors: what a lag that is left to the signal costs, and a model that is not AR(1).
_SIGNAL_COST, _MODEL_COST, _WORST_MISFIT = 1.5, 4.0, 25.0
_WANDERING = np.linspace(0.1, 1, 37)
_MOST_LAG = 1024


def rises(y: Floats, least_cut: float = 0.0) -> bool:
    """Whether neighbouring readings are more alike than independent noise would leave them."""
    if len(y) < _FEWEST_LAGS * _READINGS_PER_LAG:
        return False
    # Third differences ignore the signal's curvature. Noise is correlated in both halves; a signal seldom is.
    parts = np.array_split(y, 2)
    sds = np.array([[difference_sd(half, lag, least_cut, 3) for half in parts] for lag in (1, 2)])
    first, second = (sds / (sds.max() or 1)) ** 2
    least = max(_LEAST_RISE, _LEAST_ERRORS * _RISE_ERROR / math.sqrt(len(y)))
    # Where many jumps and peaks stand out, as many smaller ones are hidden in the noise and add to the rise.
    if sds[1].any():
        least += _RISE_PER_OUTLIER * np.mean(difference_sizes(y, 2, 3) > max(3 * sds[1].mean(), least_cut))
    return bool(
        second.sum() >= first.sum() * math.exp(least) and np.all(second >= first * math.exp(least / 3))
    )


def fit_autocorrelation(y: Floats, least_cut: float = 0.0) -> tuple[float, Floats] | None:
    """The noise's sd and its autocorrelation from lag 0, or None if no model of noise fits."""
    lags = _LAGS[: np.searchsorted(_LAGS, len(y) // _READINGS_PER_LAG, "right")]
    sds = np.array([difference_sd(y, lag, least_cut) for lag in lags])
    if not sds.all():
        return None
    models, costs = _models()
    costs = np.where(_FEWEST_RANGES * (2 * models.sum(axis=1) - 1) > len(y), np.inf, costs)
    shapes = np.log(1 - 4 / 3 * models[:, lags] + models[:, 2 * lags] / 3)
    # A signal that wanders under independent noise has a variogram too: a straight line.
    shapes = np.vstack([shapes, np.log1p(np.outer(_WANDERING, lags - 1))])
    costs = np.append(costs, np.zeros(len(_WANDERING)))
    excess = 2 * np.log(sds / sds[0]) - shapes
    log_variances = excess[:, :2].mean(axis=1)
    scores = (excess - log_variances[:, None]) / np.sqrt(2.0 * lags / len(y) + 0.02**2)
    misfits = np.where((scores > 0) & (lags > 3), np.minimum(scores**2, _SIGNAL_COST), scores**2)
    best = np.argmin(misfits.sum(axis=1) + costs)
    if best >= len(models) or misfits[best].max() > _WORST_MISFIT:
        return None
    return sds[0] * math.exp(log_variances[best] / 2), models[best]


@cache
def _models() -> tuple[Floats, Floats]:
    """Autocorrelations, (model, lag), and the cost of each. The first is independent noise."""
    lags = np.arange(_MOST_LAG)
    decays = (1 - np.geomspace(0.9, 0.005, 100))[:, None]
    simple = np.vstack([lags == 0, decays**lags])
    with_white = [np.maximum(share * decays[10:45] ** lags, lags == 0) for share in (0.9, 0.8, 0.65, 0.5)]
    twice_filtered = decays[:45] ** lags * (1 + lags * (1 - decays[:45] ** 2) / (1 + decays[:45] ** 2))
    moving_averages = np.maximum(1 - lags / np.arange(2, 33)[:, None], 0)
    models = np.vstack([simple, *with_white, twice_filtered, moving_averages])
    return models, np.where(np.arange(len(models)) < len(simple), 0.0, _MODEL_COST)


def level_variances(autocorrelation: Floats, n: int) -> Floats:
    """Of a Haar score at each level from width 2 up, and last of the scaled mean; 1 for independent noise."""
    lags = np.arange(len(autocorrelation))
    widths = 1 << np.arange(max((n - 1).bit_length(), 1) + 1)
    of_means = 2 * np.maximum(1 - lags / widths[:, None], 0) @ autocorrelation - 1
    return np.append(2 * of_means[:-1] - of_means[1:], of_means[-1])
