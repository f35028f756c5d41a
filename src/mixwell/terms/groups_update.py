"""Draw one column's group effects, and the Cholesky factor L of their covariance.

The factor takes two interwoven steps. The centred one holds the effects, and moves well if the groups are large. The
non-centred one holds `L**-1 @ effects`, and moves well if they are small.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined, kernel
from mixwell.compiling.algebra import draw_factorised, factorise
from mixwell.compiling.randomness import accepts
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.terms.scales import HalfCauchy

_N_ROUNDS = 4  # of Metropolis steps that visit no rows
_BOLD_SHARE = 0.2  # of random-walk steps, which pretend that a group has far fewer rows


class Membership(NamedTuple):
    groups: NDArray[np.uint32]  # (row,)
    slopes: Singles  # (slope, row), standardised
    sd_prior: HalfCauchy
    multiplies: bool


class Effects(NamedTuple):
    """A group has `size` coefficients: its intercept, and then its slopes."""

    values: Floats  # (group, size)
    factor: Floats  # (size, size)
    # Scratch
    gram: Floats  # (group, size, size), under the rows' precisions
    moments: Floats  # (group, size)
    change: Floats  # (group, size)
    standard: Floats  # (group, size)
    inverse: Floats  # (size, size), of the factor
    prior: Floats  # (size, size): the precision that the factor implies
    matrix: Floats  # (size, size)
    vector: Floats  # (size,)

    @classmethod
    def of(cls, values: Floats, factor: Floats) -> Effects:
        n_groups, size = values.shape
        by_group = (np.zeros((n_groups, size)) for _ in range(3))
        gram, matrices = np.zeros((n_groups, size, size)), (np.zeros((size, size)) for _ in range(3))
        return cls(values, factor, gram, *by_group, *matrices, np.zeros(size))  # type: ignore[call-arg]


@inlined
def _feature(members: Membership, place: int, row: int) -> float:
    return float(members.slopes[place - 1, row]) if place else 1.0


@inlined
def _value_at(members: Membership, values: Floats, row: int) -> float:
    group = members.groups[row]
    value = values[group, 0]
    for slope in range(len(members.slopes)):
        value += values[group, slope + 1] * members.slopes[slope, row]
    return value


@callee
def subtract_effects(members: Membership, predictor: Predictor, values: Floats) -> None:
    for row in range(len(members.groups)):
        value = _value_at(members, values, row)
        if members.multiplies:
            predictor.residual[row] *= math.exp(value)
        else:
            predictor.residual[row] -= value * (predictor.precision[row] if len(predictor.precision) else 1)


@callee
def find_gram(members: Membership, predictor: Predictor, gram: Floats) -> None:
    for place in range(gram.shape[1]):
        for other in range(gram.shape[1]):
            for group in range(len(gram)):
                gram[group, place, other] = 0.0
            for row in range(len(members.groups)):
                product = _feature(members, place, row) * _feature(members, other, row)
                weight = predictor.precision[row] if len(predictor.precision) else 1.0
                gram[members.groups[row], place, other] += weight * product


@callee
def update_normal(members: Membership, predictor: Predictor, effects: Effects, rng: Generator) -> None:
    values, moments, change, power = (
        effects.values,
        effects.moments,
        effects.change,
        predictor.noise_precision[0],
    )
    n_groups, size = values.shape
    for place in range(size):  # with the residual of the other terms alone
        for group in range(n_groups):
            moments[group, place], change[group, place] = (
                _gram_times(effects, group, place),
                values[group, place],
            )
        for row in range(len(members.groups)):
            moments[members.groups[row], place] += _feature(members, place, row) * predictor.residual[row]
    find_prior_precision(effects)
    for group in range(n_groups):
        if size == 1:  # Several times quicker, where groups are nearly as many as rows.
            sd = 1 / math.sqrt(effects.prior[0, 0] + power * effects.gram[group, 0, 0])
            values[group, 0] = sd * (sd * power * moments[group, 0] + rng.standard_normal())
        else:
            _draw_vector(effects, group, power, power, rng)
            for place in range(size):
                values[group, place] = effects.vector[place]
    _update_centred(effects, members.sd_prior, rng)
    for place in range(size):
        for other in range(place + 1):
            gradient = 0.0
            for group in range(n_groups):
                gradient += effects.standard[group, other] * (
                    moments[group, place] - _gram_times(effects, group, place)
                )
            curvature, before = power * _curvature(effects, place, other), effects.factor[place, other]
            for _ in range(_N_ROUNDS):
                old = effects.factor[place, other] - before
                step = _factor_step(members.sd_prior.scale, curvature, rng)
                gain = step * (power * gradient - (old + step / 2) * curvature)
                _try_step(effects.factor, place, other, step, gain, members.sd_prior, rng)
            for group in range(n_groups):
                values[group, place] += (effects.factor[place, other] - before) * effects.standard[
                    group, other
                ]
    for group in range(n_groups):
        for place in range(size):
            values[group, place] = np.float32(values[group, place])
            change[group, place] = values[group, place] - change[group, place]
    subtract_effects(members, predictor, change)


@callee
def update_gamma(members: Membership, predictor: Predictor, effects: Effects, rng: Generator) -> None:
    """By random walks. Their metric is the Gram matrix, which is the curvature at the mode and ignores the effects."""
    values, change, gains, power = (
        effects.values,
        effects.change,
        effects.moments,
        predictor.noise_precision[0],
    )
    n_groups, size = values.shape
    for _ in range(2):
        find_prior_precision(effects)
        for group in range(n_groups):
            share = math.exp(-10 * rng.random()) if rng.random() < _BOLD_SHARE else 1.0
            _draw_vector(effects, group, power * share, 0.0, rng)
            for place in range(size):
                change[group, place] = 2.2 / math.sqrt(size) * effects.vector[place]
        _find_gains(members, predictor, change, gains)
        for group in range(n_groups):
            log_ratio = power * gains[group, 0]
            for place in range(size):
                for other in range(size):
                    middle = values[group, other] + change[group, other] / 2
                    log_ratio -= change[group, place] * effects.prior[place, other] * middle
            if not accepts(log_ratio, rng):
                for place in range(size):
                    change[group, place] = 0.0
        _add_change(members, predictor, effects)
    _update_centred(effects, members.sd_prior, rng)
    for place in range(size):
        for other in range(place + 1):
            step = _factor_step(members.sd_prior.scale, power * _curvature(effects, place, other), rng)
            for group in range(n_groups):
                for each in range(size):
                    change[group, each] = step * effects.standard[group, other] * (each == place)
            gain = power * _find_gains(members, predictor, change, gains)
            if _try_step(effects.factor, place, other, step, gain, members.sd_prior, rng):
                _add_change(members, predictor, effects)


@kernel
def _find_gains(members: Membership, predictor: Predictor, change: Floats, gains: Floats) -> float:
    """What the change would add to each group's log likelihood, and to the whole."""
    total = 0.0
    for group in range(len(gains)):
        gains[group, 0] = 0.0
    for row in range(len(members.groups)):
        step = _value_at(members, change, row)
        gain = predictor.precision[row] * step - predictor.residual[row] * (math.exp(step) - 1)
        gains[members.groups[row], 0] += gain
        total += gain
    return total


@kernel
def _add_change(members: Membership, predictor: Predictor, effects: Effects) -> None:
    for group in range(len(effects.values)):
        for place in range(len(effects.factor)):
            effects.values[group, place] = np.float32(
                effects.values[group, place] + effects.change[group, place]
            )
    subtract_effects(members, predictor, effects.change)


@inlined
def _gram_times(effects: Effects, group: int, place: int) -> float:
    total = 0.0
    for other in range(len(effects.factor)):
        total += effects.gram[group, place, other] * effects.values[group, other]
    return total


@kernel
def _draw_vector(effects: Effects, group: int, power: float, pull: float, rng: Generator) -> None:
    """Into `effects.vector`, from the normal law whose precision and shift have the data to these two powers."""
    size, precision = len(effects.prior), effects.matrix
    for place in range(size):
        effects.vector[place] = pull * effects.moments[group, place] if pull else 0.0
        for other in range(place + 1):
            precision[place, other] = effects.prior[place, other] + power * effects.gram[group, place, other]
    factorise(precision, effects.vector, size)
    draw_factorised(precision, effects.vector, size, rng)


@kernel
def _invert_factor(effects: Effects) -> None:
    factor, inverse = effects.factor, effects.inverse
    for row in range(len(factor)):
        for column in range(len(factor)):
            total = 1.0 if row == column else 0.0
            for between in range(row):
                total -= factor[row, between] * inverse[between, column]
            inverse[row, column] = total / factor[row, row]


@kernel
def find_prior_precision(effects: Effects) -> None:
    _invert_factor(effects)
    inverse, precision = effects.inverse, effects.prior
    for place in range(len(inverse)):
        for other in range(len(inverse)):
            precision[place, other] = 0.0
            for row in range(len(inverse)):
                precision[place, other] += inverse[row, place] * inverse[row, other]


@kernel
def _log_prior(factor: Floats, place: int, sd_prior: HalfCauchy) -> float:
    """Of one row of the factor, when its length is half-Cauchy and the correlations are uniform (LKJ with shape 1)."""
    variance = 0.0
    for other in range(place + 1):
        variance += factor[place, other] ** 2
    sd, diagonal = math.sqrt(variance), factor[place, place]
    if not (diagonal > sd_prior.least and sd < sd_prior.most):
        return -math.inf
    direction = (len(factor) - place) * math.log(diagonal / sd)
    return direction - place * math.log(sd) - math.log1p(variance / sd_prior.scale**2)


@kernel
def _try_step(
    factor: Floats, place: int, other: int, step: float, gain: float, sd_prior: HalfCauchy, rng: Generator
) -> bool:
    old, log_ratio = factor[place, other], gain - _log_prior(factor, place, sd_prior)
    factor[place, other] += step
    is_accepted = accepts(log_ratio + _log_prior(factor, place, sd_prior), rng)
    if not is_accepted:
        factor[place, other] = old
    return is_accepted


@inlined
def _factor_step(scale: float, curvature: float, rng: Generator) -> float:
    return 2.4 * math.exp(-2 * rng.random() ** 2) * rng.standard_normal() / math.sqrt(curvature + scale**-2)


@kernel
def _curvature(effects: Effects, place: int, other: int) -> float:
    total = 0.0
    for group in range(len(effects.values)):
        total += effects.standard[group, other] ** 2 * effects.gram[group, place, place]
    return total


@kernel
def _update_centred(effects: Effects, sd_prior: HalfCauchy, rng: Generator) -> None:
    """Then standardise the effects by the new factor."""
    values, factor, scatter = effects.values, effects.factor, effects.matrix
    n_groups, size = values.shape
    for place in range(size):
        for other in range(size):
            total = 0.0
            for group in range(n_groups):
                total += values[group, place] * values[group, other]
            scatter[place, other] = total
    for _ in range(_N_ROUNDS):
        for place in range(size):
            for other in range(place + 1):
                old, log_step = factor[place, other], 2 * rng.standard_normal() / math.sqrt(n_groups + 1)
                step = old * math.expm1(log_step) if other == place else factor[place, place] * log_step
                gain = log_step * (other == place) - _log_density(effects, scatter)
                factor[place, other] += step
                gain += _log_density(effects, scatter)
                factor[place, other] = old
                _try_step(factor, place, other, step, gain, sd_prior, rng)
    _invert_factor(effects)
    for place in range(size):
        for group in range(n_groups):
            total = 0.0
            for other in range(place + 1):
                total += effects.inverse[place, other] * values[group, other]
            effects.standard[group, place] = total


@kernel
def _log_density(effects: Effects, scatter: Floats) -> float:
    find_prior_precision(effects)
    precision, total = effects.prior, 0.0
    for place in range(len(scatter)):
        total -= len(effects.values) * math.log(effects.factor[place, place])
        for other in range(len(scatter)):
            total -= precision[place, other] * scatter[place, other] / 2
    return total
