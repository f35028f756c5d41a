"""Normal noise of one unknown size."""

from numpy.random import Generator

from mixwell.compiling import callee
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.families.rows import draw_noise, repeats_of
from mixwell.forest.problem import Outcome


@callee
def update_gaussian(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest = ensemble.first
    n_observations = sum_of_squares = 0.0
    for row in range(len(outcome.y)):
        repeats = repeats_of(outcome, row)
        n_observations += repeats
        sum_of_squares += float(forest.residual[row]) ** 2 / repeats
    forest.status.noise_precision = draw_noise(outcome, ensemble, n_observations, sum_of_squares, rng)


@callee
def ignore_outcome(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    """Leaves the likelihood switched off, so that the chain draws from the prior."""
