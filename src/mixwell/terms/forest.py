"""A sum of trees with normal leaves, or a product of trees with gamma leaves."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from mixwell.compiling.calls import BoundCall
from mixwell.forest.moves import Schedule, make_schedule
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.recording import Recording, plant_forest, record_forest
from mixwell.forest.residual import subtract_forest
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.sparsity import draw_column_probabilities
from mixwell.forest.state import GAMMA, NORMAL, Forest, Predictor, new_forest, with_room
from mixwell.forest.sweep import sweep
from mixwell.forest.table import Table
from mixwell.settings import Settings
from mixwell.terms.base import (
    ALWAYS,
    KEEP,
    LATE,
    REBUILD,
    Role,
    Step,
    Term,
    TermDraws,
    TermState,
    rounded,
    standardised,
)
from mixwell.terms.forest_draws import ForestDraws
from mixwell.terms.gamma_leaf_scale import adopt_leaf_precision, note_log_fit, update_gamma_leaf_scale
from mixwell.terms.leaf_scale import GAMMA_SD_LIMITS, LearntScale, note_fit, update_leaf_scale
from mixwell.terms.rows import TrainingRows

_PRIOR_MOVES_PER_TREE = 24
_BUFFERED_DRAWS = 256
# A split stores a bit for each level, and a random half of so many finds nothing that the levels' own effects miss.
_MOST_LEVELS = 1000


def most_split_levels(settings: Settings) -> float:
    return _MOST_LEVELS if settings.additive else math.inf


@dataclass(frozen=True)
class ForestTerm(Term):
    n_trees: int = field()
    shape: tuple[float, float, int]  # the split probability, the depth penalty and the greatest depth
    leaf: ScalePrior  # of a leaf's value, or of its log
    leaf_kind: int = NORMAL
    is_sparse: bool = False
    n_columns: int | None = None  # it may split only the first so many
    learnt: LearntScale | None = None  # a half-Cauchy prior on the leaves' sd. Then `leaf` has a df of 0
    is_by_size: bool = False  # a leaf with fewer rows has a wider prior
    most_levels: float = math.inf  # in a column that it may split

    kind = "forest"
    draws: ClassVar[type[ForestDraws]] = ForestDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> Self:
        sd = rounded(role.sd / math.sqrt(settings.n_trees))
        if settings.leaf_sd is not None:
            sd = standardised(f"{role.prefix}leaf_sd", settings.leaf_sd, role.unit)
        df, learnt = settings.leaf_df, None
        if df == "auto":
            learnt = LearntScale.of(settings.forest_shares, role, settings.n_trees)
            sd = learnt.first
        df, (least, most) = 0.0 if learnt else float(df), GAMMA_SD_LIMITS
        if role.multiplies and not learnt and df < math.inf:
            raise ValueError("leaf_df is for a number or two classes. Leave it out for this kind of target.")
        if role.multiplies and not least <= sd <= most:
            raise ValueError(f"A leaf sd on the log scale must lie from {least:g} to {most:g}, not {sd:g}.")
        return cls(
            int(settings.n_trees),
            (float(settings.split_probability), float(settings.depth_penalty), int(settings.max_depth)),
            ScalePrior(sd, df),
            GAMMA if role.multiplies else NORMAL,
            bool(settings.sparse),
            role.n_columns,
            learnt,
            is_by_size=learnt is not None and not role.multiplies,
            most_levels=most_split_levels(settings),
        )

    @property
    def is_plain(self) -> bool:
        return self.learnt is None

    def new_state(self, training: TrainingRows, predictor: Predictor) -> ForestState:
        return ForestState(self, training.table, self.new_forest(training, predictor), predictor)

    def new_forest(self, training: TrainingRows, predictor: Predictor) -> Forest:
        table, log_shape = training.table, shape_log_probabilities(*self.shape)
        n_columns = self.n_columns or len(table.columns)
        forest = new_forest(
            table, predictor, self.n_trees, log_shape, self.leaf_kind, n_columns, most_levels=self.most_levels
        )
        forest.leaf.share_per_row = self.is_by_size / table.n_rows
        return forest


class ForestState(TermState):
    draws_per_sweep = 1

    def __init__(self, term: ForestTerm, table: Table, forest: Forest, predictor: Predictor) -> None:
        self.term, self.table, self.forest, self.predictor = term, table, forest, predictor
        self._fit = np.zeros(table.n_rows * bool(term.learnt), np.float32)  # the sum of its trees
        self._kept: list[ForestDraws] = []
        self._recording = self._new_recording(1)

    def start(self, rng: Generator, is_flat: bool) -> None:
        """Trees from the prior, by moves made while the likelihood is switched off."""
        if self.term.learnt:
            self._set_precision(self.term.learnt.dispersed_start(rng) ** -2)
        shuffle = make_schedule(self.table, {"grow_prune": 1.0}, _PRIOR_MOVES_PER_TREE)
        while not self._sweep(shuffle, rng)():
            self.make_room()
        self.forest.leaf.n_swept = self.forest.leaf.sum_of_squares = 0
        if is_flat:
            self.forest.nodes["value"] = 0

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        steps = self._noting_fit(Step(REBUILD, self._subtract()), 0.0)
        if self.term.is_sparse:  # Sooner, it could shut out a column that is yet to be found.
            steps.append(Step(LATE, BoundCall(draw_column_probabilities, self.table, self.forest, rng)))
        steps += self._noting_fit(Step(ALWAYS, self._sweep(schedule, rng)), 1.0)
        if self.term.learnt:
            update = update_gamma_leaf_scale if self.term.leaf_kind == GAMMA else update_leaf_scale
            steps.append(
                Step(
                    LATE,
                    BoundCall(update, self.forest, self.predictor, self._fit, self.term.learnt.prior, rng),
                )
            )
        return [*steps, Step(KEEP, self._record(rng))]

    def row_arrays(self) -> dict[str, Singles]:
        return {"fit": self._fit} if self.term.learnt else {}

    def make_room(self) -> None:
        self._flush()
        if self.forest.visit.moves_left:
            self.forest = with_room(self.forest, len(self.forest.nodes) // 8 + 32)
            self._recording = self._new_recording(1)
        else:
            self._recording = self._new_recording(min(4 * len(self._recording.scales), _BUFFERED_DRAWS))

    def take_draws(self) -> list[TermDraws]:
        self._flush()
        kept, self._kept = self.term.draws.concatenate(self._kept), []
        return [kept]

    def current(self) -> ForestDraws:
        recording = self._new_recording(1)
        BoundCall(record_forest, self.table, self.forest, recording)()
        return self.term.draws(*recording.take(self.table))

    def to_json(self) -> dict[str, Any]:
        leaf = self.forest.leaf
        return {
            "n_leaves": int(leaf.n_swept),
            "precision": float(leaf.precision),
            "sum_of_squares": float(leaf.sum_of_squares),
            "concentration": float(self.forest.prior.sparsity.concentration),
        }

    def restore(self, draw: ForestDraws, saved: dict[str, Any]) -> None:
        trees = draw.forests[0]
        self.forest = forest = with_room(self.forest, len(trees.is_split))
        self._recording = self._new_recording(1)
        is_visible = np.isin(trees.rules["column"], np.flatnonzero(~forest.prior.choices["is_barred"])).all()
        fits = is_visible and len(trees.values) - len(trees.rules) == len(forest.roots)
        if not (fits and plant_forest(self.table, forest, trees)):
            raise ValueError("its trees do not fit these rows and this prior")
        numbers = saved["n_leaves"], saved["sum_of_squares"], saved["concentration"]
        if not (
            all(0 <= number < 1e15 for number in numbers)
            and saved["concentration"] > 0
            and 0 < saved["precision"] < 1e60
        ):
            raise ValueError("a number is out of range")
        forest.leaf.n_swept, forest.leaf.sum_of_squares, forest.prior.sparsity.concentration = numbers
        self._set_precision(saved["precision"])

    def _set_precision(self, precision: float) -> None:
        self.forest.leaf.precision = precision
        if self.term.learnt and self.term.leaf_kind == GAMMA:
            BoundCall(adopt_leaf_precision, self.forest)()

    def _noting_fit(self, step: Step, kept_share: float) -> list[Step]:
        if not self.term.learnt:
            return [step]
        note = note_log_fit if self.term.leaf_kind == GAMMA else note_fit
        before, after = (
            BoundCall(note, self.predictor, self._fit, *each) for each in ((kept_share, 1.0), (1.0, -1.0))
        )
        return [Step(step.when, before), step, Step(step.when, after)]

    def _subtract(self) -> BoundCall:
        return BoundCall(subtract_forest, self.forest)

    def _sweep(self, schedule: Schedule, rng: Generator) -> BoundCall:
        return BoundCall(sweep, self.table, self.forest, self.term.leaf, schedule, rng)

    def _record(self, rng: Generator) -> BoundCall:
        return BoundCall(record_forest, self.table, self.forest, self._recording)

    def _new_recording(self, n_forests: int) -> Recording:
        return Recording.empty(self.forest, n_forests, self.draws_per_sweep)

    def _flush(self) -> None:
        self._kept.append(self.term.draws(*self._recording.take(self.table)))
