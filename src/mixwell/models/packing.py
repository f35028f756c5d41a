"""A fit as JSON and arrays. docs/model-file.md describes the format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.columns import Columns
from mixwell.families import FAMILIES, Family
from mixwell.fitting.draws import Draws
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.sampling import Fit
from mixwell.fitting.verdict import FitDiagnostics
from mixwell.forest.binning import MAX_BINS, Binning
from mixwell.settings import Settings, check_settings, plain
from mixwell.storage import typed

KIND, VERSION = "tree model", 2

Arrays = dict[str, NDArray[Any]]


def pack_fit(fit: Fit, parameters: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    posterior, binning = fit.posterior, fit.posterior.binning
    metadata = {
        "parameters": plain(parameters),
        "settings": fit.settings.to_json(),
        "columns": posterior.columns.to_json(),
        "family": posterior.family.to_json(),
        "n_observations": posterior.n_observations,
        "diagnostics": fit.diagnostics.to_json(),
        "thin": fit.thin,
        "fingerprint": fit.fingerprint,
        "chains": fit.samplers,
    }
    layout = {name: binning.columns[name] for name in ("n_bins", "has_missing")}
    return metadata, posterior.draws.to_arrays() | layout | {"cuts": np.concatenate(binning.cuts)}


def unpack_fit(metadata: dict[str, Any], arrays: Arrays, allowed: tuple[type[Family], ...]) -> Fit:
    thin, samplers = metadata["thin"], list(map(dict, metadata["chains"]))
    check_settings(thin=thin, n_chains=len(samplers))
    columns, family = Columns.from_json(metadata["columns"]), family_of(metadata["family"])
    if type(family) not in allowed:
        raise ValueError("its family does not match its estimator")
    for position in family.reserved:
        columns.position(position + 0)
    binning = binning_of(np.pad(columns.is_categorical, (0, len(family.extra_columns))), arrays)
    draws, n_observations = Draws.from_arrays(arrays, family, binning), float(metadata["n_observations"])
    if not len(draws) or len(draws) % len(samplers) or not n_observations > 0:
        raise ValueError("its chains differ in length, or had no rows")
    return Fit(
        Posterior(columns, binning, family, draws, len(samplers), n_observations),
        FitDiagnostics.from_json(metadata["diagnostics"]),
        Settings.among(metadata["settings"]),
        thin,
        str(metadata["fingerprint"]),
        samplers,
    )


def family_of(saved: dict[str, Any]) -> Family:
    fields: dict[str, Any] = {
        name: family_of(value) if name == "outcome" else value for name, value in saved.items()
    }
    return FAMILIES[fields.pop("name")](**fields)


def binning_of(is_categorical: NDArray[np.bool_], arrays: Arrays) -> Binning:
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
