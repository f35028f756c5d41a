"""Hard targets whose means and quantiles are known exactly, or by quadrature."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

PROBABILITIES = (0.05, 0.5, 0.95)
EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
CENTRES, SDS = np.array([2459000.5432, 3.52474, 1e-15, 3e4]), np.array([1e-4, 1e-6, 1e-17, 0.5])


class Target(NamedTuple):
    log_density: Callable  # plain, and fit for `numba.njit`
    start: list[float]
    truth: Callable  # returns shape (mean | 5% | 50% | 95%, coordinate)


def of_laws(*laws):
    return np.array([[law.mean(), *law.ppf(PROBABILITIES)] for law in laws]).T


def of_normal_mixture(weights, means, sds):
    """A column for one coordinate. The weights need not be normalised."""
    weights, means, sds = np.broadcast_arrays(weights / np.sum(weights), means, sds)
    reach = np.abs(means).max() + 10 * sds.max()
    quantiles = (
        optimize.brentq(lambda x, p=p: weights @ stats.norm.cdf(x, means, sds) - p, -reach, reach)
        for p in PROBABILITIES
    )
    return np.array([[weights @ means, *quantiles]]).T


def eight_schools(x):
    """Centred, with tau on its own scale: x holds mu, tau and the eight effects."""
    mu, tau, theta = x[0], x[1], x[2:]
    if tau <= 0:
        return -np.inf
    prior = (
        -(mu**2) / 50 - np.log1p((tau / 5) ** 2) - 8 * np.log(tau) - 0.5 * np.sum(((theta - mu) / tau) ** 2)
    )
    return prior - 0.5 * np.sum(((EFFECTS - theta) / ERRORS) ** 2)


def eight_schools_truth():
    """Given tau, everything else is normal."""
    tau = np.exp(np.linspace(-12, 7, 8000))[:, None]
    variances = ERRORS**2 + tau**2
    precision = 1 / 25 + np.sum(1 / variances, axis=1, keepdims=True)
    mu = np.sum(EFFECTS / variances, axis=1, keepdims=True) / precision
    misfit = np.sum(np.log(variances) + EFFECTS**2 / variances, axis=1, keepdims=True) - precision * mu**2
    weights = (tau / (1 + tau**2 / 25) * np.exp(-misfit / 2) / np.sqrt(precision)).ravel()
    weights /= weights.sum()
    pooling = ERRORS**2 / variances
    means = np.hstack([mu, pooling * mu + (1 - pooling) * EFFECTS])
    sds = np.sqrt(np.hstack([1 / precision, pooling * tau**2 + pooling**2 / precision]))
    normal = np.hstack([of_normal_mixture(weights, *each) for each in zip(means.T, sds.T, strict=True)])
    quantiles = np.interp(PROBABILITIES, np.cumsum(weights) - weights / 2, tau.ravel())
    return np.insert(normal, 1, [weights @ tau.ravel(), *quantiles], axis=1)


def funnel(x):
    """Neal's: x[0] ~ N(0, 9) is the log variance of the others."""
    return -(x[0] ** 2) / 18 - 0.5 * (x.size - 1) * x[0] - 0.5 * np.exp(-x[0]) * np.sum(x[1:] ** 2)


def funnel_truth(dimension):
    v = np.linspace(-24, 24, 2001)
    other = of_normal_mixture(stats.norm.pdf(v, 0, 3), 0.0, np.exp(v / 2))
    return np.hstack([of_laws(stats.norm(0, 3)), *[other] * (dimension - 1)])


def banana(x):
    """x[0] ~ N(0, 1), and x[1] ~ N(x[0]^2, 0.2^2)."""
    return -0.5 * x[0] ** 2 - 0.5 * ((x[1] - x[0] ** 2) / 0.2) ** 2


def banana_truth():
    u = np.linspace(-8, 8, 8001)
    return np.hstack([of_laws(stats.norm()), of_normal_mixture(stats.norm.pdf(u), u**2, 0.2)])


def heavy_tails(x):
    """A multivariate Student t with 3 degrees of freedom."""
    return -0.5 * (3 + x.size) * math.log1p(np.sum(x**2) / 3)


def boundary(x):
    """An exponential, a Gamma(1/2) whose density is infinite at 0, and a Beta(5, 1). No bounds are declared."""
    if x.min() <= 0 or x[2] >= 1:
        return -np.inf
    return -x[0] - 0.5 * math.log(x[1]) - x[1] + 4 * math.log(x[2])


def ridge(x):
    """Six standard normals, of which neighbours have correlation 0.9999."""
    return -0.5 * x[0] ** 2 - 0.5 * np.sum((x[1:] - 0.9999 * x[:-1]) ** 2) / (1 - 0.9999**2)


def two_modes(x):
    """In three dimensions, 0.3 N(-1.5, 0.5^2) + 0.7 N(1, 1)."""
    narrow = math.log(0.3) - 3 * math.log(0.5) - 0.5 * np.sum(((x + 1.5) / 0.5) ** 2)
    return np.logaddexp(narrow, math.log(0.7) - 0.5 * np.sum((x - 1) ** 2))


def two_modes_truth():
    return np.tile(of_normal_mixture(np.array([0.3, 0.7]), np.array([-1.5, 1]), np.array([0.5, 1])), 3)


def bad_scaling(x):
    """An epoch, a period, a flux and a velocity, each in its own units."""
    return -0.5 * np.sum(((x - CENTRES) / SDS) ** 2)


def skewed(x):
    """Independent standard log-normals."""
    return -np.inf if x.min() <= 0 else -np.sum(np.log(x) + 0.5 * np.log(x) ** 2)


TARGETS = {
    "centred eight schools": Target(eight_schools, [0.0, 1.0] + [0.0] * 8, eight_schools_truth),
    "funnel, 2-d": Target(funnel, [0.0, 1.0], partial(funnel_truth, 2)),
    "funnel, 10-d": Target(funnel, [0.0] + [1.0] * 9, partial(funnel_truth, 10)),
    "banana": Target(banana, [0.0, 0.0], banana_truth),
    "heavy tails": Target(heavy_tails, [0.0] * 5, partial(of_laws, *[stats.t(3)] * 5)),
    "boundary": Target(
        boundary, [1, 1, 0.5], partial(of_laws, stats.expon, stats.gamma(0.5), stats.beta(5, 1))
    ),
    "ridge": Target(ridge, [1.0, 0, -1, 2, 0, 1], partial(of_laws, *[stats.norm] * 6)),
    "two modes": Target(two_modes, [0.0] * 3, two_modes_truth),
    "bad scaling": Target(
        bad_scaling,
        [2459000.5, 3.5, 2e-15, 2.9e4],
        partial(of_laws, *map(stats.norm, CENTRES, SDS, strict=True)),
    ),
    "skewed": Target(skewed, [1.0] * 4, partial(of_laws, *[stats.lognorm(1)] * 4)),
}
