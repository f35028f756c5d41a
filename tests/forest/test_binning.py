import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixwell.forest.binning import Binning
from mixwell.forest.table import SPAN_ROWS, indexed


def bins_of(values, max_bins, weights=None):
    X = np.array(values, float)[:, None]
    return Binning.learn(X, np.array([False]), weights, max_bins).table(X).bins[0, : len(X)].astype(int)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=60), st.integers(2, 40))
def test_bins_keep_the_order_and_none_is_empty(values, max_bins):
    values, bins = np.array(values), bins_of(values, max_bins)
    seen = ~np.isnan(values)
    assert_array_equal(bins > 0, seen)
    assert (np.diff(bins[seen][np.argsort(values[seen])]) >= 0).all()
    assert set(bins[seen]) == set(range(1, bins.max() + 1))
    n_distinct = len(np.unique(values[seen]))
    assert bins.max() == n_distinct if n_distinct <= max_bins else 2 <= bins.max() <= max_bins


def test_weights_place_cuts_as_repeats_do():
    rng = np.random.default_rng(0)
    values, repeats = rng.normal(size=500), rng.integers(1, 9, 500)
    assert_array_equal(
        np.repeat(bins_of(values, 20, 1.0 * repeats), repeats), bins_of(np.repeat(values, repeats), 20)
    )


def test_a_long_tail_and_a_crowded_bulk_both_get_bins():
    values = np.exp(np.random.default_rng(0).normal(0, 2, 20_000))
    bins = bins_of(values, 255)
    assert len(set(bins[values < 1])) > 80
    assert len(set(bins[values > np.quantile(values, 0.995)])) > 10


@given(st.lists(st.floats(-9, 9), unique=True, max_size=40), st.lists(st.floats(-10, 10), min_size=1))
def test_the_bisection_is_numpy_s(cuts, values):
    cuts, values = np.sort(cuts), np.array(values + cuts)
    table = Binning.from_cuts([cuts], [False], [False]).table(values[:, None])
    assert_array_equal(table.bins[0, : len(values)], np.searchsorted(cuts, values) + 1)


def test_the_index_lists_every_row_by_bin_across_spans():
    X = np.random.default_rng(0).integers(300, size=(2 * SPAN_ROWS + 5, 1)) ** 2.0
    X[::7] = np.nan
    table = indexed(Binning.learn(X, np.array([False]), None, 255).table(X))
    bins, spans = np.divmod(np.arange(table.run_starts.size - 1).repeat(np.diff(table.run_starts[0])), 3)
    rows = spans * SPAN_ROWS + table.rows_by_bin[0]
    assert np.array_equal(rows, np.argsort(table.bins[0, : len(X)], kind="stable"))
    assert np.array_equal(bins, table.bins[0, rows])
