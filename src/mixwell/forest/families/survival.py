"""Right-censored times under proportional hazards: a baseline rate in each interval, times the trees.

`y` is 1 for an event. `groups` is the interval in which a row ended, `by_row` the time that it spent there, and
`by_group[0]` the intervals' widths. The parameters are the rates, whose priors are Gamma(2, rate 2).
"""

from numpy.random import Generator

from mixwell.compiling import callee
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.families.rows import aim_gamma, product_at, repeats_of
from mixwell.forest.problem import Outcome

_PRIOR_SHAPE = 2.0
_EVENTS, _ENDED, _PARTIAL = range(3)


@callee
def update_survival(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest, widths, rates, sums = ensemble.first, outcome.by_group[0], ensemble.scales[2:], ensemble.scratch
    for interval in range(len(rates)):
        sums[_EVENTS, interval] = sums[_ENDED, interval] = sums[_PARTIAL, interval] = 0.0
    for row in range(len(outcome.y)):
        interval, risk = outcome.groups[row], repeats_of(outcome, row) * product_at(forest, row)
        sums[_EVENTS, interval] += repeats_of(outcome, row) * outcome.y[row]
        sums[_ENDED, interval] += risk
        sums[_PARTIAL, interval] += risk * outcome.by_row[row]
    outlasting = 0.0
    for interval in range(len(rates) - 1, -1, -1):
        exposure = sums[_PARTIAL, interval] + outlasting * widths[interval]
        rates[interval] = rng.standard_gamma(_PRIOR_SHAPE + sums[_EVENTS, interval]) / (
            _PRIOR_SHAPE + exposure
        )
        outlasting += sums[_ENDED, interval]
    hazard_before = sums[0]
    hazard_before[0] = 0.0
    for interval in range(1, len(rates)):
        hazard_before[interval] = hazard_before[interval - 1] + rates[interval - 1] * widths[interval - 1]
    for row in range(len(outcome.y)):
        interval, repeats = outcome.groups[row], repeats_of(outcome, row)
        hazard = hazard_before[interval] + rates[interval] * outcome.by_row[row]
        aim_gamma(forest, row, repeats * outcome.y[row], repeats * hazard)
    forest.status.noise_precision = 1.0
