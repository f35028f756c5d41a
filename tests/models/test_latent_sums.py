"""A heavy row's latents are drawn as one sum, which must match the sum of the single draws."""

import numba
import numpy as np
import pytest
from scipy import integrate, special, stats

import mixwell as mw
from mixwell.families import latents
from mixwell.families.latents import MOST_SUMMED
from mixwell.families.probit import _repeated_noise

BOUNDS = [-40.0, -6.0, -3.0, -2.0, -1.0, 0.0, 1.0, 3.99, 4.0, 12.0, 300.0]
N = MOST_SUMMED + 1
# Only compiled code can call a kernel.
cumulants_above = numba.njit(lambda bound: latents.cumulants_above(bound))
sum_above = numba.njit(lambda bound, n, rng: latents.sum_above(bound, n, rng))
repeated_noise = numba.njit(lambda margin, repeats, rng: _repeated_noise(margin, repeats, rng))


def exact_cdf(bound, sums):
    """Of N draws' sum, by Gil-Pelaez's inversion of the characteristic function."""
    t = np.linspace(1e-6, 12, 4001) * max(bound, 1) / np.sqrt(N) * (2 if bound > -2 else 1)
    if bound < 0:
        log_one = -(t**2) / 2 + np.log(special.ndtr(1j * t - bound) / special.ndtr(-bound))
    else:
        scaled = special.erfcx((bound - 1j * t) / np.sqrt(2)) / special.erfcx(bound / np.sqrt(2))
        log_one = 1j * t * bound + np.log(scaled)
    return 0.5 - integrate.simpson(np.exp(N * log_one - 1j * t * sums[:, None]).imag / t, x=t) / np.pi


@pytest.mark.parametrize("bound", BOUNDS)
def test_the_matched_distribution_is_within_its_stated_error(bound):
    mean, variance, third = N * np.array(cumulants_above(bound))
    scores = np.linspace(-6, 6, 49)
    exact = exact_cdf(bound, mean + np.sqrt(variance) * scores)
    assert np.abs(stats.pearson3.cdf(scores, third / variance**1.5) - exact).max() < 0.02 / N
    if bound > -3:  # Two cumulants would not do.
        assert np.abs(special.ndtr(scores) - exact).max() > 0.2 / N


@pytest.mark.parametrize("bound", [-40.0, -1.0, 1.0, 300.0])
def test_the_draws_follow_the_exact_distribution(bound):
    rng, shares = np.random.default_rng(0), np.array([0.001, 0.05, 0.5, 0.95, 0.999])
    draws = [sum_above(bound, N, rng) for _ in range(20_000)]
    errors = exact_cdf(bound, np.quantile(draws, shares)) - shares
    assert np.all(np.abs(errors) < 4 * np.sqrt(shares * (1 - shares) / len(draws)))


def test_a_fractional_weight_far_on_the_wrong_side_keeps_its_likelihood():
    """By Fisher's identity, the latents' mean sum is the slope of the row's log likelihood."""
    rng, margin, weight = np.random.default_rng(0), -3.2, 0.4
    n_latents, noise = np.array([repeated_noise(margin, weight, rng) for _ in range(20_000)]).T
    assert 0.2 < np.mean(n_latents > 2 * MOST_SUMMED) < 0.8
    slope = weight * stats.norm.pdf(margin) / special.ndtr(margin)
    assert noise.mean() == pytest.approx(slope, abs=4 * stats.sem(noise))


def test_a_table_of_huge_counts_gives_the_binomial_posterior():
    n, shares = 4e8, np.array([0.3, 0.05])
    model = mw.BARTClassifier(n_trees=5, additive=False, smooth=False, n_chains=2, n_warmup=300, n_draws=2000)
    model.set_params(weights="counts", n_jobs=1, random_state=0, progress=False)
    model.fit([[0], [1], [0], [1]], [1, 1, 0, 0], n * np.r_[shares, 1 - shares])
    found, sds = mw.diagnose(model.mean_draws([[0], [1]])), np.sqrt(shares * (1 - shares) / n)
    assert np.all(np.abs(found.mean - shares) < 4 * found.mcse)
    assert np.all(np.abs(found.sd / sds - 1) < 4 / np.sqrt(2 * found.ess))
