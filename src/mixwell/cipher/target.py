"""The posterior over the keys of one ciphertext, laid out so that a swap rescores only what it changes.

A key gives a code to each slot. The ciphertext's symbols take the first slots, and spare slots hold the codes
that no symbol has, so that every move is a swap of two slots.
"""

from typing import NamedTuple

import numpy as np

from .counts import run_cells

_MOST_REPEATS = 12  # in the list of swaps, for two symbols of equal frequency


class Target(NamedTuple):
    """A run is `order` symbols in a row. Each distinct run is kept once."""

    sequence: np.ndarray  # (position,): the slot of each symbol
    spaced: bool  # whether the plaintext has spaces
    table: np.ndarray  # the flattened letter table
    repeats: np.ndarray  # (run,): how often it occurs
    places: np.ndarray  # (slot, run): what one unit of the slot's code adds to the run's cell in the table
    runs: np.ndarray  # the runs that hold each slot, slot after slot
    run_starts: np.ndarray  # (slot + 1,): where each slot's part of `runs` starts
    swaps: np.ndarray  # (swap, 2): pairs of slots, from which proposals are drawn uniformly
    weights: np.ndarray  # (rung, 2): of the letter score and the word score. Rung 0 is the posterior


def build_target(
    sequence: np.ndarray,
    free: np.ndarray,
    spaced: bool,
    table: np.ndarray,
    weights: np.ndarray,
    uniform_swaps: bool = False,
) -> Target:
    """`free` says of each slot whether its code is unknown."""
    n_slots, order = len(free), table.ndim
    _, firsts, repeats = np.unique(run_cells(sequence, n_slots, order), return_index=True, return_counts=True)
    places = np.zeros((n_slots, len(firsts)), np.int32)
    for offset in range(order):
        places[sequence[firsts + offset], np.arange(len(firsts))] += len(table) ** (order - 1 - offset)
    slots, runs = np.nonzero(places)
    return Target(
        sequence=sequence.astype(np.uint32),
        spaced=spaced,
        table=table.ravel(),
        repeats=repeats.astype(np.float32),
        places=places,
        runs=runs.astype(np.uint32),
        run_starts=np.searchsorted(slots, np.arange(n_slots + 1)).astype(np.uint32),
        swaps=_swaps(np.bincount(sequence, minlength=n_slots), free, uniform_swaps),
        weights=np.ascontiguousarray(weights, np.float64),
    )


def _swaps(occurrences: np.ndarray, free: np.ndarray, uniform: bool) -> np.ndarray:
    """Symbols of like frequency are paired more often. That depends on no key, so proposals stay symmetric."""
    pairs = np.argwhere(np.triu(np.outer(free, free), 1))
    if not uniform:
        pairs = pairs[occurrences[pairs].any(axis=1)]
        first, second = np.sqrt(occurrences[pairs]).T
        scale = 1 + occurrences.sum() / 400
        repeats = np.ceil(_MOST_REPEATS / (1 + (first - second) ** 2 / scale))
        pairs = np.repeat(pairs, repeats.astype(int), axis=0)
    # With nothing left to choose, the only move is to stay.
    return np.ascontiguousarray(pairs if len(pairs) else [[0, 0]], np.uint16)
