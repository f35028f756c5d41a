"""Two classes, by Albert and Chib's latent normals: one latent for each repeat of a row.

A fractional weight is rounded up, and the surplus `b` is taken back exactly. With `p` the probability of the row's
own class, `p**-b` is the series of `C(b + k - 1, k) * (1 - p)**k` over `k`. So the row also gets a negative
binomial number `k` of latents from the other class. So that `k` stays bounded, the series is damped to that
of `(p + 1e-6 * (1 - p))**-b`.

Only the sum of a row's latents is needed. Past 256 of them, it is drawn from the shifted gamma distribution that has
its first three cumulants. For `n` latents, that distribution function is within `0.02 / n` of the exact one. It
becomes exact at both extremes of the margin, where a latent is normal or exponential.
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
from mixwell.families.base import Data, Latent, Model, Pilot, PredictorPrior, State
from mixwell.families.labelled import Labelled, find_classes
from mixwell.families.noise import Noise
from mixwell.families.working import sum_at
from mixwell.forest.routing import Singles
from mixwell.forest.state import Forest, Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_PRIOR_SD = 1.5  # Most probabilities then lie between Phi(-3) and Phi(3).
_DAMPING = 1e-6
_MOST_SUMMED = 256
_COST_OF_GAMMA = 8  # in latents
_FAR_BOUND, _FRACTION_DEPTH = 4.0, 40
_LEAST_SKEWNESS = 1e-6  # Below this, a gamma draw would lose digits to its shift.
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
        classes, _, codes = find_classes(data)
        offset = float(
            ndtri(np.clip(data.mean(codes), 1e-9, 1 - 1e-9)) if settings.offset is None else settings.offset
        )
        if abs(offset) > 10:
            raise ValueError(f"offset is on the probit scale and must lie from -10 to 10, not {offset:g}.")
        values = data.values(2 * codes - 1)
        is_fractional = bool(np.any(values["weights"] % 1))
        return Model(
            cls(offset, 1.0, classes),
            values,
            (PredictorPrior.of(settings, Role(_PRIOR_SD, precision_varies=is_fractional)),),
            n_latents=float(
                np.where(values["weights"] > _MOST_SUMMED, _COST_OF_GAMMA, values["weights"]).sum()
            ),
            # The other class's latents would hold a row that began far on its wrong side.
            starts_flat=is_fractional,
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        rows = model.values["y"], model.values["weights"]
        return {0: BoundCall(_update, state.predictors[0], *rows, float(self.offset), state.rng)}

    @property
    def quantity(self) -> str:
        return f"P({self.classes[1]})"

    def mean(self, latent: Latent) -> Floats:
        return ndtr(self.link(latent.predictors[0]))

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


@callee
def _update(predictor: Predictor, signs: Singles, weights: Floats, offset: float, rng: Generator) -> None:
    for row in range(len(signs)):
        fit = sum_at(predictor, row)
        margin = signs[row] * (fit + offset)
        if len(weights):
            n_latents, noise = _repeated_noise(margin, weights[row], rng)
            predictor.precision[row] = n_latents
        else:
            n_latents, noise = 1, _normal_above(-margin, rng)
        predictor.residual[row] = signs[row] * noise
        predictor.target[row] = n_latents * fit + predictor.residual[row]
    predictor.noise_precision[0] = 1.0


@kernel
def _repeated_noise(margin: float, repeats: float, rng: Generator) -> tuple[int, float]:
    """How many latents a row has, and the sum of their distances from `margin`."""
    n_own, n_other, noise = math.ceil(repeats), 0, 0.0
    if n_own > repeats:
        against = (1 - _DAMPING) * math.erfc(margin / math.sqrt(2)) / 2
        odds_against = against / (1 - against)
        # A gamma mixture of Poisson counts, taken as arrivals in that much time.
        time_left = rng.standard_gamma(n_own - repeats) * odds_against
        while time_left > _MOST_SUMMED:
            n_certain = int(
                time_left - 8 * math.sqrt(time_left)
            )  # Fewer arrive with probability under 1e-15.
            n_other, time_left = n_other + n_certain, time_left - rng.standard_gamma(n_certain)
        noise -= _sum_above(margin, n_other, rng)
        time_left -= rng.standard_exponential()
        while time_left > 0:
            n_other += 1
            noise -= _normal_above(margin, rng)
            time_left -= rng.standard_exponential()
    return n_own + n_other, noise + _sum_above(-margin, n_own, rng)


@kernel
def _sum_above(bound: float, n: int, rng: Generator) -> float:
    """The sum of `n` standard normal draws that exceed `bound`."""
    if n <= _MOST_SUMMED:
        total = 0.0
        for _ in range(n):
            total += _normal_above(bound, rng)
        return total
    mean, variance, third = _cumulants_above(bound)
    skewness = third / variance / math.sqrt(n * variance)
    if skewness < _LEAST_SKEWNESS:
        return n * mean + math.sqrt(n * variance) * rng.standard_normal()
    shape = 4 / skewness**2
    return n * mean + math.sqrt(n * variance / shape) * (rng.standard_gamma(shape) - shape)


@kernel
def _cumulants_above(bound: float) -> tuple[float, float, float]:
    """The first three, of a standard normal draw that exceeds `bound`."""
    if bound < _FAR_BOUND:
        mean = math.sqrt(2 / math.pi) * math.exp(-(bound**2) / 2) / math.erfc(bound / math.sqrt(2))
        variance = 1 - mean * (mean - bound)
        return mean, variance, mean * ((mean - bound) ** 2 - variance)
    # Those differences would cancel. Laplace's continued fraction gives the ratios of the excess's successive moments.
    first = second = third = 0.0
    for order in range(_FRACTION_DEPTH, 0, -1):
        first, second, third = order / (bound + first), first, second
    return bound + first, first * (second - first), first * (second * (third - 3 * first) + 2 * first**2)


@kernel
def _normal_above(bound: float, rng: Generator) -> float:
    """A standard normal draw given that it exceeds `bound`, however far out that is."""
    if bound < 0.5:
        while True:
            draw = rng.standard_normal()
            if bound >= 0:
                draw = abs(draw)
            if draw > bound:
                return draw
    # Robert's rejection from the best-fitting exponential.
    rate = (bound + math.sqrt(bound**2 + 4)) / 2
    while True:
        draw = bound + rng.standard_exponential() / rate
        if 2 * rng.standard_exponential() > (draw - rate) ** 2:
            return draw
