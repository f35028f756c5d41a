"""Two classes by a probit link, and more by a product of trees for each, or by one tree of frequencies."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, log_softmax, logsumexp, ndtr, ndtri, softmax
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mixwell.aliases import Floats
from mixwell.forest.problem import Outcome, Problem
from mixwell.forest.state import DIRICHLET
from mixwell.forest.table import padded
from mixwell.models.responses.base import Data, Latent, Response
from mixwell.models.responses.chances import Chance
from mixwell.models.responses.priors import as_product, forest_prior

MAX_LATENTS = 10**9
MAX_CLASSES = 500
_PROBIT_SD = 1.5  # Most probabilities then lie between Phi(-3) and Phi(3).
_LOG_ODDS_SD = 2.5
_DIRICHLET_SD = math.sqrt(2)  # half a row of each class in every leaf


def check_labels(y: Any) -> NDArray[Any]:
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


def pose_classes(model: Any, data: Data, is_one_tree: bool) -> tuple[Response, Problem]:
    classes, firsts, codes = np.unique(data.y, return_index=True, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}, and needs two.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES}. Merge rare ones."
        )
    if data.repeats.sum() > MAX_LATENTS:
        raise ValueError(
            f"The weights add up to {data.repeats.sum():.3g} repeats. A classifier's limit is {MAX_LATENTS:,}."
        )
    if len(classes) == 2:
        return Binary.pose(model, data, classes, codes)
    return Classes.pose(model, data, classes, firsts.argsort().argsort(), codes, is_one_tree)


@dataclass(frozen=True, eq=False)
class _Labelled(Response):
    classes: NDArray[Any]  # sorted

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "classes", np.asarray(self.classes))
        if self.classes.ndim != 1 or len(np.unique(self.classes)) != len(self.classes):
            raise ValueError("the classes are damaged")

    def variance(self, latent: Latent) -> Floats:
        chances = self.mean(latent).mean(axis=0, keepdims=True)
        return chances * (1 - chances)

    def codes(self, y: NDArray[Any]) -> NDArray[np.intp]:
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        if strays := [label for label in y.tolist() if label not in places]:
            raise ValueError(f"The class {strays[0]!r} was not seen in training.")
        return np.array([places[label] for label in y.tolist()])


@dataclass(frozen=True, eq=False)
class Binary(_Labelled):
    """The second class has probability `Phi(offset + forest)`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.classes) != 2:
            raise ValueError("the classes are damaged")

    @classmethod
    def pose(
        cls, model: Any, data: Data, classes: NDArray[Any], codes: NDArray[np.intp]
    ) -> tuple[Self, Problem]:
        offset = float(
            ndtri(np.clip(data.mean(codes), 1e-9, 1 - 1e-9)) if model.offset is None else model.offset
        )
        if abs(offset) > 10:
            raise ValueError(f"offset is on the probit scale and must lie from -10 to 10, not {offset:g}.")
        outcome = Outcome((2 * codes - 1).astype(np.float32), data.repeats, offset=offset)
        return cls(offset, 1.0, classes), Problem(
            data.table, "probit", outcome, (forest_prior(model, _PROBIT_SD),)
        )

    @property
    def quantity(self) -> str:
        return f"P({self.classes[1]})"

    def mean(self, latent: Latent) -> Floats:
        return ndtr(self.link(latent.forests[0]))

    def observe(self, latent: Latent, chance: Chance) -> NDArray[Any]:
        return self.classes[(self.link(latent.forests[0]) > chance.normal()).astype(np.intp)]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return log_ndtr((2 * self.codes(y) - 1) * self.link(latent.forests[0]))

    def expected_and_seen(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats]:
        return super().expected_and_seen(latent, self.codes(y).astype(float))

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
        return evidence, (mass * ndtr(self.link(grid))).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Classes(_Labelled):
    """A class's probability is proportional to its share times the exponential of its forest.

    The forests are in the order in which their classes first appear, so renaming classes changes no draw.
    """

    forests: list[int]  # of each class
    shares: list[float]

    quantity = "probability"

    def __post_init__(self) -> None:
        super().__post_init__()
        is_ordering = (
            sorted(self.forests) == list(range(len(self.shares))) and np.array(self.forests).dtype.kind == "i"
        )
        if not (
            is_ordering and len(self.shares) == len(self.classes) > 2 and all(0 < s <= 1 for s in self.shares)
        ):
            raise ValueError("the classes are damaged")

    @classmethod
    def pose(
        cls,
        model: Any,
        data: Data,
        classes: NDArray[Any],
        forests: NDArray[np.intp],
        codes: NDArray[np.intp],
        is_one_tree: bool,
    ) -> tuple[Self, Problem]:
        if model.offset is not None:
            raise ValueError("offset is for two classes. Leave it out.")
        groups, outcome = (
            forests[codes].astype(np.int32),
            Outcome(np.zeros(len(codes), np.float32), data.repeats),
        )
        prior = as_product(forest_prior(model, _DIRICHLET_SD if is_one_tree else _LOG_ODDS_SD))
        if is_one_tree:
            tallies = padded(groups == np.arange(len(classes))[:, None], np.float32)
            tallies[:, : len(groups)] *= data.counts
            prior = prior._replace(leaf_kind=DIRICHLET, is_weighted=False)
            problem = Problem(data.table, "dirichlet", outcome._replace(tallies=tallies), (prior,))
            return cls(0.0, 1.0, classes, forests.tolist(), [1.0] * len(classes)), problem
        counts = np.bincount(groups, data.weights)
        shares = np.maximum(counts / counts.sum(), 1e-9)
        outcome = outcome._replace(groups=groups, by_group=shares[None])
        problem = Problem(data.table, "multinomial", outcome, (prior,) * len(classes))
        return cls(0.0, 1.0, classes, forests.tolist(), shares[forests].tolist()), problem

    @property
    def n_forests(self) -> int:
        return len(self.classes)

    def _logits(self, latent: Latent) -> NDArray[Any]:
        return latent.forests[self.forests] + np.log(self.shares, dtype=np.float64)[:, None, None]

    def mean(self, latent: Latent) -> Floats:
        return np.moveaxis(softmax(self._logits(latent), axis=0), 0, 2)

    def observe(self, latent: Latent, chance: Chance) -> NDArray[Any]:
        return self.classes[
            (self.mean(latent).cumsum(axis=2)[..., :-1] < chance.uniform()[..., None]).sum(axis=2)
        ]

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return log_softmax(self._logits(latent), axis=0)[self.codes(y), :, np.arange(len(y))].T

    def expected_and_seen(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats]:
        return super().expected_and_seen(latent, np.eye(len(self.classes))[self.codes(y)])
