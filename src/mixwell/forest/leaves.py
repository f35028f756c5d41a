"""Conjugate normal leaves."""

import math

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.forest.prior import leaf_log_prior, split_log_prior
from mixwell.forest.state import Forest, Node


@inlined
def log_evidence(forest: Forest, total: float, weight: float) -> float:
    """A leaf's log marginal likelihood, relative to that of a value fixed at 0."""
    status = forest.status
    variance = 1 / (status.leaf_precision + status.noise_precision * weight)
    return 0.5 * (
        math.log(status.leaf_precision * variance) + (status.noise_precision * total) ** 2 * variance
    )


@inlined
def score_leaf(forest: Forest, leaf: Node) -> None:
    leaf.score = leaf_log_prior(forest, leaf) + log_evidence(forest, leaf.total, leaf.weight)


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
    status = forest.status
    variance = 1 / (status.leaf_precision + status.noise_precision * leaf.weight)
    return status.noise_precision * leaf.total * variance, math.sqrt(variance)


@inlined
def note_deviate(forest: Forest, leaf: Node) -> None:
    mean, sd = value_law(forest, leaf)
    leaf.deviate = (leaf.value - mean) / sd


@inlined
def draw_value(forest: Forest, leaf: Node, relaxation: float, rng: Generator) -> None:
    """Adler's over-relaxation, which carries the trees along the ridges where they offset each other.

    Under the posterior the leaves' deviates are independent standard normals, whatever the tree. So a leaf
    may keep its deviate through the moves, provided that none is copied twice.
    """
    mean, sd = value_law(forest, leaf)
    deviate = rng.standard_normal()
    if not math.isnan(leaf.deviate):
        deviate = math.sqrt(1 - relaxation**2) * deviate - relaxation * leaf.deviate
    leaf.value = mean + sd * deviate
    forest.status.n_leaves_swept += 1
    forest.status.sum_of_squares += leaf.value**2
