"""Poisson draws, as the arrivals in so much time. Numba's own allocate, which a kernel cannot."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined, kernel

_MOST_SINGLY = 256


@inlined
def certain_arrivals(time: float, rng: Generator) -> tuple[int, float]:
    """Of a long time: how many arrive first, and the short time that is left after them."""
    n_arrived = 0
    while time > _MOST_SINGLY:
        n_certain = int(time - 8 * math.sqrt(time))  # Fewer arrive with probability under 1e-15.
        n_arrived, time = n_arrived + n_certain, time - rng.standard_gamma(n_certain)
    return n_arrived, time


@kernel
def poisson(mean: float, rng: Generator) -> int:
    n_arrived, time_left = certain_arrivals(mean, rng)
    time_left -= rng.standard_exponential()
    while time_left > 0:
        n_arrived, time_left = n_arrived + 1, time_left - rng.standard_exponential()
    return n_arrived
