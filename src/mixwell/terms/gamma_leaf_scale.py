"""Learn the sd of a forest's gamma leaves, on the log scale, under a half-Cauchy prior."""

import math

import numpy as np
from numpy.random import Generator

from mixwell.compiling import callee, inlined, kernel
from mixwell.compiling.exponentials import log32
from mixwell.compiling.randomness import accepts, stepped
from mixwell.forest.leaves import set_leaf_precision
from mixwell.forest.routing import Singles
from mixwell.forest.state import Forest, Predictor
from mixwell.forest.walking import list_nodes
from mixwell.terms.products import log_likelihood_gain, multiply
from mixwell.terms.scales import HalfCauchy, log_prior

_CENTRED_STEPS = 4


@callee
def note_log_fit(predictor: Predictor, fit: Singles, kept_share: float, sign: float) -> None:
    """As `note_fit`, for the log of a forest's product."""
    keep, factor = np.float32(kept_share), np.float32(sign)
    for row in range(len(fit)):
        fit[row] = keep * fit[row] - factor * log32(predictor.residual[row] / predictor.target[row])


@callee
def adopt_leaf_precision(forest: Forest) -> None:
    """After Python has set it."""
    set_leaf_precision(forest, forest.leaf.precision)


@callee
def update_gamma_leaf_scale(
    forest: Forest, predictor: Predictor, fit: Singles, prior: HalfCauchy, rng: Generator
) -> None:
    """Centred steps, and then a stretch of the sd with the logs of all the leaves."""
    sd, sums = forest.leaf.precision**-0.5, _leaf_sums(forest, 1.0)
    for _ in range(_CENTRED_STEPS):
        proposed = sd * math.exp(1.5 / math.sqrt(sums[0]) * rng.standard_normal())
        if accepts(_log_density(proposed, prior, sums) - _log_density(sd, prior, sums), rng):
            sd = proposed
    factor = stepped(1.0, len(fit), rng)
    if prior.least <= sd * factor <= prior.most:
        log_ratio = _log_density(sd * factor, prior, _leaf_sums(forest, factor)) - _log_density(
            sd, prior, sums
        )
        log_ratio += sums[0] * math.log(factor) + log_likelihood_gain(predictor, fit, factor - 1)
        if accepts(log_ratio, rng):
            sd *= factor
            multiply(predictor, fit, factor - 1)
            for row in range(len(fit)):
                fit[row] *= np.float32(factor)
            for tree in range(len(forest.roots)):
                list_nodes(forest, tree)
                for index in range(forest.visit.n_leaves):
                    forest.nodes[forest.leaves[index]].value *= factor
    set_leaf_precision(forest, sd**-2)


@kernel
def _leaf_sums(forest: Forest, factor: float) -> tuple[float, float, float]:
    """Over the leaves, of 1, of v and of `exp(v) - 1 - v`, where v is a leaf's value times the factor."""
    n_leaves = total = excess = 0.0
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(forest.visit.n_leaves):
            value = factor * forest.nodes[forest.leaves[index]].value
            n_leaves, total, excess = n_leaves + 1, total + value, excess + math.expm1(value) - value
    return n_leaves, total, excess


@inlined
def _log_density(sd: float, prior: HalfCauchy, sums: tuple[float, float, float]) -> float:
    """Of the sd's log and the leaves' values."""
    (n_leaves, total, excess), precision = sums, sd**-2
    constant = (precision + 0.5) * math.log(precision) - math.lgamma(precision + 0.5) - precision
    return log_prior(sd, prior) + n_leaves * constant + total / 2 - precision * excess
