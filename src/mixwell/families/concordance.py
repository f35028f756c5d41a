"""Harrell's concordance of predicted times with censored ones, in n log n steps."""

import math

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined
from mixwell.families.targets import or_ones


def concordance(
    times: Floats,
    events: Floats,
    predicted: Floats,
    weights: Floats | None = None,
    upper: Floats | None = None,
    entry: Floats | None = None,
) -> float:
    """Each event is paired with every row that was being watched, and outlasted it or its `upper` limit.

    A tie in the prediction counts a half.
    """
    if len(predicted) != len(times):
        raise ValueError(
            f"X has {len(predicted)} rows but y has {len(times)}: inconsistent numbers of samples."
        )
    upper, entry = times if upper is None else upper, np.zeros(len(times)) if entry is None else entry
    weights, ranks = or_ones(weights, len(times)), np.unique(predicted, return_inverse=True)[1] + 1
    ended, late = np.flatnonzero(events), np.flatnonzero(entry)
    # Going back in time, a row joins those at risk where it was last free of events, and leaves them at its entry.
    rows = np.r_[np.arange(len(times)), late, ended]
    kinds = np.repeat([1.0, -1.0, 0.0], [len(times), len(late), len(ended)])
    turns = np.r_[2 * ((events > 0) & (upper == times)), 0 * late, 1 + 0 * ended]
    order = np.lexsort((turns, -np.r_[times, entry[late], upper[ended]]))
    return _concordance(kinds[order], ranks[rows[order]], weights[rows[order]], np.zeros(len(times) + 1))


@inlined
def _up_to(sums: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total, rank = total + sums[rank], rank & (rank - 1)
    return total


@entry_point
def _concordance(kinds: Floats, ranks: NDArray[np.intp], weights: Floats, sums: Floats) -> float:
    """A kind of 1 joins, -1 leaves and 0 is an event. `sums` is a Fenwick tree of the rows at risk."""
    at_risk, agreeing, pairs = 0.0, 0.0, 0.0
    for place in range(len(kinds)):
        rank, weight = ranks[place], weights[place]
        if kinds[place]:
            at_risk += kinds[place] * weight
            while rank < len(sums):
                sums[rank] += kinds[place] * weight
                rank += rank & -rank
        else:
            agreeing += weight * (at_risk - (_up_to(sums, rank) + _up_to(sums, rank - 1)) / 2)
            pairs += weight * at_risk
    return agreeing / pairs if pairs else math.nan
