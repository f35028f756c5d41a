"""One tree whose leaves hold every class's probability. Those are integrated out, and drawn only to be kept."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.randomness import log_gamma_draw
from mixwell.forest.recording import Recording, write_forest
from mixwell.forest.routing import Singles, sum_rows
from mixwell.forest.state import DIRICHLET, Forest, Predictor
from mixwell.forest.table import Table, padded
from mixwell.forest.walking import list_nodes
from mixwell.terms.base import TermDraws
from mixwell.terms.forest import ForestState, ForestTerm
from mixwell.terms.rows import TrainingRows


@dataclass(frozen=True)
class ClassTreeTerm(ForestTerm):
    """A kept draw is one tree for each class, whose leaves are logs of probabilities before they are normalised."""

    class_weights: Singles | None = field(default=None, repr=False, compare=False)  # (class, row)

    def prepared(self, X: Floats, training: TrainingRows) -> Self:
        labels, weights = training.values["labels"], training.values["weights"]
        class_weights = padded(labels == np.arange(labels.max() + 1)[:, None], np.float32)
        class_weights[:, : len(labels)] *= weights if len(weights) else 1
        return replace(self, leaf_kind=DIRICHLET, class_weights=class_weights)

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        forest = self.new_forest(training, predictor)
        return _State(self, training.table, forest._replace(class_weights=self.class_weights), predictor)  # type: ignore[arg-type]


class _State(ForestState):
    @property
    def draws_per_sweep(self) -> int:  # type: ignore[override]
        return len(self.forest.class_weights)

    def take_draws(self) -> list[TermDraws]:
        (kept,), n_classes = super().take_draws(), self.draws_per_sweep
        return [kept.select(np.arange(label, len(kept), n_classes)) for label in range(n_classes)]

    def restore(self, draw: Any, saved: dict[str, Any]) -> None:
        super().restore(draw, saved)
        self.forest.nodes["value"] = 0

    def _record(self, rng: Generator) -> BoundCall:
        return BoundCall(_record_classes, self.table, self.forest, self._recording, rng)


@callee
def _record_classes(table: Table, forest: Forest, recording: Recording, rng: Generator) -> bool:
    if recording.count.n_forests + len(forest.class_weights) > len(recording.scales):
        return False
    list_nodes(forest, 0)
    for label in range(len(forest.class_weights)):
        for index in range(forest.visit.n_leaves):
            leaf = forest.nodes[forest.leaves[index]]
            count = sum_rows(forest.class_weights[label], forest.rows[leaf.id])
            leaf.value = log_gamma_draw(
                forest.leaf.precision + forest.predictor.noise_precision[0] * count, rng
            )
        write_forest(table, forest, recording)
    for index in range(forest.visit.n_leaves):  # The residual knows nothing of those values.
        forest.nodes[forest.leaves[index]].value = 0.0
    return True
