"""An outcome under a treatment: one predictor for the effect, and one for the baseline (Hahn, Murray and Carvalho)."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Latent, Meaning, Model, Pilot, PredictorPrior, State
from mixwell.families.noise import Noise
from mixwell.families.numeric import Numeric, noise_prior, normal_log_density, standardise
from mixwell.families.working import draw_sigma, set_normal_likelihood, sum_at, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_EFFECT_SHARE = 0.5  # of the baseline's prior sd


@dataclass(frozen=True, eq=False)
class Causal(Numeric):
    """`y = level + scale * (baseline + effect * (treatment - share))`. Its mean function is the effect."""

    level: float
    share: float  # of the rows that were treated

    name = "causal"
    extra_columns = ("(propensity)",)  # which only the baseline sees

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (math.isfinite(self.level) and 0 < self.share < 1):
            raise ValueError("the treatment's description is damaged")

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        target, treatment = standardise(data, data.y, settings), data.rows.given["treatment"]
        for column, values in zip(data.columns, data.rows.X.T, strict=False):
            if len(values) >= 20 and (
                np.array_equal(values, treatment) or np.array_equal(values, 1 - treatment)
            ):
                raise ValueError(f"Column {column.name!r} is the treatment itself. Leave it out of X.")
        share = float(np.clip(data.mean(treatment), 1e-3, 1 - 1e-3))
        of_effect = replace(
            settings,
            n_trees=settings.n_effect_trees,
            split_probability=settings.effect_split_probability,
            depth_penalty=settings.effect_depth_penalty,
            leaf_sd=settings.effect_leaf_sd,
            leaf_df=settings.effect_leaf_df,
            additive=False,
            smooth=False,
        )
        effect = Role(
            _EFFECT_SHARE * target.sd, target.scale, "effect_", is_weighted=True, n_columns=len(data.columns)
        )
        return Model(
            cls(0.0, target.scale, target.offset, share),
            data.values(target.y, centred_treatment=treatment - share),
            (
                PredictorPrior.of(of_effect, effect),
                PredictorPrior.of(settings, Role(target.sd, target.scale)),
            ),
            noise_prior(settings, data, target),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows = (model.values[name] for name in ("y", "weights", "centred_treatment"))
        shared = *state.predictors, *rows, state.parameters["sigma"]
        return {
            0: BoundCall(_update_effect, *shared, model.noise_prior, state.rng),
            1: BoundCall(_update_baseline, *shared),
        }

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("effect", 0.0, self.scale, "effect_"), Meaning("baseline", self.level, self.scale)]

    @property
    def quantity(self) -> str:
        return "effect"

    def outcome(self, latent: Latent) -> Floats:
        """The expected outcome under each row's treatment."""
        effect, baseline = latent.predictors
        return self.level + self.link(baseline + effect * (latent.rows.given["treatment"] - self.share))

    def variance(self, latent: Latent) -> Floats:
        return super().variance(latent) / (self.share * (1 - self.share))

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return self.outcome(latent) + self.noise_sd(latent) * noise.normal()

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        return normal_log_density(y - self.outcome(latent), self.noise_sd(latent))

    def calibration(self, latent: Latent, y: Floats) -> tuple[Floats, Floats, Floats]:
        expected = self.outcome(latent).mean(axis=0)
        return expected, expected, y


@callee
def _update_effect(
    effect: Predictor,
    baseline: Predictor,
    y: Singles,
    weights: Floats,
    centred_treatment: Floats,
    sigma: Floats,
    prior: ScalePrior,
    rng: Generator,
) -> None:
    n_observations = sum_of_squares = 0.0
    for row in range(len(y)):
        centred, weight = centred_treatment[row], weight_of(weights, row)
        set_normal_likelihood(effect, row, (y[row] - sum_at(baseline, row)) / centred, weight * centred**2)
        n_observations += weight
        sum_of_squares += float(effect.residual[row]) ** 2 / effect.precision[row]
    draw_sigma(effect, prior, sigma, n_observations, sum_of_squares, rng)


@callee
def _update_baseline(
    effect: Predictor,
    baseline: Predictor,
    y: Singles,
    weights: Floats,
    centred_treatment: Floats,
    sigma: Floats,
) -> None:
    for row in range(len(y)):
        response = y[row] - sum_at(effect, row) * centred_treatment[row]
        set_normal_likelihood(baseline, row, response, weight_of(weights, row))
    baseline.noise_precision[0] = sigma[0] ** -2
