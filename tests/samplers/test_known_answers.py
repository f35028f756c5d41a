"""Values known in closed form, by quadrature or by enumeration, and posteriordb's reference posteriors."""

import math
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import mixwell as mw
from benchmarks.samplers.accuracy import errors_in_standard_errors
from benchmarks.samplers.posteriors import POSTERIORS
from mixwell import samplers

DATA = Path(__file__).parent / "data"


def normal(x):
    return -0.5 * float(x @ x)


def assert_mean(values, expected):
    found = mw.diagnose(values)
    assert np.all(np.abs(found.mean - expected) < 4 * found.mcse)


@pytest.mark.parametrize("sd", [0.5, 2.4, 8.0])
def test_the_acceptance_rate_of_a_random_walk(sd):
    draws = mw.sample(normal, [0.0], 8000, kernel=samplers.RandomWalk(sd), thin=1, random_state=0).draws
    assert_mean(np.diff(draws, axis=1) != 0, 2 / math.pi * math.atan(2 / sd))


def test_the_rate_at_which_zig_zag_flips():
    kernel = samplers.ZigZag(1.0, duration=2.0)
    found = mw.sample(normal, np.zeros(3), 1500, kernel=kernel, gradient=np.negative, thin=1, random_state=0)
    expected = 4 * 1500 * 2.0 * 3 / math.sqrt(math.tau)
    assert abs(found.n_events - expected) < 4 * math.sqrt(expected)


@pytest.mark.parametrize("kernel", [samplers.ZigZag, samplers.BouncyParticle])
def test_a_violated_rate_bound_is_an_error(kernel):
    with pytest.raises(samplers.RateBoundError, match="curvature"):
        mw.sample(normal, np.zeros(2), kernel=kernel(0.5), gradient=np.negative, random_state=0)


def test_pseudo_marginal_sampling_of_a_normal_mean():
    def estimate(x, rng):  # y = theta + u + e, where u and e each have variance 1/2
        return normal(x) - (1 - x[0] - rng.normal(0, math.sqrt(0.5))) ** 2

    draws = mw.sample(estimate, [0.0], 8000, kernel=samplers.PseudoMarginal(), thin=1, random_state=0).draws
    assert_mean(draws, 0.5)
    assert_mean((draws - 0.5) ** 2, 0.5)


@pytest.mark.parametrize("eps", [0.5, 2.0])
def test_abc_of_a_normal_mean(eps):
    kernel = samplers.ABC(lambda x, rng: x + rng.normal(), 1.0, eps)
    draws = mw.sample(normal, [0.0], 8000, kernel=kernel, thin=1, random_state=0).draws
    assert_mean(draws, 1 / (2 + eps**2))
    assert_mean((draws - 1 / (2 + eps**2)) ** 2, (1 + eps**2) / (2 + eps**2))


def test_the_ball_walk_is_uniform_up_to_the_boundary():
    def square(x):
        return 0.0 if np.abs(x).max() < 1 else -math.inf

    draws = mw.sample(square, np.zeros(2), 8000, kernel=samplers.BallWalk(1.0), thin=1, random_state=0).draws
    assert_mean(np.abs(draws) > 0.9, 0.1)


def test_metropolis_on_states_that_are_not_numbers():
    weights = {"a": 1.0, "b": 2.0, "c": 5.0}
    kernel = samplers.MetropolisHastings(lambda x, rng: ("abc"[rng.integers(3)], 0.0))
    found = mw.sample(lambda x: math.log(weights[x]), "a", 4000, kernel=kernel, thin=1, random_state=0)
    assert_mean(found.draws == "c", 5 / 8)


@pytest.mark.parametrize("name", POSTERIORS)
def test_posteriordb_untuned(name):
    posterior = POSTERIORS[name]
    args, means, sds = posterior.read(DATA)
    found = mw.sample(njit(posterior.log_density), np.zeros(posterior.dimension), args=args, random_state=0)
    parameters = posterior.parameters(found.draws)
    assert found.converged
    assert np.abs(errors_in_standard_errors(parameters, means, sds)).max() < 4
    if name == "eight schools":
        assert_mean(parameters[..., 8:], [4.396821, 3.597705])
        assert_mean((parameters[..., 8:] - [4.396821, 3.597705]) ** 2, np.square([3.317704, 3.219958]))
    if name == "kidiq":
        assert_mean(parameters[..., :2], [25.79978, 0.609975])


@njit
def mixture(x):
    return np.logaddexp(math.log(0.2) - (x[0] + 10) ** 2 / 0.5, math.log(0.8) - (x[0] - 10) ** 2 / 0.5)


def test_tempering_weighs_the_modes_that_plain_metropolis_cannot_cross():
    starts = [[-10.0], [-10.0], [10.0], [10.0]]
    for kernel in (samplers.RandomWalk(), samplers.AdaptiveMetropolis(local=False)):
        assert not mw.sample(mixture, starts=starts, kernel=kernel, random_state=0).converged
    assert_mean(mw.sample(mixture, starts=starts, random_state=0).draws < 0, 0.2)  # a slice can cross
    found = mw.sample(mixture, [10.0], 4000, kernel=samplers.Tempering(), random_state=0)
    assert found.converged
    assert_mean(found.draws < 0, 0.2)
    assert found.ladder.round_trips.min() > 50
    log_z = found.ladder.log_z
    assert abs(log_z.value - math.log(0.5 * math.sqrt(math.tau))) < 4 * log_z.error < 0.2


def test_tempering_finds_the_free_energy_of_the_ising_model():
    @njit
    def energy(spins):
        total = 0.0
        for site in range(16):
            total -= spins[site] * (spins[(site + 4) % 16] + spins[site - site % 4 + (site + 1) % 4])
        return total

    @njit
    def flip(spins, rng):
        flipped = spins.copy()
        flipped[int(16 * rng.random())] *= -1
        return flipped, 0.0

    kernel = samplers.Tempering(
        samplers.MetropolisHastings(flip), n_rungs=8, log_reference_z=16 * math.log(2)
    )
    found = mw.sample(
        njit(lambda s: -0.4 * energy(s)), np.ones(16), 4000, kernel=kernel, thin=16, random_state=0
    )
    assert_mean(found.log_density / (-0.4 * 16), -1.379116482)
    assert abs(found.ladder.log_z.value - 14.561093024) < 4 * found.ladder.log_z.error < 0.1
