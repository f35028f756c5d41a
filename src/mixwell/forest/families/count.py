"""Negative binomial counts: a Poisson whose rate is gamma, with shape r and mean `by_row` times the trees.

Given the rates, the likelihood is of gamma form both in the mean and in its reciprocal. The first lets the
trees move freely where the mean is below r, and the second where it is above. `by_group` lists the distinct
counts and their repeats. The one parameter is r, and the prior of `r**-0.5` is a standard exponential.
"""

import math

from numpy.random import Generator

from mixwell.compiling import callee, inlined
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.families.rows import aim_gamma, product_at, repeats_of
from mixwell.forest.problem import Outcome
from mixwell.forest.state import Forest


@callee
def update_by_mean(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest, size = ensemble.first, _draw_size(outcome, ensemble, False, rng)
    for row in range(len(outcome.y)):
        repeats, y = repeats_of(outcome, row), outcome.y[row]
        latent = rng.standard_gamma(repeats * (size + y)) / (size + _mean(outcome, forest, row, False))
        aim_gamma(forest, row, repeats * y, latent * outcome.by_row[row])
    forest.status.noise_precision = 1.0


@callee
def update_by_reciprocal(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest, size = ensemble.first, _draw_size(outcome, ensemble, True, rng)
    for row in range(len(outcome.y)):
        repeats, y = repeats_of(outcome, row), outcome.y[row]
        latent = rng.standard_gamma(repeats * (size + y)) / (1 + size / _mean(outcome, forest, row, True))
        aim_gamma(forest, row, repeats * size, latent * size / outcome.by_row[row])
    forest.status.noise_precision = 1.0


@inlined
def _mean(outcome: Outcome, forest: Forest, row: int, is_reciprocal: bool) -> float:
    product = product_at(forest, row)
    return outcome.by_row[row] * (1 / product if is_reciprocal else product)


@inlined
def _draw_size(outcome: Outcome, ensemble: Ensemble, is_reciprocal: bool, rng: Generator) -> float:
    """A Metropolis step for r, with the rates integrated out."""
    old = ensemble.scales[2]
    new = stepped(old, len(outcome.y), rng)
    log_ratio = _log_rest(outcome, new) - _log_rest(outcome, old)
    for row in range(len(outcome.y)):
        mean, y = _mean(outcome, ensemble.first, row, is_reciprocal), outcome.y[row]
        change = (y + old) * math.log(1 + mean / old) - (y + new) * math.log(1 + mean / new)
        log_ratio += repeats_of(outcome, row) * change
    if accepts(log_ratio, rng):
        ensemble.scales[2] = new
    return ensemble.scales[2]


@inlined
def _log_rest(outcome: Outcome, size: float) -> float:
    """The terms that do not involve the mean, and the prior of log r."""
    total, log_gamma, log_size = -(size**-0.5) - math.log(size) / 2, math.lgamma(size), math.log(size)
    for place in range(outcome.by_group.shape[1]):
        count, repeats = outcome.by_group[0, place], outcome.by_group[1, place]
        total += repeats * (math.lgamma(count + size) - log_gamma - count * log_size)
    return total
