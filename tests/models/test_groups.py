"""Random intercepts and slopes, and known offsets."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell.families import count as count_family
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.settings import RunSettings
from mixwell.terms import groups as group_term
from mixwell.terms.products import MOST_LOG_SD
from tests.models.test_calibration import (
    FIXED,
    LEAF_SD,
    N_DRAWS,
    N_ROWS,
    N_TREES,
    NOISE,
    OFFSET,
    X,
    gamma_forest,
    least_p_value_of,
    normal_forest,
    scale,
)

SHORT = {"n_chains": 2, "n_warmup": 150, "n_draws": 150, "n_jobs": 1, "random_state": 0}
THIN = {
    "normal": 40,
    "normal slopes": 40,
    "count": 160,
    "count slopes": 40,
}  # Three columns of random walks are slow.
SCALE = LEAF_SD * N_TREES**0.5 / 2
CLASS = np.arange(N_ROWS) % 8
SCHOOL, RATER = CLASS // 2, np.arange(N_ROWS) // 14


def half_cauchy(rng, size=None):
    return SCALE * abs(rng.standard_cauchy(size))


def ranks(rng, kind):
    """Classes are nested in schools and crossed with raters. With slopes, there are classes alone."""
    known, has_slopes = np.cos(np.arange(N_ROWS)), "slopes" in kind
    if has_slopes:  # in a standard column, which the trees see too
        slope, sds, correlation = np.where(X[:, 2] == 1, -1.0, 1.0), half_cauchy(rng, 2), rng.uniform(-1, 1)
        drawn_sds = sds
        covariance = np.outer(sds, sds) * [[1, correlation], [correlation, 1]]
        effects = rng.multivariate_normal([0, 0], covariance, 8, method="cholesky")
        spread, centre = round(slope.std(), 3), round(slope.mean(), 3)
        total = effects[CLASS, 0] + effects[CLASS, 1] * (slope - centre) / spread
        table, groups = np.c_[X[:, :2], slope, CLASS, known], {3: [2]}
        back = np.array([[1, -centre / spread], [0, 1 / spread]])
        covariance = back @ covariance @ back.T
        sds = covariance.diagonal() ** 0.5
        truth = {
            "sd(x3)": sds[0],
            "sd(x3: x2)": sds[1],
            "cor(x3: intercept, x2)": covariance[0, 1] / sds.prod(),
        }
    else:
        sds = drawn_sds = half_cauchy(rng, 3)
        total = sum(
            rng.normal(0, sd, 8)[codes] for sd, codes in zip(sds, (CLASS, SCHOOL, RATER), strict=True)
        )
        table, groups = np.c_[X, CLASS, SCHOOL, RATER, known], [3, 4, 5]
        truth = {f"sd(x{column})": sd for column, sd in zip(groups, sds, strict=True)}
    if "count" in kind:
        if max(drawn_sds) > MOST_LOG_SD:
            return ranks(rng, kind)
        mean, size = np.exp((OFFSET + gamma_forest(rng) + total).clip(max=30)), rng.exponential() ** -2
        y = rng.poisson(mean * rng.gamma(size, 1 / size, N_ROWS))
        model = mw.BARTRegressor(family="count", groups=groups, **FIXED)
        if not 0.01 < y.mean() < 100:  # a selection on the data alone, which leaves the ranks uniform
            return ranks(rng, kind)
    else:
        y = rng.normal(mean := OFFSET + normal_forest(rng) + total, sigma := scale(rng))
        model, truth["sigma"] = mw.BARTRegressor(groups=groups, **FIXED, **NOISE), sigma
        if np.ptp(y) > 100:
            return ranks(rng, kind)
    data, _, specification, *_ = model._prepare(table[:, :-1], y, None, model._settings(), None, {})
    chain = Chain.start(
        specification, first_schedule(RunSettings(), specification), 5 * THIN[kind], THIN[kind], rng
    )
    draws, family = chain.advance(THIN[kind] * (5 + N_DRAWS)), specification.model.family
    posterior = Posterior(data.columns, data.binning, family, draws, 1, N_ROWS)
    found = [np.sum(posterior.parameters[name] < value) for name, value in truth.items()]
    return [*found, *np.sum(posterior.mean_draws(data.rows)[0, :, :2] < mean[:2], axis=0)]


def least_p_value(kind, monkeypatch, n_replicates=120):
    monkeypatch.setattr(count_family, "_is_overdispersed", lambda *_: False)
    rng = np.random.default_rng(0)
    return least_p_value_of(np.array([ranks(rng, kind) for _ in range(n_replicates)]))


KINDS = ["normal", "normal slopes", "count", "count slopes"]


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_are_uniform(kind, monkeypatch):
    assert least_p_value(kind, monkeypatch) > 1e-4


@pytest.mark.parametrize("kind", ["normal", "count slopes"])
def test_a_wrong_prior_on_the_sds_fails(kind, monkeypatch):
    monkeypatch.setattr(group_term, "_SHARE", group_term._SHARE / 6)
    assert least_p_value(kind, monkeypatch) < 1e-4


def schools(n_schools=30, n_pupils=20, seed=0):
    rng = np.random.default_rng(seed)
    school = np.arange(n_schools * n_pupils) // n_pupils
    effects, size, x = rng.normal(0, 2, n_schools), rng.normal(size=n_schools), rng.random(len(school))
    table = pl.DataFrame({"school": [f"s{k:03}" for k in school], "size": size[school], "x": x})
    return table, 3 * x + size[school] + effects[school] + rng.normal(size=len(x)), effects


@pytest.fixture(scope="module")
def fitted():
    table, y, _ = schools()
    return mw.BARTRegressor(groups="school", **SHORT).fit(table, y)


def test_moves_along_ridges_keep_a_mixed_models_exact_posterior(monkeypatch):
    """With the forest off and the noise known, a school-level slope is normal given the two learnt sds."""
    table, y, _ = schools(n_schools=12, n_pupils=300)
    table = table.select("school", size=pl.col("size").sign())
    model = mw.BARTRegressor(groups="school", n_trees=2, leaf_sd=20.0, split_probability=1e-9, smooth=False)
    model.set_params(**SHORT | {"n_draws": 1500}).fit(table, y)
    new = pl.DataFrame({"school": ["new"] * 2, "size": [-1.0, 1.0]})
    contrast = np.diff(model.mean_draws(new))[..., 0]
    means = table.with_columns(y=y).group_by("school").agg(pl.all().mean())
    line = stats.linregress(means["size"], means["y"])
    assert mw.diagnose(contrast).ess > 500  # Without those moves it is under 10.
    assert contrast.mean() == pytest.approx(2 * line.slope, abs=0.25 * 2 * line.stderr)
    assert contrast.std() == pytest.approx(2 * line.stderr * (10 / 7) ** 0.5, rel=0.2)


def test_the_table_of_effects_follows_the_truth(fitted):
    table, effects = fitted.group_effects(), schools()[2]
    assert table.columns == ["column", "group", "slope", "effect", "lower", "upper"]
    assert np.corrcoef(table["effect"], effects)[0, 1] > 0.9
    apart = effects - effects.mean()  # The data cannot tell their mean from the intercept.
    assert np.mean((table["lower"].to_numpy() < apart) & (apart < table["upper"].to_numpy())) >= 0.8
    assert fitted.parameters_["sd(school)"].mean() == pytest.approx(effects.std(), rel=0.3)


def test_new_groups_get_their_own_draws_with_the_variance_between_groups(fitted):
    new = pl.DataFrame({"school": ["s000", "east", "west", "east", None], "size": 0.0, "x": 0.5})
    known, east, west, again, unnamed = fitted.mean_draws(new).reshape(-1, 5).T
    between = np.mean(fitted.parameters_["sd(school)"] ** 2)
    assert np.array_equal(east, again)
    assert np.var(east - west) == pytest.approx(2 * between, rel=0.3)
    assert np.var(unnamed - west) == pytest.approx(2 * between, rel=0.3)
    assert known.std() < east.std() / 1.5
    assert np.allclose(fitted.mean_draws(new[2]).ravel(), west, atol=1e-5)
    assert np.allclose(fitted.predict(new), fitted.mean_draws(new).mean(axis=(0, 1)), atol=1e-4)
    assert fitted.check_rows(new).unseen_level[:, 0].tolist() == [False, True, True, True, False]


def test_groups_are_saved_extended_and_exported(tmp_path):
    table, y, _ = schools(8, 10)
    model = mw.BARTRegressor(groups={0: "x"}, n_trees=5, **SHORT | {"n_draws": 4}).fit(table, y)
    model.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    assert np.array_equal(loaded.mean_draws(table), model.mean_draws(table))
    assert loaded.extend(table, y).mean_draws(table).shape == (2, 8, 80)
    lines = model.trees(slice(1)).filter(chain=0, term="groups")
    assert lines["slope"].to_list() == [None] * 8 + ["x"] * 8
    intercept, slope = lines.filter(pl.col("levels").list.first() == "s000")["value"]
    (term,) = (each for key, each in model._posterior.draws.terms.items() if key[1] == "groups")
    drawn = (
        term.at(model._posterior.block(model.columns_.encode(table[:1])))[0, 0]
        * model._posterior.family.scale
    )
    assert intercept + slope * table["x"][0] == pytest.approx(drawn, abs=1e-4)
    with pytest.raises(ValueError, match="same rows"):
        loaded.extend(table.with_columns(pl.col("school").reverse()), y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_finds_the_groups(n_classes):
    table, y, _ = schools()
    labels = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    model, table = mw.BARTClassifier(groups="school", n_trees=20, **SHORT), table.drop("size")
    blind = mw.BARTClassifier(n_trees=20, **SHORT).fit(table[::2, "x":], labels[::2])
    assert model.fit(table[::2], labels[::2]).score(table[1::2], labels[1::2]) > 0.1 + blind.score(
        table[1::2, "x":], labels[1::2]
    )


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ("county", "county"),
        (3.5, "groups must be"),
        (["school", 0], "twice"),
        ({"school": ["school"]}, "random slope"),
        ("one", "only one group"),
        ("some", "rows have no group"),
    ],
)
def test_bad_groups_are_named(groups, words):
    table, y, _ = schools(8, 10)
    table = table.with_columns(one=1, some=pl.Series([None, 1, None, 2] * 20))
    with pytest.raises(ValueError, match=words):
        mw.BARTRegressor(groups=groups, **SHORT).fit(table, y)


def test_the_log_of_an_exposure_as_an_offset_is_that_exposure():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.random(400), "known": rng.uniform(0, 3, 400)})
    for rate in (0.1, 5):  # The trees multiply the mean for the one, and divide it for the other.
        mean = rate * np.exp(table["x"] + table["known"]).to_numpy()
        model = mw.BARTRegressor(family="count", offset="known", n_trees=20, **SHORT).fit(
            table, rng.negative_binomial(3, 3 / (3 + mean))
        )
        assert np.log(model.predict(table) / mean).std() < 0.2
        doubled = table.with_columns(pl.col("known") + np.log(2))
        assert np.allclose(model.predict(doubled), 2 * model.predict(table), rtol=1e-4)


def test_an_offset_enters_with_a_coefficient_of_one(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.random(500), "known": rng.normal(size=500)})
    margin = (table["x"] + table["known"]).to_numpy()
    y = 1000 + margin + rng.normal(size=500)
    regressor = mw.BARTRegressor(offset="known", n_trees=20, **SHORT).fit(table, y)
    regressor.save(tmp_path / "model")
    assert np.std(mw.load(tmp_path / "model").predict(table) - margin) < 0.2
    assert np.allclose(
        regressor.predict(table.with_columns(pl.col("known") + 7)) - regressor.predict(table), 7, atol=1e-4
    )
    classifier = mw.BARTClassifier(offset="known", n_trees=20, **SHORT).fit(table, y > 1000)
    assert np.abs(classifier.predict_proba(table)[:, 1] - special.ndtr(margin)).mean() < 0.05
    with pytest.raises(ValueError, match="offset is missing"):
        regressor.predict(table.with_columns(known=np.nan))
