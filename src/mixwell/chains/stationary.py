"""The stationary law of an irreducible kernel, as logarithms, with a small relative error in every state."""

from contextlib import suppress

import numpy as np

from mixwell.chains import structure
from mixwell.chains.elimination import green_function
from mixwell.chains.limits import CALL_OVERHEAD, MAX_WORK
from mixwell.chains.logs import log_sum_by, normalised
from mixwell.chains.moves import Moves
from mixwell.memory import TooLargeError, require_memory

# While times and probabilities stay within this factor of 1, no flow that matters has underflowed.
SAFE_RANGE = 1e140


def log_stationary(moves: Moves) -> tuple[np.ndarray, bool]:
    """The law, and whether the kernel is reversible."""
    if moves.n == 1:
        return np.zeros(1), True
    if moves.reverse is not None:
        log_weights = _from_detailed_balance(moves)
        if in_detailed_balance(moves, log_weights, tolerance=1e-12):
            return normalised(log_weights), True
    return normalised(_without_detailed_balance(moves)), False


def _from_detailed_balance(moves: Moves) -> np.ndarray:
    assert moves.reverse is not None
    parent = structure.spanning_tree(moves)
    down = moves.find(parent[1:], np.arange(1, moves.n))
    log_ratios = moves.log_probability[down] - moves.log_probability[moves.reverse[down]]
    return structure.sums_from_root(parent, np.append(0.0, log_ratios))


def in_detailed_balance(moves: Moves, log_weights: np.ndarray, tolerance: float) -> bool:
    if moves.reverse is None:
        return False
    log_flow = log_weights[moves.source] + moves.log_probability
    return _agree(log_flow, log_flow[moves.reverse], tolerance)


def _agree(log_left: np.ndarray, log_right: np.ndarray, tolerance: float) -> bool:
    """Equality, allowing for the rounding of the largest logarithm involved."""
    rounding = 1e-14 * np.abs(log_left).max(initial=0)
    return bool(np.abs(log_left - log_right).max(initial=0) <= tolerance + rounding)


def in_global_balance(moves: Moves, log_weights: np.ndarray, tolerance: float) -> bool:
    log_flow = log_weights[moves.source] + moves.log_probability
    inflow, outflow = (log_sum_by(ends, log_flow, moves.n) for ends in (moves.target, moves.source))
    return _agree(inflow, outflow, tolerance)


def _without_detailed_balance(moves: Moves) -> np.ndarray:
    if moves.n > 1000 and (law := _by_iteration(moves, max_steps=60 if moves.is_dense else 1000)) is not None:
        return np.log(law)
    with suppress(TooLargeError):
        if (law := _by_elimination(moves)) is not None:
            return np.log(law)
    max_steps = int(MAX_WORK / (len(moves.target) + CALL_OVERHEAD))
    if not moves.is_dense and moves.n > 1000 and (law := _by_iteration(moves, max_steps)) is not None:
        return np.log(law)
    return _by_elimination_in_logs(moves)


def _by_iteration(moves: Moves, max_steps: int) -> np.ndarray | None:
    """Run two random laws until they agree. One law that has stopped changing might only be trapped."""
    if moves.leaving.min() < 1 / SAFE_RANGE:
        return None
    # Holding is replaced by a fixed share, which removes both sticky states and periods.
    jumps = moves.as_sparse(moves.probability * (0.9 / moves.leaving)[moves.source]).T
    laws = np.random.default_rng(0).exponential(size=(moves.n, 2))
    batch, disagreement = 10, np.inf
    for steps_left in range(max_steps, 0, -batch):
        for _ in range(batch):
            laws = jumps @ laws + 0.1 * laws
        if laws.min() < 1 / SAFE_RANGE:
            return None
        ratio = laws[:, 0] / laws[:, 1]
        previous, disagreement = disagreement, ratio.max() / ratio.min() - 1
        if disagreement < 1e-13:
            return laws[:, 0] / moves.leaving
        # Give up once the present pace would not do, but not during the first, uneven, steps.
        projected = disagreement * min(disagreement / previous, 1) ** (steps_left / batch)
        if projected > 1e-13 and steps_left < max_steps - 100:
            return None
    return None


def _by_elimination(moves: Moves) -> np.ndarray | None:
    """Count the visits to each state between two visits to state 0."""
    green = green_function(*moves.within(np.arange(1, moves.n)))
    first_step = moves.matrix[[0]].toarray()[0, 1:]
    visits = np.append(1.0, green.transposed().apply(first_step))
    longest = green.apply(np.ones(moves.n - 1)).max()
    return visits if longest < SAFE_RANGE and visits.min() > 1 / SAFE_RANGE else None


def _by_elimination_in_logs(moves: Moves) -> np.ndarray:
    """Remove one state at a time. This is slower, but nothing can underflow."""
    require_memory(
        2 * moves.n**2,
        f"the stationary law of {moves.n:,} states that are neither reversible nor quick to mix",
        "if you know it, pass it to MarkovChain.from_log_probabilities",
    )
    log_matrix = np.full((moves.n, moves.n), -np.inf)
    log_matrix[moves.source, moves.target] = moves.log_probability
    for last in range(moves.n - 1, 0, -1):
        into, out_of = log_matrix[:last, last], log_matrix[last, :last]
        into -= np.logaddexp.reduce(out_of)
        rows, columns = np.flatnonzero(into > -np.inf), np.flatnonzero(out_of > -np.inf)
        block = np.ix_(rows, columns)
        log_matrix[block] = np.logaddexp(log_matrix[block], into[rows, None] + out_of[columns])
    log_weights = np.zeros(moves.n)
    for state in range(1, moves.n):
        log_weights[state] = np.logaddexp.reduce(log_weights[:state] + log_matrix[:state, state])
    return log_weights
