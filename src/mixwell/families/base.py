"""The one interface between a likelihood and the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.compiling.calls import BoundCall
from mixwell.families.accuracy import number_accuracy
from mixwell.families.noise import Noise
from mixwell.families.targets import or_ones
from mixwell.forest.binning import Binning
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Forest, Predictor
from mixwell.forest.table import Table
from mixwell.settings import Settings
from mixwell.terms import TERMS, Role, Term
from mixwell.terms.base import ALWAYS, Step, standardised
from mixwell.terms.offset import OffsetTerm
from mixwell.terms.rows import Rows


class Data(NamedTuple):
    """The training rows in the user's order, without those of weight 0."""

    rows: Rows
    y: NDArray[Any]
    weights: Floats | None  # the power to which each row's likelihood is raised
    binning: Binning
    columns: Columns

    @property
    def table(self) -> Table:
        """Binned afresh, so that a large table's bins are held only in the engine's order."""
        return self.binning.table(self.rows.X)

    @property
    def counts(self) -> Floats:
        return or_ones(self.weights, len(self.y))

    def subset(self, rows: NDArray[np.intp]) -> Data:
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(rows=self.rows[rows], y=self.y[rows], weights=weights)

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values.astype(np.float64), weights=self.weights))

    def values(self, y: NDArray[Any], **others: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """A model's arrays, with the two that every family has."""
        return {
            "y": y.astype(np.float32),
            "weights": np.zeros(0) if self.weights is None else self.weights,
            **others,
        }


class Parameter(NamedTuple):
    size: int | None = None  # None for a single number
    lower: float = 0.0  # its support is open
    upper: float = math.inf


class Meaning(NamedTuple):
    """What a predictor stands for: `offset + scale * terms`, in the user's units."""

    name: str
    offset: float
    scale: float
    prefix: str = ""  # of its terms' parameters


class PredictorPrior(NamedTuple):
    role: Role
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, settings: Settings, role: Role) -> PredictorPrior:
        if (
            settings.leaf_sd is not None
        ):  # It then sets every term's scale, so that the prior need not see the target.
            sd = standardised(f"{role.prefix}leaf_sd", settings.leaf_sd, role.unit)
            role = role._replace(sd=sd * math.sqrt(settings.n_trees))
        terms = (term.for_role(settings, role) for term in TERMS)
        return cls(role, tuple(term for term in terms if term is not None))


@dataclass(frozen=True)
class Model:
    """A likelihood, its priors, and its data."""

    family: Family
    # Each has one entry for each row, or none, and is reordered with the rows. "y" starts the predictors' targets.
    values: dict[str, NDArray[Any]]
    predictors: tuple[PredictorPrior, ...]
    noise_prior: ScalePrior = ScalePrior(1.0, math.inf)
    constants: dict[str, Any] = field(default_factory=dict)  # whatever else the family's update needs
    start: dict[str, Any] = field(default_factory=dict)  # of each parameter, if not 1
    n_latents: float = 0.0  # drawn in a sweep, if they far outnumber the rows
    weights_are_precisions: bool = False
    starts_flat: bool = False  # a poor start would last, so begin at 0 with the whole likelihood

    @property
    def n_trees(self) -> int:
        return sum(term.n_trees for predictor in self.predictors for term in predictor.terms)

    @property
    def is_plain(self) -> bool:
        """Whether it has only hard trees, with no half-Cauchy scale."""
        return all(term.is_plain for predictor in self.predictors for term in predictor.terms)

    @property
    def n_visits(self) -> float:
        """The work of a sweep, in visits to a hard tree."""
        return sum(term.n_visits for predictor in self.predictors for term in predictor.terms)

    @property
    def n_observations(self) -> float:
        return float(
            (not self.weights_are_precisions and self.values["weights"].sum()) or len(self.values["y"])
        )


class State(NamedTuple):
    """What a family's update works on, in one chain."""

    predictors: list[Predictor]
    stack: Predictor  # the same arrays, with a first axis for the predictors
    parameters: dict[str, Floats]  # a single number is an array of one
    rng: Generator


class Latent(NamedTuple):
    """Draws at some rows, on the engine's scale."""

    predictors: NDArray[np.float32]  # (predictor, draw, row)
    parameters: dict[str, Floats]  # (draw, size)
    rows: Rows


# Runs one short chain of a model, with these moves and for so many sweeps, and gives its state at the end.
Pilot = Callable[[Model, Mapping[str, float], int], State]


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """Its fields are what a model file holds. Methods return arrays of shape (draw, row), in the user's units."""

    offset: float
    scale: float  # of the first predictor

    name: ClassVar[str]
    link_name: ClassVar[str] = ""  # what the first predictor measures, unless that is the mean
    has_intervals: ClassVar[bool] = True  # for a new observation
    multiplies: ClassVar[bool] = False  # its predictors are products of trees
    usual_trees: ClassVar[int] = 200  # in each such product, beside additive effects
    budget_factor: ClassVar[float] = 1  # on the work that an automatic run may do
    is_piloted: ClassVar[bool] = False  # though it multiplies, pilot runs choose its trees' number and scale
    takes_precisions: ClassVar[bool] = False  # as weights
    extra_columns: ClassVar[tuple[str, ...]] = ()  # encoded after the user's

    def __post_init__(self) -> None:
        if not (math.isfinite(self.offset) and 0 < self.scale < math.inf):
            raise ValueError("the target's scale is not a positive number")

    # Fitting

    @classmethod
    def reserved_columns(cls, settings: Settings, columns: Columns) -> list[int]:
        """Those that the likelihood reads itself, and no term may use."""
        return []

    @classmethod
    def can_hold_out(cls, data: Data) -> bool:
        """Whether the model can still be specified without a random fifth of the rows."""
        return True

    @classmethod
    def is_separable(cls, settings: Settings, data: Data, pilot: Pilot) -> bool:
        """Whether the columns all but decide the target, so that only a plain sum of trees would mix."""
        return False

    @classmethod
    def settled(cls, settings: Settings, data: Data, pilot: Pilot) -> Settings:
        """With the family's own automatic choices made. A fit keeps them, so that it can go on under the same."""
        return settings

    @classmethod
    @abstractmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model: ...

    @classmethod
    def model_of(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        """As specified, with any known offset in each predictor that has no prefix."""
        model = cls.specify(settings, data, pilot)
        if settings.offset_column is None:
            return model
        predictors, column = [], data.columns.position(settings.offset_column)
        for (role, terms), meaning in zip(model.predictors, model.family.predictors, strict=True):
            offset = OffsetTerm.of(data.rows.X, column, data.weights, meaning.scale, role.multiplies)
            predictors.append(PredictorPrior(role, terms if role.prefix else (offset, *terms)))
        return replace(model, predictors=tuple(predictors))

    @abstractmethod
    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        """By predictor, the call that comes before its terms' in a sweep.

        It draws latents and parameters, and sets that predictor's `target`, `precision` and `noise_precision`.
        """

    def steps(self, model: Model, state: State) -> dict[int, list[Step]]:
        """Its updates, for a family whose predictors need no other calls."""
        return {number: [Step(ALWAYS, call)] for number, call in self.updates(model, state).items()}

    def links(self, model: Model) -> list[tuple[int, int, Floats]]:
        """Each predictor that is part of another: the numbers of the two, and the first's multiplier in each row."""
        return []

    def summaries(self, model: Model, state: State) -> list[BoundCall]:
        """Calls that set the parameters which only describe a draw, just before it is kept."""
        return []

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {}

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("mean", self.offset, self.scale)]

    # Reading the draws

    @property
    @abstractmethod
    def quantity(self) -> str:
        """What `mean` is, in a word or two."""

    @property
    def is_linear(self) -> bool:
        """Whether the mean is `link` of the first predictor."""
        return False

    @property
    def labels(self) -> list[Any]:
        """Of the last axis of `mean`, if it has one."""
        return []

    @property
    def target_labels(self) -> list[Any]:
        """The values that a target of classes can take."""
        return []

    @property
    def reserved(self) -> list[int]:
        """The `reserved_columns` of this fit."""
        return []

    @property
    def strata(self) -> list[int]:
        """Those of the reserved columns whose values each have parameters of their own, and so an importance."""
        return []

    def check_rows(self, rows: Rows) -> None:  # noqa: B027
        """Raise ValueError for rows that have no prediction."""

    def link(self, predictor: NDArray[Any]) -> Floats:
        """The first predictor, on the scale on which its terms add up."""
        _, offset, scale, _ = self.predictors[0]
        values = np.multiply(predictor, scale, dtype=np.float64)
        values += offset
        return values

    def scale_name(self, predictor: int) -> str:
        """What that predictor's `Meaning` measures, in a few words."""
        if predictor == 0 and (self.is_linear or self.link_name):
            return self.quantity if self.is_linear else self.link_name
        return f"linear predictor {self.predictors[predictor].name!r}"

    @property
    def explained(self) -> list[int]:
        """The predictors that Shapley values describe by default."""
        return [0]

    @abstractmethod
    def mean(self, latent: Latent) -> Floats:
        """The mean function."""

    def weighted_mean(self, latent: Latent, weights: Floats) -> Floats:
        """The mean function's weighted sum over the rows. Partial dependence asks for it at every point of a grid."""
        return np.tensordot(weights, self.mean(latent), (0, 1))

    @abstractmethod
    def variance(self, latent: Latent) -> Floats:
        """Of what one row tells about its mean."""

    @abstractmethod
    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        """New observations."""

    def limits(self, quantiles: Floats) -> Floats:
        """An interval for an observation, from quantiles that may fall between its possible values."""
        return quantiles

    @abstractmethod
    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats: ...

    def noise_sd(self, latent: Latent) -> Floats:
        raise ValueError("This outcome's noise follows from its mean. See predict_interval.")

    def zero_probability(self, latent: Latent) -> Floats:
        raise ValueError("This model has no hurdle. Fit with family='hurdle'.")

    def watched_noise(self, latent: Latent) -> Floats | None:
        """What the verdict judges beside the mean function, shape (draw, ...)."""
        return None

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return parameters

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"name": self.name}

    # Scores

    def shared_levels(self, latent: Latent) -> list[Floats]:
        """Draws of whatever many rows' predictors have in common, if the parameters can cancel it."""
        return []

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        """For each row: a forecast by which to group it, a posterior mean, and what that should equal on average."""
        expected = self.mean(latent).mean(axis=0)
        return expected, expected, y

    def accuracy(
        self, forecast: Floats, observed: Floats, y: NDArray[Any], weights: Floats
    ) -> dict[str, float]:
        """From the first and last of `calibration`, each of shape (row, 1 or class)."""
        return number_accuracy(forecast[:, 0], observed[:, 0], weights)

    # A single tree

    def leaf_evidence(self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]) -> Floats:
        """Each leaf's log marginal likelihood, beyond any that the engine has counted in its score."""
        raise NotImplementedError

    def leaf_predictions(
        self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]
    ) -> list[tuple[float, Any]]:
        """Each leaf's posterior mean, and the class whose probability that is or None."""
        raise NotImplementedError
