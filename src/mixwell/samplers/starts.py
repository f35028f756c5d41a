"""Where chains begin. R-hat can expose only those modes in which some chain has started or arrived."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.checks import as_vector
from mixwell.samplers.contract import Kernel
from mixwell.samplers.scales import probe_scales
from mixwell.samplers.target import Density, evaluate

_MOST_HALVINGS = 60
_MOST_DRAWN_IN_APART = 100
# A scattered start may be this much less likely than the user's, in log density per dimension.
_MOST_DROP = 10.0


def given_starts(kernel: Kernel, starts: Sequence[Any]) -> list[Any]:
    if not kernel.on_vectors:
        return [
            np.array(start, order="C") if isinstance(start, np.ndarray) else copy.deepcopy(start)
            for start in starts
        ]
    vectors = [as_vector(start) for start in starts]
    if len({vector.size for vector in vectors}) > 1:
        raise ValueError("The starts must all have the same length.")
    return vectors


def scattered_starts(
    kernel: Kernel, density: Density, start: Floats, n_chains: int, rng: np.random.Generator
) -> list[Floats]:
    """Starts on opposite sides of the user's, in pairs, drawn in until they are not absurdly unlikely."""
    target, point = kernel.make_target(density, start, rng)

    def drawn_in(offset: Floats, most_drop: float) -> Floats:
        halves = (offset / 2**halvings for halvings in range(_MOST_HALVINGS))
        floor = point.log_density - most_drop
        return next((x for x in halves if evaluate(target, start + x).log_density > floor), 0 * offset)

    starts, offset = [], np.zeros(start.size)
    with np.errstate(all="ignore"):
        reach = np.abs(start) + 2 * probe_scales(target, point, rng)
        for chain in range(n_chains):
            own = offset = -offset if chain % 2 else reach * rng.standard_normal(start.size)
            if start.size <= _MOST_DRAWN_IN_APART:
                # Else the coordinate that is known best would hold all the others at the start.
                own = np.sum([drawn_in(along, _MOST_DROP) for along in np.diag(offset)], axis=0)
            starts.append(start + drawn_in(own, _MOST_DROP * start.size))
    return starts
