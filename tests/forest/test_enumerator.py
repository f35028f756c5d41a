"""The enumerator judges the sampler, so it is checked here against cases worked out on paper."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.forest.enumerator import partition, posterior, tree_prior


def split(column, left_bins, left=None, right=None):
    return column, frozenset(left_bins), left, right


def one_column(*bins):
    return np.array(bins)[:, None]


def test_three_ordered_bins():
    # The root splits with chance 1/2, at one of 2 cuts. Its open child splits with chance 1/8.
    assert tree_prior(one_column(1, 2, 3), [False], 0.5, 2, 9) == pytest.approx(
        {
            None: 1 / 2,
            split(0, {1}): 7 / 32,
            split(0, {1, 2}): 7 / 32,
            split(0, {1}, right=split(0, {2})): 1 / 32,
            split(0, {1, 2}, left=split(0, {1})): 1 / 32,
        }
    )


@pytest.mark.parametrize(
    ("bins", "is_categorical", "rules"),
    [
        ((1, 4, 7), False, {(1,): 1 / 2, (1, 4): 1 / 2}),
        ((0, 2), False, {(0,): 1}),
        ((0, 1, 2), False, {(0,): 1 / 3, (1,): 1 / 3, (0, 1): 1 / 3}),
        ((0, 1, 2, 3), False, {(0,): 1 / 3, (1,): 1 / 6, (0, 1): 1 / 6, (1, 2): 1 / 6, (0, 1, 2): 1 / 6}),
        ((0, 1), True, {(0,): 1 / 2, (1,): 1 / 2}),
        (
            (0, 1, 2, 3),
            True,
            {
                left: chance
                for size, chance in [(1, 1 / 12), (2, 1 / 18), (3, 1 / 12)]
                for left in itertools.combinations(range(4), size)
            },
        ),
    ],
)
def test_rules_at_the_root(bins, is_categorical, rules):
    expected = {None: 0.2} | {split(0, left): 0.8 * chance for left, chance in rules.items()}
    assert tree_prior(one_column(*bins), [is_categorical], 0.8, 2, 1) == pytest.approx(expected)


def test_missing_stays_available_only_on_its_own_side():
    prior = tree_prior(one_column(0, 1, 2), [False], 0.5, 0, 9)
    stumps = [split(0, {0}), split(0, {1}), split(0, {0, 1})]
    deeper = [
        split(0, {0}, right=split(0, {1})),
        split(0, {1}, right=split(0, {0})),
        split(0, {0, 1}, left=split(0, {0})),
    ]
    assert prior == pytest.approx({None: 1 / 2} | dict.fromkeys(stumps + deeper, 1 / 12))


def test_columns_are_chosen_uniformly_among_the_open_ones():
    prior = tree_prior([[1, 1, 5], [2, 2, 5], [2, 3, 5]], [False] * 3, 0.8, 2, 1)
    assert prior == pytest.approx({None: 0.2, split(0, {1}): 0.4, split(1, {1}): 0.2, split(1, {1, 2}): 0.2})


def test_empty_leaves_are_ruled_out_by_conditioning():
    # Each child of a stump could split on the other column, which would leave a leaf empty.
    # So the root keeps 1/2 and each stump 1/4 * 1/2 * 1/2, out of a total of 5/8.
    prior = tree_prior([[1, 1], [2, 2]], [False, False], 0.5, 0, 9)
    assert prior == pytest.approx({None: 0.8, split(0, {1}): 0.1, split(1, {1}): 0.1})


def test_a_rule_lists_available_bins_that_no_row_at_the_node_has():
    prior = tree_prior([[1, 1], [1, 3], [2, 2]], [False, False], 0.5, 0, 2)
    unsplit = prior[split(0, {1})]
    assert prior[split(0, {1}, left=split(1, {1}))] == pytest.approx(unsplit / 2)
    assert prior[split(0, {1}, left=split(1, {1, 2}))] == pytest.approx(unsplit / 2)


def test_posterior_of_one_tree_on_two_rows():
    # Together: covariance [[2, 1], [1, 2]], f ~ N(0, 1/3). Apart: covariance 2 I, f ~ N(y / 2, 1/2).
    exact = posterior(one_column(1, 2), [False], 0.5, 2, 9, [1, -1], None, 1, 1.0, 1.0)
    together, apart = math.exp(-1) / math.sqrt(3), math.exp(-1 / 2) / 2
    p = apart / (together + apart)
    assert exact.probabilities == pytest.approx({(None,): 1 - p, (split(0, {1}),): p})
    assert exact.mean == pytest.approx([p / 2, -p / 2])
    assert exact.variance == pytest.approx([(1 - p) / 3 + p / 2 + p * (1 - p) / 4] * 2)


def test_posterior_of_two_trees_on_two_rows():
    # With 0, 1 and 2 stumps the covariance is [[3, c], [c, 3]] for c = 2, 1 and 0.
    exact = posterior(one_column(1, 2), [False], 0.75, 2, 9, [1, -1], None, 2, 1.0, 1.0)
    none, one, two = (math.exp(-1 / (3 - c)) / math.sqrt(9 - c**2) for c in (2, 1, 0))
    stump = split(0, {1})
    odds = {(None, None): none, (None, stump): 3 * one, (stump, None): 3 * one, (stump, stump): 9 * two}
    total = sum(odds.values())
    assert exact.probabilities == pytest.approx({forest: odds[forest] / total for forest in odds})
    assert exact.mean[0] == pytest.approx((6 * one / 2 + 9 * two * 2 / 3) / total)


def test_scales_are_standard_deviations():
    exact = posterior([[1]], [False], 0.5, 2, 9, [10.0], [2.0], 2, 3.0, 2.0)
    variance = 1 / (1 / 18 + 2 / 4)
    assert exact.variance == pytest.approx([variance])
    assert exact.mean == pytest.approx([variance * 10 * 2 / 4])


@given(
    bins=arrays(int, (4, 2), elements=st.integers(0, 2)),
    is_categorical=st.tuples(st.booleans(), st.booleans()),
    y=arrays(float, 4, elements=st.floats(-2, 2)),
    weights=arrays(int, 4, elements=st.integers(1, 3)),
)
def test_weights_count_as_copies(bins, is_categorical, y, weights):
    copies = np.repeat(np.arange(4), weights)
    weighted = posterior(bins, is_categorical, 0.9, 1, 2, y, weights, 1, 0.7, 0.5)
    repeated = posterior(bins[copies], is_categorical, 0.9, 1, 2, y[copies], None, 1, 0.7, 0.5)
    assert weighted.probabilities == pytest.approx(repeated.probabilities)
    assert weighted.mean[copies] == pytest.approx(repeated.mean)
    assert weighted.variance[copies] == pytest.approx(repeated.variance)
    assert all(all(partition(tree, bins)) for (tree,) in weighted.probabilities)


def test_refuses_what_it_cannot_enumerate():
    with pytest.raises(ValueError, match="states"):
        posterior(one_column(*range(1, 10)), [False], 0.9, 1, 9, np.zeros(9), None, 2, 1.0, 1.0)
    with pytest.raises(ValueError, match="positive"):
        posterior(one_column(1, 2), [False], 0.9, 1, 9, [0, 0], [1, 0], 1, 1.0, 1.0)
