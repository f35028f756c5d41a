"""Where chains begin. R-hat can expose only those modes in which some chain has started or arrived."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.checks import as_vector
from mixwell.samplers.contract import Kernel
from mixwell.samplers.target import Density, evaluate

_MOST_HALVINGS = 60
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
    floor = point.log_density - _MOST_DROP * start.size
    starts, offset = [], np.zeros(start.size)
    for chain in range(n_chains):
        offset = -offset if chain % 2 else (1 + np.abs(start)) * rng.standard_normal(start.size)
        candidates = (start + offset / 2**halvings for halvings in range(_MOST_HALVINGS))
        with np.errstate(all="ignore"):
            starts.append(next((x for x in candidates if evaluate(target, x).log_density > floor), start))
    return starts
