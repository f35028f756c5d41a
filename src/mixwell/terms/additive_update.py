"""Draw a block of the additive term's coefficients at once, and then their prior sds."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import callee, inlined, kernel, summing
from mixwell.compiling.algebra import dot, draw_factorised, factorise
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.terms.scales import draw_centred, draw_stretch, unlimited

_CHUNK = 512  # rows whose features stay in the cache together


class Design(NamedTuple):
    sources: Singles  # (source, row)
    features: NDArray[Any]  # of FEATURE
    n_rows: int
    groups: NDArray[np.intp]  # (feature,): which prior sd it has
    prior_scales: Floats  # (group,): of that sd's half-Cauchy prior
    multiplies: bool = False  # the predictor's terms do


class GaussianBlock(NamedTuple):
    members: NDArray[np.intp]  # its features
    own_groups: NDArray[np.intp]  # those that lie wholly inside it, but for the intercept's
    gram: Floats  # of the features, under `precision`
    precision: Singles  # the rows' own, when that was found; one NaN if it has yet to be
    # Scratch
    factor: Floats
    vectors: Floats  # (3, member)
    chunk: Floats  # (member + 1, _CHUNK)

    @classmethod
    def of(cls, design: Design, members: NDArray[np.intp], predictor: Predictor) -> GaussianBlock:
        size, outside = len(members), np.delete(design.groups, members)
        return cls(
            members,
            np.setdiff1d(design.groups[members], np.r_[0, outside]),
            np.zeros((size, size)),
            np.full(len(predictor.precision) or 1, np.nan, np.float32),
            np.zeros((size, size)),
            np.zeros((3, size)),
            np.zeros((size + 1, min(_CHUNK, design.n_rows))),
        )


@callee
def update_block(
    design: Design,
    predictor: Predictor,
    coefficients: Floats,
    sds: Floats,
    block: GaussianBlock,
    rng: Generator,
) -> None:
    if is_stale(block.precision, predictor.precision):
        find_gram(design, predictor.precision, block)
    members, power, size = block.members, predictor.noise_precision[0], len(block.members)
    moments, drawn, change = block.vectors[0], block.vectors[1], block.vectors[2]
    for place in range(size):
        change[place] = coefficients[members[place]]
    for place in range(size):  # with the residual of the other terms alone
        feature = design.features[members[place]]
        moment = moment_of(
            design.sources[feature.source, : design.n_rows],
            feature.low,
            feature.high,
            feature.mean,
            predictor.residual,
        )
        moments[place] = moment * feature.factor + dot(change, block.gram[place])
        drawn[place] = power * moments[place]
        for other in range(place + 1):
            block.factor[place, other] = power * block.gram[place, other]
        block.factor[place, place] += sds[design.groups[members[place]]] ** -2
    if math.isnan(factorise(block.factor, drawn, size)):
        return
    draw_factorised(block.factor, drawn, size, rng)
    for index in range(len(block.own_groups)):
        _update_sd(design, block, block.own_groups[index], sds, power, rng)
    for place in range(size):
        coefficients[members[place]] = np.float32(drawn[place])
        change[place] = coefficients[members[place]] - change[place]
    subtract_features(design, predictor, change, members)


@inlined
def _update_sd(
    design: Design, block: GaussianBlock, group: int, sds: Floats, power: float, rng: Generator
) -> None:
    moments, drawn = block.vectors[0], block.vectors[1]
    n_values = sum_of_squares = gradient = curvature = 0.0
    for place in range(len(drawn)):
        if design.groups[block.members[place]] == group:
            n_values, sum_of_squares = n_values + 1, sum_of_squares + drawn[place] ** 2
            gradient += drawn[place] * (moments[place] - dot(drawn, block.gram[place]))
            for other in range(len(drawn)):
                is_inside = design.groups[block.members[other]] == group
                curvature += is_inside * drawn[place] * block.gram[place, other] * drawn[other]
    prior = unlimited(design.prior_scales[group])
    sd = draw_centred(sds[group], prior, n_values, sum_of_squares, rng)
    factor = draw_stretch(sd, prior, power * gradient, power * max(curvature, 0.0), rng)
    sds[group] = sd * factor
    for place in range(len(drawn)):
        if design.groups[block.members[place]] == group:
            drawn[place] *= factor


@callee
def subtract_features(
    design: Design, predictor: Predictor, values: Floats, members: NDArray[np.intp]
) -> None:
    """Take these features, each times its value, out of the residual. Where terms multiply, it gains their factor."""
    if design.multiplies:
        _multiply_features(design, predictor.residual, values, members)
        return
    for start in range(0, design.n_rows, 8 * _CHUNK):
        stop = min(start + 8 * _CHUNK, design.n_rows)
        residual, precision = predictor.residual[start:stop], predictor.precision[start:stop]
        for place in range(len(members)):
            feature = design.features[members[place]]
            source, slope = (
                design.sources[feature.source, start:stop],
                np.float32(values[place] * feature.factor),
            )
            low, high, mean = feature.low, feature.high, feature.mean
            if len(precision):
                for row in range(len(residual)):
                    residual[row] -= precision[row] * slope * clipped(source[row], low, high, mean)
            else:
                for row in range(len(residual)):
                    residual[row] -= slope * clipped(source[row], low, high, mean)


@kernel
def _multiply_features(design: Design, residual: Singles, values: Floats, members: NDArray[np.intp]) -> None:
    """A row at a time, since the factors of features that cancel could overflow."""
    for row in range(design.n_rows):
        total = 0.0
        for place in range(len(members)):
            feature = design.features[members[place]]
            value = clipped(design.sources[feature.source, row], feature.low, feature.high, feature.mean)
            total += values[place] * feature.factor * value
        residual[row] *= math.exp(total)


@inlined
def clipped(value: np.float32, low: np.float32, high: np.float32, mean: np.float32) -> np.float32:
    return min(max(value, low), high) - mean


@summing
def moment_of(
    source: Singles, low: np.float32, high: np.float32, mean: np.float32, residual: Singles
) -> float:
    total = 0.0
    for start in range(0, len(source), 8 * _CHUNK):
        values, errors, partial = source[start : start + 8 * _CHUNK], residual[start:], np.float32(0)
        for row in range(len(values)):
            partial += clipped(values[row], low, high, mean) * errors[row]
        total += float(partial)
    return total


@inlined
def is_stale(noted: Singles, precision: Singles) -> bool:
    """Also notes the precision."""
    differs = np.isnan(noted[0])
    noted[0] = noted[0] if len(precision) else 1.0
    for row in range(len(precision)):
        differs |= noted[row] != precision[row]
        noted[row] = precision[row]
    return differs


@kernel
def find_gram(design: Design, precision: Singles, block: GaussianBlock) -> None:
    gram, size = block.gram, len(block.members)
    for place in range(size):
        for other in range(size):
            gram[place, other] = 0.0
    for start in range(0, design.n_rows, _CHUNK):
        n_rows = min(_CHUNK, design.n_rows - start)
        roots = block.chunk[size]
        for row in range(n_rows):
            roots[row] = math.sqrt(precision[start + row]) if len(precision) else 1.0
        for place in range(size):
            feature, line = design.features[block.members[place]], block.chunk[place, :n_rows]
            source, low, high, mean, factor = (
                design.sources[feature.source, start:],
                feature.low,
                feature.high,
                feature.mean,
                feature.factor,
            )
            for row in range(n_rows):
                line[row] = roots[row] * factor * clipped(source[row], low, high, mean)
            for other in range(place + 1):
                gram[other, place] = gram[place, other] = gram[place, other] + dot(line, block.chunk[other])
