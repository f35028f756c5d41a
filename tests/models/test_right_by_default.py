"""Numbers that a user would publish, against plain averages and known truths."""

import multiprocessing
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import mixwell as mw
from mixwell.forest.binning import round_between
from mixwell.storage import read_archive

RUN = {
    "n_trees": 40,
    "smooth": False,
    "n_chains": 2,
    "n_warmup": 200,
    "n_draws": 150,
    "n_jobs": 1,
    "random_state": 0,
}
RNG = np.random.default_rng(0)
X, NEW = RNG.random((1200, 3)), RNG.random((1200, 3))
MEAN, NOISE = 1000 * np.exp(X[:, 0]), RNG.normal(size=1200)
COSTS = {"gamma": RNG.gamma(0.5, 2 * MEAN), "lognormal": MEAN * np.exp(NOISE - 0.5)}


@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.parametrize(
    "options",
    [{"target_scale": "log"}, {"noise": "varying"}, {"noise": "varying", "target_scale": "log"}],
    ids=str,
)
def test_predictions_of_skewed_costs_average_to_their_mean(costs, options):
    model = mw.BARTRegressor(**RUN, **options).fit(X, COSTS[costs])
    assert model.predict(X).mean() == pytest.approx(COSTS[costs].mean(), rel=0.07)


def test_student_noise_refuses_a_target_that_is_mostly_one_value():
    with pytest.raises(ValueError, match="values are 0, so Student-t"):
        mw.BARTRegressor(noise="student").fit(X, MEAN * (NOISE > 1))


def test_draws_in_batches_have_independent_noise_and_follow_the_seed():
    model = mw.BARTRegressor(**RUN).fit(X[:200], NOISE[:200])
    batches = [model.predict_draws(X[:1]) for _ in range(30)]
    assert sum(batches).std() == pytest.approx(model.predict_draws(X[[0] * 30]).sum(axis=2).std(), rel=0.2)
    assert_array_equal(model.fit(X[:200], NOISE[:200]).predict_draws(X[:1]), batches[0])


def test_the_overview_of_a_panel_sees_both_visits():
    panel = pd.DataFrame({"age": X[:256, 0].repeat(2), "visit": ["before", "after"] * 256})
    overview = mw.BARTRegressor(**RUN).fit(panel, 10 * (panel["visit"] == "after") + NOISE[:512]).overview_
    assert overview.importance[0][:2] == ("visit", pytest.approx(5, rel=0.1))


def test_a_mostly_zero_column_has_a_curve():
    loss = np.where(np.arange(5000) < 40, np.linspace(1000, 100_000, 5000), 0)[:, None]
    curve = (
        mw.BARTRegressor(**RUN)
        .fit(loss, loss[:, 0] / 100 + RNG.normal(size=5000))
        .partial_dependence(loss, 0)
    )
    assert len(curve.mean) > 20
    assert_allclose(curve.mean, curve.grids[0] / 100, atol=1.5)


@pytest.mark.parametrize("options", [{}, {"additive": False}], ids=["default", "plain"])
def test_noise_columns_seldom_have_an_interval_above_zero(options):
    above = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        wide = rng.random((300, 6))
        model = mw.BARTRegressor(**RUN | options).fit(wide, 2 * wide[:, 0] + rng.normal(size=300))
        first, *others = model.importance(wide).rows()
        assert (first[0], first[2] > 0) == ("x0", True)
        above += [line[2] > 0 for line in others] + (model.interactions(wide, 3)["lower"] > 0).to_list()
    assert np.mean(above) <= 0.15


def test_a_right_survival_model_passes_its_calibration_and_a_wrong_one_fails():
    ends, watched = RNG.exponential(np.exp(-2 * np.r_[X, NEW][:, 0])), RNG.exponential(3, 2400)
    y = np.c_[np.minimum(ends, watched), ends < watched]
    model = mw.BARTSurvival(**RUN).fit(X, y[:1200])

    def n_missed(rows):
        expected, observed, error = np.array(model.evaluate(rows, y[1200:]).calibration).T
        return np.sum(abs(expected - observed) > 2.5 * error)

    assert n_missed(NEW) <= 2 < 4 < n_missed(NEW[::-1])


def test_each_of_a_causal_model_s_forests_has_its_own_leaf_sd():
    model = mw.CausalBART(leaf_sd=0.3, effect_leaf_sd=0.02, effect_leaf_df=np.inf, **RUN | {"n_draws": 4})
    found = model.fit(X, NOISE, treatment=NEW[:, 0] > 0.5, propensity=np.full(1200, 0.5)).parameters_
    assert_allclose([found["leaf_sd"].mean(), found["effect_leaf_sd"].mean()], [0.3, 0.02])


def test_loo_with_too_few_draws_says_what_to_do():
    with pytest.raises(ValueError, match="needs 100 draws"):
        mw.BARTRegressor(**RUN | {"n_draws": 10}).fit(X, NOISE).loo(X, NOISE)


def test_what_may_mislead_is_warned_of():
    table = pd.DataFrame({"x": X[:, 0], "colour": np.where(X[:, 1] > 0.5, "red", "blue")})
    with pytest.warns(ConvergenceWarning, match="Not converged"):
        model = mw.BARTRegressor(**RUN | {"n_draws": 5}).fit(table, NOISE)
    with pytest.warns(UserWarning, match="2 of 2 rows have a level that training never saw, in 'colour'"):
        model.predict(table[:2].assign(colour="green"))
    with pytest.warns(UserWarning, match="taken to be in this order: x, colour"):
        model.predict(table[:2].to_numpy())


def test_text_display_works_before_and_after_a_fit():
    with sklearn.config_context(display="text"):
        for model in (mw.BARTRegressor(), mw.BARTRegressor(**RUN | {"n_draws": 5}).fit(X, NOISE)):
            assert model._repr_mimebundle_() == {"text/plain": repr(model)}


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(allow_nan=False, allow_infinity=False))
def test_a_rounded_cut_parts_the_same_values(one, other):
    low, high = sorted([one, other])
    assert low == high or low <= round_between(np.array([low]), np.array([high]))[0] < high


@pytest.mark.parametrize("kind", [mw.BARTRegressor, mw.BARTSurvival])
def test_a_file_holds_no_row_s_value_nor_a_way_to_rebuild_it(kind, tmp_path):
    salaries, times = np.sort(RNG.uniform(2e4, 9e4, 200)).round(2), RNG.exponential(900, 200).round(3)
    table = pd.DataFrame({"email": [f"user{i}@example.org" for i in range(200)], "salary": salaries})
    with pytest.warns(UserWarning, match="email"):
        model = kind(**RUN).fit(
            table,
            np.c_[times, times > 0] if kind is mw.BARTSurvival else (salaries + times) * (times > 100),
            RNG.lognormal(size=200),
        )
    model.save(tmp_path / "model")
    text = zipfile.ZipFile(tmp_path / "model").read("mixwell.json").decode()
    assert [
        value
        for value in ["@example", *salaries.tolist(), *times.tolist(), float((salaries + times).max())]
        if f"{value}," in text or f"{value}]" in text
    ] == []
    cuts = read_archive(tmp_path / "model").arrays["cuts"]
    assert np.mean(np.isclose(cuts, (salaries[1:] + salaries[:-1]) / 2, rtol=0, atol=0.006)) < 0.05


def _fit_and_describe(model):
    return clone(model).fit(X, NOISE).importance(X).height


@pytest.mark.skipif(sys.platform != "linux", reason="forking is Linux's default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_can_fit():
    model = mw.BARTRegressor(**RUN | {"n_draws": 5})
    _fit_and_describe(model)
    worker = multiprocessing.get_context("fork").Process(target=_fit_and_describe, args=[model], daemon=True)
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0


@pytest.mark.parametrize("noise", ["constant", "varying"])
def test_one_slipped_decimal_point_moves_a_log_target_s_means_less_than_an_average(noise):
    y = MEAN[:350] * np.exp(0.2 * NOISE[:350])
    model = mw.BARTRegressor(target_scale="log", noise=noise, **RUN).fit(X[:350], np.r_[100 * y[0], y[1:]])
    shift = np.median(model.predict(X[350:]) / MEAN[350:]) - 1.02
    assert abs(shift) < 99 * y[0] / y.sum() / 2  # half of what it does to a plain average
