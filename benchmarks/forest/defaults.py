"""Whether the defaults tell the truth: on copied and weighted rows, on skewed costs, and about useless columns."""

import warnings

import numpy as np

import mixwell as mw
from benchmarks.common import friedman_function, print_header, print_row, run_job
from benchmarks.forest.data import CORE, splits, table

RESAMPLED = {
    "penguins": ("palmerpenguins", "penguins", "body_mass_g"),
    "Prestige": ("carData", "Prestige", "prestige"),
    "HousePrices": ("AER", "HousePrices", "price"),
}


def fit(X, y, weights=None, seed=0, **options):
    with warnings.catch_warnings(action="ignore"):
        return mw.BARTRegressor(random_state=seed, n_jobs=1, progress=False, **options).fit(X, y, weights)


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return f"{np.mean((lower <= y) & (y <= upper)):.1%}"


def stated_over_real(model, other, X):
    """The Monte Carlo error. The real one comes from two seeds."""
    real = np.sqrt(
        np.mean((np.subtract(*(each.mean_draws(X[:500]).mean(axis=(0, 1)) for each in (model, other)))) ** 2)
        / 2
    )
    stated = np.sqrt(np.mean([each.diagnostics_.monte_carlo_error**2 for each in (model, other)]))
    return f"{stated / real:.2f}"


def copies():
    print_header("table", "rows", "90% intervals cover", "stated / real Monte Carlo error")
    for name, (package, source, target) in RESAMPLED.items():
        rng, X = np.random.default_rng(0), table(package, source).dropna(subset=target)
        y = X.pop(target).to_numpy(float)
        drawn = rng.integers(len(y), size=len(y))
        distinct, held = np.unique(drawn), np.setdiff1d(np.arange(len(y)), drawn)
        cases = {
            "distinct": (distinct, None),
            "bootstrap": (drawn, None),
            "survey weights": (distinct, rng.lognormal(10, 0.6, len(distinct))),
        }
        for label, (rows, weights) in cases.items():
            first, second = (fit(X.iloc[rows], y[rows], weights, seed) for seed in (0, 1))
            new = X.iloc[held]
            print_row(name, label, coverage(first, new, y[held]), stated_over_real(first, second, new))


def seeds():
    """On the first fold of each core table, up to 3,000 rows, with 4 x (400 + 400) sweeps."""
    print_header("table", "stated / real Monte Carlo error")
    for name in CORE:
        X, y, new, _ = splits(name)[0]
        kind = mw.BARTClassifier if y.dtype == bool else mw.BARTRegressor
        with warnings.catch_warnings(action="ignore"):
            models = [
                kind(n_warmup=400, n_draws=100, thin=4, random_state=seed, n_jobs=1).fit(X[:3000], y[:3000])
                for seed in (0, 1)
            ]
        print_row(name, stated_over_real(*models, new))


def costs():
    rng, medical = np.random.default_rng(0), table("Ecdat", "MedExp").query("med > 0")
    X = rng.random((1500, 3))
    mean = 1000 * np.exp(X[:, 0])
    targets = {
        "gamma": (X, rng.gamma(0.5, 2 * mean)),
        "lognormal": (X, mean * rng.lognormal(-0.5, 1, 1500)),
        "MedExp, positive": (medical.drop(columns="med"), medical["med"].to_numpy()),
    }
    models = {"log": {"target_scale": "log"}, "varying": {"noise": "varying"}}
    models["both"] = models["log"] | models["varying"]
    print_header("mean prediction / mean of y", *models)
    for name, (rows, y) in targets.items():
        fits = (fit(rows, y, n_warmup=300, n_draws=150, **options) for options in models.values())
        print_row(name, *(f"{model.predict(rows).mean() / y.mean():.3f}" for model in fits))


def importance():
    print_header("columns", "90% intervals above 0")
    above = {"noise, alone": [], "noise, beside Friedman's": [], "Friedman's five": []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, noise = rng.random((300, 10)), rng.normal(size=300)
        alone, beside = (
            fit(rows, y, n_warmup=300, n_draws=100, thin=2).importance(rows).sort("column")["lower"] > 0
            for rows, y in ((X[:, :5], noise), (X, friedman_function(X) + noise))
        )
        for found, flags in zip(above.values(), (alone, beside[5:], beside[:5]), strict=True):
            found.extend(flags)
    for name, found in above.items():
        print_row(name, f"{sum(found)} of {len(found)}")


if __name__ == "__main__":
    run_job(__doc__, copies, seeds, costs, importance)
