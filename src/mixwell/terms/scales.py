"""Learn the prior sd of some normal coefficients, under a half-Cauchy prior.

Two steps are interwoven. The centred one holds the coefficients, and moves well when the data determine them. The
non-centred one rescales them with their sd, and moves well when the data do not.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from mixwell.compiling import inlined, kernel
from mixwell.compiling.randomness import accepts

_LEAST_SHARE = 1e-6


class HalfCauchy(NamedTuple):
    """Cut off outside its limits."""

    scale: float
    least: float
    most: float


@inlined
def unlimited(scale: float) -> HalfCauchy:
    """But for a lower limit that keeps single precision from underflowing."""
    return HalfCauchy(scale, _LEAST_SHARE * scale, math.inf)


@inlined
def log_prior(sd: float, prior: HalfCauchy) -> float:
    """Of the sd's log."""
    return (
        math.log(sd) - math.log1p((sd / prior.scale) ** 2) if prior.least <= sd <= prior.most else -math.inf
    )


@kernel
def draw_centred(
    sd: float, prior: HalfCauchy, n_values: float, sum_of_squares: float, rng: Generator
) -> float:
    """Through the half-Cauchy's form as a mixture of inverse gammas."""
    rate = rng.standard_exponential() / (prior.scale**-2 + sd**-2)
    drawn = math.sqrt((rate + sum_of_squares / 2) / rng.standard_gamma((n_values + 1) / 2))
    return drawn if prior.least <= drawn <= prior.most else sd


@kernel
def draw_stretch(sd: float, prior: HalfCauchy, gradient: float, curvature: float, rng: Generator) -> float:
    """The factor c by which to multiply the sd and its coefficients.

    That changes the log likelihood by `(c - 1) * gradient - (c - 1)**2 * curvature / 2`.
    """
    factor = 1.0
    for _ in range(3):
        step = 2 / math.sqrt(1 + curvature * factor**2)
        proposed = factor * math.exp(step * rng.standard_normal())
        back = 2 / math.sqrt(1 + curvature * proposed**2)
        log_ratio = math.log(step / back) + math.log(proposed / factor) ** 2 * (step**-2 - back**-2) / 2
        log_ratio += (proposed - factor) * (gradient - (proposed + factor - 2) * curvature / 2)
        if accepts(log_ratio + log_prior(sd * proposed, prior) - log_prior(sd * factor, prior), rng):
            factor = proposed
    return factor
