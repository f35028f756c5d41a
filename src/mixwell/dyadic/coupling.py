"""Couple a tree sampler to a partner that starts from an exact posterior draw, and so stays exact.

The probability that they have not met bounds the sampler's distance from the posterior. Unlike a comparison
between chains, this sees a mode that the sampler never finds, because the partner starts there.

A move is named by one node: the bottom of the twig to grow, or the top of the twig to prune. The two
chains toss one coin, and name the same node as often as their proposals allow.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count
from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.randomness import coin
from mixwell.running import RandomState
from mixwell.samplers.couplings.meetings import LEVEL, MIXED_DISTANCE, Meetings, check_level
from mixwell.samplers.couplings.pairs import run_pairs

from .exact import ExactPosterior
from .metropolis import log_proposal, make_move, propose, top_of_growth
from .moves import Moves, grow_weight, twig_log_odds
from .state import TreeState, start_at, toggle
from .trees import Tree

# Steps between returns to Python, where Ctrl-C is noticed.
_ROUND = 2**17


@dataclass(frozen=True, eq=False)
class TreeMeetings(Meetings):
    """The meeting times, and where the pairs that had not met still differed."""

    #: How much more often each node was internal in the sampler than in its partner, after `n_steps`.
    node_gaps: NDArray[np.float64] = field(repr=False)

    @property
    def worst_node(self) -> int:
        """The deepest of the nodes with the widest discrepancy, or 0 if there is none."""
        widths = np.abs(self.node_gaps)
        return int(np.flatnonzero(widths == widths.max())[-1]) if widths.any() else 0

    def tv_lower_bound(self, level: float = LEVEL) -> float:
        """A confidence limit below total variation, at `n_steps` and so at every earlier step.

        A failure to meet proves nothing by itself, but a discrepancy at one node does. The margin is Hoeffding's,
        for all nodes at once.

        Parameters
        ----------
        level : float, optional
            The confidence or credible level.
        """
        check_level(level)
        margin = math.sqrt(2 * math.log(2 * len(self.node_gaps) / (1 - level)) / len(self.times))
        return max(float(np.abs(self.node_gaps).max()) - margin, 0.0)

    @property
    def verdict(self) -> str:
        if self.tv_lower_bound() <= MIXED_DISTANCE:
            return super().verdict
        gap = self.node_gaps[self.worst_node]
        return (
            f"Not mixed: {self._unmet}. The sampler's probability of splitting node {self.worst_node} is "
            f"{abs(gap):.2f} too {'high' if gap > 0 else 'low'}, so with {LEVEL:.0%} confidence total variation is "
            f"at least {math.floor(100 * self.tv_lower_bound()) / 100}. Allow more steps, or change the sampler."
        )


class Pairing(NamedTuple):
    moves: Moves
    posterior: ExactPosterior
    start: Tree
    lazy: bool
    n_steps: int


def couple_trees(pairing: Pairing, n_pairs: int, n_jobs: int, random_state: RandomState) -> TreeMeetings:
    require_count("n_steps", pairing.n_steps)
    outcomes = run_pairs(partial(_run_pair, pairing), n_pairs, n_jobs, random_state)
    gaps = np.zeros(len(pairing.moves.log_odds))
    for _, surplus, missing in outcomes:
        gaps[surplus] += 1
        gaps[missing] -= 1
    return TreeMeetings(np.array([time for time, _, _ in outcomes], float), pairing.n_steps, gaps / n_pairs)


def _run_pair(pairing: Pairing, rng: np.random.Generator) -> tuple[float, list[int], list[int]]:
    """The meeting time, and the nodes that in the end only the sampler has, and only its partner."""
    moves, posterior, start, lazy, n_steps = pairing
    (drawn,) = posterior.draw_trees(1, rng)
    chain, partner = start_at(moves, start), start_at(moves, drawn)
    time, n_different = 0, len(start ^ drawn)
    while n_different and time < n_steps:
        n_taken, n_different = walk_pair(
            moves, chain, partner, n_different, lazy, min(n_steps - time, _ROUND), rng
        )
        time += n_taken
    if n_different == 0:
        return time, [], []
    surplus, missing = chain.internal > partner.internal, chain.internal < partner.internal
    return math.inf, np.flatnonzero(surplus).tolist(), np.flatnonzero(missing).tolist()


@entry_point
def walk_pair(
    moves: Moves,
    x: TreeState,
    y: TreeState,
    n_different: int,
    lazy: bool,
    n_steps: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Advance two different trees until they meet. Return the steps taken, and in how many nodes they differ.

    A proposal is a point drawn uniformly under the graph of its probabilities: a twig, and a height up to
    that twig's probability. It is accepted if it is low enough. `y` takes the point of `x` if that lies under
    its own graph too. Otherwise it draws, for the same side of the coin, a point that `x` could not have.
    """
    for t in range(n_steps):
        if lazy and coin(rng):
            continue
        grows, node, log_height = _draw_point(moves, x, rng)
        other_node, other_height = node, log_height
        if log_height >= _log_proposal(moves, y, grows, node):
            while True:
                other_grows, other_node, other_height = _draw_point(moves, y, rng)
                if other_grows == grows and other_height >= _log_proposal(moves, x, grows, other_node):
                    break
        n_different += _try_point(moves, x, y, grows, node, log_height)
        n_different += _try_point(moves, y, x, grows, other_node, other_height)
        if n_different == 0:
            return t + 1, 0
    return n_steps, n_different


@kernel
def _draw_point(moves: Moves, state: TreeState, rng: np.random.Generator) -> tuple[bool, int, float]:
    """Whether the coin says grow, the node named, and the log height. Node 0 means that there is no such move."""
    top, bottom = propose(moves, state, rng)
    if top == 0:
        return state.internal[1], 0, 0.0
    grows = not state.internal[top]
    node = bottom if grows else top
    return grows, node, _log_proposal(moves, state, grows, node) + math.log(rng.random())


@inlined
def _twig(state: TreeState, grows: bool, node: int) -> tuple[int, int]:
    return (top_of_growth(state, node), node) if grows else (node, state.tips[node])


@kernel
def _log_proposal(moves: Moves, state: TreeState, grows: bool, node: int) -> float:
    """The log probability that `propose` names this node. Two different trees never both lack a move."""
    if node == 0 or state.internal[node] == grows:
        return -math.inf
    top, bottom = _twig(state, grows, node)
    if bottom == 0 or (bottom != top and not moves.twigs):
        return -math.inf
    if grows and moves.informed:  # `log_proposal` ignores the floor on the weights, which `propose` obeys
        return math.log(grow_weight(moves, twig_log_odds(moves, top, bottom))) - math.log(
            2 * state.grow_sums[1]
        )
    return log_proposal(moves, state, top, bottom)


@kernel
def _try_point(
    moves: Moves, state: TreeState, other: TreeState, grows: bool, node: int, log_height: float
) -> int:
    """Accept or reject. Return the change in the number of nodes in which the two trees differ."""
    if node == 0:
        return 0
    log_uniform = log_height - _log_proposal(moves, state, grows, node)
    top, bottom = _twig(state, grows, node)
    log_forward, log_backward = make_move(moves, state, top, bottom)
    if not log_uniform < log_backward - log_forward:
        toggle(moves, state, top, bottom)
        return 0
    change = 0
    while bottom >= top:
        change += -1 if state.internal[bottom] == other.internal[bottom] else 1
        bottom //= 2
    return change
