import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixwell.dyadic import STANDARD_SIGNALS, denoise, shifts, standard_signal
from mixwell.dyadic.averaging import average_over_shifts
from mixwell.dyadic.denoising import MAX_POINTS


def partitions(y, start, level, prior):
    """Every tree on one block: its weight, and its splits as (level, direction, score)."""
    if level < 0:
        return [(1.0, [])]
    half, points = 2**level, np.arange(len(y))
    left, right = ((first <= points) & (points < first + half) for first in (start, start + half))
    if not (left.any() and right.any()):
        return partitions(y, start if left.any() else start + half, level - 1, prior)
    direction = left / left.sum() - right / right.sum()
    direction /= np.linalg.norm(direction)
    score, split, variance = direction @ y, prior.split[level], prior.variance[level]
    factor = split * np.exp(score**2 / 2 * variance / (1 + variance)) / np.sqrt(1 + variance)
    return [(1 - split, [])] + [
        (factor * weight_a * weight_b, [(level, direction, score), *a, *b])
        for weight_a, a in partitions(y, start, level - 1, prior)
        for weight_b, b in partitions(y, start + half, level - 1, prior)
    ]


def enumerate_grids(y, prior, spacing=1):
    """Every tree on every top block: its posterior weight per grid, the block's points, and the splits."""
    width, points = 2 ** len(prior.split), np.arange(len(y))
    for start in range(spacing - width, len(y), spacing):
        trees = partitions(y, start, len(prior.split) - 1, prior)
        total = sum(weight for weight, _ in trees) * width / spacing
        for weight, splits in trees:
            yield weight / total, (start <= points) & (points < start + width), splits


def random_case(seed, n):
    rng = np.random.default_rng(seed)
    n_levels = max((n - 1).bit_length(), 1)
    return rng.uniform(-1.5, 1.5, n), shifts.Prior(
        rng.uniform(0.1, 0.9, n_levels), rng.uniform(1, 9, n_levels)
    )


@given(st.integers(0, 1000), st.integers(1, 8))
def test_the_average_over_shifts_matches_enumeration(seed, n):
    y, prior = random_case(seed, n)
    first, second = np.zeros((2, n))
    for weight, inside, splits in enumerate_grids(y, prior):
        mean, variance = inside * y[inside].mean(), inside / inside.sum()
        for level, direction, score in splits:
            shrinkage = prior.variance[level] / (1 + prior.variance[level])
            mean, variance = mean + shrinkage * score * direction, variance + shrinkage * direction**2
        first, second = first + weight * mean, second + weight * (variance + mean**2)
    assert np.array(average_over_shifts(y, shifts.independent_noise(n), prior)) == pytest.approx(
        np.array([first, second - first**2]), abs=1e-6
    )


@given(st.integers(0, 1000), st.integers(5, 8), st.sampled_from([1, 2, 4, 8]))
def test_the_expected_splits_match_enumeration(seed, n, spacing):
    y, prior = random_case(seed, n)
    expected, counts = np.zeros((2, 3)), np.empty((3, 3))
    for weight, _, splits in enumerate_grids(y, prior, spacing):
        for level, _, score in splits:
            expected[:, level] += weight, weight * score**2
    blocks, workspace = shifts.lay_out_blocks(n, 3, spacing), np.empty((2, 16))
    squares, splits = np.empty((2, blocks.firsts[-1]), np.float32)
    shifts.fill_squared_scores(np.cumsum([0, *y]), shifts.independent_noise(n), blocks, squares)
    splits[:] = squares
    shifts.scores_to_splits(blocks, prior, splits, *workspace)
    shifts.count_splits(blocks, prior, squares, splits, *workspace, counts)
    assert counts[1:] == pytest.approx(expected, abs=1e-5)


# The squared errors of scikit-image's BayesShrink (Haar, 16 shifts) on the same data.
@pytest.mark.parametrize(
    ("name", "peer_error"), list(zip(STANDARD_SIGNALS, [0.2032, 0.3451, 0.0681, 0.1905], strict=True))
)
def test_standard_signals_beat_bayes_shrink_and_stay_in_the_band(name, peer_error):
    signal = standard_signal(name, 2048)
    signal *= 7 / signal.std()
    results = [denoise(y) for y in signal + np.random.default_rng(0).normal(size=(5, 2048))]
    error = np.mean([(result.estimate - signal) ** 2 for result in results])
    assert error < peer_error
    lower, upper = np.array([result.band(0.9) for result in results]).transpose(2, 0, 1)
    assert np.mean((lower <= signal) & (signal <= upper)) > 0.9
    assert np.mean(upper - lower) / (2 * 1.645 * np.sqrt(error)) < 2


@given(st.integers(20, 980))
def test_a_jump_is_found_wherever_it_falls(place):
    y = 8.0 * (np.arange(1000) >= place) + np.random.default_rng(place).normal(size=1000)
    estimate = denoise(y).estimate
    assert np.diff(estimate).argmax() == place - 1
    assert np.abs(estimate[[0, -1]] - [0, 8]).max() < 1


@given(st.integers(3, 600), st.sampled_from([1e-200, -1e-3, 7, 1e200]), st.floats(-1e4, 1e4))
def test_units_do_not_matter(n, scale, offset):
    y = standard_signal("blocks", n) + np.random.default_rng(n).normal(size=n)
    plain, changed = denoise(y), denoise((y + offset) * scale)
    assert changed.estimate / scale - offset == pytest.approx(plain.estimate, abs=1e-4)
    assert changed.sd / abs(scale) == pytest.approx(plain.sd, abs=1e-4)


def test_pure_noise_is_flattened():
    result = denoise(np.random.default_rng(0).normal(5, 2, 5000))
    assert result.noise_sd == pytest.approx(2, rel=0.05)
    assert np.abs(result.estimate - 5).max() < 0.2


def test_a_huge_spike_is_kept_and_spoils_nothing_else():
    signal = np.sin(np.arange(4000) / 5)
    signal[1234] = 1e4
    errors = denoise(signal + np.random.default_rng(0).normal(size=4000)).estimate - signal
    assert abs(errors[1234]) < 4
    assert np.mean(errors**2) < 0.3


def test_readings_that_are_mostly_ties_still_have_noise():
    y = np.random.default_rng(0).binomial(1, 0.15, 3000)
    result = denoise(y)
    assert result.noise_sd == pytest.approx(y.std(), rel=0.15)
    assert np.mean((result.estimate - 0.15) ** 2) < 0.1 * y.var()


@pytest.mark.parametrize(
    "y",
    [
        np.full(10, 0.1),
        np.linspace(-1, 7, 1001),
        standard_signal("blocks", 500),
        standard_signal("bumps", 100_000),
        np.exp(-(np.linspace(-30, 30, 999) ** 2)),
    ],
)
def test_a_clean_signal_is_left_alone(y):
    assert denoise(y).estimate == pytest.approx(y, abs=1e-6)


def test_gaps_stay_gaps():
    y = np.random.default_rng(0).normal(size=100)
    gaps = np.arange(100) % 7 == 0
    result = denoise(np.ma.masked_array(y, gaps))
    assert np.isnan(result.band()[gaps]).all()
    assert np.array_equal(result.estimate[~gaps], denoise(y[~gaps]).estimate)


def test_one_reading_with_known_noise_gets_the_normal_interval():
    assert denoise([3.0], noise_sd=2).band(0.95)[0] == pytest.approx([3 - 3.919928, 3 + 3.919928])


@pytest.mark.parametrize(
    ("y", "noise_sd", "message"),
    [
        ([np.nan], None, "at least one number"),
        ([1, 2], None, "fewer than 3"),
        ([1, 2, 4], 0, "noise_sd"),
        ([1, 2, 1e308], None, "rescale"),
        ([np.nan, *np.sin(np.arange(50) ** 2), 9.9e37], None, "value number 52"),
        (np.broadcast_to(0.0, MAX_POINTS + 1), None, "in pieces"),
    ],
)
def test_bad_signals_are_refused(y, noise_sd, message):
    with pytest.raises(ValueError, match=message):
        denoise(y, noise_sd)
