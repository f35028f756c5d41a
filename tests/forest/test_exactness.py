"""Every move leaves the exact posterior, and the exact prior, unchanged."""

import numpy as np
import pytest

from mixwell.forest.moves import MOVES

from .harness import NO_LIKELIHOOD, Case, excess_error, frequency_error, sample, visited_forests

Y = [-1.2, 0.9, -0.4, 1.3, 0.2, -0.8, 1.6, 0.1]
CASES = {
    "unequal cut counts": Case([[1, 1, 2, 2, 3, 3, 4, 4], [1, 2, 1, 2, 1, 2, 1, 1]], [False, False], Y),
    "long twigs": Case([[1, 2, 3, 4, 5, 6, 6, 6]], [False], Y, max_depth=5, depth_penalty=0.0),
    "categorical": Case([[1, 2, 3, 4, 1, 2, 3, 3], [1, 1, 1, 2, 2, 2, 1, 2]], [True, False], Y),
    "missing": Case([[0, 1, 2, 3, 0, 1, 2, 3], [1, 1, 0, 0, 0, 1, 1, 1]], [False, False], Y),
    "missing level": Case([[0, 1, 2, 0, 1, 2, 1, 2], [1, 2, 3, 3, 1, 1, 2, 2]], [True, False], Y),
    "weights": Case(
        [[1, 1, 2, 2, 3, 3, 3, 1], [1, 2, 1, 2, 1, 2, 2, 1]], [False, False], Y, [3, 0.5, 1, 2, 0.2, 4, 1, 1]
    ),
    "two trees": Case(
        [[1, 1, 2, 2, 3, 3, 3, 1], [1, 2, 1, 2, 1, 2, 2, 1]], [False, True], Y, n_trees=2, max_depth=2
    ),
    "two weighted trees": Case(
        [[0, 1, 2, 0, 1, 2, 1, 2]], [False], Y, [3, 0.5, 1, 2, 0.2, 4, 1, 1], n_trees=2, max_depth=2
    ),
}
CAN_REACH_EVERY_TREE = ("grow_prune", "twiggy", "informed", "informed_twiggy")


def mostly(move):
    return {move: 1.0} if move in CAN_REACH_EVERY_TREE else {move: 0.85, "grow_prune": 0.15}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("name", CASES)
def test_visits_match_the_posterior(name, move):
    case = CASES[name]
    specification = case.specification()
    chain, draws = sample(specification, mostly(move))
    assert chain.schedule.moves["n_accepted"][MOVES.index(move)] > 1000
    assert frequency_error(visited_forests(case, draws), case.posterior.probabilities) <= 1
    fits, exact = case.fits(draws), case.posterior
    assert excess_error(np.hstack([fits, (fits - exact.mean) ** 2]), [*exact.mean, *exact.variance]) <= 1


@pytest.mark.parametrize("name", CASES)
def test_shifts_that_visit_only_the_crossed_rows_match_the_posterior(name):
    case = CASES[name]
    _, draws = sample(
        case.specification(), mostly("shift"), tamper=lambda usual: usual._replace(most_crossed=8)
    )
    assert frequency_error(visited_forests(case, draws), case.posterior.probabilities) <= 1


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].n_trees == 1])
def test_without_the_likelihood_visits_match_the_prior(name):
    case = CASES[name]
    specification = case.specification(NO_LIKELIHOOD)
    _, draws = sample(specification, dict.fromkeys(MOVES, 1.0))
    trees = [tree for (tree,) in visited_forests(case, draws)]
    assert frequency_error(trees, case.prior) <= 1
    fits = case.fits(draws)
    assert excess_error(np.hstack([fits, fits**2]), np.repeat([0, case.leaf_sd**2], len(case.y))) <= 1


@pytest.mark.parametrize("move", [*CAN_REACH_EVERY_TREE, "splice"])
def test_a_wrong_ratio_fails_the_harness(move):
    case = CASES["unequal cut counts"]

    def error(log_correction):
        def favour_growth(schedule):
            schedule.moves["growth_share"][MOVES.index(move)] = 0.55
            schedule.moves["growth_correction"][MOVES.index(move)] = log_correction
            return schedule

        _, draws = sample(case.specification(), mostly(move), tamper=favour_growth)
        return frequency_error(visited_forests(case, draws), case.posterior.probabilities)

    assert error(np.log(0.45 / 0.55)) <= 1 < error(0.0)
