import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mixwell.dyadic import DyadicCART, all_trees, haar_signal
from tests.dyadic.cases import SMALL_Y, design_matrix, small_cart


def test_small_case_matches_its_enumerated_values():
    cart = small_cart()
    exact = cart.exact()
    scores = [0.375, 2.125, 1.767766953, 0.530330086, 1, -1.5, 0, -2.25]
    log_odds = [
        -0.677901033,
        -1.332312798,
        -2.670548092,
        -2.332312798,
        -1.744077504,
        -2.802901033,
        -0.420548092,
    ]
    inclusion = [0.432809807, 0.109837405, 0.046930300, 0.009718628, 0.016343340, 0.002682893, 0.018602495]
    assert cart.scores == pytest.approx(scores, abs=1e-9)
    assert cart.log_odds[1:] == pytest.approx(log_odds, abs=1e-9)
    assert exact.node_probabilities[1:] == pytest.approx(inclusion, abs=1e-9)
    assert cart.log_likelihood() == pytest.approx(-25.428446733, abs=1e-9)
    assert 0.5 / np.exp(cart.log_prior()) == pytest.approx(0.741729736, abs=1e-9)
    assert exact.log_normaliser == pytest.approx(0.567060594, abs=1e-9)
    assert exact.log_evidence == pytest.approx(-25.255762980, abs=1e-9)
    assert exact.most_probable_tree == set()
    assert np.exp(exact.log_probability([])) == pytest.approx(0.567190193, abs=1e-9)


@given(st.integers(0, 1000), st.sampled_from([16, 24]), st.floats(0.05, 3), st.floats(0.2, 5))
def test_recursion_matches_dense_gaussian_algebra(seed, n, c, noise_sd):
    y = 2 * np.random.default_rng(seed).normal(size=n)
    cart, trees, design = DyadicCART(y, 3, c, noise_sd), all_trees(3), design_matrix(n, 3)
    p = n**-c
    priors = np.array([p ** len(tree) * (1 - p) ** (len(tree) + 1) for tree in trees])
    log_joint, means, variances = np.log(priors / priors.sum()), [], []
    for i, tree in enumerate(trees):
        gram = design[:, [0, *tree]] @ design[:, [0, *tree]].T
        log_joint[i] += stats.multivariate_normal(cov=noise_sd**2 * (gram + np.eye(n))).logpdf(y)
        smoother = np.linalg.solve(gram + np.eye(n), gram)
        means.append(smoother @ y)
        variances.append(noise_sd**2 * np.diag(smoother))
    weights, exact = special.softmax(log_joint), cart.exact()
    assert exact.log_evidence == pytest.approx(special.logsumexp(log_joint))
    assert [cart.log_prior(tree) + cart.log_likelihood(tree) for tree in trees] == pytest.approx(log_joint)
    assert np.exp([exact.log_probability(tree) for tree in trees]) == pytest.approx(weights)
    assert exact.most_probable_tree == trees[weights.argmax()]
    assert exact.mean() == pytest.approx(weights @ means)
    for edge, probability in zip(exact.band(0.8).T, (0.1, 0.9), strict=True):
        assert weights @ stats.norm.cdf(edge, means, np.sqrt(variances)) == pytest.approx(probability)


def test_independent_draws_follow_the_posterior():
    exact, n_draws = small_cart().exact(), 40_000
    draws = exact.draw_trees(n_draws, random_state=0)
    expected = n_draws * np.exp([exact.log_probability(tree) for tree in all_trees(3)])
    counts = np.array([draws.count(tree) for tree in all_trees(3)])
    assert counts.sum() == n_draws
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected) + 2)
    signals = exact.draw_signals(n_draws, random_state=1)
    assert np.all(np.abs(signals.mean(0) - exact.mean()) < 4 * signals.std(0) / n_draws**0.5)
    assert (signals < exact.band(0.9)[:, 0]).mean(0) == pytest.approx(0.05, abs=4 * (0.05 / n_draws) ** 0.5)


def test_the_true_tree_takes_all_the_mass_as_n_grows():
    posteriors = [DyadicCART(haar_signal([8], n)).exact() for n in (64, 1024, 2**16)]
    doubts = [-exact.log_probability({1, 2, 4, 8}) for exact in posteriors]
    assert 1e-5 > doubts[0] > doubts[1] > doubts[2] > 0
    assert doubts[2] == pytest.approx(5 * 2.0 ** (-16 * 3.5), rel=1e-3, abs=0)


def test_later_edits_to_the_data_do_not_reach_the_model():
    y = np.array(SMALL_Y)
    cart = DyadicCART(y)
    before = cart.log_likelihood()
    y[:] = 0
    assert cart.log_likelihood() == before


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (np.zeros(15), {}, "even number"),
        ([], {}, "even number"),
        (np.zeros(16), {"depth": 4}, "at most 3"),
        (np.zeros(20), {"depth": 3}, "at most 2"),
        (np.zeros(16), {"depth": 1.5}, "whole number"),
        (np.zeros(16), {"c": 0}, "c must"),
        (np.zeros(16), {"noise_sd": np.nan}, "noise_sd must"),
        (np.zeros((4, 4)), {}, "one-dimensional"),
        ([0, 1, np.nan, 2], {}, "missing at index 2"),
        ([0, np.inf, 1, 2], {}, "infinite at index 1"),
        ([0, 1e200, 1, 2], {}, "units"),
        ([0, 1j, 1, 2], {}, "real numbers"),
        (list("abcd"), {}, "only numbers"),
    ],
)
def test_bad_models_are_refused(y, settings, message):
    with pytest.raises(ValueError, match=message):
        DyadicCART(y, **settings)


def test_too_many_draws_are_refused():
    with pytest.raises(ValueError, match="over the limit"):
        small_cart().exact().draw_signals(10**9)
