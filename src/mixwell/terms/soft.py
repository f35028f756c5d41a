"""Soft trees (Linero and Yang), whose splits are smooth ramps. They share the hard trees' prior and moves.

Each split has its own width. The columns, and each column's widths, have Dirichlet priors.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point
from mixwell.compiling.calls import BoundCall
from mixwell.forest.binning import Binning
from mixwell.forest.draws import IS_SPLIT, Trees
from mixwell.forest.moves import Schedule
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import Mask, Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms.base import LATE, Role, Step
from mixwell.terms.forest import ForestState, ForestTerm, most_split_levels
from mixwell.terms.forest_draws import ForestDraws
from mixwell.terms.leaf_scale import LearntScale
from mixwell.terms.ramps import MOST_DEPTH, MOST_LEAVES, WIDTHS, Ramps, fill_root, new_shares, share_out
from mixwell.terms.rows import Block, TrainingRows
from mixwell.terms.soft_update import (
    ADOPT,
    DRAW,
    LIFT,
    SCORE,
    SUBTRACT,
    Leaves,
    draw_width_probabilities,
    soft_step,
)

_COST = 5  # of a visit, beside a hard tree's
_SHAPE = (0.95, 1.5, MOST_DEPTH)
_WIDTH_CONCENTRATION = 0.5


@dataclass(frozen=True, eq=False)
class SoftDraws(ForestDraws):
    @property
    def scales(self) -> dict[str, Floats]:
        return {"soft_leaf_sd": self.leaf_sd}

    def add_to(self, block: Block, sums: Singles) -> None:
        ramps, forests = self._ramps(block), self.forests
        slots = np.zeros(2 * MOST_LEAVES, np.intp)
        _add_soft_trees(ramps, forests.trees, forests.ends, *new_shares(sums.shape[1]), slots, sums)

    def average_on_grid(self, rows: Block, grid: Block, columns: Sequence[int]) -> NDArray[Any]:
        averages = np.zeros((len(grid.X), len(self), 1), np.float32)
        self.add_on_grid(rows, grid, columns, averages)
        return averages[..., 0].T

    def _ramps(self, block: Block) -> Ramps:
        return Ramps.of(block.table, block.binning)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        lines, trees = super().nodes(binning), self.forests.trees
        lines["width"] = np.full(len(trees.is_split), np.nan)
        lines["width"][trees.is_split] = np.where(
            trees.rules["cut"], np.take(WIDTHS, trees.rules["width"]), np.nan
        )
        return lines

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        draws = super().from_arrays(arrays, binning)
        rules, n_nodes = draws.forests.trees.rules, np.diff(draws.forests.tree_ends[:, IS_SPLIT], prepend=0)
        is_ordered = binning.columns["n_subset_words"][rules["column"]] == 0
        has_ramp = is_ordered & (rules["cut"] < binning.columns["n_bins"][rules["column"]])
        if np.any(n_nodes >= 2 * MOST_LEAVES) or np.any(
            (rules["width"] >= len(WIDTHS)) | ((rules["cut"] > 0) & ~has_ramp)
        ):
            raise ValueError("a soft tree is too large, or has a ramp that cannot be")
        return draws


@dataclass(frozen=True)
class SoftTerm(ForestTerm):
    ramps: Any = field(default=None, repr=False, compare=False)

    kind = "soft"
    draws = SoftDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> Self | None:  # type: ignore[override]
        if settings.smooth is not True or role.multiplies:
            return None
        n_trees = settings.n_soft_trees
        learnt = LearntScale.of(settings.soft_shares, role, n_trees)
        return cls(
            n_trees,
            _SHAPE,
            ScalePrior(learnt.first, 0.0),
            is_sparse=True,
            n_columns=role.n_columns,
            learnt=learnt,
            most_levels=most_split_levels(settings),
        )

    @property
    def n_visits(self) -> float:
        return _COST * self.n_trees

    def prepared(self, X: Floats, training: TrainingRows) -> Self:
        return replace(self, ramps=Ramps.of(training.table, training.binning))

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        nothing = np.zeros_like(predictor.residual)
        forest = self.new_forest(training, Predictor(nothing, nothing, nothing[:0], np.zeros(1)))
        log_widths = np.full((len(forest.prior.choices), len(WIDTHS)), -math.log(len(WIDTHS)))
        return _State(
            self,
            training.table,
            forest._replace(prior=forest.prior._replace(log_widths=log_widths)),
            predictor,
        )


class _State(ForestState):
    term: SoftTerm

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        if not hasattr(self, "_leaves"):  # which may be in use, if the sweep has only stopped for room
            self._leaves = Leaves.empty(len(self.predictor.residual))
        self._calls = {
            action: BoundCall(
                soft_step, action, self.term.ramps, self.forest, self.predictor, self._leaves, rng
            )
            for action in (LIFT, SCORE, ADOPT, DRAW, SUBTRACT)
        }
        hooks = self.forest.hooks
        hooks.lift, hooks.score, hooks.adopt, hooks.draw = (
            self._calls[each].address for each in (LIFT, SCORE, ADOPT, DRAW)
        )
        widths = Step(LATE, BoundCall(draw_width_probabilities, self.forest, _WIDTH_CONCENTRATION, rng))
        return [widths, *super().steps(schedule, rng)]

    def _subtract(self) -> BoundCall:
        return self._calls[SUBTRACT]


@entry_point
def _add_soft_trees(
    ramps: Ramps,
    trees: Trees,
    ends: NDArray[np.int64],
    shares: Singles,
    masks: Mask,
    slots: NDArray[np.intp],
    sums: Singles,
) -> None:
    """`slots` says where each node's shares are."""
    at = Cursor(0, 0, 0, 0)
    for forest in range(len(ends)):
        total = sums[forest]
        while at.node < ends[forest, IS_SPLIT]:
            fill_root(shares[0])
            node, n_nodes = 0, 1
            while node < n_nodes:
                own = shares[slots[node]]
                if trees.is_split[at.node]:
                    rule, subset, at = read_split(ramps.table, trees, at)
                    slots[n_nodes], slots[n_nodes + 1] = slots[node], n_nodes // 2 + 1
                    share_out(ramps, rule, subset, own, shares[n_nodes // 2 + 1], masks)
                    n_nodes += 2
                else:
                    value, at = read_leaf(trees, at)
                    for row in range(len(total)):
                        total[row] += value * own[row]
                node += 1
