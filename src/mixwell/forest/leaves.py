"""Conjugate leaves.

With precision h, a normal leaf is N(0, 1/h). A gamma leaf is Gamma(h + 1/2, rate h), whose log has nearly that
same mean and variance. A Dirichlet leaf has h for each class.
"""

import math

from numpy.random import Generator

from mixwell.compiling import inlined, kernel
from mixwell.forest.prior import leaf_log_prior, split_log_prior
from mixwell.forest.routing import Mask, Singles, sum_rows
from mixwell.forest.state import DIRICHLET, GAMMA, NORMAL, Forest, Node

# Added to a leaf's rows and to its share of them. Otherwise the smallest leaves would stand in for the noise.
_EXTRA_ROWS, _EXTRA_SHARE = 16, 0.002


@inlined
def set_leaf_precision(forest: Forest, precision: float) -> None:
    forest.leaf.precision = precision
    forest.leaf.log_constant = (precision + 0.5) * math.log(precision) - math.lgamma(precision + 0.5)


@inlined
def _gamma_law(forest: Forest, total: float, weight: float) -> tuple[float, float]:
    precision, power = forest.leaf.precision, forest.predictor.noise_precision[0]
    return precision + 0.5 + power * max(weight, 0.0), precision + power * max(total, 0.0)


@kernel
def _dirichlet_evidence(class_weights: Singles, rows: Mask, prior: float, power: float) -> float:
    evidence, total = math.lgamma(prior * len(class_weights)), prior * len(class_weights)
    for label in range(len(class_weights)):
        count = power * sum_rows(class_weights[label], rows)
        evidence, total = evidence + math.lgamma(prior + count) - math.lgamma(prior), total + count
    return evidence - math.lgamma(total)


@inlined
def prior_precision(forest: Forest, leaf: Node) -> float:
    """Of a normal leaf. If it goes by size, it is in proportion to the root of the leaf's share of the rows."""
    if forest.leaf.share_per_row == 0:
        return forest.leaf.precision
    return forest.leaf.precision * math.sqrt(
        _EXTRA_SHARE + forest.leaf.share_per_row * (_EXTRA_ROWS + leaf.n_rows)
    )


@inlined
def log_evidence(forest: Forest, total: float, weight: float, precision: float) -> float:
    """A leaf's log marginal likelihood, less a increment for each row that is the same in every tree."""
    if forest.leaf.kind == GAMMA:
        shape, rate = _gamma_law(forest, total, weight)
        return forest.leaf.log_constant + math.lgamma(shape) - shape * math.log(rate)
    variance = 1 / (precision + forest.predictor.noise_precision[0] * weight)
    return 0.5 * (
        math.log(precision * variance) + (forest.predictor.noise_precision[0] * total) ** 2 * variance
    )


@inlined
def score_leaf(forest: Forest, leaf: Node, slot: int) -> None:
    """`slot` is where its mask is."""
    if forest.leaf.kind == DIRICHLET:
        evidence = _dirichlet_evidence(
            forest.class_weights,
            forest.rows[slot],
            forest.leaf.precision,
            forest.predictor.noise_precision[0],
        )
    else:
        evidence = log_evidence(forest, leaf.total, leaf.weight, prior_precision(forest, leaf))
    leaf.score = leaf_log_prior(forest, leaf) + evidence


@inlined
def score_split(forest: Forest, split: Node) -> None:
    """Sum up from the children, which must be scored."""
    left, right = forest.nodes[split.left], forest.nodes[split.right]
    split.total = left.total + right.total
    split.weight = left.weight + right.weight
    split.score = split_log_prior(forest, split) + left.score + right.score


@inlined
def value_law(forest: Forest, leaf: Node) -> tuple[float, float]:
    """The mean and standard deviation of a leaf's value, given everything else."""
    variance = 1 / (prior_precision(forest, leaf) + forest.predictor.noise_precision[0] * leaf.weight)
    return forest.predictor.noise_precision[0] * leaf.total * variance, math.sqrt(variance)


@inlined
def note_deviate(forest: Forest, leaf: Node) -> None:
    if forest.leaf.kind == NORMAL:
        mean, sd = value_law(forest, leaf)
        leaf.deviate = (leaf.value - mean) / sd


@inlined
def draw_value(forest: Forest, leaf: Node, relaxation: float, rng: Generator) -> None:
    if forest.leaf.kind == NORMAL:
        _draw_normal_value(forest, leaf, relaxation, rng)
    elif forest.leaf.kind == GAMMA:
        shape, rate = _gamma_law(forest, leaf.total, leaf.weight)
        leaf.value = math.log(rng.standard_gamma(shape) / rate)
    else:
        leaf.value = 0.0  # The probabilities are drawn only when a draw is kept.


@inlined
def _draw_normal_value(forest: Forest, leaf: Node, relaxation: float, rng: Generator) -> None:
    """Adler's over-relaxation, which carries the trees along the ridges where they offset each other.

    Under the posterior the leaves' deviates are independent standard normals, whatever the tree. So a leaf
    may keep its deviate through the moves, provided that none is copied twice.
    """
    mean, sd = value_law(forest, leaf)
    deviate = rng.standard_normal()
    if not math.isnan(leaf.deviate):
        deviate = math.sqrt(1 - relaxation**2) * deviate - relaxation * leaf.deviate
    leaf.value = mean + sd * deviate
    forest.leaf.n_swept += 1
    forest.leaf.sum_of_squares += leaf.value**2 * (prior_precision(forest, leaf) / forest.leaf.precision)
