"""The noise level of a signal, from its second differences, which ignore levels and slopes."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_CUT = 3.0
_NORMAL = NormalDist()
_VARIANCE_INSIDE_CUT = 1 - 2 * _CUT * _NORMAL.pdf(_CUT) / (2 * _NORMAL.cdf(_CUT) - 1)
# Overlapping differences are worth 18/35 of independent ones, and the cut loses a little more.
_EFFICIENCY = 0.45


def estimate_noise(y: NDArray[np.float64], least_cut: float = 0.0) -> tuple[float, float]:
    """The standard deviation of independent noise, and its degrees of freedom."""
    if len(y) < 3:
        raise ValueError(
            "the noise cannot be estimated from fewer than 3 values; give its standard deviation"
        )
    return difference_sd(y, 1, least_cut), max(_EFFICIENCY * (len(y) - 2), 1.0)


def difference_sizes(y: NDArray[np.float64], lag: int, order: int) -> NDArray[np.float64]:
    """Scaled so that independent noise keeps its variance."""
    for _ in range(order):
        y = y[lag:] - y[:-lag]
    return np.abs(y) / math.sqrt(math.comb(2 * order, order))


def difference_sd(y: NDArray[np.float64], lag: int, least_cut: float = 0.0, order: int = 2) -> float:
    """The root mean square of the differences at a lag.

    It leaves out those beyond three standard deviations and `least_cut`, which are jumps. The usual median
    would be coarse, or zero, on counts and rounded readings.
    """
    sizes = np.sort(difference_sizes(y, lag, order))
    # Differences that are rounding error count as ties, which say nothing about where to start.
    rounding = 8 * np.spacing(np.median(np.abs(y)))
    n_ties = int(np.searchsorted(sizes, rounding, "right"))
    if n_ties == len(sizes):
        return 0.0
    unit = sizes[(n_ties + len(sizes)) // 2]
    sd, n_inside = unit / _NORMAL.inv_cdf(0.75), 0
    while (n_within := int(np.searchsorted(sizes, max(_CUT * sd, least_cut), "right"))) != n_inside:
        if n_within <= n_ties:
            return 0.0
        n_inside = n_within
        inside = sizes[:n_inside] / unit
        sd = unit * math.sqrt(inside @ inside / n_inside / _VARIANCE_INSIDE_CUT)
    return float(sd) if sd > rounding else 0.0
