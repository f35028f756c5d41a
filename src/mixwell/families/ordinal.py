"""Classes in an order: one latent function with standard normal noise, and cutpoints between the classes.

A second predictor stretches each row's cutpoints about the anchor, so that a column can favour both ends over the
middle. It is a product of trees, for the square of the stretch.

Weights are treated as in `probit.py`. The latents that take back a fractional weight's surplus fall outside the row's
own class, on either side.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import BoundCall
from mixwell.families.arrivals import poisson
from mixwell.families.base import Data, Latent, Meaning, Model, Parameter, Pilot, PredictorPrior, State
from mixwell.families.cutpoints import FAR, Ratings, move_cutpoints, row_bounds
from mixwell.families.labelled import Labelled, find_classes
from mixwell.families.latents import DAMPING, mass_above, sums_between
from mixwell.families.noise import Noise
from mixwell.families.normal_cdf import sum_normal_cdf
from mixwell.families.probit import latent_model, probit_offset
from mixwell.families.working import product_at, set_gamma_likelihood, weight_of
from mixwell.forest.routing import Singles
from mixwell.settings import Settings
from mixwell.terms import Role

MAX_ORDERED_CLASSES = 101
_FEWEST_FOR_A_PILOT, _LEAST_SHARE = 4, 2e-4  # of each class, so that every fold's fit meets it
_LEAST_FIRST_GAP = 1e-6
_PREFIX = "stretch_"
_STRETCH_TREES, _STRETCH_SD = 40, 0.15  # of the log of its square
_MOST_LOG = 60.0  # of that square, so that a slope cannot overflow far from the training rows


@dataclass(frozen=True, eq=False)
class Ordinal(Labelled):
    """A row is above class k with probability `Phi(offset + predictor - stretch * cutpoints[k])`."""

    anchor: int  # the cutpoint that is 0

    name = "ordinal"
    link_name = "latent function, in sds of its noise"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            len(self.classes) > 2 and type(self.anchor) is int and 0 <= self.anchor < len(self.classes) - 1
        ):
            raise ValueError("the classes are damaged")

    @classmethod
    def can_hold_out(cls, data: Data) -> bool:
        codes = find_classes(data)[2]
        rows, counts = np.bincount(codes), np.bincount(codes, data.counts)
        least_share = min(rows.min() / rows.sum(), counts.min() / counts.sum())
        return bool(rows.min() >= _FEWEST_FOR_A_PILOT and least_share >= _LEAST_SHARE)

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        classes, _, codes = find_classes(data, settings.ordinal)
        if len(classes) > MAX_ORDERED_CLASSES:
            raise ValueError(
                f"The target has {len(classes)} ordered classes, and the limit is {MAX_ORDERED_CLASSES}. "
                "Merge some, or treat it as a number."
            )
        below = np.bincount(codes, data.counts).cumsum()[:-1] / data.counts.sum()
        # The function's level is tied to the anchor, so the anchor goes where the rows pin it best.
        anchor = int(abs(below - 0.5).argmin()) if settings.offset is None else (len(classes) - 2) // 2
        first = ndtri(below.clip(1e-9, 1 - 1e-9))
        model = latent_model(
            cls(probit_offset(settings, 1 - below[anchor]), 1.0, classes, anchor),
            settings,
            data.values(np.zeros(len(codes)), labels=codes.astype(np.int32)),
            gaps=np.diff(first).clip(_LEAST_FIRST_GAP),
        )
        return replace(model, predictors=(*model.predictors, _stretch_prior(settings)))

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        ratings = Ratings.of(model, state, self.anchor)
        return {
            0: BoundCall(_update_function, ratings, state.parameters["gaps"], state.rng),
            1: BoundCall(_update_stretch, ratings, state.rng),
        }

    def summaries(self, model: Model, state: State) -> list[BoundCall]:
        ratings = Ratings.of(model, state, self.anchor)
        return [BoundCall(_set_usual_stretch, ratings, state.parameters["usual_stretch"])]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"gaps": Parameter(len(self.classes) - 2, upper=1e6), "usual_stretch": Parameter()}

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """The data fix only the gaps times the stretch, so the cutpoints are given at its geometric mean."""
        usual = parameters["usual_stretch"]
        return {"cutpoints": self._cutpoints(parameters) * usual[:, None], "usual_stretch": usual}

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("latent", self.offset, 1.0), Meaning("stretch", 0.0, 0.5, _PREFIX)]

    def scale_name(self, predictor: int) -> str:
        return "log of the cutpoints' stretch" if predictor else super().scale_name(predictor)

    @property
    def quantity(self) -> str:
        return "probability"

    @property
    def labels(self) -> list[Any]:
        return self.classes.tolist()

    def mean(self, latent: Latent) -> Floats:
        scores = self._scores(latent)
        # Each side of the function is measured from its own end, so that a small probability keeps its digits.
        tails = np.copysign(ndtr(-abs(scores)), -scores)
        return np.diff(tails, prepend=0, append=0) + np.diff(~np.signbit(scores), prepend=False, append=True)

    def weighted_mean(self, latent: Latent, weights: Floats) -> Floats:
        cutpoints = self._cutpoints(latent.parameters).T.astype(np.float32)[..., None]
        function, stretches = latent.predictors[0], _stretches(latent)
        # As in `mean`, each side is measured from its own end.
        signs = np.where(np.arange(len(cutpoints)) < self.anchor, -1.0, 1.0)
        tails = [
            sign * sum_normal_cdf(function - cut * stretches, sign * self.offset, sign, weights)
            for sign, cut in zip(signs, cutpoints, strict=True)
        ]
        sums = -np.diff(np.transpose(tails), prepend=0, append=0)
        sums[:, self.anchor] += weights.sum()
        return sums.clip(0)

    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        return self.classes[(noise.normal()[..., None] > self._scores(latent)).sum(axis=2)]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        bounds = np.pad(
            self._cutpoints(latent.parameters), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf)
        )
        codes, centres = self.codes(y), self.link(latent.predictors[0])
        stretches = _stretches(latent)
        low, high = (bounds[:, side] * stretches - centres for side in (codes, codes + 1))
        outer, inner = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
        return inner + np.log(-np.expm1(outer - inner))

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        return super().calibration(latent, np.eye(len(self.classes))[self.codes(y)])

    def _cutpoints(self, parameters: dict[str, Floats]) -> Floats:
        """At a stretch of 1, shape (draw, cutpoint)."""
        ends = np.pad(parameters["gaps"], ((0, 0), (1, 0))).cumsum(axis=1)
        return ends - ends[:, self.anchor, None]

    def _scores(self, latent: Latent) -> Floats:
        """How far each row's cutpoints lie above its function, shape (draw, row, cutpoint)."""
        cutpoints = self._cutpoints(latent.parameters)[:, None] * _stretches(latent)[..., None]
        return cutpoints - self.link(latent.predictors[0])[..., None]


def _stretches(latent: Latent) -> Singles:
    return np.exp(latent.predictors[1].clip(-_MOST_LOG, _MOST_LOG) / 2)


def _stretch_prior(settings: Settings) -> PredictorPrior:
    """The additive effects learn their sds. The trees' is small and fixed, since a learnt one would not mix."""
    own = replace(settings, n_trees=min(settings.n_trees, _STRETCH_TREES), leaf_sd=None, leaf_df=math.inf)
    role = Role(_STRETCH_SD, prefix=_PREFIX, multiplies=True, is_weighted=True, has_groups=True)
    return PredictorPrior.of(own, role)


@callee
def _update_function(ratings: Ratings, gaps: Floats, rng: Generator) -> None:
    move_cutpoints(ratings, gaps, rng)
    function = ratings.function
    for row in range(len(ratings.labels)):
        low, high, centre, _ = row_bounds(ratings, row)
        n_latents, noise, _ = _noise(low, high, weight_of(ratings.weights, row), rng)
        if len(function.precision):
            function.precision[row] = n_latents
        function.residual[row], function.target[row] = noise, n_latents * (centre - ratings.offset) + noise
    function.noise_precision[0] = 1.0


@callee
def _update_stretch(ratings: Ratings, rng: Generator) -> None:
    """With each latent held at `u` times the stretch `s`, it has the likelihood `s * exp(s u f - (s u)**2 / 2)`.

    That has the gamma form in `s**2`, but for the factor `exp(s u f)`. If that rises with `s`, it is a series in
    powers of `s`, with a Poisson index. If it falls, it is a mixture of exponentials in `s**2`, with an inverse
    Gaussian rate.
    """
    for row in range(len(ratings.labels)):
        label, power, rate = ratings.labels[row], 0.0, 0.0
        # An end class that begins at the anchor says nothing of the stretch, and its latents would only hold it back.
        if 0 < abs(ratings.bounds[label]) < FAR or 0 < abs(ratings.bounds[label + 1]) < FAR:
            low, high, centre, stretch = row_bounds(ratings, row)
            n_latents, noise, squares = _noise(low, high, weight_of(ratings.weights, row), rng)
            cross = centre * (noise + n_latents * centre)
            power, rate = n_latents / 2, (squares + centre * noise + cross) / 2
            if cross > 0:
                power += poisson(cross, rng) / 2
            else:
                rate += _inverse_gaussian(-cross, rng) / 2
            rate /= stretch**2
        set_gamma_likelihood(ratings.squared_stretch, row, power, rate)
    ratings.squared_stretch.noise_precision[0] = 1.0


@inlined
def _inverse_gaussian(mean: float, rng: Generator) -> float:
    """Whose variance equals its mean, by Michael, Schucany and Haas's two roots."""
    half = rng.standard_normal() ** 2 / 2
    larger = mean + half + math.sqrt(half * (half + 2 * mean))
    return larger if rng.random() * (mean + larger) <= mean else mean**2 / larger


@callee
def _set_usual_stretch(ratings: Ratings, usual: Floats) -> None:
    total = n_observations = 0.0
    for row in range(len(ratings.labels)):
        weight = weight_of(ratings.weights, row)
        total += weight * math.log(product_at(ratings.squared_stretch, row))
        n_observations += weight
    usual[0] = math.exp(total / n_observations / 2)


@inlined
def _noise(low: float, high: float, repeats: float, rng: Generator) -> tuple[int, float, float]:
    """How many latents a row has, and the sums of their distances from the function and of those's squares."""
    n_latents = math.ceil(repeats)
    noise, squares = sums_between(low, high, n_latents, rng)
    if n_latents > repeats:
        below, above = (1 - DAMPING) * mass_above(-low), (1 - DAMPING) * mass_above(high)
        time = rng.standard_gamma(n_latents - repeats) / (1 - below - above)
        for start, stop, mass in ((-FAR, low, below), (high, FAR, above)):
            n_more = poisson(time * mass, rng)
            more, their_squares = sums_between(start, stop, n_more, rng)
            n_latents, noise, squares = n_latents + n_more, noise + more, squares + their_squares
    return n_latents, noise, squares
