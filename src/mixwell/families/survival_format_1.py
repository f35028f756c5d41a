"""How release 0.1.0 laid out survival times, so that its models and checkpoints can go on."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.families.survival_timeline import Timeline
from mixwell.families.survival_times import Times

_MOST_PIECES = 30


def as_in_format_1(times: Times, weights: Floats, cuts: ArrayLike | None) -> tuple[Times, Timeline]:
    """Events that share a time were put halfway back to the time before."""
    if times.entry.any() or times.cause.max() > 1 or np.any(times.upper > times.time):
        raise ValueError("A fit can be extended only with the same rows, target and weights.")
    events = weights * times.cause
    if cuts is None:
        shares = np.linspace(0, 1, min(math.isqrt(int(events.sum())), _MOST_PIECES) + 1)[1:]
        cuts = np.quantile(times.time, shares, weights=events, method="inverted_cdf")
    edges = np.unique(np.clip(np.r_[0, cuts, np.inf], 0, times.time.max()))
    distinct, places = np.unique(times.time, return_inverse=True)
    steps = np.diff(distinct, prepend=0) / 2 * (np.bincount(places, events) >= 2)
    untied, none = times.time - times.cause * steps[places], np.zeros(len(edges) - 1, np.intp)
    return times._replace(time=untied, upper=untied), Timeline(edges, none > 0, none)
