"""The model file. docs/model-file.md describes the format."""

import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.binning import MAX_BINS, Binning
from mixwell.forest.draws import RULE, Trees, checked_draws
from mixwell.models import estimators
from mixwell.models.base import TreeModel
from mixwell.models.columns import Columns
from mixwell.models.posterior import Posterior
from mixwell.models.rules import TreeRules
from mixwell.models.sampling import Fit
from mixwell.models.settings import check_settings
from mixwell.models.verdict import FitDiagnostics
from mixwell.storage import read_archive, write_archive

KIND, VERSION = "tree model", 1

_ESTIMATORS = {
    estimator.__name__: estimator
    for estimator in (
        estimators.BARTRegressor,
        estimators.BARTClassifier,
        estimators.BayesianCARTRegressor,
        estimators.BayesianCARTClassifier,
    )
}


def save(model: TreeModel, path: str | os.PathLike[str]) -> None:
    fit, posterior = model._fit, model._posterior
    trees, binning = posterior.draws.trees, posterior.binning
    metadata = {
        "estimator": next(name for name, estimator in _ESTIMATORS.items() if isinstance(model, estimator)),
        "parameters": _plain_parameters(model),
        "columns": model.columns_.to_json(),
        "response": posterior.response.to_json(),
        "diagnostics": fit.diagnostics.to_json(),
        "n_trees": (len(trees.values) - len(trees.rules)) // len(posterior.draws),
        "thin": fit.thin,
        "fingerprint": fit.fingerprint,
        "chains": fit.bookmarks,
        "rules": model._rules.to_json() if isinstance(model, estimators.OneTree) else None,
    }
    arrays = {
        "cuts": np.concatenate(binning.cuts),
        "n_bins": binning.columns["n_bins"],
        "has_missing": binning.columns["has_missing"],
        "scales": posterior.draws.scales,
        "is_split": trees.is_split,
        "values": trees.values,
        "subsets": trees.subsets,
    }
    rules = {name: np.ascontiguousarray(trees.rules[name]) for name in RULE.names or ()}
    write_archive(path, KIND, VERSION, metadata, arrays | rules)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is executed, and a damaged one raises ValueError."""
    kind, version, metadata, arrays = read_archive(path)
    if kind != KIND:
        raise ValueError(f"{path} holds a {kind!r}, not a {KIND}.")
    if version != VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this mixwell reads {VERSION}. Upgrade mixwell."
        )
    try:
        return _rebuild(metadata, arrays)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error}). Copy or save it again.") from error


def _plain_parameters(model: TreeModel) -> dict[str, Any]:
    parameters = model.get_params()
    if not isinstance(model.random_state, Integral):
        parameters["random_state"] = None
    if model.categorical is not None:  # the same types, in words that JSON can hold
        levelled = (column for column in model.columns_ if column.levels)
        parameters["categorical"] = {c.name: c.levels if c.kind == "ordered" else None for c in levelled}
    if isinstance(model.moves, Mapping):
        parameters["moves"] = dict(model.moves)
    return parameters


def _rebuild(metadata: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> TreeModel:
    def array(name: str, dtype: Any, *trailing: int) -> NDArray[Any]:
        found = arrays[name]
        if found.dtype != dtype or found.ndim == 0 or found.shape[1:] != trailing:
            raise ValueError(f"array {name!r} has the wrong type or shape")
        # A stored bool can be any byte, and the kernels and their checks must agree on it.
        return found.view(np.uint8) != 0 if dtype == np.bool_ else np.ascontiguousarray(found)

    model = _ESTIMATORS[metadata["estimator"]](**metadata["parameters"])
    n_trees, thin, bookmarks = metadata["n_trees"], metadata["thin"], list(metadata["chains"])
    check_settings(**model.get_params())
    check_settings(n_trees=n_trees, thin=thin, n_chains=len(bookmarks))
    columns = Columns.from_json(metadata["columns"])
    binning = _binning(
        columns, array("cuts", np.float64), array("n_bins", np.int32), array("has_missing", np.bool_)
    )

    rules = np.zeros(len(array("column", np.uint32)), RULE)
    for name in RULE.names or ():
        rules[name] = array(name, RULE[name])
    trees = Trees(
        array("is_split", np.bool_), rules, array("values", np.float32), array("subsets", np.uint64)
    )
    draws = checked_draws(trees, array("scales", np.float64, 2), n_trees, binning.columns)
    if len(draws) % len(bookmarks):
        raise ValueError("the chains differ in length")

    posterior = Posterior(
        binning, model._response_type.from_json(metadata["response"]), draws, len(bookmarks)
    )
    diagnostics = FitDiagnostics.from_json(metadata["diagnostics"])
    model._adopt(columns, Fit(posterior, diagnostics, thin, str(metadata["fingerprint"]), bookmarks))
    if isinstance(model, estimators.OneTree):
        model._rules = TreeRules.from_json(metadata["rules"])
    return model


def _binning(
    columns: Columns, all_cuts: NDArray[Any], n_bins: NDArray[Any], has_missing: NDArray[Any]
) -> Binning:
    if not len(columns) == len(n_bins) == len(has_missing) or n_bins.min() < 1 or n_bins.max() > MAX_BINS:
        raise ValueError("the bins do not match the columns")
    cuts = np.split(all_cuts, np.cumsum(n_bins - 1)[:-1])
    if len(all_cuts) != (n_bins - 1).sum() or not all(
        np.isfinite(c).all() and (c[1:] > c[:-1]).all() for c in cuts
    ):
        raise ValueError("the cuts are out of order")
    return Binning.from_cuts(cuts, columns.is_categorical, has_missing)
