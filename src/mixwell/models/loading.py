"""Open a model file of any version."""

from typing import Any

from mixwell.aliases import FilePath
from mixwell.models import estimators, format_1
from mixwell.models.base import TreeModel
from mixwell.models.causal import CausalBART
from mixwell.models.packing import KIND, VERSION
from mixwell.models.survival import BARTSurvival
from mixwell.storage import read_kind

_ESTIMATORS: tuple[type[TreeModel], ...] = (
    estimators.BARTRegressor,
    estimators.BARTClassifier,
    estimators.BayesianCARTRegressor,
    estimators.BayesianCARTClassifier,
    BARTSurvival,
    CausalBART,
)


def load(path: FilePath) -> Any:
    """Read a model that its `save` method or `mixwell fit` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, or is not a model. Nothing in it is ever executed.
    """
    with read_kind(path, KIND, VERSION, migrations={1: format_1.model_of}) as (metadata, arrays):
        return {kind.__name__: kind for kind in _ESTIMATORS}[metadata["estimator"]]._unpack(metadata, arrays)
