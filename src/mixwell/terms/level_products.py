"""Move a category's effects and their prior sd, where terms multiply.

Given all else, a level's effect u has the log likelihood `events * u - exposure * exp(u)`.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.compiling.algebra import dot
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.state import Predictor
from mixwell.forest.table import BIN
from mixwell.terms.products import capped
from mixwell.terms.scales import draw_centred, log_prior

_NEWTON_STEPS = 3
_LOGISTIC_SCALE = 0.6  # in sds of the Laplace approximation


@callee
def move_levels(
    predictor: Predictor,
    bins: NDArray[BIN],
    effects: Floats,
    sd: Floats,
    scale: float,
    sums: Floats,
    rng: Generator,
) -> None:
    n_levels, power, prior = len(effects), predictor.noise_precision[0], capped(scale)
    events, exposures, drawn = sums[0, :n_levels], sums[1, :n_levels], sums[2, :n_levels]
    for level in range(n_levels):
        events[level] = exposures[level] = 0.0
    for row in range(len(bins)):
        events[bins[row]] += predictor.precision[row]
        exposures[bins[row]] += predictor.residual[row]
    for level in range(n_levels):
        events[level] *= power
        exposures[level] *= power * math.exp(-effects[level])
        drawn[level] = draw_log_factor(effects[level], events[level], exposures[level], sd[0], rng)

    sd[0] = draw_centred(sd[0], prior, float(n_levels), dot(drawn, drawn), rng)
    factor = stepped(1.0, n_levels, rng)
    log_ratio = log_prior(sd[0] * factor, prior) - log_prior(sd[0], prior)
    for level in range(n_levels):
        log_ratio += _gain(drawn[level], factor * drawn[level], events[level], exposures[level])
    factor = factor if accepts(log_ratio, rng) else 1.0
    sd[0] *= factor
    for level in range(n_levels):
        new = np.float32(factor * drawn[level])
        drawn[level], effects[level] = new - effects[level], new
    multiply_levels(predictor, bins, drawn, exposures)


@inlined
def draw_log_factor(old: float, events: float, exposure: float, sd: float, rng: Generator) -> float:
    """A Metropolis step under a normal prior, from a logistic law about the mode, whose tails are the heavier."""
    precision = sd**-2
    mode = math.log((events + precision) / (exposure + precision))
    for _ in range(_NEWTON_STEPS):
        expected = exposure * math.exp(mode)
        mode += (events - expected - precision * mode) / (expected + precision)
    width = _LOGISTIC_SCALE / math.sqrt(expected + precision)
    share = rng.random()
    new, distance = mode + width * math.log(share / (1 - share)), abs(old - mode) / width
    log_ratio = _gain(old, new, events, exposure) - precision * (new**2 - old**2) / 2
    log_ratio -= distance + math.log(share * (1 - share) * (1 + math.exp(-distance)) ** 2)
    return new if accepts(log_ratio, rng) else old


@inlined
def _gain(old: float, new: float, events: float, exposure: float) -> float:
    return events * (new - old) - exposure * (math.exp(new) - math.exp(old))


@callee
def multiply_levels(predictor: Predictor, bins: NDArray[BIN], effects: Floats, scratch: Floats) -> None:
    for level in range(len(effects)):
        scratch[level] = math.exp(effects[level])
    for row in range(len(bins)):
        predictor.residual[row] *= scratch[bins[row]]
