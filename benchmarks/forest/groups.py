"""Random effects beside mixed models: lme4 (through Rscript), GPBoost and stochtree.

python -m benchmarks.forest.groups variances | placebos [N] | new_schools | nonlinear [N] | sweep | mixing
"""

import io
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import mixwell as mw
from benchmarks.common import friedman_function, run_job
from benchmarks.forest.data import table

EXAM_FIXED = "standLRT + sex + schgend + schavg + vr + intake + type"


def in_r(code, **frames):
    """Run with lme4, and read what the code leaves in `out`."""
    with tempfile.TemporaryDirectory() as folder:
        reads = ""
        for name, frame in frames.items():
            frame.to_csv(path := Path(folder, name), index=False)
            reads += f"{name} <- read.csv({str(path)!r});"
        script = f"suppressMessages(library(lme4)); {reads} {code}; write.csv(out, row.names=FALSE)"
        done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(done.stdout))


def variances():
    """cbpp has a probit link on both sides."""
    sleep, herds = table("lme4", "sleepstudy"), table("lme4", "cbpp")
    cattle = pd.concat(
        [
            herds.assign(ill=True, n=herds.incidence),
            herds.assign(ill=False, n=herds["size"] - herds.incidence),
        ]
    )
    components = "out <- as.data.frame(VarCorr(m))"
    fits = [
        (
            mw.BARTRegressor(groups={"Subject": ["Days"]}, random_state=0).fit(
                sleep[["Days", "Subject"]], sleep.Reaction
            ),
            in_r(f"m <- lmer(Reaction ~ Days + (Days | Subject), d); {components}", d=sleep),
            ["sd(Subject)", "sd(Subject: Days)", "cor(Subject: intercept, Days)", "sigma"],
        ),
        (
            mw.BARTClassifier(groups="herd", categorical="period", random_state=0).fit(
                cattle[["herd", "period"]], cattle.ill, cattle.n
            ),
            in_r(
                "m <- glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), d,"
                f"binomial('probit')); {components}",
                d=herds,
            ),
            ["sd(herd)"],
        ),
    ]
    for model, theirs, names in fits:
        print("converged:", model.diagnostics_.converged)
        for name, estimate in zip(names, theirs["sdcor"], strict=True):
            draws = model.parameters_[name]
            lower, upper = np.quantile(draws, [0.05, 0.95])
            print(
                f"  {name}: lme4 {estimate:.3g}, ours {lower:.3g} to {upper:.3g}, R-hat {mw.diagnose(draws).rhat:.3f}"
            )


def exam():
    pupils = table("mlmRev", "Exam").drop(columns="student")
    return pupils.drop(columns="normexam"), pupils.normexam


def placebos(n_runs=60):
    """Half the schools, at random, are called treated."""
    (X, y), rng, found = exam(), np.random.default_rng(0), []
    codes = pd.factorize(X.school)[0]
    arms = pd.DataFrame({f"z{k}": 1 * (rng.permutation(65) < 32)[codes] for k in range(int(n_runs))})
    fit = f"coef(summary(lmer(y ~ z + {EXAM_FIXED} + (1 | school), cbind(d, z=z))))['z', 1:2]"
    mixed = in_r(f"out <- t(sapply(arms, function(z) {fit}))", d=X.assign(y=y), arms=arms).to_numpy()
    for seed, (estimate, error) in enumerate(mixed):
        model = mw.CausalBART(groups="school", random_state=seed, n_jobs=1).fit(
            X, y, treatment=arms[f"z{seed}"]
        )
        lower, upper = model.average_effect(X).interval
        found.append(
            (
                not lower < 0 < upper,
                abs(estimate) > 1.96 * error,
                (upper - lower) / (3.92 * error),
                model.diagnostics_.converged,
            )
        )
        ours, theirs, widths, converged = np.sum(found, axis=0)
        print(
            f"of {len(found)}: {ours:.0f} exclude 0 (lme4 {theirs:.0f}), "
            f"width {widths / len(found):.2f} of lme4's, {converged:.0f} converged",
            flush=True,
        )


def new_schools():
    """Five folds of whole schools: 90% intervals for each one's observed mean."""
    (X, y), ours, theirs = exam(), [], []
    folds = np.random.default_rng(0).permutation(65)[pd.factorize(X.school)[0]] % 5
    code = (
        f"m <- lmer(y ~ {EXAM_FIXED} + (1 | school), d[!d$held, ]); new <- d[d$held, ];"
        f"A <- rowsum(model.matrix(~ {EXAM_FIXED}, d)[d$held, names(fixef(m))], new$school); n <- A[, 1]; A <- A / n;"
        "v <- rowSums((A %*% as.matrix(vcov(m))) * A) + VarCorr(m)$school[1] + sigma(m)^2 / n;"
        "out <- data.frame(error = rowsum(new$y, new$school)[, 1] / n - A %*% fixef(m), half = qnorm(0.95) * sqrt(v))"
    )
    for fold in range(5):
        held = folds == fold
        model = mw.BARTRegressor(groups="school", random_state=0, n_jobs=1).fit(X[~held], y[~held])
        draws = model.predict_draws(X[held], random_state=0)
        for rows in X[held].groupby("school").indices.values():
            lower, upper = np.quantile(draws[..., rows].mean(axis=2), [0.05, 0.95])
            ours.append((lower < y[held].iloc[rows].mean() < upper, upper - lower))
        mixed = in_r(code, d=X.assign(y=y, held=np.where(held, "TRUE", "FALSE")))
        theirs += zip(mixed.error.abs() < mixed.half, 2 * mixed.half, strict=True)
    for name, found in (("mixwell", ours), ("lme4", theirs)):
        print(
            f"{name}: {sum(hit for hit, _ in found)} of {len(found)} covered, width {np.mean(found, axis=0)[1]:.3f}"
        )


def grouped_friedman(n_rows, n_groups, seed):
    rng = np.random.default_rng(seed)
    X, group = pd.DataFrame(rng.random((n_rows, 10))).add_prefix("x"), np.arange(n_rows) % n_groups
    return (
        X,
        group,
        np.asarray(friedman_function(X)) + rng.normal(0, 2, n_groups)[group] + rng.normal(size=n_rows),
    )


def stochtree_fit(X, group, y, n_sweeps, seed):
    from stochtree import BARTModel

    model, basis = BARTModel(), np.ones((len(y), 1))
    model.sample(
        X.to_numpy(), y, rfx_group_ids_train=group, rfx_basis_train=basis,
        num_burnin=n_sweeps, num_mcmc=n_sweeps, general_params={"random_seed": seed},
    )  # fmt: skip
    return model


def nonlinear(n_sets=3):
    """Friedman's function with 50 groups: held-out RMSE from 1,000 rows. GPBoost's rounds are tuned on 200 of them."""
    import gpboost

    errors = []
    for seed in range(int(n_sets)):
        X, group, y = grouped_friedman(2000, 50, seed)
        old, new, frame = slice(1000), slice(1000, None), X.assign(group=group)
        ours = (
            mw.BARTRegressor(groups="group", random_state=0, n_jobs=1)
            .fit(frame[old], y[old])
            .predict(frame[new])
        )
        code = "out <- data.frame(p = predict(lmer(y ~ . - group + (1 | group), d), new))"
        linear = in_r(code, d=frame[old].assign(y=y[old]), new=frame[new]).p
        trees = stochtree_fit(X[old], group[old], y[old], 1000, seed).predict(
            X[new].to_numpy(),
            rfx_group_ids=group[new],
            rfx_basis=np.ones((1000, 1)),
            type="mean",
            terms="y_hat",
        )

        def boosted(fitted, held, depth, rounds, X=X, group=group, y=y):
            options = {
                "learning_rate": 0.05,
                "max_depth": depth,
                "min_data_in_leaf": 10,
                "verbose": -1,
                "num_threads": 1,
            }
            effects = gpboost.GPModel(group_data=group[fitted], num_parallel_threads=1)
            booster = gpboost.train(options, gpboost.Dataset(X[fitted], y[fitted]), rounds, gp_model=effects)
            return booster.predict(X[held], group_data_pred=group[held], pred_latent=False)["response_mean"]

        grid, tuning = [(depth, rounds) for depth in (2, 3, 5) for rounds in (300, 1000)], slice(800, 1000)
        best = min(grid, key=lambda each: np.mean((boosted(slice(800), tuning, *each) - y[tuning]) ** 2))
        errors.append(
            [
                np.sqrt(np.mean((each - y[new]) ** 2))
                for each in (ours, linear, trees, boosted(old, new, *best))
            ]
        )
    print("mixwell, lme4, stochtree, GPBoost:", stats.gmean(errors).round(3))


def sweep(n_rows=500_000):
    """A plain sum of 200 trees, with and without 100,000 groups, whose rows are scattered."""
    from mixwell.fitting.chain import Chain
    from mixwell.fitting.plan import first_schedule
    from mixwell.settings import RunSettings

    X, group, y = grouped_friedman(int(n_rows), 100_000, 0)
    chains = []
    for frame, groups in ((X, None), (X.assign(group=group), "group")):
        model = mw.BARTRegressor(groups=groups, additive=False, smooth=False)
        specification = model._prepare(frame, y, None, model._settings(), None, {}).specification
        chains.append(
            Chain.start(
                specification,
                first_schedule(RunSettings(), specification),
                40,
                1000,
                np.random.default_rng(0),
            )
        )
        chains[-1].run(41)

    def seconds(chain):
        started = time.process_time()
        chain.run(4)
        return (time.process_time() - started) / 4

    plain, grouped = np.median([list(map(seconds, chains)) for _ in range(5)], axis=0)
    print(f"{plain * 1000:.1f} ms without, {grouped * 1000:.1f} ms with: {grouped / plain - 1:+.0%}")


def mixing():
    """Bulk ESS of the groups' sd per CPU second on Exam, from four chains. Ours is a whole default fit."""
    (X, y), rates = exam(), {}
    for _ in range(2):  # the first loads the compiled code
        started = time.process_time()
        model = mw.BARTRegressor(groups="school", random_state=0, n_jobs=1).fit(X, y)
    rates["mixwell"] = mw.diagnose(model.parameters_["sd(school)"]).ess / (time.process_time() - started)
    started, sds = time.process_time(), []
    numbers, codes = pd.get_dummies(X.drop(columns="school")).astype(float), pd.factorize(X.school)[0]
    for seed in range(4):
        found = stochtree_fit(
            numbers, codes, y.to_numpy(), 1000, seed
        ).rfx_container.extract_parameter_samples()
        sds.append(np.abs(found["alpha_samples"]).ravel() * np.sqrt(found["sigma_samples"]).ravel())
    rates["stochtree"] = mw.diagnose(np.array(sds)).ess / (time.process_time() - started)
    print(
        {name: round(float(rate), 2) for name, rate in rates.items()},
        f"ratio {rates['mixwell'] / rates['stochtree']:.0f}",
    )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        run_job(__doc__, variances, placebos, new_schools, nonlinear, sweep, mixing)
