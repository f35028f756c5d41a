"""The calendar term: its sampler by simulation-based calibration, and what a user sees of it."""

import numpy as np
import polars as pl
import pytest

import mixwell as mw
from mixwell.columns import Columns
from mixwell.families import Data
from mixwell.fitting.chain import Chain
from mixwell.forest.binning import Binning
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.terms import Role
from mixwell.terms.calendar import CalendarTerm
from mixwell.terms.cycles import DAY, WEEK, YEAR, Cycles
from mixwell.terms.rows import Rows
from tests.cli.running import SHORT_CHAINS, run
from tests.forest.harness import Case
from tests.models.test_calibration import N_DRAWS, least_p_value_of

from .priors import half_cauchy

RUN = {
    "n_chains": 2,
    "n_warmup": 150,
    "n_draws": 60,
    "n_jobs": 1,
    "random_state": 0,
    "n_trees": 30,
    "smooth": False,
}
START = np.datetime64("2021-01-04T00:00", "ms")  # a Monday
HOUR = np.timedelta64(1, "h")


def least_p_value(error, n_replicates):
    rng, n_rows, sd, ranks = np.random.default_rng(0), 60, 0.6, []
    table = pl.DataFrame({"date": START + rng.integers(0, 24 * 800, n_rows) * HOUR})
    columns = Columns.learn(table)
    X = columns.encode(table)
    cycles, binning = Cycles.learn(X, [0]), Binning.learn(X, columns.is_categorical, None, 255)
    design, groups = cycles.design(X), cycles.groups
    sizes = [
        1 if cycles.features["cycle"][groups == k][0] == WEEK else n
        for k, n in enumerate(np.bincount(groups))
    ]
    for _ in range(n_replicates):
        sds = np.array([half_cauchy(rng, 0.5 * sd / size**0.5) for size in sizes])
        f = rng.normal(0, sds[groups]) @ design
        case = Case([], [], y := rng.normal(f, Case.sigma))
        case.data = Data(Rows(X), y, None, binning, columns)
        specification = case.specification(terms=(CalendarTerm(Role(sd * error)),))
        schedule = make_schedule(specification.training.table, dict.fromkeys(MOVES, 1), 1)
        draws = Chain.start(specification, schedule, 100, 10, rng).advance(100 + 10 * N_DRAWS)
        drawn, drawn_sds = case.fits(draws), draws.terms[0, "calendar"].sds[:, 1:]
        pairs = [(drawn[:, 0], f[0]), (drawn.std(axis=1), f.std()), *zip(drawn_sds.T, sds, strict=True)]
        ranks.append([np.sum(each < true) for each, true in pairs])
    return least_p_value_of(np.array(ranks))


def test_ranks_are_uniform_and_a_prior_of_a_third_of_the_scale_fails():
    assert least_p_value(1, 150) > 1e-4 > least_p_value(1 / 3, 80)


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (START + np.arange(30) * HOUR, set()),
        (START + np.arange(100) * HOUR, {DAY}),
        (START + np.arange(60) * 24 * HOUR, {WEEK}),
        (START + np.arange(150) * 168 * HOUR, {YEAR}),
        (START + np.arange(3000) * 5 * HOUR, {DAY, WEEK, YEAR}),
        (np.arange("2019-01", "2022-01", dtype="M8[M]"), {YEAR}),
        (np.arange("1990", "2022", dtype="M8[Y]"), set()),
    ],
)
def test_a_date_gets_the_cycles_that_its_span_and_spacing_support(dates, expected):
    seconds = dates.astype("M8[s]").astype(float)
    found = Cycles.learn(np.r_[seconds, np.nan][:, None], [0]).features["cycle"]
    assert set(found.tolist()) & {DAY, WEEK, YEAR} == expected


def series(hours):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"when": START + hours * HOUR, "x": rng.normal(size=len(hours))})
    is_weekend = hours // 24 % 7 >= 5
    f = 0.2 * X["x"].to_numpy() - is_weekend + np.cos(2 * np.pi * (hours - 15) / 24) * (1 - 0.5 * is_weekend)
    return X, f + 0.5 * np.cos(2 * np.pi * (hours - 4600) / 8766), rng


@pytest.mark.parametrize("family", ["normal", "count"])
def test_the_cycles_are_forecast_and_count_as_the_date(family, tmp_path):
    X, f, rng = series(np.arange(0, 20_000, 17))
    y = rng.normal(f, 0.3) if family == "normal" else rng.poisson(10 * np.exp(f))
    model = mw.BARTRegressor(family=family, **RUN).fit(X[:-100], y[:-100])
    forecast = model.predict(X[-100:])
    assert np.std((forecast if family == "normal" else np.log(forecast)) - f[-100:]) < 0.15
    assert model.importance(X)["column"].to_list() == ["when", "x"]
    effects = model.calendar_effects(X, "when")
    peaks = {name: curve.table.sort("mean")[-1, 0] for name, curve in effects.items()}
    assert peaks["hour"] in (14, 15, 16)
    assert peaks["month"] in ("Jun", "Jul", "Aug")
    assert set(effects["weekday"].table.sort("mean")[:2, 0]) == {"Sat", "Sun"}
    trend = model.partial_dependence(X, "when").mean
    assert np.ptp(trend) < 0.2 * np.ptp(model.partial_dependence(X, "when", grid=X["when"][::40]).mean)
    assert trend.mean() == pytest.approx(y.mean(), abs=0.1 * y.std())
    model.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(X[-100:]), forecast)
    assert loaded.extend(X[:-100], y[:-100], n_draws=4).mean_draws(X[:1]).shape == (2, 64, 1)
    assert np.isfinite(model.predict(X[:2].with_columns(when=pl.lit(None, pl.Datetime)))).all()
    with pytest.raises(ValueError, match="no calendar effects"):
        model.calendar_effects(X, "x")


def test_a_date_that_drives_the_fit_is_held_out_by_time(tmp_path):
    X, f, rng = series(np.arange(0, 5000, 17))
    X.with_columns(y=rng.normal(f, 0.3), z=rng.normal(X["x"], 0.3)).write_csv(tmp_path / "table")

    def fit(target, *options):
        files = tmp_path / "table", "--out", tmp_path / "model", "--drop", "z" if target == "y" else "y"
        result = run("fit", *files, "--target", target, "--trees", 20, "--no-smooth", *SHORT_CHAINS, *options)
        return result.error or mw.load(tmp_path / "model").overview_.held_out.method

    assert fit("y", "--holdout", 0.2) == "later by when"
    assert mw.load(tmp_path / "model").check_rows(X[-40:]).out_of_range[:, 0].all()
    assert fit("y", "--holdout", 0.2, "--split", "random") == ""
    assert fit("z", "--holdout", 0.2) == ""
    assert fit("z", "--folds", 2, "--split", "time") == "2-fold cross-validation, later by when"
    assert "needs a column" in fit("z", "--holdout", 0.2, "--split", "groups")
