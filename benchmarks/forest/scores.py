"""Held-out losses and coverage, with standard errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.forest.data import Split
from benchmarks.forest.results import Result


class Estimate(NamedTuple):
    value: float
    error: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ± {self.error:{spec}}"


class Score:
    """RMSE, or log loss for a binary target. A row held out several times counts once, by its mean."""

    def __init__(self, folds: Sequence[Split], results: Sequence[Result]) -> None:
        y = pd.concat(fold.y_test for fold in folds)
        mean = np.concatenate([result.mean for result in results])
        lower, upper = np.concatenate([result.interval for result in results]).T
        self.is_binary = y.dtype == bool
        losses = -np.log(np.where(y, mean, 1 - mean)) if self.is_binary else (y - mean) ** 2
        self.losses = pd.Series(losses, y.index).fillna(np.inf).groupby(level=0).mean()
        self.covered = y.between(lower, upper).groupby(level=0).mean()
        self.power = 1.0 if self.is_binary else 0.5
        self.value = self.losses.to_numpy().mean() ** self.power

    def over(self, other: "Score") -> Estimate:
        """The ratio of two scores; its error is paired by row, by the delta method."""
        ratio = self.value / other.value
        differences = self.losses / self.losses.mean() - other.losses / other.losses.mean()
        return Estimate(ratio, ratio * self.power * differences.sem())

    def coverage(self) -> Estimate:
        return Estimate(self.covered.mean(), self.covered.sem())


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates."""
    values, errors = np.transpose(estimates)
    return Estimate(values.mean(), np.linalg.norm(errors) / len(errors))


def geometric_mean(estimates: Sequence[Estimate]) -> Estimate:
    logarithm = average([Estimate(np.log(value), error / value) for value, error in estimates])
    return Estimate(np.exp(logarithm.value), np.exp(logarithm.value) * logarithm.error)
