"""Held-out losses and coverage, with standard errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.forest.data import Split
from benchmarks.forest.default_fits import scored
from benchmarks.forest.results import Result


class Estimate(NamedTuple):
    value: float
    error: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ± {self.error:{spec}}"


class Score:
    """RMSE, or log loss for a binary target, from each held-out row's loss."""

    def __init__(self, is_binary: bool, losses: pd.Series, covered: pd.Series | None) -> None:
        self.is_binary, self.losses, self.covered = is_binary, losses, covered
        self.power = 1.0 if is_binary else 0.5
        self.value = losses.to_numpy().mean() ** self.power

    @classmethod
    def of(cls, folds: Sequence[Split], results: Sequence[Result]) -> Score:
        pairs = zip(folds, results, strict=True)
        return cls.of_records(folds, [scored(fold.y_test, each.mean, each.interval) for fold, each in pairs])

    @classmethod
    def of_records(cls, folds: Sequence[Split], records: Sequence[dict]) -> Score:
        """A row held out several times counts once, by its mean."""
        y = pd.concat(fold.y_test for fold in folds)

        def by_row(key: str) -> pd.Series:
            values = np.concatenate([record[key] for record in records], dtype=float)
            return pd.Series(values, y.index).fillna(np.inf).groupby(level=0).mean()

        has_intervals = all("covered" in record for record in records)
        return cls(y.dtype == bool, by_row("losses"), by_row("covered") if has_intervals else None)

    def over(self, other: Score) -> Estimate:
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
