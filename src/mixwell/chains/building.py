"""Kernels that are not given as a matrix."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from mixwell.chains.moves import ROUNDING, Moves
from mixwell.memory import TooLargeError

Neighbours = Callable[[Any], Mapping[Any, float] | Iterable[Hashable]]

# Listing stops here too, since a few states with very many moves also fill the memory.
MAX_LISTED_MOVES = 10**8


def explore(neighbours: Neighbours, start: Hashable, max_states: int) -> tuple[sparse.csr_array, list[Any]]:
    """The transition matrix on the states that can be reached from `start`, and those states."""
    states, positions = [start], {start: 0}
    targets, probabilities, offsets = array("i"), array("d"), array("i", [0])
    for position, state in enumerate(states):  # the list grows as it is read
        for neighbour, probability in _weighted(neighbours(state), state):
            if probability != 0:
                target = positions.setdefault(neighbour, len(states))
                if target == len(states):
                    states.append(neighbour)
                targets.append(target)
                probabilities.append(probability)
        remainder = 1 - sum(probabilities[offsets[-1] :])
        if remainder > ROUNDING:
            targets.append(position)
            probabilities.append(remainder)
        offsets.append(len(targets))
        if len(states) > max_states or len(targets) > MAX_LISTED_MOVES:
            raise TooLargeError(
                f"over {max_states:,} states or {MAX_LISTED_MOVES:,} moves can be reached; bound the state "
                "space, or raise max_states"
            )
    return sparse.csr_array((probabilities, targets, offsets), shape=(len(states),) * 2), states


def _weighted(neighbours: Any, state: Any) -> Iterable[tuple[Any, float]]:
    if isinstance(neighbours, Mapping):
        return neighbours.items()
    if not isinstance(neighbours, Iterable):
        raise ValueError(
            f"the neighbours of {state!r} are {neighbours!r}; return a mapping or a list of states"
        )
    listed = list(neighbours)
    return [(neighbour, 1 / len(listed)) for neighbour in listed]


def metropolised(proposal: Moves, log_target: np.ndarray) -> Moves:
    """Accept each proposal with the Metropolis-Hastings probability, and hold otherwise."""
    back = proposal.find(proposal.target, proposal.source) if proposal.reverse is None else proposal.reverse
    log_back = np.where(back >= 0, proposal.log_probability[back], -np.inf)
    here, there = log_target[proposal.source], log_target[proposal.target]
    with np.errstate(invalid="ignore"):
        log_ratio = (there - here) + (log_back - proposal.log_probability)
    # From outside the target's support every proposal is accepted, so that the chain can find its way in.
    # A ratio within rounding of 1 is 1, or a trace of rejection would hide a period.
    log_acceptance = np.where(np.isneginf(here) | (log_ratio > -1e-15), 0.0, log_ratio)
    hold = proposal.hold - proposal.sum_from(proposal.probability * np.expm1(log_acceptance))
    kept = log_acceptance > -np.inf
    log_probability = (proposal.log_probability + log_acceptance)[kept]
    return Moves(proposal.source[kept], proposal.target[kept], np.exp(log_probability), log_probability, hold)
