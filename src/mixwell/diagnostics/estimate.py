"""A number that a sampler has measured."""

import math
from typing import Any, NamedTuple

import numpy as np

from mixwell.aliases import Floats


class Estimate(NamedTuple):
    """A quantity that a sampler has estimated.

    Attributes
    ----------
    value : float
        The estimate.
    error : float
        Its Monte Carlo standard error.
    """

    value: float
    error: float

    def __str__(self) -> str:
        if np.ndim(self.value):
            return "\n".join(map(str, map(Estimate, np.ravel(self.value), np.ravel(self.error), strict=True)))
        if 0 < self.error <= 1e-12 and abs(self.value) < 1e-6:
            return f"{self.value:.6g} +/- {self.error:.2g}"
        decimals = max(0, 1 - math.floor(math.log10(self.error))) if 1e-12 < self.error < math.inf else 6
        return f"{self.value:.{decimals}f} +/- {self.error:.{decimals}f}"


def standard_error(replicates: Floats, axis: int = 0) -> Any:
    """Of the mean of independent replicates."""
    return replicates.std(axis, ddof=1) / math.sqrt(replicates.shape[axis])


def student_reach(level: float, degrees_of_freedom: float) -> float:
    """Half the width of Student's interval, in standard errors."""
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(degrees_of_freedom, (1 + level) / 2))
