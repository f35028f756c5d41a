"""Draws at training rows, as they would be had each row been left out of the fit.

A row pins its own trees so firmly that importance weights for leaving it out are unstable. But a sum of many terms
is nearly normal, so the row's likelihood can be divided out of a normal law with its draws' mean and variance. That is
the cavity of expectation propagation. With several predictors it is taken along the likelihood's gradient.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.families import Data, Family, Latent
from mixwell.families.noise import StratifiedNoise
from mixwell.fitting.posterior import Posterior, spread_evenly
from mixwell.fitting.weighting import row_codes
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.forest.routing import Singles
from mixwell.interpretation.scoring import Scores, scores_of
from mixwell.terms.rows import Rows

N_DRAWS = 256
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 2000, 200, 2**21
_RUN = 10  # neighbouring rows that are sampled together
_SLOPE_DRAWS, _N_FOLDS = 8, 5
_STEP = 3**0.5  # in posterior sds. A difference over it averages a slope as Gauss-Hermite quadrature would.
_MOST_LEVERAGE = 0.9  # Nearer to 1, the Monte Carlo error of a variance would rule.
_MOST_LOG_SHIFT = 3.0  # Over a wide range of its log, a rate's likelihood is far from normal.
_PLACE = "(place)"


@dataclass(frozen=True)
class _Evaluated(Posterior):
    """It knows its predictors at some rows, which say which they are."""

    predictors: Singles

    def latent(self, rows: Rows) -> Latent:
        return Latent(self.predictors[..., rows.given[_PLACE].astype(np.intp)], self.draws.parameters, rows)


class Cavity(NamedTuple):
    predictors: Singles  # with each row left out
    rescaled: Singles  # the same, with each row's error at the noise of a precision of 1
    pulls: Floats  # (predictor, row): the log likelihood's slopes
    leverages: Floats  # the share of its own fit that each row decides


class Residuals(NamedTuple):
    """From a family's `calibration`. Each has shape (row, 1 or class)."""

    forecast: Floats
    expected: Floats
    observed: Floats

    @classmethod
    def of(cls, family: Family, latent: Latent, y: NDArray[Any]) -> Residuals:
        return cls(*(np.reshape(each, (len(y), -1)).astype(float) for each in family.calibration(latent, y)))

    @property
    def errors(self) -> Floats:
        return self.observed - self.expected


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Some observations of equal weight."""

    posterior: Posterior  # thinned
    places: NDArray[np.intp]  # among the training rows. One of large weight comes several times.
    y: NDArray[Any]
    fitted: Latent
    powers: Floats  # of the likelihood that is left out
    are_precisions: bool

    @classmethod
    def sample(cls, posterior: Posterior, data: Data, are_precisions: bool) -> Self:
        few = posterior.thinned(N_DRAWS)
        most = int(np.clip(_MOST_CELLS // few.cells_per_row, _FEWEST_ROWS, _MOST_ROWS))
        return cls.at(few, data, _sampled(data, are_precisions, most), are_precisions)

    @classmethod
    def at(cls, posterior: Posterior, data: Data, places: NDArray[np.intp], are_precisions: bool) -> Self:
        rows, y, weights = data.rows[places], data.y[places], data.counts[places]
        blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(y), BLOCK_ROWS))
        predictors = np.concatenate([posterior.latent(block).predictors for block in blocks], axis=2)
        rows = replace(rows, given=rows.given | {_PLACE: np.arange(len(y), dtype=float)})
        fitted = Latent(predictors, posterior.draws.parameters, rows)
        # Of a count, one observation is left out. A row with any other weight goes whole.
        powers = weights if are_precisions or (data.counts % 1).any() else np.ones(len(y))
        return cls(posterior, places, y, fitted, powers, are_precisions)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def family(self) -> Family:
        return self.posterior.family

    @cached_property
    def cavity(self) -> Cavity:
        with np.errstate(all="ignore"):
            return _cavity(self.family, self.fitted, self.y, self.powers, self.are_precisions)

    @property
    def forecast(self) -> Latent:
        return self.fitted._replace(predictors=self.cavity.predictors)

    @property
    def latent(self) -> Latent:
        """The forecast to check. It differs only if the rows have precisions."""
        return self.fitted._replace(predictors=self.cavity.rescaled)

    @cached_property
    def _units(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each thing that is left out first comes, and which each observation is. A weighted row is one."""
        keys = self.places if (self.powers != 1).any() else np.arange(len(self))
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    @cached_property
    def folded(self) -> Latent:
        """The forecast to rank rows by: with a random fifth of the rows that share their columns left out too.

        Leaving out a row pushes its forecast from its target, and that alone would rank like rows backwards.
        """
        (firsts, units), (predictors, parameters, rows) = self._units, self.forecast
        folds = np.random.default_rng(0).integers(_N_FOLDS, size=len(firsts))
        cells = row_codes([*rows.X[firsts].T, folds])
        pushes = (predictors - self.fitted.predictors).mean(axis=1)[:, firsts]
        others = np.array([np.bincount(cells, own)[cells] - own for own in pushes], np.float32)
        return Latent(predictors + others[:, None, units], parameters, rows)

    def scores(self, latent: Latent) -> Scores:
        """Of `fitted` or `folded`."""
        fields = {name: vars(self.posterior)[name] for name in Posterior.__dataclass_fields__}
        (firsts, units), evaluated = self._units, _Evaluated(**fields, predictors=latent.predictors)
        weights = np.bincount(units, self.powers**self.are_precisions)
        return scores_of(evaluated, latent.rows[firsts], self.y[firsts], weights, 1)

    @cached_property
    def residuals(self) -> Residuals:
        residuals = Residuals.of(self.family, self.latent, self.y)
        if not self.are_precisions:
            return residuals
        # A rescaled prediction depends on the target, so rows must not be grouped by it.
        return residuals._replace(forecast=Residuals.of(self.family, self.forecast, self.y).forecast)

    @cached_property
    def log_densities(self) -> Floats:
        return log_predictive(self.family, self.latent, self.y)

    @cached_property
    def observations(self) -> Floats:
        """Sorted draws of each row's target, shape (row, draw)."""
        return np.sort(self.family.observe(self.latent, StratifiedNoise(len(self.posterior.draws))).T)

    @cached_property
    def ranks(self) -> Floats:
        """Of each target among those draws, with ties broken at random. A right model makes them uniform on (0, 1)."""
        below, tied = (
            (compare(self.observations, self.y[:, None])).sum(axis=1) for compare in (np.less, np.equal)
        )
        jitter = np.random.default_rng(0).uniform(0.01, 0.99, len(self))
        return (below + jitter * (tied + 1)) / (self.observations.shape[1] + 1)


def log_predictive(family: Family, latent: Latent, y: NDArray[Any]) -> Floats:
    densities = family.log_density(latent, y)
    return logsumexp(densities, axis=0) - np.log(len(densities))


def date_columns(data: Data) -> list[int]:
    return [
        position
        for position, column in enumerate(data.columns)
        if column.kind == "date" and data.table.columns["n_bins"][position] > 1
    ]


def _sampled(data: Data, are_precisions: bool, most: int) -> NDArray[np.intp]:
    """All the observations, or runs of them that are neighbours in time. Every k-th of a panel would be one visit."""
    weights = np.ones(len(data.y)) if are_precisions else data.counts
    n_observations, rng = max(round(weights.sum()), 1), np.random.default_rng(0)
    picks = np.arange(n_observations if n_observations <= most else 0)
    if n_observations > most:
        run = 1 if weights.max() > 2 else _RUN
        picks = np.sort(rng.choice(n_observations // run, most // run, replace=False))
        picks = (run * picks[:, None] + np.arange(run)).ravel()
    dates = date_columns(data)
    order = np.argsort(data.rows.X[:, dates[0]], kind="stable") if dates else np.arange(len(weights))
    ends = weights[order].cumsum()
    return np.sort(order[np.searchsorted(ends, (picks + 0.5) * (ends[-1] / n_observations))])


def _cavity(family: Family, fitted: Latent, y: NDArray[Any], powers: Floats, are_precisions: bool) -> Cavity:
    expected = _given_parameters(family, fitted)
    some = spread_evenly(fitted.predictors.shape[1], _SLOPE_DRAWS)
    centred, few = fitted.predictors - expected, expected[:, some]
    parameters = {name: values[some] for name, values in fitted.parameters.items()}

    def log_likelihood(shift: Any) -> Floats:
        moved = Latent((few + _STEP * shift).astype(np.float32), parameters, fitted.rows)
        return family.log_density(moved, y).mean(axis=0)

    def finite(values: Floats) -> Floats:
        return np.where(np.isfinite(values), values, 0.0)

    sds, axes = centred.std(axis=1, keepdims=True), np.eye(len(few), dtype=np.float32)[..., None, None]
    rises = np.array([log_likelihood(axis * sds) - log_likelihood(-axis * sds) for axis in axes])
    pulls = finite(rises / (2 * _STEP * sds[:, 0]))
    # Each draw's place along the gradient, with unit variance, and how the predictors move with it.
    along = np.einsum("kr,kdr->dr", finite(pulls / abs(pulls).max(axis=0)).astype(np.float32), centred)
    along = finite(along / along.std(axis=0))
    direction = (centred * along).mean(axis=1, keepdims=True)
    down, level, up = (log_likelihood(side * direction) for side in (-1, 0, 1))
    slope, curvature = finite((up - down) / (2 * _STEP)), finite((2 * level - up - down) / _STEP**2)
    kept = 1 - (powers * curvature).clip(0, _MOST_LEVERAGE)
    moved = along / np.sqrt(kept) - powers * slope / kept
    most = _MOST_LOG_SHIFT if family.multiplies else np.inf
    left_out = rescaled = fitted.predictors + (direction * (moved - along).astype(np.float32)).clip(
        -most, most
    )
    if are_precisions:  # The family knows one noise level, so the row's errors are rescaled to it.
        shift = (moved - finite(slope / curvature)) * (np.sqrt(powers) - 1)
        rescaled = left_out + direction * shift.astype(np.float32)
    return Cavity(left_out, rescaled, pulls * np.sqrt(powers), 1 - kept)


def _given_parameters(family: Family, fitted: Latent) -> Singles:
    """The predictors' regression on the parameters. What a baseline rate, say, cancels is no row's doing."""
    n_draws = fitted.predictors.shape[1]
    logs = [(np.log(each) if each.min() > 0 else each).mean(axis=1) for each in fitted.parameters.values()]
    logs += family.shared_levels(fitted)
    varying = [(each - each.mean()) / each.std() for each in logs if np.ptp(each) > 1e-9]
    basis = np.linalg.qr(np.column_stack([np.ones(n_draws), *varying]))[0].astype(np.float32)
    return basis @ (basis.T @ fitted.predictors)
