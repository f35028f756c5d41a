"""A normal likelihood that the caller sets between sweeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Family, Latent, Model, Pilot, PredictorPrior, State
from mixwell.families.noise import Noise
from mixwell.families.working import set_normal_likelihood, sum_at
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role


@dataclass(frozen=True, eq=False)
class External(Family):
    name = "external"

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        # The caller's other blocks would see a tempered or a wild first f, and take it for the truth.
        return Model(
            cls(0.0, 1.0), data.values(data.y), (PredictorPrior.of(settings, Role(1.0)),), starts_flat=True
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        return {}

    @property
    def quantity(self) -> str:
        return "forest"

    def mean(self, latent: Latent) -> Floats:
        return self.link(latent.predictors[0])

    def variance(self, latent: Latent) -> Floats:
        raise TypeError("Only the caller knows the noise.")

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return self.variance(latent)

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return self.variance(latent)


@entry_point
def set_response(predictor: Predictor, order: NDArray[np.intp], y: Floats, sds: Floats, unit: float) -> None:
    """`y` and `sds` are in the user's order and units. There may be one sd for all the rows."""
    predictor.noise_precision[0] = 1.0 if len(sds) > 1 else (unit / sds[0]) ** 2
    for row in range(len(order)):
        precision = (unit / sds[order[row]]) ** 2 if len(sds) > 1 else 1.0
        set_normal_likelihood(predictor, row, y[order[row]] * (1 / unit), precision)


@entry_point
def read_fit(predictor: Predictor, order: NDArray[np.intp], unit: float, fit: Floats) -> None:
    for row in range(len(order)):
        fit[order[row]] = unit * sum_at(predictor, row)
