"""Copies and weights must not collapse the noise, and a true frequency table keeps all its evidence."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw
from mixwell.fitting.weighting import weigh
from mixwell.terms.rows import Rows

pytestmark = pytest.mark.usefixtures("brief_verdict")

RUN = {"n_trees": 40, "smooth": False, "n_chains": 2, "n_warmup": 200, "n_draws": 150, "random_state": 0}
RNG = np.random.default_rng(0)
X, NEW = RNG.random((300, 3)), RNG.random((2000, 3))
Y, NEW_Y = (rows[:, 0] * 2 + RNG.normal(size=len(rows)) for rows in (X, NEW))
CELLS = np.array(list(itertools.product(range(3), range(4), range(2))), float)  # two columns, and a class


def total_weight(X, y, weights=None, kind="auto"):
    kept, found, _ = weigh(
        kind, Rows(np.array(X, float)), np.zeros(np.shape(X)[1], bool), np.asarray(y), weights
    )
    return len(np.asarray(y)[kept]) if found is None else found.sum()


@pytest.mark.parametrize("kind", [mw.BARTRegressor, mw.BARTClassifier, mw.BayesianCARTRegressor])
def test_copied_rows_give_the_fit_of_the_distinct_ones(kind):
    y, resample = Y > 1 if kind is mw.BARTClassifier else Y, np.r_[:300, RNG.integers(300, size=300)]
    model = kind(**{name: value for name, value in RUN.items() if name in kind().get_params()})
    distinct = model.fit(X, y).mean_draws(NEW[:5])
    assert_array_equal(model.fit(X[resample], y[resample]).mean_draws(NEW[:5]), distinct)
    assert "300 of 600 rows are exact copies" in model.overview_.notes[0]


@pytest.mark.parametrize(
    "weights", [RNG.lognormal(10, 0.6, 300), RNG.integers(500, 5000, 300), RNG.random(300) / 1e3]
)
def test_survey_weights_of_any_size_leave_intervals_that_cover(weights):
    lower, upper = mw.BARTRegressor(**RUN).fit(X, Y, weights).predict_interval(NEW).T
    assert 0.86 < np.mean((lower < NEW_Y) & (upper > NEW_Y)) < 0.94


def test_survey_weights_move_the_fit_to_the_population():
    y, weights = Y > 1, np.where(Y > 1, 1000, 4000)
    found = mw.BARTClassifier(**RUN).fit(X, y, weights).predict_proba(X)[:, 1]
    assert np.average(found, weights=weights) == pytest.approx(np.average(y, weights=weights), abs=0.03)
    assert np.quantile(found, 0.99) < 0.7


def test_precisions_give_the_weighted_mean_s_error():
    sds = np.resize([0.1, 3], 300)
    y = sds * np.random.default_rng(1).normal(size=300)
    model = mw.BARTRegressor(weights="precision", **RUN).fit(np.zeros((300, 1)), y, 7 / sds**2)
    assert model.sigma_draws_.mean() == pytest.approx(np.sqrt(np.mean(sds**2)), rel=0.12)
    assert model.mean_draws([[0]]).std() == pytest.approx(np.sum(sds**-2) ** -0.5, rel=0.2)
    with pytest.raises(ValueError, match="Precisions are for"):
        mw.BARTClassifier(weights="precision").fit(X, Y > 1, sds)


@given(st.integers(0, 999), st.sampled_from([3, 30, 3000]))
def test_a_frequency_table_and_its_expansion_count_every_observation(seed, size):
    counts = 1 + np.random.default_rng(seed).poisson(size, len(CELLS))
    expanded = CELLS.repeat(counts, axis=0)
    assert total_weight(CELLS[:, :2], CELLS[:, 2], 1.0 * counts) == counts.sum()
    assert total_weight(expanded[:, :2], expanded[:, 2]) == counts.sum()


def test_a_frequency_table_has_its_cells_binomial_errors():
    counts = RNG.integers(100, 400, len(CELLS))
    draws = mw.BARTClassifier(**RUN, thin=5).fit(CELLS[:, :2], CELLS[:, 2], counts).mean_draws(CELLS[::2, :2])
    totals = counts[::2] + counts[1::2]
    assert_allclose(draws.mean(axis=(0, 1)), shares := counts[1::2] / totals, atol=0.03)
    assert np.mean(draws.std(axis=(0, 1)) / np.sqrt(shares * (1 - shares) / totals)) == pytest.approx(
        1, abs=0.15
    )


def test_whole_survey_weights_on_a_few_cells_are_not_counts():
    rows, weights = CELLS[RNG.integers(len(CELLS), size=500)], 1.0 * RNG.integers(800, 3000, 500)
    assert 400 < total_weight(rows[:, :2], rows[:, 2], weights) < 500


def test_ties_that_coarse_columns_explain_all_count():
    codes = RNG.integers(4, size=(1000, 2))
    assert total_weight(codes, codes[:, 0] > 1) == 1000
    mostly_zero = RNG.random((1000, 3)) * (RNG.random((1000, 3)) < 0.3)
    assert total_weight(mostly_zero, mostly_zero[:, 0]) == 1000


@given(st.integers(0, 999), st.sampled_from([(0.5, 40), (2, 100), (30, 300)]), st.sampled_from([1, 0.1]))
def test_rounded_targets_in_a_few_distinct_groups_all_count(seed, means, unit):
    group = np.arange(1000) % 2
    assert (
        total_weight(group[:, None], unit * np.random.default_rng(seed).poisson(np.take(means, group)) * 1.0)
        == 1000
    )


def test_counts_are_taken_at_their_word():
    assert total_weight(X, Y, np.full(300, 2.5), "counts") == 750
    assert total_weight(X.repeat(2, 0), Y.repeat(2), None, "counts") == 600


def test_a_crowd_of_identical_rows_is_not_taken_for_copies():
    rows, y = np.r_[np.zeros((600, 3)), X], np.r_[np.zeros(600, bool), Y > 1]
    assert mw.BARTClassifier(**RUN).fit(rows, y).predict_proba(np.zeros((1, 3)))[0, 1] < 0.02


def test_a_frequency_table_gives_the_draws_of_its_expansion():
    counts, model = RNG.integers(1, 30, len(CELLS)), mw.BARTClassifier(**RUN)
    draws, expanded = (
        model.fit(CELLS[:, :2], CELLS[:, 2], counts).mean_draws(CELLS[:, :2]),
        CELLS.repeat(counts, axis=0),
    )
    assert_array_equal(model.fit(expanded[:, :2], expanded[:, 2]).mean_draws(CELLS[:, :2]), draws)


def test_a_large_frequency_table_with_no_signal_is_shrunk():
    model = mw.BARTClassifier(**RUN).fit(CELLS[:, :2], CELLS[:, 2], RNG.poisson(1000, len(CELLS)))
    assert (
        model.parameters_["leaf_sd"].mean() * 40**0.5 < 0.1
    )  # on the probit scale. With no pilot it stays above 0.2


def test_weights_too_uneven_for_single_precision_are_refused():
    with pytest.raises(ValueError, match="times the median"):
        mw.BARTRegressor(weights="counts").fit(X, Y, np.r_[1e9, np.ones(299)])


def test_small_whole_survey_weights_are_not_counts_either():
    rows, weights = CELLS[RNG.integers(len(CELLS), size=500)], 1.0 * RNG.integers(1, 15, 500)
    assert total_weight(rows[:, :2], rows[:, 2], weights) < 500


def test_a_frequency_table_that_has_lost_a_column_is_still_one():
    counts = 1.0 * np.random.default_rng(0).integers(1, 20, len(CELLS))
    assert total_weight(CELLS[:, :1], CELLS[:, 2], counts) == counts.sum()


def test_copies_are_found_in_mixed_cells_too():
    coarse = RNG.integers(4, size=(300, 2))
    assert total_weight(np.tile(coarse, (5, 1)), np.tile(Y, 5)) == 300
