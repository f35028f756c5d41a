"""Expected sums along a path until it first enters a set: hitting times, probabilities and variances."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab

from mixwell.chains.elimination import green_function
from mixwell.chains.moves import Moves
from mixwell.chains.structure import Classes, can_reach
from mixwell.memory import require_memory

# The relative error that an iterative solution must be proved to be within.
CERTIFIED_ERROR = 1e-7


def hitting_times(moves: Moves, target: np.ndarray) -> np.ndarray:
    may_miss = _may_miss(moves, target, can_reach(moves, target))
    times = np.where(may_miss, np.inf, 0.0)
    on_the_way = ~may_miss & ~target
    times[on_the_way] = _sum_until_exit(moves, on_the_way, np.ones(moves.n))
    return times


def hitting_probabilities(moves: Moves, target: np.ndarray, avoiding: np.ndarray | None) -> np.ndarray:
    may_hit = can_reach(moves, target, avoiding)
    certain = ~_may_miss(moves, target, may_hit)
    probabilities = certain.astype(float)
    in_doubt = may_hit & ~certain
    probabilities[in_doubt] = np.minimum(mean_on_exit(moves, in_doubt, probabilities), 1)
    return probabilities


def absorption_probabilities(moves: Moves, classes: Classes) -> np.ndarray:
    closed, transient = classes.closed, ~classes.is_recurrent
    require_memory(
        2 * moves.n * len(closed), f"a table of {len(closed):,} classes", "use hitting_probabilities"
    )
    if len(closed) == 1:
        return np.ones((moves.n, 1))
    probabilities = np.zeros((moves.n, len(closed)))
    for column, members in enumerate(closed):
        probabilities[members, column] = 1
    if transient.any():
        green = green_function(*moves.within(np.flatnonzero(transient)))
        first_step = (moves.matrix @ probabilities)[transient]
        probabilities[transient] = np.minimum([green.apply(column) for column in first_step.T], 1).T
    return probabilities


def _may_miss(moves: Moves, target: np.ndarray, may_hit: np.ndarray) -> np.ndarray:
    return ~may_hit if may_hit.all() else can_reach(moves, ~may_hit, avoiding=target)


def mean_on_exit(moves: Moves, inside: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From each state of the mask `inside`, the mean of `values` at the first state outside it."""
    return _sum_until_exit(moves, inside, moves.as_sparse(moves.probability) @ np.where(inside, 0, values))


def asymptotic_variance(moves: Moves, stationary: np.ndarray, values: np.ndarray) -> float:
    """From the Poisson equation (I - P) g = f - pi(f), with g = 0 at the most probable state."""
    centred = values - values[stationary.argmax()]
    centred -= stationary @ centred
    others = np.arange(moves.n) != stationary.argmax()
    potential = _sum_until_exit(moves, others, centred)
    return max(float(2 * (stationary * centred)[others] @ potential - stationary @ centred**2), 0.0)


def _sum_until_exit(moves: Moves, inside: np.ndarray, reward: np.ndarray) -> np.ndarray:
    """From each state of the mask `inside`, the expected sum of `reward` before the chain leaves it."""
    if not inside.any():
        return np.zeros(0)
    within, leak = moves.within(np.flatnonzero(inside))
    if within.n > 3000 and not within.is_dense:
        solution = _by_iteration(within, leak, reward[inside])
        if solution is not None:
            return solution
    return green_function(within, leak).apply(reward[inside])


def _by_iteration(moves: Moves, leak: np.ndarray, reward: np.ndarray) -> np.ndarray | None:
    """Quick on chains that mix rapidly, which are those that elimination fills in.

    G is non-negative, so a residual of at most r leaves an error of at most r times the time to exit.
    """
    laplacian = sparse.diags_array(moves.leaving + leak, format="csr") - moves.as_sparse(moves.probability)

    def solve(right: np.ndarray) -> tuple[np.ndarray, float]:
        # A random guess, since the method breaks down on a right side with only a few non-zero entries.
        guess = np.random.default_rng(0).random(moves.n) * np.abs(right).max()
        with np.errstate(all="ignore"):
            solution = bicgstab(laplacian, right, guess, rtol=1e-14, maxiter=150)[0]
            rounding = 1e-15 * laplacian.diagonal().max() * np.abs(solution).max()
            return solution, np.abs(laplacian @ solution - right).max() + rounding

    times, residual = solve(np.ones(moves.n))
    if not residual < CERTIFIED_ERROR:
        return None
    if (reward == 1).all():
        return times
    solution, residual = solve(reward)
    size = solution if reward.min() >= 0 else np.abs(solution).max()
    return solution if (residual * times <= CERTIFIED_ERROR * size).all() else None
