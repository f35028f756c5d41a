"""Between the user's target and the engine's: checks, default scales, and the way back to the user's units."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mixwell.forest.families.outcome import GAUSSIAN, PROBIT, Outcome
from mixwell.forest.scales import ScalePrior

Floats = NDArray[np.float64]

MAX_LATENTS = 10**9
_FURTHEST_OFFSET = 1000  # in ranges of the target, beyond which float32 would blur it


@dataclass(frozen=True)
class Numeric:
    """The engine sees `(y - offset) / scale`, or the same of log y."""

    offset: float
    scale: float  # the range of the target
    log: bool

    has_noise = True

    @staticmethod
    def check(y: Any, log: bool) -> Floats:
        numbers = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
        if log and numbers.min() <= 0:
            row = int(numbers.argmin())
            raise ValueError(f"A log scale needs a positive target, but row {row} has {numbers[row]:g}.")
        return np.log(numbers) if log else numbers

    @classmethod
    def learn(cls, y: Floats, weights: Floats | None, offset: float | None, log: bool) -> Self:
        low, high = float(y.min()), float(y.max())
        if not math.isfinite(high - low):
            raise ValueError("The target's range overflows floating point. Rescale it.")
        scale = high - low or abs(low - (low if offset is None else offset)) or 1e-6 * (abs(low) or 1.0)
        mean = low + scale * float(np.average((y - low) / scale, weights=weights))
        if offset is not None and abs(offset - mean) > _FURTHEST_OFFSET * scale:
            raise ValueError(
                f"offset is {offset:g}, far from the target, which runs from {low:g} to {high:g}."
            )
        return cls(mean if offset is None else float(offset), scale, log)

    def outcome(self, y: Floats, repeats: Floats, noise: ScalePrior) -> Outcome:
        return Outcome(GAUSSIAN, ((y - self.offset) / self.scale).astype(np.float32), repeats, noise, 0.0)

    def forest_sd(self, y: NDArray[Any], weights: Floats | None) -> float:
        """The default prior sd of the forest, in the engine's units: the target's, or more if it has long tails."""
        return max(math.sqrt(np.average(np.square(y, dtype=np.float64), weights=weights)), 1 / 8)

    @property
    def is_linear(self) -> bool:
        return not self.log

    def mean_shift(self, sigma: Floats) -> Floats:
        """What to add to the forest so that `to_units` gives the mean. A lognormal's lies above its median."""
        return sigma**2 * self.scale / 2 if self.log else np.zeros_like(sigma)

    def to_units(self, latent: NDArray[Any]) -> Floats:
        values = np.multiply(latent, self.scale, dtype=np.float64)
        values += self.offset
        return np.exp(values, out=values) if self.log else values

    def variance(self, mean: Floats, sigma: float) -> Floats:
        """Of an observation with this mean."""
        return (sigma * mean if self.log else np.full_like(mean, sigma)) ** 2

    def observe(self, latent: NDArray[Any]) -> NDArray[Any]:
        """The observations that go with the forest plus noise."""
        return self.to_units(latent)

    def fit_leaves(
        self, totals: Floats, weights: Floats, leaf_sd: float, sigma: float
    ) -> tuple[Floats, Floats]:
        """Each leaf's log marginal likelihood and posterior mean, in a model of one tree."""
        variance = 1 / (leaf_sd**-2 + weights / sigma**2)
        mean = totals / sigma**2 * variance
        evidence = (np.log(variance / leaf_sd**2) + mean**2 / variance) / 2
        return evidence, self.to_units(mean + self.mean_shift(np.sqrt(variance + sigma**2)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        response = cls(float(saved["offset"]), float(saved["scale"]), bool(saved["log"]))
        if not (math.isfinite(response.offset) and 0 < response.scale < math.inf):
            raise ValueError("the target's scale is not a positive number")
        return response


@dataclass(frozen=True, eq=False)
class Binary:
    """The second class has probability `Phi(offset + forest)`."""

    offset: float
    classes: NDArray[Any]

    scale = 1.0
    has_noise = is_linear = False

    @staticmethod
    def check(y: Any) -> NDArray[Any]:
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind in "Of":
            # NaN differs from itself, and pandas' NA gives neither True nor False.
            gaps = [label is None or (label == label) is not True for label in labels.tolist()]
            if any(gaps):
                raise ValueError(f"Input y contains NaN: the class of row {gaps.index(True)} is missing.")
        if labels.dtype.kind == "O" and not isinstance(labels[0], str) and len(set(map(type, labels))) == 1:
            labels = labels if isinstance(y, np.ndarray) else np.array(labels.tolist())
        check_classification_targets(labels)
        return labels

    @classmethod
    def learn(cls, y: NDArray[Any], weights: Floats | None, offset: float | None) -> Self:
        classes = np.unique(y)
        if len(classes) == 1:
            raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}, and needs two.")
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. The target has {len(classes)} classes."
            )
        if weights is not None and weights.sum() > MAX_LATENTS:
            raise ValueError(
                f"The weights count repeats and add up to {weights.sum():.3g}. A classifier's limit is {MAX_LATENTS:,}."
            )
        if offset is not None and abs(offset) > 10:
            raise ValueError(f"offset is on the probit scale and must lie from -10 to 10, not {offset:g}.")
        share = np.clip(np.average(y == classes[1], weights=weights), 1e-9, 1 - 1e-9)
        return cls(float(ndtri(share) if offset is None else offset), classes)

    def outcome(self, y: NDArray[Any], repeats: Floats, noise: ScalePrior) -> Outcome:
        return Outcome(
            PROBIT, np.where(y == self.classes[1], 1, -1).astype(np.float32), repeats, noise, self.offset
        )

    def forest_sd(self, y: NDArray[Any], weights: Floats | None) -> float:
        return 1.5  # most probabilities then lie between Phi(-3) and Phi(3)

    def mean_shift(self, sigma: Floats) -> Floats:
        return np.zeros_like(sigma)

    def to_units(self, latent: NDArray[Any]) -> Floats:
        return ndtr(np.add(latent, self.offset, dtype=np.float64))

    def variance(self, mean: Floats, sigma: float) -> Floats:
        return mean * (1 - mean)

    def observe(self, latent: NDArray[Any]) -> NDArray[Any]:
        return self.classes[(latent > -self.offset).astype(np.intp)]

    def fit_leaves(
        self, totals: Floats, weights: Floats, leaf_sd: float, sigma: float
    ) -> tuple[Floats, Floats]:
        """As for `Numeric`, by quadrature on a grid that closes in on each leaf's posterior."""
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
        return evidence, (mass * self.to_units(grid)).sum(axis=1)

    def to_json(self) -> dict[str, Any]:
        return {"offset": self.offset, "classes": self.classes.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        response = cls(float(saved["offset"]), np.array(saved["classes"]))
        if not (math.isfinite(response.offset) and response.classes.shape == (2,)):
            raise ValueError("the classes are damaged")
        return response


Response = Numeric | Binary
