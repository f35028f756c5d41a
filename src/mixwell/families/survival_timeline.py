"""Time as a survival model sees it: pieces of constant baseline hazard, which are grouped in periods.

An *atom* is a piece whose events all fall at its end, as they do at a visit. The *clock* stands still within it, and
passes over it at that moment. So an event there is known only to lie in an interval of the clock. An atom at time 0
lies before 0 on the clock.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.aliases import Floats
from mixwell.families.survival_times import Times
from mixwell.forest.binning import round_between
from mixwell.terms.base import rounded

_MOST_PIECES = 30  # beside the atoms
_ATOM_SHARE, _FEWEST_IN_AN_ATOM = 0.02, 5  # of the events
_HORIZON_SLACK, _FEWEST_SHARING = 0.01, 3
_EVENTS_PER_PERIOD, _MOST_PERIODS = 30, 4
_PLATEAU_EVENTS = 3.0  # that were to be expected after the last one
_LEAST_UNIT = 1e-3  # as a share of the typical time. Finer rounding changes no curve by a thousandth


class Spans(NamedTuple):
    """On the clock. Each row was free of events from `entry` to `lower`, and any event came by `upper`."""

    entry: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Timeline:
    edges: Floats  # of the pieces. The first is the earliest entry, and the last the horizon
    is_atom: NDArray[np.bool_]  # for each piece
    periods: NDArray[np.intp]  # of each piece
    unit: float = 0.0  # to which the other events' times were rounded up

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    def piece_ending(self, clock: ArrayLike) -> NDArray[np.intp]:
        """An edge counts as part of the piece before it."""
        return np.searchsorted(self.edges[1:-1], clock)

    def piece_starting(self, clock: ArrayLike) -> NDArray[np.intp]:
        return np.searchsorted(self.edges[1:-1], clock, "right")

    def clock(self, times: ArrayLike) -> Floats:
        """Just after each time."""
        piece = self.piece_starting(times)
        is_waiting = self.is_atom[piece] & np.less(times, self.edges[piece + 1])
        return np.where(is_waiting, self.edges[piece], np.maximum(times, self.edges[0]))

    def clock_at_entry(self, times: ArrayLike) -> Floats:
        """A row that is watched from 0 is at risk at 0."""
        return np.where(np.equal(times, 0), self.edges[0], self.clock(times))

    def spans(self, times: Times) -> Spans:
        entry, piece = self.clock_at_entry(times.entry), self.piece_ending(times.upper)
        is_at_atom = times.is_event & self.is_atom[piece] & (times.upper <= self.edges[-1])
        upper = np.where(is_at_atom, self.edges[piece + 1], self.clock(times.upper))
        last_atom = np.maximum.accumulate(
            np.r_[self.edges[0], np.where(self.is_atom, self.edges[1:], -np.inf)]
        )
        recorded = np.where(is_at_atom, self.edges[piece], np.maximum(upper - self.unit, last_atom[piece]))
        lower = np.where(times.is_exact, recorded, self.clock_at_entry(times.time))
        return Spans(entry, np.where(times.is_event, np.maximum(lower, entry), upper), upper)

    def time_in_pieces(self, clock: Floats) -> Floats:
        """Up to each reading, shape (piece, reading). The last piece goes on past the horizon."""
        starts, ends = self.edges[:-1, None], np.r_[self.edges[1:-1], np.inf][:, None]
        return np.clip(clock, starts, ends) - starts

    def tally(self, spans: Spans, weights: Floats, events: NDArray[np.bool_]) -> tuple[NDArray[Any], Floats]:
        """Each piece's events and time at risk, were every event midway through its interval."""
        ends, n_pieces = spans.lower / 2 + spans.upper / 2, len(self.is_atom)

        def time_before(clock: Floats) -> Floats:
            piece = self.piece_ending(clock)
            outlasting = weights.sum() - np.bincount(piece, weights, n_pieces).cumsum()
            return outlasting * self.widths + np.bincount(
                piece, weights * (clock - self.edges[piece]), n_pieces
            )

        return (
            np.bincount(self.piece_ending(ends), weights * events, n_pieces),
            np.maximum(time_before(ends) - time_before(spans.entry), 0),
        )


def choose_timeline(
    times: Times, weights: Floats, cuts: ArrayLike | None, typical_time: float, is_proportional: bool
) -> Timeline:
    """`cuts` are the user's."""
    # A survey weight says nothing of how many people share a time.
    counts = np.ones(len(weights)) if (weights % 1).any() else weights
    recorded, places = np.unique(times.time[times.is_exact], return_inverse=True)
    sharing = np.bincount(places, counts[times.is_exact], len(recorded))
    atoms = recorded[
        (sharing >= max(_ATOM_SHARE * counts[times.is_event].sum(), _FEWEST_IN_AN_ATOM)) | (recorded == 0)
    ]

    seen, event_times = (
        np.r_[times.upper, times.time[times.time < times.upper]],
        np.unique(times.upper[times.is_event]),
    )
    start, horizon = _earliest(times.entry), _made_public(np.array([times.upper.max()]), seen, atoms)[0]
    before_atoms = np.r_[start, event_times][np.searchsorted(event_times, atoms)]
    inner = _made_public(_quantiles(times, weights), seen, atoms) if cuts is None else np.asarray(cuts, float)
    edges = np.r_[start, inner, _made_public(before_atoms[before_atoms > start], seen, atoms), atoms, horizon]
    edges = np.unique(np.clip(edges, start, horizon))
    edges = np.r_[[-rounded(typical_time)] * (0 in atoms), edges]

    unit = np.diff(recorded[recorded > 0], prepend=0).min(initial=np.inf)
    is_rounded = sharing[sharing > 1].sum() > sharing.sum() / 2 and _LEAST_UNIT * typical_time < unit < np.inf
    timeline = Timeline(edges, np.isin(edges[1:], atoms), np.zeros(len(edges) - 1, np.intp), 0.0)
    timeline = replace(timeline, unit=rounded(unit)) if is_rounded else timeline
    if is_proportional:
        return timeline
    return replace(
        timeline, periods=_periods(timeline.tally(timeline.spans(times), weights, times.is_event)[0])
    )


def _earliest(entry: Floats) -> float:
    """Rounded down. Nothing is known of the hazard before it."""
    first = entry.min(keepdims=True)
    if first[0] == 0 or np.count_nonzero(entry == first) >= _FEWEST_SHARING:
        return float(first[0])
    return float(round_between(np.maximum(first - _HORIZON_SLACK * (np.ptp(entry) or first), 0), first)[0])


def _quantiles(times: Times, weights: Floats) -> Floats:
    """About as many pieces as each has events, or fewer if most events are known only to an interval."""
    events = weights * times.is_event
    is_vague = weights @ times.is_exact < events.sum() / 2
    n_pieces = int(
        np.clip(1.5 * events.sum() ** (1 / 3) if is_vague else math.sqrt(events.sum()), 1, _MOST_PIECES)
    )
    cuts = np.unique(
        np.quantile(times.upper, np.linspace(0, 1, n_pieces + 1)[1:], weights=events, method="inverted_cdf")
    )
    # The time after the last event has a piece of its own only if the hazard has plainly fallen.
    before, last = np.r_[0, cuts][-2:]
    at_risk, later = (
        weights @ (np.clip(times.upper, *limits) - np.clip(times.entry, *limits))
        for limits in ((before, last), (last, np.inf))
    )
    return cuts if events @ (times.upper > before) * later > _PLATEAU_EVENTS * at_risk else cuts[:-1]


def _made_public(edges: Floats, seen: Floats, atoms: Floats) -> Floats:
    """An edge that is one row's time would give it away. Each moves to a round number short of the next time."""
    distinct, counts = np.unique(seen, return_counts=True)
    places = np.searchsorted(distinct, edges)
    moved = round_between(edges, np.r_[distinct[1:], distinct[-1] * (1 + _HORIZON_SLACK)][places])
    return np.where((counts[places] < _FEWEST_SHARING) & ~np.isin(edges, atoms), moved, edges)


def _periods(events: Floats) -> NDArray[np.intp]:
    """Of about equal numbers of events, given each piece's."""
    n_periods = int(np.clip(events.sum() // _EVENTS_PER_PERIOD, 1, _MOST_PERIODS))
    middles = (events.cumsum() - events / 2) / events.sum()
    return np.unique(np.minimum(middles * n_periods, n_periods - 1).astype(int), return_inverse=True)[1]
