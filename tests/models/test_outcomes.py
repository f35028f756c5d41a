"""What each further outcome promises its users."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from sklearn.model_selection import cross_val_score

import mixwell as mw
from mixwell.families.concordance import concordance
from mixwell.families.noise import _poisson_quantile

RUN = {"n_trees": 40, "n_chains": 2, "n_warmup": 300, "n_draws": 200, "thin": 2, "random_state": 0}
RNG = np.random.default_rng(0)
N = 1500
X = pd.DataFrame({"x": RNG.random(N), "w": RNG.random(N), "years": RNG.uniform(0.5, 4, N)})
IS_HIGH, NOISE, COIN = (X["x"] > 0.5).to_numpy(), RNG.normal(size=N), RNG.random(N) < 0.5


@pytest.mark.parametrize(
    "model", [mw.BARTClassifier(**RUN), mw.BayesianCARTClassifier(n_draws=100, random_state=0)]
)
def test_renaming_the_classes_only_reorders_the_probabilities(model):
    codes = np.digitize(X["x"] + 0.1 * NOISE, [0.25, 0.5, 0.75])
    first = model.fit(X, np.array(list("abcd"))[codes]).predict_proba(X)
    assert np.mean(first.argmax(axis=1) == codes) > 0.7
    assert_allclose(
        model.fit(X, np.array([7, 2, 9, 0])[codes]).predict_proba(X)[:, [2, 1, 3, 0]], first, rtol=1e-12
    )
    assert_allclose(np.mean(model.predict_draws(X[:200]) == 9), first[:200, 2].mean(), atol=0.01)


def test_varying_noise_gives_intervals_of_the_local_width():
    sds = np.where(IS_HIGH, 2, 0.2)
    model = mw.BARTRegressor(noise="varying", **RUN).fit(X, X["w"] + sds * NOISE)
    for side in (IS_HIGH, ~IS_HIGH):
        assert np.median(model.noise_sd(X[side])) == pytest.approx(sds[side][0], rel=0.12)
        assert np.median(np.diff(model.predict_interval(X[side]))) == pytest.approx(
            3.29 * sds[side][0], rel=0.15
        )


def test_student_noise_is_not_swayed_by_outliers():
    y = IS_HIGH + 0.1 * NOISE + 30 * (np.arange(N) % 50 == 0)
    errors = [
        np.abs(mw.BARTRegressor(noise=noise, **RUN).fit(X, y).predict(X) - IS_HIGH).mean()
        for noise in ("student", "constant")
    ]
    assert errors[0] < 0.06 < 0.3 < errors[1]


@pytest.mark.parametrize(("rate", "size"), [(0.5, 5.0), (400, 3.0), (400, 1e6)])
def test_counts_scale_with_the_exposure_and_intervals_match_their_draws(rate, size):
    rng, mean = np.random.default_rng(1), rate * (1 + IS_HIGH) * X["years"].to_numpy()
    model = mw.BARTRegressor(family="count", exposure="years", **RUN).fit(
        X, rng.poisson(mean * rng.gamma(size, 1 / size, N))
    )
    assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.13
    assert model.diagnostics_.rhat < 1.2
    assert_allclose(model.predict(X.assign(years=3 * X["years"])), 3 * model.predict(X))
    from_draws = np.quantile(model.predict_draws(X), [0.05, 0.95], axis=(0, 1)).mean(axis=1)
    assert_allclose(model.predict_interval(X).mean(axis=0), from_draws, rtol=0.06, atol=0.05)


@given(st.floats(1e-3, 1e6), st.floats(1e-4, 1 - 1e-4))
def test_the_poisson_quantile(rate, share):
    found = _poisson_quantile(rate, share, special.ndtri(share))
    assert stats.poisson.cdf(found - 1, rate) - 1e-3 < share < stats.poisson.cdf(found, rate) + 1e-3


def test_one_wild_value_does_not_widen_student_intervals():
    y = np.r_[99999, IS_HIGH[1:] + 0.1 * NOISE[1:]]
    assert np.median(np.diff(mw.BARTRegressor(noise="student", **RUN).fit(X, y).predict_interval(X))) < 0.4


def test_a_log_target_with_varying_noise_has_a_steady_mean():
    model = mw.BARTRegressor(noise="varying", target_scale="log", **RUN).fit(
        X[:300], np.exp(1.5 * NOISE[:300])
    )
    assert np.median(model.predict(X)) == pytest.approx(np.exp(1.5 * NOISE[:300]).mean(), rel=0.2)
    assert model.predict(X).max() < 200


def test_fractional_weights_with_a_rare_class():
    y = np.arange(N) % 100 == 0
    model = mw.BARTClassifier(**RUN | {"n_chains": 8, "thin": 10}).fit(X, y, 0.5 + X["w"])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.01, rel=0.5)
    assert model.diagnostics_.rhat < 1.03


def test_times_in_whole_years_give_kaplan_and_meier_s_curve():
    years = np.random.default_rng(1).geometric(0.5, N)
    model = mw.BARTSurvival(**RUN).fit(np.zeros((N, 1)), years, event=np.ones(N))
    assert_allclose(model.survival([[0]], [1, 2, 3])[0], [np.mean(years > t) for t in (1, 2, 3)], atol=0.025)


def test_survival_curves_recover_a_censored_weibull():
    rng, risk = np.random.default_rng(1), np.where(IS_HIGH, 3.0, 1.0)
    ends, watched, times = np.sqrt(rng.exponential(1 / risk)), rng.uniform(0, 2, N), np.linspace(0, 1.2, 20)
    y, event = np.minimum(ends, watched), ends < watched
    model = mw.BARTSurvival(**RUN).fit(X, y, event=event)
    truth, band = np.exp(-risk[:, None] * times**2), model.survival_interval(X, times)
    assert np.abs(model.survival(X, times) - truth).mean() < 0.035
    assert np.mean((band[..., 0] <= truth) & (truth <= band[..., 1])) > 0.85
    grid = np.linspace(0, model.horizon_, 800)
    assert_allclose(model.predict(X[:5]), integrate.trapezoid(model.survival(X[:5], grid), grid), rtol=1e-3)
    assert np.mean(model.predict_draws(X) > 0.6) == pytest.approx(model.survival(X, 0.6).mean(), abs=0.005)
    structured = np.rec.fromarrays([event, y], names="status,time")
    assert_array_equal(mw.BARTSurvival(**RUN).fit(X, structured).predict(X), model.predict(X))
    assert cross_val_score(model, X, np.column_stack([y, event]), cv=2).min() > 0.58


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 4)), min_size=1, max_size=25))
def test_concordance_counts_the_pairs(rows):
    pairs = [
        (p < q) + (p == q) / 2
        for t, ended, p in rows
        for u, other, q in rows
        if ended and (t < u or (t == u and not other))
    ]
    assert_allclose(concordance(*np.array(rows, float).T), np.mean(pairs) if pairs else np.nan)


def test_causal_effects_under_confounding(tmp_path):
    treated, effect = np.random.default_rng(1).random(N) < 0.15 + 0.7 * X["w"], 1 + 2 * IS_HIGH
    y = 5 * X["w"] + effect * treated + 0.5 * NOISE
    mw.CausalBART(**RUN).fit(X, y, treatment=treated).save(tmp_path / "model")
    model = mw.load(tmp_path / "model")
    assert np.sqrt(np.mean((model.effect(X) - effect) ** 2)) < 0.25
    for where in (np.ones(N, bool), treated.to_numpy(), IS_HIGH):
        found = model.average_effect(X, where)
        assert_allclose(found.draws, model.effect_draws(X)[..., where].mean(axis=2), atol=1e-4)
        assert abs(found.value - effect[where].mean()) < 3.5 * found.draws.std() < 0.25
    weighted = model.average_effect(X, sample_weight=X["years"]).value
    assert weighted == pytest.approx(np.average(model.effect(X), weights=X["years"]), abs=1e-4)
    assert_allclose(model.predict(X, treatment=1) - model.predict(X, treatment=0), model.effect(X), atol=1e-4)
    lower, upper = model.predict_interval(X, treatment=treated).T
    assert 0.88 < np.mean((lower < y) & (y < upper)) < 0.96
    assert not model.overlap(X).is_poor


def test_rows_without_overlap_are_named():
    with pytest.warns(UserWarning, match="Overlap is poor"):
        model = mw.CausalBART(**RUN).fit(X, NOISE, treatment=COIN & (X["x"] > 0.3))
    named = np.isin(np.arange(N), model.overlap(X).rows)
    assert np.mean(named == (X["x"] < 0.3)) > 0.95
    assert not model.overlap(X, sample_weight=~named).is_poor


def test_the_sparse_prior_finds_a_few_columns_among_many():
    wide = np.random.default_rng(0).random((200, 300))
    y = 4 * wide[:, 17] + 3 * (wide[:, 280] > 0.5) + 0.3 * NOISE[:200]
    model = mw.BARTRegressor(sparse=True, **RUN | {"n_warmup": 1500}).fit(wide, y)
    first, second, third, *_ = model.importance(wide).rows()
    assert {first[0], second[0]} == {"x17", "x280"}
    assert third[1] < 0.05


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (mw.BARTRegressor(family="count"), {"y": NOISE}, "whole number"),
        (
            mw.BARTRegressor(family="count", exposure="x"),
            {"X": X - 0.5, "y": COIN},
            "exposure must be a positive",
        ),
        (mw.BARTRegressor(exposure="years"), {"y": COIN}, "family='count'"),
        (mw.BARTRegressor(noise="student", target_scale="log"), {"y": X["w"]}, "no mean"),
        (mw.BARTRegressor(noise="loud"), {"y": NOISE}, "noise must be"),
        (mw.BARTClassifier(), {"y": np.arange(N) % 700}, "limit is 500"),
        (mw.BARTSurvival(), {"y": X["w"]}, "give event="),
        (mw.BARTSurvival(), {"y": X["w"], "event": 1 + COIN}, "0 or 1"),
        (mw.BARTSurvival(), {"y": X["w"], "event": 0 * COIN}, "at least one event"),
        (mw.BARTSurvival(), {"y": NOISE, "event": COIN}, "0 or more"),
        (mw.CausalBART(), {"y": NOISE, "treatment": np.ones(N)}, "both groups"),
        (mw.CausalBART(), {"y": NOISE, "treatment": COIN[1:]}, "inconsistent"),
        (mw.CausalBART(), {"y": NOISE, "treatment": pd.array([None, *COIN[1:]])}, "row 0"),
        (mw.CausalBART(), {"X": X.assign(z=COIN), "y": NOISE, "treatment": COIN}, "'z' is the treatment"),
        (mw.CausalBART(), {"y": NOISE, "treatment": COIN, "propensity": NOISE}, "from 0 to 1"),
    ],
)
def test_a_mistake_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X} | arguments)


def test_a_bad_exposure_is_named_by_its_row_among_many():
    X = np.random.default_rng(0).random((3000, 2)) + 1
    model = mw.BARTRegressor(family="count", exposure=1, n_trees=2, n_warmup=5, n_draws=100).fit(
        X[:50], np.ones(50)
    )
    X[2500, 1] = 0
    with pytest.raises(ValueError, match="row 2500 has 0"):
        model.predict(X)
