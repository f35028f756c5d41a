"""Move an ordinal model's cutpoints, all at once and with the latents integrated out.

Given the latents a cutpoint is trapped between two of them, and would hardly move. One cutpoint, the anchor, stays
at 0. The logs of the gaps between the others are nearly normal, even for a class of one row, so the proposal is a
Newton step in those with noise, damped at random. Each gap's prior is exponential.

A row's own cutpoints are these times its *stretch*.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import inlined, kernel
from mixwell.compiling.algebra import draw_factorised, factorise
from mixwell.compiling.randomness import accepts
from mixwell.families.base import Model, State
from mixwell.families.latents import density, mass_between
from mixwell.families.working import product_at, sum_at, weight_of
from mixwell.forest.state import Predictor

MEAN_GAP = 2.0
_UNDAMPED_SHARE = 0.6  # of the proposals
FAR = 1e30  # stands for infinity, but times a density of 0 is 0


class Ratings(NamedTuple):
    """Class k lies between `bounds[k]` and `bounds[k + 1]`, each times the row's stretch."""

    function: Predictor
    squared_stretch: Predictor
    labels: NDArray[np.int32]
    weights: Floats
    offset: float
    anchor: int  # among the cutpoints
    # Scratch
    bounds: Floats
    sums: Floats  # (5, class): the log likelihood's two slopes and three curvatures, in a class's bounds
    factor: Floats
    vectors: Floats  # (3, gap)

    @classmethod
    def of(cls, model: Model, state: State, anchor: int) -> Self:
        (function, squared_stretch), n_gaps = state.predictors, len(state.parameters["gaps"])
        rows = model.values["labels"], model.values["weights"]
        shapes = (n_gaps + 3,), (5, n_gaps + 2), (n_gaps, n_gaps), (3, n_gaps)
        return cls(
            function, squared_stretch, *rows, float(model.family.offset), anchor, *map(np.zeros, shapes)
        )


@inlined
def row_bounds(ratings: Ratings, row: int) -> tuple[float, float, float, float]:
    """The bounds that a row's class puts on its noise, its latent's mean, and its stretch."""
    centre = sum_at(ratings.function, row) + ratings.offset
    label, stretch = ratings.labels[row], math.sqrt(float(product_at(ratings.squared_stretch, row)))
    return (
        stretch * ratings.bounds[label] - centre,
        stretch * ratings.bounds[label + 1] - centre,
        centre,
        stretch,
    )


@kernel
def move_cutpoints(ratings: Ratings, gaps: Floats, rng: Generator) -> None:
    """Leaves `ratings.bounds` at the new cutpoints."""
    whitened, step, proposed = ratings.vectors[0], ratings.vectors[1], ratings.vectors[2]
    damping = min((rng.random() / (1 - _UNDAMPED_SHARE)) ** 3, 1.0)
    spread = math.sqrt(damping * (2 - damping))
    log_ratio = -_expand(ratings, gaps)
    for gap in range(len(gaps)):
        step[gap] = whitened[gap] * damping / spread
    draw_factorised(ratings.factor, step, len(gaps), rng)
    for gap in range(len(gaps)):
        proposed[gap] = gaps[gap] * math.exp(spread * step[gap])
    log_ratio -= _log_proposal(ratings, 1.0, damping / spread)
    log_ratio += _expand(ratings, proposed)
    if accepts(log_ratio + _log_proposal(ratings, -1.0, damping / spread), rng):
        for gap in range(len(gaps)):
            gaps[gap] = proposed[gap]
    _set_bounds(ratings, gaps)


@inlined
def _log_proposal(ratings: Ratings, sign: float, drift: float) -> float:
    """Of the step or its reverse, from the point of the last expansion."""
    whitened, step, total = ratings.vectors[0], ratings.vectors[1], 0.0
    for gap in range(len(step)):
        deviate = -drift * whitened[gap]
        for other in range(gap, len(step)):
            deviate += sign * ratings.factor[other, gap] * step[other]
        total += math.log(ratings.factor[gap, gap]) - deviate**2 / 2
    return total


@kernel
def _expand(ratings: Ratings, gaps: Floats) -> float:
    """The log posterior of the gaps' logs. Its curvature is left factorised, and its gradient whitened."""
    _set_bounds(ratings, gaps)
    total, sums, factor, gradient = (
        _sum_rows(ratings),
        ratings.sums,
        ratings.factor,
        ratings.vectors[0],
    )
    for gap in range(len(gaps)):
        total += math.log(gaps[gap]) - gaps[gap] / MEAN_GAP
        gradient[gap] = 1 - gaps[gap] / MEAN_GAP
        for other in range(gap + 1):
            factor[gap, other] = other == gap
        for label in range(len(gaps) + 2):
            low, high = _shift(ratings, gaps, gap, label - 1), _shift(ratings, gaps, gap, label)
            gradient[gap] += low * sums[0, label] + high * sums[1, label]
            with_low = low * sums[2, label] + high * sums[4, label]
            with_high = high * sums[3, label] + low * sums[4, label]
            for other in range(gap + 1):
                factor[gap, other] += with_low * _shift(ratings, gaps, other, label - 1)
                factor[gap, other] += with_high * _shift(ratings, gaps, other, label)
    factorise(factor, gradient, len(gaps))
    return total


@inlined
def _shift(ratings: Ratings, gaps: Floats, gap: int, cutpoint: int) -> float:
    """A cutpoint's derivative in a gap's log. A gap pushes those beyond it away from the anchor."""
    return gaps[gap] * ((ratings.anchor <= gap < cutpoint) - (cutpoint <= gap < ratings.anchor))


@inlined
def _sum_rows(ratings: Ratings) -> float:
    total, sums = 0.0, ratings.sums
    for kind in range(len(sums)):
        for label in range(sums.shape[1]):
            sums[kind, label] = 0.0
    for row in range(len(ratings.labels)):
        label, weight = ratings.labels[row], weight_of(ratings.weights, row)
        low, high, _, stretch = row_bounds(ratings, row)
        mass = mass_between(low, high)
        in_low, in_high = -stretch * density(low) / mass, stretch * density(high) / mass
        total += weight * math.log(mass)
        sums[0, label] += weight * in_low
        sums[1, label] += weight * in_high
        sums[2, label] += weight * in_low * (in_low + stretch * low)
        sums[3, label] += weight * in_high * (in_high + stretch * high)
        sums[4, label] += weight * in_low * in_high
    return total


@inlined
def _set_bounds(ratings: Ratings, gaps: Floats) -> None:
    bounds = ratings.bounds
    bounds[0], bounds[ratings.anchor + 1], bounds[len(gaps) + 2] = -FAR, 0.0, FAR
    for gap in range(ratings.anchor, len(gaps)):
        bounds[gap + 2] = bounds[gap + 1] + gaps[gap]
    for gap in range(ratings.anchor - 1, -1, -1):
        bounds[gap + 1] = bounds[gap + 2] - gaps[gap]
