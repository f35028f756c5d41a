"""Two classes, by Albert and Chib's latent normals: one latent for each repeat of a row.

A fractional weight is rounded up, and the surplus `b` is taken back exactly. With `p` the probability of the row's
own class, `p**-b` is the series of `C(b + k - 1, k) * (1 - p)**k` over `k`. So the row also gets a negative
binomial number `k` of latents from the other class. So that `k` stays bounded, the series is damped to that
of `(p + 1e-6 * (1 - p))**-b`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from mixwell.aliases import Floats
from mixwell.compiling import callee, kernel
from mixwell.compiling.calls import BoundCall
from mixwell.families.arrivals import certain_arrivals
from mixwell.families.base import Data, Latent, Model, Pilot, PredictorPrior, State
from mixwell.families.labelled import Labelled, find_classes
from mixwell.families.latents import DAMPING, MOST_SUMMED, normal_above, sum_above
from mixwell.families.noise import Noise
from mixwell.families.normal_cdf import sum_normal_cdf
from mixwell.families.working import sum_at
from mixwell.forest.routing import Singles
from mixwell.forest.state import Forest, Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_PRIOR_SD = 1.5  # Most probabilities then lie between Phi(-3) and Phi(3).
_COST_OF_GAMMA = 8  # in latents
_FEWEST_FOR_A_PILOT = 10  # rows of each class


@dataclass(frozen=True, eq=False)
class Probit(Labelled):
    """The second class has probability `Phi(offset + predictor)`."""

    name = "probit"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.classes) != 2:
            raise ValueError("the classes are damaged")

    @classmethod
    def can_hold_out(cls, data: Data) -> bool:
        return bool(np.bincount(find_classes(data)[2]).min() >= _FEWEST_FOR_A_PILOT)

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        classes, _, codes = find_classes(data, settings.ordinal)
        family = cls(probit_offset(settings, data.mean(codes)), 1.0, classes)
        return latent_model(family, settings, data.values(2 * codes - 1))

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows = model.values["y"], model.values["weights"]
        return {0: BoundCall(_update, state.predictors[0], *rows, float(self.offset), state.rng)}

    @property
    def quantity(self) -> str:
        return f"P({self.classes[1]})"

    def mean(self, latent: Latent) -> Floats:
        return ndtr(self.link(latent.predictors[0]))

    def scale_name(self, predictor: int) -> str:
        return f"probit of {self.quantity}"

    def weighted_mean(self, latent: Latent, weights: Floats) -> Floats:
        return sum_normal_cdf(latent.predictors[0], self.offset, self.scale, weights)

    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        return self.classes[(self.link(latent.predictors[0]) > noise.normal()).astype(np.intp)]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return log_ndtr((2 * self.codes(y) - 1) * self.link(latent.predictors[0]))

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        return super().calibration(latent, self.codes(y).astype(float))

    def leaf_evidence(self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]) -> Floats:
        return self.integrate_leaves(leaves["total"], leaves["weight"], forest.leaf.precision**-0.5)[0]

    def leaf_predictions(
        self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]
    ) -> list[tuple[float, Any]]:
        means = self.integrate_leaves(leaves["total"], leaves["weight"], forest.leaf.precision**-0.5)[1]
        return [(mean, self.classes[1]) for mean in means.tolist()]

    def integrate_leaves(self, totals: Floats, weights: Floats, leaf_sd: float) -> tuple[Floats, Floats]:
        """Each leaf's log marginal likelihood and mean, on a grid that closes in on its posterior."""
        n_second, n_first = (weights + totals)[:, None] / 2, (weights - totals)[:, None] / 2
        centre, spread = np.zeros_like(n_first), np.full_like(n_first, leaf_sd)
        for _ in range(4):
            step = spread / 2
            grid = centre + step * np.arange(-16, 17)
            log_mass = n_second * log_ndtr(self.offset + grid) + n_first * log_ndtr(-self.offset - grid)
            log_mass += np.log(step / leaf_sd / math.sqrt(2 * math.pi)) - (grid / leaf_sd) ** 2 / 2
            evidence = logsumexp(log_mass, axis=1)
            mass = np.exp(log_mass - evidence[:, None])
            centre = (mass * grid).sum(axis=1, keepdims=True)
            spread = np.maximum(np.sqrt((mass * (grid - centre) ** 2).sum(axis=1, keepdims=True)), step / 6)
        return evidence, (mass * ndtr(self.link(grid))).sum(axis=1)


def probit_offset(settings: Settings, share: float) -> float:
    offset = float(ndtri(np.clip(share, 1e-9, 1 - 1e-9)) if settings.offset is None else settings.offset)
    if abs(offset) > 10:
        raise ValueError(f"offset is on the probit scale and must lie from -10 to 10, not {offset:g}.")
    return offset


def latent_model(
    family: Labelled, settings: Settings, values: dict[str, NDArray[Any]], **start: Floats
) -> Model:
    """With one predictor, which sees a standard normal latent for each repeat of a row."""
    weights = values["weights"]
    is_fractional = bool(np.any(weights % 1))
    return Model(
        family,
        values,
        (PredictorPrior.of(settings, Role(_PRIOR_SD, precision_varies=is_fractional)),),
        start=dict(start),
        n_latents=float(np.where(weights > MOST_SUMMED, _COST_OF_GAMMA, weights).sum()),
        # The other classes' latents would hold a row that began far on its wrong side.
        starts_flat=is_fractional,
    )


@callee
def _update(predictor: Predictor, signs: Singles, weights: Floats, offset: float, rng: Generator) -> None:
    for row in range(len(signs)):
        fit = sum_at(predictor, row)
        margin = signs[row] * (fit + offset)
        if len(weights):
            n_latents, noise = _repeated_noise(margin, weights[row], rng)
            predictor.precision[row] = n_latents
        else:
            n_latents, noise = 1, normal_above(-margin, rng)
        predictor.residual[row] = signs[row] * noise
        predictor.target[row] = n_latents * fit + predictor.residual[row]
    predictor.noise_precision[0] = 1.0


@kernel
def _repeated_noise(margin: float, repeats: float, rng: Generator) -> tuple[int, float]:
    """How many latents a row has, and the sum of their distances from `margin`."""
    n_own, n_other, noise = math.ceil(repeats), 0, 0.0
    if n_own > repeats:
        against = (1 - DAMPING) * math.erfc(margin / math.sqrt(2)) / 2
        odds_against = against / (1 - against)
        # A gamma mixture of Poisson counts, taken as arrivals in that much time.
        n_other, time_left = certain_arrivals(rng.standard_gamma(n_own - repeats) * odds_against, rng)
        noise -= sum_above(margin, n_other, rng)
        time_left -= rng.standard_exponential()
        while time_left > 0:
            n_other += 1
            noise -= normal_above(margin, rng)
            time_left -= rng.standard_exponential()
    return n_own + n_other, noise + sum_above(-margin, n_own, rng)
