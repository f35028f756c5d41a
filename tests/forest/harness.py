"""Run the engine on a small problem, and compare what it visits with the enumerator's exact answer."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from mixwell.columns import Columns
from mixwell.families import Data, Model
from mixwell.families.base import PredictorPrior
from mixwell.families.external import External
from mixwell.families.normal import Normal
from mixwell.fitting.chain import Chain
from mixwell.fitting.specification import Specification
from mixwell.forest.binning import Binning
from mixwell.forest.draws import RULES
from mixwell.forest.moves import make_schedule
from mixwell.forest.scales import ScalePrior
from mixwell.terms import Role
from mixwell.terms.forest import ForestTerm
from mixwell.terms.rows import Block, Rows

from . import enumerator

NORMAL, NO_LIKELIHOOD, PLAIN = Normal(0.0, 1.0), External(0.0, 1.0), Role(1.0)
N_BATCHES = 40
FALSE_ALARM = 1e-4  # per comparison of a whole distribution


@dataclass
class Case:
    columns: list  # the bins of each column
    is_categorical: list
    y: list
    weights: list | None = None
    n_trees: int = 1
    max_depth: int = 3
    split_probability: float = 0.8
    depth_penalty: float = 0.3
    leaf_sd: float = 0.7
    sigma: float = 0.8

    @cached_property
    def bins(self):
        return np.array(self.columns).T

    @cached_property
    def shape(self):
        return self.split_probability, self.depth_penalty, self.max_depth

    @cached_property
    def prior(self):
        return enumerator.tree_prior(self.bins, self.is_categorical, *self.shape)

    @cached_property
    def posterior(self):
        model = self.y, self.weights, self.n_trees, self.leaf_sd, self.sigma
        return enumerator.posterior(self.bins, self.is_categorical, *self.shape, *model)

    @cached_property
    def data(self):
        X = np.where(self.bins == 0, np.nan, self.bins)
        cuts = [np.arange(1.5, most) for most in self.bins.max(axis=0)]
        binning = Binning.from_cuts(cuts, self.is_categorical, (self.bins == 0).any(axis=0))
        weights = None if self.weights is None else np.array(self.weights, float)
        return Data(Rows(X), np.array(self.y), weights, binning, Columns.learn(X))

    @property
    def term(self):
        return ForestTerm(self.n_trees, self.shape, ScalePrior(self.leaf_sd, math.inf))

    def specification(self, family=NORMAL, terms=None, role=PLAIN, noise=None, **values):
        prior = PredictorPrior(role, terms or (self.term,))
        noise = noise or ScalePrior(self.sigma, math.inf)
        return Specification.of(
            Model(family, self.data.values(self.data.y, **values), (prior,), noise), self.data
        )

    def fits(self, draws):
        """Of the first predictor, shape (draw, row)."""
        block = Block.of(self.data.rows.X, self.data.binning)
        return sum(term.at(block) for (number, _), term in draws.terms.items() if number == 0)


def sample(specification, frequencies, n_draws=24_000, thin=4, moves_per_tree=8, tamper=None, seed=0):
    schedule = make_schedule(specification.training.table, frequencies, moves_per_tree)
    if tamper:
        schedule = tamper(schedule)
    chain = Chain.start(specification, schedule, 200, thin, np.random.default_rng(seed))
    return chain, chain.advance(200 + n_draws * thin)


def visited_forests(case, draws, kind="forest"):
    """Each draw, in the enumerator's notation."""
    forests = draws.terms[0, kind].forests
    ends = forests.tree_ends.tolist()
    is_split, subsets = forests.trees.is_split.tolist(), forests.trees.subsets.tolist()
    rules, decoded, trees = forests.trees.rules.tolist(), {}, []
    for start, end in zip([[0] * 4, *ends], ends, strict=False):
        key = tuple(is_split[start[0] : end[0]]), tuple(rules[start[RULES] : end[RULES]])
        key += (tuple(subsets[start[3] : end[3]]),)
        if key not in decoded:
            decoded[key] = _decode(*key, forests.columns, case.bins)
        trees.append(decoded[key])
    return list(zip(*[iter(trees)] * case.n_trees, strict=True))


def _decode(is_split, rules, subsets, columns, bins):
    words, goes_left = iter(subsets), []
    for column, cut, missing_left, _ in rules:
        if n_words := columns["n_subset_words"][column]:
            bits = sum(next(words) << 64 * word for word in range(n_words))
            goes_left.append({level for level in range(64 * n_words) if bits >> level & 1})
        else:
            goes_left.append(set(range(0 if missing_left else 1, cut + 1)))

    def subtree(node, available):
        if not is_split[node]:
            return None
        split = sum(is_split[:node])
        column = rules[split][0]
        left = available[column] & goes_left[split]
        sides = ({**available, column: side} for side in (left, available[column] - left))
        return column, left, *(subtree(2 * split + 1 + i, side) for i, side in enumerate(sides))

    return subtree(0, {column: frozenset(values.tolist()) for column, values in enumerate(bins.T)})


def excess_error(series, expected):
    """The largest error of any column's mean, as a multiple of what Monte Carlo error allows. Pass is <= 1."""
    batches = np.mean(np.split(np.asarray(series, float), N_BATCHES), axis=1)
    errors = np.abs(batches.mean(axis=0) - expected)
    allowed = stats.t.isf(FALSE_ALARM / 2 / errors.size, N_BATCHES - 1) * stats.sem(batches, axis=0)
    return np.max(errors / (allowed + 1e-6))


def frequency_error(visited, probabilities):
    """`excess_error` of the visit frequencies, with rare states pooled, and of the trees' sizes."""
    assert set(visited) <= set(probabilities), "the chain visited a state of probability zero"
    sizes = {state: str(state).count("None") for state in probabilities}
    pools, pool, mass = {}, 0, 0.0
    for state in sorted(probabilities, key=lambda state: (sizes[state], probabilities[state])):
        pools[state], mass = pool, mass + probabilities[state]
        if mass > 0.01:
            pool, mass = pool + 1, 0.0
    pools = {state: min(number, pool - 1) for state, number in pools.items()}
    exact = Counter()
    for state, probability in probabilities.items():
        exact[pools[state]] += probability
    in_pool = np.array([pools[state] for state in visited])[:, None] == np.arange(pool)
    mean_size = sum(sizes[state] * probability for state, probability in probabilities.items())
    series = np.column_stack([in_pool, [sizes[state] for state in visited]])
    return excess_error(series, [*(exact[number] for number in range(pool)), mean_size])
