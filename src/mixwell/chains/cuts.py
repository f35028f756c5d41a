"""Conductance: the narrowest bottleneck, and what it says about the gap and the mixing time."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mixwell.chains import hitting, modes, structure
from mixwell.chains.bounds import steps_at_least
from mixwell.chains.chain import MarkovChain
from mixwell.chains.checks import check_eps
from mixwell.chains.logs import log_sum_by, log_sums_before, log_sums_from
from mixwell.chains.moves import Moves, from_logs
from mixwell.chains.spectrum import Block
from mixwell.chains.states import States
from mixwell.chains.trees import subtrees
from mixwell.memory import TooLargeError

# Every subset is tried up to this many states: two million cuts.
MAX_EXHAUSTIVE = 22


@dataclass(frozen=True)
class Conductance:
    """The probability of leaving `bottleneck` in one step, starting from the stationary law within it."""

    value: float
    is_exact: bool  # if not, the true conductance may be smaller
    mass: float  # of the bottleneck, at most 1/2
    gap_lower_bound: float | None  # Cheeger's value^2 / 2, which needs the exact conductance
    gap_upper_bound: float | None  # 2 value, which needs a reversible chain
    bottleneck: list[Any] = field(repr=False)

    def mixing_lower_bound(self, eps: float = 0.25) -> int | float:
        """(1 - mass - eps) / value. It holds for any cut of any chain.

        Parameters
        ----------
        eps : float, default 0.25
            The total-variation distance that counts as mixed.
        """
        check_eps(eps)
        shortfall = max(1 - self.mass - eps, 0)
        return steps_at_least(shortfall / max(self.value, 1e-308))


def conductance(chain: MarkovChain, subset: Any = None) -> Conductance:
    """The least flow out of a set of mass at most 1/2, relative to that mass; or that of a given `subset`.

    It is exact for up to 22 states, and for any chain whose moves form a tree, such as a birth-death chain.
    Otherwise it is the best cut along the second eigenfunction, which is an upper bound.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    subset : set of states, optional
        A cut to evaluate, in place of the search.
    """
    chain._require_cuts("conductance")
    block, log_law = _reversibilised(chain._recurrent), chain.log_stationary()
    moves = block.moves
    log_flow = log_law[moves.source] + moves.log_probability
    is_tree = len(log_flow) == 2 * (moves.n - 1)
    if subset is not None:
        inside = chain._states.mask(subset)
        if inside.all():
            raise ValueError("the subset holds every state; leave some out")
    elif is_tree:
        inside = _best_branch(moves, log_flow, log_law)
    elif moves.n <= MAX_EXHAUSTIVE:
        inside = _best_subset(moves, log_flow, log_law)
    else:
        inside = _best_prefix(_sweep_order(block), moves, log_flow, log_law)

    log_mass, log_rest = np.logaddexp.reduce(log_law[inside]), np.logaddexp.reduce(log_law[~inside])
    if log_mass > log_rest + 1e-12:
        inside, log_mass = ~inside, log_rest
    value = math.exp(np.logaddexp.reduce(log_flow[inside[moves.source] & ~inside[moves.target]]) - log_mass)
    is_exact = subset is None and (is_tree or moves.n <= MAX_EXHAUSTIVE)
    return Conductance(
        value,
        is_exact,
        mass=math.exp(log_mass),
        gap_lower_bound=value**2 / 2 if is_exact else None,
        gap_upper_bound=2 * value if chain.is_reversible() else None,
        bottleneck=chain._states.named(np.flatnonzero(inside)),
    )


def _reversibilised(block: Block) -> Block:
    """The average of a chain and its time reversal, which has the same flow across every cut."""
    if block.is_reversible:
        return block
    moves, log_law = block.moves, block.log_stationary
    ends = np.stack([moves.source, moves.target]).astype(np.int64)
    pairs, pair_of = np.unique((ends * moves.n + ends[::-1]).ravel(), return_inverse=True)
    source, target = np.divmod(pairs, moves.n)
    log_flow = log_sum_by(pair_of, np.tile(log_law[moves.source] + moves.log_probability, 2), len(pairs))
    averaged = from_logs(source, target, log_flow - math.log(2) - log_law[source], States(moves.n, None))
    return Block(averaged, block.leak, True, log_law, True)


def _best_branch(moves: Moves, log_flow: np.ndarray, log_law: np.ndarray) -> np.ndarray:
    """Both sides of some best cut are connected, so in a tree it crosses a single move."""
    parent = structure.spanning_tree(moves)
    tree = subtrees(parent, 0, log_law)
    log_across = log_flow[moves.find(np.arange(1, moves.n), parent[1:])]
    best = 1 + int(np.argmin(log_across - np.minimum(tree.log_inside, tree.log_outside)[1:]))
    return np.isin(np.arange(moves.n), tree.members(best))


def _log_subset_sums(log_values: np.ndarray) -> np.ndarray:
    """Entry s sums the values at the bits set in s, so reversing the result sums the complements."""
    sums = np.array([-np.inf])
    for value in log_values:
        sums = np.append(sums, np.logaddexp(sums, value))
    return sums


def _best_subset(moves: Moves, log_flow: np.ndarray, log_law: np.ndarray) -> np.ndarray:
    between = np.full((moves.n, moves.n), -np.inf)
    between[moves.source, moves.target] = log_flow
    # Add the states one by one, each outside the set and then inside it. The last can stay outside.
    log_across = np.array([-np.inf])
    for state in range(moves.n):
        to_set = _log_subset_sums(between[state, :state])
        sides = [to_set, to_set[::-1]] if state < moves.n - 1 else [to_set]
        log_across = np.concatenate([np.logaddexp(log_across, side) for side in sides])
    log_mass = _log_subset_sums(log_law[:-1])
    log_smaller = np.minimum(log_mass, np.logaddexp(log_mass[::-1], log_law[-1]))
    best = 1 + np.argmin(log_across[1:] - log_smaller[1:])
    return (best >> np.arange(moves.n)) & 1 == 1


def _sweep_order(block: Block) -> np.ndarray:
    """The states in the order of the second eigenfunction, whose values may span more than doubles do."""
    vector = modes.slowest_modes(block, 2, tolerance=1e-4)[1][:, 1]
    with np.errstate(divide="ignore"):
        log_size = np.log(np.abs(vector)) - block.log_stationary / 2
    key = np.sign(vector) * np.logaddexp(0, log_size)
    # At an improbable state the value may be only rounding. It follows the states that it leads to.
    is_noise = (np.abs(vector) < 1e-10) & (block.root < 1e-10)
    with suppress(TooLargeError):
        key[is_noise] = hitting.mean_on_exit(block.moves, is_noise, key)
    return np.argsort(key, kind="stable")


def _best_prefix(order: np.ndarray, moves: Moves, log_flow: np.ndarray, log_law: np.ndarray) -> np.ndarray:
    rank = np.argsort(order)
    low, high = rank[moves.source], rank[moves.target]
    log_across = _log_flow_past(low[low < high], high[low < high], log_flow[low < high], moves.n)
    log_smaller = np.minimum(log_sums_before(log_law[order]), log_sums_from(log_law[order]))[1:-1]
    return rank <= np.argmin(log_across - log_smaller)


def _log_flow_past(low: np.ndarray, high: np.ndarray, log_flow: np.ndarray, n: int) -> np.ndarray:
    """For each k below n - 1, the sum of the flows with low <= k < high.

    A running total would subtract large flows to leave tiny ones. Instead each range is split at its
    roundest binary point, into a suffix of one aligned block and a prefix of the next.
    """
    n_levels = (n - 1).bit_length()
    level_of = np.frexp(low ^ high)[1] - 1
    total = np.full(2**n_levels, -np.inf)
    for level in range(n_levels):
        here = level_of == level
        starting = log_sum_by(low[here], log_flow[here], len(total)).reshape(-1, 2**level)
        ending = log_sum_by(high[here], log_flow[here], len(total)).reshape(-1, 2**level)
        covered = np.logaddexp.accumulate(starting, axis=1)
        still_open = np.logaddexp.accumulate(ending[:, :0:-1], axis=1)[:, ::-1]
        covered[:, :-1] = np.logaddexp(covered[:, :-1], still_open)
        total = np.logaddexp(total, covered.ravel())
    return total[: n - 1]
