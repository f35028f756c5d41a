"""The settings that a run keeps from start to end, and the sizes of its moves."""

import math
from typing import NamedTuple

from mixwell.checks import require_choice, require_count, require_positive

from .box import Box

METHODS = ("event_chain", "metropolis")
_MOST_BINS, _LONGEST_RANGE = 5000, 50.0
# Measured: either setting costs little over a wide range around these values.
_STEP_IN_FREE_PATHS = 2.5
_EVENTS_PER_CHAIN_PER_ROW = 4


class Plan(NamedTuple):
    event_chain: bool  # or else Metropolis
    step: float  # the largest Metropolis shift along an axis
    n_pairs: int  # of event chains in a sweep, one along each axis
    chain_length: float  # their mean displacement
    r_max: float  # where the pair correlation ends; 1 if the box has no room for it
    n_bins: int

    @property
    def method(self) -> str:
        return METHODS[0] if self.event_chain else METHODS[1]


def make_plan(n: int, box: Box, method: str, step: float | None, r_max: float, n_bins: int) -> Plan:
    """Size the moves from the packing alone, so that nothing adapts and the chain is exact from its first sweep."""
    require_choice("The method", method, METHODS)
    free_path, half_side = _free_path(box.packing(n)), float(box.sides.min()) / 2
    if step is None:
        step = min(_STEP_IN_FREE_PATHS * free_path, half_side)
    elif method != "metropolis":
        raise ValueError("Only Metropolis takes a step. Leave it out, or choose that method.")
    elif require_positive("step", step) > half_side:
        raise ValueError(f"step must be at most half the box's shorter side, {half_side:.4g}, not {step:g}.")
    if not 1 <= require_positive("r_max", r_max) <= _LONGEST_RANGE:
        raise ValueError(f"r_max must lie between 1 and {_LONGEST_RANGE:g} diameters, not {r_max:g}.")
    require_count("n_bins", n_bins, most=_MOST_BINS)
    # Beyond this distance a circle no longer fits the box in every direction.
    r_max = max(1.0, min(r_max, float(box.room.min()) if box.walls else half_side))
    n_pairs = math.ceil(math.sqrt(n) / (2 * _EVENTS_PER_CHAIN_PER_ROW))
    chain_length = n * free_path / (2 * n_pairs)
    return Plan(method == "event_chain", float(step), n_pairs, chain_length, float(r_max), int(n_bins))


def _free_path(packing: float) -> float:
    """Roughly how far a disc slides between collisions, by Henderson's equation of state, and at most 2."""
    excess = (1 + packing**2 / 8) / (1 - packing) ** 2 - 1
    return min(math.pi / 4 / excess, 2.0)
