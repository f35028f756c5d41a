"""What a fitted model needs to know about its kind of target."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from mixwell.aliases import Floats
from mixwell.forest.table import Table
from mixwell.models.responses.chances import Chance


def or_ones(weights: Floats | None, n_rows: int) -> Floats:
    return np.ones(n_rows) if weights is None else weights


class Data(NamedTuple):
    """The training rows, without those of weight 0."""

    X: Floats  # encoded
    y: NDArray[Any]
    weights: Floats | None
    table: Table

    @property
    def repeats(self) -> Floats:
        return np.zeros(0) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats:
        return or_ones(self.weights, len(self.y))

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values.astype(np.float64), weights=self.weights))


class Latent(NamedTuple):
    """Draws at some rows, on the engine's scale."""

    forests: NDArray[np.float32]  # (forest, draw, row)
    scales: Floats  # (draw, scale)
    X: Floats


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """Methods return arrays of shape (draw, row), in the user's units. The fields are what a model file holds."""

    offset: float
    scale: float  # of forest 0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.offset) and 0 < self.scale < math.inf):
            raise ValueError("the target's scale is not a positive number")

    @property
    def has_noise(self) -> bool:
        """Whether the first of the scales is a noise sd."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether the mean is `link` of forest 0."""
        return False

    @property
    def n_forests(self) -> int:
        return 1

    @property
    def n_hidden(self) -> int:
        """Encoded columns that follow the user's."""
        return 0

    @property
    def n_parameters(self) -> int:
        return 0

    @property
    @abstractmethod
    def quantity(self) -> str:
        """What `mean` is, in a word or two."""

    @abstractmethod
    def mean(self, latent: Latent) -> Floats:
        """With three or more classes, it has a last axis for them."""

    @abstractmethod
    def variance(self, latent: Latent) -> Floats:
        """Of what one row tells about its mean."""

    @abstractmethod
    def observe(self, latent: Latent, chance: Chance) -> NDArray[Any]:
        """New observations."""

    @abstractmethod
    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats: ...

    def expected_and_seen(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """For each row, a posterior mean and the number that it should equal on average."""
        return self.mean(latent).mean(axis=0), y

    def parameters(self, scales: Floats) -> dict[str, Floats]:
        """By name, from an array whose last axis lists the scales."""
        noise = {"sigma": scales[..., 0] * self.scale} if self.has_noise else {}
        return noise | {"leaf_sd": scales[..., 1] * self.scale}

    def link(self, forest: NDArray[Any]) -> Floats:
        """The scale on which the trees add up."""
        values = np.multiply(forest, self.scale, dtype=np.float64)
        values += self.offset
        return values

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"kind": type(self).__name__}


def numbers(values: Any, name: str) -> Floats:
    """One finite number for each row."""
    return check_array(column_or_1d(values, warn=True), ensure_2d=False, dtype=np.float64, input_name=name)


def require_rows(is_right: NDArray[np.bool_], values: Floats, rule: str) -> None:
    if not is_right.all():
        row = int(is_right.argmin())
        raise ValueError(f"{rule}, but row {row} has {values[row]:g}.")


def flags(values: Any, name: str) -> Floats:
    """0 or 1 for each row. Other codes are refused, since which of 1 and 2 means yes is a convention."""
    array = column_or_1d(values, warn=True)
    is_right = [(value == 0) is True or (value == 1) is True for value in array.tolist()]
    if not all(is_right):
        row = is_right.index(False)
        raise ValueError(
            f"{name} must be 0 or 1, or false or true, but row {row} has {array.tolist()[row]!r}."
        )
    return array.astype(np.float64)


def side_by_side(**columns: Floats) -> Floats:
    if len(set(map(len, columns.values()))) > 1:
        lengths = " and ".join(f"{name} has {len(values)}" for name, values in columns.items())
        raise ValueError(f"There are inconsistent numbers of samples: {lengths}.")
    return np.column_stack(list(columns.values()))
