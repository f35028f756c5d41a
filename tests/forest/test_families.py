"""The outcome families against quadrature."""

import functools

import numpy as np
import pytest
from scipy import special, stats

from mixwell.forest.moves import MOVES
from mixwell.forest.prediction import evaluate
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import DIRICHLET, GAMMA
from mixwell.forest.table import padded

from . import enumerator
from .harness import Case, excess_error, frequency_error, sample, visited_forests

COLUMNS = [[1, 1, 2, 2, 3, 3, 3, 1], [1, 2, 1, 2, 1, 2, 2, 1]]
SIGNS = np.array([-1, 1, -1, 1, 1, -1, 1, -1])
WEIGHTS = {
    "none": None,
    "whole": [3, 1, 1, 2, 5, 1, 1, 2],
    "fractional": [0.3, 1.5, 2.2, 0.9, 1, 0.1, 3.7, 0.5],
}


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_probit_visits_match_the_posterior(weights):
    case = Case(COLUMNS, [False, False], SIGNS, weights)
    grid = np.linspace(-6, 6, 601)
    likelihoods = special.ndtr(SIGNS[:, None] * grid) ** np.array(weights or [1] * 8)[:, None]
    prior = stats.norm.pdf(grid, scale=case.leaf_sd)
    _, draws = sample(case.problem("probit"), {"twiggy": 1, "shift": 1})
    assert visit_error(case, draws, lambda rows: np.average(likelihoods[rows].prod(0), weights=prior)) <= 1


def visit_error(case, draws, evidence):
    """`evidence(rows)` is a leaf's marginal likelihood."""
    mass = {
        (tree,): chance * np.prod([evidence([*rows]) for rows in enumerator.partition(tree, case.bins)])
        for tree, chance in case.prior.items()
    }
    total = sum(mass.values())
    return frequency_error(visited_forests(case, draws), {state: m / total for state, m in mass.items()})


def with_leaves(problem, **changes):
    return problem._replace(priors=(problem.priors[0]._replace(**changes),))


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_a_tree_of_three_classes_visits_as_the_posterior_says(weights):
    case, labels = Case(COLUMNS, [False, True], np.zeros(8), weights), np.array([0, 0, 1, 2, 2, 2, 1, 0])
    tallies, prior = (labels == np.arange(3)[:, None]) * np.array(weights or 1), np.full(3, case.leaf_sd**-2)
    problem = with_leaves(case.problem("dirichlet"), leaf_kind=DIRICHLET)
    problem = problem._replace(outcome=problem.outcome._replace(tallies=padded(tallies, np.float32)))
    draws = sample(problem, dict.fromkeys(MOVES, 1))[1]

    def evidence(rows):
        counts = prior + tallies[:, rows].sum(axis=1)
        return (
            special.gamma(counts).prod()
            / special.gamma(counts.sum())
            * special.gamma(prior.sum())
            / special.gamma(prior).prod()
        )

    assert visit_error(case, draws.select(slice(None), 0), evidence) <= 1


def test_gamma_leaves_visit_as_the_posterior_says():
    """Survival in one interval, whose rate is integrated out on a grid."""
    case, times, events = Case(COLUMNS, [False, True], SIGNS > 0), np.arange(8.0, 0, -1) ** 2 / 10, SIGNS > 0
    problem = with_leaves(case.problem("survival"), leaf_kind=GAMMA, is_weighted=True)._replace(
        n_parameters=1
    )
    outcome = problem.outcome._replace(by_row=times, groups=np.zeros(8, np.int32), by_group=np.ones((1, 1)))
    draws = sample(problem._replace(outcome=outcome), dict.fromkeys(MOVES, 1))[1]
    rates, factors = np.linspace(0.002, 6, 600)[:, None], np.linspace(0.002, 12, 1200)
    prior = stats.gamma.pdf(factors, case.leaf_sd**-2 + 0.5, scale=case.leaf_sd**2)

    @functools.cache
    def by_rate(*rows):
        hazards = rates * factors
        return np.average(
            hazards ** events[[*rows]].sum() * np.exp(-hazards * times[[*rows]].sum()), axis=1, weights=prior
        )

    rate_prior = stats.gamma.pdf(rates[:, 0], 2, scale=0.5)
    mass = {
        (tree,): chance
        * rate_prior
        @ np.prod([by_rate(*rows) for rows in enumerator.partition(tree, case.bins)], axis=0)
        for tree, chance in case.prior.items()
    }
    total = sum(mass.values())
    assert frequency_error(visited_forests(case, draws), {state: m / total for state, m in mass.items()}) <= 1


def test_the_sparse_prior_visits_as_the_posterior_says():
    """With the columns' chances integrated out, a tree's prior depends on how often it uses each."""
    case = Case(COLUMNS, [False, False], SIGNS * 0.8)
    shares = (np.arange(2000) + 0.5) / 2000
    halves = shares**2 / (1 - shares**2)  # at even quantiles of the concentration's prior, over two columns

    def count(tree, n_bins):
        """Splits on each column, and the inverse of the chance of those choices under the even prior."""
        if tree is None:
            return np.zeros(2), 1
        column, left, *children = tree
        sides = (len(left), n_bins[column] - len(left))
        (a, u), (b, v) = (count(c, {**n_bins, column: n}) for c, n in zip(children, sides, strict=True))
        return a + b + np.eye(2)[column], u * v * sum(n > 1 for n in n_bins.values())

    mass = {}
    for state, chance in case.posterior.probabilities.items():
        (first, second), n_choices = count(state[0], {0: 3, 1: 2})
        moments = special.betaln(halves + first, halves + second) - special.betaln(halves, halves)
        mass[state] = chance * n_choices * np.exp(moments).mean()
    exact = {state: m / sum(mass.values()) for state, m in mass.items()}
    for is_sparse in (True, False):
        draws = sample(with_leaves(case.problem(), is_sparse=is_sparse), dict.fromkeys(MOVES, 1))[1]
        assert (frequency_error(visited_forests(case, draws), exact) <= 1) == is_sparse


@pytest.mark.parametrize("offset", [-9.0, 0.4])
def test_a_probit_leaf_matches_quadrature_even_far_in_the_tail(offset):
    problem = Case([[1] * 8], [False], SIGNS).problem("probit")
    problem = problem._replace(outcome=problem.outcome._replace(offset=offset))
    grid = np.linspace(-12, 12, 4801)
    mass = special.softmax(special.log_ndtr(SIGNS[:, None] * (offset + grid)).sum(0) - (grid / 0.7) ** 2 / 2)
    values = evaluate(problem.table, sample(problem, {"twiggy": 1})[1])[:, :1].astype(float)
    mean = mass @ grid
    assert excess_error(np.hstack([values, (values - mean) ** 2]), [mean, mass @ (grid - mean) ** 2]) <= 1


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_the_noise_counts_a_weight_as_that_many_observations(weights):
    y, repeats = np.linspace(-1, 2, 8), np.array(weights or [1] * 8)
    problem = Case([[1] * 8], [False], y, weights).problem()
    problem = problem._replace(outcome=problem.outcome._replace(noise=ScalePrior(0.5, 4.0)))
    value, sigma = np.linspace(-4, 4, 401)[:, None], np.linspace(0.1, 8, 800)
    log_mass = sum(w * stats.norm.logpdf(row, value, sigma) for row, w in zip(y, repeats, strict=True))
    log_mass += (
        stats.norm.logpdf(value, scale=0.7) + stats.invgamma.logpdf(sigma**2, 2, scale=0.5) + np.log(sigma)
    )
    _, draws = sample(problem, {"twiggy": 1})
    assert excess_error(draws.scales[:, :1], special.softmax(log_mass).sum(axis=0) @ sigma) <= 1
