"""From the chains' tables to physical quantities, with errors that allow for autocorrelation."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.diagnostics import Diagnosis, Estimate, diagnose

from . import chain as columns
from .box import Box
from .chain import SWEEPS_PER_LOOK, Chain, Running, sweeps_per_row
from .plan import Plan

#: The mean psi6 is listed so that chains which keep their first orientation cannot pass for converged.
QUANTITIES = ("pressure", "local_order", "hexatic_order", "psi6_real", "psi6_imaginary")
#: Enough for the four blocks that an error bar needs, after warm-up.
FEWEST_SWEEPS = 5 * SWEEPS_PER_LOOK
_WARMUP_SHARE = 0.25


class PairCorrelation(NamedTuple):
    """The pair correlation function g(r), in bins of equal width.

    Attributes
    ----------
    r : ndarray
        The bins' midpoints, in diameters.
    value : ndarray
        The mean of g(r) over each bin.
    error : ndarray
        Its Monte Carlo standard error.
    """

    r: Floats
    value: Floats
    error: Floats


class Measurements:
    """The chains' complete blocks of sweeps. The first quarter are warm-up, and count in no estimate."""

    def __init__(self, chains: Sequence[Chain | Running], n: int, box: Box, plan: Plan) -> None:
        self._n, self._box, self._plan = n, box, plan
        self.block = sweeps_per_row(chains[0].n_sweeps)
        self._rows = np.array([chain.table[: chain.n_sweeps // self.block] for chain in chains])
        self.n_warmup_blocks = int(_WARMUP_SHARE * self._rows.shape[1])

    @cached_property
    def history(self) -> Floats:
        """Each block's mean of the QUANTITIES, warm-up included. Shape (chain, block, quantity)."""
        rows, box = self._rows, self._box
        virials = rows[..., [columns.VIRIAL_X, columns.VIRIAL_Y]] / rows[..., [columns.N_VIRIALS]]
        # Moving a wall stretches only the room that the centres have.
        pressure = self._n / box.area * ((1 + virials) * box.sides / box.room).mean(axis=-1)
        orders = rows[..., [columns.LOCAL, columns.GLOBAL, columns.REAL, columns.IMAGINARY]]
        return np.dstack([pressure, orders / (self.block // SWEEPS_PER_LOOK)])

    @property
    def draws(self) -> Floats:
        return self.history[:, self.n_warmup_blocks :]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        # Two discs have one bond, so their order is 1 but for rounding, which is no quantity to judge.
        return diagnose(self.draws.round(14))

    def estimate(self, quantity: str) -> Estimate:
        return self.diagnosis.estimate(QUANTITIES.index(quantity))

    @cached_property
    def pair_correlation(self) -> PairCorrelation:
        if self._plan.r_max == 1:
            return PairCorrelation(*np.empty((3, 0)))
        edges = np.linspace(1, self._plan.r_max, self._plan.n_bins + 1)
        rows = self._rows[:, self.n_warmup_blocks :]
        ideal = self._n * np.diff(_probability_within(edges, self._box))
        judged = diagnose(rows[..., columns.PAIRS :] / rows[..., [columns.N_CENTRES]] / ideal)
        return PairCorrelation((edges[:-1] + edges[1:]) / 2, judged.mean, judged.mcse)


def _probability_within(r: Floats, box: Box) -> Floats:
    """The probability that two independent, uniform centres lie within `r` of each other."""
    a, b = box.room
    lost_to_walls = (4 / 3 * (a + b) * r**3 - r**4 / 2) / (a * b) if box.walls else 0
    return (math.pi * r**2 - lost_to_walls) / (a * b)
