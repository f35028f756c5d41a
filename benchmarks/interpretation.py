"""What explaining a model costs, in CPU time: Shapley values beside shap's, dependence, loo, and one wide row.

python -m benchmarks.interpretation shapley|dependence|loo|wide
"""

import time
import warnings

import numpy as np
import pandas as pd
import polars as pl

import mixwell as mw
from benchmarks.common import friedman_function, print_header, print_row, run_job

QUIET = {"n_jobs": 1, "random_state": 0, "progress": False}


def cpu_seconds(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def friedman(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(n_rows, n_columns))
    return X, friedman_function(X) + rng.normal(size=n_rows)


def shapley():
    """The error is the root mean square distance from the exact values, over their own root mean square."""
    import shap

    X, y = friedman(500, 20)
    model, background = mw.BARTRegressor(**QUIET).fit(X, y), X[-50:]
    model.explain(X[:1], background), model.predict(X[:1])
    print_header("method", "rows", "seconds a row", "error")
    for n_rows in (200, 1):
        found, seconds = cpu_seconds(model.explain, X[:n_rows], background)
        print_row("explain, with intervals", n_rows, f"{seconds / n_rows:.2g}", 0)
    peer = shap.KernelExplainer(model.predict, background)
    for n_coalitions in (200, 2088):  # The second is its default.
        values, seconds = cpu_seconds(
            peer.shap_values, X[:1], nsamples=n_coalitions, l1_reg=False, silent=True
        )
        error = np.linalg.norm(values - found.values) / np.linalg.norm(found.values)
        print_row(f"KernelExplainer, {n_coalitions} coalitions", 1, f"{seconds:.2g}", f"{error:.1%}")


def dependence():
    X, y = friedman(300, 5)
    run = {"n_chains": 2, "n_warmup": 50, "n_draws": 200} | QUIET
    print_header("target", "seconds for 30 x 30 points")
    for name, kind, target in [
        ("a number", mw.BARTRegressor, y),
        ("two classes", mw.BARTClassifier, y > 14),
        ("three classes", mw.BARTClassifier, np.digitize(y, [12, 17])),
    ]:
        model = kind(**run).fit(X, target)
        print_row(name, f"{cpu_seconds(model.partial_dependence, X, [0, 1])[1]:.2g}")


def loo():
    from arviz_stats.base import array_stats

    X, y = friedman(1000, 5)
    model = mw.BARTRegressor(n_chains=4, n_warmup=50, n_draws=250, thin=1, smooth=False, **QUIET).fit(X, y)
    print_header("method", "ms a row")
    print_row("loo", f"{cpu_seconds(model.loo, X, y)[1]:.2g}")
    plain = cpu_seconds(lambda: array_stats.loo(np.moveaxis(model.log_likelihood(X, y), 2, 0)))[1]
    print_row("ArviZ's loo of log_likelihood", f"{plain:.2g}")


def wide():
    X, y = friedman(200, 1000)
    names = [f"x{column}" for column in range(1000)]
    model = mw.BARTRegressor(n_chains=2, n_warmup=20, n_draws=100, thin=1, smooth=True, **QUIET)
    model.fit(table := pl.DataFrame(X, schema=names), y)
    print_header("one row of 1,000 columns", "ms")
    for name, row in {
        "NumPy": X[:1],
        "polars": table[:1],
        "pandas": pd.DataFrame(X[:1], columns=names),
    }.items():
        print_row(name, f"{1000 * np.median([cpu_seconds(model.predict, row)[1] for _ in range(21)]):.2g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_job(__doc__, shapley, dependence, loo, wide)
