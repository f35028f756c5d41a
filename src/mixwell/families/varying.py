"""Normal noise whose precision is a product of trees.

If the noise is skewed, the rows in its long tail get the least precision, and the mean sinks towards the mode. The
model is then cut in two: the mean is fitted as under constant noise, and the noise to its residuals.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Latent, Meaning, Model, Pilot, PredictorPrior, State
from mixwell.families.normal import Normal
from mixwell.families.working import (
    draw_sigma,
    product_at,
    set_gamma_likelihood,
    set_normal_likelihood,
    weight_of,
)
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior, draw_precision
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_LOG_PRECISION_SD = 1.5
_WATCHED_ROWS = 16
_PILOT_TREES, _PILOT_SWEEPS = 100, 200
_MOST_SKEWNESS, _SKEWNESS_ERRORS = 0.4, 3.0


@dataclass(frozen=True, eq=False)
class VaryingNormal(Normal):
    name = "varying"
    takes_precisions = False

    @classmethod
    def settled(cls, settings: Settings, data: Data, pilot: Pilot) -> Settings:
        if settings.is_skewed is not None:
            return settings
        if settings.target_scale == "log":  # where smearing restores the mean
            return replace(settings, is_skewed=False)
        model = cls.specify(
            replace(settings, is_skewed=True, n_trees=_PILOT_TREES, leaf_sd=None), data, pilot
        )
        mean, noise = pilot(model, {"grow_prune": 1, "shift": 1}, _PILOT_SWEEPS).predictors
        rows = slice(len(data.y))
        errors = (
            mean.residual[rows] / mean.precision[rows] * np.sqrt(noise.residual[rows] / noise.target[rows])
        )
        limit = max(_MOST_SKEWNESS, _SKEWNESS_ERRORS * math.sqrt(6 / len(errors)))
        errors = errors.astype(np.float64) - errors.mean()
        return replace(settings, is_skewed=bool(abs(np.mean(errors**3)) > limit * errors.std() ** 3))

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        return replace(super().specify(settings, data, pilot), constants={"is_cut": bool(settings.is_skewed)})

    @classmethod
    def _priors(cls, settings: Settings, role: Role) -> tuple[PredictorPrior, ...]:
        noise = replace(
            settings,
            n_trees=settings.n_noise_trees,
            leaf_sd=settings.noise_leaf_sd,
            leaf_df=math.inf,
            additive=False,
        )
        return (
            PredictorPrior.of(
                settings, role._replace(is_weighted=True, precision_varies=not settings.is_skewed)
            ),
            PredictorPrior.of(
                noise, Role(_LOG_PRECISION_SD, prefix="noise_", multiplies=True, is_weighted=True)
            ),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        shared = *state.predictors, model.values["y"], model.values["weights"], state.parameters["sigma"]
        return {
            0: BoundCall(_update_mean, *shared, model.constants["is_cut"], model.noise_prior, state.rng),
            1: BoundCall(_update_noise, *shared),
        }

    @property
    def predictors(self) -> list[Meaning]:
        return [*super().predictors, Meaning("noise", 0.0, -0.5, "noise_")]

    def scale_name(self, predictor: int) -> str:
        return "log of the noise's sd over sigma" if predictor else super().scale_name(predictor)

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
    is_cut: bool,
    prior: ScalePrior,
    rng: Generator,
) -> None:
    n_observations = sum_of_squares = standardised = 0.0
    for row in range(len(y)):
        factor = product_at(noise, row)
        set_normal_likelihood(mean, row, y[row], weight_of(weights, row) * (1.0 if is_cut else factor))
        square = float(mean.residual[row]) ** 2 / mean.precision[row]
        n_observations, sum_of_squares = n_observations + weight_of(weights, row), sum_of_squares + square
        standardised += square * (factor if is_cut else 1.0)
    draw_sigma(mean, prior, sigma, n_observations, standardised, rng)
    if is_cut:
        mean.noise_precision[0] = draw_precision(prior, n_observations, sum_of_squares, rng)


@callee
def _update_noise(mean: Predictor, noise: Predictor, y: Singles, weights: Floats, sigma: Floats) -> None:
    precision = sigma[0] ** -2
    for row in range(len(y)):
        half, error = weight_of(weights, row) / 2, float(mean.residual[row]) / mean.precision[row]
        set_gamma_likelihood(noise, row, half, half * error**2 * precision)
    noise.noise_precision[0] = 1.0
