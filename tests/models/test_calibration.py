"""Simulation-based calibration: if the truth comes from the prior, its rank among the draws is uniform."""

import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell.forest.chain import advance, start_chain
from mixwell.models.plan import first_schedule
from mixwell.models.posterior import Posterior
from tests.forest import enumerator

N_REPLICATES, N_DRAWS, N_TREES = 400, 19, 4
SHAPE = {"split_probability": 0.8, "depth_penalty": 1.0, "max_depth": 2}
LEAF_SD, OFFSET, NOISE_SCALE, NOISE_DF = 0.6, 0.3, 0.7, 6.0

BINS = np.random.default_rng(0).integers([0, 1, 1], [5, 4, 3], (40, 3))
X = np.where(BINS == 0, np.nan, BINS)
TREES = enumerator.tree_prior(BINS, [False, True, False], **SHAPE)
PARTITIONS = [sorted(map(sorted, enumerator.partition(tree, BINS))) for tree in TREES]


def prior_function(leaf_sd, rng):
    f = np.full(len(X), OFFSET)
    for tree in rng.choice(len(TREES), N_TREES, p=list(TREES.values())):
        for rows in PARTITIONS[tree]:
            f[rows] += rng.normal(0, leaf_sd)
    return f


def prior_scale(scale, df, rng):
    return scale * np.sqrt(df / rng.chisquare(df)) if df < np.inf else scale


def posterior_of(model, y, rng):
    """What `fit` samples, without the diagnostics that would take most of the time."""
    training = model._prepare(X, y, None)
    chain = start_chain(training.problem, first_schedule(model, training.problem), 200, 40, rng)
    _, draws = advance(training.problem, chain, 200 + 40 * N_DRAWS)
    posterior = Posterior(training.binning, training.response, draws, 1)
    return posterior.mean_draws(training.X)[0], *posterior.scales[:, 0]


def regression_ranks(rng, leaf_df=np.inf, claimed_leaf_sd=LEAF_SD):
    leaf_sd, sigma = prior_scale(LEAF_SD, leaf_df, rng), prior_scale(NOISE_SCALE, NOISE_DF, rng)
    f = prior_function(leaf_sd, rng)
    y = rng.normal(f, sigma)
    model = mw.BARTRegressor(n_trees=N_TREES, categorical=[1], offset=OFFSET, **SHAPE)
    model.set_params(leaf_sd=claimed_leaf_sd, leaf_df=leaf_df, noise_scale=NOISE_SCALE, noise_df=NOISE_DF)
    fs, sigmas, leaf_sds = posterior_of(model, y, rng)
    below = [fs[:, 0] < f[0], fs[:, 1] < f[1], ((fs - y) ** 2).sum(1) < ((f - y) ** 2).sum(), sigmas < sigma]
    return np.sum(below + [leaf_sds < leaf_sd] * (leaf_df < np.inf), axis=1)


def probit_ranks(rng, claimed_leaf_sd=LEAF_SD):
    y = np.zeros(1)
    while len(set(y)) < 2:  # a selection on the data alone, which leaves the ranks uniform
        p = special.ndtr(prior_function(LEAF_SD, rng))
        y = rng.random(len(X)) < p
    model = mw.BARTClassifier(
        n_trees=N_TREES, categorical=[1], offset=OFFSET, leaf_sd=claimed_leaf_sd, **SHAPE
    )
    ps, _, _ = posterior_of(model, y, rng)
    fits, fit = (np.log(np.where(y, chance, 1 - chance)).sum(axis=-1) for chance in (ps, p))
    return np.sum([ps[:, 0] < p[0], ps[:, 1] < p[1], fits < fit], axis=1)


def least_p_value(ranks_of, **options):
    rng = np.random.default_rng(1)
    ranks = np.array([ranks_of(rng, **options) for _ in range(N_REPLICATES)])
    return min(stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue for column in ranks.T)


@pytest.mark.parametrize(
    ("ranks_of", "options"),
    [(regression_ranks, {}), (regression_ranks, {"leaf_df": 5.0}), (probit_ranks, {})],
)
def test_ranks_are_uniform(ranks_of, options):
    assert least_p_value(ranks_of, **options) > 1e-3


@pytest.mark.parametrize("ranks_of", [regression_ranks, probit_ranks])
def test_a_sampler_with_the_wrong_prior_fails(ranks_of):
    assert least_p_value(ranks_of, claimed_leaf_sd=LEAF_SD / 2) < 1e-6
