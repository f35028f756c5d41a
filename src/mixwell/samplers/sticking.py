"""Regions in which a chain sticks. R-hat cannot see them: all the chains avoid such a region alike.

A region that a chain is slow to leave is one that it is as slow to enter, so most runs miss some of it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats

_EDGE = 0.02  # the share of the draws, at each end of each quantity, that is examined
_FEWEST_DRAWS = 40  # in an edge
# Acceptance in an edge must not be both below the first, and below the second times that of all the draws.
_LEAST_ACCEPTANCE, _LEAST_RATIO = 0.02, 0.1
# No one visit may hold this share of an edge, unless the chain is as slow everywhere.
_LONGEST_VISIT, _SLOWER = 0.4, 3.0


def sticky_region(values: Floats, labels: Sequence[str], acceptance: Floats | None, ess: float) -> str | None:
    """The worst such region, in words, if there is one.

    `values` is (chain, draw, quantity), `acceptance` that of the steps just before each draw, and `ess` the
    typical quantity's.
    """
    n_draws = values.shape[0] * values.shape[1]
    if _EDGE * n_draws < _FEWEST_DRAWS:
        return None
    rejecting, lingering, sds = [], [], values.std(axis=(0, 1))
    for side, cuts in zip("<>", np.quantile(values, [_EDGE, 1 - _EDGE], axis=(0, 1)), strict=True):
        inside = values <= cuts if side == "<" else values >= cuts
        counts, longest = inside.sum(axis=(0, 1)), _longest_visits(inside)
        regions = [f"{name} {side} {_shown(*at)}" for name, *at in zip(labels, cuts, sds, strict=True)]
        if acceptance is not None:
            rates, usual = np.einsum("cd,cdq->q", acceptance, inside) / counts, acceptance.mean()
            for k in np.flatnonzero(rates < min(_LEAST_ACCEPTANCE, _LEAST_RATIO * usual)):
                evidence = f"accept {rates[k]:.1%} of their moves there, and {usual:.0%} overall"
                rejecting.append((rates[k], f"the chains stick where {regions[k]} (they {evidence})"))
        for k in np.flatnonzero(longest > np.maximum(_LONGEST_VISIT * counts, _SLOWER * n_draws / ess)):
            evidence = f"one visit made {longest[k]:,} of the {counts[k]:,} draws there"
            lingering.append((-longest[k], f"a chain stuck where {regions[k]} ({evidence})"))
    return min(rejecting or lingering or [(0, None)])[1]


def _longest_visits(inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    times = np.arange(1, inside.shape[1] + 1, dtype=np.int32)[:, None]
    last_outside = np.maximum.accumulate(np.where(inside, 0, times), axis=1)
    return (times - last_outside).max(axis=(0, 1))


def _shown(cut: float, sd: float) -> str:
    """With enough digits to place it among the draws, even those of 2459000.5432 +/- 0.0001."""
    digits = 3 + int(np.log10(max(abs(cut) / sd, 1))) if sd else 6
    return f"{cut:.{digits}g}"
