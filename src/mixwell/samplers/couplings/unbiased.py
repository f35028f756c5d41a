"""Averages whose bias a lagged partner cancels (Jacob, O'Leary and Atchade, 2020)."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.diagnostics.estimate import standard_error, student_reach
from mixwell.samplers.couplings.meetings import LEVEL, LaggedMeetings, check_level


class Window(NamedTuple):
    """The leader's times that are averaged: from `first` up to, but not including, `end`."""

    first: int
    end: int

    def weights(self, times: NDArray[np.int64]) -> Floats:
        return ((self.first <= times) & (times < self.end)) / (self.end - self.first)

    def correction_weights(self, times: NDArray[np.int64], lag: int) -> Floats:
        """The weight of leader minus follower: the share of the window that is whole lags before each time."""
        most_lags, fewest_lags = (times - self.first) // lag, np.maximum((times - self.end) // lag + 1, 1)
        return np.maximum(most_lags - fewest_lags + 1, 0) / (self.end - self.first)


@dataclass(frozen=True, eq=False)
class UnbiasedEstimate:
    """Independent replicates, one from each pair, whose expectation is exactly the target's."""

    replicates: Floats = field(repr=False)  # (pair, ...)
    #: The plain averages over the same steps of the same chains, which keep the bias of the start.
    uncorrected: Floats = field(repr=False)
    meetings: LaggedMeetings
    n_warmup: int
    n_steps: int

    @property
    def value(self) -> Any:
        return self.replicates.mean(axis=0)

    @property
    def error(self) -> Any:
        """The standard error of `value`."""
        return standard_error(self.replicates)

    def interval(self, level: float = LEVEL) -> Floats:
        """Student's confidence interval for the expectation, shape (..., 2).

        Parameters
        ----------
        level : float, optional
            The confidence or credible level.
        """
        check_level(level)
        reach = student_reach(level, len(self.replicates) - 1) * self.error
        return np.stack([self.value - reach, self.value + reach], axis=-1)

    def __str__(self) -> str:
        rows = zip(np.ravel(self.value), np.ravel(self.error), self.interval().reshape(-1, 2), strict=True)
        lines = [
            f"{value:11.5g} {error:9.2g}   {low:.5g} to {high:.5g}" for value, error, (low, high) in rows
        ]
        settings = (
            f"From {len(self.replicates):,} pairs at lag {self.meetings.lag:,}, "
            f"averaging {self.n_steps:,} steps after a warm-up of {self.n_warmup:,}. "
            "The intervals cannot see a mode that no chain found."
        )
        return "\n".join([f"{'estimate':>11} {'error':>9}   {LEVEL:.0%} interval", *lines, settings])
