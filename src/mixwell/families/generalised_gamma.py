"""Prentice's generalised gamma distribution, scaled to a mean of 1.

Its log is a constant plus `sigma * log(q**2 * G) / q`, where G is gamma with shape `q**-2`. That is the gamma
distribution at `q = sigma`, the Weibull at 1 and the lognormal towards 0. Below 0 its tail is a power.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from mixwell.aliases import Floats
from mixwell.compiling import inlined, kernel
from mixwell.compiling.randomness import accepts
from mixwell.families.noise import Noise

_LEAST_Q = 0.01  # in size. Nearer to the lognormal, the density would lose its digits.
_LEAST_PRODUCT = -0.5  # of sigma and q, so that the variance is finite
_Q_SD = 2.0
_ROUNDS, _STEP, _LEAP_SHARE = 3, 2.0, 0.1


def draw(sigma: Floats, q: Floats, noise: Noise) -> Floats:
    return np.exp(_locations(sigma, q)) * (q**2 * noise.gamma(q**-2)) ** (sigma / q)


def log_density(ratios: Floats, sigma: Floats, q: Floats) -> Floats:
    shape, scores = q**-2, q / sigma * (np.log(ratios) - _locations(sigma, q))
    constant = np.log(abs(q) / sigma) + shape * np.log(shape) - gammaln(shape)
    return constant + shape * (scores - np.exp(scores.clip(max=300))) - np.log(ratios)


def _locations(sigma: Floats, q: Floats) -> Floats:
    return gammaln(q**-2) - gammaln(q**-2 + sigma / q) - sigma / q * np.log(q**2)


@kernel
def move(log_ratios: Floats, weights: Floats, sigma: Floats, q: Floats, rng: Generator) -> None:
    """Metropolis steps for each parameter in turn. Their priors are a standard exponential and a normal."""
    old = _log_posterior(log_ratios, weights, sigma[0], q[0])
    for turn in range(2 * _ROUNDS):
        # Mostly of the size that the rows call for, and at times large enough to cross the prior.
        width = 1.0 if rng.random() < _LEAP_SHARE else _STEP / math.sqrt(len(weights))
        step = width * rng.standard_normal()
        new_sigma, new_q = (sigma[0], q[0] + 2 * step) if turn % 2 else (sigma[0] * math.exp(step), q[0])
        new = _log_posterior(log_ratios, weights, new_sigma, new_q)
        if accepts(new - old, rng):
            sigma[0], q[0], old = new_sigma, new_q, new


@inlined
def _log_posterior(log_ratios: Floats, weights: Floats, sigma: float, q: float) -> float:
    """Of q and the log of sigma."""
    if abs(q) < _LEAST_Q or sigma * q < _LEAST_PRODUCT:
        return -math.inf
    shape, total, n_observations = q**-2, 0.0, 0.0
    location = math.lgamma(shape) - math.lgamma(shape + sigma / q) + sigma / q * math.log(shape)
    for row in range(len(weights)):
        if weights[row]:
            score = q / sigma * (log_ratios[row] - location)
            total, n_observations = (
                total + weights[row] * (score - math.exp(score)),
                n_observations + weights[row],
            )
    constant = math.log(abs(q) / sigma) + shape * math.log(shape) - math.lgamma(shape)
    return shape * total + n_observations * constant + math.log(sigma) - sigma - (q / _Q_SD) ** 2 / 2
