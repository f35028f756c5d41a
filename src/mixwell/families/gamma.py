"""Positive amounts, with gamma noise in proportion to the mean. The trees multiply the mean's reciprocal.

`shape**-0.5`, the noise's coefficient of variation, is a standard exponential.

That likelihood aims at the mean whatever the noise is, but under a heavier tail its shape overstates what a row
tells, and the trees chase the largest amounts. The model is then cut in two. The mean gets Wedderburn's
quasi-likelihood, in which the shape is one over Pearson's dispersion. A generalised gamma is fitted to the residuals.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import digamma

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.randomness import accepts, stepped
from mixwell.families import generalised_gamma
from mixwell.families.base import (
    Data,
    Family,
    Latent,
    Meaning,
    Model,
    Parameter,
    Pilot,
    PredictorPrior,
    State,
)
from mixwell.families.count import log_offset
from mixwell.families.generalised_gamma import move
from mixwell.families.noise import Noise
from mixwell.families.targets import numbers, require_rows
from mixwell.families.working import product_at, set_gamma_likelihood
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_LEAST_LOG_SD, _MOST_LOG_SD = 0.02, 2.5
_MOST_SHAPE = 1e6  # Past this, the noise would be lost in single precision's rounding.
_SHAPE_STEPS = 8
_PILOT_TREES, _PILOT_SWEEPS = 100, 200
_LEAST_MISFIT, _MISFIT_ERRORS = 0.1, 2.5


class _Amounts(NamedTuple):
    ratios: Floats  # to `exp(offset)`
    weights: Floats  # 0 in a row that a hurdle has stopped
    log_residuals: Floats  # scratch


def check_amounts(y: Any) -> Floats:
    y = numbers(y, "y")
    require_rows(y >= 0, y, "An amount cannot be negative (family='normal' allows that)")
    return y


@dataclass(frozen=True, eq=False)
class Gamma(Family):
    """The mean is `exp(offset - predictor)`. Rows of 0, which only a hurdle lets in, have no weight."""

    is_cut: bool

    name = "gamma"
    link_name = "log of the mean"
    multiplies = True
    is_piloted = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.offset) > 300 or self.scale != 1:
            raise ValueError("the amounts' mean is outside 1e-130 to 1e130")

    @classmethod
    def settled(cls, settings: Settings, data: Data, pilot: Pilot) -> Settings:
        """Under gamma noise, Pearson's dispersion agrees with the one of greatest likelihood."""
        if settings.is_skewed is not None:
            return settings
        plain = replace(settings, is_skewed=True, n_trees=_PILOT_TREES, leaf_sd=None)
        (predictor,) = pilot(
            cls.model_of(plain, data, pilot), {"grow_prune": 1, "shift": 1}, _PILOT_SWEEPS
        ).predictors
        weights, weighted = (
            each[predictor.precision > 0].astype(float) for each in (predictor.precision, predictor.residual)
        )
        ratios = weighted / weights * (weights.sum() / weighted.sum())
        pearson = max(np.average((ratios - 1) ** 2, weights=weights), 1 / _MOST_SHAPE)
        misfit = -np.average(np.log(ratios), weights=weights) / (-math.log(pearson) - digamma(1 / pearson))
        error = math.sqrt(3 * min(pearson, 1) / weights.sum())
        limit = 1 + max(_LEAST_MISFIT, _MISFIT_ERRORS * error)
        return replace(settings, is_skewed=not 1 / limit < misfit < limit)

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        weights, largest = data.counts * (data.y > 0), float(data.y.max())
        shares = data.y / largest
        mean = np.average(shares, weights=weights)
        family = cls(log_offset(settings, math.log(mean) + math.log(largest)), 1.0, bool(settings.is_skewed))
        # The sd of the log of the mean, were all of the amounts' spread due to the columns.
        sd = math.sqrt(math.log1p(np.average((shares / mean - 1) ** 2, weights=weights)))
        role = Role(float(np.clip(sd, _LEAST_LOG_SD, _MOST_LOG_SD)), multiplies=True, is_weighted=True)
        ratios = data.y / math.exp(family.offset)
        return Model(
            family,
            data.values(np.log(np.where(data.y > 0, ratios, 1)), ratios=ratios, amount_weights=weights),
            (PredictorPrior.of(settings, role),),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        ratios, weights = model.values["ratios"], model.values["amount_weights"]
        amounts = _Amounts(ratios, weights, np.zeros(len(ratios)))
        parameters = (state.parameters[name] for name in self.parameters)
        update = _update_cut if self.is_cut else _update
        return {0: BoundCall(update, state.predictors[0], amounts, *parameters, state.rng)}

    @property
    def parameters(self) -> dict[str, Parameter]:
        of_residuals = {"sigma": Parameter(upper=1e3), "q": Parameter(lower=-1e3, upper=1e3)}
        return {"shape": Parameter(upper=2 * _MOST_SHAPE)} | (of_residuals if self.is_cut else {})

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("mean", self.offset, -1.0)]

    @property
    def quantity(self) -> str:
        return "mean"

    def mean(self, latent: Latent) -> Floats:
        return np.exp(self.link(latent.predictors[0]))

    def variance(self, latent: Latent) -> Floats:
        return self.mean(latent) ** 2 / latent.parameters["shape"]

    def watched_noise(self, latent: Latent) -> Floats:
        return self._law(latent)[0][:, 0]

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return self.mean(latent) * generalised_gamma.draw(*self._law(latent), noise)

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        mean = self.mean(latent)
        return generalised_gamma.log_density(y / mean, *self._law(latent)) - np.log(mean)

    def _law(self, latent: Latent) -> tuple[Floats, Floats]:
        """The noise's sigma and q, as a generalised gamma."""
        if self.is_cut:
            return latent.parameters["sigma"], latent.parameters["q"]
        return (latent.parameters["shape"] ** -0.5,) * 2


@callee
def _update(predictor: Predictor, amounts: _Amounts, shape: Floats, rng: Generator) -> None:
    n_observations, half_deviance, _ = _set_likelihood(predictor, amounts)
    for _ in range(_SHAPE_STEPS):
        new = stepped(shape[0], len(amounts.weights), rng)
        log_ratio = _log_rest(new, n_observations) - _log_rest(shape[0], n_observations)
        if new < _MOST_SHAPE and accepts(log_ratio - (new - shape[0]) * half_deviance, rng):
            shape[0] = new
    predictor.noise_precision[0] = shape[0]


@callee
def _update_cut(
    predictor: Predictor, amounts: _Amounts, shape: Floats, sigma: Floats, q: Floats, rng: Generator
) -> None:
    n_observations, _, squares = _set_likelihood(predictor, amounts)
    drawn = 2 * rng.standard_gamma(n_observations / 2 + 1) / squares
    predictor.noise_precision[0] = shape[0] = min(drawn, _MOST_SHAPE)
    move(amounts.log_residuals, amounts.weights, sigma, q, rng)


@inlined
def _set_likelihood(predictor: Predictor, amounts: _Amounts) -> tuple[float, float, float]:
    """Returns the rows' weight, half their deviance, and Pearson's statistic."""
    n_observations = half_deviance = squares = 0.0
    for row in range(len(amounts.weights)):
        weight = amounts.weights[row]
        set_gamma_likelihood(predictor, row, weight, weight * amounts.ratios[row])
        if weight:
            residual = amounts.ratios[row] * product_at(predictor, row)
            amounts.log_residuals[row] = math.log(residual)
            half_deviance += weight * (residual - 1 - amounts.log_residuals[row])
            n_observations, squares = n_observations + weight, squares + weight * (residual - 1) ** 2
    return n_observations, half_deviance, squares


@inlined
def _log_rest(shape: float, n_observations: float) -> float:
    """The terms that do not involve the mean, and the prior of the shape's log."""
    constant = shape * math.log(shape) - shape - math.lgamma(shape)
    return n_observations * constant - shape**-0.5 - math.log(shape) / 2
