"""What every family is told about the response."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.scales import ScalePrior

NO_LIKELIHOOD, GAUSSIAN, PROBIT = range(3)


class Outcome(NamedTuple):
    family: int
    y: NDArray[np.float32]  # (row,): centred and scaled, or -1 and 1 for two classes
    repeats: NDArray[np.float64]  # (row,), or empty when each row counts once
    noise: ScalePrior
    offset: float  # added to the forest, where `y` cannot be centred
