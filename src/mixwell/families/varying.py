"""Normal noise whose precision is a product of trees."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Latent, Meaning, Model, PredictorPrior, State
from mixwell.families.normal import Normal
from mixwell.families.working import (
    draw_sigma,
    product_at,
    set_gamma_likelihood,
    set_normal_likelihood,
    weight_of,
)
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_LOG_PRECISION_SD = 1.5
_WATCHED_ROWS = 16


@dataclass(frozen=True, eq=False)
class VaryingNormal(Normal):
    name = "varying"

    @classmethod
    def _priors(cls, settings: Settings, role: Role) -> tuple[PredictorPrior, ...]:
        noise = replace(
            settings, n_trees=settings.n_noise_trees, leaf_sd=settings.noise_leaf_sd, leaf_df=math.inf
        )
        return (
            PredictorPrior.of(settings, role._replace(is_weighted=True)),
            PredictorPrior.of(
                noise, Role(_LOG_PRECISION_SD, prefix="noise_", multiplies=True, is_weighted=True)
            ),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        shared = *state.predictors, model.values["y"], model.values["weights"], state.parameters["sigma"]
        return {
            0: BoundCall(_update_mean, *shared, model.noise_prior, state.rng),
            1: BoundCall(_update_noise, *shared),
        }

    @property
    def predictors(self) -> list[Meaning]:
        return [*super().predictors, Meaning("noise", 0.0, -0.5, "noise_")]

    def noise_sd(self, latent: Latent) -> Floats:
        return super().noise_sd(latent) * np.exp(-0.5 * latent.predictors[1])

    def watched_noise(self, latent: Latent) -> Floats:
        """Sigma alone means nothing here."""
        n_rows = len(latent.rows)
        return self.noise_sd(latent)[:, np.unique(np.linspace(0, n_rows - 1, _WATCHED_ROWS).astype(int))]

    def _log_variance(self, latent: Latent) -> Floats:
        """A product of trees has so long a tail that the exponential of it has no mean."""
        return np.median(self.noise_sd(latent) ** 2, axis=0)


@callee
def _update_mean(
    mean: Predictor,
    noise: Predictor,
    y: Singles,
    weights: Floats,
    sigma: Floats,
    prior: ScalePrior,
    rng: Generator,
) -> None:
    n_observations = sum_of_squares = 0.0
    for row in range(len(y)):
        set_normal_likelihood(mean, row, y[row], weight_of(weights, row) * product_at(noise, row))
        n_observations += weight_of(weights, row)
        sum_of_squares += float(mean.residual[row]) ** 2 / mean.precision[row]
    draw_sigma(mean, prior, sigma, n_observations, sum_of_squares, rng)


@callee
def _update_noise(mean: Predictor, noise: Predictor, y: Singles, weights: Floats, sigma: Floats) -> None:
    precision = sigma[0] ** -2
    for row in range(len(y)):
        half, error = weight_of(weights, row) / 2, float(mean.residual[row]) / mean.precision[row]
        set_gamma_likelihood(noise, row, half, half * error**2 * precision)
    noise.noise_precision[0] = 1.0
