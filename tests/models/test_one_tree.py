"""Bayesian CART: it finds hidden structure, grows as deep as needed, and prints its best tree."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mixwell as mw
from mixwell.families.probit import Probit
from tests.forest import enumerator
from tests.forest.harness import Case


def leaves_by_chain(model, X):
    """The usual number of leaves in each chain."""
    return np.median([[len(set(draw)) for draw in chain[::8]] for chain in model.mean_draws(X)], axis=1)


def test_every_chain_finds_a_parity_that_grow_and_prune_alone_lose():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 10))
    y = rng.normal((X[:, 0] > 0.5) ^ (X[:, 1] > 0.5), 0.3)
    model = mw.BayesianCARTRegressor(random_state=0).fit(X, y)
    assert leaves_by_chain(model, X).tolist() == [4] * 8
    assert model.diagnostics_.converged
    assert sorted(round(rule.prediction) for rule in model.most_probable_tree()) == [0, 0, 1, 1]
    model.set_params(moves="grow_prune", n_warmup=500, n_draws=250).fit(X, y)
    assert np.median(leaves_by_chain(model, X)) > 8
    assert not model.diagnostics_.converged


def test_a_tree_can_have_more_than_255_leaves():
    rng = np.random.default_rng(0)
    X = np.repeat(np.indices((20, 15)).reshape(2, -1).T, 8, axis=0)
    f = np.repeat(rng.permutation(300), 8)
    model = mw.BayesianCARTRegressor(n_chains=1, n_warmup=600, n_draws=5, noise_scale=0.1, noise_df=np.inf)
    model.set_params(random_state=0).fit(X, rng.normal(f, 0.1))
    assert len(model.most_probable_tree()) > 280
    assert np.median(np.abs(model.predict(X) - f)) < 0.1


def test_the_most_probable_tree_is_the_enumerator_s():
    rng = np.random.default_rng(3)
    for _ in range(6):
        bins = rng.integers([1, 0], [4, 3], (30, 2))
        case = Case(bins.T, [True, False], rng.normal(rng.normal(0, 0.8, (4, 3))[*bins.T], 0.8))
        model = mw.BayesianCARTRegressor(
            categorical=[0], offset=0, leaf_sd=0.7, noise_scale=0.8, noise_df=np.inf
        )
        model.set_params(
            split_probability=0.8, depth_penalty=0.3, max_depth=3, n_chains=2, n_draws=500, n_warmup=10
        )
        rules = (
            model.set_params(random_state=0).fit(np.where(bins, bins, np.nan), case.y).most_probable_tree()
        )
        # A tree stands for all its mirror images, of which each categorical split has two.
        (best,) = max(
            case.posterior.probabilities.items(), key=lambda p: p[1] * 2 ** str(p[0]).count("(0, fro")
        )[0]
        leaves = [[*rows] for rows in enumerator.partition(best, bins)]
        means = sorted(case.y[rows].sum() / (len(rows) + (0.8 / 0.7) ** 2) for rows in leaves)
        assert sorted(rule.prediction for rule in rules) == pytest.approx(means, abs=1e-5)


def test_rules_read_in_the_user_s_terms():
    size = pd.Categorical(["S", "M", "L"] * 80, ["S", "M", "L"], ordered=True)
    X = pd.DataFrame({"size": size, "age": [1.0, 2.0, 3.0, None] * 60})
    y = np.where(X["age"].isna(), 30, np.where(X["size"] == "L", 20, 10)) + np.resize(
        [0.1, -0.1, 0, 0, 0], 240
    )
    assert str(mw.BayesianCARTRegressor(random_state=0).fit(X, y).most_probable_tree()).splitlines() == [
        "if age is missing: mean 30 (60 rows)",
        "if age is not missing:",
        "    if size in {S, M}: mean 10 (120 rows)",
        "    if size in {L}: mean 20 (60 rows)",
    ]


@pytest.mark.parametrize(("n_second", "n_first"), [(1, 0), (3, 5), (400, 0), (70_000, 30_000)])
def test_a_class_leaf_s_evidence_matches_adaptive_quadrature(n_second, n_first):
    totals, weights = np.array([[n_second - n_first], [n_second + n_first]], float)
    (evidence,), _ = Probit(0.2, 1.0, np.arange(2)).integrate_leaves(totals, weights, 1.5)

    def density(value):
        log_likelihood = n_second * special.log_ndtr(0.2 + value) + n_first * special.log_ndtr(-0.2 - value)
        return np.exp(log_likelihood + stats.norm.logpdf(value, scale=1.5) - evidence)

    assert integrate.quad(density, -12, 12, points=[0.3, 0.35], limit=200)[0] == pytest.approx(1, abs=2e-3)
