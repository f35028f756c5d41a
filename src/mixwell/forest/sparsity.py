"""Linero's sparsity prior: the columns' probabilities are Dirichlet, so those that are not used fade away.

The concentration c has `c / (c + columns) ~ Beta(1/2, 1)`.
"""

import math

from numpy.random import Generator

from mixwell.compiling import callee, inlined
from mixwell.compiling.randomness import accepts, log_gamma_draw
from mixwell.forest.prior import weigh_rule
from mixwell.forest.state import Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import list_nodes

_EVEN_SHARE = 0.2  # of the proposals, so that a faded column is still tried


@callee
def draw_column_probabilities(table: Table, forest: Forest, rng: Generator) -> None:
    choices = forest.prior.choices
    # Until the last loop, `cumulative` counts the splits, and `log_tilt` holds unscaled probabilities.
    for column in range(len(choices)):
        choices[column].cumulative = 0.0
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(forest.visit.n_leaves - 1):
            choices[forest.nodes[forest.splits[index]].column].cumulative += 1
    proposed = forest.prior.sparsity.concentration * math.exp(0.5 * rng.standard_normal())
    if accepts(
        _log_density(forest, proposed) - _log_density(forest, forest.prior.sparsity.concentration), rng
    ):
        forest.prior.sparsity.concentration = proposed

    largest, total, cumulative = -math.inf, 0.0, 0.0
    for column in range(len(choices)):
        choices[column].log_tilt = log_gamma_draw(
            forest.prior.sparsity.concentration / len(choices) + choices[column].cumulative, rng
        )
        largest = max(largest, choices[column].log_tilt)
    for column in range(len(choices)):
        total += math.exp(choices[column].log_tilt - largest)
    log_total = largest + math.log(total)
    for column in range(len(choices)):
        entry = choices[column]
        proposal = (1 - _EVEN_SHARE) * math.exp(entry.log_tilt - log_total) + _EVEN_SHARE / len(choices)
        cumulative += proposal
        entry.cumulative, entry.log_proposal = cumulative, math.log(proposal)
        entry.log_tilt -= log_total + entry.log_proposal

    forest.prior.sparsity.is_on = True
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(forest.visit.n_leaves - 1):
            weigh_rule(table, forest, forest.nodes[forest.splits[index]])


@inlined
def _log_density(forest: Forest, concentration: float) -> float:
    """Of the concentration's log, given the counts, with the probabilities integrated out."""
    n_columns = len(forest.prior.choices)
    total, n_splits = 0.5 * math.log(concentration) - 1.5 * math.log(concentration + n_columns), 0.0
    for column in range(n_columns):
        count = forest.prior.choices[column].cumulative
        if count:
            total += math.lgamma(concentration / n_columns + count) - math.lgamma(concentration / n_columns)
            n_splits += count
    return total + math.lgamma(concentration) - math.lgamma(concentration + n_splits)
