"""For the families' kernels: read a predictor at a row, and give the row a new likelihood at that same value."""

from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import inlined
from mixwell.forest.scales import ScalePrior, draw_precision
from mixwell.forest.state import Predictor

TINY = 1e-20  # The predictor is recovered by dividing by what is set here.


@inlined
def weight_of(weights: Floats, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@inlined
def sum_at(predictor: Predictor, row: int) -> float:
    """Of terms that add up."""
    weighted = float(predictor.target[row]) - predictor.residual[row]
    return weighted / predictor.precision[row] if len(predictor.precision) else weighted


@inlined
def product_at(predictor: Predictor, row: int) -> float:
    """Of terms that multiply."""
    return predictor.residual[row] / predictor.target[row]


@inlined
def set_normal_likelihood(predictor: Predictor, row: int, response: float, precision: float) -> None:
    fit, precision = sum_at(predictor, row), max(precision, TINY)
    if len(predictor.precision):
        predictor.precision[row] = precision
    predictor.target[row], predictor.residual[row] = precision * response, precision * (response - fit)


@inlined
def set_gamma_likelihood(predictor: Predictor, row: int, power: float, rate: float) -> None:
    """The likelihood becomes `f**power * exp(-rate * f)`."""
    fit, rate = product_at(predictor, row), max(rate, TINY)
    predictor.precision[row], predictor.target[row], predictor.residual[row] = power, rate, rate * fit


@inlined
def draw_sigma(
    predictor: Predictor,
    prior: ScalePrior,
    sigma: Floats,
    n_values: float,
    sum_of_squares: float,
    rng: Generator,
) -> None:
    predictor.noise_precision[0] = precision = draw_precision(prior, n_values, sum_of_squares, rng)
    sigma[0] = precision**-0.5
