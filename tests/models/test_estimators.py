"""What the estimators promise: scikit-learn's contract, and numbers that agree with each other."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixwell as mw
from tests.forest import naive

pytestmark = pytest.mark.usefixtures("brief_verdict")

QUICK = {"n_chains": 1, "n_warmup": 40, "n_draws": 10, "n_jobs": 1}
SHORT = {"n_trees": 30, "n_chains": 4, "n_warmup": 200, "n_draws": 250, "random_state": 0}

PLAIN = {"additive": False, "smooth": False}

RNG = np.random.default_rng(0)
X = RNG.random((300, 3))
F = np.sin(4 * X[:, 0]) + X[:, 1]
Y = F + RNG.normal(0, 0.3, 300)


@pytest.fixture(scope="module")
def model():
    return mw.BARTRegressor(**SHORT).fit(X, Y)


@parametrize_with_checks(
    [
        mw.BARTRegressor(n_trees=10, **QUICK),
        mw.BARTClassifier(n_trees=10, **QUICK),
        mw.BayesianCARTRegressor(**QUICK),
        mw.BayesianCARTClassifier(**QUICK),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are not always counts, and give other draws"
    },
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_pipelines_cross_validation_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), mw.BARTClassifier(n_trees=20, random_state=0, **QUICK))
    assert cross_val_score(pipeline, X, Y > 1, cv=3, scoring="roc_auc").min() > 0.8
    search = GridSearchCV(
        mw.BARTRegressor(n_trees=20, random_state=0, **QUICK), {"leaf_sd": [1e-5, None]}, cv=3
    )
    assert search.fit(X, Y).best_params_ == {"leaf_sd": None}


def test_a_stated_length_is_run_exactly():
    model = mw.BARTRegressor(n_trees=5, n_chains=3, n_warmup=7, n_draws=11, thin=4).fit(X, Y)
    assert model.diagnostics_.n_sweeps == 7 + 11 * 4
    assert model.mean_draws(X[:2]).shape == model.predict_draws(X[:2]).shape == (3, 11, 2)


def test_means_and_intervals_are_those_of_the_draws(model):
    draws = model.mean_draws(X).reshape(-1, len(X))
    assert_allclose(model.predict(X), draws.mean(axis=0), atol=1e-5)
    assert_allclose(model.predict_summary(X)[:, 0], draws.mean(axis=0), atol=1e-5)
    assert_allclose(model.mean_interval(X, 0.8), np.quantile(draws, [0.1, 0.9], axis=0).T, atol=1e-5)
    sigma = model.sigma_draws_.reshape(-1, 1)
    for limit, probability in zip(model.predict_interval(X, 0.8).T, (0.1, 0.9), strict=True):
        assert_allclose(stats.norm.cdf(limit, draws, sigma).mean(axis=0), probability, atol=0.02)
    noise = (model.predict_draws(X).reshape(draws.shape) - draws) / sigma
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3


def test_a_log_target_is_answered_draw_by_draw(model):
    logged = mw.BARTRegressor(target_scale="log", **SHORT).fit(X, np.exp(Y))
    means = logged.mean_draws(X)
    assert_allclose(logged.predict(X), means.mean(axis=(0, 1)), rtol=1e-5)
    assert_allclose(logged.mean_interval(X), np.quantile(means, [0.05, 0.95], axis=(0, 1)).T, rtol=1e-4)
    # With normal noise, smearing agrees with the lognormal formula.
    lognormal = np.exp(model.mean_draws(X) + model.sigma_draws_[..., None] ** 2 / 2).mean(axis=(0, 1))
    assert np.abs(np.log(logged.predict(X) / lognormal)).mean() < 0.015
    gaps = np.log(logged.predict_interval(X)) - model.predict_interval(X)
    assert np.abs(gaps).mean() < 4 * model.diagnostics_.monte_carlo_error
    with pytest.raises(ValueError, match="positive"):
        logged.fit(X, Y)


def test_the_fit_follows_a_change_of_units(model):
    rescaled = mw.BARTRegressor(**SHORT).fit(X, Y * 2.0**-40)
    assert_allclose(rescaled.predict(X) * 2.0**40, model.predict(X), atol=1e-9)
    assert rescaled.diagnostics_.noise.ess == pytest.approx(model.diagnostics_.noise.ess, rel=0.03)
    assert (
        np.abs(mw.BARTRegressor(**SHORT).fit(X * 1e-7, Y).predict(X * 1e-7) - model.predict(X)).mean() < 0.015
    )


def agree(first, second, rows, shift=0.0):
    """Whether two fits differ by no more than their Monte Carlo errors allow."""
    one, other = (mw.diagnose(fit.mean_draws(rows)) for fit in (first, second))
    errors = (one.mean - (other.mean - shift)) / np.hypot(one.mcse, other.mcse)
    return np.mean(errors**2) < 2 and 0.9 < np.mean(one.sd / other.sd) < 1.1


def test_the_order_of_rows_does_not_matter(model):
    assert agree(model, mw.BARTRegressor(**SHORT).fit(X[::-1], Y[::-1]), X)


@pytest.mark.parametrize(("kind", "y"), [(mw.BARTRegressor, Y), (mw.BARTClassifier, Y > 1)])
def test_weights_count_repeats(kind, y):
    repeats = np.random.default_rng(1).integers(0, 5, len(X))
    kind = partial(kind, weights="counts", **PLAIN)
    weighted = kind(thin=8, **SHORT).fit(X, y, sample_weight=repeats)
    assert agree(weighted, kind(thin=8, **SHORT).fit(X.repeat(repeats, axis=0), y.repeat(repeats)), X)
    assert not agree(weighted, kind(thin=8, **SHORT).fit(X, y, sample_weight=repeats / 2), X)


def test_trees_summed_by_hand_give_the_prediction_far_from_zero():
    far = mw.BARTRegressor(**SHORT, **PLAIN).fit(X, Y + 1e12)
    posterior = far._posterior
    by_hand = naive.sum_trees(posterior.binning.table(X[:20]), posterior.draws.terms[0, "forest"].forests[-1])
    by_hand = posterior.family.offset + posterior.family.scale * by_hand
    assert_allclose(far.mean_draws(X[:20])[-1, -1], by_hand, rtol=0, atol=2e-4)
    assert agree(mw.BARTRegressor(**SHORT, **PLAIN).fit(X, Y), far, X, shift=1e12)


@pytest.mark.parametrize("kind", [mw.BARTRegressor, mw.BayesianCARTRegressor])
def test_noise_of_a_ten_thousandth_of_the_range_is_resolved(kind):
    rng = np.random.default_rng(2)
    steps = rng.integers(0, 3, (6000, 2))
    f = (steps[:, 0] + (steps[:, 1] == 1)) / 3
    model = kind(n_chains=2, n_warmup=300, n_draws=200, noise_scale=1e-4, random_state=0)
    model.fit(steps, rng.normal(f, 1e-4))
    assert model.sigma_draws_.mean() == pytest.approx(1e-4, rel=0.04)
    assert_allclose(model.predict(steps), f, atol=2e-5)


def test_a_classifier_draws_its_own_labels():
    labels = np.where(Y > 1, "high", "low")
    model = mw.BARTClassifier(**SHORT).fit(X, labels)
    assert_allclose(
        (model.predict_draws(X) == "low").mean(axis=(0, 1)), model.predict_proba(X)[:, 1], atol=0.07
    )
    assert_array_equal(model.predict_draws(X, 1), model.predict_draws(X, 1))


def test_export_to_arviz(model):
    posterior = model.to_arviz(X[:3]).posterior
    assert posterior["mean"].dims == ("chain", "draw", "row")
    assert_array_equal(posterior["sigma"], model.sigma_draws_)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_trees": 0},
        {"n_draws": 2.5},
        {"n_chains": "many"},
        {"split_probability": 1},
        {"leaf_sd": float("nan")},
        {"leaf_sd": 1e-300},
        {"noise_scale": 1e300},
        {"offset": 1e300},
        {"target_scale": "sqrt"},
        {"moves": "hop"},
        {"moves": {"shift": 1}},
        {"moves": {"twiggy": -1}},
        {"random_state": -1},
        {"n_draws": 10**9},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting)).removesuffix('s')}|seed"):
        mw.BARTRegressor(**setting).fit(X, Y)


def test_a_later_process_compiles_nothing(tmp_path):
    program = (
        "import mixwell as mw, numpy as np; X = np.eye(9); "
        "[kind(n_warmup=5, n_draws=5).fit(X, X[0] > 0).save('m') or mw.load('m').extend(X, X[0] > 0).predict(X) "
        "for kind in (mw.BARTRegressor, mw.BayesianCARTClassifier)]"
    )
    runs = [
        subprocess.run([sys.executable, "-W", "ignore", "-c", program], cwd=tmp_path, capture_output=True)
        for _ in range(2)
    ]
    assert (runs[1].returncode, runs[1].stderr) == (0, b"")


def test_a_process_that_must_compile_says_so(tmp_path):
    program = "from mixwell.forest.merging import *; first_alike(Trees.empty(0, 0), np.zeros((0, 4), int))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert (
        b"compiling"
        in subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True).stderr
    )
