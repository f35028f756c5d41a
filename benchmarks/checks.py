"""How often the checks fail on right models and on wrong ones, whether their remedies work, and what they cost.

python -m benchmarks.checks right|wrong|cost [N_FITS] [short|default] [NAME ...]
"""

import time
import warnings
from collections import Counter
from itertools import chain

import numpy as np
import polars as pl
from scipy.special import ndtr

import mixwell as mw
from benchmarks.common import friedman_function, print_header, print_row, run_job
from mixwell.interpretation import appraisal
from mixwell.interpretation.left_out import LeftOut

RUNS = {"short": {"n_chains": 2, "n_warmup": 200, "n_draws": 100}, "default": {}}
SIZES = (200, 500, 1000)


def table(rng, n_rows):
    """Six columns, and a signal of sd 1 in five of them."""
    X = rng.uniform(size=(n_rows, 6))
    return pl.DataFrame(X, schema=list("abcdef")), (friedman_function(X) - 14.4) / 4.9


def right_model(name, rng, n_rows):
    """An estimator, and the arguments of its `fit`."""
    X, f = table(rng, n_rows)
    noise, a = rng.normal(size=n_rows), X["a"].to_numpy()
    times, ends = rng.exponential(np.exp(-0.8 * f)), rng.exponential(2, n_rows)
    treated = rng.random(n_rows) < 0.25 + a / 2
    amounts = rng.gamma(2, np.exp(0.7 * f) / 2)
    site = np.arange(n_rows) // 10
    regressor, classifier = mw.BARTRegressor, mw.BARTClassifier
    kind, options, y, given = {
        "normal": (regressor, {}, f + noise * rng.choice([0.2, 0.5, 1.0]), {}),
        "log": (regressor, {"target_scale": "log"}, np.exp(0.7 * f + 0.5 * noise), {}),
        "varying": (regressor, {"noise": "varying"}, f + (0.2 + a) * noise, {}),
        "student": (regressor, {"noise": "student"}, f + 0.5 * rng.standard_t(3, n_rows), {}),
        "count": (regressor, {"family": "count"}, rng.poisson(3 * amounts), {}),
        "gamma": (regressor, {"family": "gamma"}, amounts, {}),
        "hurdle": (regressor, {"family": "hurdle"}, amounts * (rng.random(n_rows) < ndtr(a)), {}),
        "binary": (classifier, {}, f + noise > 0.5, {}),
        "classes": (
            classifier,
            {},
            (np.c_[f, -f, 2 * a - 1] + rng.gumbel(size=(n_rows, 3))).argmax(axis=1),
            {},
        ),
        "ordinal": (classifier, {"ordinal": True}, np.digitize(f + noise, [-1, 0, 1.5]), {}),
        "survival": (mw.BARTSurvival, {}, np.minimum(times, ends), {"event": times < ends}),
        "causal": (mw.CausalBART, {}, f + a * treated + 0.5 * noise, {"treatment": treated}),
        "tree": (mw.BayesianCARTRegressor, {}, 2 * (a > 0.5) + (X["b"].to_numpy() > 0.3) + noise, {}),
        "groups": (regressor, {"groups": "site"}, f + 0.7 * noise + rng.normal(0, 0.7, n_rows)[site], {}),
    }[name]
    X = X.with_columns(site=site) if name == "groups" else X
    return kind(**options), {"X": X, "y": y, **given}


def wrong_model(name, rng, n_rows):
    """The check that should fail; the rows; and the options and rows of the remedy that it names."""
    X, f = table(rng, n_rows)
    noise = rng.normal(size=n_rows)
    if name in ("outlier", "mild outlier"):
        y = f + 0.5 * noise
        y[rng.integers(n_rows)] += 99999 if name == "outlier" else 5
        return "outliers", X, y, {"noise": "student"}, X
    if name == "skewed target":
        return "skew", X, np.exp(0.5 * f + 0.7 * noise), {"target_scale": "log"}, X
    if name == "changing noise":
        return name, X, f + (0.2 + X["f"].to_numpy()) * noise, {"noise": "varying"}, X
    if name.startswith("autocorrelation"):
        for row in range(1, n_rows):
            noise[row] = 0.7 * noise[row - 1] + 0.71 * noise[row]
        y = f + noise
        past = X.with_columns(y=y).shift().select(pl.all().name.prefix("last_"))
        if name.endswith("dated"):
            X = X.with_columns(date=np.datetime64("2020-01-01") + np.arange(n_rows))
        return "autocorrelation", X, y, {}, X.hstack(past)
    if name == "noise alone":
        return "skill", X, noise, {}, X.with_columns(signal=noise + rng.normal(size=n_rows))
    cluster = rng.permutation(n_rows) // 10
    y = f + 0.7 * noise + 0.7 * rng.normal(size=n_rows)[cluster]
    named = X.with_columns(patient=pl.Series([f"p{code}" for code in cluster]))
    if name == "clusters, described":
        age = pl.Series("age", rng.uniform(20, 80, n_rows)[cluster])
        return "clusters", X.with_columns(age), y, {"groups": "patient"}, named.with_columns(age)
    return "clusters", named, y, {"groups": "patient"}, named


RIGHT = [
    *("normal", "log", "varying", "student", "count", "gamma", "hurdle"),
    *("binary", "classes", "ordinal", "survival", "causal", "tree", "groups"),
]
WRONG = [
    *(
        "outlier",
        "mild outlier",
        "skewed target",
        "changing noise",
        "autocorrelation",
        "autocorrelation, dated",
    ),
    *("clusters, named", "clusters, described", "noise alone"),
]


def fitted(model, run, seed, **arguments):
    with warnings.catch_warnings(action="ignore"):
        return model.set_params(**RUNS[run], n_jobs=1, progress=False, random_state=seed).fit(**arguments)


def _cases(n_fits):
    return [(seed, np.random.default_rng(seed), SIZES[seed % len(SIZES)]) for seed in range(int(n_fits))]


def right(n_fits=30, run="short", *names):
    print_header("family", "fits that fail any check", "which")
    for name in names or RIGHT:
        failures = []
        for seed, rng, n_rows in _cases(n_fits):
            model, arguments = right_model(name, rng, n_rows)
            checks = fitted(model, run, seed, **arguments).checks_
            failures.append([check.name for check in checks.failed] + ["not made"] * bool(checks.why_missing))
        print_row(name, f"{sum(map(bool, failures))} of {n_fits}", dict(Counter(chain(*failures))))


def wrong(n_fits=30, run="short", *names):
    print_header("fault", "its check fails", "and is listed first", "passes after the remedy", "all pass")
    for name in names or WRONG:
        counts = np.zeros(4, int)
        for seed, rng, n_rows in _cases(n_fits):
            check, X, y, options, mended = wrong_model(name, rng, n_rows)
            before = [each.name for each in fitted(mw.BARTRegressor(), run, seed, X=X, y=y).checks_.failed]
            after = fitted(mw.BARTRegressor(**options), run, seed, X=mended, y=y).checks_
            counts += check in before, before[:1] == [check], after[check].passed, after.passed
        print_row(name, *(f"{count} of {n_fits}" for count in counts))


def cost(n_rows=1000, run="default", *names):
    """CPU time, as shares of the rest of a fit. The checks include evaluating their rows, which the overview reuses."""
    seconds = Counter()

    def timed(part, function):
        def call(*arguments):
            started = time.process_time()
            result = function(*arguments)
            seconds[part] += time.process_time() - started
            return result

        return call

    appraisal.run_checks = timed("checks", appraisal.run_checks)
    LeftOut.sample = timed("checks", LeftOut.sample)
    appraisal.overview_of = timed("overview", appraisal.overview_of)
    print_header("family", "fit, s", "checks", "overview")
    for name in names or RIGHT:
        for size, length in ((200, "short"), (int(n_rows), run)):  # The first loads the kernels.
            model, arguments = right_model(name, np.random.default_rng(0), size)
            seconds.clear()
            started = time.process_time()
            fitted(model, length, 0, **arguments)
        rest = time.process_time() - started - seconds.total()
        print_row(name, f"{rest:.1f}", *(f"{seconds[part] / rest:.1%}" for part in ("checks", "overview")))


if __name__ == "__main__":
    run_job(__doc__, right, wrong, cost)
