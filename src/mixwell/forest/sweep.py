"""One sweep: each tree in turn is lifted out of the residual, moved, given new leaf values and put back."""

import math

from numpy.random import Generator

from mixwell.compiling import callee, inlined
from mixwell.compiling.calls import invoke
from mixwell.compiling.randomness import accepts
from mixwell.forest.drafts import adopt, complete
from mixwell.forest.leaves import draw_value, note_deviate, score_leaf, score_split, set_leaf_precision
from mixwell.forest.moves import LONGEST_TWIG, Schedule, choose_move, propose, tally
from mixwell.forest.residual import lift_out, put_back, settle
from mixwell.forest.scales import ScalePrior, draw_precision
from mixwell.forest.state import Forest
from mixwell.forest.table import Table
from mixwell.forest.walking import list_nodes


@callee
def sweep(table: Table, forest: Forest, leaf_prior: ScalePrior, schedule: Schedule, rng: Generator) -> bool:
    """Return False if free nodes ran short. Called again with more, it goes on from where it stopped."""
    if forest.visit.moves_left == 0:
        leaf = forest.leaf
        if leaf_prior.df > 0:  # Otherwise another step sets it.
            set_leaf_precision(
                forest, draw_precision(leaf_prior, float(leaf.n_swept), leaf.sum_of_squares, rng)
            )
        forest.visit.tree, leaf.n_swept, leaf.sum_of_squares = 0, 0, 0.0
    while forest.visit.tree < len(forest.roots):
        if forest.visit.moves_left == 0:
            _lift_tree(forest)
            forest.visit.moves_left = schedule.moves_per_tree
        while forest.visit.moves_left > 0:
            if forest.draft.first + 2 * (forest.visit.n_leaves + LONGEST_TWIG) > len(forest.nodes):
                return False
            _try_move(table, forest, schedule, rng)
            forest.visit.moves_left -= 1
        if forest.hooks.draw:
            invoke(forest.hooks.draw)
        else:
            for index in range(forest.visit.n_leaves):
                draw_value(forest, forest.nodes[forest.leaves[index]], schedule.relaxation[0], rng)
            put_back(forest)
        forest.visit.tree += 1
    settle(forest)
    return True


@inlined
def _lift_tree(forest: Forest) -> None:
    list_nodes(forest, forest.visit.tree)
    if forest.hooks.lift:
        invoke(forest.hooks.lift)
    else:
        lift_out(forest)
    for index in range(forest.visit.n_leaves):
        score_leaf(forest, forest.nodes[forest.leaves[index]], forest.leaves[index])
        note_deviate(forest, forest.nodes[forest.leaves[index]])
    _score_splits(forest)


@inlined
def _score_splits(forest: Forest) -> None:
    for index in range(forest.visit.n_leaves - 2, -1, -1):
        score_split(forest, forest.nodes[forest.splits[index]])


@inlined
def _try_move(table: Table, forest: Forest, schedule: Schedule, rng: Generator) -> None:
    """The one Metropolis-Hastings step that all moves share, with the tree's leaf values integrated out."""
    move = choose_move(schedule, rng)
    log_correction = propose(table, forest, schedule, move, rng)
    schedule.moves[move].n_proposed += 1
    if log_correction == -math.inf:
        return
    log_ratio = complete(table, forest) - forest.nodes[forest.draft.replaced].score + log_correction
    if forest.hooks.score and log_ratio > -math.inf:
        invoke(forest.hooks.score)
        log_ratio += forest.draft.log_evidence_ratio
    accepted = accepts(log_ratio, rng)
    tally(forest, schedule, move, accepted)
    if accepted:
        adopt(table, forest)
        if forest.hooks.adopt:
            invoke(forest.hooks.adopt)
        list_nodes(forest, forest.visit.tree)
        _score_splits(forest)
