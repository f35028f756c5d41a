"""Three or more classes in one tree, whose leaves count the classes themselves."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Model, Pilot, PredictorPrior, State
from mixwell.families.multinomial import Multinomial
from mixwell.forest.state import Forest, Predictor
from mixwell.forest.table import as_flags
from mixwell.settings import Settings
from mixwell.terms import Role
from mixwell.terms.class_tree import ClassTreeTerm

_PRIOR_SD = math.sqrt(2)  # half a row of each class in every leaf


@dataclass(frozen=True, eq=False)
class Dirichlet(Multinomial):
    name = "dirichlet"

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        classes, places, values = cls._labels(settings, data)
        tree = ClassTreeTerm.for_role(settings, Role(_PRIOR_SD, multiplies=True))
        family = cls(0.0, 1.0, classes, places, [1.0] * len(classes))
        return Model(family, values, (PredictorPrior(Role(_PRIOR_SD), (tree,)),))

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        return {0: BoundCall(_switch_on, state.predictors[0])}

    def leaf_evidence(self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]) -> Floats:
        return np.zeros(len(leaves))

    def leaf_predictions(
        self, forest: Forest, leaves: NDArray[Any], parameters: dict[str, float]
    ) -> list[tuple[float, Any]]:
        in_leaves = (as_flags(forest.rows[leaf]) for leaf in leaves["id"])
        counts = [(forest.class_weights @ rows)[self.places] + forest.leaf.precision for rows in in_leaves]
        return [(float(each.max() / each.sum()), self.classes[each.argmax()]) for each in counts]


@callee
def _switch_on(predictor: Predictor) -> None:
    predictor.noise_precision[0] = 1.0
