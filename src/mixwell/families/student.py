"""Student-t noise, as normal noise with a gamma precision in each row.

The prior of the degrees of freedom less 1, `excess_df`, is Gamma(2, rate 0.1).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import stats

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.randomness import accepts, stepped
from mixwell.families.base import Data, Latent, Model, Parameter, Pilot, PredictorPrior, State
from mixwell.families.noise import Noise
from mixwell.families.numeric import Numeric, noise_prior, standardise
from mixwell.families.working import draw_sigma, set_normal_likelihood, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_PRIOR_SHAPE, _PRIOR_RATE = 2.0, 0.1
_FEWEST_JUDGED = 20
_WILDEST = 1e6  # an outlier, in ranges of the bulk


@dataclass(frozen=True, eq=False)
class Student(Numeric):
    name = "student"

    @classmethod
    def settled(cls, settings: Settings, data: Data, pilot: Pilot) -> Settings:
        values, places = np.unique(data.y, return_inverse=True)
        shares = np.bincount(places, data.counts) / data.counts.sum()
        if len(values) > 1 and len(places) >= _FEWEST_JUDGED and shares.max() > 0.5:
            raise ValueError(
                f"{shares.max():.0%} of the target's values are {values[shares.argmax()]:g}, so Student-t noise "
                "would take all the others for outliers. Use family='hurdle' for amounts or counts with many zeros, "
                "and otherwise noise='constant'."
            )
        return settings

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        if settings.target_scale == "log":
            raise ValueError(
                "With Student-t noise on the log scale, the target has no mean. "
                "Choose one of the two, or family='gamma', whose mean holds under heavy tails."
            )
        bulk = standardise(data, _winsorised(data), settings)
        return Model(
            cls(bulk.offset, bulk.scale),
            data.values(np.clip((data.y - bulk.offset) / bulk.scale, -_WILDEST, _WILDEST)),
            (
                PredictorPrior.of(
                    settings, Role(bulk.sd, bulk.scale, is_weighted=True, precision_varies=True)
                ),
            ),
            noise_prior(settings, data, bulk),
        )

    @property
    def parameters(self) -> dict[str, Parameter]:
        return super().parameters | {"excess_df": Parameter()}

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return super().in_user_units({"sigma": parameters["sigma"], "df": 1 + parameters["excess_df"]})

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows = model.values["y"], model.values["weights"]
        parameters = state.parameters["sigma"], state.parameters["excess_df"]
        return {0: BoundCall(_update, state.predictors[0], *rows, model.noise_prior, *parameters, state.rng)}

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return self.mean(latent) + self.noise_sd(latent) * noise.student(1 + latent.parameters["excess_df"])

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        return stats.t.logpdf(
            y - self.mean(latent), 1 + latent.parameters["excess_df"], scale=self.noise_sd(latent)
        )


def _winsorised(data: Data) -> Floats:
    """So that outliers do not set the priors' scales."""
    low, high = np.quantile(data.y, [0.05, 0.95], weights=data.weights, method="inverted_cdf")
    return np.clip(data.y, 2 * low - high, 2 * high - low) if high > low else data.y


@callee
def _update(
    mean: Predictor,
    y: Singles,
    weights: Floats,
    prior: ScalePrior,
    sigma: Floats,
    excess_df: Floats,
    rng: Generator,
) -> None:
    precision, old = sigma[0] ** -2, excess_df[0]
    new, n_observations, log_ratio = stepped(old, len(y), rng), 0.0, 0.0
    for row in range(len(y)):
        square = precision * (float(mean.residual[row]) / mean.precision[row]) ** 2
        log_ratio += weight_of(weights, row) * (_log_tail(square, new) - _log_tail(square, old))
        n_observations += weight_of(weights, row)
    if accepts(log_ratio + _log_rest(new, n_observations) - _log_rest(old, n_observations), rng):
        excess_df[0] = new
    df, sum_of_squares = 1 + excess_df[0], 0.0
    for row in range(len(y)):
        square = (float(mean.residual[row]) / mean.precision[row]) ** 2
        latent = 2 * rng.standard_gamma(weight_of(weights, row) * (df + 1) / 2) / (df + precision * square)
        set_normal_likelihood(mean, row, y[row], latent)
        sum_of_squares += latent * square
    draw_sigma(mean, prior, sigma, n_observations, sum_of_squares, rng)


@inlined
def _log_tail(square: float, excess: float) -> float:
    return -(excess / 2 + 1) * math.log(1 + square / (excess + 1))


@inlined
def _log_rest(excess: float, n_observations: float) -> float:
    """The densities' normalising constants, and the prior of the parameter's log."""
    constant = math.lgamma(excess / 2 + 1) - math.lgamma((excess + 1) / 2) - math.log(excess + 1) / 2
    return n_observations * constant + _PRIOR_SHAPE * math.log(excess) - _PRIOR_RATE * excess
