"""Standard normal draws within bounds, and sums of them: the latents of the probit and ordinal families.

Past 256 of them, a sum is drawn from the shifted gamma distribution that has its first three cumulants. For `n`
latents above a bound, that distribution function is within `0.02 / n` of the exact one. It becomes exact at both
extremes of the bound, where a latent is normal or exponential. A sum of so many squares is drawn from the
gamma distribution that has its mean and variance given the sum.
"""

import math

from numpy.polynomial.legendre import leggauss
from numpy.random import Generator

from mixwell.compiling import inlined, kernel

MOST_SUMMED = 256
DAMPING = 1e-6  # of the series for a fractional weight
_FAR_BOUND, _FRACTION_DEPTH = 4.0, 40
_LEAST_SKEWNESS = 1e-6  # Below this, a gamma draw would lose digits to its shift.
_LEAST_MASS = 1e-300
# In the log density, across an interval: one that is nearly flat, and one whose far end no draw reaches.
_SLIGHT_FALL, _WHOLE_FALL = 1.5, 30.0
_NODES, _NODE_WEIGHTS = leggauss(40)


@inlined
def density(value: float) -> float:
    return math.exp(-value * value / 2) / math.sqrt(math.tau) if abs(value) < 38 else 0.0


@inlined
def mass_above(bound: float) -> float:
    return math.erfc(bound / math.sqrt(2)) / 2


@inlined
def mass_between(low: float, high: float) -> float:
    return max(mass_above(max(low, -high)) - mass_above(max(high, -low)), _LEAST_MASS)


@kernel
def sum_above(bound: float, n: int, rng: Generator) -> float:
    """The sum of `n` standard normal draws that exceed `bound`."""
    if n <= MOST_SUMMED:
        total = 0.0
        for _ in range(n):
            total += normal_above(bound, rng)
        return total
    mean, variance, third = cumulants_above(bound)
    return _matched_sum(mean, variance, third, n, rng)


@kernel
def _matched_sum(mean: float, variance: float, third: float, n: int, rng: Generator) -> float:
    """Of `n` draws with these cumulants, of which the third is not negative."""
    skewness = third / variance / math.sqrt(n * variance)
    if skewness < _LEAST_SKEWNESS:
        return n * mean + math.sqrt(n * variance) * rng.standard_normal()
    shape = 4 / skewness**2
    return n * mean + math.sqrt(n * variance / shape) * (rng.standard_gamma(shape) - shape)


@kernel
def cumulants_above(bound: float) -> tuple[float, float, float]:
    """The first three, of a standard normal draw that exceeds `bound`."""
    if bound < _FAR_BOUND:
        mean = math.sqrt(2 / math.pi) * math.exp(-(bound**2) / 2) / math.erfc(bound / math.sqrt(2))
        variance = 1 - mean * (mean - bound)
        return mean, variance, mean * ((mean - bound) ** 2 - variance)
    # Those differences would cancel. Laplace's continued fraction gives the ratios of the excess's successive moments.
    first = second = third = 0.0
    for order in range(_FRACTION_DEPTH, 0, -1):
        first, second, third = order / (bound + first), first, second
    return bound + first, first * (second - first), first * (second * (third - 3 * first) + 2 * first**2)


@kernel
def normal_above(bound: float, rng: Generator) -> float:
    """A standard normal draw given that it exceeds `bound`, however far out that is."""
    if bound < 0.5:
        while True:
            draw = rng.standard_normal()
            if bound >= 0:
                draw = abs(draw)
            if draw > bound:
                return draw
    # Robert's rejection from the best-fitting exponential.
    rate = (bound + math.sqrt(bound**2 + 4)) / 2
    while True:
        draw = bound + rng.standard_exponential() / rate
        if 2 * rng.standard_exponential() > (draw - rate) ** 2:
            return draw


@inlined
def _upright(low: float, high: float) -> tuple[float, float, float, float]:
    """A sign, the interval turned by it to lie mostly above 0, and how far the log density falls across it."""
    sign, low, high = math.copysign(1.0, low + high), max(low, -high), max(high, -low)
    return sign, low, high, (high**2 - max(low, 0.0) ** 2) / 2


@kernel
def normal_between(low: float, high: float, rng: Generator) -> float:
    sign, low, high, fall = _upright(low, high)
    while True:
        if fall < _SLIGHT_FALL:
            draw = low + (high - low) * rng.random()
            if 2 * rng.standard_exponential() > draw**2 - max(low, 0.0) ** 2:
                return sign * draw
        else:
            draw = normal_above(low, rng)
            if not draw > high:
                return sign * draw


@kernel
def sums_between(low: float, high: float, n: int, rng: Generator) -> tuple[float, float]:
    """The sum of `n` standard normal draws between the bounds, and the sum of their squares."""
    if n <= MOST_SUMMED:
        total = squares = 0.0
        for _ in range(n):
            draw = normal_between(low, high, rng)
            total, squares = total + draw, squares + draw**2
        return total, squares
    sign, low, high, _ = _upright(low, high)
    mean, variance, third, fourth = _moments_between(low, high)
    total = _matched_sum(mean, variance, third, n, rng)
    # The squares about the draws' own mean follow the sum by their regression on it.
    expected = (n - 1) * variance + third / variance * (total - n * mean)
    shape = expected**2 / ((n - 1) * (fourth - variance**2 - third**2 / variance))
    return sign * total, total**2 / n + expected * rng.standard_gamma(shape) / shape


@inlined
def _moments_between(low: float, high: float) -> tuple[float, float, float, float]:
    """The mean and three central moments, for an upright interval.

    By quadrature about the mode, since the closed forms cancel in an interval that is narrow or far out.
    """
    mode = max(low, 0.0)
    reach = math.sqrt(mode**2 + 2 * _WHOLE_FALL)
    start, stop = max(low, -reach) - mode, min(high, reach) - mode
    mass = first = second = third = fourth = 0.0
    for node in range(len(_NODES)):
        at = start + (stop - start) * (_NODES[node] + 1) / 2
        share = _NODE_WEIGHTS[node] * math.exp(-at * (mode + at / 2))
        mass, first, second = mass + share, first + share * at, second + share * at**2
        third, fourth = third + share * at**3, fourth + share * at**4
    first, second, third, fourth = first / mass, second / mass, third / mass, fourth / mass
    return (
        mode + first,
        second - first**2,
        third - 3 * first * second + 2 * first**3,
        fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4,
    )
