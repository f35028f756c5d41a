"""Student-t noise, as normal noise with a gamma precision in each row.

The one parameter is the degrees of freedom less 1, whose prior is Gamma(2, rate 0.1).
"""

import math

from numpy.random import Generator

from mixwell.compiling import callee, inlined
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.families.rows import aim_normal, draw_noise, noise_precision, repeats_of
from mixwell.forest.problem import Outcome

_PRIOR_SHAPE, _PRIOR_RATE = 2.0, 0.1


@callee
def update_student(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest, scales = ensemble.first, ensemble.scales
    precision, proposed = noise_precision(ensemble), stepped(scales[2], len(outcome.y), rng)
    n_observations = log_ratio = 0.0
    for row in range(len(outcome.y)):
        square = precision * (float(forest.residual[row]) / forest.precision[row]) ** 2
        log_ratio += repeats_of(outcome, row) * (_log_tail(square, proposed) - _log_tail(square, scales[2]))
        n_observations += repeats_of(outcome, row)
    if accepts(log_ratio + _log_rest(proposed, n_observations) - _log_rest(scales[2], n_observations), rng):
        scales[2] = proposed
    freedom, sum_of_squares = 1 + scales[2], 0.0
    for row in range(len(outcome.y)):
        square = (float(forest.residual[row]) / forest.precision[row]) ** 2
        latent = (
            2
            * rng.standard_gamma(repeats_of(outcome, row) * (freedom + 1) / 2)
            / (freedom + precision * square)
        )
        aim_normal(forest, row, outcome.y[row], latent)
        sum_of_squares += latent * square
    forest.status.noise_precision = draw_noise(outcome, ensemble, n_observations, sum_of_squares, rng)


@inlined
def _log_tail(square: float, excess: float) -> float:
    return -(excess / 2 + 1) * math.log(1 + square / (excess + 1))


@inlined
def _log_rest(excess: float, n_observations: float) -> float:
    """The densities' normalising constants, and the prior of the parameter's log."""
    constant = math.lgamma(excess / 2 + 1) - math.lgamma((excess + 1) / 2) - math.log(excess + 1) / 2
    return n_observations * constant + _PRIOR_SHAPE * math.log(excess) - _PRIOR_RATE * excess
