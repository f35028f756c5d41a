"""What every check is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from mixwell.aliases import Floats
from mixwell.fitting.training import Training
from mixwell.interpretation.left_out import LeftOut

FALSE_ALARMS = 0.003  # the most probability with which chance alone fails a check
_BLUR = 0.3


def limit_for(n_tests: int) -> float:
    """In standard errors, for the worst of so many one-sided tests."""
    return float(-ndtri(FALSE_ALARMS / max(n_tests, 1)))


@dataclass(frozen=True, eq=False)
class Evidence:
    sample: LeftOut
    training: Training
    options: Mapping[str, Any]  # the estimator's parameters, so that a remedy is one that it offers

    def switch(self, **wanted: str) -> list[str]:
        """Those of these settings that the estimator has and does not yet use, as a user would write them."""
        return [
            f'{name}="{value}"' for name, value in wanted.items() if self.options.get(name, value) != value
        ]

    @property
    def offers_noise(self) -> bool:
        """Whether `noise` and `target_scale` apply."""
        return self.options.get("family", "normal") == "normal"

    @cached_property
    def is_tabulated(self) -> bool:
        """Whether rows stand for several observations, so that their order and their ties mean nothing."""
        weights, numbers = self.training.data.weights, self.training.row_numbers
        return bool((np.diff(numbers) == 0).any() or (weights is not None and not (weights % 1).any()))

    @cached_property
    def distinct(self) -> NDArray[np.intp]:
        """The sample's rows, once each."""
        return np.unique(self.sample.places, return_index=True)[1]

    @cached_property
    def forecast_ranks(self) -> NDArray[np.intp]:
        """Blurred, since leaving a row out pushes its forecast from its target, and that would sort equal forecasts."""
        forecast = self.sample.residuals.forecast
        spread = np.ptp(np.quantile(forecast, [0.16, 0.84], axis=0), axis=0) / 2
        noise = np.random.default_rng(0).standard_normal(forecast.shape)
        return (forecast + _BLUR * spread * noise).argsort(axis=0).argsort(axis=0)

    @cached_property
    def scores(self) -> Floats:
        """Errors of about one size that no outlier can rule, shape (row, 1 or class)."""
        if self.sample.family.has_intervals:
            return ndtri(self.sample.ranks)[:, None]
        return self.sample.residuals.errors


def either(choices: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
