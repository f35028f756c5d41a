"""Causal forests for each outcome and treatment. test_outcomes.py has the plainest case."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import mixwell as mw
from mixwell.families import count as count_family
from mixwell.families.treatment import Treatment
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.settings import RunSettings
from tests.models import test_calibration as harness
from tests.models.test_calibration import LEAF_SD, N_DRAWS, N_ROWS, OFFSET, gamma_forest, normal_forest

pytestmark = pytest.mark.filterwarnings("ignore:Overlap is poor")

EFFECT = {
    "n_effect_trees": harness.N_TREES,
    "effect_leaf_sd": LEAF_SD,
    "effect_split_probability": 0.8,
    "effect_depth_penalty": 1.0,
    "effect_leaf_df": np.inf,
}
TREATED, ARM = 1.0 * (np.arange(N_ROWS) % 4 == 0), np.arange(N_ROWS) % 3.0


def three_arms(rng):
    """Each has its own noise."""
    effects, sigma, ratios = (
        [normal_forest(rng) for _ in range(2)],
        harness.scale(rng),
        rng.exponential(size=2) ** -0.5,
    )
    mean = (
        OFFSET
        + normal_forest(rng)
        + sum(each * ((k == ARM) - np.mean(k == ARM)) for k, each in enumerate(effects, 1))
    )
    y = rng.normal(mean, sigma * np.r_[1, ratios][ARM.astype(int)])
    return (
        harness.NOISE,
        [0, 1, 2],
        ARM,
        y,
        {"mean": np.transpose(effects), "sigma": sigma, "noise_ratio": ratios},
    )


def dose(rng):
    doses, sigma = np.sqrt(np.arange(N_ROWS)), harness.scale(rng)
    treatment = Treatment.learn([], doses, np.ones(N_ROWS))
    forests = np.array(
        [normal_forest(rng), *(harness.forest(rng, lambda: rng.normal(0, LEAF_SD), 1) for _ in range(4))]
    )
    y = rng.normal(
        OFFSET + normal_forest(rng) + np.sum(forests * treatment.multipliers(doses, False), axis=0), sigma
    )
    effect = np.diff(treatment.multipliers(np.array(treatment.compared), False))[:, 0] @ forests
    return harness.NOISE, [], doses, y, {"mean": effect, "sigma": sigma}


def binary(rng):
    baseline, effect = OFFSET + normal_forest(rng), normal_forest(rng)
    control, treated = (special.ndtr(baseline + effect * (z - 0.25)) for z in (0, 1))
    y = 1.0 * (rng.random(N_ROWS) < np.where(TREATED, treated, control))
    return ({}, [0, 1], TREATED, y, {"mean": treated - control}) if np.ptp(y) else binary(rng)


def count(rng):
    control, size = np.exp(OFFSET + gamma_forest(rng)), rng.exponential() ** -2
    treated = control * np.exp(gamma_forest(rng))
    y = 1.0 * rng.poisson(np.where(TREATED, treated, control) * rng.gamma(size, 1 / size, N_ROWS))
    return {"family": "count"}, [0, 1], TREATED, y, {"mean": treated - control, "size": size}


def ranks(simulate, rng, **wrong):
    options, arms, treatment, y, truth = simulate(rng)
    model = mw.CausalBART(**harness.FIXED | EFFECT | options | wrong)
    given = {"treatment": treatment, "propensity": np.zeros((N_ROWS, max(len(arms) - 1, 1)))}
    data, _, specification, *_ = model._prepare(
        harness.X, y, None, replace(model._settings(), arms=arms), None, given
    )
    chain, family = (
        Chain.start(specification, first_schedule(RunSettings(), specification), 200, 30, rng),
        specification.model.family,
    )
    posterior = Posterior(data.columns, data.binning, family, chain.advance(200 + 30 * N_DRAWS), 1, N_ROWS)
    drawn = posterior.parameters | {"mean": posterior.mean_draws(data.rows)}
    return np.concatenate(
        [np.sum(drawn[name][0] < value, axis=0).ravel()[:2] for name, value in truth.items()]
    )


@pytest.mark.parametrize("simulate", [three_arms, dose, binary, count])
def test_ranks_are_uniform_unless_the_prior_is_wrong(simulate, monkeypatch):
    monkeypatch.setattr(count_family, "_is_overdispersed", lambda *_: False)
    rng = np.random.default_rng(0)
    assert harness.least_p_value_of(np.array([ranks(simulate, rng) for _ in range(150)])) > 1e-4
    assert (
        harness.least_p_value_of(
            np.array([ranks(simulate, rng, effect_leaf_sd=LEAF_SD / 3) for _ in range(100)])
        )
        < 1e-4
    )


N = 800
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.random(N), "b": RNG.random(N), "kind": RNG.choice(list("pqr"), N)})
COIN, NOISE, EVEN = RNG.random(N) < 0.5, RNG.normal(size=N), np.full(N, 0.5)
SHORT = {
    "n_trees": 30,
    "smooth": False,
    "n_chains": 2,
    "n_warmup": 200,
    "n_draws": 250,
    "n_jobs": 1,
    "random_state": 0,
}


def reopened(model, folder):
    model.save(folder / "model")
    return mw.load(folder / "model")


def test_a_binary_outcome_agrees_with_a_trials_two_by_two_table(tmp_path):
    died = RNG.random(N) < np.where(COIN, 0.4, 0.2)
    model = reopened(mw.CausalBART(**SHORT).fit(X, died, treatment=COIN, propensity=EVEN), tmp_path)
    table = stats.contingency.crosstab(COIN, died).count
    risks = table[:, 1] / table.sum(axis=1)
    expected = {
        "difference": (risks[1] - risks[0], np.sum(risks * (1 - risks) / table.sum(axis=1))),
        "ratio": (np.log(risks[1] / risks[0]), np.sum((1 - risks) / table[:, 1])),
        "odds_ratio": (np.diff(special.logit(risks))[0], np.sum(1 / table)),
    }
    for scale, (value, variance) in expected.items():
        draws = model.average_effect(X, scale=scale).draws
        draws = draws if scale == "difference" else np.log(draws)
        assert abs(draws.mean() - value) < 0.5 * variance**0.5
        assert draws.var() == pytest.approx(variance, rel=0.4)
    assert 0 < model.predict_interval(X, treatment=0).min() < model.predict(X, treatment=1).max() < 1


def test_effects_need_only_x_though_propensities_were_given(tmp_path):
    propensity = (0.2 + 0.6 * X["a"]).to_numpy()
    treated, y = RNG.random(N) < propensity, np.where(RNG.random(N) < X["a"], "yes", "no")
    model = reopened(mw.CausalBART(**SHORT).fit(X, y, treatment=treated, propensity=propensity), tmp_path)
    assert model.propensity_model_ is None
    assert model.effect(X).mean() == pytest.approx(
        model.average_effect(X, propensity=propensity).value, abs=0.002
    )


def test_counts_give_a_rate_ratio():
    table = X.assign(years=RNG.uniform(1, 4, N))
    y = RNG.poisson(table["years"] * np.exp(X["a"]) * np.where(COIN, 0.5, 1))
    found = (
        mw.CausalBART(exposure="years", **SHORT)
        .fit(table, y, treatment=COIN, propensity=EVEN)
        .average_effect(table, scale="ratio")
    )
    assert abs(found.value - 0.5) < 3.5 * found.draws.std() < 0.1


def test_a_doses_steps_give_a_smooth_rate_ratio_between_its_quartiles():
    y = np.random.default_rng(1).poisson(20 * np.exp(0.4 * NOISE))
    model = mw.CausalBART(family="count", **SHORT).fit(X, y, treatment=NOISE, propensity=0 * EVEN)
    assert np.log(model.average_effect(X, scale="ratio").value) == pytest.approx(
        0.4 * stats.iqr(NOISE), rel=0.15
    )
    with pytest.raises(ValueError, match="cannot tell"):
        model.average_effect(X, treatment=0.1, control=0.11)


def test_a_small_noisy_arm_gets_welchs_interval():
    treated = np.arange(N) % 10 == 0
    y = NOISE * np.where(treated, 4, 1)
    model = mw.CausalBART(**SHORT).fit(X, y, treatment=treated, propensity=EVEN / 5)
    welch = np.sqrt(sum(y[arm].var() / arm.sum() for arm in (treated, ~treated)))
    assert model.average_effect(X).draws.std() == pytest.approx(welch, rel=0.2)
    assert model.parameters_["noise_ratio"].mean() == pytest.approx(4, rel=0.2)


def test_a_populations_interval_adds_the_error_of_sampling_the_rows():
    y = 20 * COIN * X["a"] + 0.3 * NOISE
    model = mw.CausalBART(**SHORT).fit(X, y, treatment=COIN, propensity=EVEN)
    given, sampled = (model.average_effect(X, population=each).draws.var() for each in (False, True))
    assert sampled - given == pytest.approx(np.var(20 * X["a"]) / N, rel=0.25)
    assert model.average_effect(X, sample_weight=1000, population=True).draws.var() == pytest.approx(
        sampled, rel=0.25
    )
    assert model.average_effect(X, control=1).value == pytest.approx(-model.average_effect(X).value)


def test_arms_are_compared_with_the_control_by_their_labels(tmp_path):
    arms = RNG.choice(["low", "Placebo", "high"], N)
    y = X["a"] + (arms == "low") + 3 * (arms == "high") + NOISE
    model = reopened(mw.CausalBART(**SHORT).fit(X, y, treatment=arms), tmp_path)
    assert model.arms_ == ["Placebo", "high", "low"]
    assert_allclose(model.effect(X).mean(axis=0), [3, 1], atol=0.3)
    found = model.average_effect(X, treatment="high", control="low")
    assert found.value == pytest.approx(2, abs=0.3)
    assert "for high against low" in str(found)
    assert_allclose(model.dose_response(X).mean, [0.5, 3.5, 1.5], atol=0.25)
    assert model.overlap(X).propensity.shape == (N, 3)
    with pytest.raises(ValueError, match="Say which"):
        model.average_effect(X)
    with pytest.raises(ValueError, match="must be one of"):
        model.predict(X, treatment="middle")


def test_a_confounded_dose_gives_its_curve_and_flags_what_is_out_of_reach(tmp_path):
    doses = 4 * X["a"] + RNG.uniform(0, 8, N)
    y = 6 * X["a"] + np.minimum(doses, 6) + 0.5 * NOISE
    model = reopened(mw.CausalBART(**SHORT).fit(X, y, treatment=doses), tmp_path)
    curve = model.dose_response(X, [1, 4, 6, 8, 11, 20])
    assert_allclose(curve.mean[1:4], 3 + np.array([4, 6, 6]), atol=0.4)
    assert curve.is_extrapolated.tolist() == [True, False, False, False, True, True]
    assert "extrapolated" in str(curve)
    assert curve.plot().axes[0].get_legend() is not None


def test_a_treatment_of_whole_groups_is_questioned_and_then_gets_the_t_test_of_their_means():
    school = np.arange(N) // 40
    treated, y = school % 2 == 0, RNG.normal(size=20)[school] + 0.2 * NOISE
    table = X.assign(school=school)
    for named in (
        table,
        table.assign(school=[f"student {k}" for k in school]).rename(columns={"school": "subject"}),
    ):
        with pytest.raises(ValueError, match="20 levels of column"):
            mw.CausalBART(**SHORT).fit(named, y, treatment=treated)
    found = mw.CausalBART(groups="school", **SHORT).fit(table, y, treatment=treated).average_effect(table)
    means = y.reshape(20, -1).mean(axis=1)
    lower, upper = stats.ttest_ind(means[::2], means[1::2]).confidence_interval()
    assert np.ptp(found.interval) == pytest.approx(upper - lower, rel=0.3)
    assert found.diagnostics.ess > 100


def test_one_treated_row_is_never_good_overlap():
    with pytest.warns(UserWarning, match="only 1 row was treated"):
        model = mw.CausalBART(**SHORT | {"n_draws": 8}).fit(
            X[:300], NOISE[:300], treatment=np.arange(300) == 7
        )
    overlap = model.overlap(X[:300])
    assert overlap.is_poor
    assert overlap.range == (overlap.propensity.min(), overlap.propensity.max())


def test_a_planted_subgroup_is_found_and_none_is_claimed_without_one(tmp_path):
    gains = (X["kind"] == "q") & (X["b"] > 0.5)
    planted, even = (
        mw.CausalBART(**SHORT).fit(X, X["a"] + COIN * effect + NOISE, treatment=COIN, propensity=EVEN)
        for effect in (3 * gains, 1)
    )
    found = reopened(planted, tmp_path).subgroups_
    rule, size, effect, lower, upper = found.table.row(0)
    assert found.varies
    assert "kind in {q}" in rule
    assert "b > 0." in rule
    assert size == pytest.approx(gains.sum(), rel=0.2)
    assert 2 < lower < effect < upper < 4
    assert found.table["size"].sum() == N
    assert even.subgroups(X).table["rule"].to_list() == ["all rows"]
