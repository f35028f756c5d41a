"""Simulation-based calibration of the families for amounts and for ordered classes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell.families import count as count_family
from mixwell.families import ordinal as ordinal_family
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.settings import RunSettings

from .test_calibration import (
    FIXED,
    LEAF_SD,
    N_DRAWS,
    N_ROWS,
    N_TREES,
    OFFSET,
    X,
    gamma_forest,
    least_p_value_of,
    normal_forest,
)

N_REPLICATES, N_WARMUP, THIN = 120, 200, 20


def amounts(rng):
    mean, shape = np.exp(OFFSET - gamma_forest(rng)), rng.exponential() ** -2
    return mean, {"shape": shape}, stats.gamma(shape, scale=mean / shape)


def gamma(rng):
    mean, truth, law = amounts(rng)
    y = law.rvs(random_state=rng)
    if not (y.min() > 1e-15 and np.exp(OFFSET - 9) < y.mean() < np.exp(OFFSET + 9)):
        return gamma(rng)  # a selection on the data alone, which leaves the ranks uniform
    return mw.BARTRegressor(family="gamma", **FIXED), y, truth | {"mean": mean, "fit": law.logpdf(y)}


def hurdle(rng):
    (mean, truth, law), p = amounts(rng), special.ndtr(normal_forest(rng))
    is_positive = rng.random(N_ROWS) < p
    y = is_positive * law.rvs(random_state=rng)
    if not (0 < is_positive.sum() < N_ROWS and y[is_positive].min() > 1e-15 and y.max() > 0.01):
        return hurdle(rng)
    fit = np.where(is_positive, np.log(p) + law.logpdf(y + ~is_positive), np.log1p(-p))
    return mw.BARTRegressor(family="hurdle_gamma", **FIXED), y, truth | {"mean": p * mean, "fit": fit}


def count_hurdle(rng, sign=1):
    size = rng.exponential() ** -2
    mean = np.exp(OFFSET + sign * gamma_forest(rng)) * size / (1 + size)
    p, law = special.ndtr(normal_forest(rng)), (size, size / (size + mean))
    positive = stats.nbinom.sf(0, *law)
    y = (rng.random(N_ROWS) < p) * stats.nbinom.isf(rng.random(N_ROWS) * positive, *law)
    # As in a fit, each form gets the counts on which it mixes.
    if y.all() or not y.any() or (y[y > 0].var() > 2 * y[y > 0].mean()) != (sign < 0):
        return count_hurdle(rng, sign)
    fit = np.where(y > 0, np.log(p / positive) + stats.nbinom.logpmf(y, *law), np.log1p(-p))
    return (
        mw.BARTRegressor(family="hurdle_count", **FIXED),
        y,
        {"size": size, "mean": p * mean / positive, "fit": fit},
    )


def reciprocal_count_hurdle(rng):
    return count_hurdle(rng, sign=-1)


def ordinal(rng):
    cutpoints = np.r_[0, rng.exponential(2, 3).cumsum()]
    cutpoints -= cutpoints[1]
    f, stretch = OFFSET + normal_forest(rng), np.exp(gamma_forest(rng) / 2)
    y = np.searchsorted(cutpoints, rng.normal(f) / stretch)
    if len(set(y)) < 5:
        return ordinal(rng)
    p = np.diff(special.ndtr(np.outer(stretch, cutpoints) - f[:, None]), prepend=0, append=1)
    usual = stats.gmean(stretch)
    truth = {
        "cutpoints": usual * cutpoints,
        "usual_stretch": usual,
        "mean": p,
        "fit": np.log(p[range(N_ROWS), y]),
    }
    return mw.BARTClassifier(ordinal=True, **FIXED), y, truth


def ranks(family, rng, **wrong):
    """Of each true quantity, or its first and last entries."""
    model, y, truth = family(rng)
    # Its size moves slowly, and correlated draws would pile the ranks up at both ends.
    n_warmup, thin = (10 * N_WARMUP, 10 * THIN) if family is count_hurdle else (N_WARMUP, THIN)
    settings = replace(model.set_params(**wrong)._settings(), is_skewed=False)
    training = model._prepare(X, y, None, settings, None, {})
    data, specification, family = training.data, training.specification, training.specification.model.family
    chain = Chain.start(specification, first_schedule(RunSettings(), specification), n_warmup, thin, rng)
    draws = chain.advance(n_warmup + thin * N_DRAWS)
    posterior = Posterior(data.columns, data.binning, family, draws, 1, N_ROWS)
    latent = posterior.latent(data.rows)
    drawn = {name: values[0] for name, values in posterior.parameters.items()} | {"mean": family.mean(latent)}
    drawn["fit"], truth["fit"] = family.log_density(latent, data.y).sum(axis=1), truth["fit"].sum()
    return np.concatenate(
        [np.sum(drawn[name] < value, axis=0).ravel()[[0, -1]] for name, value in truth.items()]
    )


def least_p_value(family, monkeypatch, n_replicates=N_REPLICATES, **wrong):
    monkeypatch.setattr(count_family, "_is_overdispersed", lambda *_: family is not count_hurdle)
    monkeypatch.setattr(ordinal_family, "_STRETCH_SD", LEAF_SD * N_TREES**0.5)
    rng = np.random.default_rng(1)
    return least_p_value_of(np.array([ranks(family, rng, **wrong) for _ in range(n_replicates)]))


FAMILIES = [gamma, hurdle, count_hurdle, reciprocal_count_hurdle, ordinal]


@pytest.mark.parametrize("family", FAMILIES)
def test_ranks_are_uniform(family, monkeypatch):
    assert least_p_value(family, monkeypatch) > 1e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sampler_with_the_wrong_prior_fails(family, monkeypatch):
    assert least_p_value(family, monkeypatch, 30, leaf_sd=LEAF_SD / 5) < 1e-4
