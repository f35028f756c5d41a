"""Times to an event. Each cause's hazard is a baseline rate, times a predictor that lasts, times one for the period.

A treatment gives each of its arms a baseline of its own, so that no prior shrinks the difference between them.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.compiling.calls import BoundCall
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
from mixwell.families.concordance import concordance
from mixwell.families.noise import Noise
from mixwell.families.survival_format_1 import as_in_format_1
from mixwell.families.survival_hazards import Hazards
from mixwell.families.survival_timeline import Spans, Timeline, choose_timeline
from mixwell.families.survival_times import Times, numbered_causes
from mixwell.families.survival_update import Baseline, Spells, Tallies, update_causes, update_periods
from mixwell.families.targets import require_rows
from mixwell.settings import Settings
from mixwell.terms import Role
from mixwell.terms.rows import Rows

_LOG_HAZARD_SD, _PERIOD_SD = 1.0, 0.5
_TREES_PER_PERIOD_TREE, _PERIOD_DEPTH_PENALTY = 10, 2.0
# Of a rate's gamma prior: around the user's offset, and around the piece's own crude rate.
_GIVEN_SHAPE, _VAGUE_SHAPE = 2.0, 0.3
_MOST_ARMS = 10


@dataclass(frozen=True, eq=False)
class Survival(Family):
    """The rates are in units of `exp(offset)`. The last also holds past the horizon."""

    edges: list[float]  # of the pieces: see `Timeline`
    atoms: list[int] = field(default_factory=list)  # those pieces
    period_starts: list[int] = field(default_factory=list)  # the first piece of each period after the first
    unit: float = 0.0
    causes: list[Any] = field(default_factory=lambda: [1])
    treatment: int | None = None  # the column
    arms: list[float] = field(default_factory=list)  # its encoded values

    name = "survival"
    multiplies = True
    usual_trees = 100  # A time tells little of its hazard, and a weak signal needs few.
    budget_factor = 2  # Its sweeps update the additive effects only in turns.
    has_intervals = False

    def __post_init__(self) -> None:
        super().__post_init__()
        edges, pieces = np.array(self.edges, float), range(len(self.edges) - 1)
        is_ordered = len(pieces) and np.all(np.diff(edges) > 0) and np.isfinite(edges).all() and edges[-1] > 0
        are_pieces = all(type(each) is int and each in pieces for each in (*self.atoms, *self.period_starts))
        if not (is_ordered and are_pieces and np.all(np.diff([0, *self.period_starts]) > 0)):
            raise ValueError("the time intervals are out of order")
        has_arms = len(self.arms) > 1 and np.all(np.diff(np.array(self.arms, float)) > 0)
        if not (0 <= self.unit < math.inf and self.causes and has_arms == (self.treatment is not None)):
            raise ValueError("the causes or the arms are damaged")

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        times = Times.of(data.y)
        causes = (
            numbered_causes(times) if settings.causes is None else np.array(settings.causes, object).tolist()
        )
        offset = _offset(settings, data, times)
        if unseen := [cause for code, cause in enumerate(causes, 1) if code not in times.cause]:
            raise ValueError(f"No row has an event of cause {unseen[0]!r}. Check the list of causes.")
        if settings.is_format_1:
            times, timeline = as_in_format_1(times, data.counts, settings.time_cuts)
        else:
            timeline = choose_timeline(
                times, data.counts, settings.time_cuts, math.exp(-offset), settings.proportional
            )
        treatment = None if settings.treatment is None else data.columns.position(settings.treatment)
        family = cls(
            offset,
            1.0,
            timeline.edges.tolist(),
            np.flatnonzero(timeline.is_atom).tolist(),
            (np.flatnonzero(np.diff(timeline.periods)) + 1).tolist(),
            timeline.unit,
            [cause.item() if isinstance(cause, np.generic) else cause for cause in causes],
            treatment,
            [] if treatment is None else _arms(data.rows.X[:, treatment], settings.treatment),
        )
        spans, arms = timeline.spans(times), family._arm_of(data.rows)
        is_vague = settings.offset is None and not settings.is_format_1
        return Model(
            family,
            data.values(times.is_event, **family._spells(spans, times, arms)),
            family._priors(settings, spans, data.counts),
            constants={"crude": family._crude_rates(spans, times, arms, data.counts)} if is_vague else {},
        )

    def _priors(self, settings: Settings, spans: Spans, weights: Floats) -> tuple[PredictorPrior, ...]:
        # Whether a row's number of events, of one cause or in one period, is drawn anew in each sweep.
        timeline, is_interval = self.timeline, spans.lower < spans.upper
        causes_vary = len(self.causes) > 1 and bool(np.any(is_interval * weights % 1))
        first, last = timeline.piece_starting(spans.lower), timeline.piece_ending(spans.upper)
        periods_vary = causes_vary or bool(np.any(timeline.periods[first] < timeline.periods[last]))
        # An update of additive effects costs as much as forty trees do, and there may be five for each cause.
        role = Role(
            _LOG_HAZARD_SD, multiplies=True, is_weighted=True, precision_varies=causes_vary, additive_thin=3
        )
        lasting = (PredictorPrior.of(settings, role),) * len(self.causes)
        few = replace(settings, n_trees=-(-settings.n_trees // _TREES_PER_PERIOD_TREE))
        if settings.additive:
            few = replace(few, depth_penalty=max(settings.depth_penalty, _PERIOD_DEPTH_PENALTY))
        passing = PredictorPrior.of(
            few,
            role._replace(sd=_PERIOD_SD, prefix="period_", precision_varies=periods_vary, additive_thin=8),
        )
        return lasting + (passing,) * (len(self.predictors) - len(lasting))

    def _spells(self, spans: Spans, times: Times, arms: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        timeline, per_time = self.timeline, math.exp(self.offset)
        is_interval, final = spans.lower < spans.upper, timeline.piece_ending(spans.upper)
        last = np.where(is_interval, timeline.piece_starting(spans.lower), final)
        values: dict[str, NDArray[Any]] = {
            "labels": last.astype(np.int32),
            "time_in_last": (spans.lower - timeline.edges[last]) * per_time,
        }
        if len(self.causes) > 1:
            values["causes"] = np.maximum(times.cause - 1, 0).astype(np.int32)
        if self.arms:
            values["arms"] = arms.astype(np.int32)
        if times.entry.any():
            values["entry_pieces"] = first = timeline.piece_ending(spans.entry).astype(np.int32)
            values["time_before_entry"] = (spans.entry - timeline.edges[first]) * per_time
        if is_interval.any():
            values["n_spanned"] = ((final - last + 1) * is_interval).astype(np.int32)
            values["time_in_final"] = (spans.upper - timeline.edges[final]) * per_time
        return values

    def _crude_rates(self, spans: Spans, times: Times, arms: NDArray[np.intp], weights: Floats) -> Floats:
        """Shape (arm, cause, piece). One typical hazard would be far from some pieces', and would bias them."""
        rates = np.empty(self._shape)
        for arm, cause in np.ndindex(rates.shape[:2]):
            is_own = times.cause == cause + 1
            events, at_risk = self.timeline.tally(spans, weights * (arms == arm), is_own)
            at_risk *= math.exp(self.offset)
            share = (weights @ is_own + 0.5) / (weights @ times.is_event + 0.5)
            is_seen = at_risk > 1e-9 * self.timeline.widths * math.exp(self.offset)
            rates[arm, cause] = share
            np.divide(events + _VAGUE_SHAPE * share, at_risk, out=rates[arm, cause], where=is_seen)
        return rates

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        unused = {name: np.zeros(0, np.float64 if "time" in name else np.int32) for name in Spells._fields}
        spells = Spells(**{name: model.values.get(name, empty) for name, empty in unused.items()})
        shape = _VAGUE_SHAPE if "crude" in model.constants else _GIVEN_SHAPE
        baseline = Baseline(
            self.timeline.widths * math.exp(self.offset),
            self.timeline.periods,
            state.parameters["rates"].reshape(self._shape),
            shape,
            shape / model.constants.get("crude", np.ones(self._shape)),
        )
        tallies = Tallies.empty(spells, baseline)
        calls = {0: BoundCall(update_causes, state.stack, spells, baseline, tallies, state.rng)}
        if self.period_starts:
            calls[len(self.causes)] = BoundCall(update_periods, state.stack, tallies)
        return calls

    @cached_property
    def timeline(self) -> Timeline:
        pieces = np.arange(len(self.edges) - 1)
        periods = np.searchsorted(self.period_starts, pieces, "right")
        return Timeline(np.array(self.edges, float), np.isin(pieces, self.atoms), periods, self.unit)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.arms) or 1, len(self.causes), len(self.edges) - 1

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"rates": Parameter(math.prod(self._shape))}

    @property
    def predictors(self) -> list[Meaning]:
        causes = [f"cause {cause}" for cause in self.causes] if len(self.causes) > 1 else [""]
        periods = [
            f"period {period + 1}" for period in range(len(self.period_starts) + 1) if self.period_starts
        ]
        named = [(cause, self.offset) for cause in causes]
        named += [(f"{cause} {period}".strip(), 0.0) for cause in causes for period in periods]
        return [
            Meaning(name or "mean", offset, 1.0, name and f"{name} ".replace(" ", "_"))
            for name, offset in named
        ]

    @property
    def explained(self) -> list[int]:
        return list(range(len(self.causes)))

    def scale_name(self, predictor: int) -> str:
        if predictor >= len(self.causes):
            return "period's addition to the log hazard"
        lasting = " that all periods share" * bool(self.period_starts)
        return f"log hazard{lasting}, up to a function of time" + " and treatment" * bool(self.arms)

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        *groups, n_pieces = self._shape
        rates = parameters["rates"].reshape(-1, *(size for size in groups if size > 1), n_pieces)
        return {"baseline_hazard": rates * math.exp(self.offset)}

    @property
    def quantity(self) -> str:
        return "restricted mean time"

    @property
    def reserved(self) -> list[int]:
        """The terms may use the treatment too, but they alone do not tell its effect."""
        return [] if self.treatment is None else [self.treatment]

    @property
    def strata(self) -> list[int]:
        return self.reserved

    def check_rows(self, rows: Rows) -> None:
        if self.treatment is not None:
            values = rows.X[:, self.treatment]
            require_rows(np.isin(values, self.arms), values, "The treatment must be one that training had")

    def _arm_of(self, rows: Rows) -> NDArray[np.intp]:
        if self.treatment is None:
            return np.zeros(len(rows), np.intp)
        return np.searchsorted(self.arms[:-1], rows.X[:, self.treatment])

    def hazards(self, latent: Latent) -> Hazards:
        lasting, passing = np.split(latent.predictors, [len(self.causes)])
        logs = self.link(lasting)[:, None]
        if self.period_starts:
            logs = logs + passing.reshape(len(lasting), -1, *passing.shape[1:])
        rates = latent.parameters["rates"].reshape(-1, *self._shape)
        return Hazards(self.timeline, rates, np.exp(logs), self._arm_of(latent.rows))

    def mean(self, latent: Latent) -> Floats:
        """The expected time to any event, counted up to the horizon."""
        return self.hazards(latent).restricted_mean(self.edges[-1])

    def variance(self, latent: Latent) -> Floats:
        return self._time_variance(self.mean(latent), self.edges[-1])

    def _time_variance(self, mean: Floats, horizon: float) -> Floats:
        """That of an exponential time, or the most that a time within the horizon can have if that is less."""
        elapsed = mean - np.clip(self.edges[0], 0, horizon)
        return elapsed * np.minimum(elapsed, horizon - mean)

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        return self.hazards(latent).time_of(-np.log1p(-noise.uniform()))

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        times = Times.of(y)
        require_rows(
            times.cause <= len(self.causes), times.cause, "An event must have a cause that training had"
        )
        return self.hazards(latent).log_likelihood(self.timeline.spans(times), times.cause.astype(np.intp))

    def shared_levels(self, latent: Latent) -> list[Floats]:
        """Each period's rates cancel its predictor's mean, in each arm."""
        arms = self._arm_of(latent.rows)
        return [each[:, arms == arm].mean(axis=1) for each in latent.predictors for arm in np.unique(arms)]

    def calibration(self, latent: Latent, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Events: a row expects as many as its hazard adds up to while it is watched.

        That depends on when it ended, so the rows are grouped by their predicted times instead. Where an event lies in
        an interval, the hazard is averaged over its place there.
        """
        times, hazards = Times.of(y), self.hazards(latent)
        entry, lower, upper = self.timeline.spans(times)
        within = hazards.cumulative(lower, upper) + 1e-300
        # The hazard of the posterior mean curve. The mean of the draws' hazards would be ruled by the largest.
        before = math.log(len(within)) - logsumexp(-hazards.cumulative(entry, lower), axis=0)
        expected = before + np.mean(1 + within * np.exp(-within) / np.expm1(-within), axis=0)
        observed = times.is_event.astype(np.float64)
        return -self.mean(latent).mean(axis=0), expected, observed

    def accuracy(self, forecast: Floats, observed: Floats, y: Floats, weights: Floats) -> dict[str, float]:
        times = Times.of(y)
        found = concordance(times.time, times.cause, -forecast[:, 0], weights, times.upper, times.entry)
        return {"concordance": found}


@dataclass(frozen=True, eq=False, kw_only=True)
class FocusedSurvival(Survival):
    """The same fit, with another quantity as its mean function. No file holds one."""

    time: float
    entry: float  # Rows are taken to be free of events until then.
    cause: int | None  # whose cumulative incidence it is, counted from 0
    is_restricted_mean: bool

    @property
    def quantity(self) -> str:
        if self.is_restricted_mean:
            return f"restricted mean time to {self.time:g}"
        name = "survival" if self.cause is None else f"incidence of cause {self.causes[self.cause]}"
        return f"{name} at {self.time:g}"

    def mean(self, latent: Latent) -> Floats:
        hazards, times = self.hazards(latent), np.array([self.time])
        if self.is_restricted_mean:
            return hazards.restricted_mean(self.time, self.entry)
        if self.cause is None:
            return hazards.survival(times, self.entry)[..., 0]
        return hazards.incidence(times, self.cause, self.entry)[..., 0]

    def variance(self, latent: Latent) -> Floats:
        mean = self.mean(latent)
        return self._time_variance(mean, self.time) if self.is_restricted_mean else mean * (1 - mean)


def _offset(settings: Settings, data: Data, times: Times) -> float:
    watched = data.mean(times.time / 2 + times.upper / 2 - times.entry)
    if not (times.is_event.any() and watched > 0):
        raise ValueError("Survival needs at least one event, and a time above 0.")
    if settings.offset is None:
        return math.log(data.mean(times.is_event) / watched)
    if abs(settings.offset + math.log(watched)) > 30:
        raise ValueError(
            f"offset is the log of a typical hazard, and {settings.offset:g} is far from the data's."
        )
    return float(settings.offset)


def _arms(values: Floats, name: Any) -> list[float]:
    require_rows(~np.isnan(values), values, f"The treatment {name!r} must be known for every row")
    arms = np.unique(values)
    if not 2 <= len(arms) <= _MOST_ARMS:
        raise ValueError(
            f"The treatment {name!r} must have from 2 to {_MOST_ARMS} values, not {len(arms):,}."
        )
    return arms.tolist()
