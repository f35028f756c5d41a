"""Normal noise of one unknown size, on the target or on its log."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Latent, Model, Parameter, Pilot, PredictorPrior, State
from mixwell.families.noise import Noise
from mixwell.families.numeric import Numeric, noise_prior, normal_log_density, standardise
from mixwell.families.smearing import set_smearing
from mixwell.families.working import draw_sigma, weight_of
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Forest, Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_SMEARING = {"variance_share": Parameter(lower=-1.0), "most_variance": Parameter(), "smearing": Parameter()}


@dataclass(frozen=True, eq=False)
class Normal(Numeric):
    log: bool = False
    is_smeared: bool = False  # Otherwise a log target's mean takes the noise to be normal.

    name = "normal"
    link_name = "mean of the log"
    takes_precisions = True

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        log = settings.target_scale == "log"
        target = standardise(data, np.log(data.y) if log else data.y, settings)
        return Model(
            cls(target.offset, target.scale, log, log and not settings.is_format_1),
            data.values(target.y),
            cls._priors(settings, Role(target.sd, target.scale)),
            noise_prior(settings, data, target),
            weights_are_precisions=settings.weights == "precision",
        )

    @classmethod
    def _priors(cls, settings: Settings, role: Role) -> tuple[PredictorPrior, ...]:
        return (PredictorPrior.of(settings, role),)

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows = len(model.values["y"]), model.values["weights"], model.n_observations
        return {
            0: BoundCall(
                _update, state.predictors[0], *rows, model.noise_prior, state.parameters["sigma"], state.rng
            )
        }

    def summaries(self, model: Model, state: State) -> list[BoundCall]:
        if not self.is_smeared:
            return []
        predictors = state.predictors[0], state.predictors[-1], len(state.predictors) > 1
        rows = model.values["y"], model.values["weights"][: 0 if model.weights_are_precisions else None]
        parameters = (state.parameters[name] for name in ("sigma", *_SMEARING))
        return [BoundCall(set_smearing, *predictors, *rows, self.scale, *parameters, state.rng)]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return super().parameters | (_SMEARING if self.is_smeared else {})

    @property
    def is_linear(self) -> bool:
        return not self.log

    def mean(self, latent: Latent) -> Floats:
        centre = self.link(latent.predictors[0])
        if not self.log:
            return centre
        if not self.is_smeared:
            return np.exp(centre + self._log_variance(latent) / 2)
        share, most_variance, smearing = (latent.parameters[name] for name in _SMEARING)
        return smearing * np.exp(centre + share * np.minimum(self.noise_sd(latent) ** 2, most_variance) / 2)

    def _log_variance(self, latent: Latent) -> Floats:
        return self.noise_sd(latent) ** 2

    def variance(self, latent: Latent) -> Floats:
        return (self.noise_sd(latent) * (self.mean(latent) if self.log else 1)) ** 2

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        values = self.link(latent.predictors[0])
        values += self.noise_sd(latent) * noise.normal()
        return np.exp(values) if self.log else values

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        errors = (np.log(y) if self.log else y) - self.link(latent.predictors[0])
        return normal_log_density(errors, self.noise_sd(latent)) - (np.log(y) if self.log else 0)

    def leaf_evidence(self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]) -> Floats:
        mean, variance = _leaf_law(forest, leaves, parameters["sigma"])
        return (np.log(variance * forest.leaf.precision) + mean**2 / variance) / 2

    def leaf_predictions(
        self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]
    ) -> list[tuple[float, Any]]:
        mean, variance = _leaf_law(forest, leaves, parameters["sigma"])
        centre = self.link(mean)
        if self.log:
            centre = parameters.get("smearing", 1) * np.exp(
                centre + (variance + parameters["sigma"] ** 2) * self.scale**2 / 2
            )
        return [(value, None) for value in centre.tolist()]


def _leaf_law(forest: Forest, leaves: NDArray[Any], sigma: float) -> tuple[Floats, Floats]:
    variance = 1 / (forest.leaf.precision + leaves["weight"] / sigma**2)
    return leaves["total"] / sigma**2 * variance, variance


@callee
def _update(
    mean: Predictor,
    n_rows: int,
    weights: Floats,
    n_observations: float,
    prior: ScalePrior,
    sigma: Floats,
    rng: Generator,
) -> None:
    sum_of_squares = 0.0
    for row in range(n_rows):
        sum_of_squares += float(mean.residual[row]) ** 2 / weight_of(weights, row)
    draw_sigma(mean, prior, sigma, n_observations, sum_of_squares, rng)
