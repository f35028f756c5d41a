"""Small random choices."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined

_HOPELESS = -45.0  # No exponential draw from 53 random bits exceeds 44.5.


@inlined
def below(rng: Generator, n: int) -> int:
    """Uniform on 0..n-1, to within 2**-53, and several times quicker than `rng.integers`."""
    return int(rng.random() * n)


@inlined
def coin(rng: Generator) -> bool:
    return rng.random() < 0.5


@inlined
def accepts(log_ratio: float, rng: Generator) -> bool:
    """The Metropolis test. NaN fails it.

    It draws even for a sure acceptance. Otherwise rounding, in a ratio of 1, would shift every later draw.
    """
    return log_ratio > _HOPELESS and log_ratio > -rng.standard_exponential()


@inlined
def stepped(value: float, n_rows: int, rng: Generator) -> float:
    """A symmetric step in the log. Its size ranges from what that many rows could pin down, up to 1."""
    return value * math.exp(n_rows ** (-0.5 * rng.random()) * rng.standard_normal())


@inlined
def log_gamma_draw(shape: float, rng: Generator) -> float:
    """The log of a gamma draw, which stays finite when the draw itself would round to 0."""
    return math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape
