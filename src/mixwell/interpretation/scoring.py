"""How well a model predicts some rows, and whether its uncertainty is the right size."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.families.noise import StratifiedNoise
from mixwell.families.targets import or_ones
from mixwell.fitting.posterior import Posterior, interval, spread_evenly
from mixwell.terms.rows import Rows

LEVELS = (0.5, 0.8, 0.9, 0.95)
_MOST_GROUPS, _FEWEST_IN_A_GROUP = 10, 10
_WORST_PARETO_K, _FEWEST_LOO_DRAWS, _EFFICIENCY_ROWS = 0.7, 100, 64


@dataclass(frozen=True, repr=False)
class Scores:
    """A model's accuracy and calibration on some rows.

    Attributes
    ----------
    figures : dict
        RMSE, accuracy or concordance; the log score, which is the mean log predictive density, so that higher
        is better; and the coverage of predictive intervals.
    calibration : list
        For groups of rows with like forecasts: the mean that was expected, the one observed, and its standard error.
    """

    n_rows: int
    figures: dict[str, float]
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
    posterior: Posterior, rows: Rows, y: NDArray[Any], weights: Floats | None, n_jobs: int | None
) -> Scores:
    family, noise = posterior.family, StratifiedNoise(len(posterior.draws))

    def by_row(latent: Latent, part: slice) -> Floats:
        columns = [logsumexp(family.log_density(latent, y[part]), axis=0) - math.log(len(posterior.draws))]
        if family.has_intervals:
            observations = family.observe(latent, noise)
            limits = (family.limits(interval(observations, level)).T for level in LEVELS)
            columns += [(lower <= y[part]) & (y[part] <= upper) for lower, upper in limits]
        return np.column_stack([*columns, *family.calibration(latent, y[part])])

    table = posterior.reduce(rows, by_row, n_jobs)
    weights, n_means = or_ones(weights, len(y)), 1 + family.has_intervals * len(LEVELS)
    log_score, *coverages = np.average(table[:, :n_means], axis=0, weights=weights).tolist()
    forecast, expected, observed = np.hsplit(table[:, n_means:], 3)
    figures = family.accuracy(forecast, observed, y, weights) | {"log score": log_score}
    figures |= {f"{a:.0%} intervals cover": b for a, b in zip(LEVELS, coverages, strict=False)}
    finite = {name: value for name, value in figures.items() if math.isfinite(value)}
    groups = _calibration(
        forecast.ravel(), expected.ravel(), observed.ravel(), weights.repeat(observed.shape[1])
    )
    return Scores(len(y), finite, groups)


def _calibration(forecast: Floats, expected: Floats, observed: Floats, weights: Floats) -> list[list[float]]:
    """No group is so small that it gives a row away."""
    # Ties are broken at random, since rows are often sorted by their target.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    order = shuffled[np.argsort(forecast[shuffled], kind="stable")]
    n_groups, groups = min(_MOST_GROUPS, len(order) // _FEWEST_IN_A_GROUP), []
    for rows in np.array_split(order, n_groups) if n_groups else []:
        shares, errors = weights[rows] / weights[rows].sum(), observed[rows] - expected[rows]
        groups.append(
            [
                shares @ expected[rows],
                shares @ observed[rows],
                np.linalg.norm(shares * (errors - shares @ errors)),
            ]
        )
    return [list(map(float, group)) for group in groups if np.isfinite(group).all()]


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut:
    """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

    Attributes
    ----------
    elpd, error : float
        The sum of `pointwise`, and its standard error.
    pointwise : ndarray of shape (row,)
        Each row's log predictive density, had it been left out.
    pareto_k : ndarray of shape (row,)
        Above `good_k`, a row's estimate is unreliable.
    good_k : float
        0.7, or less with few draws.
    n_parameters : float
        The effective number.
    r_eff : float
        The effective sample size of the rows' likelihoods, as a share of the draws.
    """

    pointwise: Floats
    pareto_k: Floats
    n_parameters: float
    good_k: float
    r_eff: float

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def error(self) -> float:
        return float(self.pointwise.std() * math.sqrt(len(self.pointwise)))

    def __repr__(self) -> str:
        n_poor = np.count_nonzero(~(self.pareto_k <= self.good_k))
        caution = f" Pareto k is above {self.good_k:.2g} in {n_poor:,} rows, so this is too hopeful: cross-validate."
        figures = (
            f"elpd {self.elpd:.1f} +/- {self.error:.1f}, with {self.n_parameters:.1f} effective parameters."
        )
        return figures + caution * bool(n_poor)


def leave_one_out(posterior: Posterior, rows: Rows, y: NDArray[Any]) -> LeaveOneOut:
    from arviz_stats.base import array_stats  # slow to import

    n_draws = len(posterior.draws)
    if n_draws < _FEWEST_LOO_DRAWS or posterior.n_draws < 4:
        raise ValueError(
            f"Leave-one-out needs {_FEWEST_LOO_DRAWS} draws in all and 4 in each chain, and this fit has "
            f"{posterior.n_chains} x {posterior.n_draws}. Call extend, or fit with more."
        )

    def log_densities(latent: Latent, part: Any) -> Floats:
        return posterior.family.log_density(latent, y[part]).T.reshape(
            len(latent.rows), posterior.n_chains, -1
        )

    chosen = spread_evenly(len(y), _EFFICIENCY_ROWS)
    some = log_densities(posterior.latent(rows[chosen]), chosen)
    sizes = array_stats.ess(np.exp(some - some.max(axis=(1, 2), keepdims=True)), method="mean")
    r_eff = float(np.clip(np.nan_to_num(sizes, nan=n_draws).mean() / n_draws, 1 / n_draws, 1))
    pointwise, pareto_k, n_parameters = posterior.reduce(
        rows, lambda *piece: np.column_stack(array_stats.loo(log_densities(*piece), r_eff=r_eff))
    ).T
    good_k = min(1 - 1 / math.log10(n_draws), _WORST_PARETO_K)
    return LeaveOneOut(pointwise, pareto_k, float(n_parameters.sum()), good_k, r_eff)
