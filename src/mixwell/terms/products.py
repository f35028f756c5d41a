"""For Metropolis steps where terms multiply: weigh a change in the log of each row's product, and make it."""

import math

import numpy as np

from mixwell.compiling import inlined, kernel, summing
from mixwell.compiling.exponentials import exp32
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.terms.scales import HalfCauchy, unlimited

# Where the data separate, a half-Cauchy prior would carry a product out of single precision's range.
MOST_LOG_SD = 3.0
_WIDEST = np.float32(math.exp(30))


@inlined
def capped(scale: float) -> HalfCauchy:
    """The prior on the sd of some coefficients."""
    return HalfCauchy(scale, unlimited(scale).least, MOST_LOG_SD)


@summing
def log_likelihood_gain(predictor: Predictor, change: Singles, multiple: float) -> float:
    """From adding `multiple * change`. It is minus infinity if that takes a row's product too far from 1."""
    gain, n_wild, factor = 0.0, np.float32(0), np.float32(multiple)
    for row in range(len(change)):
        step, old, rate = factor * change[row], predictor.residual[row], predictor.target[row]
        new = old * exp32(step)
        gain += np.float64(predictor.precision[row] * step - (new - old))
        n_wild += np.float32(((new > old) & (new > rate * _WIDEST)) | ((new < old) & (new * _WIDEST < rate)))
    return -math.inf if n_wild else predictor.noise_precision[0] * gain


@kernel
def multiply(predictor: Predictor, change: Singles, multiple: float) -> None:
    factor, residual = np.float32(multiple), predictor.residual
    for row in range(len(change)):
        residual[row] *= exp32(factor * change[row])
