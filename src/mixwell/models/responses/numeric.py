"""A number, with noise that is constant, that varies with the columns, or that has heavy tails."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from mixwell.aliases import Floats
from mixwell.forest.problem import Outcome, Problem
from mixwell.models.responses.base import Data, Latent, Response, numbers, require_rows
from mixwell.models.responses.chances import Chance
from mixwell.models.responses.priors import as_product, forest_prior, leaf_prior, noise_prior

NOISES = {"constant": "normal", "varying": "varying", "student": "student"}
_FURTHEST_OFFSET = 1000  # in ranges of the target, beyond which float32 would blur it
_LOG_PRECISION_SD = 1.5
_WILDEST = 1e6  # an outlier, in ranges of the bulk


def standardise(
    data: Data, y: Floats, offset: float | None
) -> tuple[float, float, NDArray[np.float32], float]:
    """The offset and the scale, which is the range; the target on that scale; and the default sd of its forest."""
    low, high = float(y.min()), float(y.max())
    if not math.isfinite(high - low):
        raise ValueError("The target's range overflows floating point. Rescale it.")
    scale = high - low or abs(low - (low if offset is None else offset)) or 1e-6 * (abs(low) or 1.0)
    mean = low + scale * data.mean((y - low) / scale)
    if offset is not None and abs(offset - mean) > _FURTHEST_OFFSET * scale:
        raise ValueError(f"offset is {offset:g}, far from the target, which runs from {low:g} to {high:g}.")
    offset = mean if offset is None else float(offset)
    standard = ((y - offset) / scale).astype(np.float32)
    # The target's own sd, or more if it has long tails.
    return offset, scale, standard, max(math.sqrt(data.mean(np.square(standard, dtype=np.float64))), 1 / 8)


def _bulk(data: Data) -> Floats:
    """The target with its outliers drawn in, so that they do not set the priors' scales."""
    low, high = np.quantile(data.y, [0.05, 0.95], weights=data.weights, method="inverted_cdf")
    return np.clip(data.y, 2 * low - high, 2 * high - low) if high > low else data.y


def normal_log_density(errors: Floats, sd: Floats) -> Floats:
    return -0.5 * (errors / sd) ** 2 - np.log(sd * math.sqrt(math.tau))


@dataclass(frozen=True, eq=False)
class Numeric(Response):
    """The engine sees `(y - offset) / scale`, or the same of log y."""

    log: bool
    noise: str

    has_noise = True
    quantity = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise not in NOISES:
            raise ValueError("the kind of noise is unknown")

    @staticmethod
    def check(y: Any, log: bool) -> Floats:
        y = numbers(y, "y")
        if log:
            require_rows(y > 0, y, "A log scale needs a positive target")
        return y

    @classmethod
    def pose(cls, model: Any, data: Data) -> tuple[Self, Problem]:
        log = model.target_scale == "log"
        if log and model.noise == "student":
            raise ValueError(
                "With Student-t noise on the log scale, the target has no mean. Choose one of the two."
            )
        target = np.log(data.y) if log else data.y
        offset, scale, y, forest_sd = standardise(
            data, _bulk(data) if model.noise == "student" else target, model.offset
        )
        priors = [forest_prior(model, forest_sd, scale)._replace(is_weighted=model.noise != "constant")]
        if model.noise == "varying":
            leaf = leaf_prior("noise_leaf_sd", model.noise_leaf_sd, _LOG_PRECISION_SD, model.n_noise_trees)
            priors.append(as_product(priors[0]._replace(n_trees=int(model.n_noise_trees), leaf=leaf)))
        response, outcome = (
            cls(offset, scale, log, model.noise),
            Outcome(y, data.repeats, noise_prior(model, data, y, scale)),
        )
        if model.noise == "student":
            outcome = outcome._replace(
                y=np.clip((target - offset) / scale, -_WILDEST, _WILDEST).astype(np.float32)
            )
        return response, Problem(
            data.table, NOISES[model.noise], outcome, tuple(priors), response.n_parameters
        )

    @property
    def is_linear(self) -> bool:
        return not self.log

    @property
    def n_forests(self) -> int:
        return 1 + (self.noise == "varying")

    @property
    def n_parameters(self) -> int:
        return int(self.noise == "student")

    def parameters(self, scales: Floats) -> dict[str, Floats]:
        return super().parameters(scales) | ({"freedom": 1 + scales[..., 2]} if self.n_parameters else {})

    def noise_sd(self, latent: Latent) -> Floats:
        """Of the target or of its log. For Student's t, the scale."""
        sd = latent.scales[:, :1] * self.scale
        return sd * np.exp(-0.5 * latent.forests[1]) if self.noise == "varying" else sd

    def mean(self, latent: Latent) -> Floats:
        centre = self.link(latent.forests[0])
        if not self.log:
            return centre
        variance = self.noise_sd(latent) ** 2
        # A product of trees has so long a tail that the exponential of it has no mean.
        return np.exp(centre + (np.median(variance, axis=0) if self.noise == "varying" else variance) / 2)

    def variance(self, latent: Latent) -> Floats:
        return (self.noise_sd(latent) * (self.mean(latent) if self.log else 1)) ** 2

    def observe(self, latent: Latent, chance: Chance) -> Floats:
        values = self.link(latent.forests[0])
        values += self.noise_sd(latent) * (
            chance.student(1 + latent.scales[:, 2:]) if self.n_parameters else chance.normal()
        )
        return np.exp(values) if self.log else values

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        errors, sd = (np.log(y) if self.log else y) - self.link(latent.forests[0]), self.noise_sd(latent)
        if self.noise == "student":
            return stats.t.logpdf(errors, 1 + latent.scales[:, 2:], scale=sd)
        return normal_log_density(errors, sd) - (np.log(y) if self.log else 0)

    def fit_leaves(
        self, totals: Floats, weights: Floats, leaf_sd: float, sigma: float
    ) -> tuple[Floats, Floats]:
        """Each leaf's log marginal likelihood and posterior mean, in a model of one tree."""
        variance = 1 / (leaf_sd**-2 + weights / sigma**2)
        mean = totals / sigma**2 * variance
        evidence, centre = (np.log(variance / leaf_sd**2) + mean**2 / variance) / 2, self.link(mean)
        return evidence, np.exp(centre + (variance + sigma**2) * self.scale**2 / 2) if self.log else centre
