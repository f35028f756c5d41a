"""Three or more classes, none of which serves as a baseline.

A class's probability is proportional to its share of the rows times its own product of trees (Murray 2021). A gamma
latent in each row makes the classes' predictors independent.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Latent, Meaning, Model, Pilot, PredictorPrior, State
from mixwell.families.labelled import Labelled, find_classes
from mixwell.families.noise import Noise
from mixwell.families.working import set_gamma_likelihood, weight_of
from mixwell.forest.state import Predictor
from mixwell.settings import PLAIN_FOREST, Settings
from mixwell.terms import Role

_LOG_ODDS_SD = 2.5
_PILOT_TREES, _PILOT_SWEEPS = 50, 150
_SEPARABLE_SHARE = 0.15  # of the probability that a class's rows would miss without the columns


@dataclass(frozen=True, eq=False)
class Multinomial(Labelled):
    """The predictors are in the order in which their classes first appear, so renaming classes changes no draw."""

    places: list[int]  # of each class's predictor
    shares: list[float]

    name = "multinomial"
    multiplies = True

    def __post_init__(self) -> None:
        super().__post_init__()
        is_ordering = (
            sorted(self.places) == list(range(len(self.shares))) and np.array(self.places).dtype.kind == "i"
        )
        if not (
            is_ordering and len(self.shares) == len(self.classes) > 2 and all(0 < s <= 1 for s in self.shares)
        ):
            raise ValueError("the classes are damaged")

    @classmethod
    def is_separable(cls, settings: Settings, data: Data, pilot: Pilot) -> bool:
        """The latents hold a slope as firmly as if every row bore on it, and then only the doubtful few do."""
        plain = replace(
            settings.filled(PLAIN_FOREST), n_trees=_PILOT_TREES, additive=False, leaf_sd=None, groups=None
        )
        stack = pilot(cls.specify(plain, data, pilot), {"grow_prune": 1, "shift": 1}, _PILOT_SWEEPS).stack
        members, expected = (each[:, : len(data.y)] for each in (stack.precision, stack.residual))
        sizes = members.sum(axis=1)
        missed = 1 - (members * expected / expected.sum(axis=0)).sum(axis=1) / sizes
        return bool(np.any(missed < _SEPARABLE_SHARE * (1 - sizes / sizes.sum())))

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        classes, places, values = cls._labels(settings, data)
        counts = np.bincount(values["labels"], data.weights)
        shares = np.maximum(counts / counts.sum(), 1e-9)
        settings = replace(settings, additive=False) if settings.is_separable else settings
        prior = PredictorPrior.of(settings, Role(_LOG_ODDS_SD, multiplies=True, is_weighted=True))
        return Model(cls(0.0, 1.0, classes, places, shares[places].tolist()), values, (prior,) * len(classes))

    @staticmethod
    def _labels(settings: Settings, data: Data) -> tuple[NDArray[Any], list[int], dict[str, NDArray[Any]]]:
        classes, firsts, codes = find_classes(data)
        if settings.offset is not None or settings.offset_column:
            raise ValueError("offset is for two classes. Leave it out.")
        places = firsts.argsort().argsort()
        return (
            classes,
            places.tolist(),
            data.values(np.zeros(len(codes)), labels=places[codes].astype(np.int32)),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        shares = np.take(self.shares, np.argsort(self.places))
        return {
            0: BoundCall(
                _update, state.stack, model.values["labels"], model.values["weights"], shares, state.rng
            )
        }

    @property
    def predictors(self) -> list[Meaning]:
        return [
            Meaning(str(self.classes[k]), float(np.log(self.shares[k])), 1.0) for k in np.argsort(self.places)
        ]

    @property
    def quantity(self) -> str:
        return "probability"

    @property
    def labels(self) -> list[Any]:
        return self.classes.tolist()

    def _logits(self, latent: Latent) -> NDArray[Any]:
        return latent.predictors[self.places] + np.log(self.shares, dtype=np.float64)[:, None, None]

    def mean(self, latent: Latent) -> Floats:
        return np.moveaxis(softmax(self._logits(latent), axis=0), 0, 2)

    def weighted_mean(self, latent: Latent, weights: Floats) -> Floats:
        odds = latent.predictors[self.places] + np.log(self.shares, dtype=np.float32)[:, None, None]
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        return np.vecdot(odds, weights.astype(np.float32) / odds.sum(axis=0)).T.astype(np.float64)

    def scale_name(self, predictor: int) -> str:
        return "log probability, less its mean over the classes"

    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        return self.classes[
            (self.mean(latent).cumsum(axis=2)[..., :-1] < noise.uniform()[..., None]).sum(axis=2)
        ]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return log_softmax(self._logits(latent), axis=0)[self.codes(y), :, np.arange(len(y))].T

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        return super().calibration(latent, np.eye(len(self.classes))[self.codes(y)])


@callee
def _update(
    stack: Predictor, labels: NDArray[np.int32], weights: Floats, shares: Floats, rng: Generator
) -> None:
    """The latents are drawn for every class at once, so that the cost is linear in the classes."""
    for row in range(len(labels)):
        total = 0.0
        for label in range(len(shares)):
            total += shares[label] * (stack.residual[label, row] / stack.target[label, row])
        weight = weight_of(weights, row)
        latent = rng.standard_gamma(weight) / total
        for label in range(len(shares)):
            own = Predictor(
                stack.target[label],
                stack.residual[label],
                stack.precision[label],
                stack.noise_precision[label],
            )
            set_gamma_likelihood(own, row, weight * (label == labels[row]), latent * shares[label])
    for label in range(len(shares)):
        stack.noise_precision[label, 0] = 1.0
