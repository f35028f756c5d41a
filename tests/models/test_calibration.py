"""Simulation-based calibration: if the truth comes from the prior, its rank among the draws is uniform.

Each family's function draws a truth and data, and returns the model, what `fit` needs, and the true quantities.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell.families import count as count_family
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.settings import RunSettings
from tests.forest import enumerator

N_REPLICATES, N_DRAWS, N_TREES, THIN = 250, 19, 4, 60
SHAPE = {"split_probability": 0.8, "depth_penalty": 1.0, "max_depth": 2}
LEAF_SD, OFFSET, NOISE_SCALE, NOISE_DF = 0.6, 0.3, 0.7, 6.0
FIXED = {
    "n_trees": N_TREES,
    "categorical": [1],
    "offset": OFFSET,
    "leaf_sd": LEAF_SD,
    "weights": "counts",
    "additive": False,
    "smooth": False,
} | SHAPE
NOISE = {"noise_scale": NOISE_SCALE, "noise_df": NOISE_DF}

N_ROWS = 40
BINS = np.random.default_rng(0).integers([0, 1, 1], [5, 4, 3], (N_ROWS, 3))
X = np.where(BINS == 0, np.nan, BINS)
TREES = enumerator.tree_prior(BINS, [False, True, False], **SHAPE)
PARTITIONS = [sorted(map(sorted, enumerator.partition(tree, BINS))) for tree in TREES]


def forest(rng, leaf, n_trees=N_TREES):
    f = np.zeros(N_ROWS)
    for tree in rng.choice(len(TREES), n_trees, p=list(TREES.values())):
        for rows in PARTITIONS[tree]:
            f[rows] += leaf()
    return f


def normal_forest(rng, sd=LEAF_SD):
    return forest(rng, lambda: rng.normal(0, sd))


def gamma_forest(rng):
    return forest(rng, lambda: np.log(rng.gamma(LEAF_SD**-2 + 0.5, LEAF_SD**2)))


def scale(rng, size=NOISE_SCALE, df=NOISE_DF):
    return size * np.sqrt(df / rng.chisquare(df))


def constant(rng):
    leaf_sd, sigma = scale(rng, LEAF_SD, 5), scale(rng)
    y = rng.normal(f := OFFSET + normal_forest(rng, leaf_sd), sigma)
    truth = {"mean": f, "sigma": sigma, "leaf_sd": leaf_sd, "fit": stats.norm.logpdf(y, f, sigma)}
    return mw.BARTRegressor(leaf_df=5, **FIXED, **NOISE), {"y": y}, truth


def varying(rng):
    sigma, f = scale(rng), OFFSET + normal_forest(rng)
    y = rng.normal(f, sds := sigma * np.exp(-gamma_forest(rng) / 2))
    model = mw.BARTRegressor(noise="varying", n_noise_trees=N_TREES, noise_leaf_sd=LEAF_SD, **FIXED, **NOISE)
    return model, {"y": y}, {"mean": f, "sigma": sigma, "fit": stats.norm.logpdf(y, f, sds)}


def student(rng):
    sigma, f, df = scale(rng), OFFSET + normal_forest(rng), 1 + rng.gamma(2, 10)
    y = f + sigma * rng.standard_t(df, N_ROWS)
    truth = {"mean": f, "sigma": sigma, "df": df, "fit": stats.t.logpdf(y, df, f, sigma)}
    return mw.BARTRegressor(noise="student", **FIXED, **NOISE), {"y": y}, truth


def probit(rng):
    y = rng.random(N_ROWS) < (p := special.ndtr(OFFSET + normal_forest(rng)))
    if len(set(y)) < 2:  # a selection on the data alone, which leaves the ranks uniform
        return probit(rng)
    return mw.BARTClassifier(**FIXED), {"y": y}, {"mean": p, "fit": np.log(np.where(y, p, 1 - p))}


def classes(rng, is_one_tree=False):
    if is_one_tree:
        p = np.zeros((N_ROWS, 3))
        for rows in PARTITIONS[rng.choice(len(TREES), p=list(TREES.values()))]:
            p[rows] = rng.dirichlet(np.full(3, LEAF_SD**-2))
        model = mw.BayesianCARTClassifier(categorical=[1], leaf_sd=LEAF_SD, weights="counts", **SHAPE)
    else:
        p, model = (
            special.softmax([gamma_forest(rng) for _ in range(3)], axis=0).T,
            mw.BARTClassifier(**FIXED | {"offset": None}),
        )
    y = rng.multinomial(1, p).argmax(axis=1)
    if len(set(y)) < 3:
        return classes(rng, is_one_tree)
    return model, {"y": y}, {"mean": p, "fit": np.log(p[range(N_ROWS), y])}


def tree_of_classes(rng):
    return classes(rng, is_one_tree=True)


def count(rng, sign=1):
    mean, size = np.exp(OFFSET + sign * gamma_forest(rng)), rng.exponential() ** -2
    y = rng.poisson(mean * rng.gamma(size, 1 / size, N_ROWS))
    truth = {"mean": mean, "size": size, "fit": stats.nbinom.logpmf(y, size, size / (size + mean))}
    return mw.BARTRegressor(family="count", **FIXED), {"y": y}, truth


def reciprocal_count(rng):
    return count(rng, sign=-1)


def survival(rng, cut=0.5):
    risk, (early, late) = np.exp(OFFSET + gamma_forest(rng)), rng.gamma(2, 0.5, 2)
    wanted, watched = rng.exponential(1 / risk), rng.exponential(2, N_ROWS)
    ends = np.where(wanted < early * cut, wanted / early, cut + (wanted - early * cut) / late)
    y, event = np.minimum(ends, watched), ends < watched
    if y.max() <= cut or not event.any():
        return survival(rng)
    fit = event * np.log(risk * np.where(y <= cut, early, late)) - risk * (
        early * y + (late - early) * (y - cut).clip(0)
    )
    truth = {"baseline_hazard": np.exp(OFFSET) * np.array([early, late]), "fit": fit}
    return mw.BARTSurvival(time_cuts=[cut], proportional=True, **FIXED), {"y": y, "event": event}, truth


def causal(rng):
    treated, sigma, effect = np.arange(N_ROWS) % 4 == 0, scale(rng), normal_forest(rng)
    y = rng.normal(f := OFFSET + normal_forest(rng) + effect * (treated - 0.25), sigma)
    shape = {"effect_split_probability": 0.8, "effect_depth_penalty": 1.0, "effect_leaf_df": np.inf}
    model = mw.CausalBART(
        equal_noise=True, n_effect_trees=N_TREES, effect_leaf_sd=LEAF_SD, **shape, **FIXED, **NOISE
    )
    given = {"y": y, "treatment": treated, "propensity": np.full(N_ROWS, 0.25)}
    return model, given, {"mean": effect, "sigma": sigma, "fit": stats.norm.logpdf(y, f, sigma)}


def ranks(family, rng, **wrong):
    """Of each true quantity, or its first two entries, among what `fit` samples."""
    model, given, truth = family(rng)
    model.set_params(**wrong)
    y = np.column_stack([given.pop("y"), given.pop("event")]) if "event" in given else given.pop("y")
    given = {name: values.astype(float) for name, values in given.items()}
    data, _, specification, *_ = model._prepare(
        X, y, None, replace(model._settings(), is_skewed=False), None, given
    )
    family = specification.model.family
    if family.name == "multinomial":  # Its shares come from the data, and here must be fixed.
        family.shares[:] = [1 / 3] * 3
    chain = Chain.start(specification, first_schedule(RunSettings(), specification), 300, THIN, rng)
    posterior = Posterior(data.columns, data.binning, family, chain.advance(300 + THIN * N_DRAWS), 1, N_ROWS)
    latent = posterior.latent(data.rows)
    drawn = {name: values[0] for name, values in posterior.parameters.items()} | {"mean": family.mean(latent)}
    drawn["fit"], truth["fit"] = family.log_density(latent, data.y).sum(axis=1), truth["fit"].sum()
    return np.concatenate([np.sum(drawn[name] < value, axis=0).ravel()[:2] for name, value in truth.items()])


def least_p_value(family, monkeypatch, **wrong):
    monkeypatch.setattr(count_family, "_is_overdispersed", lambda *_: family is not count)
    rng = np.random.default_rng(1)
    found = []
    while len(found) < N_REPLICATES and not (wrong and found and least_p_value_of(np.array(found)) < 1e-6):
        found += [ranks(family, rng, **wrong) for _ in range(50)]
    return least_p_value_of(np.array(found))


def least_p_value_of(ranks):
    """Of each column's histogram, of its mean, and of its spread."""
    uniform = np.abs(np.arange(N_DRAWS + 1) - N_DRAWS / 2)
    moments = [
        (ranks, N_DRAWS / 2, uniform.std() ** 2 + uniform.mean() ** 2),
        (abs(ranks - N_DRAWS / 2), uniform.mean(), uniform.var()),
    ]
    scores = [
        abs(values.mean(axis=0) - mean) / np.sqrt(variance / len(ranks)) for values, mean, variance in moments
    ]
    histograms = [stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue for column in ranks.T]
    return min(*histograms, 2 * stats.norm.sf(np.max(scores)))


FAMILIES = [
    constant,
    varying,
    student,
    probit,
    classes,
    tree_of_classes,
    count,
    reciprocal_count,
    survival,
    causal,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_ranks_are_uniform(family, monkeypatch):
    assert least_p_value(family, monkeypatch) > 1e-4  # over some forty quantities in all


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sampler_with_the_wrong_prior_fails(family, monkeypatch):
    assert (
        least_p_value(family, monkeypatch, leaf_sd=LEAF_SD / (3 if family is tree_of_classes else 2)) < 1e-4
    )


@pytest.mark.usefixtures("brief_verdict")
def test_ranks_are_uniform_when_the_run_stops_by_itself():
    """Through `fit`, with its automatic length. Stopping on the diagnostics must not favour some draws."""
    rng, found = np.random.default_rng(2), []
    for _ in range(120):
        model, given, truth = constant(rng)
        model.set_params(random_state=rng, n_jobs=1).fit(X, **given)
        drawn = np.c_[model.mean_draws(X[:2]).reshape(-1, 2), model.sigma_draws_.ravel()]
        found.append(
            np.sum(drawn[rng.choice(len(drawn), N_DRAWS)] < [*truth["mean"][:2], truth["sigma"]], axis=0)
        )
    assert least_p_value_of(np.array(found)) > 1e-4
