"""Cross-validation without refitting: each row, or each group of rows, is left out by importance sampling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.fitting.posterior import Posterior, spread_evenly
from mixwell.interpretation.marginal import group_log_likelihoods
from mixwell.io.words import counted
from mixwell.terms.rows import Rows

_WORST_PARETO_K, _FEWEST_DRAWS, _EFFICIENCY_ROWS = 0.7, 100, 64
_MOST_CELLS = 2**19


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
    groups : list of str or None
        If whole groups were left out, their names. `pointwise` and `pareto_k` then have one entry for each.
    """

    pointwise: Floats
    pareto_k: Floats
    n_parameters: float
    good_k: float
    r_eff: float
    groups: list[str] | None = None

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def error(self) -> float:
        return float(self.pointwise.std() * math.sqrt(len(self.pointwise)))

    def __repr__(self) -> str:
        n_poor = np.count_nonzero(~(self.pareto_k <= self.good_k))
        poor = counted(int(n_poor), "group" if self.groups else "row")
        caution = f" Pareto k is above {self.good_k:.2g} in {poor}, so this is too hopeful: cross-validate."
        figures = (
            f"elpd {self.elpd:.1f} +/- {self.error:.1f}, with {self.n_parameters:.1f} effective parameters."
        )
        return figures + caution * bool(n_poor)


def leave_one_out(
    posterior: Posterior, rows: Rows, y: NDArray[Any], by: str | int | None = None
) -> LeaveOneOut:
    n_draws = len(posterior.draws)
    if n_draws < _FEWEST_DRAWS or posterior.n_draws < 4:
        raise ValueError(
            f"Leave-one-out needs {_FEWEST_DRAWS} draws in all and 4 in each chain, and this fit has "
            f"{posterior.n_chains} x {posterior.n_draws}. Call extend, or fit with more."
        )

    def of_rows(latent: Latent, part: Any) -> Floats:
        return posterior.family.log_density(latent, y[part])

    if by is None:
        groups, chosen = None, spread_evenly(len(y), _EFFICIENCY_ROWS)
        r_eff = _efficiency(of_rows(posterior.latent(rows[chosen]), chosen), posterior.n_chains)
        table = posterior.reduce(rows, lambda *piece: _smoothed(of_rows(*piece), r_eff))
    else:
        groups, lots = _by_group(posterior, rows, y, posterior.columns.position(by))
        first = next(lots)
        r_eff = _efficiency(first[:, :_EFFICIENCY_ROWS], posterior.n_chains)
        table = np.concatenate([_smoothed(first, r_eff), *(_smoothed(lot, r_eff) for lot in lots)])
    pointwise, pareto_k, n_parameters = table.T
    good_k = min(1 - 1 / math.log10(n_draws), _WORST_PARETO_K)
    return LeaveOneOut(pointwise, pareto_k, float(n_parameters.sum()), good_k, r_eff, groups)


def _by_group(
    posterior: Posterior, rows: Rows, y: NDArray[Any], position: int
) -> tuple[list[str], Iterator[Floats]]:
    """The groups' names, and their log likelihoods in lots of shape (draw, group)."""
    column, codes = posterior.columns[position], rows.X[:, position]
    if column.kind == "identifier":
        raise ValueError(
            f"The model left {column.name!r} out as an identifier. Fit again with it in `groups`."
        )
    if n_unknown := np.count_nonzero(np.isnan(codes) | ((codes < 0) & bool(column.levels))):
        raise ValueError(
            f"{column.name!r} is missing or new in {counted(int(n_unknown), 'row')}. Give training rows with a group."
        )
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    if len(distinct) < 2:
        raise ValueError(f"{column.name!r} has one value, so no group can be left out.")
    firsts = np.unique(starts // max(_MOST_CELLS // posterior.cells_per_row, 1), return_index=True)[1][1:]
    lots = (
        group_log_likelihoods(posterior, rows[some], y[some], position, own - own[0])
        for some, own in zip(np.split(order, starts[firsts]), np.split(starts, firsts), strict=True)
    )
    return [column.levels[int(code)] if column.levels else column.spell(code) for code in distinct], lots


def _efficiency(log_likelihoods: Floats, n_chains: int) -> float:
    from arviz_stats.base import array_stats  # slow to import

    n_draws, likelihoods = len(log_likelihoods), np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    sizes = array_stats.ess(likelihoods.T.reshape(-1, n_chains, n_draws // n_chains), method="mean")
    return float(np.clip(np.nan_to_num(sizes, nan=n_draws).mean() / n_draws, 1 / n_draws, 1))


def _smoothed(log_likelihoods: Floats, r_eff: float) -> Floats:
    """From shape (draw, row): each row's log score, Pareto k and share of the parameters.

    ArviZ's `loo` would take the two sums row by row, which is slower.
    """
    from arviz_stats.base import array_stats

    by_row = np.ascontiguousarray(log_likelihoods.T, np.float64)
    log_weights, pareto_k = array_stats.psislw(by_row, r_eff=r_eff)
    left_out = logsumexp(by_row + log_weights, axis=1)
    return np.column_stack(
        [left_out, pareto_k, logsumexp(by_row, axis=1) - math.log(by_row.shape[1]) - left_out]
    )
