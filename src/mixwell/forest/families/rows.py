"""Read a forest's fit at a row, and give the row a new likelihood without changing that fit."""

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.problem import Outcome
from mixwell.forest.scales import draw_precision
from mixwell.forest.state import Forest

_TINY = 1e-20  # The fit is recovered by dividing by what is set here.


@inlined
def repeats_of(outcome: Outcome, row: int) -> float:
    return outcome.repeats[row] if len(outcome.repeats) else 1.0


@inlined
def sum_at(forest: Forest, row: int) -> float:
    """Of normal leaves."""
    weighted = float(forest.target[row]) - forest.residual[row]
    return weighted / forest.precision[row] if len(forest.precision) else weighted


@inlined
def product_at(forest: Forest, row: int) -> float:
    """Of gamma leaves."""
    return forest.residual[row] / forest.target[row]


@inlined
def aim_normal(forest: Forest, row: int, response: float, precision: float) -> None:
    fit, precision = sum_at(forest, row), max(precision, _TINY)
    if len(forest.precision):
        forest.precision[row] = precision
    forest.target[row], forest.residual[row] = precision * response, precision * (response - fit)


@inlined
def aim_gamma(forest: Forest, row: int, power: float, rate: float) -> None:
    """The likelihood becomes `f**power * exp(-rate * f)`."""
    fit, rate = product_at(forest, row), max(rate, _TINY)
    forest.precision[row], forest.target[row], forest.residual[row] = power, rate, rate * fit


@inlined
def noise_precision(ensemble: Ensemble) -> float:
    return ensemble.scales[0] ** -2


@inlined
def draw_noise(
    outcome: Outcome, ensemble: Ensemble, n_values: float, sum_of_squares: float, rng: Generator
) -> float:
    """Draw the noise's sd into `scales`, and return its precision."""
    precision = draw_precision(outcome.noise, n_values, sum_of_squares, rng)
    ensemble.scales[0] = precision**-0.5
    return precision
