"""Normal noise of one unknown size."""

from numpy.random import Generator

from mixwell.compiling import kernel
from mixwell.forest.families.outcome import Outcome
from mixwell.forest.scales import draw_precision
from mixwell.forest.state import Forest


@kernel
def update_gaussian(outcome: Outcome, forest: Forest, rng: Generator) -> None:
    n_observations = sum_of_squares = 0.0
    for row in range(len(outcome.y)):
        repeats = outcome.repeats[row] if len(outcome.repeats) else 1.0
        n_observations += repeats
        sum_of_squares += float(forest.residual[row]) ** 2 / repeats
    forest.status.noise_precision = draw_precision(outcome.noise, n_observations, sum_of_squares, rng)
