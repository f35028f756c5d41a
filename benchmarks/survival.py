"""Survival: curves beside the classical estimates, held-out scores, treatment effects, and the cost of a sweep.

python -m benchmarks.survival curves|accuracy|effects|sweeps

The references and rivals need lifelines and scikit-survival, whose forest needs scikit-learn below 1.10.
"""

import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.model_selection import StratifiedKFold

import mixwell as mw
from benchmarks.common import friedman_function, print_header, print_row, run_job
from benchmarks.forest.contenders.mixwell_adapter import started_chains
from benchmarks.forest.data import table

RUN = {"random_state": 0, "n_jobs": 1, "progress": False}
SHORT = RUN | {"n_chains": 1, "n_warmup": 250, "n_draws": 150, "thin": 2}


def _verdict(model):
    failed = ", ".join(check.name for check in model.checks_.failed)
    return ("converged" if model.diagnostics_.converged else "not converged") + f"; fails {failed}" * bool(
        failed
    )


def _compare(name, model, curve, reference, grid):
    """`reference` is a fitted estimator of lifelines, and `curve` is ours on the grid."""
    limits = reference.confidence_interval_.asof(grid).to_numpy()
    estimate = reference.predict(grid).to_numpy()
    is_inside = (limits.min(axis=1) <= curve) & (curve <= limits.max(axis=1))
    gap = abs(curve - estimate).max()
    print_row(name, f"{is_inside.sum()} of {len(grid)}", f"{gap:.3f}", _verdict(model))


def _grid(times):
    return np.quantile(times, np.linspace(0.05, 0.95, 19))


def curves():
    """At every twentieth of each group's event times."""
    from lifelines import AalenJohansenFitter, KaplanMeierFitter

    print_header("curve", "times within the 95% band", "largest gap", "verdict")
    X = table("survival", "veteran")
    times, events = X.pop("time"), X.pop("status")
    model = mw.BARTSurvival(**RUN).fit(X, times, event=events)
    for scores, rows in X.groupby(pd.cut(X["karno"], [0, 40, 70, 100]), observed=True):
        own, ended = times[rows.index], events[rows.index]
        grid = _grid(own[ended == 1])
        curve = model.survival(rows, grid).mean(axis=0)
        _compare(f"veteran, Karnofsky {scores}", model, curve, KaplanMeierFitter().fit(own, ended), grid)

    # One or two men are at risk before 68 years, where Kaplan and Meier's curve falls to 0. So curves start there.
    homes, start = table("boot", "channing").query("exit > entry"), 68 * 12
    model = mw.BARTSurvival(**RUN).fit(
        homes[["sex"]], homes["exit"], event=homes["cens"], entry=homes["entry"]
    )
    for sex, rows in homes.query("exit > @start").groupby("sex"):
        grid = _grid(rows["exit"][rows["cens"] == 1])
        reference = KaplanMeierFitter().fit(rows["exit"], rows["cens"], entry=rows["entry"].clip(start))
        curve = model.survival(rows[["sex"]], grid, entry=start).mean(axis=0)
        _compare(f"channing, {sex}", model, curve, reference, grid)

    patients = table("survival", "mgus2")
    X, times = patients[["age", "sex", "dxyr", "hgb", "creat", "mspike"]], patients["ptime"]
    causes = np.where(patients["pstat"] == 1, 1, 2 * patients["death"])
    model = mw.BARTSurvival(**RUN).fit(X, times, event=causes)
    for cause, name in enumerate(("progression", "death"), 1):
        grid = _grid(times[causes == cause])
        reference = AalenJohansenFitter(seed=0).fit(times, causes, cause)
        grid = grid + 0.001  # lifelines parts tied times by a little noise
        _compare(
            f"mgus2, {name}", model, model.cumulative_incidence(X, grid, cause).mean(axis=0), reference, grid
        )


def _tables():
    gbsg, veteran = table("survival", "gbsg").drop(columns="pid"), table("survival", "veteran")
    pbc, colon = table("survival", "pbc").drop(columns="id"), table("survival", "colon").query("etype == 1")
    yield "gbsg", gbsg, gbsg.pop("rfstime"), gbsg.pop("status") == 1
    yield "veteran", veteran, veteran.pop("time"), veteran.pop("status") == 1
    yield "pbc", pbc, pbc.pop("time"), pbc.pop("status") == 2
    yield (
        "colon",
        colon.drop(columns=["id", "study", "etype", "time", "status"]),
        colon["time"],
        colon["status"] == 1,
    )


def accuracy():
    """Five folds. The Brier score is integrated from the 10th to the 80th percentile of the times."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored, integrated_brier_score
    from sksurv.util import Surv

    names = ["mixwell", "Cox", "forest"]
    print_header(
        "table", *(f"{each}, {name}" for each in ("Brier", "concordance") for name in names), "converged"
    )
    briers = []
    for name, X, times, events in _tables():
        y, grid = Surv.from_arrays(events, times), np.linspace(*np.quantile(times, [0.1, 0.8]), 50)
        coded, scores, n_converged = pd.get_dummies(X, drop_first=True).astype(float), [], 0
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, events):
            model = mw.BARTSurvival(**RUN).fit(X.iloc[train], y[train])
            forecasts = [(model.survival(X.iloc[test], grid), -model.predict(X.iloc[test]))]
            n_converged += model.diagnostics_.converged
            filled = coded.fillna(coded.iloc[train].median()).to_numpy()
            # 500 trees and leaves of 15 rows, as is usual in R.
            forest = RandomSurvivalForest(500, min_samples_leaf=15, random_state=0)
            for rival in (CoxPHSurvivalAnalysis(alpha=1e-4, ties="efron"), forest):
                steps = rival.fit(filled[train], y[train]).predict_survival_function(filled[test])
                forecasts.append((np.array([step(grid) for step in steps]), rival.predict(filled[test])))
            held = y[test]
            scores.append(
                [integrated_brier_score(y, held, curve, grid) for curve, _ in forecasts]
                + [concordance_index_censored(held["event"], held["time"], risk)[0] for _, risk in forecasts]
            )
        means = np.mean(scores, axis=0)
        briers.append(means[:3])
        print_row(name, *(f"{each:.4f}" for each in means), f"{n_converged} of 5")
    print_row("geometric mean", *(f"{each:.4f}" for each in stats.gmean(briers)), *[""] * 4)


def _study(rng, confounding, n_rows=500):
    """Weibull times, with early harm and later benefit. The sicker are the likelier to be treated."""
    X = rng.normal(size=(n_rows, 6))
    risk = 0.6 * X[:, 0] + 0.5 * abs(X[:, 1]) + 0.5 * (X[:, 2] > 0) - 0.65
    treated = rng.random(n_rows) < special.expit(confounding * risk)
    shapes, rates = np.array([[1.4], [0.9]]), np.exp(risk + np.array([[0], [-0.5]]))
    ends = np.choose(treated, (rng.exponential(size=n_rows) / rates) ** (1 / shapes))
    watched = rng.uniform(0.5, 4, n_rows)
    control, other = np.exp(-rates).mean(axis=1)
    return np.c_[X, treated], np.minimum(ends, watched), ends < watched, other - control


def effects(n_studies=30):
    """The difference in survival at time 1, from short runs."""
    from lifelines import KaplanMeierFitter

    print_header(
        "study", "truth", "bias", "its error", "RMSE", "90% intervals cover", "Kaplan-Meier's bias", "RMSE"
    )
    for name, confounding in (("randomised", 0.0), ("confounded", 1.5)):
        rng, found = np.random.default_rng(0), []
        for _ in range(int(n_studies)):
            X, times, events, truth = _study(rng, confounding)
            effect = mw.BARTSurvival(treatment=6, **SHORT).fit(X, times, event=events).average_effect(X, at=1)
            control, other = (
                KaplanMeierFitter().fit(times[rows], events[rows]).predict(1.0)
                for rows in (X[:, 6] == 0, X[:, 6] == 1)
            )
            lower, upper = effect.interval
            found.append((truth, effect.value - truth, lower < truth < upper, other - control - truth))
        truths, errors, covers, crude = np.array(found).T
        ours = truths.mean(), errors.mean(), stats.sem(errors), np.sqrt(np.mean(errors**2))
        theirs = crude.mean(), np.sqrt(np.mean(crude**2))
        cells = [f"{each:.3f}" for each in (*ours, *theirs)]
        print_row(name, *cells[:4], f"{covers.sum():.0f} of {len(covers)}", *cells[4:])


def _seconds_per_sweep(chain, n_sweeps):
    started = time.process_time()
    chain.run(n_sweeps)
    return (time.process_time() - started) / n_sweeps


def sweeps(n_warmup=100):
    """The regression has 200 trees and additive effects. Memory is the peak while a chain is set up and sweeps."""
    print_header("rows", "model", "ms per sweep", "over regression", "bytes per row")
    for n_rows in (10_000, 100_000):
        rng, chains, peaks = np.random.default_rng(0), {}, []
        X = rng.random((n_rows, 10))
        signal = friedman_function(X)
        ends, watched = rng.exponential(np.exp(signal / 8 - 2)), rng.exponential(3, n_rows)
        exact = np.c_[np.minimum(ends, watched), ends < watched]
        for name, model, y in (
            ("regression", mw.BARTRegressor(n_trees=200, smooth=False, leaf_df=np.inf), rng.normal(signal)),
            ("survival, all times distinct", mw.BARTSurvival(), exact),
            ("survival, at visits", mw.BARTSurvival(), np.c_[np.ceil(4 * exact[:, 0]), exact[:, 1]]),
        ):
            started_chains(model, X[:300], y[:300], 2, [rng])[0].advance(4)  # so that the kernels are loaded
            tracemalloc.start()
            (chain,) = started_chains(model, X, y, int(n_warmup), [rng])
            chain.run(1)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
            chain.advance(int(n_warmup) + 4)
            chains[name] = chain
        # In turns, since the machine's speed drifts.
        times = np.array(
            [[_seconds_per_sweep(each, 800_000 // n_rows) for each in chains.values()] for _ in range(15)]
        )
        for name, seconds, peak in zip(chains, times.T, peaks, strict=True):
            ratio = np.median(seconds / times[:, 0])
            print_row(f"{n_rows:,}", name, f"{1e3 * np.median(seconds):.1f}", f"{ratio:.1f}", peak // n_rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The tables give the verdicts.
    run_job(__doc__, curves, accuracy, effects, sweeps)
