"""The outcome families against quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from mixwell.forest.families.outcome import PROBIT
from mixwell.forest.prediction import evaluate
from mixwell.forest.scales import ScalePrior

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
    mass = {
        (tree,): chance
        * np.prod(
            [
                np.average(likelihoods[[*rows]].prod(0), weights=prior)
                for rows in enumerator.partition(tree, case.bins)
            ]
        )
        for tree, chance in case.prior.items()
    }
    total = sum(mass.values())
    _, draws = sample(case.problem(PROBIT), {"twiggy": 1, "shift": 1})
    assert frequency_error(visited_forests(case, draws), {state: m / total for state, m in mass.items()}) <= 1


@pytest.mark.parametrize("offset", [-9.0, 0.4])
def test_a_probit_leaf_matches_quadrature_even_far_in_the_tail(offset):
    problem = Case([[1] * 8], [False], SIGNS).problem(PROBIT)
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
