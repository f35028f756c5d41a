"""A survival model's Gibbs step: the events' unknown times, the baseline rates, and each predictor's likelihood.

Given its times, a row's likelihood is of the gamma form in every rate and predictor. The predictors are one for each
cause, and then, unless hazards are proportional, one for each cause in each period. Times are the timeline's clock,
in units of `exp(-offset)`.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined, kernel
from mixwell.families.working import product_at, set_gamma_likelihood, weight_of
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor

Codes = NDArray[np.int32]

_FEW, _N_BINARY_DIGITS = 64, 30
_MOST_GHOSTS = 1e15
_TINY = 1e-300


class Spells(NamedTuple):
    """For each row. Those that no row needs are empty."""

    y: Singles  # 1 for an event
    weights: Floats
    labels: Codes  # the last piece in which it was known to be free of events
    time_in_last: Floats  # that it spent there until then
    causes: Codes  # counted from 0
    arms: Codes
    entry_pieces: Codes
    time_before_entry: Floats  # in that piece
    n_spanned: Codes  # pieces, by the interval that holds its event; 0 if the time is known
    time_in_final: Floats  # of those, up to the interval's end


class Baseline(NamedTuple):
    widths: Floats  # (piece,)
    periods: NDArray[np.intp]  # (piece,)
    rates: Floats  # (arm, cause, piece)
    prior_shape: float
    prior_rates: Floats  # (arm, cause, piece)


class Tallies(NamedTuple):
    """What one sweep works out. No later sweep reads it, so a chain's saved state leaves it out."""

    risks: Singles  # (cause, period, row): the product of the predictors
    events: Singles  # (cause, period, row)
    exposures: Singles  # (cause, period, row): the baseline hazard, summed over the time at risk
    time_spent: Floats  # by each interval in each piece that it spans, row after row
    piece_events: Floats  # (arm, cause, piece)
    piece_exposures: Floats  # (arm, cause, piece): the risks, summed over the time at risk
    by_period: (
        Floats  # (arm, cause, period, piece): first the risk that ends in a piece, then the hazard before it
    )
    interval: Floats  # (3, piece): for the row in hand

    @classmethod
    def empty(cls, spells: Spells, baseline: Baseline) -> Self:
        (n_arms, n_causes, n_pieces), n_periods = baseline.rates.shape, baseline.periods[-1] + 1
        risks, events, exposures = np.zeros((3, n_causes, n_periods, len(spells.y)), np.float32)
        return cls(
            risks,
            events,
            exposures,
            np.zeros(spells.n_spanned.sum(dtype=np.int64)),
            np.zeros_like(baseline.rates),
            np.zeros_like(baseline.rates),
            np.zeros((n_arms, n_causes, n_periods, n_pieces)),
            np.zeros((3, n_pieces)),
        )


@callee
def update_causes(
    stack: Predictor, spells: Spells, baseline: Baseline, tallies: Tallies, rng: Generator
) -> None:
    _start_sweep(stack, tallies)
    _count_events(spells, baseline, tallies, rng)
    _draw_rates(spells, baseline, tallies, rng)
    _find_exposures(spells, baseline, tallies)
    n_causes, n_periods, n_rows = tallies.events.shape
    for cause in range(n_causes):
        own = _predictor(stack, cause)
        for row in range(n_rows):
            n_events = exposure = 0.0
            for period in range(n_periods):
                n_events += tallies.events[cause, period, row]
                exposure += tallies.exposures[cause, period, row] * tallies.risks[cause, period, row]
            set_gamma_likelihood(own, row, n_events, exposure / product_at(own, row))
        own.noise_precision[0] = 1.0


@callee
def update_periods(stack: Predictor, tallies: Tallies) -> None:
    n_causes, n_periods, n_rows = tallies.events.shape
    for cause in range(n_causes):
        for period in range(n_periods):
            lasting, own = _predictor(stack, cause), _predictor(stack, n_causes + cause * n_periods + period)
            events, exposures = tallies.events[cause, period], tallies.exposures[cause, period]
            for row in range(n_rows):
                set_gamma_likelihood(own, row, events[row], exposures[row] * product_at(lasting, row))
            own.noise_precision[0] = 1.0


@inlined
def _predictor(stack: Predictor, number: int) -> Predictor:
    return Predictor(
        stack.target[number], stack.residual[number], stack.precision[number], stack.noise_precision[number]
    )


@inlined
def _code_of(codes: Codes, row: int) -> int:
    return codes[row] if len(codes) else 0


@kernel
def _start_sweep(stack: Predictor, tallies: Tallies) -> None:
    n_causes, n_periods, n_rows = tallies.risks.shape
    for cause in range(n_causes):
        lasting = _predictor(stack, cause)
        for period in range(n_periods):
            risks, events = tallies.risks[cause, period], tallies.events[cause, period]
            for row in range(n_rows):
                risks[row], events[row] = product_at(lasting, row), 0
            if n_periods > 1:
                own = _predictor(stack, n_causes + cause * n_periods + period)
                for row in range(n_rows):
                    risks[row] *= product_at(own, row)
    tallies.piece_events.fill(0)
    tallies.piece_exposures.fill(0)
    tallies.by_period.fill(0)


@kernel
def _count_events(spells: Spells, baseline: Baseline, tallies: Tallies, rng: Generator) -> None:
    slot = 0
    for row in range(len(spells.y)):
        n_spanned = _code_of(spells.n_spanned, row)
        if n_spanned > 0:
            _draw_times(spells, baseline, tallies, row, slot, rng)
            slot += n_spanned
        else:
            piece, cause = spells.labels[row], _code_of(spells.causes, row)
            n_events = weight_of(spells.weights, row) * spells.y[row]
            tallies.events[cause, baseline.periods[piece], row] = n_events
            tallies.piece_events[_code_of(spells.arms, row), cause, piece] += n_events


@inlined
def _draw_times(
    spells: Spells, baseline: Baseline, tallies: Tallies, row: int, slot: int, rng: Generator
) -> None:
    """A row of weight w stands for ceil(w) events in its interval, each of probability P.

    That counts P too often, by a power r. But `P**-r` is a negative binomial series in 1 - P. Its latent count is
    of ghosts, as Turnbull called them, who enter the interval and do not have this event in it.
    """
    arm, own, first = _code_of(spells.arms, row), _code_of(spells.causes, row), spells.labels[row]
    last, rates, risks = first + spells.n_spanned[row] - 1, baseline.rates, tallies.risks
    interval, alive, probability = tallies.interval, 1.0, 0.0
    for piece in range(first, last + 1):
        period, hazard = baseline.periods[piece], _TINY
        for cause in range(len(risks)):
            hazard += rates[arm, cause, piece] * risks[cause, period, row]
        ending = alive * -math.expm1(-hazard * _length(spells, baseline, row, piece))
        alive -= ending
        probability += ending / hazard * rates[arm, own, piece] * risks[own, period, row]
        interval[0, piece], interval[1, piece], interval[2, piece] = hazard, ending, max(probability, _TINY)

    weight = weight_of(spells.weights, row)
    n_left = float(math.ceil(weight))
    ghosts = rng.standard_gamma(n_left - weight) / interval[2, last] if n_left > weight else 0.0
    n_outlasting = _poisson(ghosts * alive, rng) if ghosts else 0.0
    for piece in range(last, first - 1, -1):
        period, hazard, ending = baseline.periods[piece], interval[0, piece], interval[1, piece]
        n_earlier = (
            _binomial(n_left, interval[2, piece - 1] / interval[2, piece], rng) if piece > first else 0.0
        )
        n_ending = 0.0
        for cause in range(len(risks)):
            share = rates[arm, cause, piece] * risks[cause, period, row] / hazard
            n_events = n_left - n_earlier if cause == own else _poisson(ghosts * ending * share, rng)
            tallies.events[cause, period, row] += n_events
            tallies.piece_events[arm, cause, piece] += n_events
            n_ending += n_events
        length = _length(spells, baseline, row, piece)
        spent = length * (n_outlasting + _sum_of_truncated(n_ending, hazard * length, rng))
        tallies.time_spent[slot + piece - first] = spent
        for cause in range(len(risks)):
            tallies.piece_exposures[arm, cause, piece] += spent * risks[cause, period, row]
        n_left, n_outlasting = n_earlier, n_outlasting + n_ending


@inlined
def _length(spells: Spells, baseline: Baseline, row: int, piece: int) -> float:
    """Of the part of the row's interval that lies in the piece."""
    first = spells.labels[row]
    end = spells.time_in_final[row] if piece == first + spells.n_spanned[row] - 1 else baseline.widths[piece]
    return end - spells.time_in_last[row] if piece == first else end


@kernel
def _poisson(mean: float, rng: Generator) -> float:
    """The arrivals by that time, most of which are passed in a few leaps. Numba's own would allocate."""
    count, left = 0.0, min(mean, _MOST_GHOSTS)
    while left > _FEW:
        n_arrivals = left * 7 // 8
        wait = rng.standard_gamma(n_arrivals)
        if wait > left:
            return count + _binomial(n_arrivals - 1, left / wait, rng)
        count, left = count + n_arrivals, left - wait
    while left > 0:
        left -= rng.standard_exponential()
        count += left > 0
    return count


@kernel
def _binomial(n: float, probability: float, rng: Generator) -> float:
    """A large n is halved by drawing the median of its uniforms."""
    count = 0.0
    while n > _FEW:
        rank = n // 2 + 1
        below = rng.standard_gamma(rank)
        median = below / (below + rng.standard_gamma(n + 1 - rank))
        if median < probability:
            count, n, probability = count + rank, n - rank, (probability - median) / (1 - median)
        else:
            n, probability = rank - 1, probability / median
    for _ in range(int(n)):
        count += rng.random() < probability
    return count


@inlined
def _sum_of_truncated(n: float, rate: float, rng: Generator) -> float:
    """Of n exponentials that lie below 1. Their binary digits are independent, so a large n is counted by digit."""
    total, rate = 0.0, max(rate, _TINY)
    if n > _FEW:
        for digit in range(1, _N_BINARY_DIGITS + 1):
            total += 0.5**digit * _binomial(n, 1 / (1 + math.exp(rate * 0.5**digit)), rng)
        return total
    for _ in range(int(n)):
        total -= math.log1p(rng.random() * math.expm1(-rate)) / rate
    return total


@kernel
def _draw_rates(spells: Spells, baseline: Baseline, tallies: Tallies, rng: Generator) -> None:
    _add_risks(spells, spells.labels, spells.time_in_last, 1.0, baseline, tallies)
    _add_risks(spells, spells.entry_pieces, spells.time_before_entry, -1.0, baseline, tallies)
    n_arms, n_causes, n_periods, n_pieces = tallies.by_period.shape
    for arm in range(n_arms):
        for cause in range(n_causes):
            for period in range(n_periods):
                outlasting = 0.0
                for piece in range(n_pieces - 1, -1, -1):
                    if baseline.periods[piece] == period:
                        place = arm, cause, piece
                        exposure = max(
                            tallies.piece_exposures[place] + outlasting * baseline.widths[piece], 0
                        )
                        draw = rng.standard_gamma(baseline.prior_shape + tallies.piece_events[place])
                        baseline.rates[place] = draw / (baseline.prior_rates[place] + exposure)
                    outlasting += tallies.by_period[arm, cause, period, piece]


@kernel
def _add_risks(
    spells: Spells, pieces: Codes, time_in_piece: Floats, sign: float, baseline: Baseline, tallies: Tallies
) -> None:
    """From the clock's start up to that time."""
    n_causes, n_periods, _ = tallies.risks.shape
    for cause in range(n_causes):
        risks = tallies.risks[cause]
        for row in range(len(pieces)):
            arm, piece, weight = (
                _code_of(spells.arms, row),
                pieces[row],
                sign * weight_of(spells.weights, row),
            )
            exposure = weight * time_in_piece[row] * risks[baseline.periods[piece], row]
            tallies.piece_exposures[arm, cause, piece] += exposure
            for period in range(n_periods):
                tallies.by_period[arm, cause, period, piece] += weight * risks[period, row]


@kernel
def _find_exposures(spells: Spells, baseline: Baseline, tallies: Tallies) -> None:
    n_arms, n_causes, n_periods, n_pieces = tallies.by_period.shape
    for cause in range(n_causes):
        for period in range(n_periods):
            for arm in range(n_arms):
                total = 0.0
                for piece in range(n_pieces):
                    tallies.by_period[arm, cause, period, piece] = total
                    total += _rate_in(baseline, arm, cause, period, piece) * baseline.widths[piece]
            exposures = tallies.exposures[cause, period]
            for row in range(len(exposures)):
                arm, piece = _code_of(spells.arms, row), spells.labels[row]
                total = tallies.by_period[arm, cause, period, piece]
                total += _rate_in(baseline, arm, cause, period, piece) * spells.time_in_last[row]
                if len(spells.entry_pieces):
                    piece = spells.entry_pieces[row]
                    total -= tallies.by_period[arm, cause, period, piece]
                    total -= _rate_in(baseline, arm, cause, period, piece) * spells.time_before_entry[row]
                exposures[row] = max(total, 0.0) * weight_of(spells.weights, row)
        slot = 0
        for row in range(len(spells.n_spanned)):
            for piece in range(spells.labels[row], spells.labels[row] + spells.n_spanned[row]):
                rate = baseline.rates[_code_of(spells.arms, row), cause, piece]
                tallies.exposures[cause, baseline.periods[piece], row] += rate * tallies.time_spent[slot]
                slot += 1


@inlined
def _rate_in(baseline: Baseline, arm: int, cause: int, period: int, piece: int) -> float:
    return baseline.rates[arm, cause, piece] * (baseline.periods[piece] == period)
