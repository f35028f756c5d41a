"""The exact prior and posterior of small tree models, written from docs/prior.md and not from the sampler.

`bins` is an (n_rows, n_columns) array of integers, with 0 for missing. A tree is `None` for a leaf, or
`(column, frozenset of the available bins that go left, left tree, right tree)`. The two mirror images of a
categorical rule are different trees.
"""

import itertools
import math
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

MISSING = 0
MAX_STATES = 1_000_000


class Posterior(NamedTuple):
    probabilities: dict  # by tuple of trees, in order
    mean: np.ndarray  # of f at each row
    variance: np.ndarray


def rule_prior(available, is_categorical):
    """The chance of each set of bins to go left, given an open column."""
    if is_categorical:
        m = len(available)
        return {
            frozenset(left): 1 / ((m - 1) * math.comb(m, size))
            for size in range(1, m)
            for left in itertools.combinations(sorted(available), size)
        }
    ordered = sorted(available - {MISSING})
    cuts = [frozenset(ordered[:size]) for size in range(1, len(ordered))]
    if MISSING not in available:
        return {lower: 1 / len(cuts) for lower in cuts}
    missing = frozenset({MISSING})
    if not cuts:
        return {missing: 1.0}
    sided = [left for lower in cuts for left in (lower, lower | missing)]
    return {missing: 1 / 3} | {left: (2 / 3) / len(sided) for left in sided}


def tree_prior(bins, is_categorical, split_probability, depth_penalty, max_depth):
    """The probability of each tree, given that no leaf is empty."""

    @cache
    def subtrees(cells, available, depth):
        """Unconditioned probabilities of the subtrees that leave no leaf without one of these rows."""
        if not cells:
            return {}
        open_columns = [column for column, choices in enumerate(available) if len(choices) >= 2]
        if not open_columns or depth == max_depth:
            return {None: 1.0}
        splits = split_probability * (1 + depth) ** -depth_penalty
        found = {None: 1 - splits}
        for column in open_columns:
            for left, rule_chance in rule_prior(available[column], is_categorical[column]).items():
                chance = splits / len(open_columns) * rule_chance
                lefts, rights = (
                    subtrees(
                        frozenset(cell for cell in cells if cell[column] in side),
                        (*available[:column], side, *available[column + 1 :]),
                        depth + 1,
                    )
                    for side in (left, available[column] - left)
                )
                _check_size(len(found) + len(lefts) * len(rights))
                for (left_tree, p), (right_tree, q) in itertools.product(lefts.items(), rights.items()):
                    found[column, left, left_tree, right_tree] = chance * p * q
        return found

    cells = frozenset(map(tuple, np.asarray(bins).tolist()))
    trees = subtrees(cells, tuple(map(frozenset, zip(*cells, strict=True))), 0)
    total = math.fsum(trees.values())
    return {tree: chance / total for tree, chance in trees.items() if chance > 0}


def partition(tree, bins):
    """The set of leaves, each as the set of its row numbers."""
    cells = np.asarray(bins).tolist()

    def leaves(node, rows):
        if node is None:
            return {rows}
        column, left, left_tree, right_tree = node
        left_rows = frozenset(row for row in rows if cells[row][column] in left)
        return leaves(left_tree, left_rows) | leaves(right_tree, rows - left_rows)

    return frozenset(leaves(tree, frozenset(range(len(cells)))))


def posterior(
    bins, is_categorical, split_probability, depth_penalty, max_depth, y, weights, n_trees, leaf_sd, sigma
):
    """The posterior of a sum of trees with offset 0 and known `sigma`. `weights` may be None."""
    y = np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    if (weights <= 0).any():
        raise ValueError("weights must be positive: remove rows of weight zero before binning")
    prior = tree_prior(bins, is_categorical, split_probability, depth_penalty, max_depth)
    _check_size(len(prior) ** n_trees)

    # The likelihood sees only how the rows are grouped, which many trees share.
    numbers = {}
    number_of = {tree: numbers.setdefault(partition(tree, bins), len(numbers)) for tree in prior}
    covariances = [leaf_sd**2 * _shares_leaf(leaves, len(y)) for leaves in numbers]
    forests = list(itertools.product(prior, repeat=n_trees))
    groupings = [tuple(sorted(number_of[tree] for tree in forest)) for forest in forests]
    # A row's likelihood to the power w is, up to a constant, that of noise with variance sigma^2 / w.
    noise = np.diag(sigma**2 / weights)
    fits = {
        grouping: _condition(sum(covariances[number] for number in grouping), noise, y)
        for grouping in dict.fromkeys(groupings)
    }

    log_priors = np.array([sum(math.log(prior[tree]) for tree in forest) for forest in forests])
    probabilities = softmax(log_priors + [fits[grouping][0] for grouping in groupings]).tolist()
    mass = Counter()
    for grouping, probability in zip(groupings, probabilities, strict=True):
        mass[grouping] += probability
    mean = sum(mass[grouping] * means for grouping, (_, means, _) in fits.items())
    variance = sum(
        mass[grouping] * (variances + (means - mean) ** 2) for grouping, (_, means, variances) in fits.items()
    )
    return Posterior(dict(zip(forests, probabilities, strict=True)), mean, variance)


def _shares_leaf(leaves, n_rows):
    membership = np.array([[row in leaf for leaf in leaves] for row in range(n_rows)], float)
    return membership @ membership.T


def _condition(covariance, noise, y):
    """For f ~ N(0, covariance): the log density of y, less a constant, and the moments of f given y."""
    total = covariance + noise
    precision = np.linalg.inv(total)
    gain = covariance @ precision
    log_density = -0.5 * (np.linalg.slogdet(total).logabsdet + y @ precision @ y)
    return log_density, gain @ y, np.diag(gain) * np.diag(noise)


def _check_size(n_states):
    if n_states > MAX_STATES:
        raise ValueError(
            f"more than {MAX_STATES:,} states: use fewer bins, columns, levels of depth or trees"
        )
