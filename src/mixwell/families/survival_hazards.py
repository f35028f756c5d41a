"""Draws of some rows' hazards, and the curves, means and probabilities that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families.survival_timeline import Spans, Timeline


class _Stretch(NamedTuple):
    """Part of one piece. Its arrays end in the axes (draw, row)."""

    length: Floats
    is_atom: bool
    hazards: Floats  # by cause
    total: Floats
    alive: Floats  # the probability of reaching it
    ending: Floats  # and of an event in it


@dataclass(frozen=True, eq=False)
class Hazards:
    """Results have the axes (draw, row), and then one for the times if there are several."""

    timeline: Timeline
    rates: Floats  # (draw, arm, cause, piece)
    risks: Floats  # (cause, period, draw, row)
    arms: NDArray[np.intp]  # (row,)

    def survival(self, times: Floats, entry: float = 0.0) -> Floats:
        start = self.timeline.clock_at_entry([entry])
        baseline = self._baseline(np.maximum(self.timeline.clock(times), start)) - self._baseline(start)
        return np.exp(-self._flat_risks @ baseline)

    def incidence(self, times: Floats, cause: int, entry: float = 0.0) -> Floats:
        clock, reached = self.timeline.clock(times), self.timeline.clock_at_entry(entry)
        found = np.empty((*self.risks.shape[2:], len(times)))
        alive, total = np.ones(found.shape[:2]), np.zeros(found.shape[:2])
        for place in np.argsort(clock):
            for stretch in self._stretches(reached, clock[place], alive):
                total += stretch.ending * (stretch.hazards[cause] / stretch.total)
                alive = stretch.alive - stretch.ending
            found[..., place], reached = total, np.maximum(reached, clock[place])
        return found

    def restricted_mean(self, horizon: float, entry: float = 0.0) -> Floats:
        start, stop = self.timeline.clock_at_entry(entry), self.timeline.clock(horizon)
        alive = np.ones(self.risks.shape[2:])
        total = alive * start  # An atom at 0 then brings this up to 0.
        for stretch in self._stretches(start, stop, alive):
            total += stretch.alive * stretch.length if stretch.is_atom else stretch.ending / stretch.total
            alive = stretch.alive - stretch.ending
        return total + alive * (horizon - stop)

    def time_of(self, cumulative: Floats) -> Floats:
        """When the cumulative hazard reaches that value."""
        edges, left = self.timeline.edges, cumulative + np.zeros(self.risks.shape[2:])
        times = np.full_like(left, edges[0])
        for piece, width in enumerate(self.timeline.widths):
            hazard = self._in_piece(piece).sum(axis=0)
            times += width * (left >= 0) if self.timeline.is_atom[piece] else np.clip(left / hazard, 0, width)
            left -= hazard * width
        return times + np.maximum(left, 0) / hazard

    def cumulative(self, start: Floats, stop: Floats) -> Floats:
        """The hazard of any event, summed between each row's own readings of the clock."""
        return np.einsum("drk,dkr->dr", self._flat_risks, self._baseline(stop) - self._baseline(start))

    def log_likelihood(self, spans: Spans, causes: NDArray[np.intp]) -> Floats:
        """`causes` count from 1. An event has a density if its time is known, and otherwise a probability."""
        rows, own, pieces = np.arange(len(causes)), causes - 1, self.timeline.piece_ending(spans.upper)
        ending = (
            self.rates[:, self.arms, own, pieces] * self.risks[own, self.timeline.periods[pieces], :, rows].T
        )
        ending[:, spans.lower < spans.upper] = 0
        for stretch in self._stretches(spans.lower, spans.upper, np.ones_like(ending)):
            ending += stretch.ending * stretch.hazards[own, :, rows].T / stretch.total
        return np.log(np.where(causes > 0, ending, 1)) - self.cumulative(spans.entry, spans.lower)

    def _in_piece(self, piece: int) -> Floats:
        rates = self.rates[:, self.arms if self.rates.shape[1] > 1 else [0], :, piece]  # (row, draw, cause)
        return self.risks[:, self.timeline.periods[piece]] * rates.T

    def _stretches(self, start: Floats, stop: Floats, alive: Floats) -> Iterator[_Stretch]:
        """Between two readings of the clock, which may be each row's own."""
        edges, last = np.r_[self.timeline.edges, np.inf], len(self.timeline.is_atom) - 1
        for piece in range(last + 2):  # with one past the horizon
            length = np.maximum(np.minimum(stop, edges[piece + 1]) - np.maximum(start, edges[piece]), 0)
            if length.any():
                hazards = self._in_piece(min(piece, last))
                total = hazards.sum(axis=0) if len(hazards) > 1 else hazards[0]
                ending = alive * -np.expm1(total * -length)
                yield _Stretch(
                    length, piece <= last and self.timeline.is_atom[piece], hazards, total, alive, ending
                )
                alive = alive - ending

    @cached_property
    def _flat_risks(self) -> Floats:
        """Shape (draw, row, arm * cause * period), with 0 for the arms that a row is not in."""
        is_in = self.arms[:, None] == np.arange(self.rates.shape[1])
        risks = self.risks.transpose(2, 3, 0, 1)[:, :, None] * is_in[..., None, None]
        return risks.reshape(*risks.shape[:2], -1)

    def _baseline(self, clock: Floats) -> Floats:
        """The rates' integral up to each reading, shape (draw, arm * cause * period, reading)."""
        is_in = self.timeline.periods[:, None] == np.arange(self.risks.shape[1])
        spent = self.timeline.time_in_pieces(clock)[:, None] * is_in[..., None]
        return np.tensordot(self.rates, spent, 1).reshape(len(self.rates), -1, len(clock))
