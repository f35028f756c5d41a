"""What the meeting times of coupled chains say about the distance from the target."""

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from mixwell.aliases import Floats
from mixwell.chains.checks import check_eps, listed_times

# A chain is called mixed once it is shown to be this near its target, with this confidence.
MIXED_DISTANCE, LEVEL = 0.05, 0.95
_LATE = 0.9


def check_level(level: float) -> None:
    if not (isinstance(level, float | np.floating) and 0.5 <= level < 1):
        raise ValueError(f"level must be at least 0.5 and below 1, such as 0.95, not {level!r}.")


@dataclass(frozen=True, eq=False)
class Meetings:
    """Independent pairs, in each of which a chain was coupled to a partner drawn exactly from the target.

    The chain's distance from the target after t steps is at most the probability that they have not yet met.
    """

    #: The joint steps that each pair took to meet, or infinity if `n_steps` were too few.
    times: Floats = field(repr=False)
    n_steps: int

    def tv_bound(self, steps: int | Iterable[int], level: float | None = None) -> Floats:
        """An upper bound on total variation at times 0, 1, ..., `steps`, or at listed times.

        The bound is estimated from the pairs. With `level`, this is its one-sided confidence limit.

        Parameters
        ----------
        steps : int or iterable of int
            The last time, or the times wanted.
        level : float, optional
            The confidence or credible level.
        """
        if level is not None:
            check_level(level)
        return np.minimum(self._bound(np.array(listed_times(steps), float), level), 1.0)

    def mixing_time(self, eps: float = 0.25, level: float = LEVEL) -> int | float:
        """The steps after which total variation is shown to be at most `eps`; infinite if it never is.

        Parameters
        ----------
        eps : float, default 0.25
            The total-variation distance that counts as mixed.
        level : float, optional
            The confidence or credible level.
        """
        check_eps(eps)
        steps = range(self.n_steps + 1)
        first = bisect.bisect_left(steps, True, key=lambda t: self.tv_bound([t], level)[0] <= eps)
        return first if first in steps else math.inf

    @property
    def mixed(self) -> bool:
        """Whether, with 95% confidence, the chain comes within 0.05 of its target in `n_steps` steps."""
        return self.mixing_time(MIXED_DISTANCE) < math.inf

    @property
    def verdict(self) -> str:
        if self.mixed:
            return (
                f"Mixed. With {LEVEL:.0%} confidence, total variation is at most 0.25 after "
                f"{self.mixing_time():,} steps and {MIXED_DISTANCE} after {self.mixing_time(MIXED_DISTANCE):,}."
            )
        if np.isfinite(self.times).all():
            return (
                f"Not shown to have mixed: every pair met, but {len(self.times)} are too few. Raise n_pairs."
            )
        return f"Not shown to have mixed: {self._unmet}. Allow more steps."

    def __str__(self) -> str:
        return self.verdict

    @property
    def _unmet(self) -> str:
        return f"{np.isinf(self.times).sum():,} of {len(self.times):,} pairs had not met in {self.n_steps:,} steps"

    def _bound(self, steps: Floats, level: float | None) -> Floats:
        n = len(self.times)
        n_met = np.searchsorted(np.sort(self.times), steps, side="right")
        if level is None:
            return (n - n_met) / n
        # Clopper and Pearson.
        return np.where(n_met > 0, special.betaincinv(n - n_met + 1, n_met, level), 1.0)


@dataclass(frozen=True, eq=False)
class LaggedMeetings(Meetings):
    """Pairs in which the partner is a copy of the chain, `lag` steps ahead.

    The bound counts the lags that remain before the meeting (Biswas, Jacob and Vanetti, 2019). A pair that
    never met could have any number left, so it makes the bound 1.
    """

    lag: int

    @property
    def verdict(self) -> str:
        caveat = " This holds for the given start, and cannot see a mode that no chain found."
        return super().verdict + caveat * self.mixed

    def _bound(self, steps: Floats, level: float | None) -> Floats:
        if np.isinf(self.times).any():
            return np.ones_like(steps)
        n = len(self.times)
        total, squares = np.zeros((2, len(steps)))
        for time, count in zip(*np.unique(self.times, return_counts=True), strict=True):
            n_lags = np.ceil(np.maximum(time - steps, 0) / self.lag)
            total += count * n_lags
            squares += count * n_lags**2
        if level is None:
            return total / n
        error = np.sqrt(np.maximum(squares - total**2 / n, 0) / (n * (n - 1)))
        # Late on few pairs remain, and their sample variance says nothing. The binomial limit on their share
        # still holds, and each has about as many lags left as the slowest pairs had earlier.
        by_share = super()._bound(steps, level) * self._lags_left_when_late
        return np.maximum(total / n + special.stdtrit(n - 1, level) * error, by_share)

    @cached_property
    def _lags_left_when_late(self) -> float:
        remaining = self.times - np.quantile(self.times, _LATE, method="lower")
        return float(np.ceil(remaining[remaining > 0] / self.lag).mean()) if remaining.max() > 0 else 1.0
