"""Bayesian CART on a dyadic partition: the exact posterior, the samplers and their transition matrices."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

import numpy as np

from mixwell.running import RandomState

from .exact import ExactPosterior
from .moves import Tuning, define_moves
from .sampling import TreeSample, sample_trees
from .transitions import Transition, log_transition_matrix, transitions_from
from .trees import Tree, all_trees, as_tree
from .wavelet_model import WaveletModel

if TYPE_CHECKING:
    from mixwell.chains import MarkovChain

    from .coupling import TreeMeetings


class DyadicCART(WaveletModel):
    """The model of Kim and Rockova's theory. For measured data, `denoise` chooses everything for you.

    `y` is a step function plus independent Gaussian noise of standard deviation `noise_sd`. The steps come
    from a tree of at most `depth` levels (by default, as many as the length allows), in which each node
    splits with prior probability `n^-c` and then has a Haar coefficient drawn from `N(0, noise_sd^2)`.

    The samplers are "grow_prune", "twiggy", "informed" and "informed_twiggy". Each method that names one
    also takes `twig_decay` (2), by which the twiggy sampler divides a target's weight at each level, and
    `grow_cap` and `prune_cap` (`2^depth`), which limit the informed samplers' weights.

    Parameters
    ----------
    y : array_like of shape (n,)
        The signal. Its length must be a multiple of ``2 ** depth``, and at least twice it.
    depth : int
        The number of levels of internal nodes.
    c : float
        A node splits with prior probability ``n ** -c``.
    noise_sd : float
        The noise's standard deviation, which is not estimated.
    """

    def __repr__(self) -> str:
        return f"DyadicCART({self.n} points, depth={self.depth}, c={self.c:g}, noise_sd={self.noise_sd:g})"

    def exact(self) -> ExactPosterior:
        """The posterior itself, in time proportional to the number of nodes."""
        return ExactPosterior(self)

    def sample(
        self,
        sampler: str = "informed_twiggy",
        n_steps: int = 10_000,
        *,
        n_chains: int = 4,
        start: Iterable[int] = (),
        n_jobs: int = 1,
        random_state: RandomState = None,
        **tuning: Unpack[Tuning],
    ) -> TreeSample:
        """Run chains from the tree `start`. They are not lazy, so they mix twice as fast as `chain()`.

        Parameters
        ----------
        sampler : str, default "informed_twiggy"
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        n_steps : int, default 10000
            The number of steps.
        n_chains : int, default 4
            How many independent chains to run.
        start : iterable of int, optional
            The tree at which the chains begin.
        n_jobs : int, default 1
            Threads. The results do not depend on it.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        moves = define_moves(self, sampler, **tuning)
        return sample_trees(moves, as_tree(start, self.depth), n_steps, n_chains, n_jobs, random_state)

    def couple(
        self,
        sampler: str = "informed_twiggy",
        n_steps: int = 10_000,
        *,
        n_pairs: int = 200,
        start: Iterable[int] = (),
        lazy: bool = False,
        n_jobs: int = 1,
        random_state: RandomState = None,
        **tuning: Unpack[Tuning],
    ) -> TreeMeetings:
        """Bound the distance of `sample()` from the posterior, at any depth, by coupling it to exact draws.

        Each pair runs from `start` until it meets, or for `n_steps`. `lazy=True` is the kernel of `chain()`.

        Parameters
        ----------
        sampler : str, default "informed_twiggy"
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        n_steps : int, default 10000
            The number of steps.
        n_pairs : int, default 200
            How many independent pairs to run.
        start : iterable of int, optional
            The tree at which the chains begin.
        lazy : bool, default False
            Whether the sampler stays put half the time.
        n_jobs : int, default 1
            Threads. The results do not depend on it.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        from .coupling import Pairing, couple_trees  # SciPy's import would slow the start-up of the samplers.

        moves = define_moves(self, sampler, **tuning)
        pairing = Pairing(moves, self.exact(), as_tree(start, self.depth), bool(lazy), n_steps)
        return couple_trees(pairing, n_pairs, n_jobs, random_state)

    def chain(self, sampler: str, *, lazy: bool = True, **tuning: Unpack[Tuning]) -> MarkovChain:
        """A sampler's exact kernel, labelled by trees, to depth 4. The theorems assume it is lazy.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        lazy : bool, default True
            Whether the sampler stays put half the time.
        """
        from mixwell.chains import MarkovChain  # SciPy's import would double the start-up of the samplers.

        trees = all_trees(self.depth)
        log_matrix = log_transition_matrix(define_moves(self, sampler, **tuning), trees)
        posterior = self.exact()
        log_stationary = np.array([posterior.log_probability(tree) for tree in trees])
        chain = MarkovChain.from_log_probabilities(log_matrix, labels=trees, log_stationary=log_stationary)
        return chain.lazy() if lazy else chain

    def transitions(
        self, sampler: str, tree: Iterable[int], **tuning: Unpack[Tuning]
    ) -> dict[Tree, Transition]:
        """The trees that one step of `sample()` can reach from `tree`, with their probabilities.

        Parameters
        ----------
        sampler : str
            "grow_prune", "twiggy", "informed" or "informed_twiggy".
        tree : iterable of int
            A tree, as its internal nodes.
        """
        return transitions_from(define_moves(self, sampler, **tuning), as_tree(tree, self.depth))
