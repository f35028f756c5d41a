"""Harrell's concordance of predicted times with censored ones, in n log n steps."""

import math

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined
from mixwell.families.targets import or_ones


def concordance(times: Floats, events: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """Each event is paired with every row that outlasted it. A tie in the prediction counts a half."""
    if len(predicted) != len(times):
        raise ValueError(
            f"X has {len(predicted)} rows but y has {len(times)}: inconsistent numbers of samples."
        )
    order, ranks = np.lexsort((events, -times)), np.unique(predicted, return_inverse=True)[1] + 1
    weights = or_ones(weights, len(times))
    return _concordance(times[order], events[order], ranks[order], weights[order], np.zeros(len(times) + 1))


@inlined
def _up_to(sums: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total, rank = total + sums[rank], rank & (rank - 1)
    return total


@entry_point
def _concordance(
    times: Floats, events: Floats, ranks: NDArray[np.intp], weights: Floats, sums: Floats
) -> float:
    """Rows come latest first, and `sums` is a Fenwick tree of those that outlast the current one."""
    n_added, outlasting, agreeing, pairs = 0, 0.0, 0.0, 0.0
    for row in range(len(times)):
        if events[row]:
            while times[n_added] > times[row] or not events[n_added]:
                rank = ranks[n_added]
                while rank < len(sums):
                    sums[rank] += weights[n_added]
                    rank += rank & -rank
                n_added, outlasting = n_added + 1, outlasting + weights[n_added]
            agreeing += weights[row] * (
                outlasting - (_up_to(sums, ranks[row]) + _up_to(sums, ranks[row] - 1)) / 2
            )
            pairs += weights[row] * outlasting
    return agreeing / pairs if pairs else math.nan
