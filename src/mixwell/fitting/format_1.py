"""Bring release 0.1.0's draws, chains and checkpoints to format 2. docs/model-file.md describes both."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.families import Data, Family, Model
from mixwell.fitting.draws import Draws
from mixwell.fitting.specification import Specification
from mixwell.forest.draws import Forests
from mixwell.forest.prior import shape_log_probabilities
from mixwell.forest.table import padded
from mixwell.settings import PLAIN_FOREST, Settings
from mixwell.storage import arrays_under, typed
from mixwell.terms.forest_draws import ForestDraws

Arrays = dict[str, NDArray[Any]]
MARK = "format 1: "  # begins the fingerprint of a fit that began in that release


def format_1_settings(settings: Settings) -> Settings:
    """The same settings, as that release understood them."""
    plain = replace(settings.filled(PLAIN_FOREST), additive=False, smooth=False)
    return replace(plain, weights="counts", is_skewed=False, is_format_1=True)


def draws_of(arrays: Arrays, family: Family, sizes: list[int], columns: NDArray[Any]) -> Draws:
    """A draw's forests lay end to end, and its scales were the noise sd, the first leaf sd and the parameters."""
    parameters = {
        name: size or 1
        for name, (size, *_) in family.parameters.items()
        if name in ("excess_df", "size", "rates")
    }
    scales = typed(arrays, "scales", np.float64, 2 + sum(parameters.values()))
    trees = Forests.from_arrays(arrays, sum(sizes) * len(scales), columns)
    forests = Forests(trees.trees, trees.ends[np.cumsum(np.tile(sizes, len(scales)), dtype=int) - 1], columns)
    named = dict.fromkeys(parameters, scales[:, 2:]) | {"sigma": scales[:, :1]}
    return Draws(
        {name: named[name] for name in family.parameters},
        {
            (number, "forest"): ForestDraws(
                forests.select(np.arange(number, len(forests), len(sizes))),
                scales[:, 1].copy() if number == 0 else np.full(len(scales), np.nan),
            )
            for number in range(len(sizes))
        },
    )


def sampler_of(saved: dict[str, Any], n_columns: int) -> dict[str, Any]:
    """A causal model had one more column, for the treatment."""
    carried = zip(saved["n_leaves_swept"], saved["sum_of_squares"], saved["concentration"], strict=True)
    terms = [
        dict(zip(("precision", "n_leaves", "sum_of_squares", "concentration"), (1.0, *each), strict=True))
        for each in carried
    ]
    kept = {
        name: saved[name]
        for name in ("rng", "clock", "moves", "moves_per_tree", "adapt_frequencies", "relaxation")
    }
    return kept | {"terms": terms, "reach": saved["reach"][:n_columns], "shifts": saved["shifts"][:n_columns]}


def checkpoint_of(
    metadata: dict[str, Any], arrays: Arrays, specification: Specification
) -> tuple[dict[str, Any], Arrays]:
    model, columns = specification.model, specification.training.table.columns
    sizes = [predictor.terms[0].n_trees for predictor in model.predictors]
    fingerprint, seed, plan, moves = json.loads(metadata["identity"])
    first_plan = {name: json.loads(value.lower()) for name, value in re.findall(r"(\w+)=([^,)]+)", plan)}
    migrated: Arrays = {}
    for number in range(len(metadata["chains"])):
        state, kept = arrays_under(arrays, f"state{number}_"), arrays_under(arrays, f"kept{number}_")
        if model.family.links(model):  # A causal baseline's target lacked the effect.
            weights = model.values["weights"].astype(np.float32) if len(model.values["weights"]) else 1
            state["targets"] = np.array(
                [state["targets"][0], padded(weights * model.values["y"], np.float32)]
            )
        parts = {
            "state": draws_of(state, model.family, sizes, columns).to_arrays(),
            "rows": {name: state[f"{name}s"] for name in ("target", "residual", "precision")},
            "kept": draws_of(
                kept, model.family, sizes * (len(model.family.predictors) // len(sizes)), columns
            ).to_arrays(),
        }
        migrated |= {
            f"{number}/{part}/{name}": array for part in parts for name, array in parts[part].items()
        }
    return metadata | {
        "identity": {"fingerprint": MARK + fingerprint, "seed": seed, "moves": moves},
        "first_plan": first_plan,
        "chains": [sampler_of(saved, len(columns)) for saved in metadata["chains"]],
    }, migrated


def is_fingerprint_of(saved: str, specification: Specification, data: Data) -> bool:
    """A checkpoint's was of the rows in the engine's order, and a model file's of the rows in the user's."""
    if not saved.startswith(MARK):
        return False
    model, training = specification.model, specification.training
    back = np.argsort(np.arange(len(data.y))[training.order])
    in_user_order = {name: each[back] if len(each) else each for name, each in model.values.items()}
    return any(
        saved == MARK + _fingerprint(model, values, bins, _midpoints(data))
        for values, bins in ((in_user_order, data.table.bins), (model.values, training.table.bins))
    )


def _fingerprint(model: Model, values: Arrays, bins: NDArray[Any], cuts: list[NDArray[Any]]) -> str:
    family: Any = model.family
    forests: list[Any] = [predictor.terms[0] for predictor in model.predictors]
    name = "reciprocal count" if getattr(family, "is_reciprocal", False) else family.name
    priors = [
        (
            term.n_trees,
            *term.leaf,
            term.leaf_kind,
            role.is_weighted,
            term.is_sparse,
            (name == "causal") * (2 - number),
        )
        for number, (term, (role, _)) in enumerate(zip(forests, model.predictors, strict=True))
    ]
    digest = hashlib.sha256(repr((priors, name, *model.noise_prior, family.offset)).encode())
    arrays = [
        bins,
        *[padded(np.ones(len(values["y"])), bins.dtype)] * (name == "causal"),
        values["y"],
        values["weights"],
    ]
    arrays += [values["treatment"] - family.treatment.shares[1]] if name == "causal" else []
    arrays += [values[key] for key in ("base_mean", "time_in_last") if key in values]
    if name == "dirichlet":
        weights = values["weights"] if len(values["weights"]) else 1
        arrays.append(
            padded((values["labels"] == np.arange(len(family.classes))[:, None]) * weights, np.float32)
        )
    elif "labels" in values:
        arrays.append(values["labels"])
    for array in (*arrays, *(shape_log_probabilities(*term.shape).round(9) for term in forests), *cuts):
        digest.update(np.ravel(array).data)
    return digest.hexdigest()


def _midpoints(data: Data) -> list[NDArray[Any]]:
    """Each cut lay midway between the two training values that it parts."""
    found = []
    for values, cuts in zip(data.rows.X.T, data.binning.cuts, strict=True):
        distinct = np.unique(values[~np.isnan(values)])
        places = np.searchsorted(distinct, cuts, "right").clip(max=len(distinct) - 1)
        below, above = distinct[places - 1], distinct[places]
        found.append(np.where((midway := below / 2 + above / 2) < above, midway, below))
    return found
