"""A forest inside the user's own Gibbs sampler."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw
from tests.models import test_calibration as small

RNG = np.random.default_rng(0)


def partially_linear_ranks(rng, sd_error):
    """The manual's model, here with a known pattern of noise across the rows."""
    z, pattern = np.cos(np.arange(small.N_ROWS)), np.resize([0.6, 1.5], small.N_ROWS)
    true = rng.normal(), np.sqrt(6 / rng.chisquare(6)) / 2, small.normal_forest(rng)
    y = rng.normal(true[0] * z + true[2], true[1] * pattern)
    sampler = mw.ForestSampler(
        small.X, small.LEAF_SD * 2, n_trees=4, n_warmup=40, categorical=[1], random_state=rng, **small.SHAPE
    )
    beta, sigma, draws = 0.0, 0.5, []
    for sweep in range(60 + 19 * 20):
        f = sampler.step(y - beta * z, sd_error * sigma * pattern)
        precision = np.sum((z / pattern) ** 2) / sigma**2 + 1
        beta = rng.normal(np.sum(z * (y - f) / pattern**2) / sigma**2 / precision, precision**-0.5)
        sigma = np.sqrt((6 / 4 + np.sum(((y - f - beta * z) / pattern) ** 2)) / rng.chisquare(6 + len(y)))
        if sweep >= 60 and sweep % 20 == 0:
            draws.append([beta, sigma, f[0], np.sum(((y - f - beta * z) / pattern) ** 2)])
    return np.sum(
        np.array(draws) < [*true[:2], true[2][0], np.sum(((y - true[2] - true[0] * z) / pattern) ** 2)],
        axis=0,
    )


@pytest.mark.parametrize("sd_error", [1, 1.5])
def test_a_partially_linear_model_is_calibrated_unless_the_noise_is_misstated(sd_error):
    rng = np.random.default_rng(1)
    ranks = np.array([partially_linear_ranks(rng, sd_error) for _ in range(200)])
    least = min(stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue for column in ranks.T)
    assert (least > 1e-4) == (sd_error == 1)


@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_the_fit_is_in_the_user_s_order_and_units_and_equals_the_prediction(n_rows):
    X = pd.DataFrame({"x": RNG.random(n_rows), "colour": RNG.choice(["red", "blue"], n_rows)})
    truth = 1e4 * ((X["x"] > 0.5) - 1.0 * (X["colour"] == "red")).to_numpy()
    sampler = mw.ForestSampler(X, 1e4, n_trees=10, random_state=0)
    for sweep in range(150):
        f = sampler.step(truth, 1000 if sweep < 100 else np.full(n_rows, 1000))
        if sweep >= 148:
            sampler.keep()
    assert np.abs(f - truth).mean() < 400
    assert_allclose(sampler.predict(X), f, atol=0.5)
    assert_array_equal(sampler.predict_draws(X[:9])[1], sampler.predict(X[:9]))


def test_a_row_of_infinite_noise_is_left_out():
    sampler, y = mw.ForestSampler(np.zeros((4, 1)), 10, n_trees=2, random_state=0), [1, 1, np.nan, 50]
    fits = [sampler.step(y, [0.1, 0.1, np.inf, np.inf]) for _ in range(300)]
    assert_allclose(np.mean(fits[50:], axis=0), 1, atol=0.05)


def test_a_pickled_copy_goes_on_with_the_same_draws():
    X, y = RNG.random((100, 2)), RNG.normal(size=100)
    sampler = mw.ForestSampler(X, 1, n_trees=5, n_warmup=16, random_state=0)
    for _ in range(7):
        sampler.step(y, 0.5 + X[:, 0])
    sampler.keep()
    copy = pickle.loads(pickle.dumps(sampler))
    assert_array_equal(*([each.step(y, 1) for _ in range(70)] for each in (sampler, copy)))
    assert_array_equal(sampler.predict_draws(X), copy.predict_draws(X))


@pytest.mark.parametrize(
    ("y", "sd", "message"),
    [
        ([1, 2], 1, "X has 3 rows"),
        ([1, 2, np.nan], 1, "row 2 has nan"),
        ([1, 2, 3], 0, "noise_sd must be positive"),
        ([1, 2, 3], [1, np.nan, 1], "noise_sd must be positive"),
        ([1, 2, 3], [1, 1], "X has 3 rows"),
        (["a", "b", "c"], 1, "must be numbers"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(y, sd, message):
    sampler, twin = (mw.ForestSampler(np.eye(3), 1, n_trees=3, random_state=0) for _ in range(2))
    with pytest.raises(ValueError, match=message):
        sampler.step(y, sd)
    assert_array_equal(sampler.step([1, 2, 3], 1), twin.step([1, 2, 3], 1))
    with pytest.raises(ValueError, match="No draw has been kept"):
        sampler.predict_draws(np.eye(3))


def test_very_precise_rows_leave_the_others_their_own_mean():
    rng = np.random.default_rng(0)
    is_precise = np.arange(1000) >= 600
    sds = np.where(is_precise, 1e-4, 1.0)
    y = np.where(is_precise, 1.0, -0.5) + sds * rng.normal(size=1000)
    sampler = mw.ForestSampler(1.0 * is_precise[:, None], forest_sd=1.0, n_trees=50, random_state=0)
    means = np.array([sampler.step(y, sds)[0] for _ in range(1500)])[500:]
    assert means.mean() == pytest.approx(y[:600].mean(), abs=0.02)
    assert means.std() == pytest.approx(600**-0.5, rel=0.25)
