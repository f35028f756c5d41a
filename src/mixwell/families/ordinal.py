"""Classes in an order: one latent function with standard normal noise, and cutpoints between the classes.

Weights are treated as in `probit.py`. The latents that take back a fractional weight's surplus fall outside the row's
own class, on either side.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri

from mixwell.aliases import Floats
from mixwell.compiling import callee, kernel
from mixwell.compiling.calls import BoundCall
from mixwell.families.arrivals import poisson
from mixwell.families.base import Data, Latent, Meaning, Model, Parameter, Pilot, State
from mixwell.families.cutpoints import Ratings, move_cutpoints
from mixwell.families.labelled import Labelled, find_classes
from mixwell.families.latents import DAMPING, mass_above, normal_between, sum_above, sum_between
from mixwell.families.noise import Noise
from mixwell.families.normal_cdf import sum_normal_cdf
from mixwell.families.probit import latent_model, probit_offset
from mixwell.families.working import sum_at
from mixwell.forest.state import Predictor
from mixwell.settings import Settings

MAX_ORDERED_CLASSES = 101
_FEWEST_FOR_A_PILOT, _LEAST_SHARE = 4, 2e-4  # of each class, so that every fold's fit meets it
_LEAST_FIRST_GAP = 1e-6


@dataclass(frozen=True, eq=False)
class Ordinal(Labelled):
    """A row is above class k with probability `Phi(offset + predictor - cutpoints[k])`."""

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
        return latent_model(
            cls(probit_offset(settings, 1 - below[anchor]), 1.0, classes, anchor),
            settings,
            data.values(np.zeros(len(codes)), labels=codes.astype(np.int32)),
            gaps=np.diff(first).clip(_LEAST_FIRST_GAP),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        gaps = state.parameters["gaps"]
        ratings = Ratings.of(
            model.values["labels"], model.values["weights"], self.offset, self.anchor, len(gaps)
        )
        return {0: BoundCall(_update, state.predictors[0], ratings, gaps, state.rng)}

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"gaps": Parameter(len(self.classes) - 2, upper=1e6)}

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return {"cutpoints": self._cutpoints(parameters)}

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("latent", self.offset, 1.0)]

    @property
    def quantity(self) -> str:
        return "probability"

    @property
    def labels(self) -> list[Any]:
        return self.classes.tolist()

    def mean(self, latent: Latent) -> Floats:
        scores = self._cutpoints(latent.parameters)[:, None] - self.link(latent.predictors[0])[..., None]
        # Each side of the function is measured from its own end, so that a small probability keeps its digits.
        tails = np.copysign(ndtr(-abs(scores)), -scores)
        return np.diff(tails, prepend=0, append=0) + np.diff(~np.signbit(scores), prepend=False, append=True)

    def weighted_mean(self, latent: Latent, weights: Floats) -> Floats:
        cutpoints = self._cutpoints(latent.parameters).T.astype(np.float32)[..., None]
        above = [sum_normal_cdf(latent.predictors[0] - cut, self.offset, 1.0, weights) for cut in cutpoints]
        return (-np.diff(np.transpose(above), prepend=weights.sum(), append=0)).clip(0)

    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        values = self.link(latent.predictors[0]) + noise.normal()
        return self.classes[(values[..., None] > self._cutpoints(latent.parameters)[:, None]).sum(axis=2)]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        bounds = np.pad(
            self._cutpoints(latent.parameters), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf)
        )
        codes, centres = self.codes(y), self.link(latent.predictors[0])
        low, high = bounds[:, codes] - centres, bounds[:, codes + 1] - centres
        outer, inner = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
        return inner + np.log(-np.expm1(outer - inner))

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        return super().calibration(latent, np.eye(len(self.classes))[self.codes(y)])

    def _cutpoints(self, parameters: dict[str, Floats]) -> Floats:
        ends = np.pad(parameters["gaps"], ((0, 0), (1, 0))).cumsum(axis=1)
        return ends - ends[:, self.anchor, None]


@callee
def _update(predictor: Predictor, ratings: Ratings, gaps: Floats, rng: Generator) -> None:
    move_cutpoints(predictor, ratings, gaps, rng)
    for row in range(len(ratings.labels)):
        fit, label = sum_at(predictor, row), ratings.labels[row]
        low, high = (
            ratings.bounds[label] - fit - ratings.offset,
            ratings.bounds[label + 1] - fit - ratings.offset,
        )
        if len(ratings.weights):
            n_latents, noise = _repeated_noise(low, high, ratings.weights[row], rng)
            predictor.precision[row] = n_latents
        else:
            n_latents, noise = 1, normal_between(low, high, rng)
        predictor.residual[row], predictor.target[row] = noise, n_latents * fit + noise
    predictor.noise_precision[0] = 1.0


@kernel
def _repeated_noise(low: float, high: float, repeats: float, rng: Generator) -> tuple[int, float]:
    """How many latents a row has, and the sum of their distances from the function."""
    n_own, n_below, n_above = math.ceil(repeats), 0, 0
    if n_own > repeats:
        below, above = (1 - DAMPING) * mass_above(-low), (1 - DAMPING) * mass_above(high)
        time = rng.standard_gamma(n_own - repeats) / (1 - below - above)
        n_below, n_above = poisson(time * below, rng), poisson(time * above, rng)
    noise = sum_between(low, high, n_own, rng) + sum_above(high, n_above, rng) - sum_above(-low, n_below, rng)
    return n_own + n_below + n_above, noise
