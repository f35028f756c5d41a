"""Exact pointwise quantiles of the signal: at each point, a mixture of one normal law for each leaf depth."""

import math

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, kernel

_NEGLIGIBLE = 1e-17
_TAIL_SDS = 9.0
_TOLERANCE_SDS = 1e-9


def lower_quantiles(
    coefficient_means: NDArray[np.float64], split_probabilities: NDArray[np.float64], probability: float
) -> NDArray[np.float64]:
    """A quantile for each of the finest cells, given coefficients of variance 1. All shapes (2^depth,)."""
    quantiles = np.empty_like(coefficient_means)
    weights, means, sds = np.empty((3, len(quantiles).bit_length()))
    _fill_quantiles(coefficient_means, split_probabilities, probability, weights, means, sds, quantiles)
    return quantiles


@entry_point
def _fill_quantiles(
    coefficient_means: NDArray[np.float64],
    split_probabilities: NDArray[np.float64],
    probability: float,
    weights: NDArray[np.float64],
    means: NDArray[np.float64],
    sds: NDArray[np.float64],
    quantiles: NDArray[np.float64],
) -> None:
    n_cells, cell = len(quantiles), 0
    while cell < n_cells:
        node, width, reach, mean, size = 1, n_cells, 1.0, coefficient_means[0], 0
        while True:
            split = split_probabilities[node] if width > 1 else 0.0
            weights[size], means[size], sds[size] = reach * (1 - split), mean, math.sqrt(n_cells / width)
            reach *= split
            size += 1
            if reach < _NEGLIGIBLE:
                break
            width //= 2
            goes_right = (cell // width) % 2
            mean += (1 - 2 * goes_right) * sds[size - 1] * coefficient_means[node]
            node = 2 * node + goes_right
        # Every cell under a node that all but never splits has the same law.
        quantiles[cell : cell + width] = _mixture_quantile(weights, means, sds, size, probability)
        cell += width


@kernel
def _mixture_quantile(
    weights: NDArray[np.float64],
    means: NDArray[np.float64],
    sds: NDArray[np.float64],
    size: int,
    probability: float,
) -> float:
    low, high = math.inf, -math.inf
    for k in range(size):
        if weights[k] > _NEGLIGIBLE:
            low = min(low, means[k] - _TAIL_SDS * sds[k])
            high = max(high, means[k] + _TAIL_SDS * sds[k])
    middle = (low + high) / 2
    while high - low > _TOLERANCE_SDS * sds[size - 1] and low < middle < high:
        below = 0.0
        for k in range(size):
            if weights[k] > _NEGLIGIBLE:
                below += weights[k] * math.erfc((means[k] - middle) / (sds[k] * math.sqrt(2.0))) / 2
        if below < probability:
            low = middle
        else:
            high = middle
        middle = (low + high) / 2
    return middle
