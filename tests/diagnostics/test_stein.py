import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixwell.diagnostics import stein_discrepancy, stein_thin

FOUR_POINTS = np.array([[0, 0], [1, 0], [0, 2], [-1, -1]])


def stein_matrix(x, s):
    """The kernel from its definition, with the base kernel's derivatives taken numerically."""
    gaps, h = x[:, None] - x[None], 1e-4

    def base(shift):
        return (1 + ((gaps + shift) ** 2).sum(axis=2)) ** -0.5

    total = base(0) * (s @ s.T)
    for axis, shift in enumerate(h * np.eye(x.shape[1])):
        total += (base(shift) - base(-shift)) / (2 * h) * (s[None, :, axis] - s[:, None, axis])
        total -= (base(shift) - 2 * base(0) + base(-shift)) / h**2
    return total


def sticky_sample(seed, n, d):
    """Draws that repeat as a Metropolis chain's do, with the gradients of a target that is not Gaussian."""
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.normal(size=(n, d)) * np.arange(1, d + 1), rng.integers(1, 4, n), axis=0)
    return x, -np.tanh(x) - 0.1 * x


samples = st.builds(sticky_sample, st.integers(0, 999), st.sampled_from([9, 40, 128, 129]), st.integers(1, 4))


def test_known_value():
    assert stein_discrepancy(FOUR_POINTS, -FOUR_POINTS) == pytest.approx(0.7492507195279, abs=1e-13)
    assert stein_discrepancy(FOUR_POINTS, np.negative) == pytest.approx(0.7492507195279, abs=1e-13)
    assert stein_discrepancy([3.0], lambda x: -x[0]) == pytest.approx(10**0.5)


@given(samples)
def test_discrepancy_follows_the_definition(sample):
    x, s = sample
    weights = np.random.default_rng(0).random(len(x))
    matrix = stein_matrix(x, s)
    assert stein_discrepancy(x, s) == pytest.approx(matrix.mean() ** 0.5, rel=1e-5)
    expected = (weights @ matrix @ weights) ** 0.5 / weights.sum()
    assert stein_discrepancy(x, s, weights=weights) == pytest.approx(expected, rel=1e-5)


@given(samples)
def test_each_pick_lowers_the_discrepancy_most(sample):
    matrix, picks = stein_matrix(*sample), stein_thin(*sample, 12, scale=1)
    for turn, pick in enumerate(picks):
        costs = np.diag(matrix) + 2 * matrix[picks[:turn]].sum(axis=0)
        assert costs[pick] <= costs.min() + 1e-5


@given(samples)
def test_measured_scales_make_units_irrelevant(sample):
    x, s = sample
    units = 1e3 ** np.arange(x.shape[1]) / 50
    for scale in ("spread", "median", "covariance"):
        moved = stein_thin(x * units + 7, s / units, 10, scale=scale)
        assert np.array_equal(moved, stein_thin(x, s, 10, scale=scale))
    shear = np.eye(x.shape[1]) + np.tri(x.shape[1], k=-1)
    sheared = stein_discrepancy(x @ shear, s @ np.linalg.inv(shear).T, scale="covariance")
    assert sheared == pytest.approx(stein_discrepancy(x, s, scale="covariance"))


@pytest.mark.parametrize(
    ("scale", "options"), [("spread", {}), ("median", {"preconditioner": "med"}), (1, {"standardize": False})]
)
def test_same_points_as_the_stein_thinning_package(scale, options):
    thin = pytest.importorskip("stein_thinning.thinning").thin
    x, s = sticky_sample(1, 3000, 4)
    assert np.array_equal(stein_thin(x, s, 100, scale=scale), thin(x, s, 100, **options))


def test_exact_draws_have_the_expected_square_and_biased_ones_more():
    """Between independent draws from the target the kernel has mean zero, which leaves the diagonal: 2d / n."""
    draws = np.random.default_rng(0).normal(size=(300, 200, 3))
    squares = np.array([stein_discrepancy(x, -x) ** 2 for x in draws])
    error = squares.std() / len(squares) ** 0.5
    assert abs(squares.mean() - 6 / 200) < 4 * error
    assert np.mean([stein_discrepancy(x, -x) ** 2 for x in draws + 0.2]) > 6 / 200 + 20 * error


def test_thinning_drops_the_warm_up_and_corrects_a_bias():
    rng = np.random.default_rng(0)
    x = np.concatenate([np.linspace([30, 30], [5, 5], 500), rng.normal(0.7, 1.5, (4000, 2))])
    picks = stein_thin(x, -x, 200)
    assert picks.min() >= 500
    np.testing.assert_allclose([x[picks].mean(axis=0), x[picks].std(axis=0)], [[0, 0], [1, 1]], atol=0.05)


def test_chains_are_pooled_and_the_result_indexes_them():
    draws = np.random.default_rng(0).normal(size=(4, 100, 2))
    pooled = draws.reshape(-1, 2)
    assert np.array_equal(draws[stein_thin(draws, np.negative, 9)], pooled[stein_thin(pooled, -pooled, 9)])
    assert stein_discrepancy(draws, -draws) == stein_discrepancy(pooled, -pooled)


def test_equal_draws_keep_their_different_gradients():
    x, s = np.array([[0.0], [0], [1]]), np.array([[2.0], [-1], [0]])
    assert stein_discrepancy(x, s) == pytest.approx(stein_matrix(x, s).mean() ** 0.5, rel=1e-5)


@pytest.mark.parametrize(("n", "compute"), [(100_000, lambda x: stein_thin(x, x, 50)), (5000, None)])
def test_memory_is_linear_in_the_draws(n, compute):
    compute = compute or (lambda x: stein_discrepancy(x, x))
    x = np.random.default_rng(0).normal(size=(n, 5))
    compute(x[:10])
    tracemalloc.start()
    compute(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draws": []}, "must have shape"),
        ({"draws": [[0, 1], [2]]}, "rectangular"),
        ({"draws": FOUR_POINTS * 1j}, "real numbers"),
        ({"draws": FOUR_POINTS * np.nan}, "draws are NaN"),
        ({"gradient": FOUR_POINTS * 1e200}, "gradients are NaN"),
        ({"gradient": FOUR_POINTS.T}, r"shape \(2, 4\)"),
        ({"gradient": np.sum}, "one derivative"),
        ({"scale": 0}, "positive length"),
        ({"scale": [1, 2, 3]}, "positive length"),
        ({"scale": 1e-200}, "nearer to the spread"),
        ({"scale": "widest"}, "not 'widest'"),
        ({"scale": [[1, 2], [2, 1]]}, "positive definite"),
        ({"scale": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"scale": "covariance", "draws": FOUR_POINTS[:, [0, 0]]}, "positive definite"),
        ({"scale": "spread", "draws": FOUR_POINTS * [1, 0] + 0.1}, "Dimension 1 is the same"),
        ({"weights": [1, 1]}, "one for each draw"),
        ({"weights": [1, -1, 1, 1]}, "none negative"),
        ({"draws": np.arange(1e6), "gradient": np.zeros(10**6)}, "takes too long"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        stein_discrepancy(**{"draws": FOUR_POINTS, "gradient": np.negative} | change)


@pytest.mark.parametrize("n_points", [0, 2.5, 10**12])
def test_bad_number_of_points(n_points):
    with pytest.raises(ValueError, match="n_points"):
        stein_thin(FOUR_POINTS, np.negative, n_points)


def test_importing_diagnostics_does_not_load_numba():
    code = "import sys, mixwell.diagnostics; print({'numba', 'scipy', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
