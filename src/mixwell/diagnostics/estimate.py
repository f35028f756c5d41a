"""A number that a sampler has measured."""

import math
from typing import NamedTuple


class Estimate(NamedTuple):
    """A value and its Monte Carlo standard error."""

    value: float
    error: float

    def __str__(self) -> str:
        decimals = max(0, 1 - math.floor(math.log10(self.error))) if 1e-12 < self.error < math.inf else 6
        return f"{self.value:.{decimals}f} +/- {self.error:.{decimals}f}"
