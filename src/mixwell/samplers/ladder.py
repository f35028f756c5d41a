"""The temperatures of parallel tempering: swaps, round trips, spacing and the normalising constant.

Rung k holds the law reference * (density / reference)^betas[k]. Nothing here knows what a state is, so any
inner loop can use it, compiled or not:

    ladder = new_ladder(np.linspace(0, 1, n_rungs))
    in each scan: move state `ladder.replicas[k]` at `ladder.betas[k]` for every k, then `swap`
    between windows of warm-up: `respace(ladder)`; at its end: `forget(ladder)`
    afterwards: `ladder_report.summarise([ladder, ...])`
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, record
from mixwell.samplers.target import acceptance_probability, log_add, portable

_N_BATCHES = 32
_UNLABELLED, _RISING, _FALLING = 0, 1, 2
# Every gap counts for at least this much rejection, so that the rungs stay distinct.
_LEAST_REJECTION = 1e-3


class Ladder(NamedTuple):  # compiled by numba
    betas: Floats  # increasing
    replicas: NDArray[np.int64]  # which state is on each rung
    headings: NDArray[np.int64]  # of each state: whether it is on its way up from the hottest rung, or back
    accepted: Floats  # for each gap, the summed probabilities of a swap
    barred: Floats  # for each gap, the scans in which a state lay outside the other rung's support
    bridges: Floats  # (batch, gap, side): log sums, whose difference estimates the gap's share of ln Z
    clock: Record


def new_ladder(betas: ArrayLike) -> Ladder:
    values = np.array(betas, dtype=float)
    if values.ndim != 1 or values.size < 2 or not (values[0] >= 0 and np.all(np.diff(values) > 0)):
        raise ValueError("betas must be two or more increasing numbers, none below 0.")
    n_gaps = values.size - 1
    return Ladder(
        values,
        np.arange(values.size),
        np.full(values.size, _UNLABELLED),
        np.zeros(n_gaps),
        np.zeros(n_gaps),
        np.full((_N_BATCHES, n_gaps, 2), -np.inf),
        record(parity=0, n_scans=0, batch_size=1, round_trips=0),
    )


@portable
def swap(ladder: Ladder, log_ratios: Floats, rng: np.random.Generator) -> None:
    """Offer swaps across the even gaps and the odd gaps in turn. It allocates nothing.

    `log_ratios[i]` is log density - log reference of state i: for a Boltzmann law, minus its energy.
    Taking turns keeps a state moving in one direction until a swap fails (Syed and others, 2022), so it
    crosses the ladder in a time that is linear in the rungs, not quadratic.
    """
    betas, replicas, clock = ladder.betas, ladder.replicas, ladder.clock
    sums, parity = ladder.bridges[_open_batch(ladder)], clock["parity"]
    upper = log_ratios[replicas[0]]
    for gap in range(betas.size - 1):
        lower, upper = upper, log_ratios[replicas[gap + 1]]  # as they stood before this scan's swaps
        width = betas[gap + 1] - betas[gap]
        probability = acceptance_probability(width * (lower - upper))
        ladder.accepted[gap] += probability
        if not math.isfinite(lower - upper):
            ladder.barred[gap] += 1.0
        sums[gap, 0] = log_add(sums[gap, 0], 0.5 * width * lower)
        sums[gap, 1] = log_add(sums[gap, 1], -0.5 * width * upper)
        if gap % 2 == parity and rng.random() < probability:
            replicas[gap], replicas[gap + 1] = replicas[gap + 1], replicas[gap]
    clock["parity"] = 1 - parity
    clock["n_scans"] += 1
    hottest, coldest = replicas[0], replicas[-1]
    if ladder.headings[hottest] == _FALLING:
        clock["round_trips"] += 1
    ladder.headings[hottest] = _RISING
    if ladder.headings[coldest] == _RISING:
        ladder.headings[coldest] = _FALLING


@portable
def _open_batch(ladder: Ladder) -> int:
    """The batch of this scan. When all are full they merge in pairs, so memory does not grow."""
    bridges, clock = ladder.bridges, ladder.clock
    if clock["n_scans"] == _N_BATCHES * clock["batch_size"]:
        clock["batch_size"] *= 2
        for batch in range(_N_BATCHES):
            for gap in range(bridges.shape[1]):
                for side in range(2):
                    merged = -math.inf
                    if 2 * batch < _N_BATCHES:
                        merged = log_add(bridges[2 * batch, gap, side], bridges[2 * batch + 1, gap, side])
                    bridges[batch, gap, side] = merged
    return clock["n_scans"] // clock["batch_size"]


def respace(ladder: Ladder) -> None:
    """Move the inner rungs so that every gap rejects equally often, and start the tallies afresh."""
    if n_scans := ladder.clock["n_scans"]:
        # No spacing cures a swap that the supports bar, so those are left out.
        rejection = 1 - (ladder.accepted + 1) / (n_scans - ladder.barred + 1)
        climbed = np.append(0.0, np.cumsum(np.maximum(rejection, _LEAST_REJECTION)))
        betas = np.interp(np.linspace(0, climbed[-1], climbed.size), climbed, ladder.betas)
        if np.all(np.diff(betas) > 0):
            ladder.betas[1:-1] = betas[1:-1]
    forget(ladder)


def forget(ladder: Ladder) -> None:
    """Start the tallies afresh. A round trip counts only if all of it comes later."""
    ladder.accepted[:] = ladder.barred[:] = 0.0
    ladder.bridges[:] = -np.inf
    ladder.headings[:] = _UNLABELLED
    ladder.clock["n_scans"] = ladder.clock["round_trips"] = 0
    ladder.clock["batch_size"] = 1
