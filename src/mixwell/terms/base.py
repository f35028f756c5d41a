"""The one interface between a term and the rest. A term has a prior, a state in each chain, and draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.calls import BoundCall
from mixwell.forest.binning import Binning
from mixwell.forest.moves import Schedule
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms.rows import Block, TrainingRows
from mixwell.terms.shapley import Explainer, coalition_explainer

# When a step is made: in every sweep; when the residual is rebuilt from the target; for a kept draw;
# in the first half of the warm-up; and after it.
ALWAYS, REBUILD, KEEP, EARLY, LATE = range(5)
_VISITS_WITHOUT_TREES = 40


class Step(NamedTuple):
    when: int
    call: BoundCall
    period: int = 1  # It is made only in the sweeps whose number leaves `phase` when divided by this.
    phase: int = 0


class Role(NamedTuple):
    """What a family asks of one predictor."""

    sd: float  # the default prior sd of the whole predictor
    unit: float = 1.0  # the engine's 1, in the user's units
    prefix: str = ""  # of its parameters' names
    multiplies: bool = False  # its likelihood has the gamma form
    is_weighted: bool = False  # its rows differ in precision, even without weights
    precision_varies: bool = False  # from sweep to sweep
    n_columns: int | None = None  # it may use only the first so many
    intercept_share: float = 1.0  # of `sd`, for the prior sd of an intercept
    additive_thin: int = 1  # its additive effects are updated in at most one of so many sweeps
    has_groups: bool = False  # though it has a prefix, it gets group effects and a treatment's effect

    @property
    def takes_effects(self) -> bool:
        return self.has_groups or not self.prefix


class LinearPart(NamedTuple):
    """Coefficients of a term in one chain, each normal about 0. They multiply features, or belong to levels."""

    coefficients: Floats
    sds: Floats
    sd_places: NDArray[np.intp]  # of each coefficient's prior sd
    levels: NDArray[Any] | None = None  # each row's coefficient
    feature: Callable[[int, Any], Floats] | None = None  # one coefficient's, at some rows
    subtracting: Callable[[Floats], BoundCall] | None = None  # takes changes in them out of the residual

    @classmethod
    def of_levels(cls, effects: Floats, sd: Floats, levels: NDArray[Any]) -> Self:
        return cls(effects, sd, np.zeros(len(effects), np.intp), levels)


class TermDraws(ABC):
    """A term's kept draws, on the engine's scale. They need nothing from training to predict."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def scales(self) -> dict[str, Floats]:
        """Its parameters by name, shape (draw, ...). Each has the predictor's units."""

    def parameters(self, names: Sequence[str], unit: float) -> dict[str, Floats]:
        """In the user's units, given the columns' names."""
        return {name: values * unit for name, values in self.scales.items()}

    def watched(self) -> list[Floats]:
        """Those of its parameters that the verdict judges, shape (draw, size)."""
        return []

    @abstractmethod
    def select(self, draws: NDArray[np.intp]) -> Self: ...

    @classmethod
    @abstractmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self: ...

    @abstractmethod
    def add_to(self, block: Block, sums: Singles) -> None:
        """Add each draw's values to `sums`, of shape (draw, padded row)."""

    @abstractmethod
    def averaged(self) -> Self:
        """Draws that add up to the mean of these, and are quicker to evaluate."""

    @abstractmethod
    def part(self, columns: Sequence[int], jointly: bool) -> Self | None:
        """The part that depends on any of the columns, or `jointly` on all. None if nothing does."""

    def average_on_grid(self, rows: Block, grid: Block, columns: Sequence[int]) -> NDArray[Any]:
        """The average over the rows, with the columns set to each of the grid's rows: shape (draw, point)."""
        averages = np.repeat(self.at(rows).mean(axis=1, dtype=np.float64)[:, None], len(grid.X), axis=1)
        if (part := self.part(columns, jointly=False)) is not None:
            usual = part.at(rows)
            for point, values in enumerate(grid.X[:, columns]):
                with rows.holding(dict(zip(columns, values, strict=True))):
                    averages[:, point] += (part.at(rows) - usual).mean(axis=1, dtype=np.float64)
        return averages

    def add_on_grid(self, rows: Block, grid: Block, columns: Sequence[int], sums: Singles) -> None:
        """Add each row's values, with the columns set so, to `sums`, of shape (point, draw, padded row)."""
        others = [column for column in range(rows.X.shape[1]) if column not in columns]
        if not others or self.part(others, jointly=False) is None:
            sums += self.at(grid).T[..., None]
            return
        for values, at_point in zip(grid.X[:, columns], sums, strict=True):
            with rows.holding(dict(zip(columns, values, strict=True))):
                self.add_to(rows, at_point)

    def shapley(self, background: Block) -> Explainer:
        """What adds its interventional Shapley values to an array. `part` must know every column that it uses."""
        return coalition_explainer(self, background)

    def at(self, block: Block) -> Singles:
        """Shape (draw, row)."""
        sums = aligned_zeros((len(self), block.table.bins.shape[1]), np.float32)
        self.add_to(block, sums)
        return sums[:, : len(block.X)]

    @abstractmethod
    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """Its lines in the table of trees, as `terms.nodes.node_lines` describes."""

    @abstractmethod
    def to_arrays(self) -> dict[str, NDArray[Any]]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        """They may come from a damaged file: anything that a kernel would trip over raises ValueError."""


class TermState(ABC):
    """A term in one chain."""

    @abstractmethod
    def start(self, rng: Generator, is_flat: bool) -> None:
        """Take a dispersed first state, whose value is 0 throughout if it `is_flat`."""

    @abstractmethod
    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        """Its update against the residual, its subtraction from a rebuilt one, and the keeping of a draw."""

    @abstractmethod
    def make_room(self) -> None:
        """Called when one of its steps returns False. `steps` is then asked again, and that step repeated."""

    @abstractmethod
    def take_draws(self) -> list[TermDraws]:
        """Those kept since the last call. Any after the first belong to the predictors that follow."""

    @abstractmethod
    def current(self) -> TermDraws:
        """Its present value, as one draw."""

    def linear_parts(self) -> list[LinearPart]:
        return []

    def couple(self, part: LinearPart, multiplier: Floats | None) -> None:  # noqa: B027
        """Another term's part reaches this predictor, times each row's `multiplier`. It may move with that."""

    def row_arrays(self) -> dict[str, Singles]:
        """Any that it keeps up to date, and could find again only to within rounding."""
        return {}

    def to_json(self) -> dict[str, Any]:
        """What it needs beside that draw to go on."""
        return {}

    @abstractmethod
    def restore(self, draw: Any, saved: dict[str, Any]) -> None:
        """Take up what `current` and `to_json` gave, or raise ValueError."""


class Term(ABC):
    """A term's prior, which all chains share. Subclasses are frozen dataclasses."""

    kind: ClassVar[str]  # its name in files and tables
    draws: ClassVar[type[TermDraws]]
    n_trees: int = 0

    @classmethod
    @abstractmethod
    def for_role(cls, settings: Settings, role: Role) -> Self | None:
        """None if this predictor is to go without it."""

    @property
    def is_plain(self) -> bool:
        """Whether it is a forest as Chipman, George and McCulloch had it."""
        return False

    @property
    def n_visits(self) -> float:
        """Its work in a sweep, in visits to a hard tree."""
        return self.n_trees or _VISITS_WITHOUT_TREES

    def prepared(self, X: Floats, training: TrainingRows) -> Self | None:
        """With whatever its chains can share about the rows, or None if they leave it nothing to do.

        `X` is in the user's order.
        """
        return self

    @abstractmethod
    def new_state(self, training: TrainingRows, predictor: Predictor) -> TermState:
        """With a value of 0."""


def standardised(name: str, scale: float, unit: float) -> float:
    """A scale that the user gave, in the engine's units."""
    if not 1e-9 <= scale / unit <= 1e9:
        raise ValueError(f"{name} is {scale:g}, far from the target's own scale of {unit:g}.")
    return float(scale) / unit


def rounded(scale: float) -> float:
    """So that the order of a sum cannot change the prior, and with it every draw."""
    return float(f"{scale:.3g}")
