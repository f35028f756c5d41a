"""Average potential outcomes: what some rows' mean outcome would be, had they all one treatment."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.families.causal import Causal
from mixwell.fitting.posterior import Posterior
from mixwell.memory import require_memory
from mixwell.terms.rows import Rows

SCALES = ("difference", "ratio", "odds_ratio")


def average_outcomes(
    posterior: Posterior, rows: Rows, weights: Floats, treatments: Sequence[float], is_sample: bool = False
) -> Floats:
    """Shape (treatment, chain, draw).

    If the rows are a sample, each draw weighs them by a Bayesian bootstrap, which takes groups whole.
    """
    family, n_draws, rng = cast(Causal, posterior.family), len(posterior.draws), np.random.default_rng(0)
    totals, masses = np.zeros((len(treatments), n_draws)), np.zeros(n_draws)
    if (groups := _largest_groups(posterior, rows) if is_sample else None) is not None:
        require_memory(
            n_draws * int(groups.max() + 1), "Resampling these groups", "average over fewer rows.", 4
        )
        of_groups = rng.standard_exponential((n_draws, groups.max() + 1), np.float32)

    are_counts = not (weights % 1).any() and weights.sum() <= posterior.n_observations

    def add(latent: Latent, part: slice) -> Floats:
        shares = np.broadcast_to(weights[part], latent.predictors.shape[1:])
        if groups is not None:
            shares = shares * of_groups[:, groups[part]]
        elif is_sample and are_counts:
            shares = rng.standard_gamma(shares)
        elif is_sample:
            shares = shares * rng.standard_exponential(shares.shape)
        masses[:] += shares.sum(axis=1)
        for total, treatment in zip(totals, treatments, strict=True):
            total += np.vecdot(family.expected(latent, treatment), shares)
        return np.zeros(0)

    posterior.reduce(rows, add)
    return (totals / masses).reshape(len(treatments), posterior.n_chains, -1)


def compare(treated: Floats, control: Floats, scale: str) -> Floats:
    if scale == "difference":
        return treated - control
    most = 1 if scale == "odds_ratio" else np.inf
    if not all(np.all((each > 0) & (each < most)) for each in (treated, control)):
        needed = "a 0/1 outcome" if scale == "odds_ratio" else "a mean that is surely positive"
        raise ValueError(f"scale={scale!r} needs {needed}. Use the difference.")
    return treated / control * ((1 - control) / (1 - treated) if scale == "odds_ratio" else 1)


def _largest_groups(posterior: Posterior, rows: Rows) -> NDArray[np.intp] | None:
    codes = [
        np.unique(values, return_inverse=True, equal_nan=False)[1]
        for column, values in zip(posterior.columns, rows.X.T, strict=False)
        if column.kind == "group"
    ]
    return min(codes, key=np.max, default=None)
