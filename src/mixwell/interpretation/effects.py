"""What a causal forest says about groups of rows: their average effect, and whether they can be compared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.families.targets import or_ones
from mixwell.fitting.posterior import interval
from mixwell.io.words import listing

# Crump and others (2009) keep propensities from 0.1 to 0.9. These limits are looser, and follow a rare group down.
_LEAST_SHARE_OF_USUAL = 0.1
_MOST_POOR_SHARE = 0.02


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
        return f"{self.value:.4g} ({100 * self.level:g}% interval {limits}; {error}). {self.diagnostics.headline}"


@dataclass(frozen=True, eq=False, repr=False)
class Overlap:
    """Rows whose like is almost never treated, or almost always. Their effects are extrapolated.

    Attributes
    ----------
    rows : ndarray of int
        Their positions, from 0.
    propensity : ndarray of shape (row,)
        Every row's probability of treatment.
    limits : tuple of float
        Outside these, a propensity counts as extreme.
    is_poor : bool
        Whether over 2% of the rows are.
    """

    propensity: Floats
    limits: tuple[float, float]
    weights: Floats

    @classmethod
    def of(cls, propensity: Floats, treated_share: float, weights: Floats | None) -> Self:
        low, high = (_LEAST_SHARE_OF_USUAL * min(share, 0.5) for share in (treated_share, 1 - treated_share))
        return cls(propensity, (low, 1 - high), or_ones(weights, len(propensity)))

    @property
    def rows(self) -> NDArray[np.intp]:
        """Their positions, from 0."""
        is_outside = (self.propensity < self.limits[0]) | (self.propensity > self.limits[1])
        return np.flatnonzero(is_outside & (self.weights > 0))

    @property
    def is_poor(self) -> bool:
        return bool(self.weights[self.rows].sum() > _MOST_POOR_SHARE * self.weights.sum())

    @property
    def headline(self) -> str:
        outside = "a propensity outside {:.2g} to {:.3g}".format(*self.limits)
        if not len(self.rows):
            return f"Overlap is good: no row has {outside}."
        count = f"{len(self.rows):,} of {len(self.propensity):,} rows have {outside}"
        return f"Overlap is {'poor' if self.is_poor else 'fair'}: {count}, so their effects are extrapolated."

    def __repr__(self) -> str:
        return self.headline + (
            f" Counting from 0, they are rows {listing(map(str, self.rows))}." * bool(len(self.rows))
        )
