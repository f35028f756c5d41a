"""Move along the ridges where group effects and another term's coefficients can stand in for each other.

If a feature is constant within each group, or is a column with a random slope, then its coefficient can rise while the
groups' effects fall, and no row's fit changes. Updating the two in turn would crawl along that line. On it only the
priors matter, so a point is drawn exactly.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.terms.base import LinearPart
from mixwell.terms.groups_update import Effects, Membership, find_prior_precision

_TOLERANCE = 1e-5
_ROWS_AT_FIRST = 512  # which rule out most features
_MOST_LOADS_PER_ROW = 1.0  # past a first few thousand, so that the moves cost less than the group term


class Ridges(NamedTuple):
    """Each is a coefficient, and what one more of it takes from the effects of some groups."""

    coefficients: NDArray[np.intp]  # (ridge,): their places
    ends: NDArray[np.intp]  # (ridge,): of its entries in the next two
    groups: NDArray[np.intp]  # (entry,)
    loads: Floats  # (entry, size)


def find_ridges(
    members: Membership, n_groups: int, part: LinearPart, multiplier: Floats | None
) -> Ridges | None:
    """The part's values reach the groups' predictor times each row's `multiplier`."""
    present, firsts = np.unique(members.groups, return_index=True)
    leaders = np.zeros(n_groups, np.intp)
    leaders[present] = firsts
    leaders, found, n_loads = leaders[members.groups], [], 0
    for coefficient, groups, loads in (_of_features if part.levels is None else _of_levels)(
        members, leaders, firsts, part, np.ones(len(leaders)) if multiplier is None else multiplier
    ):
        found.append((coefficient, groups, loads))
        if (n_loads := n_loads + len(groups)) > 4096 + _MOST_LOADS_PER_ROW * len(leaders) / 4:
            break
    if not found:
        return None
    places, all_groups, all_loads = zip(*found, strict=True)
    ends = np.cumsum([len(each) for each in all_groups])
    return Ridges(
        np.array(places), ends, np.concatenate(all_groups).astype(np.intp), np.concatenate(all_loads)
    )


Found = Iterator[tuple[int, NDArray[np.uint32], Floats]]


def _of_features(
    members: Membership,
    leaders: NDArray[np.intp],
    firsts: NDArray[np.intp],
    part: LinearPart,
    multiplier: Floats,
) -> Found:
    size, few = 1 + len(members.slopes), slice(_ROWS_AT_FIRST)

    def feature(coefficient: int, rows: slice | NDArray[np.intp]) -> Floats:
        assert part.feature is not None
        return part.feature(coefficient, rows) * multiplier[rows]

    def is_constant(coefficient: int, rows: slice) -> bool:
        return np.array_equal(feature(coefficient, rows), feature(coefficient, leaders[rows]))

    def line(coefficient: int, rows: slice) -> Floats | None:
        design, values = (
            np.vstack([np.ones_like(multiplier[rows]), members.slopes[:, rows]]),
            feature(coefficient, rows),
        )
        loads = np.linalg.lstsq(design @ design.T, design @ values)[0]
        return loads if np.allclose(loads @ design, values, 0, _TOLERANCE) else None

    for coefficient in range(len(part.coefficients)):
        loads = np.zeros((len(firsts), size))
        if is_constant(coefficient, few) and is_constant(coefficient, slice(None)):
            loads[:, 0] = feature(coefficient, firsts)
        elif (
            size > 1
            and line(coefficient, few) is not None
            and (shared := line(coefficient, slice(None))) is not None
        ):
            loads[:] = shared
        else:
            continue
        yield coefficient, members.groups[firsts], loads


def _of_levels(
    members: Membership,
    leaders: NDArray[np.intp],
    firsts: NDArray[np.intp],
    part: LinearPart,
    multiplier: Floats,
) -> Found:
    assert part.levels is not None
    if np.array_equal(part.levels, part.levels[leaders]) and np.array_equal(multiplier, multiplier[leaders]):
        firsts = firsts[np.argsort(part.levels[firsts], kind="stable")]
        levels, starts = np.unique(part.levels[firsts], return_index=True)
        for level, rows in zip(levels, np.split(firsts, starts[1:]), strict=True):
            yield (
                int(level),
                members.groups[rows],
                np.pad(multiplier[rows, None], ((0, 0), (0, len(members.slopes)))),
            )


@callee
def move_along(
    ridges: Ridges,
    effects: Effects,
    coefficients: Floats,
    sds: Floats,
    sd_places: NDArray[np.intp],
    change: Floats,
    rng: Generator,
) -> None:
    """`change` gets each coefficient's."""
    find_prior_precision(effects)
    prior, values, start = effects.prior, effects.values, 0
    for ridge in range(len(ridges.ends)):
        coefficient, end = ridges.coefficients[ridge], ridges.ends[ridge]
        precision = sds[sd_places[coefficient]] ** -2
        shift = -precision * coefficients[coefficient]
        for place in range(len(prior)):
            for other in range(len(prior)):
                for entry in range(start, end):
                    pull = ridges.loads[entry, place] * prior[place, other]
                    precision += pull * ridges.loads[entry, other]
                    shift += pull * values[ridges.groups[entry], other]
        step = shift / precision + rng.standard_normal() / math.sqrt(precision)
        change[coefficient] = step = np.float32(coefficients[coefficient] + step) - coefficients[coefficient]
        coefficients[coefficient] += step
        for entry in range(start, end):
            for place in range(len(prior)):
                group = ridges.groups[entry]
                values[group, place] = np.float32(values[group, place] - step * ridges.loads[entry, place])
        start = end
