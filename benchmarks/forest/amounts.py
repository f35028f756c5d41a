"""The families for amounts and for ordered classes beside their usual rivals, by five-fold cross-validation.

Every fit has the default model, and a fixed short run.

python -m benchmarks.forest.amounts medexp|housing|wvs|tails|terms
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import train_test_split

import mixwell as mw
from benchmarks.common import print_header, print_row, run_job
from benchmarks.forest.data import table
from benchmarks.forest.families import covers, held_out, log_scores

RUN = {"n_chains": 2, "n_warmup": 300, "n_draws": 300, "n_jobs": 1, "random_state": 0, "progress": False}


def fitted(model, X, y, **given):
    """Prints its verdict's figures, its CPU time and the checks that it fails."""
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = model.set_params(**RUN).fit(X, y, **given).diagnostics_
    failed = [check.name for check in model.checks_.failed]
    seconds = time.process_time() - started
    print(f"  R-hat {found.rhat:.3f}, ESS {found.ess:.0f}, {seconds:.1f} s, fails {failed}", flush=True)
    return model


def medexp():
    from catboost import CatBoostRegressor

    X = table("Ecdat", "MedExp")
    y, text = X.pop("med"), list(X.select_dtypes(exclude="number"))

    def predict(train, test):
        ours = fitted(mw.BARTRegressor(family="hurdle"), X.iloc[train], y[train])
        theirs = CatBoostRegressor(
            loss_function="Tweedie:variance_power=1.5", verbose=0, allow_writing_files=False, thread_count=1
        )
        # On unscaled amounts, its Tweedie gradients overflow.
        theirs.fit(X.iloc[train], y[train] / y[train].mean(), cat_features=text)
        below = y[test].to_numpy()[:, None] <= ours.predict_quantiles(X.iloc[test], [0.5, 0.75, 0.95, 0.99])
        constant = np.full(len(test), y[train].mean())
        return ours.predict(X.iloc[test]), theirs.predict(X.iloc[test]) * constant, constant, below

    *predictions, below = np.split(held_out(len(y), predict), [1, 2, 3])
    print_header("model", "RMSE", "mean prediction over the mean")
    for name, (each,) in zip(("hurdle", "CatBoost, Tweedie", "a constant"), predictions, strict=True):
        print_row(name, f"{np.sqrt(np.mean((each - y) ** 2)):.1f}", f"{each.mean() / y.mean():.3f}")
    print("Rows at or below the 50%, 75%, 95% and 99% quantiles:", below.mean(axis=1).round(3))


def _ratings(X, y, order):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    y = y.astype(pd.CategoricalDtype(order, ordered=True))
    coded, codes = pd.get_dummies(X, drop_first=True).astype(float), y.cat.codes.to_numpy()

    def predict(train, test):
        models = (mw.BARTClassifier(weights="counts", ordinal=each) for each in ("auto", False))
        ours = [log_scores(fitted(each, X.iloc[train], y[train]), X.iloc[test], y[test]) for each in models]
        theirs = OrderedModel(codes[train], coded.iloc[train], distr="logit").fit(method="bfgs", disp=False)
        return *ours, np.log(theirs.predict(coded.iloc[test]).to_numpy()[range(len(test)), codes[test]])

    scores = held_out(len(y), predict)
    print_header("model", "log loss", "the error of its gap to the first")
    for name, each in zip(("ordinal", "unordered", "ordinal regression"), scores, strict=True):
        print_row(name, f"{-each.mean():.4f}", f"{stats.sem(each - scores[0]):.4f}")


def housing():
    """The folds share out the people, and not the table's cells."""
    X = table("MASS", "housing")
    X = X.loc[X.index.repeat(X.pop("Freq"))].reset_index(drop=True)
    _ratings(X, X.pop("Sat"), ["Low", "Medium", "High"])


def wvs():
    X = table("carData", "WVS")
    _ratings(X, X.pop("poverty"), ["Too Little", "About Right", "Too Much"])


def tails(n_seeds="4"):
    """family="gamma" on 1,000 simulated rows, under noise of three kinds."""
    laws = {
        "gamma, shape 0.5": stats.gamma(0.5),
        "lognormal, sd 1.5": stats.lognorm(1.5),
        "Lomax, index 2.5": stats.lomax(2.5),
    }
    print_header(
        "noise",
        "mean prediction over y's mean",
        "over the true mean",
        "90% intervals of the mean",
        "of a row",
    )
    for name, law in laws.items():
        found = []
        for seed in range(int(n_seeds)):
            rng = np.random.default_rng(seed)
            X = rng.random((3000, 5))
            mean = 1000 * np.exp(1.5 * X[:, 0] + (X[:, 1] > 0.5) * X[:, 2])
            y, new = mean * law.rvs(3000, rng) / law.mean(), slice(1000, None)
            model = fitted(mw.BARTRegressor(family="gamma"), X[:1000], y[:1000])
            predicted, lower, upper = model.predict_summary(X[new], of="mean").T
            ratios = model.predict(X[:1000]).mean() / y[:1000].mean(), predicted.mean() / mean[new].mean()
            inside = np.mean((lower < mean[new]) & (mean[new] < upper))
            found.append([*ratios, inside, covers(model, X[new], y[new]).mean()])
        print_row(name, *np.mean(found, axis=0).round(3))


def terms(*names):
    """Additive effects and a learnt scale beside a plain sum of trees where terms multiply, on a held-out third."""
    tables = {
        "NMES1988": ("AER", "visits", ["nvisits", "ovisits", "novisits", "emergency"]),
        "penguins": ("palmerpenguins", "species", []),
        "BEPS": ("carData", "vote", []),
        "Chile": ("carData", "vote", []),
    }
    for name in names or tables:
        package, target, dropped = tables[name]
        X = table(package, name).drop(columns=dropped).dropna(subset=target)
        y = X.pop(target)
        X, new, y, truth = train_test_split(X, y, test_size=1 / 3, random_state=0)
        model = mw.BARTRegressor(family="count") if y.dtype.kind == "i" else mw.BARTClassifier(n_trees=200)
        default, plain = (
            log_scores(fitted(model.set_params(additive=flag, smooth=flag and "auto"), X, y), new, truth)
            for flag in (True, False)
        )
        print_row(
            name, *(f"{each:.4f}" for each in (default.mean(), plain.mean(), stats.sem(default - plain)))
        )


if __name__ == "__main__":
    run_job(__doc__, medexp, housing, wvs, tails, terms)
