"""An outcome under a treatment: a forest for the effect, and one for the baseline (Hahn, Murray and Carvalho)."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.problem import Outcome, Problem
from mixwell.models.responses.base import Data, Latent, Response
from mixwell.models.responses.chances import Chance
from mixwell.models.responses.numeric import normal_log_density, standardise
from mixwell.models.responses.priors import forest_prior, leaf_prior, noise_prior

PROPENSITY, TREATMENT = -2, -1  # the hidden columns
_EFFECT_SHARE = 0.5  # of the baseline's prior sd


@dataclass(frozen=True, eq=False)
class Causal(Response):
    """`y = level + scale * (baseline + effect * (treatment - share))`. What it calls the mean is the effect."""

    level: float
    share: float  # of the rows that were treated

    has_noise = is_linear = True
    n_forests = n_hidden = 2
    quantity = "effect"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (math.isfinite(self.level) and 0 < self.share < 1):
            raise ValueError("the treatment's description is damaged")

    @classmethod
    def pose(cls, model: Any, data: Data) -> tuple[Self, Problem]:
        level, scale, y, forest_sd = standardise(data, data.y[:, 0], model.offset)
        share = float(np.clip(data.mean(data.X[:, TREATMENT]), 1e-3, 1 - 1e-3))
        baseline = forest_prior(model, forest_sd, scale)._replace(n_hidden=1)
        leaf = leaf_prior(
            "effect_leaf_sd", model.effect_leaf_sd, _EFFECT_SHARE * forest_sd, model.n_effect_trees, scale
        )
        effect = baseline._replace(
            n_trees=int(model.n_effect_trees),
            log_shape=shape_log_probabilities(
                model.effect_split_probability, model.effect_depth_penalty, model.max_depth
            ),
            leaf=leaf._replace(df=float(model.effect_leaf_df)),
            is_weighted=True,
            n_hidden=2,
        )
        outcome = Outcome(
            y, data.repeats, noise_prior(model, data, y, scale), by_row=data.X[:, TREATMENT] - share
        )
        return cls(0.0, scale, level, share), Problem(data.table, "causal", outcome, (effect, baseline))

    def mean(self, latent: Latent) -> Floats:
        return self.link(latent.forests[0])

    def outcome(self, latent: Latent) -> Floats:
        """The expected outcome under each row's treatment."""
        return self.level + self.link(
            latent.forests[1] + latent.forests[0] * (latent.X[:, TREATMENT] - self.share)
        )

    def variance(self, latent: Latent) -> Floats:
        return (latent.scales[:, :1] * self.scale / (latent.X[:, TREATMENT] - self.share)) ** 2

    def observe(self, latent: Latent, chance: Chance) -> Floats:
        return self.outcome(latent) + latent.scales[:, :1] * self.scale * chance.normal()

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        return normal_log_density(y[:, 0] - self.outcome(latent), latent.scales[:, :1] * self.scale)

    def expected_and_seen(self, latent: Latent, y: Floats) -> tuple[Floats, Floats]:
        return self.outcome(latent).mean(axis=0), y[:, 0]
