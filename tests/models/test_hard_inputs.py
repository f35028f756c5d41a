"""Inputs on which other BART packages have failed their users, tried on every estimator and family."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor

import mixwell as mw

pytestmark = pytest.mark.usefixtures("brief_verdict")

SHORT = {"n_chains": 2, "n_warmup": 100, "n_draws": 50, "random_state": 0}
REGRESSORS = [mw.BARTRegressor(n_trees=20, **SHORT), mw.BayesianCARTRegressor(**SHORT)]
CLASSIFIERS = [mw.BARTClassifier(n_trees=20, **SHORT), mw.BayesianCARTClassifier(**SHORT)]
OTHERS = {
    "varying": mw.BARTRegressor(n_trees=20, noise="varying", n_noise_trees=5, **SHORT),
    "student": mw.BARTRegressor(n_trees=20, noise="student", **SHORT),
    "sparse": mw.BARTRegressor(n_trees=20, sparse=True, **SHORT),
    "count": mw.BARTRegressor(n_trees=20, family="count", **SHORT),
    "three classes": mw.BARTClassifier(n_trees=20, **SHORT),
    "one tree of three classes": mw.BayesianCARTClassifier(**SHORT),
    "survival": mw.BARTSurvival(n_trees=20, **SHORT),
    "causal": mw.CausalBART(n_trees=20, n_effect_trees=20, **SHORT),
}
MODELS = [*REGRESSORS, *CLASSIFIERS, *OTHERS.values()]
NAMES = {id(model): type(model).__name__ for model in MODELS} | {
    id(model): name for name, model in OTHERS.items()
}
COUNT_UNIT = 30
OTHERS["three classes"].has_three_classes = OTHERS["one tree of three classes"].has_three_classes = True


@pytest.fixture(autouse=True)
def one_pilot_fold(monkeypatch):
    monkeypatch.setattr("mixwell.fitting.trials._MOST_FOLDS", 1)


def over(models):
    return pytest.mark.parametrize("model", models, ids=[NAMES[id(model)] for model in models])


every_model = over(MODELS)


def uniform(*shape):
    return np.random.default_rng(1).random(shape)


TABLE = pd.DataFrame({"x": uniform(120), "z": uniform(120)[::-1], "colour": ["red", "None", "blue"] * 40})
IS_HIGH = (TABLE["x"] > 0.5).to_numpy()


def arguments(model, is_high):
    """A target for which `summary` is near 1 where `is_high`, and near 0 elsewhere."""
    y, rng = np.asarray(is_high, dtype=int), np.random.default_rng(2)
    coin = rng.permutation(len(y)) % 2
    if is_classifier(model):
        return {"y": np.where(y, 2, coin) if getattr(model, "has_three_classes", False) else y}
    if getattr(model, "family", "") == "count":
        return {"y": rng.poisson(COUNT_UNIT * y + 0.1)}
    if isinstance(model, mw.BARTSurvival):
        return {"y": np.where(y, 1, rng.uniform(0, 0.02, len(y))), "event": 1 - y}
    if isinstance(model, mw.CausalBART):
        return {
            "y": y * coin + rng.normal(0, 0.05, len(y)),
            "treatment": coin,
            "propensity": np.full(len(y), 0.5),
        }
    return {"y": y + rng.normal(0, 0.05, len(y))}


def fit(model, X, is_high, **options):
    return clone(model).set_params(**options).fit(X, **arguments(model, is_high))


def predict(model, X):
    return getattr(model, "effect", model.predict)(X)


def summary(model, X):
    numbers = model.predict_summary(X, 0.9, of="mean")
    numbers = numbers[:, -1] if numbers.ndim == 3 else numbers
    assert numbers.shape == (len(X), 3)
    assert np.isfinite(numbers).all()
    return numbers / (COUNT_UNIT if getattr(model, "family", "") == "count" else 1)


def accuracy(model, X, is_high):
    return np.mean((summary(model, X)[:, 0] > 0.5) == is_high)


def test_saved_and_pickled_models_predict_the_same_in_a_new_process(tmp_path):
    models = [fit(model, TABLE, IS_HIGH) for model in MODELS]
    new = pl.DataFrame({"x": [0.2, None, 7], "z": 0.5, "colour": ["None", "green", None]})
    new.write_parquet(tmp_path / "new")
    for number, model in enumerate(models):
        model.save(tmp_path / f"{number}.mixwell")
    (tmp_path / "pickled").write_bytes(pickle.dumps(models))
    expected = [model.predict_summary(new).ravel() for model in models]
    script = """
import pickle, numpy as np, polars as pl, mixwell as mw
models = [mw.load(f"{number}.mixwell") for number in range(12)] + pickle.load(open("pickled", "rb"))
np.save("answers", np.concatenate([model.predict_summary(pl.read_parquet("new")).ravel() for model in models]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "answers.npy"), np.concatenate(expected * 2))


@every_model
def test_a_row_s_prediction_does_not_depend_on_the_other_rows(model):
    model = fit(model, TABLE.astype({"colour": "category"}), IS_HIGH | (TABLE["colour"] == "red"))
    expected = summary(model, TABLE)
    for rows in ([7], range(5), range(0, 120, 3)):
        some = TABLE.iloc[list(rows)].astype({"colour": "category"})
        assert_allclose(summary(model, some), expected[list(rows)], atol=1e-6)
        assert predict(model, some).shape == (len(rows),)


@every_model
def test_an_unseen_level_is_treated_as_missing(model):
    model = fit(model, TABLE, TABLE["colour"] == "red")
    unseen = TABLE.assign(colour="green")
    assert_array_equal(summary(model, unseen), summary(model, TABLE.assign(colour=None)))
    assert model.check_rows(unseen).unseen_level[:, 2].all()


@every_model
def test_columns_are_matched_by_name(model):
    model = fit(model, TABLE, IS_HIGH)
    assert_array_equal(summary(model, TABLE[["colour", "z", "x"]].assign(extra=1)), summary(model, TABLE))
    with pytest.raises(ValueError, match="'z'"):
        predict(model, TABLE.drop(columns="z"))


@every_model
@pytest.mark.parametrize(
    "extra",
    [{"a": 3.0}, {"a": "same"}, {"a": np.nan}, {"a": None}, {"a": TABLE["x"], "b": TABLE["x"]}],
    ids=["constant", "one level", "all NaN", "all None", "duplicates"],
)
def test_useless_columns_do_no_harm(model, extra):
    X = TABLE.assign(**extra)
    assert accuracy(fit(model, X, IS_HIGH), X, IS_HIGH) > 0.95


@over([model for model in MODELS if model is not OTHERS["student"]])  # which takes the few for outliers
@pytest.mark.parametrize("fill", [1.0, np.nan])
def test_with_nothing_to_split_on_the_prediction_is_the_average(model, fill):
    X = np.full((120, 2), fill)
    assert_allclose(
        summary(fit(model, X, np.arange(120) < 30), X)[:, 0],
        0.25,
        atol=0.05 + 0.1 * isinstance(model, mw.CausalBART),
    )


@every_model
@pytest.mark.parametrize("shape", [(2, 1), (2, 5), (10, 10), (10, 300)])
def test_few_rows_and_many_columns(model, shape):
    X = uniform(*shape)
    means = summary(fit(model, X, np.arange(len(X)) % 2), X)[:, 0]
    # The targets are 0 and 1, in equal numbers. A probability lies strictly between, and no mean lies far outside.
    slack = 0 if is_classifier(model) else 0.25  # With 100 draws of sd 0.5, a mean has an error of 0.07.
    assert ((means > -slack) & (means < 1 + slack)).all()
    if is_classifier(model) or is_regressor(model):
        assert means.mean() == pytest.approx(
            0.5, abs=0.3 if model is OTHERS["count"] else 0.15
        )  # a log link's skew


@over(REGRESSORS)
@pytest.mark.parametrize("value", [0.0, -3.5, 1e12])
def test_a_constant_target_is_predicted(model, value):
    assert_allclose(clone(model).fit(TABLE, np.full(120, value)).predict(TABLE), value, atol=1e-3, rtol=1e-9)


@every_model
@pytest.mark.parametrize("name", ["x", "colour"])
def test_dependence_on_missingness_is_learnt(model, name):
    is_missing = np.arange(120) % 4 == 0
    X = TABLE.assign(**{name: TABLE[name].mask(is_missing)})
    X.iloc[0] = None
    assert accuracy(fit(model, X, is_missing), X, is_missing) > 0.97


@every_model
def test_gaps_met_only_in_new_rows_follow_the_majority(model):
    X = uniform(200, 1)
    for is_high in (X[:, 0] > 0.2, X[:, 0] < 0.8):
        fitted = fit(model, X, is_high)
        assert summary(fitted, [[np.nan]])[0, 0] > 0.5
        assert fitted.check_rows([[np.nan]]).new_missing.all()


def read_only(array):
    array = array.astype(float)
    array.flags.writeable = False
    return array


@every_model
def test_every_number_type_and_layout_fits_as_float64_does(model):
    brief = {"n_chains": 1, "n_warmup": 10, "n_draws": 10}
    X = (uniform(60, 3) * [40, 9, 2]).astype(int)
    frame = pd.DataFrame(X)
    forms = [
        X,
        X.astype(np.float32),
        X.astype(np.uint8),
        X.astype(">f8"),
        X.astype(object),
        X.tolist(),
        read_only(X),
        np.asfortranarray(X, dtype=float),
        np.repeat(X.astype(float), 2, axis=1)[:, ::2],
        frame.astype({0: "Int64", 1: "Float32", 2: "boolean"}),
        frame.astype({0: "datetime64[s]", 1: "timedelta64[s]", 2: bool}),
        pl.DataFrame(X).with_columns(pl.nth(2).cast(bool)),
        pl.DataFrame(X).to_arrow(),
    ]
    expected = summary(fit(model, X.astype(float), X[:, 0] > 20, **brief), X.astype(float))
    for form in forms:
        assert_array_equal(summary(fit(model, form, X[:, 0] > 20, **brief), form), expected)


@every_model
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN|missing"), (None, "NaN|missing"), (np.inf, "infinit")]
)
def test_a_bad_target_is_named(model, value, cause):
    with pytest.raises(ValueError, match=cause):
        clone(model).fit(TABLE, **arguments(model, IS_HIGH) | {"y": [value, *IS_HIGH[1:].astype(float)]})


@over(CLASSIFIERS)
@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pd.Categorical])
def test_a_missing_label_is_named(model, make):
    with pytest.raises(ValueError, match=r"NaN|missing"):
        clone(model).fit(TABLE, make([None, "a", "b"] * 40))


@over(CLASSIFIERS)
def test_one_class_is_refused_even_if_weights_hide_the_other(model):
    with pytest.raises(ValueError, match="class"):
        clone(model).fit(TABLE, ["a"] * 120)
    with pytest.raises(ValueError, match="class"):
        clone(model).fit(TABLE, IS_HIGH, sample_weight=1.0 * IS_HIGH)


@every_model
@pytest.mark.parametrize("weights", [[-1, 1], [np.nan, 1], [np.inf, 1], [0, 0]])
def test_bad_weights_are_named(model, weights):
    with pytest.raises(ValueError, match=r"[Ww]eight"):
        clone(model).fit(TABLE, **arguments(model, IS_HIGH), sample_weight=weights * 60)


@every_model
def test_a_level_spelt_none_is_not_a_gap(model):
    X = pd.DataFrame({"pool": ["None", None, "small"] * 40})
    is_none = (X["pool"] == "None").to_numpy()
    assert accuracy(fit(model, X, is_none), X, is_none) == 1


@over(CLASSIFIERS)
@pytest.mark.parametrize("labels", [("no", "yes"), ("yes", "no"), (1.0, 0.0), (True, False), (5, -1)])
def test_probabilities_belong_to_the_right_class(model, labels):
    y = [labels[int(is_high)] for is_high in IS_HIGH]
    for target in (y, pl.Series(y), pd.Series(pd.Categorical(y, categories=labels))):
        model = clone(model).fit(TABLE, target)
        assert list(model.classes_) == sorted(labels)
        high = model.predict_proba(TABLE)[:, list(model.classes_).index(labels[1])]
        assert high[IS_HIGH].mean() > 0.8 > 0.2 > high[~IS_HIGH].mean()
        assert np.mean(model.predict(TABLE) == np.array(y)) > 0.95


@over(CLASSIFIERS)
def test_rare_and_separated_classes_stay_finite(model):
    X = uniform(3000, 2)
    rare = summary(fit(model, X, np.arange(3000) == 0), X[:100])
    assert 0 < rare[:, 0].mean() < 0.005
    separated = summary(fit(model, X, X[:, 0] > 0.5), [[0.1, 0.5], [0.9, 0.5]])
    assert separated[0, 0] < 0.02 < 0.98 < separated[1, 0]


@over([REGRESSORS[0], CLASSIFIERS[0]])
def test_more_than_255_trees(model):
    assert accuracy(fit(model, TABLE, IS_HIGH, n_trees=300), TABLE, IS_HIGH) > 0.95


@every_model
def test_more_than_255_distinct_values(model):
    X = np.arange(1000.0)[:, None]
    assert accuracy(fit(model, X, X[:, 0] > 700), X, X[:, 0] > 700) > 0.97


@every_model
def test_more_than_255_levels(model):
    """Levels 256 apart would share a byte, and here they are the ones that differ."""
    codes = np.concatenate([np.arange(300), np.repeat([10, 266], 300)])
    X = pl.DataFrame({"code": [f"c{code:03}" for code in codes]})
    low, high = summary(fit(model, X, codes > 255, categorical=["code"]), X[[10, 266]])[:, 0]
    assert low < 0.2 < 0.8 < high


@every_model
def test_only_the_seed_decides_the_draws(model):
    answers = []
    for n_jobs in (1, 2, -1):
        np.random.seed(n_jobs + 1)  # noqa: NPY002
        answers.append(summary(fit(model, TABLE, IS_HIGH, n_jobs=n_jobs, n_chains=3), TABLE))
    assert_array_equal(answers[1:], answers[:2])
    assert not np.array_equal(
        summary(fit(model, TABLE, IS_HIGH, n_chains=3, random_state=1), TABLE), answers[0]
    )


@over([*REGRESSORS, *CLASSIFIERS, OTHERS["count"], OTHERS["causal"]])
def test_no_rows_by_draws_array_is_kept_or_built(model):
    X = uniform(70_000, 30)
    options = {"n_chains": 1, "n_warmup": 10, "n_draws": 1000}
    unpiloted = {"n_trees": 2, "smooth": False, "leaf_df": np.inf}
    model = fit(model, X, X[:, 0] > 0.5, **options | (unpiloted if "n_trees" in model.get_params() else {}))
    assert len(pickle.dumps(model)) < 70_000 * 1000 / 10
    new = X[:40_000]
    summary(model, new[:2])
    tracemalloc.start()
    try:
        predict(model, new)
        summary(model, new)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40_000 * 1000 * 4 / 3
