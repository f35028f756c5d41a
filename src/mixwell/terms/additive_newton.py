"""Move a block of the additive term's coefficients, and then their prior sds, where terms multiply.

The proposal is a Newton step with noise, damped at random. Its metric is a Gram matrix that does not depend on the
coefficients, so one factorisation serves both directions. Were the likelihood normal, it would always be accepted.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined, kernel, summing
from mixwell.compiling.algebra import dot, draw_factorised, factorise
from mixwell.compiling.exponentials import exp32
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.terms.additive_update import Design, GaussianBlock, clipped, find_gram, is_stale, moment_of
from mixwell.terms.products import capped, log_likelihood_gain, multiply
from mixwell.terms.scales import draw_centred, log_prior

_UNDAMPED_SHARE = 0.2  # of the proposals
_STRETCH_RANGE = 16  # the square of the ratio of its largest step to its least


class RowScratch(NamedTuple):
    change: Singles  # in the log of each row's product
    scores: Singles  # the log likelihood's derivative in that


@callee
def move_block(
    design: Design,
    predictor: Predictor,
    coefficients: Floats,
    sds: Floats,
    block: GaussianBlock,
    rows: RowScratch,
    rng: Generator,
) -> None:
    if is_stale(block.precision, predictor.precision):
        _expect_curvature(predictor.precision, len(block.members), rows.scores)
        find_gram(design, rows.scores, block)
    _newton_step(design, predictor, coefficients, sds, block, rows, rng)
    for index in range(len(block.own_groups)):
        _move_sd(design, predictor, coefficients, sds, block, block.own_groups[index], rows.change, rng)


@summing
def _expect_curvature(events: Singles, n_features: int, curvature: Singles) -> None:
    """A row's events are right on average. They are shrunk towards their mean as far as they are few."""
    total, squares = 0.0, 1e-300
    for row in range(len(curvature)):
        total, squares = total + events[row], squares + float(events[row]) ** 2
    shrinkage = n_features / (n_features + total**2 / squares)
    for row in range(len(curvature)):
        curvature[row] = (1 - shrinkage) * events[row] + shrinkage * total / len(curvature)


@inlined
def _newton_step(
    design: Design,
    predictor: Predictor,
    coefficients: Floats,
    sds: Floats,
    block: GaussianBlock,
    rows: RowScratch,
    rng: Generator,
) -> None:
    members, size, factor = block.members, len(block.members), block.factor
    gradient, step, whitened = block.vectors[0], block.vectors[1], block.vectors[2]
    damping = min((rng.random() / (1 - _UNDAMPED_SHARE)) ** 2, 1.0)
    spread = math.sqrt(damping * (2 - damping))
    _find_gradient(design, predictor, block, rows, False)
    for place in range(size):
        prior_precision = sds[design.groups[members[place]]] ** -2
        whitened[place] = gradient[place] - prior_precision * coefficients[members[place]]
        for other in range(place + 1):
            factor[place, other] = predictor.noise_precision[0] * block.gram[place, other]
        factor[place, place] += prior_precision
    if math.isnan(factorise(factor, whitened, size)):
        return
    for place in range(size):
        step[place] = whitened[place] * damping / spread
    draw_factorised(factor, step, size, rng)
    for place in range(size):
        old = coefficients[members[place]]
        step[place] = np.float32(old + spread * step[place]) - old
    _combine(design, block, step, rows.change)
    log_ratio = log_likelihood_gain(predictor, rows.change, 1.0)

    # The rest of the ratio needs the gradients at both ends: along the step, and their lengths under the metric.
    along, lengths = dot(step, gradient), -dot(whitened, whitened)
    _find_gradient(design, predictor, block, rows, True)
    along += dot(step, gradient)
    for place in range(size):
        old, prior_precision = coefficients[members[place]], sds[design.groups[members[place]]] ** -2
        prior_gain = -prior_precision * step[place] * (old + step[place] / 2)
        log_ratio, along = log_ratio + prior_gain, along + 2 * prior_gain
        slope = gradient[place] - prior_precision * (old + step[place])
        whitened[place] = (slope - dot(whitened[:place], factor[place])) / factor[place, place]
    lengths += dot(whitened, whitened)
    if accepts(log_ratio - (along + damping * lengths / 2) / (2 - damping), rng):
        _adopt(predictor, coefficients, block, step, rows.change)


@inlined
def _move_sd(
    design: Design,
    predictor: Predictor,
    coefficients: Floats,
    sds: Floats,
    block: GaussianBlock,
    group: int,
    change: Singles,
    rng: Generator,
) -> None:
    """A centred step, and then a stretch of the sd with its coefficients."""
    step, factor = block.vectors[1], stepped(1.0, _STRETCH_RANGE, rng)
    n_values = sum_of_squares = 0.0
    for place in range(len(step)):
        old, step[place] = coefficients[block.members[place]], 0.0
        if design.groups[block.members[place]] == group:
            n_values, sum_of_squares = n_values + 1, sum_of_squares + old**2
            step[place] = np.float32(old * factor) - old
    prior = capped(design.prior_scales[group])
    sds[group] = sd = draw_centred(sds[group], prior, n_values, sum_of_squares, rng)
    _combine(design, block, step, change)
    log_ratio = log_prior(sd * factor, prior) - log_prior(sd, prior)
    if accepts(log_ratio + log_likelihood_gain(predictor, change, 1.0), rng):
        sds[group] *= factor
        _adopt(predictor, coefficients, block, step, change)


@inlined
def _adopt(
    predictor: Predictor, coefficients: Floats, block: GaussianBlock, step: Floats, change: Singles
) -> None:
    multiply(predictor, change, 1.0)
    for place in range(len(step)):
        coefficients[block.members[place]] = np.float32(coefficients[block.members[place]] + step[place])


@kernel
def _combine(design: Design, block: GaussianBlock, values: Floats, change: Singles) -> None:
    for row in range(len(change)):
        change[row] = 0
    for place in range(len(values)):
        if values[place] != 0:
            feature = design.features[block.members[place]]
            source, slope = design.sources[feature.source], np.float32(values[place] * feature.factor)
            low, high, mean = feature.low, feature.high, feature.mean
            for row in range(len(change)):
                change[row] += slope * clipped(source[row], low, high, mean)


@kernel
def _find_gradient(
    design: Design, predictor: Predictor, block: GaussianBlock, rows: RowScratch, is_changed: bool
) -> None:
    """Of the log likelihood, into the block's first vector."""
    events, residual, (change, scores) = predictor.precision, predictor.residual, rows
    for row in range(len(scores)):
        scores[row] = events[row] - residual[row] * (exp32(change[row]) if is_changed else np.float32(1))
    for place in range(len(block.members)):
        feature = design.features[block.members[place]]
        source = design.sources[feature.source, : design.n_rows]
        moment = moment_of(source, feature.low, feature.high, feature.mean, scores)
        block.vectors[0, place] = predictor.noise_precision[0] * moment * feature.factor
