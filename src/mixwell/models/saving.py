"""The model file. docs/model-file.md describes the format."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import FilePath
from mixwell.columns import Columns
from mixwell.forest.binning import MAX_BINS, Binning
from mixwell.forest.draws import Draws
from mixwell.models import estimators
from mixwell.models.base import TreeModel
from mixwell.models.causal import CausalBART
from mixwell.models.overview import Overview
from mixwell.models.posterior import Posterior
from mixwell.models.responses import RESPONSES, Count
from mixwell.models.rules import TreeRules
from mixwell.models.sampling import Fit
from mixwell.models.settings import check_settings
from mixwell.models.survival import BARTSurvival
from mixwell.models.verdict import FitDiagnostics
from mixwell.storage import arrays_under, read_kind, typed, write_archive

KIND, VERSION = "tree model", 1
_PROPENSITY = "propensity_"

# Each estimator, and the kinds of response that it can have.
_KINDS: dict[type[TreeModel], tuple[str, ...]] = {
    estimators.BARTRegressor: ("Numeric", "Count"),
    estimators.BARTClassifier: ("Binary", "Classes"),
    estimators.BayesianCARTRegressor: ("Numeric",),
    estimators.BayesianCARTClassifier: ("Binary", "Classes"),
    BARTSurvival: ("Survival",),
    CausalBART: ("Causal",),
}
Arrays = dict[str, NDArray[Any]]


def save(model: TreeModel, path: FilePath) -> None:
    write_archive(path, KIND, VERSION, *_pack(model))


def load(path: FilePath) -> Any:
    """Read a model that `save` wrote. Nothing in the file is executed, and a damaged one raises ValueError."""
    with read_kind(path, KIND, VERSION) as (metadata, arrays):
        return _rebuild(metadata, arrays)


def _pack(model: TreeModel) -> tuple[dict[str, Any], Arrays]:
    fit, posterior = model._fit, model._posterior
    binning, forests = posterior.binning, map(posterior.draws.forest, range(posterior.draws.n_forests))
    metadata = {
        "estimator": next(kind.__name__ for kind in _KINDS if isinstance(model, kind)),
        "parameters": _plain_parameters(model),
        "columns": model.columns_.to_json(),
        "response": posterior.response.to_json(),
        "diagnostics": fit.diagnostics.to_json(),
        "overview": model.overview_.to_json(),
        "n_trees": [len(trees.values) - len(trees.rules) for trees in forests],
        "thin": fit.thin,
        "fingerprint": fit.fingerprint,
        "chains": fit.bookmarks,
    }
    arrays = posterior.draws.to_arrays() | {name: binning.columns[name] for name in ("n_bins", "has_missing")}
    arrays["cuts"] = np.concatenate(binning.cuts)
    if isinstance(model, estimators.OneTree):
        metadata["rules"] = model._rules.to_json()
    if isinstance(model, CausalBART) and model.propensity_model_ is not None:
        metadata["propensity"], inner = _pack(model.propensity_model_)
        arrays |= {_PROPENSITY + name: array for name, array in inner.items()}
    return metadata, arrays


def _plain_parameters(model: TreeModel) -> dict[str, Any]:
    parameters = model.get_params()
    if not isinstance(model.random_state, Integral):
        parameters["random_state"] = None
    if model.categorical is not None:  # the same types, in words that JSON can hold
        levelled = (column for column in model.columns_ if column.levels)
        parameters["categorical"] = {c.name: c.levels if c.kind == "ordered" else None for c in levelled}
    if isinstance(model.moves, Mapping):
        parameters["moves"] = dict(model.moves)
    if parameters.get("time_cuts") is not None:
        parameters["time_cuts"] = list(parameters["time_cuts"])
    return parameters


def _rebuild(metadata: dict[str, Any], arrays: Arrays) -> Any:
    kind = {kind.__name__: kind for kind in _KINDS}[metadata["estimator"]]
    model, fields = kind(**metadata["parameters"]), dict(metadata["response"])
    sizes, thin, bookmarks = list(metadata["n_trees"]), metadata["thin"], list(map(dict, metadata["chains"]))
    check_settings(**model.get_params())
    for size in sizes:
        check_settings(n_trees=size, thin=thin, n_chains=len(bookmarks))
    columns, response = Columns.from_json(metadata["columns"]), RESPONSES[fields.pop("kind")](**fields)
    if type(response).__name__ not in _KINDS[kind] or len(sizes) != response.n_forests:
        raise ValueError("its target does not match its estimator")
    if isinstance(response, Count) and response.exposure is not None:
        columns.position(response.exposure + 0)
    binning = _binning(np.pad(columns.is_categorical, (0, response.n_hidden)), arrays)
    draws = Draws.from_arrays(arrays, sizes, 2 + response.n_parameters, binning.columns)
    if not len(draws) or len(draws) % len(bookmarks):
        raise ValueError("the chains differ in length")

    posterior, diagnostics = (
        Posterior(binning, response, draws, len(bookmarks)),
        FitDiagnostics.from_json(metadata["diagnostics"]),
    )
    fit = Fit(posterior, diagnostics, thin, str(metadata["fingerprint"]), bookmarks)
    model._adopt(columns, fit, Overview.from_json(metadata["overview"], columns))
    if isinstance(model, estimators.OneTree):
        model._rules = TreeRules.from_json(metadata["rules"])
    if isinstance(model, CausalBART):
        inner = metadata.get("propensity")
        if inner is not None and (inner["estimator"], inner["response"]["kind"]) != (
            "BARTClassifier",
            "Binary",
        ):
            raise ValueError("its propensity model is not a classifier")
        model.propensity_model_ = (
            None if inner is None else _rebuild(inner, arrays_under(arrays, _PROPENSITY))
        )
    return model


def _binning(is_categorical: NDArray[np.bool_], arrays: Arrays) -> Binning:
    all_cuts, n_bins = typed(arrays, "cuts", np.float64), typed(arrays, "n_bins", np.int32)
    has_missing = typed(arrays, "has_missing", np.bool_)
    if (
        not len(is_categorical) == len(n_bins) == len(has_missing)
        or n_bins.min() < 1
        or n_bins.max() > MAX_BINS
    ):
        raise ValueError("the bins do not match the columns")
    cuts = np.split(all_cuts, np.cumsum(n_bins - 1)[:-1])
    if len(all_cuts) != (n_bins - 1).sum() or not all(
        np.isfinite(c).all() and (c[1:] > c[:-1]).all() for c in cuts
    ):
        raise ValueError("the cuts are out of order")
    return Binning.from_cuts(cuts, is_categorical, has_missing)
