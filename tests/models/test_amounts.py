"""Amounts, hurdles and ordered classes: exact answers under any weights, and what a user sees."""

import warnings

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from sklearn.metrics import get_scorer

import mixwell as mw
from mixwell.families import Latent, generalised_gamma, latents
from mixwell.families import count as count_family
from mixwell.families.noise import RandomNoise, StratifiedNoise
from mixwell.terms.rows import Rows

SHORT = {
    "n_trees": 30,
    "smooth": False,
    "n_chains": 2,
    "n_warmup": 150,
    "n_draws": 150,
    "n_jobs": 1,
    "random_state": 0,
}
# With a constant column the model is one leaf, so its posterior can be found on a grid.
ONE_LEAF = SHORT | {"n_trees": 1, "additive": False, "leaf_sd": 1.0, "offset": 0.0, "weights": "counts"}
ONE_LEAF |= {"n_draws": 8000, "moves_per_tree": 1}
RNG = np.random.default_rng(0)
X = RNG.random((600, 2))
LEVELS = ["poor", "fair", "good", "best"]
RATINGS = np.array(LEVELS)[np.digitize(3 * X[:, 0] + RNG.normal(size=600), [0.5, 1.5, 2.8])]


def errors_from_grid(draws, grids, log_posterior):
    """Of each quantity's mean and sd, in Monte Carlo errors."""
    mass, errors = special.softmax(log_posterior), []
    for values, grid in zip(draws, grids, strict=True):
        mean = np.sum(mass * grid)
        for drawn, exact in ((values, mean), ((values - mean) ** 2, np.sum(mass * (grid - mean) ** 2))):
            errors.append(abs(drawn.mean() - exact) / mw.diagnose(drawn[..., None]).mcse[0])
    return max(errors)


@pytest.mark.parametrize("form", ["gamma", "count", "reciprocal count"])
def test_a_weighted_hurdle_has_the_exact_posterior(form, monkeypatch):
    monkeypatch.setattr(count_family, "_is_overdispersed", lambda *_: form != "count")
    y, weights = np.array([0, 1, 2, 3, 7.0]), np.array([9.5, 8.3, 4, 2.6, 1.2])
    model = mw.BARTRegressor(family="hurdle_gamma" if form == "gamma" else "hurdle_count", **ONE_LEAF)
    monkeypatch.setattr(mw.families.gamma.Gamma, "settled", lambda settings, *_: settings)
    model.fit(np.zeros((5, 1)), y, weights)
    leaf, log_shape = np.meshgrid(np.linspace(-5, 4, 300), np.linspace(-6, 14, 400))
    shape, prior = np.exp(log_shape), 1.5 * leaf - np.exp(leaf) - np.exp(-log_shape / 2) - log_shape / 2
    if form == "gamma":
        densities = [stats.gamma.logpdf(each, shape, scale=np.exp(-leaf) / shape) for each in y[1:]]
    else:
        law = shape, 1 / (1 + np.exp(leaf if form == "count" else -leaf) / (1 + shape))
        densities = [stats.nbinom.logpmf(each, *law) - np.log(stats.nbinom.sf(0, *law)) for each in y[1:]]
    drawn = model._posterior.latent(Rows(np.zeros((1, 1)))).predictors[0].reshape(2, -1).astype(float)
    draws = drawn, np.log(model.parameters_["shape" if form == "gamma" else "size"])
    likelihood = np.tensordot(weights[1:], densities, 1)
    assert errors_from_grid(draws, (leaf, log_shape), prior + likelihood) < 4
    assert errors_from_grid(draws, (leaf, log_shape), prior + 1.5 * likelihood) > 4


@pytest.mark.parametrize("weights", [[3, 1, 9, 2], [2.3, 0.6, 7.5, 3.2], [3000, 400.5, 9000, 2000]])
def test_weighted_ordered_classes_have_the_exact_posterior(weights, monkeypatch):
    monkeypatch.setattr(mw.families.ordinal, "_STRETCH_SD", 0.5)
    model = mw.BARTClassifier(ordinal=True, **ONE_LEAF).fit(np.zeros((4, 1)), range(4), weights)
    cutpoints = model.parameters_["cutpoints"]
    f = model._posterior.latent(Rows(np.zeros((1, 1)))).predictors[0].reshape(2, -1).astype(float)
    stretch = np.log(model.parameters_["usual_stretch"])
    draws = f, np.log(-cutpoints[..., 0]), np.log(cutpoints[..., 2]), stretch
    axes = [each.mean() + each.std() * np.linspace(-8, 6, 36) for each in draws[:3]]
    grids = f, below, above, stretch = np.meshgrid(*axes, np.linspace(-1.5, 1.2, 28), sparse=True)
    ends = special.ndtr(
        np.stack([-np.exp(below) - f + 0 * above, 0 * (below + above) - f, np.exp(above) - f + 0 * below])
    )
    likelihood = np.tensordot(weights, np.log(np.diff(ends, axis=0, prepend=0, append=1) + 1e-300), 1)
    prior = -(f**2) / 2 + 9 * stretch - 4 * np.exp(2 * stretch)  # Its square is Gamma(4.5, rate 4).
    prior = prior + sum(gap - stretch - np.exp(gap - stretch) / 2 for gap in (below, above))
    # No probability depends on the stretch alone, and thousands of latents let it move only slowly.
    judged = slice(4 if sum(weights) < 100 else 3)
    assert errors_from_grid(draws[judged], grids[judged], prior + likelihood) < 4
    assert errors_from_grid(draws[judged], grids[judged], prior + 1.5 * likelihood) > 4


sums_between = numba.njit(lambda low, high, n, rng: latents.sums_between(low, high, n, rng))


@pytest.mark.parametrize("n", [1, 300])
@pytest.mark.parametrize("bounds", [(-0.3, 1), (-2.5, 0.1), (2, 2.004), (3, 5), (-45.1, -45), (-1e30, 0.5)])
def test_latents_between_two_bounds_have_the_right_sums(bounds, n):
    rng, law = np.random.default_rng(0), stats.truncnorm(*bounds)
    mean, sd = law.mean(), law.std()
    sums, squares = np.transpose([sums_between(*map(float, bounds), n, rng) for _ in range(3000)])
    reference = law.cdf if n == 1 else stats.norm(n * mean, np.sqrt(n) * sd).cdf
    assert stats.kstest(sums, reference).pvalue > 1e-4
    if n > 1:
        fewer = np.array([sums_between(*map(float, bounds), n // 2, rng) for _ in range(2000)])
        exact_sums, exact_squares = (fewer[::2] + fewer[1::2]).T
        for tilt in (-sd, 0, sd):  # so that their dependence counts too
            slope = 2 * (mean + tilt)
            assert stats.ks_2samp(squares - slope * sums, exact_squares - slope * exact_sums).pvalue > 1e-4


@pytest.mark.parametrize(("sigma", "q"), [(0.7, 0.7), (1.2, 0.01), (1.0, -0.3)])
def test_the_generalised_gamma_has_a_mean_of_1_and_draws_that_follow_its_density(sigma, q):
    sigma, q, ratios = np.array([[sigma]]), np.array([[q]]), np.array([0.01, 0.5, 3, 20])
    draws = generalised_gamma.draw(sigma, q, StratifiedNoise(20_000))[:, 0]

    def density(log_ratio, power):
        return np.exp(generalised_gamma.log_density(np.exp(log_ratio), sigma, q) + power * log_ratio).item()

    assert_allclose([integrate.quad(density, -30, 30, (k,), points=[0])[0] for k in (1, 2)], 1, rtol=1e-6)
    below = [integrate.quad(density, -30, np.log(ratio), (1,))[0] for ratio in ratios]
    assert_allclose(np.mean(draws[:, None] < ratios, axis=0), below, atol=1e-4)


@pytest.mark.parametrize(
    "noise", [StratifiedNoise(40_000), RandomNoise(np.random.default_rng(0), (40_000, 1))]
)
def test_a_count_hurdle_s_draws_mean_and_variance_follow_its_density(noise):
    family = mw.families.hurdle.Hurdle(1.0, 1.0, count_family.PositiveCount(1.0, 1.0, None, False), 0.5)
    y = np.arange(200.0)
    one = Latent(np.zeros((2, 1, 200), np.float32), {"size": np.array([[0.6]])}, Rows(np.zeros((200, 1))))
    p = np.exp(family.log_density(one, y))[0]
    assert_allclose(
        [p.sum(), p @ y, p @ y**2 - (p @ y) ** 2], [1, family.mean(one)[0, 0], family.variance(one)[0, 0]]
    )
    draws = family.observe(one._replace(predictors=one.predictors[..., :1]), noise)
    assert (
        stats.chisquare(
            np.bincount(draws.ravel().clip(0, 10).astype(int)), 40_000 * np.r_[p[:10], p[10:].sum()]
        ).pvalue
        > 1e-4
    )


@pytest.mark.parametrize(("law", "is_cut"), [(stats.gamma(0.5), False), (stats.lognorm(1.3), True)])
def test_means_and_quantiles_hold_under_a_tail_of_any_weight(law, is_cut):
    rng = np.random.default_rng(1)
    rows = rng.random((4000, 2))
    y = (rng.random(4000) < 0.4 + 0.5 * rows[:, 1]) * np.exp(5 + 2 * rows[:, 0]) * law.rvs(4000, rng)
    model = mw.BARTRegressor(family="hurdle", **SHORT).fit(rows[:2000], y[:2000])
    assert ("q" in model.parameters_) == is_cut
    assert model.predict(rows[:2000]).mean() == pytest.approx(y[:2000].mean(), rel=0.05)
    assert np.abs(model.zero_probability(rows) - (0.6 - 0.5 * rows[:, 1])).mean() < 0.04
    shares = np.array([0.05, 0.7, 0.9, 0.98])
    quantiles = model.predict_quantiles(rows[2000:], shares)
    assert not quantiles[:, 0].any()
    below = np.mean(y[2000:, None] <= quantiles, axis=0)
    assert np.all(np.abs(below - shares)[1:] < 4 * np.sqrt(shares * (1 - shares) / 1000)[1:])
    assert_allclose(model.predict_quantiles(rows[:9], [0.05, 0.95]), model.predict_interval(rows[:9]))


@pytest.mark.parametrize("family", ["gamma", "hurdle_gamma", "hurdle_count"])
def test_an_offset_multiplies_the_amount(family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": X[:, 0], "log_years": rng.uniform(2, 4, 600)})
    y = rng.poisson(2 * np.exp(table["log_years"])) * (rng.random(600) < (1 if family == "gamma" else 0.6))
    model = mw.BARTRegressor(family=family, offset="log_years", **SHORT).fit(table, y)
    above = 1 if family == "gamma" else 1 - model.zero_probability(table)
    errors = model.predict(table) / above / (2 * np.exp(table["log_years"])) - 1
    assert np.sqrt(np.mean(errors**2)) < 0.05  # a third of one row's noise


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(pd.Categorical(RATINGS, ["none", *LEVELS], ordered=True)),
        pd.Categorical(RATINGS, LEVELS, ordered=True),
        pl.Series(RATINGS, dtype=pl.Enum(LEVELS)),
    ],
    ids=["pandas", "Categorical", "polars"],
)
def test_an_ordered_target_is_ordinal(y, tmp_path):
    mw.BARTClassifier(**SHORT).fit(X, y).save(tmp_path / "model")
    model = mw.load(tmp_path / "model").extend(X, RATINGS, n_draws=50)
    assert model.classes_.tolist() == LEVELS
    gaps = np.diff(model.parameters_["cutpoints"])
    assert np.all(np.abs(gaps.mean(axis=(0, 1)) - [1, 1.3]) < 3 * gaps.std(axis=(0, 1)))
    assert mw.diagnose(gaps).ess.min() > 0.1 * gaps[..., 0].size
    assert_array_equal(model.predict([[0, 0.5], [1, 0.5]]), ["poor", "best"])
    with pytest.warns(mw.ClassOrderWarning):
        probabilities = model.predict_proba(X)
    shares = [np.mean(model.predict_draws(X) == level) for level in LEVELS]
    assert_allclose(shares, probabilities.mean(axis=0), atol=0.005)


def test_a_scorer_that_would_misread_the_classes_is_warned_of():
    model, y = (
        mw.BARTClassifier(**SHORT | {"n_warmup": 20, "n_draws": 10, "leaf_sd": 0.2}),
        pd.Categorical(RATINGS, LEVELS, True),
    )
    with pytest.warns(mw.ClassOrderWarning, match="integer codes"):
        misread = get_scorer("neg_log_loss")(model.fit(X, y), X, y)
    with warnings.catch_warnings(action="error", category=mw.ClassOrderWarning):
        model.score(X, y)
        probabilities = model.set_params(ordinal=LEVELS).fit(X, y).predict_proba(X)
        score = get_scorer("neg_log_loss")(model.set_params(ordinal=True).fit(X, y.codes), X, y.codes)
    assert misread < score == pytest.approx(np.log(probabilities[range(len(y)), y.codes]).mean())


def test_an_order_can_be_given_or_refused():
    def classes(y, **ordinal):
        model = mw.BARTClassifier(**SHORT | {"n_warmup": 5, "n_draws": 4, "leaf_sd": 0.2}, **ordinal).fit(
            X, y
        )
        return model.classes_.tolist(), "cutpoints" in model.parameters_

    assert classes(pl.Series(RATINGS, dtype=pl.Enum(LEVELS)), ordinal=False) == (sorted(LEVELS), False)
    assert classes(RATINGS, ordinal=LEVELS) == (LEVELS, True)
    assert classes(np.digitize(X[:, 0], [0.3, 0.6]), ordinal=True) == ([0, 1, 2], True)
    assert classes(pd.cut(20 * X[:, 0], [-1, 5, 10, 20])) == (["(-1, 5]", "(5, 10]", "(10, 20]"], True)
    two = np.where(X[:, 0] > 0.5, "high", "low")
    assert classes(pl.Series(two, dtype=pl.Enum(["low", "high"]))) == (["high", "low"], False)
    assert classes(two, ordinal=["low", "high"]) == (["low", "high"], False)


@pytest.mark.parametrize("factor", [1, 3])
def test_the_cutpoints_stretch_only_for_a_column_that_favours_both_ends(factor):
    sds = np.where(X[:, 1] > 0.5, factor, 1)
    y = np.digitize(X[:, 0] + sds * np.random.default_rng(1).normal(size=600), [-0.3, 0.5, 1.3])
    model = mw.BARTClassifier(ordinal=True, **SHORT).fit(X, y)
    low, high = model.explain([[0.5, 0.25], [0.5, 0.75]], background=X, of="stretch").values[:, 1]
    assert 0.5 * np.log(factor) - 0.1 < low - high < np.log(factor) + 0.1  # The prior shrinks it.
    assert model.checks_["order"].passed


def test_the_check_finds_a_column_that_favours_alternate_classes():
    y = np.random.default_rng(1).integers(6, size=600)
    y = np.where(X[:, 1] > 0.5, y - y % 2, y)
    check = mw.BARTClassifier(ordinal=True, **SHORT).fit(X, y).checks_["order"]
    assert (check.passed, check.column) == (False, "x1")


def test_separable_classes_get_a_plain_sum_of_trees_and_keep_it():
    short = SHORT | {"n_trees": "auto", "n_warmup": 5, "n_draws": 4}
    for y, is_plain in ((RATINGS, False), (np.digitize(X[:, 0], [0.3, 0.6]), True)):
        weights = 1 + np.arange(600) % 2
        model = mw.BARTClassifier(weights="counts", **short).fit(X, y, weights).extend(X, y, weights)
        assert (set(model.trees()["term"]) == {"forest"}) == is_plain


def test_an_ordinal_model_finds_an_interaction():
    y = np.digitize(
        12 * (X[:, 0] - 0.5) * (X[:, 1] - 0.5) + np.random.default_rng(0).normal(size=600), [-0.5, 0.5]
    )
    assert mw.BARTClassifier(ordinal=True, **SHORT).fit(X, y).interactions(X).row(0)[2] > 0.5


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (mw.BARTRegressor(family="gamma"), X[:, 0].round(1), "family='hurdle'"),
        (mw.BARTRegressor(target_scale="log"), X[:, 0].round(1), "family='hurdle'"),
        (mw.BARTRegressor(noise="student", **SHORT), (X[:, 0] - 0.7).clip(0), "family='hurdle'"),
        (mw.BARTRegressor(noise="student", target_scale="log"), X[:, 0], "family='gamma'"),
        (mw.BARTRegressor(family="count"), X[:, 0], "family='gamma'"),
        (mw.BARTRegressor(family="hurdle"), X[:, 0], "no zeros.*family='gamma'"),
        (mw.BARTRegressor(family="hurdle"), 0 * X[:, 0], "Every value"),
        (mw.BARTRegressor(family="hurdle"), X[:, 0] - 0.5, "negative"),
        (mw.BARTRegressor(family="gamma", noise="varying"), X[:, 0], "own noise"),
        (mw.BARTClassifier(ordinal=True), RATINGS, "no order of its own"),
        (mw.BARTClassifier(ordinal=LEVELS[1:]), RATINGS, "'poor', which its order leaves out"),
        (mw.BARTClassifier(ordinal=["poor", "poor"]), RATINGS, "distinct classes"),
    ],
)
def test_a_target_that_does_not_suit_is_refused_with_the_remedy(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


move = numba.njit(
    lambda log_ratios, weights, law, rng: generalised_gamma.move(log_ratios, weights, law[:1], law[1:], rng)
)


def test_the_residuals_law_has_the_exact_posterior():
    rng, law, draws = np.random.default_rng(0), np.ones(2), np.empty((6000, 2))
    ratios, weights = rng.lognormal(-0.5, 1, 30), rng.uniform(0.5, 2, 30)
    for draw in draws:
        move(np.log(ratios), weights, law, rng)
        draw[:] = law
    log_sigma, q = np.meshgrid(np.linspace(-2, 1.5, 200), np.arange(-2.995, 4, 0.01))
    is_allowed = (abs(q) > 0.01) & (np.exp(log_sigma) * q > -0.5)
    log_sigma, q = log_sigma[is_allowed], q[is_allowed]
    likelihood = generalised_gamma.log_density(ratios, np.exp(log_sigma)[:, None], q[:, None]) @ weights
    prior, drawn = log_sigma - np.exp(log_sigma) - q**2 / 8, draws.T.reshape(2, 2, -1)
    assert errors_from_grid((np.log(drawn[0]), drawn[1]), (log_sigma, q), prior + likelihood) < 4
    assert errors_from_grid((np.log(drawn[0]), drawn[1]), (log_sigma, q), prior + 1.5 * likelihood) > 4
