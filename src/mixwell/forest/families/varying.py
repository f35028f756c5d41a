"""Normal noise whose precision is a product of trees. Forest 0 is the mean, and forest 1 that product."""

from numpy.random import Generator

from mixwell.compiling import callee
from mixwell.forest.ensemble import Ensemble, forest_of
from mixwell.forest.families.rows import (
    aim_gamma,
    aim_normal,
    draw_noise,
    noise_precision,
    product_at,
    repeats_of,
)
from mixwell.forest.problem import Outcome


@callee
def update_varying(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    mean, spread = ensemble.first, forest_of(ensemble, 1)
    if index == 0:
        n_observations = sum_of_squares = 0.0
        for row in range(len(outcome.y)):
            aim_normal(mean, row, outcome.y[row], repeats_of(outcome, row) * product_at(spread, row))
            n_observations += repeats_of(outcome, row)
            sum_of_squares += float(mean.residual[row]) ** 2 / mean.precision[row]
        mean.status.noise_precision = draw_noise(outcome, ensemble, n_observations, sum_of_squares, rng)
        return
    precision = noise_precision(ensemble)
    for row in range(len(outcome.y)):
        half, error = repeats_of(outcome, row) / 2, float(mean.residual[row]) / mean.precision[row]
        aim_gamma(spread, row, half, half * error**2 * precision)
    spread.status.noise_precision = 1.0
