"""Right-censored times under proportional hazards: a baseline rate in each interval, times the trees.

The rates' priors are Gamma(2, rate 2).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import Data, Family, Latent, Model, Parameter, Pilot, PredictorPrior, State
from mixwell.families.concordance import concordance
from mixwell.families.noise import Noise
from mixwell.families.targets import flags, numbers, require_rows, side_by_side
from mixwell.families.working import product_at, set_gamma_likelihood, weight_of
from mixwell.forest.binning import round_between
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role

_LOG_HAZARD_SD = 1.0
_MOST_INTERVALS = 30
_PRIOR_SHAPE = 2.0
_HORIZON_SLACK, _FEWEST_SHARING = 0.01, 3


class _Times(NamedTuple):
    """Times are in units of `exp(-offset)`."""

    y: Singles  # 1 for an event
    weights: Floats
    labels: NDArray[np.int32]  # the interval in which the row ended
    time_in_last: Floats  # that it spent there
    widths: Floats  # of the intervals


def check_times(y: Any, event: Any) -> Floats:
    """The times and the events, side by side."""
    if event is None:
        pairs = np.asarray(y)
        if pairs.dtype.names and len(pairs.dtype.names) == 2:  # as scikit-survival has them
            event, y = (
                pairs[name]
                for name in sorted(pairs.dtype.names, key=lambda name: pairs.dtype[name] != np.bool_)
            )
        elif pairs.ndim == 2 and pairs.shape[1] == 2:
            y, event = pairs.T
        else:
            raise ValueError(
                "Say which times ended in an event: give event=, or y as two columns, time and event."
            )
    times = numbers(y, "y")
    require_rows(times >= 0, times, "A time must be 0 or more")
    return side_by_side(y=times, event=flags(event, "event"))


@dataclass(frozen=True, eq=False)
class Survival(Family):
    """The hazard is `exp(offset + predictor)` times the interval's rate. The last rate also holds past the horizon."""

    edges: list[float]  # of the intervals, from 0 to the horizon, which is the longest time in training

    name = "survival"
    multiplies = True
    has_intervals = False

    def __post_init__(self) -> None:
        super().__post_init__()
        edges = self.edges
        if not (len(edges) > 1 and edges[0] == 0 and np.all(np.diff(edges) > 0) and edges[-1] < math.inf):
            raise ValueError("the time intervals are out of order")

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        times, events = data.y.T
        if not (events.any() and times.any()):
            raise ValueError("Survival needs at least one event, and a time above 0.")
        offset = (
            math.log(data.mean(events) / data.mean(times))
            if settings.offset is None
            else float(settings.offset)
        )
        if abs(offset + math.log(data.mean(times))) > 30:
            raise ValueError(f"offset is the log of a typical hazard, and {offset:g} is far from the data's.")
        edges = (
            _edges(data)
            if settings.time_cuts is None
            else np.unique(np.clip(np.r_[0, settings.time_cuts, np.inf], 0, times.max()))
        )
        times = _untied(data)
        if not settings.is_format_1:
            edges = _rounded_up(edges, data.y[:, 0], times, settings.time_cuts is None)
        family = cls(offset, 1.0, edges.tolist())
        last = family._interval_of(times)
        return Model(
            family,
            data.values(
                events, labels=last.astype(np.int32), time_in_last=(times - edges[last]) * math.exp(offset)
            ),
            (PredictorPrior.of(settings, Role(_LOG_HAZARD_SD, multiplies=True, is_weighted=True)),),
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        times = _Times(**model.values, widths=np.diff(self.edges) * math.exp(self.offset))
        rates = state.parameters["rates"]
        return {
            0: BoundCall(_update, state.predictors[0], times, rates, np.zeros((3, len(rates))), state.rng)
        }

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"rates": Parameter(len(self.edges) - 1)}

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return {"baseline_hazard": parameters["rates"] * math.exp(self.offset)}

    @property
    def quantity(self) -> str:
        return "restricted mean time"

    def _interval_of(self, times: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self.edges[1:-1], times)

    def _baseline(self, latent: Latent, times: Floats) -> Floats:
        """The integral of the rates up to each time, (draw, time)."""
        starts, ends = np.array(self.edges[:-1]), np.array([*self.edges[1:-1], np.inf])
        return latent.parameters["rates"] @ (np.clip(times[:, None], starts, ends) - starts).T

    def _risk(self, latent: Latent) -> Floats:
        return np.exp(self.link(latent.predictors[0]))

    def curves(self, latent: Latent, times: Floats) -> Floats:
        """The probability of outlasting each time, (draw, row, time)."""
        return np.exp(-self._risk(latent)[..., None] * self._baseline(latent, times)[:, None])

    def mean(self, latent: Latent) -> Floats:
        """The expected time, counted up to the horizon."""
        risk = self._risk(latent)
        alive, total = np.ones_like(risk), np.zeros_like(risk)
        for rate, width in zip(latent.parameters["rates"].T, np.diff(self.edges), strict=True):
            ending = alive * -np.expm1(risk * (-width * rate[:, None]))
            total += ending / rate[:, None]
            alive -= ending
        return total / risk

    def variance(self, latent: Latent) -> Floats:
        """That of an exponential time, or the most that a time within the horizon can have if that is less."""
        mean = self.mean(latent)
        return mean * np.minimum(mean, self.edges[-1] - mean)

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        wanted = -np.log1p(-noise.uniform()) / self._risk(latent)
        rates, reached = latent.parameters["rates"], self._baseline(latent, np.array(self.edges))
        times = np.maximum(wanted - reached[:, -1:], 0) / rates[:, -1:]
        for interval, width in enumerate(np.diff(self.edges)):
            times += np.clip((wanted - reached[:, interval, None]) / rates[:, interval, None], 0, width)
        return times

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        (times, events), risk = y.T, self._risk(latent)
        hazards = risk * latent.parameters["rates"][:, self._interval_of(times)]
        return events * np.log(hazards) - risk * self._baseline(latent, times)

    def calibration(self, latent: Latent, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Events up to a middling time: a row expects as many as its hazard adds up to while it is watched.

        That depends on when it ended, so the rows are grouped by their predicted times instead.
        """
        (times, events), landmark = y.T, self.edges[len(self.edges) // 2]
        expected = self._risk(latent) * self._baseline(latent, np.minimum(times, landmark))
        return -self.mean(latent).mean(axis=0), expected.mean(axis=0), events * (times <= landmark)

    def accuracy(self, forecast: Floats, observed: Floats, y: Floats, weights: Floats) -> dict[str, float]:
        return {"concordance": concordance(y[:, 0], y[:, 1], -forecast[:, 0], weights)}


def _edges(data: Data) -> Floats:
    """About as many intervals as each has events, and one more for any time after the last event."""
    times, events = data.y.T
    weights = events * data.counts
    shares = np.linspace(0, 1, min(math.isqrt(int(weights.sum())), _MOST_INTERVALS) + 1)[1:]
    return np.unique(
        np.r_[0, np.quantile(times, shares, weights=weights, method="inverted_cdf"), times.max()]
    )


def _rounded_up(edges: Floats, observed: Floats, untied: Floats, are_quantiles: bool) -> Floats:
    """An edge that is one row's time would give it away. Each moves to a round number short of the next time."""
    distinct, counts = np.unique(observed, return_counts=True)
    later = np.r_[np.union1d(distinct, untied), edges[-1] * (1 + _HORIZON_SLACK)]
    moved = round_between(edges, later[np.searchsorted(later, edges, "right")])
    is_private = (edges > 0) & (counts[np.searchsorted(distinct, edges)] < _FEWEST_SHARING)
    is_private[:-1] &= are_quantiles
    return np.where(is_private, moved, edges)


def _untied(data: Data) -> Floats:
    """Events that share a time were rounded to it, and are put halfway back to the time before.

    Otherwise they would count as exposed throughout, and the curves would lie above Kaplan and Meier's.
    """
    times, events = data.y.T
    distinct, places = np.unique(times, return_inverse=True)
    n_events = np.bincount(places, events * data.counts)
    return times - events * (np.diff(distinct, prepend=0) / 2 * (n_events >= 2))[places]


@callee
def _update(predictor: Predictor, times: _Times, rates: Floats, sums: Floats, rng: Generator) -> None:
    n_events, risk_ended, exposure_ended = sums[0], sums[1], sums[2]
    for interval in range(len(rates)):
        n_events[interval] = risk_ended[interval] = exposure_ended[interval] = 0.0
    for row in range(len(times.y)):
        interval, weight = times.labels[row], weight_of(times.weights, row)
        risk = weight * product_at(predictor, row)
        n_events[interval] += weight * times.y[row]
        risk_ended[interval] += risk
        exposure_ended[interval] += risk * times.time_in_last[row]
    outlasting = 0.0
    for interval in range(len(rates) - 1, -1, -1):
        exposure = exposure_ended[interval] + outlasting * times.widths[interval]
        rates[interval] = rng.standard_gamma(_PRIOR_SHAPE + n_events[interval]) / (_PRIOR_SHAPE + exposure)
        outlasting += risk_ended[interval]
    hazard_before = sums[0]
    hazard_before[0] = 0.0
    for interval in range(1, len(rates)):
        hazard_before[interval] = (
            hazard_before[interval - 1] + rates[interval - 1] * times.widths[interval - 1]
        )
    for row in range(len(times.y)):
        interval, weight = times.labels[row], weight_of(times.weights, row)
        hazard = hazard_before[interval] + rates[interval] * times.time_in_last[row]
        set_gamma_likelihood(predictor, row, weight * times.y[row], weight * hazard)
    predictor.noise_precision[0] = 1.0
