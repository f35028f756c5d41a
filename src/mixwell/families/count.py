"""Negative binomial counts: a Poisson whose rate is gamma, with shape `size` and a mean that the trees multiply.

Given the rates, the likelihood is of gamma form both in the mean and in its reciprocal. The first lets the trees move
freely where the mean is below the size, and the second where it is above. `size**-0.5` is a standard exponential.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.randomness import accepts, stepped
from mixwell.families.arrivals import poisson
from mixwell.families.base import (
    Data,
    Family,
    Latent,
    Meaning,
    Model,
    Parameter,
    Pilot,
    PredictorPrior,
    State,
)
from mixwell.families.noise import ARRIVAL_STREAM, Noise
from mixwell.families.normal import Normal
from mixwell.families.targets import numbers, require_rows
from mixwell.families.working import product_at, set_gamma_likelihood, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.scales import ScalePrior
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role
from mixwell.terms.forest import ForestTerm
from mixwell.terms.rows import Rows

MAX_COUNT = 10**7  # Single precision holds every whole number up to here.
_PILOT_TREES, _PILOT_SWEEPS = 100, 120
_LEAST_LOG_SD, _MOST_LOG_SD = 0.3, 2.5
_NO_WEIGHT, _WIDEST_LOG = 1e-9, 30
_MOST_UNSEEN = 1e15


class _Counts(NamedTuple):
    y: Singles
    weights: Floats
    base_mean: Floats  # the exposure times `exp(offset)`
    distinct: Floats
    frequencies: Floats  # of those
    is_reciprocal: bool
    is_truncated: bool


def check_counts(y: Any) -> Floats:
    y = numbers(y, "y")
    require_rows(
        (y >= 0) & (y <= MAX_COUNT) & (y == y.round()),
        y,
        f"A count is a whole number from 0 to {MAX_COUNT:,} (for other amounts, use family='gamma' or 'hurdle')",
    )
    return y


def log_offset(settings: Settings, of_data: float) -> float:
    offset = of_data if settings.offset is None else float(settings.offset)
    if abs(offset - of_data) > 10:
        raise ValueError(f"offset is on the log scale, and {offset:g} is far from the data's {of_data:.3g}.")
    return offset


@dataclass(frozen=True, eq=False)
class Count(Family):
    """The mean is `exposure * exp(offset + predictor)`, or the same with the predictor's sign turned."""

    exposure: int | None  # the column
    is_reciprocal: bool

    name = "count"
    link_name = "log of the mean count"
    multiplies = True
    is_truncated: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.offset) > 800 or self.scale != 1:
            raise ValueError("the rate is impossible")

    @classmethod
    def reserved_columns(cls, settings: Settings, columns: Columns) -> list[int]:
        if settings.exposure is None:
            return []
        if columns[settings.exposure].kind not in ("number", "duration"):
            raise ValueError(f"The exposure {settings.exposure!r} must be a column of numbers.")
        return [columns.position(settings.exposure)]

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        column = None if settings.exposure is None else data.columns.position(settings.exposure)
        exposures, y = _exposures(data.rows, column), data.y
        if cls.is_truncated:  # The pilot's regression cannot take a weight of 0.
            counted = data._replace(weights=data.counts * np.where(y > 0, 1, _NO_WEIGHT))
        else:
            counted = data
        rate = (counted.mean(y) or 0.5 / data.counts.sum()) / counted.mean(exposures)
        pairs = counted.mean(y * (y - 1))
        level = max(pairs / counted.mean(y), 0.5 / counted.counts.sum()) if cls.is_truncated else rate
        offset = log_offset(settings, math.log(level))
        # The sd of the log rate, were all of the counts' spread beyond the Poisson's due to the columns.
        known = exposures * _offset_factors(settings, data)
        excess = pairs / counted.mean((rate * counted.mean(exposures) * known / counted.mean(known)) ** 2)
        sd = float(np.clip(math.sqrt(math.log(max(excess, 1))), _LEAST_LOG_SD, _MOST_LOG_SD))
        distinct, places = np.unique(y, return_inverse=True)
        is_reciprocal = _is_overdispersed(settings, counted, known, pilot)
        role = Role(
            sd, multiplies=True, is_weighted=True, precision_varies=cls.is_truncated and is_reciprocal
        )
        return Model(
            cls(offset, 1.0, column, is_reciprocal),
            data.values(y, base_mean=exposures * math.exp(offset)),
            (PredictorPrior.of(settings, role),),
            constants={"distinct": distinct, "frequencies": np.bincount(places, data.counts)},
            # Each form starts with the size on the side where its trees can move.
            start={"size": 1.0 if is_reciprocal else 100 * (1 + counted.mean(y))},
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        counts = _Counts(
            **model.values,
            **model.constants,
            is_reciprocal=bool(self.is_reciprocal),
            is_truncated=self.is_truncated,
        )
        return {0: BoundCall(_update, state.predictors[0], counts, state.parameters["size"], state.rng)}

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"size": Parameter()}

    @property
    def predictors(self) -> list[Meaning]:
        return [Meaning("mean", self.offset, -self.scale if self.is_reciprocal else self.scale)]

    @property
    def quantity(self) -> str:
        return "mean count"

    @property
    def reserved(self) -> list[int]:
        return [] if self.exposure is None else [self.exposure]

    def scale_name(self, predictor: int) -> str:
        return self.link_name + " for an exposure of 1" * (self.exposure is not None)

    def check_rows(self, rows: Rows) -> None:
        _exposures(rows, self.exposure)

    def mean(self, latent: Latent) -> Floats:
        return self._expected(latent)

    def _expected(self, latent: Latent) -> Floats:
        """The negative binomial's mean."""
        exposures = 1 if self.exposure is None else latent.rows.X[:, self.exposure]
        return np.exp(self.link(latent.predictors[0])) * exposures

    def variance(self, latent: Latent) -> Floats:
        mean = self.mean(latent)
        return mean + mean**2 / latent.parameters["size"]

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return noise.count(self.mean(latent), latent.parameters["size"])

    def limits(self, quantiles: Floats) -> Floats:
        return quantiles.round()

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        mean, size = self._expected(latent), latent.parameters["size"]
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return ways + xlogy(y, mean / size) - (y + size) * np.log1p(mean / size)


@dataclass(frozen=True, eq=False)
class PositiveCount(Count):
    """Given that it is not 0, for a hurdle. Rows of 0 have no weight.

    Each row is the last of a run of counts whose others were 0 and went unseen. The sampler draws their number.
    Without the zeros the mean m trades off against the size, so the predictor is of `m * (1 + 1 / size)`. That is
    `E[y * (y - 1)] / E[y]`, which the zeros do not change.
    """

    name = "positive count"
    link_name = "log of E[y * (y - 1)] / E[y]"
    is_truncated = True

    def mean(self, latent: Latent) -> Floats:
        return self._expected(latent) / self._positive_share(latent)

    def variance(self, latent: Latent) -> Floats:
        mean = self.mean(latent)
        return mean * (1 + super()._expected(latent) - mean).clip(0)

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        """As arrivals in a unit of time: when the first comes, and how many follow it."""
        scale, size = self._expected(latent) / latent.parameters["size"], latent.parameters["size"]
        first = np.expm1(-np.log1p(-noise.uniform(ARRIVAL_STREAM) * self._positive_share(latent)) / size)
        return 1 + noise.count((size + 1) * (scale - first).clip(0) / (1 + first), size + 1)

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        return super().log_density(latent, y) - np.log(self._positive_share(latent))

    def _expected(self, latent: Latent) -> Floats:
        return super()._expected(latent) / (1 + 1 / latent.parameters["size"])

    def _positive_share(self, latent: Latent) -> Floats:
        size = latent.parameters["size"]
        return -np.expm1(-size * np.log1p(self._expected(latent) / size))


def _exposures(rows: Rows, column: int | None) -> Floats:
    if column is None:
        return np.ones(len(rows))
    require_rows(rows.X[:, column] > 0, rows.X[:, column], "An exposure must be a positive number")
    return rows.X[:, column]


def _offset_factors(settings: Settings, data: Data) -> Floats | float:
    """A known offset explains spread as an exposure does. Its own term refuses one that is missing or wild."""
    if settings.offset_column is None:
        return 1.0
    logs = np.nan_to_num(data.rows.X[:, data.columns.position(settings.offset_column)])
    return np.exp(np.maximum(logs - logs.max(), -_WIDEST_LOG))


def _is_overdispersed(settings: Settings, data: Data, exposures: Floats, pilot: Pilot) -> bool:
    """Whether the mean exceeds the size, by a regression on twice the counts' roots, of variance 1 + mean / size."""
    relative = exposures / data.mean(exposures)
    roots = 2 * np.sqrt((data.y + 3 / 8) / relative)
    roots -= roots.mean()
    sd = max(float(roots.std()), 1.0)
    shape = settings.split_probability, settings.depth_penalty, settings.max_depth
    forest = ForestTerm(_PILOT_TREES, shape, ScalePrior(sd / math.sqrt(_PILOT_TREES), math.inf))
    values = data.values(roots) | {"weights": relative * data.counts}
    model = Model(Normal(0.0, 1.0), values, (PredictorPrior(Role(sd), (forest,)),), ScalePrior(1.0, 3.0))
    return bool(pilot(model, {"grow_prune": 1, "shift": 1}, _PILOT_SWEEPS).parameters["sigma"][0] ** 2 > 2)


@callee
def _update(predictor: Predictor, counts: _Counts, size: Floats, rng: Generator) -> None:
    size[0] = r = _draw_size(predictor, counts, size[0], rng)
    factor = _mean_factor(counts, r)
    for row in range(len(counts.y)):
        weight, y = weight_of(counts.weights, row), counts.y[row]
        base_mean, mean, n_counts = (
            factor * counts.base_mean[row],
            factor * _mean(predictor, counts, row),
            weight,
        )
        if counts.is_truncated:
            n_counts = weight + _draw_unseen(weight, mean, r, rng) if y else 0.0
        gamma = rng.standard_gamma(weight * (r + y) + (n_counts - weight) * r) if n_counts else 0.0
        if counts.is_reciprocal:
            set_gamma_likelihood(predictor, row, n_counts, gamma / (1 + r / mean) / base_mean)
        else:
            set_gamma_likelihood(predictor, row, weight * y, gamma / (r + mean) * base_mean)
    # But for unseen zeros, the rows' precisions stay fixed, and with them the additive term's Gram matrix.
    predictor.noise_precision[0] = r if counts.is_reciprocal else 1.0


@inlined
def _mean_factor(counts: _Counts, size: float) -> float:
    return size / (1 + size) if counts.is_truncated else 1.0


@inlined
def _draw_unseen(weight: float, mean: float, size: float, rng: Generator) -> int:
    """The zeros that came before so many positive counts."""
    odds_against = math.expm1(size * math.log1p(mean / size))
    return poisson(min(rng.standard_gamma(weight) / odds_against, _MOST_UNSEEN), rng)


@inlined
def _mean(predictor: Predictor, counts: _Counts, row: int) -> float:
    product = product_at(predictor, row)
    return counts.base_mean[row] * (1 / product if counts.is_reciprocal else product)


@inlined
def _draw_size(predictor: Predictor, counts: _Counts, old: float, rng: Generator) -> float:
    """A Metropolis step, with the rates integrated out."""
    new = stepped(old, len(counts.y), rng)
    log_ratio = _log_rest(counts, new) - _log_rest(counts, old)
    old_factor, new_factor = _mean_factor(counts, old), _mean_factor(counts, new)
    log_growth = math.log(new_factor / old_factor)
    for row in range(len(counts.y)):
        mean, y = _mean(predictor, counts, row), counts.y[row]
        if counts.is_truncated and not y:
            continue
        before, after = math.log(1 + old_factor * mean / old), math.log(1 + new_factor * mean / new)
        change = (y + old) * before - (y + new) * after
        if counts.is_truncated:
            change += y * log_growth + math.log(math.expm1(-old * before) / math.expm1(-new * after))
        log_ratio += weight_of(counts.weights, row) * change
    return new if accepts(log_ratio, rng) else old


@inlined
def _log_rest(counts: _Counts, size: float) -> float:
    """The terms that do not involve the mean, and the prior of the size's log."""
    total, log_gamma, log_size = -(size**-0.5) - math.log(size) / 2, math.lgamma(size), math.log(size)
    for place in range(len(counts.distinct)):
        count = counts.distinct[place]
        total += counts.frequencies[place] * (math.lgamma(count + size) - log_gamma - count * log_size)
    return total
