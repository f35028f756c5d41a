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


def estimate_noise(y: NDArray[np.float64]) -> tuple[float, float]:
    """The standard deviation and its degrees of freedom.

    It is the root mean square of the differences within three standard deviations, which leaves out jumps.
    The usual median would be coarse, or zero, on counts and rounded readings.
    """
    if len(y) < 3:
        raise ValueError(
            "the noise cannot be estimated from fewer than 3 values; give its standard deviation"
        )
    sizes = np.sort(np.abs(np.diff(y, 2))) / math.sqrt(6)
    degrees_of_freedom = max(_EFFICIENCY * len(sizes), 1.0)
    # Differences that are rounding error count as ties, which say nothing about where to start.
    rounding = 8 * np.spacing(np.median(np.abs(y)))
    n_ties = int(np.searchsorted(sizes, rounding, "right"))
    if n_ties == len(sizes):
        return 0.0, degrees_of_freedom
    unit = sizes[(n_ties + len(sizes)) // 2]
    sd, n_inside = unit / _NORMAL.inv_cdf(0.75), 0
    while (n_within := int(np.searchsorted(sizes, _CUT * sd, "right"))) != n_inside:
        n_inside = n_within
        inside = sizes[:n_inside] / unit
        sd = unit * math.sqrt(inside @ inside / n_inside / _VARIANCE_INSIDE_CUT)
    return float(sd) if sd > rounding else 0.0, degrees_of_freedom
