"""Causal forests: IHDP beside stochtree, ACIC 2016, coverage under confounding, subgroups, NHEFS and the NSW data.

python -m benchmarks.forest.causal ihdp FOLDER [alone] | speed FOLDER | acic FOLDER | coverage | subgroups | nhefs | nsw
"""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import mixwell as mw
from benchmarks.common import run_job
from benchmarks.forest.data import table


def read_ihdp(folder):
    for path in sorted(Path(folder).glob("ihdp_npci_*.csv")):
        values = np.loadtxt(path, delimiter=",")
        yield path.stem, values[:, 5:], values[:, 1], values[:, 0], values[:, 4] - values[:, 3]


def stochtree_effects(X, y, treated, **run):
    from stochtree import BCFModel

    model = BCFModel()
    model.sample(X, treated, y, general_params={"random_seed": 0}, **run)
    return model.tau_hat_train.mean(axis=-1).ravel()


def ihdp(folder, who="all"):
    """The root mean square error of the individual effects. stochtree runs 1,000 + 1,000 sweeps, and its defaults."""
    runs = {"stochtree": {"num_burnin": 1000, "num_mcmc": 1000}, "stochtree's defaults": {}}
    runs, errors = {} if who == "alone" else runs, []
    for name, X, y, treated, truth in read_ihdp(folder):
        ours = mw.CausalBART(random_state=0).fit(X, y, treatment=treated).effect(X)
        theirs = [stochtree_effects(X, y, treated, **run) for run in runs.values()]
        errors.append([np.sqrt(np.mean((effects - truth) ** 2)) for effects in (ours, *theirs)])
        cells = (f"{who} {error:.3f}" for who, error in zip(("mixwell", *runs), errors[-1], strict=True))
        print(name, ", ".join(cells), flush=True)
    print("geometric means", stats.gmean(errors).round(3))


def speed(folder):
    """One chain of 1,000 + 1,000 sweeps of 250 + 50 trees, with the propensity given to both."""
    for name, X, y, treated, _ in read_ihdp(folder):
        chances = mw.BARTClassifier(random_state=0).fit(X, treated).predict_proba(X)[:, 1]
        model = mw.CausalBART(
            n_trees=250, additive=False, smooth=False, n_chains=1, n_warmup=1000, n_draws=1000, n_jobs=1
        )
        for _ in range(2):
            started = time.perf_counter()
            model.fit(X, y, treatment=treated, propensity=chances).effect(X)
        middle = time.perf_counter()
        sizes = {
            "prognostic_forest_params": {"num_trees": 250},
            "treatment_effect_forest_params": {"num_trees": 50},
        }
        stochtree_effects(
            X, y, treated, propensity_train=chances, num_gfr=0, num_burnin=1000, num_mcmc=1000, **sizes
        )
        ours, theirs = middle - started, time.perf_counter() - middle
        print(
            f"{name}: mixwell {ours:.2f} s, stochtree {theirs:.2f} s, ratio {theirs / ours:.1f}", flush=True
        )


def acic(folder):
    """The effect on the treated, with errors in sds of the outcome."""
    X, errors, hits = pd.read_csv(Path(folder, "x.csv")), [], 0
    for path in sorted(Path(folder).glob("zymu_*.csv")):
        rows = pd.read_csv(path)
        y, truth = rows.y1.where(rows.z == 1, rows.y0), (rows.mu1 - rows.mu0)[rows.z == 1].mean()
        model = mw.CausalBART(random_state=0, n_jobs=1).fit(X, y, treatment=rows.z)
        found = model.average_effect(X, where=rows.z)
        errors.append((found.value - truth) / y.std())
        hits += found.interval[0] < truth < found.interval[1]
        print(f"{path.stem}: truth {truth:.4g}, error {errors[-1]:+.4f}; {found}", flush=True)
    print(f"root mean square error {np.sqrt(np.mean(np.square(errors))):.4f}; {hits} of {len(errors)} cover")


def subgroups(n_runs=50, n_rows=500):
    """An effect of one noise sd in all rows, or that and one more in a quarter of them. Treatment is confounded."""
    for is_planted, count in ((False, int(n_runs)), (True, int(n_runs) // 3)):
        claimed = found = 0
        for seed in range(count):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(n_rows, 8))
            baseline, gains = X[:, 0] + np.abs(X[:, 1]) + X[:, 2] * (X[:, 3] > 0), X[:, 4] > 0.67
            treated = rng.random(n_rows) < 0.2 + 0.6 * special.ndtr(X[:, 0])
            y = baseline + (1 + is_planted * gains) * treated + rng.normal(size=n_rows)
            summary = mw.CausalBART(random_state=seed, n_jobs=1).fit(X, y, treatment=treated).subgroups_
            claimed += summary.varies
            found += "x4 >" in summary.table["rule"][0]
        print(
            f"{'planted' if is_planted else 'none'}: claimed in {claimed} of {count}, by the right column in {found}",
            flush=True,
        )


def nhefs():
    """Quitting smoking, with Hernan and Robins' confounders."""
    rows = table("causaldata", "nhefs").dropna(subset="wt82_71")
    X = rows[["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]]
    print(
        "Weight gained:",
        mw.CausalBART(random_state=0).fit(X, rows.wt82_71, treatment=rows.qsmk).average_effect(X),
    )
    model = mw.CausalBART(random_state=0).fit(X, rows.death, treatment=rows.qsmk)
    risks = np.r_[model.predict(X, treatment=0), model.predict(X, treatment=1)]
    print(f"Death: {model.average_effect(X)} Risks run from {risks.min():.3g} to {risks.max():.3g}.")


def coverage(n_runs=100, n_rows=500):
    """Those with the better prospects are the likelier to be treated."""
    hits, errors, naive = 0, [], []
    for seed in range(int(n_runs)):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 5))
        baseline, effect = 2 * X[:, 0] + np.abs(X[:, 1]) + X[:, 2] * (X[:, 3] > 0), 1 + 0.5 * X[:, 1]
        treated = rng.random(n_rows) < 0.1 + 0.8 * special.ndtr(baseline / 2 - 0.4)
        y = baseline + effect * treated + rng.normal(size=n_rows)
        model = mw.CausalBART(n_warmup=300, n_draws=150, thin=3, random_state=seed).fit(
            X, y, treatment=treated
        )
        found = model.average_effect(X)
        hits += found.interval[0] <= effect.mean() <= found.interval[1]
        errors.append(found.value - effect.mean())
        naive.append(y[treated].mean() - y[~treated].mean() - effect.mean())
    print(
        f"{hits} of {n_runs} cover; bias {np.mean(errors):.3f}, sd {np.std(errors):.3f}; "
        f"a plain difference's bias is {np.mean(naive):.2f}"
    )


def nsw():
    experiment = table("causaldata", "nsw_mixtape")
    X = pd.concat([experiment[experiment["treat"] == 1], table("causaldata", "cps_mixtape")]).drop(
        columns="data_id"
    )
    y, treated = X.pop("re78"), X.pop("treat")
    model = mw.CausalBART(random_state=0).fit(X, y, treatment=treated)
    print("On the treated:", model.average_effect(X, where=treated), model.overlap(X), sep="\n")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        run_job(__doc__, ihdp, speed, acic, coverage, subgroups, nhefs, nsw)
