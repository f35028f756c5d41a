"""One harness for every kernel: on a skewed, correlated law, nine known expectations must come out right."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from scipy import stats
from scipy.special import expit

import mixwell as mw
from mixwell import samplers
from mixwell.samplers import Kernel
from mixwell.samplers.target import metropolis

MOST_STANDARD_ERRORS = 4.0
CURVATURE = [[7 / 4 + 1 / 4, -1 / 2], [-1 / 2, 1]]


def log_density(x):
    """x[0] is the logit of a Beta(2, 5), and x[1] - x[0] / 2 is a standard normal."""
    return 2 * x[0] - 7 * np.logaddexp(0.0, x[0]) - (x[1] - x[0] / 2) ** 2 / 2


def gradient(x):
    gap = x[1] - x[0] / 2
    return np.array([2 - 7 / (1 + np.exp(-x[0])) + gap / 2, -gap])


def drift(x, rng):
    step = 0.3 + rng.standard_normal(2)
    return x + step, -0.6 * step.sum()


def drift_uncorrected(x, rng):
    return drift(x, rng)[0], 0.0


def gibbs(x, beta, rng):
    first = x[0] + rng.standard_normal()
    if math.log(rng.random()) > beta * (log_density(np.array([first, x[1]])) - log_density(x)):
        first = x[0]
    return np.array([first, first / 2 + rng.standard_normal() / math.sqrt(beta)])


def noisy(x, rng):
    sd = 0.4 + 0.6 * (x[0] > -1)
    return log_density(x) + sd * rng.standard_normal() - sd**2 / 2


def biased_noisy(x, rng):
    return log_density(x) + (0.4 + 0.6 * (x[0] > -1)) * rng.standard_normal()


def first_prior(x):
    return 2 * x[0] - 7 * np.logaddexp(0.0, x[0])


def simulate_gap(x, rng):
    return x[1] - x[0] / 2 + 0.6 * rng.standard_normal()  # with a window of 0.8, the variances add up to 1


class RetryingMover(NamedTuple):
    def step(self, target, point, rng):
        while (moved := metropolis(target, point, point.position + rng.normal(size=2), 0.0, rng))[0] is point:
            pass
        return moved


class Retrying(Kernel):
    """Wrong: a rejection must count as a step."""

    def init(self, target, point, rng):
        return RetryingMover(), point


def worst_error(kernel, density=log_density, slope=gradient, n_draws=5000):
    """The largest error among the expectations, in standard errors."""
    given = {"gradient": slope} if kernel.needs_gradient else {}
    draws = mw.sample(density, np.zeros(2), n_draws, kernel=kernel, thin=1, random_state=0, **given).draws
    u = stats.beta.cdf(expit(draws[..., 0]), 2, 5)
    v = stats.norm.cdf(draws[..., 1] - draws[..., 0] / 2)
    centred = [(u - 0.5) * (v - 0.5)]
    for uniform in (u, v):
        centred += [
            uniform - 0.5,
            (uniform - 0.5) ** 2 - 1 / 12,
            (uniform < 0.05) - 0.05,
            (uniform > 0.95) - 0.05,
        ]
    found = mw.diagnose(np.stack(centred, axis=-1))
    assert found.ess.min() > 400, "too few effective draws to see a fault"
    return np.abs(found.mean / found.mcse).max()


KERNELS = {
    "random walk": (samplers.RandomWalk(1.5), log_density, 5000),
    "ball walk": (samplers.BallWalk(3.0), log_density, 5000),
    "adaptive": (samplers.AdaptiveMetropolis(), log_density, 5000),
    "adaptive, no leaps": (samplers.AdaptiveMetropolis(leaps=False), log_density, 5000),
    "adaptive, pure walk": (samplers.AdaptiveMetropolis(leaps=False, local=False), log_density, 5000),
    "Hastings": (samplers.MetropolisHastings(drift), log_density, 8000),
    "Gibbs": (samplers.Gibbs(gibbs), log_density, 5000),
    "Langevin": (samplers.Langevin(), log_density, 3000),
    "no-U-turn": (samplers.Hamiltonian(), log_density, 1500),
    "fixed path": (samplers.Hamiltonian(n_steps=4), log_density, 1500),
    "Zig-Zag": (samplers.ZigZag(CURVATURE), log_density, 1500),
    "Zig-Zag, one bound": (samplers.ZigZag(2.5), log_density, 1500),
    "bouncy": (samplers.BouncyParticle(CURVATURE), log_density, 1500),
    "tempered": (samplers.Tempering(n_rungs=4), log_density, 2500),
    "tempered Langevin": (samplers.Tempering(samplers.Langevin(), n_rungs=3), log_density, 1500),
    "pseudo-marginal": (samplers.PseudoMarginal(), noisy, 8000),
    "ABC": (samplers.ABC(simulate_gap, 0.0, 0.8), first_prior, 8000),
}


def test_the_harness_covers_every_public_kernel():
    public = {getattr(samplers, name) for name in samplers.__all__}
    kernels = {each for each in public if isinstance(each, type) and issubclass(each, Kernel)} - {Kernel}
    assert kernels == {type(kernel) for kernel, _, _ in KERNELS.values()}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_keeps_its_target(name):
    kernel, density, n_draws = KERNELS[name]
    assert worst_error(kernel, density, n_draws=n_draws) < MOST_STANDARD_ERRORS


@pytest.mark.parametrize("name", ["adaptive", "no-U-turn", "Zig-Zag", "bouncy", "tempered"])
def test_a_compiled_kernel_keeps_its_target(name):
    error = worst_error(KERNELS[name][0], njit(log_density), njit(gradient), n_draws=40_000)
    assert error < MOST_STANDARD_ERRORS


@pytest.mark.parametrize(
    ("kernel", "density"),
    [
        (samplers.MetropolisHastings(drift_uncorrected), log_density),
        (Retrying(), log_density),
        (samplers.PseudoMarginal(), biased_noisy),
    ],
    ids=["no Hastings correction", "rejections dropped", "biased estimate"],
)
def test_a_broken_kernel_fails(kernel, density):
    assert worst_error(kernel, density, n_draws=15_000) > MOST_STANDARD_ERRORS
