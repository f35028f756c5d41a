"""What the families for classes share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families.accuracy import class_accuracy
from mixwell.families.base import Data, Family, Latent

MAX_TOTAL_WEIGHT = 10**9
MAX_CLASSES = 500


def find_classes(data: Data, order: Any = None) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.intp]]:
    """The classes, sorted or in this order; the first row of each; and each row's place among them."""
    classes, firsts, codes = np.unique(data.y, return_index=True, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}, and needs two.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES}. Merge rare ones."
        )
    if data.counts.sum() > MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"The weights add up to {data.counts.sum():.3g} repeats. A classifier's limit is {MAX_TOTAL_WEIGHT:,}."
        )
    if not order:
        return classes, firsts, codes
    if strays := [label for label in classes.tolist() if label not in order]:
        raise ValueError(f"The target has the class {strays[0]!r}, which its order leaves out.")
    ranked = np.argsort([order.index(label) for label in classes.tolist()])
    return classes[ranked], firsts[ranked], ranked.argsort()[codes]


@dataclass(frozen=True, eq=False)
class Labelled(Family):
    classes: NDArray[Any]  # sorted, or from lowest to highest

    has_intervals = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "classes", np.asarray(self.classes))
        if self.classes.ndim != 1 or len(np.unique(self.classes)) != len(self.classes):
            raise ValueError("the classes are damaged")

    @property
    def target_labels(self) -> list[Any]:
        return self.classes.tolist()

    def variance(self, latent: Latent) -> Floats:
        probabilities = self.mean(latent).mean(axis=0, keepdims=True)
        return probabilities * (1 - probabilities)

    def codes(self, y: NDArray[Any]) -> NDArray[np.intp]:
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        if strays := [label for label in y.tolist() if label not in places]:
            raise ValueError(f"The class {strays[0]!r} was not seen in training.")
        return np.array([places[label] for label in y.tolist()])

    def accuracy(
        self, forecast: Floats, observed: Floats, y: NDArray[Any], weights: Floats
    ) -> dict[str, float]:
        return class_accuracy(forecast, observed, weights)
