"""Regions in which a chain sticks. R-hat cannot see them: all the chains avoid such a region alike.

A region that a chain is slow to leave is one that it is as slow to enter, so most runs miss some of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats

_EDGE = 0.02  # the share of the draws, at each end of each quantity, that is examined
_FEWEST_DRAWS = 40  # in an edge
# Acceptance in an edge must not be both below the first, and below the second times that of all the draws.
_LEAST_ACCEPTANCE, _LEAST_RATIO = 0.02, 0.1
# No one visit may hold this share of an edge, unless the chain is as slow everywhere.
_LONGEST_VISIT, _SLOWER = 0.4, 3.0


class Region(NamedTuple):
    severity: tuple[bool, float]  # the least is the worst
    inside: NDArray[np.bool_]  # (chain, draw)
    place: str
    evidence: str


def sticky_region(
    values: Floats, labels: Sequence[str], log_density: Floats, acceptance: Floats | None, ess: float
) -> str | None:
    """The worst such region, in words, if there is one.

    `values` is (chain, draw, quantity), `acceptance` that of the steps just before each draw, and `ess` the
    typical quantity's.
    """
    if _EDGE * log_density.size < _FEWEST_DRAWS:
        return None
    if region := _worst_edge(values, labels, acceptance, ess):
        return f"the chains stick where {region.place} ({region.evidence})"
    # A region that no one quantity marks out still has a density of its own.
    if region := _worst_edge(log_density[..., None], ["the log density"], acceptance, ess):
        middles = np.median(values[region.inside], axis=0)
        k = int(np.argmax(np.abs(np.mean(values < middles, axis=(0, 1)) - 0.5)))
        near = f"{labels[k]} is about {_shown(middles[k], values[..., k].std())}"
        return f"the chains stick where {near} and {region.place} ({region.evidence})"
    return None


def _worst_edge(
    values: Floats, labels: Sequence[str], acceptance: Floats | None, ess: float
) -> Region | None:
    regions, sds, slowest = [], values.std(axis=(0, 1)), _SLOWER * values[..., 0].size / ess
    usual = 1.0 if acceptance is None else acceptance.mean()
    for side, cuts in zip("<>", np.quantile(values, [_EDGE, 1 - _EDGE], axis=(0, 1)), strict=True):
        inside = values <= cuts if side == "<" else values >= cuts
        counts, longest = inside.sum(axis=(0, 1)), _longest_visits(inside)
        rates = (
            np.ones(len(cuts)) if acceptance is None else np.einsum("cd,cdq->q", acceptance, inside) / counts
        )
        rejects = rates < min(_LEAST_ACCEPTANCE, _LEAST_RATIO * usual)
        for k in np.flatnonzero(rejects | (longest > np.maximum(_LONGEST_VISIT * counts, slowest))).tolist():
            evidence = f"one visit made {longest[k]:,} of the {counts[k]:,} draws there"
            if rejects[k]:
                evidence = f"they accept {rates[k]:.1%} of their moves there, and {usual:.0%} overall"
            severity = not rejects[k], rates[k] if rejects[k] else -longest[k]
            place = f"{labels[k]} {side} {_shown(cuts[k], sds[k])}"
            regions.append(Region(severity, inside[..., k], place, evidence))
    return min(regions, key=lambda region: region.severity, default=None)


def _longest_visits(inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    times = np.arange(1, inside.shape[1] + 1, dtype=np.int32)[:, None]
    last_outside = np.maximum.accumulate(np.where(inside, 0, times), axis=1)
    return (times - last_outside).max(axis=(0, 1))


def _shown(cut: float, sd: float) -> str:
    """With enough digits to place it among the draws, even those of 2459000.5432 +/- 0.0001."""
    digits = 3 + int(np.log10(max(abs(cut) / sd, 1))) if sd else 6
    return f"{cut:.{digits}g}"
