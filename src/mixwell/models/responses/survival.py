"""Right-censored times, under proportional hazards with a baseline that is constant between cuts."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.forest.problem import Outcome, Problem
from mixwell.models.responses.base import Data, Latent, Response, flags, numbers, require_rows, side_by_side
from mixwell.models.responses.chances import Chance
from mixwell.models.responses.priors import as_product, forest_prior

_LOG_HAZARD_SD = 1.0
_MOST_INTERVALS = 30


@dataclass(frozen=True, eq=False)
class Survival(Response):
    """The hazard is `exp(offset + forest)` times the interval's rate. The last rate also holds past the horizon."""

    edges: list[float]  # of the intervals, from 0 to the horizon, which is the longest time in training

    quantity = "restricted mean time"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            len(self.edges) > 1
            and self.edges[0] == 0
            and np.all(np.diff(self.edges) > 0)
            and self.edges[-1] < math.inf
        ):
            raise ValueError("the time intervals are out of order")

    @staticmethod
    def check(y: Any, event: Any) -> Floats:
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

    @classmethod
    def pose(cls, model: Any, data: Data) -> tuple[Self, Problem]:
        times, events = data.y.T
        if not (events.any() and times.any()):
            raise ValueError("Survival needs at least one event, and a time above 0.")
        offset = (
            math.log(data.mean(events) / data.mean(times)) if model.offset is None else float(model.offset)
        )
        if abs(offset + math.log(data.mean(times))) > 30:
            raise ValueError(f"offset is the log of a typical hazard, and {offset:g} is far from the data's.")
        edges = (
            _edges(data)
            if model.time_cuts is None
            else np.unique(np.clip(np.r_[0, model.time_cuts, np.inf], 0, times.max()))
        )
        response = cls(offset, 1.0, edges.tolist())
        times = _untied(data)
        groups, rate = response._interval_of(times), math.exp(offset)
        outcome = Outcome(
            events.astype(np.float32),
            data.repeats,
            by_row=(times - edges[groups]) * rate,
            groups=groups.astype(np.int32),
            by_group=np.diff(edges)[None] * rate,
        )
        prior = as_product(forest_prior(model, _LOG_HAZARD_SD))
        return response, Problem(data.table, "survival", outcome, (prior,), response.n_parameters)

    @property
    def n_parameters(self) -> int:
        return len(self.edges) - 1

    def parameters(self, scales: Floats) -> dict[str, Floats]:
        return super().parameters(scales) | {"baseline_hazard": scales[..., 2:] * math.exp(self.offset)}

    def _interval_of(self, times: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self.edges[1:-1], times)

    def _baseline(self, scales: Floats, times: Floats) -> Floats:
        """The integral of the rates up to each time, (draw, time)."""
        starts, ends = np.array(self.edges[:-1]), np.array([*self.edges[1:-1], np.inf])
        return scales[:, 2:] @ (np.clip(times[:, None], starts, ends) - starts).T

    def _risk(self, latent: Latent) -> Floats:
        return np.exp(self.link(latent.forests[0]))

    def curves(self, latent: Latent, times: Floats) -> Floats:
        """The chance of outlasting each time, (draw, row, time)."""
        return np.exp(-self._risk(latent)[..., None] * self._baseline(latent.scales, times)[:, None])

    def mean(self, latent: Latent) -> Floats:
        """The expected time, counted up to the horizon."""
        risk = self._risk(latent)
        alive, total = np.ones_like(risk), np.zeros_like(risk)
        for rate, width in zip(latent.scales[:, 2:].T, np.diff(self.edges), strict=True):
            ending = alive * -np.expm1(risk * (-width * rate[:, None]))
            total += ending / rate[:, None]
            alive -= ending
        return total / risk

    def variance(self, latent: Latent) -> Floats:
        mean = self.mean(latent)
        return mean * (self.edges[-1] - mean)  # the most that it can be

    def observe(self, latent: Latent, chance: Chance) -> Floats:
        wanted = -np.log1p(-chance.uniform()) / self._risk(latent)
        rates, reached = latent.scales[:, 2:], self._baseline(latent.scales, np.array(self.edges))
        times = np.maximum(wanted - reached[:, -1:], 0) / rates[:, -1:]
        for interval, width in enumerate(np.diff(self.edges)):
            times += np.clip((wanted - reached[:, interval, None]) / rates[:, interval, None], 0, width)
        return times

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        (times, events), risk = y.T, self._risk(latent)
        hazards = risk * latent.scales[:, 2 + self._interval_of(times)]
        return events * np.log(hazards) - risk * self._baseline(latent.scales, times)

    def expected_and_seen(self, latent: Latent, y: Floats) -> tuple[Floats, Floats]:
        """Events: a row expects as many as its hazard adds up to while it is watched."""
        return (self._risk(latent) * self._baseline(latent.scales, y[:, 0])).mean(axis=0), y[:, 1]


def _edges(data: Data) -> Floats:
    """About as many intervals as each has events, and one more for any time after the last event."""
    times, events = data.y.T
    weights = events * data.counts
    shares = np.linspace(0, 1, min(math.isqrt(int(weights.sum())), _MOST_INTERVALS) + 1)[1:]
    return np.unique(
        np.r_[0, np.quantile(times, shares, weights=weights, method="inverted_cdf"), times.max()]
    )


def _untied(data: Data) -> Floats:
    """Events that share a time were rounded to it, and are put halfway back to the time before.

    Otherwise they would count as exposed throughout, and the curves would lie above Kaplan and Meier's.
    """
    times, events = data.y.T
    distinct, places = np.unique(times, return_inverse=True)
    n_events = np.bincount(places, events * data.counts)
    return times - events * (np.diff(distinct, prepend=0) / 2 * (n_events >= 2))[places]
