"""When an automatic run has gone on for long enough."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixwell.diagnostics.convergence import WORST_ESS
from mixwell.samplers.contract import Kernel
from mixwell.samplers.result import Sample

# A run gives up before one attempt would take more evaluations than this, in each chain.
_MOST_EVALUATIONS, _MOST_COMPILED_EVALUATIONS = 70_000, 600_000
_MOST_THIN = 512
# One whose effective size shows that it will get there is allowed this much more.
_EXTENSION = 4
_MOST_WATCHED = 200
# At the verdict's least effective size, a Monte Carlo error is itself too uncertain to publish.
# So a run aims at the first, and at the second while it has spent little: then it has seen the tails too.
_WANTED_ESS, _AMPLE_ESS, _LITTLE = 600, 1600, 1 / 8
_USUAL_DRAWS = 4000


def needs_longer(kernel: Kernel, result: Sample) -> bool:
    """Whether an attempt at twice the thinning is both needed and affordable."""
    spent = _doubled_cost(kernel, result)
    if spent > (_EXTENSION if kernel.on_vectors and not result.n_divergences else 1):
        return False
    watched = _watched(result)
    if not kernel.on_vectors:
        return not watched.converged
    found = watched.diagnostics
    least_ess = float(min(found.ess.min(), found.ess_tail.min()))
    if spent > 1:
        return not watched.converged and least_ess * 2 * _EXTENSION / spent > 2 * WORST_ESS
    wanted = (_AMPLE_ESS if spent <= _LITTLE else _WANTED_ESS) * min(
        result.log_density.size / _USUAL_DRAWS, 1
    )
    return not (watched.converged and least_ess >= wanted)


def affords_retuning(kernel: Kernel, result: Sample) -> bool:
    """Shorter steps make longer paths, at about twice the cost."""
    return _doubled_cost(kernel, result) <= 1


def _doubled_cost(kernel: Kernel, result: Sample) -> float:
    """Of an attempt twice as long as the last, as a share of the budget."""
    budget = _MOST_COMPILED_EVALUATIONS if result.compiled else _MOST_EVALUATIONS
    cost = max(kernel.cost, np.mean(result.tuning.get("n_steps", 0)))
    return max(2 * result.thin * result.log_density.shape[1] * cost / budget, 2 * result.thin / _MOST_THIN)


def _watched(result: Sample) -> Sample:
    """The part of a result that is quick to judge, less the faults that a longer run cannot cure."""
    values = result.draws.reshape(*result.log_density.shape, -1)
    if not (result.n_divergences or result.problems or values.shape[2] > _MOST_WATCHED or len(values) == 1):
        return result
    values = values[..., :: -(-values.shape[2] // _MOST_WATCHED)]
    log_density, nearby = result.log_density, result.nearby_acceptance
    if len(values) == 1 and (half := values.shape[1] // 2):
        values, log_density = (np.stack([a[0, :half], a[0, -half:]]) for a in (values, log_density))
        nearby = None
    cleared: dict[str, Any] = {"n_divergences": 0, "problems": {}, "names": None, "layout": None}
    return replace(result, draws=values, log_density=log_density, nearby_acceptance=nearby, **cleared)
