"""An average over some rows, with its interval and its own diagnostics."""

from dataclasses import dataclass
from functools import cached_property

from mixwell.aliases import Floats
from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.fitting.posterior import interval


@dataclass(frozen=True, eq=False, repr=False)
class AverageEffect:
    """The mean of the individual effects over some rows.

    Attributes
    ----------
    value : float
        The posterior mean.
    interval : tuple of float
        The equal-tailed credible interval, of probability `level`.
    draws : ndarray of shape (chain, draw)
    diagnostics : Diagnosis
        Whether the chains agree on this average.
    """

    draws: Floats  # (chain, draw)
    level: float
    comparison: str = ""  # in words, where the number alone would not say

    @property
    def value(self) -> float:
        return float(self.draws.mean())

    @property
    def interval(self) -> tuple[float, float]:
        lower, upper = interval(self.draws.ravel(), self.level).tolist()
        return lower, upper

    @cached_property
    def diagnostics(self) -> Diagnosis:
        return diagnose(self.draws)

    def __repr__(self) -> str:
        limits = "{:.4g} to {:.4g}".format(*self.interval)
        error = f"Monte Carlo error {self.diagnostics.mcse:.2g}"
        value = f"{self.value:.4g} {self.comparison}".strip()
        return f"{value} ({100 * self.level:g}% interval {limits}; {error}). {self.diagnostics.headline}"
