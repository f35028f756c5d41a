"""`y = baseline + effect * dose + noise`. Forest 0 is the effect, and `by_row` the centred treatment."""

from numpy.random import Generator

from mixwell.compiling import callee
from mixwell.forest.ensemble import Ensemble, forest_of
from mixwell.forest.families.rows import aim_normal, draw_noise, noise_precision, repeats_of, sum_at
from mixwell.forest.problem import Outcome


@callee
def update_causal(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    effect, baseline = ensemble.first, forest_of(ensemble, 1)
    if index == 1:
        for row in range(len(outcome.y)):
            untreated = outcome.y[row] - sum_at(effect, row) * outcome.by_row[row]
            aim_normal(baseline, row, untreated, repeats_of(outcome, row))
        baseline.status.noise_precision = noise_precision(ensemble)
        return
    n_observations = sum_of_squares = 0.0
    for row in range(len(outcome.y)):
        dose, repeats = outcome.by_row[row], repeats_of(outcome, row)
        aim_normal(effect, row, (outcome.y[row] - sum_at(baseline, row)) / dose, repeats * dose**2)
        n_observations += repeats
        sum_of_squares += float(effect.residual[row]) ** 2 / effect.precision[row]
    effect.status.noise_precision = draw_noise(outcome, ensemble, n_observations, sum_of_squares, rng)
