"""Bring release 0.1.0's model files to format 2."""

from typing import Any

import numpy as np

from mixwell.columns import Columns
from mixwell.fitting.format_1 import MARK, draws_of, format_1_settings, sampler_of
from mixwell.models.packing import Arrays, binning_of, family_of
from mixwell.settings import Settings
from mixwell.storage import arrays_under


def model_of(metadata: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    described = _family(metadata)
    family, columns = family_of(described), Columns.from_json(metadata["columns"])
    is_categorical = np.pad(columns.is_categorical, (0, len(family.extra_columns)))
    # A causal model had one more column, for the treatment, which had no cuts.
    layout = {name: arrays[name][: len(is_categorical)] for name in ("n_bins", "has_missing")} | {
        "cuts": arrays["cuts"]
    }
    sizes = list(metadata["n_trees"])
    if len(sizes) != len(family.predictors):
        raise ValueError("its forests do not match its target")
    migrated = (
        layout | draws_of(arrays, family, sizes, binning_of(is_categorical, layout).columns).to_arrays()
    )
    parameters = dict(metadata["parameters"])
    parameters |= {"weights": "counts"} | dict.fromkeys(
        ["additive", "smooth"] * ("n_trees" in parameters), False
    )
    if "treatment" in described:
        parameters |= {"family": "normal", "equal_noise": True}
        metadata["arm_sizes"] = np.multiply(
            described["treatment"]["shares"], metadata["overview"]["n_rows"]
        ).tolist()
    metadata = metadata | {
        "parameters": parameters,
        "settings": vars(format_1_settings(Settings.among(parameters))),
        "family": described,
        "n_observations": metadata["overview"]["n_rows"],
        "diagnostics": _diagnostics(metadata["diagnostics"]),
        "fingerprint": MARK + metadata["fingerprint"],
        "chains": [sampler_of(saved, len(is_categorical)) for saved in metadata["chains"]],
    }
    if metadata.get("propensity") is not None:
        metadata["propensity"], inner = model_of(metadata["propensity"], arrays_under(arrays, "propensity_"))
        migrated |= {f"propensity/{name}": array for name, array in inner.items()}
    return metadata, migrated


def _family(metadata: dict[str, Any]) -> dict[str, Any]:
    fields = dict(metadata["response"])
    name = fields.pop("kind").lower()
    if name == "numeric":
        name = {"constant": "normal"}.get(noise := fields.pop("noise"), noise)
        if name == "student":
            del fields["log"]
    elif name == "causal":
        share, outcome = (
            fields.pop("share"),
            {"name": "normal", "offset": fields.pop("level"), "scale": fields["scale"]},
        )
        treatment = {"arms": [0, 1], "shares": [1 - share, share], "knots": [], "basis": [], "compared": []}
        fields |= {"outcome": outcome, "treatment": treatment, "baselines": [(0, False)]}
    elif name == "classes":
        fields["places"] = fields.pop("forests")
        name = "dirichlet" if metadata["estimator"] == "BayesianCARTClassifier" else "multinomial"
    return fields | {"name": {"binary": "probit"}.get(name, name)}


def _diagnostics(saved: dict[str, Any]) -> dict[str, Any]:
    """They were of training rows, and were scaled up for new rows by an estimate of the leverage."""
    factor, function = 1 / (1 - float(np.clip(saved["leverage"], 0, 0.75))), saved["function"]
    scaled = {
        "spread": np.multiply(function["spread"], factor),
        "sd": np.multiply(function["sd"], factor**0.5),
    }
    return saved | {"function": function | scaled}
