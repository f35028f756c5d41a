"""Held-out scores of the outcome families beside their usual rivals, and the cost of their sweeps.

python -m benchmarks.forest.families penguins|mcycle|ames|nmes|sparse|sweeps
"""

import time

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import mixwell as mw
from benchmarks.common import friedman_function, print_header, run_job
from benchmarks.forest.contenders.mixwell_adapter import started_chains
from benchmarks.forest.data import table


def held_out(n_rows, predict):
    """Each row's results from five-fold cross-validation, of shape (result, row)."""
    folds = list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))
    results = np.concatenate([np.column_stack(predict(*fold)) for fold in folds])
    return results[np.argsort(np.concatenate([test for _, test in folds]))].T


def log_scores(model, X, y):
    return special.logsumexp(draws := model.log_likelihood(X, y), axis=(0, 1)) - np.log(draws[..., 0].size)


def covers(model, X, y):
    lower, upper = model.predict_interval(X).T
    return (lower <= y) & (y <= upper)


def by_group(values, order, n_groups):
    return ", ".join(f"{values[rows].mean():.1%}" for rows in np.array_split(np.argsort(order), n_groups))


def penguins():
    X = table("palmerpenguins", "penguins")
    y, coded = X.pop("species"), pd.get_dummies(X)

    def predict(train, test):
        ours = mw.BARTClassifier(random_state=0).fit(X.iloc[train], y[train])
        theirs = CalibratedClassifierCV(HistGradientBoostingClassifier(random_state=0)).fit(
            coded.iloc[train], y[train]
        )
        return ours.predict_proba(X.iloc[test]), theirs.predict_proba(coded.iloc[test])

    ours, theirs = (log_loss(y, chances.T) for chances in np.split(held_out(len(y), predict), 2))
    print(f"penguins, log loss: mixwell {ours:.4f}, calibrated histogram boosting {theirs:.4f}")


def mcycle():
    X = table("MASS", "mcycle")
    y = X.pop("accel")
    for noise in ("varying", "constant"):

        def predict(train, test, noise=noise):
            model = mw.BARTRegressor(noise=noise, random_state=0).fit(X.iloc[train], y[train])
            return covers(model, X.iloc[test], y[test]), log_scores(model, X.iloc[test], y[test])

        inside, scores = held_out(len(y), predict)
        thirds = [inside[pd.cut(X["times"], 3, labels=False) == third].mean() for third in range(3)]
        print(
            f"mcycle, {noise} noise: log score {scores.mean():.3f}; coverage by third of time {np.round(thirds, 3)}"
        )


def ames():
    X = table("modeldata", "ames")
    y = np.log(X.pop("Sale_Price"))
    X["planted"] = np.random.default_rng(0).integers(28, size=len(y)).astype(str)
    for noise in ("varying", "constant"):
        ranks = []

        def predict(train, test, noise=noise, ranks=ranks):
            model = mw.BARTRegressor(noise=noise, n_chains=4, random_state=0).fit(X.iloc[train], y[train])
            ranks.append(model.importance(X.iloc[train])["column"].index_of("planted") + 1)
            return covers(model, X.iloc[test], y[test]), model.predict(X.iloc[test])

        inside, predicted = held_out(len(y), predict)
        print(
            f"ames, {noise} noise: coverage by fifth {by_group(inside, predicted, 5)}; planted column's ranks {ranks}"
        )


def nmes():
    from statsmodels.discrete.discrete_model import NegativeBinomial

    X = table("AER", "NMES1988").drop(columns=["nvisits", "ovisits", "novisits", "emergency"])
    y, coded = X.pop("visits"), pd.get_dummies(X, drop_first=True).assign(one=1).astype(float)

    def predict(train, test):
        ours = mw.BARTRegressor(family="count", random_state=0).fit(X.iloc[train], y[train])
        glm = NegativeBinomial(y[train], coded.iloc[train]).fit(maxiter=500, disp=False)
        size = 1 / glm.params["alpha"]
        theirs = stats.nbinom.logpmf(y[test], size, size / (size + glm.predict(coded.iloc[test])))
        return log_scores(ours, X.iloc[test], y[test]), theirs

    ours, theirs = held_out(len(y), predict)
    print(
        f"NMES1988, log score: mixwell {ours.mean():.4f}, GLM {theirs.mean():.4f}, "
        f"the gap's error {stats.sem(ours - theirs):.4f}"
    )


def sparse(n_columns=1000):
    import bartz

    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.random((1500, n_columns))).add_prefix("x")
        y, train, test = friedman_function(X) + rng.normal(size=1500), slice(500), slice(500, None)
        ours = mw.BARTRegressor(sparse=True, random_state=0).fit(X[train], y[train])
        leading = ours.importance(X[train])["column"][:5].sort().to_list()
        theirs = bartz.Bart(
            X[train].to_numpy().T, np.float32(y[train]), sparse=bartz.SparseConfig(), printevery=None
        )
        predictions = ours.predict(X[test]), np.asarray(theirs.predict(X[test].to_numpy().T))
        errors = [np.sqrt(np.mean((each - y[test]) ** 2)) for each in predictions]
        print(
            "Friedman, 500 x 1,000, RMSE: mixwell {:.3f}, bartz {:.3f}; first five".format(*errors), *leading
        )


def sweeps():
    """Plain sums of trees. Each family has 200 trees in all, or 198 for three classes."""
    print_header("rows", "family", "ns per row and tree", "over regression")
    for n_rows in (1000, 10_000, 100_000):
        rng, n_sweeps, costs = np.random.default_rng(0), max(4_000_000 // n_rows, 200), []
        X = pd.DataFrame(rng.random((n_rows, 10))).add_prefix("x")
        y, coin = np.asarray(friedman_function(X)) + rng.normal(size=n_rows), rng.random(n_rows) < 0.5
        for name, model, target, given in (
            ("regression", mw.BARTRegressor(), y, {}),
            ("sparse", mw.BARTRegressor(sparse=True), y, {}),
            ("varying noise", mw.BARTRegressor(noise="varying", n_trees=160), y, {}),
            ("Student-t", mw.BARTRegressor(noise="student"), y, {}),
            ("count", mw.BARTRegressor(family="count"), rng.poisson(np.exp(y / 8)), {}),
            ("two classes", mw.BARTClassifier(), y > 14, {}),
            ("three classes", mw.BARTClassifier(n_trees=66), np.digitize(y, [12, 16]), {}),
            ("survival", mw.BARTSurvival(), np.c_[rng.exponential(np.exp(y / 8)), coin], {}),
            (
                "causal",
                mw.CausalBART(n_trees=150),
                y + coin,
                {"treatment": 1.0 * coin, "propensity": np.full(n_rows, 0.5)},
            ),
        ):
            model.set_params(additive=False, smooth=False)
            (chain,) = started_chains(model, X, target, n_sweeps, [rng], **given)
            chain.advance(n_sweeps)
            started = time.perf_counter()
            chain.advance(n_sweeps // 2)
            costs.append(
                (time.perf_counter() - started) / (n_sweeps // 2 * n_rows * chain.specification.model.n_trees)
            )
            print(f"| {n_rows:,} | {name} | {1e9 * costs[-1]:.2f} | {costs[-1] / costs[0]:.1f} |", flush=True)


if __name__ == "__main__":
    run_job(__doc__, penguins, mcycle, ames, nmes, sparse, sweeps)
