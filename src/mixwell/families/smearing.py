"""From a fit to a target's log back to the target's mean, without assuming that the noise is normal.

With noise of sd s on the log scale, the mean is `smearing * exp(predictor + variance_share * s**2 / 2)`. Both numbers
are 1 for normal noise. They come from each draw's residuals, as in Duan's smearing, so that the draw's means add up
to the targets. A Bayesian bootstrap of the rows gives them their uncertainty.
"""

import math

from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.families.working import product_at, sum_at, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor

_MOST_VARIANCE_SHARE = 1.5
_MOST_EXCESS, _MOST_RATIO = 2.5, 6.0  # of a row's variance over the usual.
# One wild leaf must not decide a whole draw.


@callee
def set_smearing(
    mean: Predictor,
    noise: Predictor,
    is_varying: bool,
    y: Singles,
    weights: Floats,
    scale: float,
    sigma: Floats,
    variance_share: Floats,
    most_variance: Floats,
    smearing: Floats,
    rng: Generator,
) -> None:
    variance, total_weight, log_total, moment = (sigma[0] * scale) ** 2, 0.0, 0.0, 0.0
    for row in range(len(y) * is_varying):
        total_weight += weight_of(weights, row)
        log_total -= weight_of(weights, row) * math.log(product_at(noise, row))
    usual = variance * math.exp(log_total / total_weight) if is_varying else variance
    furthest = 1 + math.sqrt(
        2 * math.log(len(y) + 1)
    )  # in sds. One slip of a decimal point must not move every mean.
    if is_varying:
        for row in range(len(y)):
            error = min(
                (y[row] - sum_at(mean, row)) * scale, furthest * math.sqrt(_variance(noise, variance, row))
            )
            moment += weight_of(weights, row) * math.exp(
                error * math.sqrt(usual / _variance(noise, variance, row))
            )
        variance_share[0] = min(max(2 * math.log(moment / total_weight) / usual, 0.0), _MOST_VARIANCE_SHARE)
    observed = expected = 0.0
    most_variance[0] = min(usual + _MOST_EXCESS, _MOST_RATIO * usual)
    for row in range(len(y)):
        own = min(_variance(noise, variance, row), most_variance[0]) if is_varying else variance
        weight = rng.standard_gamma(weight_of(weights, row))
        centre = sum_at(mean, row) * scale
        observed += weight * math.exp(min(y[row] * scale, centre + furthest * math.sqrt(max(own, usual))))
        expected += weight * math.exp(centre + variance_share[0] * own / 2)
    if 0 < observed / expected < math.inf:
        smearing[0] = observed / expected


@inlined
def _variance(noise: Predictor, variance: float, row: int) -> float:
    return variance / product_at(noise, row)
