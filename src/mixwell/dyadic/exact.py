"""The exact posterior, by one pass up the tree and one pass down."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count, require_level
from mixwell.running import RandomState, spawn_generators

from . import haar
from .checks import check_size
from .quantiles import lower_quantiles
from .trees import Tree, accumulate_from_root, as_tree, level_slices
from .wavelet_model import WaveletModel


class ExactPosterior:
    """The posterior of a `DyadicCART` with no Monte Carlo error. Arrays over nodes have shape (2^depth,)."""

    def __init__(self, model: WaveletModel) -> None:
        self._model = model
        #: The probability that each node splits, given that its parent does. Entry 0, the constant, is 1.
        self.split_probabilities = np.ones_like(model.log_odds)
        self._split_log_odds = np.zeros_like(model.log_odds)
        log_total = np.zeros(1 << model.depth)
        for nodes, _, _ in reversed(list(level_slices(model.depth))):
            log_odds = self._split_log_odds[nodes] = model.log_odds[nodes] + log_total[0::2] + log_total[1::2]
            # This is logaddexp(0, log_odds), from the ufuncs that NumPy vectorises.
            tail = np.log1p(np.exp(-np.abs(log_odds)))
            log_total = np.maximum(log_odds, 0) + tail
            self.split_probabilities[nodes] = np.exp(np.minimum(log_odds, 0) - tail)
        #: The log of the sum, over all trees, of their odds against the null tree.
        self.log_normaliser = float(log_total[0])
        #: The probability that each node is internal.
        self.node_probabilities = accumulate_from_root(np.multiply, self.split_probabilities)

    @property
    def log_evidence(self) -> float:
        """The log density of the data, with the tree and its coefficients integrated out."""
        return self._model.log_likelihood() + self._model.log_prior() + self.log_normaliser

    @cached_property
    def most_probable_tree(self) -> Tree:
        """The mode; of two equally probable trees, the smaller."""
        splits = np.ones(1 << self._model.depth, bool)
        best = np.zeros(len(splits))
        for nodes, _, _ in reversed(list(level_slices(self._model.depth))):
            best = np.maximum(self._model.log_odds[nodes] + best[0::2] + best[1::2], 0)
            splits[nodes] = best > 0
        return _tree_of(accumulate_from_root(np.multiply, splits))

    def log_probability(self, tree: Iterable[int]) -> float:
        """The log posterior probability of one tree.

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        """
        nodes, log_odds = as_tree(tree, self._model.depth), self._split_log_odds
        reached = {1} | {child for node in nodes for child in (2 * node, 2 * node + 1)}
        leaves = sorted(node for node in reached - nodes if node < len(log_odds))
        # Summing each decision's log probability keeps the digits of a probability next to 1.
        return -float(np.logaddexp(0, np.concatenate([-log_odds[sorted(nodes)], log_odds[leaves]])).sum())

    def mean(self) -> NDArray[np.float64]:
        """The posterior mean of the signal, shape (n,)."""
        return haar.synthesise(self.node_probabilities * self._coefficient_means(), self._model.n)

    def band(self, level: float = 0.9) -> NDArray[np.float64]:
        """The equal-tailed credible interval of the signal at each point, shape (n, 2).

        Parameters
        ----------
        level : float, default 0.9
            The confidence or credible level.
        """
        require_level(level)
        means = self._coefficient_means() / self._coefficient_sd()
        lower = lower_quantiles(means, self.split_probabilities, (1 - level) / 2)
        upper = -lower_quantiles(-means, self.split_probabilities, (1 - level) / 2)
        cells = np.column_stack([lower, upper]) * self._coefficient_sd()
        return np.repeat(cells, self._model.n >> self._model.depth, axis=0)

    def draw_trees(self, n_draws: int, random_state: RandomState = None) -> list[Tree]:
        """Independent draws of the tree.

        Parameters
        ----------
        n_draws : int
            How many to draw.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        return [_tree_of(row) for row in self._draw_nodes(n_draws, spawn_generators(random_state, 1)[0])]

    def draw_signals(self, n_draws: int, random_state: RandomState = None) -> NDArray[np.float64]:
        """Independent draws of the signal, shape (draw, n).

        Parameters
        ----------
        n_draws : int
            How many to draw.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        require_count("n_draws", n_draws)
        check_size("the draws", n_draws * self._model.n)
        rng = spawn_generators(random_state, 1)[0]
        internal = self._draw_nodes(n_draws, rng)
        coefficients = rng.normal(self._coefficient_means(), self._coefficient_sd(), internal.shape)
        return haar.synthesise(coefficients * internal, self._model.n)

    def _draw_nodes(self, n_draws: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        require_count("n_draws", n_draws)
        check_size("the draws", n_draws << self._model.depth)
        return accumulate_from_root(
            np.multiply, rng.random((n_draws, 1 << self._model.depth)) < self.split_probabilities
        )

    def _coefficient_means(self) -> NDArray[np.float64]:
        model = self._model
        return model.scores * (model.noise_sd * model.n**0.5 / (model.n + 1))

    def _coefficient_sd(self) -> float:
        return self._model.noise_sd / (self._model.n + 1) ** 0.5


def _tree_of(internal: NDArray[np.bool_]) -> Tree:
    return frozenset(np.flatnonzero(internal)[1:].tolist())
