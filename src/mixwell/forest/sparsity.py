"""Linero's sparsity prior: the columns' chances are Dirichlet, so those that are not used fade away.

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
def draw_odds(table: Table, forest: Forest, rng: Generator) -> None:
    status, odds = forest.status, forest.odds[: forest.status.n_columns]
    # Until the last loop, `cumulative` counts the splits, and `log_tilt` holds unscaled chances.
    for column in range(len(odds)):
        odds[column].cumulative = 0.0
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(status.n_leaves - 1):
            odds[forest.nodes[forest.splits[index]].column].cumulative += 1
    proposed = status.concentration * math.exp(0.5 * rng.standard_normal())
    if accepts(_log_density(forest, proposed) - _log_density(forest, status.concentration), rng):
        status.concentration = proposed

    largest, total, cumulative = -math.inf, 0.0, 0.0
    for column in range(len(odds)):
        odds[column].log_tilt = log_gamma_draw(
            status.concentration / len(odds) + odds[column].cumulative, rng
        )
        largest = max(largest, odds[column].log_tilt)
    for column in range(len(odds)):
        total += math.exp(odds[column].log_tilt - largest)
    log_total = largest + math.log(total)
    for column in range(len(odds)):
        entry = odds[column]
        proposal = (1 - _EVEN_SHARE) * math.exp(entry.log_tilt - log_total) + _EVEN_SHARE / len(odds)
        cumulative += proposal
        entry.cumulative, entry.log_proposal = cumulative, math.log(proposal)
        entry.log_tilt -= log_total + entry.log_proposal

    status.is_sparse = True
    for tree in range(len(forest.roots)):
        list_nodes(forest, tree)
        for index in range(status.n_leaves - 1):
            weigh_rule(table, forest, forest.nodes[forest.splits[index]])


@inlined
def _log_density(forest: Forest, concentration: float) -> float:
    """Of the concentration's log, given the counts, with the chances integrated out."""
    n_columns = forest.status.n_columns
    total, n_splits = 0.5 * math.log(concentration) - 1.5 * math.log(concentration + n_columns), 0.0
    for column in range(n_columns):
        count = forest.odds[column].cumulative
        if count:
            total += math.lgamma(concentration / n_columns + count) - math.lgamma(concentration / n_columns)
            n_splits += count
    return total + math.lgamma(concentration) - math.lgamma(concentration + n_splits)
