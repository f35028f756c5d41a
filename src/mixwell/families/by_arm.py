"""Normal noise of its own size in each arm of a treatment.

`sigma` is the control's. Another arm's precision is that of the control times a standard exponential.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Latent, Model, Parameter, Pilot, PredictorPrior, State
from mixwell.families.normal import Normal
from mixwell.families.working import draw_sigma, set_normal_likelihood, sum_at, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role


@dataclass(frozen=True, eq=False)
class NormalByArm(Normal):
    n_arms: int = 2

    name = "normal by arm"
    takes_precisions = False

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        model = super().specify(settings, data, pilot)
        family = cls(model.family.offset, model.family.scale, n_arms=len(settings.arms))
        return replace(
            model,
            family=family,
            values=model.values | {"arms": data.rows.given["treatment"].astype(np.uint8)},
        )

    @classmethod
    def _priors(cls, settings: Settings, role: Role) -> tuple[PredictorPrior, ...]:
        return super()._priors(settings, role._replace(is_weighted=True, precision_varies=True))

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows, parameters = (
            (model.values[name] for name in ("y", "weights", "arms")),
            state.parameters.values(),
        )
        sums = np.zeros((2, self.n_arms))
        return {
            0: BoundCall(_update, state.predictors[0], *rows, *parameters, model.noise_prior, sums, state.rng)
        }

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"sigma": Parameter(), "noise_ratio": Parameter(self.n_arms - 1)}

    def noise_sd(self, latent: Latent) -> Floats:
        return self.watched_noise(latent)[:, latent.rows.given["treatment"].astype(np.intp)]

    def watched_noise(self, latent: Latent) -> Floats:
        sigma = super().noise_sd(latent)
        return np.hstack([sigma, sigma * latent.parameters["noise_ratio"]])


@callee
def _update(
    mean: Predictor,
    y: Singles,
    weights: Floats,
    arms: NDArray[np.uint8],
    sigma: Floats,
    ratios: Floats,
    prior: ScalePrior,
    sums: Floats,
    rng: Generator,
) -> None:
    sizes, squares = sums[0], sums[1]
    for arm in range(len(sizes)):
        sizes[arm] = squares[arm] = 0.0
    for row in range(len(y)):
        sizes[arms[row]] += weight_of(weights, row)
        squares[arms[row]] += weight_of(weights, row) * (y[row] - sum_at(mean, row)) ** 2
    n_observations, standardised = sizes[0], squares[0]
    for arm in range(1, len(sizes)):
        n_observations, standardised = (
            n_observations + sizes[arm],
            standardised + squares[arm] / ratios[arm - 1] ** 2,
        )
    draw_sigma(mean, prior, sigma, n_observations, standardised, rng)
    factors = sizes
    for arm in range(1, len(sizes)):
        factors[arm] = rng.standard_gamma(1 + sizes[arm] / 2) / (1 + squares[arm] / (2 * sigma[0] ** 2))
        ratios[arm - 1] = factors[arm] ** -0.5
    factors[0] = 1.0
    for row in range(len(y)):
        set_normal_likelihood(mean, row, y[row], weight_of(weights, row) * factors[arms[row]])
