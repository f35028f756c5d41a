"""Leaving out a group, against marginal likelihoods in closed form or by a dense sum, and against refitting."""

import numpy as np
import polars as pl
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.base import clone

import mixwell as mw
from mixwell.interpretation import loo
from mixwell.interpretation.marginal import group_log_likelihoods

RNG = np.random.default_rng(0)
SIZES = np.r_[150, 1, RNG.integers(3, 12, 18)]
GROUP, STARTS = np.arange(20).repeat(SIZES), SIZES.cumsum() - SIZES
X = pl.DataFrame({"x": RNG.uniform(-1, 1, len(GROUP)), "school": GROUP})
SIGNAL = RNG.normal(0, 1.5, 20)[GROUP] + RNG.normal(1, 0.7, 20)[GROUP] * X["x"].to_numpy()
Y = SIGNAL + RNG.normal(0, 0.5, len(X))
RUN = {"n_trees": 4, "n_chains": 2, "n_warmup": 200, "n_draws": 200, "n_jobs": 1, "random_state": 0}


def marginals(model, y):
    return group_log_likelihoods(model._posterior, model._rows(X), y, 1, STARTS)


def without_groups(model):
    """Each draw's predictor at the rows, on the link's scale."""
    posterior = model._posterior
    terms = {key: term for key, term in posterior.draws.terms.items() if key[1] != "groups"}
    assert len(terms) < len(posterior.draws.terms)
    return posterior.family.link(posterior.sums(posterior.block(model._rows(X).X), terms)[0])


def test_intercepts_and_slopes_under_normal_noise_are_integrated_exactly():
    model = mw.BARTRegressor(groups={"school": ["x"]}, **RUN | {"n_draws": 3}).fit(X, Y)
    (term,) = (each for (_, kind), each in model._posterior.draws.terms.items() if kind == "groups")
    design = np.c_[np.ones(len(X)), term.groupings[0].standardised(model._rows(X).X).T]
    found, errors = marginals(model, Y), Y - without_groups(model)
    for draw, group in np.ndindex(found.shape):
        root = design[group == GROUP] @ term.sds[draw].reshape(2, 2) * model._posterior.family.scale
        covariance = root @ root.T + model.sigma_draws_.flat[draw] ** 2 * np.eye(len(root))
        expected = stats.multivariate_normal(cov=covariance).logpdf(errors[draw, group == GROUP])
        assert found[draw, group] == pytest.approx(expected, abs=2e-3)


def test_two_classes_are_integrated_as_a_dense_sum_would():
    model = mw.BARTClassifier(groups="school", **RUN | {"n_draws": 3}).fit(X, Y > 0)
    z = np.linspace(-8, 8, 2001)
    links = without_groups(model)[..., None] + model.parameters_["sd(school)"].reshape(-1, 1, 1) * z
    logs = np.add.reduceat(special.log_ndtr(np.where(Y > 0, 1, -1)[:, None] * links), STARTS, axis=1)
    expected = special.logsumexp(logs + stats.norm.logpdf(z), axis=2) + np.log(z[1] - z[0])
    assert_allclose(marginals(model, Y > 0), expected, atol=0.03)


def test_a_group_scores_as_it_does_when_the_model_is_fitted_without_it(monkeypatch):
    monkeypatch.setattr(loo, "_MOST_CELLS", 30_000)
    model, order = mw.BARTRegressor(groups={"school": ["x"]}, **RUN).fit(X, Y), RNG.permutation(len(X))
    found = model.loo(X[order], Y[order], by="school")
    assert found.groups == list(map(str, range(20)))
    for group in np.argsort(found.pareto_k)[[2, 9]]:
        own = group == GROUP
        refitted = clone(model).fit(X.filter(~own), Y[~own])
        fresh = pl.concat(X.filter(own).with_columns(school=100 + k) for k in range(150))
        logs = refitted.log_likelihood(fresh, np.tile(Y[own], 150)).reshape(-1, own.sum()).sum(axis=1)
        assert found.pointwise[group] == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), abs=0.5)
    assert found.elpd < model.loo(X, Y).elpd - 20  # A new school is far harder than a new pupil.


def test_without_random_effects_a_group_s_rows_are_summed():
    model = mw.BARTRegressor(**RUN | {"n_draws": 50}).fit(X, Y)
    found = model.loo(X, Y, by=1)
    sums = np.moveaxis(np.add.reduceat(model.log_likelihood(X, Y), STARTS, axis=2), 2, 0)
    assert_allclose(
        [found.pointwise, found.pareto_k], array_stats.loo(sums, r_eff=found.r_eff)[:2], rtol=1e-4
    )
    assert "groups, so this is too hopeful" in repr(found)
    with pytest.raises(ValueError, match="missing or new in 1 row"):
        model.loo(X.with_columns(pl.col("school").shift()), Y, by="school")
