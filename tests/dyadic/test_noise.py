"""Noise that is not white: it is recognised, the error falls, and the band covers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from scipy.stats import norm

from benchmarks.denoising import NOISES, SIGNALS, scores, unit_signal
from mixwell.dyadic import denoise
from mixwell.dyadic.correlation import level_variances
from mixwell.dyadic.rounding import unrounded

KINDS = {
    "counts, 0.02 to 0.1": "taken for",
    "rounded; signal 0.7 steps, noise 0.25": "coarsely rounded",
    "noise held 4 times": "repeated about 4 times",
    "logged 1 to 5 times": "repeated about",
    "AR(0.7)": "autocorrelation",
}


def corrupted(kind, name, seed, n=2000):
    corrupt, settings = NOISES[kind]
    return corrupt(unit_signal(name, n), np.random.default_rng(seed), **settings)


@pytest.mark.parametrize("kind", KINDS)
def test_the_error_is_halved_and_the_band_covers(kind):
    cases = [corrupted(kind, name, seed) for seed, name in enumerate(SIGNALS * 2)]
    ratio, coverage = np.mean([scores(*case) for case in cases], axis=0)
    assert ratio < 0.5
    assert coverage > 0.85
    assert all(KINDS[kind] in denoise(y).findings[0] for y, _ in cases)
    ratio, coverage = np.mean([scores(*case, noise="independent") for case in cases], axis=0)
    assert ratio > 0.5 or coverage < 0.85


@pytest.mark.parametrize("name", SIGNALS)
def test_white_noise_is_taken_for_white(name):
    y = corrupted("white", name, 0)[0]
    assert denoise(y).findings == []
    assert np.array_equal(denoise(y).band(), denoise(y, noise="independent").band())


@given(st.sampled_from(list(KINDS)[1:]), st.sampled_from([1e-100, -1e-3, 7, 1e100]), st.integers(-100, 100))
def test_units_do_not_matter(kind, scale, offset):
    y = corrupted(kind, "heavisine", 0, n=600)[0]
    plain, changed = denoise(y), denoise((y + offset) * scale)
    assert changed.estimate / scale - offset == pytest.approx(plain.estimate, abs=1e-3)
    assert changed.sd / abs(scale) == pytest.approx(plain.sd, abs=1e-3)


@given(st.integers(0, 10**6), st.integers(3, 400), st.floats(0.01, 5), st.integers(1, 4))
def test_any_discrete_record_gets_a_finite_band_about_its_estimate(seed, n, rate, times):
    y = np.random.default_rng(seed).poisson(rate, n).repeat(times)
    for readings in (y, y > 0, 3 - y / 10):
        found = denoise(readings)
        lower, upper = found.band().T
        assert np.all((lower <= found.estimate) & (found.estimate <= upper) & np.isfinite(upper - lower))


@given(st.floats(0, 0.95))
def test_the_variance_of_each_level_matches_the_covariance_matrix(decay):
    autocorrelation = decay ** np.arange(16)
    columns = [np.repeat([1.0, -1.0, 0.0], [half, half, 16 - 2 * half]) for half in (1, 2, 4, 8)]
    expected = [x @ toeplitz(autocorrelation) @ x / (x @ x) for x in (*columns, np.ones(16))]
    assert level_variances(autocorrelation, 16) == pytest.approx(expected)


def test_rounding_is_undone():
    signal = np.linspace(-0.3, 1.3, 20_000)
    readings = np.round(signal + np.random.default_rng(0).normal(0, 0.25, signal.size))
    expectation = sum(norm.cdf(signal, edge, 0.25) for edge in (-1.5, -0.5, 0.5, 1.5, 2.5)) - 2
    assert np.abs(expectation - signal).max() > 0.08
    assert unrounded(readings, expectation, np.zeros(signal.size))[0] == pytest.approx(signal, abs=0.02)


def test_repeats_are_found_among_missing_values():
    y, truth = corrupted("noise held 4 times", "sine", 0)
    y[np.random.default_rng(0).random(y.size) < 0.1] = np.nan
    assert np.nanstd(denoise(y).estimate - truth) < 0.3 * np.nanstd(y - truth)


@pytest.mark.parametrize(("step", "baseline"), [(4, 0), (0.1, 0), (1, 100)])
def test_counts_may_be_in_any_unit(step, baseline):
    y = corrupted("counts, 0.05 to 3", "bumps", 0)[0]
    assert denoise(baseline + step * y).band() == pytest.approx(baseline + step * denoise(y).band(), abs=1e-4)


def test_a_wandering_signal_is_no_correlated_noise():
    rng = np.random.default_rng(0)
    found = denoise(rng.normal(size=3000).cumsum() + rng.normal(0, 0.5, 3000))
    assert found.autocorrelation == 0
    assert "If it is noise, the band is too narrow" in found.findings[0]


def test_a_tall_peak_among_sparse_counts_is_kept():
    rate = 0.05 + 200 * np.exp(-(((np.arange(2000) - 700) / 4) ** 2))
    found = denoise(np.random.default_rng(0).poisson(rate))
    assert found.estimate[700] == pytest.approx(200, rel=0.15)
    assert np.abs(found.estimate[1000:] - 0.05).max() < 0.04
    assert found.band().min() >= 0


@pytest.mark.parametrize("height", [1, 2.5])
@pytest.mark.parametrize("sd", [0, 0.02])
def test_a_square_wave_is_no_repeated_noise(height, sd):
    wave = height * (np.arange(2000) // 10 % 2)
    y = wave + np.random.default_rng(0).normal(0, sd, 2000)
    assert np.array_equal(denoise(y).estimate, denoise(y, noise="independent").estimate)


@pytest.mark.parametrize("period", [7, 12, 30, 100])
@pytest.mark.parametrize("amplitude", [1, 5, 100])
def test_a_sinusoid_is_no_correlated_noise(period, amplitude):
    y = amplitude * np.sin(2 * np.pi * np.arange(2000) / period) + np.random.default_rng(0).normal(size=2000)
    assert denoise(y).autocorrelation == 0


@pytest.mark.parametrize(
    ("before", "after", "shape"), [(3, 1, 1e9), (12, 6, 1e9), (200, 150, 1e9), (3, 1, 2)]
)
def test_a_short_series_of_counts_is_recognised(before, after, shape):
    rate, rng = np.repeat([before, after], [40, 72]), np.random.default_rng(0)
    series = [rng.poisson(rate * rng.gamma(shape, 1 / shape, 112)) for _ in range(100)]
    found = list(map(denoise, series))
    assert sum(each.noise_kind == "counts" for each in found) >= 95
    assert min(each.band(0.999).min() for each in found) >= 0
    ratio, coverage = np.mean([scores(y, rate) for y in series], axis=0)
    assert ratio < 0.4
    assert coverage > 0.85


def test_whole_readings_with_constant_noise_are_not_counts():
    rng, signal = np.random.default_rng(0), unit_signal("blocks", 500)
    for level, size, sd in [(1000, 20, 5), (100, 15, 30), (0, 5, 2), (20, 3, 1)]:
        assert denoise(np.round(level + size * signal + rng.normal(0, sd, 500))).noise_kind == "continuous"


@given(
    st.lists(st.integers(0, 9) | st.just(0), min_size=3, max_size=40),
    st.sampled_from(["auto", "counts", "independent"]),
)
def test_counts_never_get_a_negative_limit(y, noise):
    found = denoise(y, noise=noise)
    lower, upper = found.band(0.99).T
    assert np.all((lower >= 0) & (lower <= found.estimate) & (found.estimate <= upper) & np.isfinite(upper))


def test_counts_can_be_declared_in_any_unit():
    y = np.zeros(112)
    y[[5, 60]] = 1
    found = denoise(y, noise="counts")
    assert found.noise_kind == "counts"
    assert 0 < found.estimate.min() < 2 / 112 < found.estimate.max() < 0.1
    assert denoise(y / 60, noise="counts").band() == pytest.approx(found.band() / 60)
    assert denoise(0 * y, noise="counts").band()[:, 1].min() > 1 / 112
    with pytest.raises(ValueError, match="value number 6 is -1, and counts cannot be negative"):
        denoise(-y, noise="counts")
    with pytest.raises(ValueError, match="leave out its standard deviation"):
        denoise(y, 1.0, noise="counts")
