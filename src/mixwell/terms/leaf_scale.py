"""Learn a forest's leaf sd under a half-Cauchy prior."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.compiling import callee, inlined, summing
from mixwell.forest.routing import Singles
from mixwell.forest.state import Forest, Predictor
from mixwell.settings import Shares
from mixwell.terms.base import Role, rounded
from mixwell.terms.scales import HalfCauchy, draw_centred, draw_stretch

GAMMA_SD_LIMITS = 1e-4, 3.0  # of a gamma leaf's log, beyond which rounding would tell


class LearntScale(NamedTuple):
    prior: HalfCauchy
    first: float  # about where a chain starts

    @classmethod
    def of(cls, shares: Shares, role: Role, n_trees: int) -> LearntScale:
        scale, least, first, most = (rounded(share * role.sd / math.sqrt(n_trees)) for share in shares)
        if role.multiplies:
            least, first, most = np.clip([least, first, most], *GAMMA_SD_LIMITS).tolist()
        return cls(HalfCauchy(scale, least, most), first)

    def dispersed_start(self, rng: Generator) -> float:
        return float(
            np.clip(self.first * math.exp(0.2 * rng.standard_normal()), self.prior.least, self.prior.most)
        )


@callee
def note_fit(predictor: Predictor, fit: Singles, kept_share: float, sign: float) -> None:
    """Called before and after a forest changes the residual, with opposite signs, this keeps `fit` at its sum."""
    keep, factor = fit.dtype.type(kept_share), fit.dtype.type(sign)
    if len(predictor.precision):
        for row in range(len(fit)):
            fit[row] = keep * fit[row] + factor * predictor.residual[row] / predictor.precision[row]
    else:
        for row in range(len(fit)):
            fit[row] = keep * fit[row] + factor * predictor.residual[row]


@callee
def update_leaf_scale(
    forest: Forest, predictor: Predictor, fit: Singles, prior: HalfCauchy, rng: Generator
) -> None:
    """Just after a sweep, which has summed the squares of the leaves."""
    leaf, power = forest.leaf, predictor.noise_precision[0]
    sd = draw_centred(leaf.precision**-0.5, prior, float(leaf.n_swept), leaf.sum_of_squares, rng)
    gradient, curvature = _moments(predictor, fit)
    factor = draw_stretch(sd, prior, power * gradient, power * curvature, rng)
    leaf.precision = (sd * factor) ** -2
    if factor != 1:
        _stretch(forest, predictor, fit, factor)


@summing
def _moments(predictor: Predictor, fit: Singles) -> tuple[float, float]:
    gradient = curvature = 0.0
    for row in range(len(fit)):
        gradient += float(fit[row]) * predictor.residual[row]
        curvature += float(fit[row]) ** 2 * (predictor.precision[row] if len(predictor.precision) else 1.0)
    return gradient, curvature


@inlined
def _stretch(forest: Forest, predictor: Predictor, fit: Singles, factor: float) -> None:
    for node in range(len(forest.nodes)):
        forest.nodes[node].value *= factor
    growth = fit.dtype.type(factor - 1)
    for row in range(len(fit)):
        predictor.residual[row] -= (
            growth * fit[row] * (predictor.precision[row] if len(predictor.precision) else 1)
        )
        fit[row] += growth * fit[row]
