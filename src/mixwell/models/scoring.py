"""How well a model predicts some rows, and whether its uncertainty is the right size."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.models.concordance import concordance
from mixwell.models.posterior import Posterior, interval
from mixwell.models.responses import Binary, Classes, Latent, Survival
from mixwell.models.responses.base import or_ones
from mixwell.models.responses.chances import EvenChance

LEVELS = (0.5, 0.8, 0.9, 0.95)
_MOST_GROUPS, _FEWEST_IN_A_GROUP = 10, 10
_WORST_PARETO_K = 0.7


@dataclass(frozen=True, repr=False)
class Scores:
    n_rows: int
    figures: dict[str, float]  # The log score is the mean log predictive density: higher is better.
    # For groups of rows, in order: what was expected, what was seen, and its error.
    calibration: list[list[float]]

    def __repr__(self) -> str:
        shown = (
            f"{name} {value:{'.1%' if 'cover' in name else '.4g'}}" for name, value in self.figures.items()
        )
        return f"{self.n_rows:,} rows: {', '.join(shown)}."

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        groups = np.array(saved["calibration"], float).reshape(-1, 3).tolist()
        return cls(
            int(saved["n_rows"]),
            {str(name): float(value) for name, value in saved["figures"].items()},
            groups,
        )


def scores_of(
    posterior: Posterior, X: Floats, y: NDArray[Any], weights: Floats | None, n_jobs: int | None
) -> Scores:
    response, chance = posterior.response, EvenChance(len(posterior.draws))
    has_intervals = not isinstance(response, Binary | Classes | Survival)

    def by_row(latent: Latent, rows: slice) -> Floats:
        expected, seen = response.expected_and_seen(latent, y[rows])
        columns = [logsumexp(response.log_density(latent, y[rows]), axis=0) - math.log(len(posterior.draws))]
        if has_intervals:
            observations = response.observe(latent, chance)
            limits = (interval(observations, level).T for level in LEVELS)
            columns += [(lower <= seen) & (seen <= upper) for lower, upper in limits]
        return np.column_stack([*columns, expected, seen])

    table = posterior.reduce(X, by_row, n_jobs)
    weights, n_means = or_ones(weights, len(y)), 1 + has_intervals * len(LEVELS)
    log_score, *coverages = np.average(table[:, :n_means], axis=0, weights=weights).tolist()
    expected, seen = np.hsplit(table[:, n_means:], 2)
    if isinstance(response, Survival):
        figures = {"concordance": concordance(y[:, 0], y[:, 1], posterior.mean(X, n_jobs), weights)}
    elif has_intervals:
        figures = {"RMSE": math.sqrt(np.average((expected - seen)[:, 0] ** 2, weights=weights))}
    else:
        is_right = (
            expected.argmax(axis=1) == seen.argmax(axis=1) if seen.shape[1] > 1 else (expected > 0.5) == seen
        )
        figures = {"accuracy": float(np.average(is_right.ravel(), weights=weights))}
    figures |= {"log score": log_score} | {
        f"{a:.0%} intervals cover": b for a, b in zip(LEVELS, coverages, strict=False)
    }
    finite = {name: value for name, value in figures.items() if math.isfinite(value)}
    return Scores(len(y), finite, _calibration(expected.ravel(), seen.ravel(), weights.repeat(seen.shape[1])))


def _calibration(expected: Floats, seen: Floats, weights: Floats) -> list[list[float]]:
    """No group is so small that it gives a row away."""
    order = np.flatnonzero(weights)[np.argsort(expected[weights > 0], kind="stable")]
    n_groups, groups = min(_MOST_GROUPS, len(order) // _FEWEST_IN_A_GROUP), []
    for rows in np.array_split(order, n_groups) if n_groups else []:
        shares, gaps = weights[rows] / weights[rows].sum(), seen[rows] - expected[rows]
        groups.append(
            [shares @ expected[rows], shares @ seen[rows], np.linalg.norm(shares * (gaps - shares @ gaps))]
        )
    return [list(map(float, group)) for group in groups if np.isfinite(group).all()]


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut:
    pointwise: Floats  # each row's log predictive density
    pareto_k: Floats  # Above 0.7, a row's estimate is unreliable.
    n_parameters: float  # the effective number

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def error(self) -> float:
        return float(self.pointwise.std() * math.sqrt(len(self.pointwise)))

    def __repr__(self) -> str:
        n_poor = np.count_nonzero(~(self.pareto_k <= _WORST_PARETO_K))
        caution = f" Pareto k is above {_WORST_PARETO_K} in {n_poor:,} rows, so this is too hopeful: cross-validate."
        figures = (
            f"elpd {self.elpd:.1f} +/- {self.error:.1f}, with {self.n_parameters:.1f} effective parameters."
        )
        return figures + caution * bool(n_poor)


def leave_one_out(posterior: Posterior, X: Floats, y: NDArray[Any]) -> LeaveOneOut:
    from arviz_stats.base import array_stats  # slow to import

    def by_row(latent: Latent, rows: slice) -> Floats:
        log_densities = posterior.response.log_density(latent, y[rows]).T
        return np.column_stack(array_stats.loo(log_densities.reshape(len(latent.X), posterior.n_chains, -1)))

    pointwise, pareto_k, n_parameters = posterior.reduce(X, by_row).T
    return LeaveOneOut(pointwise, pareto_k, float(n_parameters.sum()))
