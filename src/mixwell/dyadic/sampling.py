"""Simulated chains. A run stores each step's twig, from which every tree it visited can be recovered."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count
from mixwell.compiling import entry_point
from mixwell.running import RandomState, run_chains, spawn_generators

from .checks import check_size
from .metropolis import step
from .moves import Moves
from .state import TreeState, start_at
from .trees import Tree, accumulate_from_root, as_tree, indicator, subtree_sums

_Chain = tuple[TreeState, np.random.Generator]
_Steps = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class TreeSample:
    """The path of each chain. Arrays have shape (chain, step), and column 0 follows the first step."""

    depth: int
    start: Tree
    #: The log posterior odds of the current tree against the null tree.
    log_odds: NDArray[np.float64] = field(repr=False)
    #: The tree gained the path from the root to `_gained`, less that to `_lost`. Both are 0 if it stayed.
    _gained: NDArray[np.int32] = field(repr=False)
    _lost: NDArray[np.int32] = field(repr=False)

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of internal nodes."""
        return self._totals(np.ones(1 << self.depth, np.int64))

    @property
    def acceptance_rate(self) -> float:
        """The share of steps that changed the tree."""
        return float(np.mean(self._gained != self._lost))

    def distances(self, tree: Iterable[int]) -> NDArray[np.int64]:
        """The number of nodes in which the current tree differs from `tree`.

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        """
        target = as_tree(tree, self.depth)
        return len(target) + self._totals(1 - 2 * indicator(target, self.depth))

    def hitting_times(self, tree: Iterable[int]) -> NDArray[np.float64]:
        """The steps each chain took to reach `tree`, or infinity if it never did. Shape (chain,).

        Parameters
        ----------
        tree : iterable of int
            A tree, as its internal nodes.
        """
        target = as_tree(tree, self.depth)
        if target == self.start:
            return np.zeros(len(self.log_odds))
        there = self.distances(target) == 0
        return np.where(there.any(axis=1), there.argmax(axis=1) + 1, np.inf)

    def node_probabilities(self, n_warmup: int = 0, n_steps: int | None = None) -> NDArray[np.float64]:
        """How often each node was internal over steps `n_warmup + 1` to `n_steps`, pooled over chains.

        The shape is (2^depth,), and entry 0 is 1, as in the exact posterior.

        Parameters
        ----------
        n_warmup : int, default 0
            The steps that are left out.
        n_steps : int, optional
            The number of steps.
        """
        n_steps = self._checked_step(n_steps)
        require_count("n_warmup", n_warmup, least=0)
        if n_warmup >= n_steps:
            raise ValueError(f"a warm-up of {n_warmup} leaves none of the {n_steps} steps; shorten it")
        n_kept = n_steps - n_warmup
        steps_in_force = np.minimum(np.arange(n_steps, 0, -1), n_kept)
        chains = range(len(self.log_odds))
        shares = (
            np.mean([self._weighted_nodes(chain, steps_in_force, n_kept) for chain in chains], 0) / n_kept
        )
        shares[0] = 1.0
        return shares

    def tree(self, n_steps: int | None = None, chain: int = 0) -> Tree:
        """One chain's tree after `n_steps` steps, by default at the end.

        Parameters
        ----------
        n_steps : int, optional
            The number of steps.
        chain : int, default 0
            The chain's number, from 0.
        """
        require_count("chain", chain, least=0)
        if chain >= len(self.log_odds):
            raise ValueError(f"there is no chain {chain}: the last is {len(self.log_odds) - 1}")
        member = self._weighted_nodes(chain, np.ones(self._checked_step(n_steps)), 1)
        return frozenset((np.flatnonzero(member[1:]) + 1).tolist())

    def _totals(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """The sum of the nodes' `values` over the current tree."""
        paths = accumulate_from_root(np.add, values)
        paths[0] = 0
        return values[list(self.start)].sum() + np.cumsum(paths[self._gained] - paths[self._lost], axis=1)

    def _weighted_nodes(self, chain: int, step_weights: NDArray, start_weight: int) -> NDArray[np.float64]:
        """The weighted sum of the starting tree's nodes and of the changes made by the first steps."""
        gained, lost = (
            np.bincount(ends[chain, : len(step_weights)], step_weights, 1 << self.depth)
            for ends in (self._gained, self._lost)
        )
        return subtree_sums(gained - lost) + start_weight * indicator(self.start, self.depth)

    def _checked_step(self, n_steps: int | None) -> int:
        n_run = self.log_odds.shape[1]
        if n_steps is None:
            return n_run
        require_count("n_steps", n_steps, least=0)
        if n_steps > n_run:
            raise ValueError(f"the chains ran for {n_run} steps, not {n_steps}")
        return n_steps


def sample_trees(
    moves: Moves, start: Tree, n_steps: int, n_chains: int, n_jobs: int, random_state: RandomState
) -> TreeSample:
    require_count("n_steps", n_steps)
    require_count("n_chains", n_chains)
    check_size("the chains' paths", n_steps * n_chains)
    check_size("the chains' trees", 4 * len(moves.leaf_weights) * n_chains)
    chains = [(start_at(moves, start), rng) for rng in spawn_generators(random_state, n_chains)]
    run = run_chains(advance, moves, chains, n_steps, n_jobs=n_jobs, progress="Sampling trees")
    rounds = [steps for chain in run.draws for steps in chain]
    gained, lost, log_odds = (
        np.concatenate(parts).reshape(n_chains, -1) for parts in zip(*rounds, strict=True)
    )
    return TreeSample(len(moves.level_weights), start, log_odds, gained, lost)


def advance(moves: Moves, chain: _Chain, n_steps: int) -> tuple[_Chain, _Steps]:
    state, rng = chain
    gained, lost, log_odds = np.empty(n_steps, np.int32), np.empty(n_steps, np.int32), np.empty(n_steps)
    _record_steps(moves, state, rng, gained, lost, log_odds)
    return chain, (gained, lost, log_odds)


@entry_point
def _record_steps(
    moves: Moves,
    state: TreeState,
    rng: np.random.Generator,
    gained: NDArray[np.int32],
    lost: NDArray[np.int32],
    log_odds: NDArray[np.float64],
) -> None:
    for t in range(len(log_odds)):
        top, bottom = step(moves, state, rng)
        gained[t], lost[t] = (bottom, top // 2) if state.internal[top] else (top // 2, bottom)
        log_odds[t] = state.log_odds[1]
