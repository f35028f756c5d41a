"""Survival against exact answers and the classical estimates, and with the rest of the product."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import mixwell as mw
from mixwell.diagnostics import diagnose
from mixwell.families.concordance import concordance

pytestmark = pytest.mark.filterwarnings("ignore::mixwell.interpretation.checks.ModelCheckWarning")

RUN = {"n_trees": 20, "n_chains": 2, "n_warmup": 150, "n_draws": 100, "n_jobs": 1, "random_state": 0}
N = 600


def kaplan_meier(times, events, grid, entry=-1):
    ends = np.unique(times[events])
    steps = [1 - np.sum(events & (times == t)) / np.sum((times >= t) & (entry < t)) for t in ends]
    return np.r_[1, np.cumprod(steps)][np.searchsorted(ends, grid, "right")]


@pytest.mark.parametrize("record", [np.ceil, np.floor, lambda years: np.ceil(52 * years) / 52])
def test_curves_of_tied_times_are_kaplan_and_meier_s(record):
    rng, grid = np.random.default_rng(0), [0, 0.5, 1, 2, 3, 4]
    X, ends, left = rng.random((N, 1)), record(rng.exponential(2, N)), rng.uniform(0, 8, N)
    times, events = np.minimum(ends, left), ends <= left
    model = mw.BARTSurvival(**RUN).fit(X, times, event=events)
    assert_allclose(model.survival(X, grid).mean(axis=0), kaplan_meier(times, events, grid), atol=0.025)


def test_tied_days_in_a_trial_without_covariates_are_not_copies():
    rng, grid = np.random.default_rng(0), [50, 200, 500]
    arm, days = rng.integers(2, size=(N, 1)), np.ceil(rng.exponential(200, N))
    model = mw.BARTSurvival(**RUN).fit(arm, days, event=days > 0)
    assert model.overview_.n_rows == N
    assert_allclose(model.survival(arm, grid).mean(axis=0), kaplan_meier(days, days > 0, grid), atol=0.025)


def test_curves_cross_unless_hazards_are_proportional():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(N) < 0.5, rng.random(N)]
    ends = np.where(X[:, 0], 15 * rng.weibull(0.6, N), 12 * rng.weibull(2.5, N))
    seen = [[np.mean(ends[X[:, 0] == arm] > t) for t in (3, 20)] for arm in (0, 1)]
    for is_proportional in (False, True):
        model = mw.BARTSurvival(proportional=is_proportional, **RUN).fit(X, ends.clip(0, 24), event=ends < 24)
        found = [model.survival(X[X[:, 0] == arm], [3, 20]).mean(axis=0) for arm in (0, 1)]
        assert np.allclose(found, seen, atol=0.05) != is_proportional


@pytest.mark.parametrize("weights", [[0.4, 1.7, 2.5, 3.0], [150, 300, 90, 200]], ids=["fractions", "crowds"])
def test_weighted_intervals_have_the_exact_posterior(weights):
    """Two causes in one piece, and leaves of almost no size: two rates, whose posterior is found on a grid."""
    lower, upper, causes = np.array([[0, 0.3, 0.5, 1.0], [0.6, 1.2, 0.7, np.inf], [1, 2, 1, 0]])
    model = mw.BARTSurvival(time_cuts=[], proportional=True, offset=0.0, leaf_sd=0.002, additive=False)
    model.set_params(**RUN | {"n_trees": 1, "n_draws": 3000}, weights="counts")
    model.fit(np.zeros((4, 1)), lower, weights, event=causes, upper=upper)

    rates = np.array(np.meshgrid(*[np.linspace(0.002, 6, 600)] * 2)).reshape(2, -1, 1)
    total = rates.sum(axis=0)
    shares = np.c_[rates[0], rates[1], rates[0], total] / total
    log_posterior = np.log(shares * (np.exp(-total * lower) - np.exp(-total * upper))) @ weights
    posterior = special.softmax(log_posterior + stats.gamma.logpdf(rates, 2, scale=0.5).sum(axis=(0, 2)))
    for exact, draws in zip(
        rates[..., 0], np.moveaxis(model.parameters_["baseline_hazard"][..., 0], 2, 0), strict=True
    ):
        for power in (1, 2):
            error = np.hypot(diagnose(draws**power).mcse, 0.002)
            assert abs(np.mean(draws**power) - posterior @ exact**power) < 4 * error


@pytest.fixture(scope="module")
def trial():
    """Sites differ, the drug halves relapses, people enter late, and a tenth of the events come at one visit."""
    rng = np.random.default_rng(1)
    site, arm, age = rng.integers(15, size=N), rng.choice(["drug", "placebo"], N), rng.normal(size=N)
    X = pl.DataFrame({"site": site, "arm": arm, "age": age, "noise": rng.random(N)})
    relapse = np.exp(np.linspace(-1, 1, 15)[site]) * np.where(arm == "drug", 0.25, 0.5)
    entry = rng.uniform(-2, 1, N).clip(0)
    waits = entry + rng.exponential(1 / np.array([np.full(N, 0.15), relapse, 0.3 * np.exp(age)]))
    times, status = waits.min(axis=0), np.array(["alive", "relapse", "dead"])[waits.argmin(axis=0)]
    times[(times > 1.5) & (times < 2) & (status != "alive")] = 2
    model = mw.BARTSurvival(causes=["relapse", "dead"], treatment="arm", groups="site", **RUN)
    return model.fit(X, times, event=status, entry=entry), X, times, status, entry


def test_curves_means_and_draws_agree(trial):
    model, X, grid = trial[0], trial[1][:3], np.linspace(0.5, 4, 701)
    curves = model.survival(X, grid, entry=0.5)
    incidences = [model.cumulative_incidence(X, grid[::100], cause, entry=0.5) for cause in model.causes_]
    assert_allclose(curves[:, ::100] + sum(incidences), 1, 1e-6)
    assert_allclose(model.restricted_mean(X, 4, entry=0.5), 0.5 + integrate.trapezoid(curves, grid), 1e-3)
    draws = model.predict_draws(trial[1])
    for time in (1, 1.99, 2):
        assert np.mean(draws > time) == pytest.approx(model.survival(trial[1], time).mean(), abs=0.006)


def test_late_entry_gives_kaplan_and_meier_s_curve(trial):
    model, X, times, status, entry = trial
    expected = kaplan_meier(times, status != "alive", [0.5, 1, 2, 4], entry)
    assert_allclose(model.survival(X, [0.5, 1, 2, 4]).mean(axis=0), expected, atol=0.03)


def test_start_and_stop_rows_add_up_to_the_whole_row(trial):
    model, X, times, status, entry = trial
    middle = entry + 0.4 * (times - entry)
    first = model.log_likelihood(X, middle, event=["alive"] * N, entry=entry)
    second = model.log_likelihood(X, times, event=status, entry=middle)
    assert_allclose(first + second, model.log_likelihood(X, times, event=status, entry=entry), atol=1e-6)
    path = model.survival_along(X[:2], [0, 1], [0.5, 3])
    late = model.survival_draws(X[:1], 1) * model.survival_draws(X[1:2], 3, entry=1)
    assert_allclose(path[:, 0], [model.survival(X[:1], 0.5)[0, 0], late.mean()], 1e-6)


def test_the_effect_the_sites_and_the_important_column_are_found(trial):
    model, X = trial[:2]
    other = 0.3 * np.exp(X["age"].to_numpy())
    relapse = np.exp(np.linspace(-1, 1, 15)[X["site"]]) * [[0.25], [0.5]]
    drug, placebo = np.mean(relapse / (relapse + other) * -np.expm1(-3 * (relapse + other)), axis=1)
    effect = model.average_effect(X, at=3, cause="relapse", arms=("drug", "placebo"), level=0.99)
    assert effect.interval[0] < drug - placebo < effect.interval[1] < 0
    sites = model.group_effects()[:15]
    assert np.corrcoef(sites["group"].cast(int), sites["effect"])[0, 1] > 0.7
    assert model.quantity(at=3, cause="dead").importance(X)["column"][0] == "age"
    sizes = dict(
        model.quantity(at=3, cause="relapse").importance(X, n_draws=50).select("column", "importance").rows()
    )
    assert sizes["arm"] == pytest.approx((placebo - drug) / 2, rel=0.5)
    with pytest.raises(ValueError, match="average_effect"):
        model.partial_dependence(X, "arm")


def test_a_saved_model_answers_alike_extends_and_holds_no_row_s_time(trial, tmp_path):
    model, X, times, status, entry = trial
    model.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    assert_array_equal(
        loaded.cumulative_incidence(X[:5], 2, "dead"), model.cumulative_incidence(X[:5], 2, "dead")
    )
    assert loaded.extend(X, times, event=status, entry=entry, n_draws=4).mean_draws(X[:1]).shape == (
        2,
        104,
        1,
    )
    late = mw.BARTSurvival(**RUN).fit(
        X["age", "noise"], 5 + times, event=status != "alive", entry=4 + X["noise"]
    )
    assert not np.isin(late._survival.edges, np.r_[5 + times[times != 2], 4 + X["noise"].to_numpy()]).any()


def test_concordance_counts_the_pairs_that_were_at_risk_together():
    rng = np.random.default_rng(0)
    entry, predicted, weights = rng.integers(3, size=80), rng.integers(9, size=80), rng.random(80)
    times, events = 1.0 * entry + rng.integers(1, 6, 80), rng.random(80) < 0.7
    outlasts = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    pairs = events[:, None] * outlasts * (entry < times[:, None]) * weights * weights[:, None]
    expected = np.average((np.sign(predicted - predicted[:, None]) + 1) / 2, weights=pairs)
    assert concordance(times, events, predicted, weights, None, 1.0 * entry) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"event": [1, 2, 1]}, "causes=\\[2\\]"),
        ({}, {"event": ["a", "b", "a"]}, "in `causes`"),
        ({"causes": ["a", "B"]}, {"event": ["a", "b", "a"]}, "No row has an event of cause 'B'"),
        ({}, {"event": [1, None, 1]}, "missing in row 1"),
        ({}, {"event": [1, 0, 1], "censored": [0, 1, 0]}, "event= alone"),
        ({}, {"event": [1, 0, 1], "entry": [1, 0, 0]}, "before the event"),
        ({}, {"upper": [2, 1, 4]}, "upper cannot come before"),
        ({}, {"event": [1, 0, 1], "upper": [2, 3, 4]}, "censored row"),
        ({"treatment": 0}, {"event": [1, 0, 1]}, "from 2 to 10 values"),
    ],
)
def test_a_mistake_is_named(options, given, message):
    with pytest.raises(ValueError, match=message):
        mw.BARTSurvival(**options).fit(np.zeros((3, 1)), [1, 2, 3], **given)
