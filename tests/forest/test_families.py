"""The outcome families against quadrature."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from mixwell.families.dirichlet import Dirichlet
from mixwell.families.probit import Probit
from mixwell.families.survival import Survival
from mixwell.forest.moves import MOVES
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import GAMMA
from mixwell.terms import Role
from mixwell.terms.class_tree import ClassTreeTerm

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
    _, draws = sample(case.specification(Probit(0.0, 1.0, [0, 1])), {"twiggy": 1, "shift": 1})
    assert visit_error(case, draws, lambda rows: np.average(likelihoods[rows].prod(0), weights=prior)) <= 1


def visit_error(case, draws, evidence):
    """`evidence(rows)` is a leaf's marginal likelihood."""
    mass = {
        (tree,): probability * np.prod([evidence([*rows]) for rows in enumerator.partition(tree, case.bins)])
        for tree, probability in case.prior.items()
    }
    total = sum(mass.values())
    return frequency_error(visited_forests(case, draws), {state: m / total for state, m in mass.items()})


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_a_tree_of_three_classes_visits_as_the_posterior_says(weights):
    case, labels = Case(COLUMNS, [False, True], np.zeros(8), weights), np.array([0, 0, 1, 2, 2, 2, 1, 0])
    counted, prior = (labels == np.arange(3)[:, None]) * np.array(weights or 1), np.full(3, case.leaf_sd**-2)
    family, tree = Dirichlet(0.0, 1.0, np.arange(3), [0, 1, 2], [1.0] * 3), ClassTreeTerm(**vars(case.term))
    draws = sample(case.specification(family, (tree,), labels=labels), dict.fromkeys(MOVES, 1))[1]

    def evidence(rows):
        counts = prior + counted[:, rows].sum(axis=1)
        return (
            special.gamma(counts).prod()
            / special.gamma(counts.sum())
            * special.gamma(prior.sum())
            / special.gamma(prior).prod()
        )

    assert visit_error(case, draws, evidence) <= 1


def test_gamma_leaves_visit_as_the_posterior_says():
    """Survival in one interval, whose rate is integrated out on a grid."""
    case, times, events = Case(COLUMNS, [False, True], SIGNS > 0), np.arange(8.0, 0, -1) ** 2 / 10, SIGNS > 0
    specification = case.specification(
        Survival(0.0, 1.0, [0.0, 9.0]),
        (replace(case.term, leaf_kind=GAMMA),),
        Role(1.0, multiplies=True, is_weighted=True),
        labels=np.zeros(8, np.int32),
        time_in_last=times,
    )
    draws = sample(specification, dict.fromkeys(MOVES, 1))[1]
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
        (tree,): probability
        * rate_prior
        @ np.prod([by_rate(*rows) for rows in enumerator.partition(tree, case.bins)], axis=0)
        for tree, probability in case.prior.items()
    }
    total = sum(mass.values())
    assert frequency_error(visited_forests(case, draws), {state: m / total for state, m in mass.items()}) <= 1


def test_the_sparse_prior_visits_as_the_posterior_says():
    """With the columns' probabilities integrated out, a tree's prior depends on how often it uses each."""
    case = Case(COLUMNS, [False, False], SIGNS * 0.8)
    shares = (np.arange(2000) + 0.5) / 2000
    halves = shares**2 / (1 - shares**2)  # at even quantiles of the concentration's prior, over two columns

    def count(tree, n_bins):
        """Splits on each column, and the inverse of the probability of those choices under the even prior."""
        if tree is None:
            return np.zeros(2), 1
        column, left, *children = tree
        sides = (len(left), n_bins[column] - len(left))
        (a, u), (b, v) = (count(c, {**n_bins, column: n}) for c, n in zip(children, sides, strict=True))
        return a + b + np.eye(2)[column], u * v * sum(n > 1 for n in n_bins.values())

    mass = {}
    for state, probability in case.posterior.probabilities.items():
        (first, second), n_choices = count(state[0], {0: 3, 1: 2})
        moments = special.betaln(halves + first, halves + second) - special.betaln(halves, halves)
        mass[state] = probability * n_choices * np.exp(moments).mean()
    exact = {state: m / sum(mass.values()) for state, m in mass.items()}
    for is_sparse in (True, False):
        draws = sample(
            case.specification(terms=(replace(case.term, is_sparse=is_sparse),)), dict.fromkeys(MOVES, 1)
        )[1]
        assert (frequency_error(visited_forests(case, draws), exact) <= 1) == is_sparse


@pytest.mark.parametrize("offset", [-9.0, 0.4])
def test_a_probit_leaf_matches_quadrature_even_far_in_the_tail(offset):
    case = Case([[1] * 8], [False], SIGNS)
    grid = np.linspace(-12, 12, 4801)
    mass = special.softmax(special.log_ndtr(SIGNS[:, None] * (offset + grid)).sum(0) - (grid / 0.7) ** 2 / 2)
    values = case.fits(sample(case.specification(Probit(offset, 1.0, [0, 1])), {"twiggy": 1})[1])[
        :, :1
    ].astype(float)
    mean = mass @ grid
    assert excess_error(np.hstack([values, (values - mean) ** 2]), [mean, mass @ (grid - mean) ** 2]) <= 1


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_the_noise_counts_a_weight_as_that_many_observations(weights):
    y, repeats = np.linspace(-1, 2, 8), np.array(weights or [1] * 8)
    specification = Case([[1] * 8], [False], y, weights).specification(noise=ScalePrior(0.5, 4.0))
    value, sigma = np.linspace(-4, 4, 401)[:, None], np.linspace(0.1, 8, 800)
    log_mass = sum(w * stats.norm.logpdf(row, value, sigma) for row, w in zip(y, repeats, strict=True))
    log_mass += (
        stats.norm.logpdf(value, scale=0.7) + stats.invgamma.logpdf(sigma**2, 2, scale=0.5) + np.log(sigma)
    )
    _, draws = sample(specification, {"twiggy": 1})
    assert excess_error(draws.parameters["sigma"], special.softmax(log_mass).sum(axis=0) @ sigma) <= 1
