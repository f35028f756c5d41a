"""What the ladders of several tempered chains measured, and whether they did their job."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.diagnostics import Estimate
from mixwell.samplers.ladder import Ladder

_FEWEST_ROUND_TRIPS = 3  # in each chain
_LOW_SWAP_RATE = 0.25


@dataclass(frozen=True, eq=False)
class LadderReport:
    """What the ladders of a tempered run measured.

    Attributes
    ----------
    betas : ndarray of shape (chain, rung)
        The inverse temperatures.
    swap_rates : ndarray of shape (chain, rung - 1)
        Between neighbouring rungs.
    round_trips : ndarray of shape (chain,)
        From the hottest rung to the coldest and back.
    log_ratio : Estimate
        ln Z of the coldest rung less that of the hottest.
    """

    betas: Floats  # (chain, rung)
    swap_rates: Floats  # (chain, gap)
    round_trips: NDArray[np.int64]  # of each chain: from the hottest rung to the coldest and back
    log_ratio: Estimate  # ln Z of the coldest rung less that of the hottest
    log_reference_z: float | None = None  # ln Z of the hottest rung, if it is known

    @property
    def log_z(self) -> Estimate:
        """The log of the density's integral, or of its sum over the states."""
        if self.log_reference_z is None:
            raise ValueError(
                "ln Z needs that of the hottest rung. Pass log_reference_z=: 0.0 for a normalised reference, "
                "or the log of the number of states if there is no reference. log_ratio is the difference."
            )
        return Estimate(self.log_ratio.value + self.log_reference_z, self.log_ratio.error)

    @property
    def barrier(self) -> float:
        """The summed rejection rates. About twice as many rungs give the most round trips for the work."""
        return float(np.mean(np.sum(1 - self.swap_rates, axis=1)))

    @property
    def problems(self) -> dict[str, str]:
        """Each fault, with its remedy."""
        if self.round_trips.min() >= _FEWEST_ROUND_TRIPS:
            return {}
        remedy = "Run the chains for longer, or use a kernel that moves further on each rung."
        if np.median(self.swap_rates) < _LOW_SWAP_RATE:
            remedy = f"Swaps are rare: use {math.ceil(3 * self.barrier)} rungs or more."
        elif self.swap_rates[:, 0].mean() < _LOW_SWAP_RATE:
            remedy = "Swaps with the hottest rung are rare: use a reference that is closer to the target."
        return {f"a chain made only {self.round_trips.min()} round trips of its temperatures": remedy}

    def __str__(self) -> str:
        known = self.log_reference_z is not None
        constant = f"ln Z = {self.log_z}" if known else f"ln (Z / Z of the hottest rung) = {self.log_ratio}"
        return (
            f"{self.betas.shape[1]} rungs, swap rates {self.swap_rates.min():.2f} to "
            f"{self.swap_rates.max():.2f}, {self.round_trips.sum():,} round trips; {constant}."
        )


def summarise(ladders: Sequence[Ladder], log_reference_z: float | None = None) -> LadderReport:
    """Pool independent chains. Their inner rungs may differ."""
    values, errors = np.array([_log_ratio(ladder) for ladder in ladders]).T
    with np.errstate(invalid="ignore"):
        between = values.var(ddof=1) if len(ladders) > 1 else 0.0
    error = math.sqrt(np.fmax(np.mean(errors**2), between) / len(ladders))
    return LadderReport(
        np.array([ladder.betas for ladder in ladders]),
        np.array([ladder.accepted / max(ladder.clock["n_scans"], 1) for ladder in ladders]),
        np.array([ladder.clock["round_trips"] for ladder in ladders]),
        Estimate(float(values.mean()), error),
        log_reference_z,
    )


def _log_ratio(ladder: Ladder) -> Estimate:
    """Bridge sampling: both rungs of a gap are reweighted to its middle. The error is a jackknife of batches."""
    batches = ladder.bridges[: -(-ladder.clock["n_scans"] // ladder.clock["batch_size"])]
    if len(batches) < 2:
        return Estimate(math.nan, math.inf)

    def estimate(sums: Floats) -> float:
        upward, downward = logsumexp(sums, axis=0).T
        return float(np.sum(upward - downward))

    with np.errstate(all="ignore"):
        without = [estimate(np.delete(batches, batch, axis=0)) for batch in range(len(batches))]
        error = math.sqrt((len(batches) - 1) * np.var(without))
        return Estimate(estimate(batches), error if math.isfinite(error) else math.inf)
