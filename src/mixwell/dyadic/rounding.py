"""Undo a coarse sensor. Unless the noise spans a step, the mean of rounded readings is not the signal.

A reading is round(signal + normal noise), in steps. Its mean rises with the signal, by a curve that depends on
the noise's sd. That sd is uncertain, so the answer is averaged over its posterior.
"""

import numpy as np

from mixwell.aliases import Floats

_SDS = np.geomspace(0.02, 0.8, 40)
_OFFSETS = np.linspace(-0.5, 0.5, 201)
_EDGES = np.arange(-4, 4) + 0.5
_MOST_EXAMINED = 20_000
_N_NODES, _N_SDS = 9, 5


def unrounded(readings: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The signal's mean and variance, from those of the readings' expectation. All are in steps."""
    from scipy.special import ndtr, ndtri  # slow to import

    # For each sd and each offset of the signal from a level: the probability of reading above each edge.
    above = ndtr((_OFFSETS[:, None] - _EDGES) / _SDS[:, None, None])
    # The slight tilt keeps a curve rising where rounding has flattened it.
    curves = above.sum(axis=2) - len(_EDGES) / 2 + 1e-9 * _OFFSETS

    def signal(expectation: Floats, which: int) -> Floats:
        level = expectation.round()
        return level + np.interp(expectation - level, curves[which], _OFFSETS)

    some = slice(None, None, -(-len(readings) // _MOST_EXAMINED))
    log_likelihoods = np.empty(len(_SDS))
    for which, sd in enumerate(_SDS):
        distances = np.abs(readings[some] - signal(mean[some], which))
        probabilities = ndtr((0.5 - distances) / sd) - ndtr((-0.5 - distances) / sd)
        log_likelihoods[which] = np.log(probabilities + 1e-4).sum()  # a misplaced jump is no evidence
    weights = np.cumsum(np.exp(log_likelihoods - log_likelihoods.max()) * _SDS)
    sds = np.searchsorted(weights, weights[-1] * (np.arange(_N_SDS) + 0.5) / _N_SDS)

    nodes = ndtri((np.arange(_N_NODES) + 0.5) / _N_NODES)
    first, second, sd = np.zeros_like(mean), np.zeros_like(mean), np.sqrt(variance) / nodes.std()
    for which, count in zip(*np.unique(sds, return_counts=True), strict=True):
        for node in nodes:
            shift = signal(mean + node * sd, which) - mean
            first += shift * (count / (_N_SDS * _N_NODES))
            second += shift**2 * (count / (_N_SDS * _N_NODES))
    return mean + first, np.maximum(second - first**2, variance)
