"""The proofs' constructions, which need the true signal: canonical paths and drift functions."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Unpack

from mixwell import chains
from mixwell.checks import require_positive

from .cart import DyadicCART
from .moves import Tuning, uses_twigs
from .trees import Tree, as_nodes, as_tree, is_connected, smallest_tree


class KnownSignal:
    """A model, together with the `nodes` at which the signal behind its data has non-zero coefficients.

    Parameters
    ----------
    cart : DyadicCART
        The model.
    nodes : iterable of int
        Node numbers: the root is 1, and the children of j are 2j and 2j + 1.
    """

    def __init__(self, cart: DyadicCART, nodes: Iterable[int]) -> None:
        self.cart = cart
        self.nodes = as_nodes(nodes, cart.depth)
        self.true_tree = smallest_tree(self.nodes)
        self.is_connected = is_connected(self.nodes)

    def overfits(self, tree: Iterable[int]) -> bool:
        """Whether a tree contains the true tree, or is it.

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        """
        return self.true_tree <= as_tree(tree, self.cart.depth)

    def next_tree(self, sampler: str, tree: Iterable[int]) -> Tree:
        """One of the sampler's moves towards the true tree, which maps to itself.

        An underfitted tree gains the first missing node, or with twigs the first missing signal. An
        overfitted tree loses its last superfluous node.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        tree : iterable of int
            A tree, as its internal nodes.
        """
        nodes = as_tree(tree, self.cart.depth)
        if missing := (self.nodes if uses_twigs(sampler) else self.true_tree) - nodes:
            return nodes | smallest_tree([min(missing)])
        return nodes - {max(nodes - self.true_tree, default=0)}

    def canonical_path(self, sampler: str, start: Iterable[int], end: Iterable[int]) -> list[Tree]:
        """The trees from `start` to `end`, turning where their routes to the true tree first meet.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        start : iterable of int
            The first tree.
        end : iterable of int
            The last tree.
        """
        outward, inward = self._route(sampler, start), self._route(sampler, end)
        n_shared = len(set(outward) & set(inward))
        return outward[: len(outward) - n_shared + 1] + inward[: len(inward) - n_shared][::-1]

    def congestion(self, sampler: str, **tuning: Unpack[Tuning]) -> chains.Congestion:
        """The load that the canonical paths put on the lazy kernel, and the bound on its gap that follows.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        """
        return chains.tree_congestion(self.cart.chain(sampler, **tuning), partial(self.next_tree, sampler))

    def log_v1(self, tree: Iterable[int], max_coefficient: float) -> float:
        """The log of V1, which falls as the fit improves. `max_coefficient` is in units of the noise.

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        max_coefficient : float
            The largest Haar coefficient, in units of the noise.
        """
        require_positive("max_coefficient", max_coefficient)
        return 2 * self.cart.residual_sum_of_squares(tree) / (max_coefficient * self.cart.n) ** 2

    def log_v2(self, tree: Iterable[int]) -> float:
        """The log of V2, which counts superfluous nodes, and is at its largest on underfitted trees.

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        """
        nodes, n_columns = as_tree(tree, self.cart.depth), 1 << self.cart.depth
        return ((len(nodes) if self.overfits(nodes) else n_columns) - len(self.true_tree)) / n_columns

    def two_drift(self, sampler: str, max_coefficient: float, **tuning: Unpack[Tuning]) -> chains.TwoDrift:
        """Check that V1 leads the lazy kernel to the overfitted trees, and V2 on to the true tree.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        max_coefficient : float
            The largest Haar coefficient, in units of the noise.
        """
        chain = self.cart.chain(sampler, **tuning)
        log_v1 = partial(self.log_v1, max_coefficient=max_coefficient)
        overfitted = [tree for tree in chain.labels if self.overfits(tree)]
        return chains.two_drift(
            chain, log_v1, self.log_v2, overfitted, self.true_tree, K=math.e, M=2 * math.e
        )

    def _route(self, sampler: str, tree: Iterable[int]) -> list[Tree]:
        route = [as_tree(tree, self.cart.depth)]
        while (following := self.next_tree(sampler, route[-1])) != route[-1]:
            route.append(following)
        return route
