"""A sweep of the tree: walk around it, and at each branch try a new length and a new place for a subtree.

The walker's slot is part of the chain's state. All trees have equally many slots, a step of the tour permutes
them, and each move is reversible with the slot held fixed, so the posterior is invariant. Since every fork
faces the walker, a step recomputes one partial, where a move at a random place would recompute a whole path.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.randomness import accepts, below
from mixwell.problems.phylogeny.likelihood import Sites, branch_gain, divisor_gain, face, find_overlap, join
from mixwell.problems.phylogeny.tree import Tree, connect, is_tip, neighbour, onward, tour_length, turn

LONGEST_PATH = 12
_CHANCE_OF_GOING_ON = 0.5
_CHANCE_OF_RESCALING = 0.2
_LENGTH_TRIES = 2
_SHORTEST = 1e-12  # Products of shorter branches would underflow.


class Model(NamedTuple):
    branch_rate: float  # of the exponential prior on each length
    step: (
        float  # of the random walk in the square root of a length, whose spread barely depends on the length
    )
    heat: float = (
        1.0  # Regrafts see the likelihood to the power 1 / heat. It exceeds 1 only early in warm-up.
    )


@kernel
def _propose_length(model: Model, length: float, rng: Generator) -> tuple[float, float]:
    """A new length, and the log of its prior ratio times its Jacobian."""
    shift = 2 * rng.random() - 1
    if rng.random() < _CHANCE_OF_RESCALING:  # for long branches, about which the sites say little
        proposed, log_jacobian = length * math.exp(shift), shift
    else:
        proposed = (math.sqrt(length) + model.step * shift) ** 2
        log_jacobian = math.log(proposed / length) / 2
    if proposed < _SHORTEST:
        return length, -math.inf
    return proposed, log_jacobian - model.branch_rate * (proposed - length)


@kernel
def _resize(model: Model, tree: Tree, sites: Sites, slot: int, rng: Generator) -> None:
    length, log_ratio = _propose_length(model, tree.length[slot], rng)
    log_ratio += branch_gain(sites.weights, sites.overlap, length, sites.overlap, tree.length[slot])
    if accepts(log_ratio, rng):
        connect(tree, slot, tree.across[slot], length)


@inlined
def _third(one: int, other: int) -> int:
    """The remaining slot of a fork."""
    return turn(one, 2) if turn(one, 1) == other else turn(one, 1)


@kernel
def _draw_path(tree: Tree, slot: int, path: NDArray[np.intp], rng: Generator) -> int:
    """Fill `path` with the exits of a walk away from `slot`, and count the forks passed: 0 if a tip ends it.

    A path and its reverse are equally likely.
    """
    path[0] = turn(slot, 1 + below(rng, 2))
    for n_passed in range(1, LONGEST_PATH + 1):
        entrance = tree.across[path[n_passed - 1]]
        if is_tip(tree, entrance):
            break
        path[n_passed] = turn(entrance, 1 + below(rng, 2))
        if rng.random() >= _CHANCE_OF_GOING_ON:
            return n_passed
    return 0


@kernel
def _regraft_gain(tree: Tree, sites: Sites, slot: int, path: NDArray[np.intp], carried: float) -> float:
    """The change in the log likelihood that `_regraft` would make. The tree and its partials stay as they are."""
    rear, gain = _third(slot, path[0]), 0.0
    behind, behind_length = sites.partials[neighbour(tree, rear)], tree.length[rear]
    for place in range(1, len(path)):
        side, joined = _third(tree.across[path[place - 1]], path[place]), sites.spare[place % 2]
        join(joined, behind, behind_length, sites.partials[neighbour(tree, side)], tree.length[side])
        gain += divisor_gain(sites.weights, joined, sites.partials[side // 3])
        behind, behind_length = joined, tree.length[path[place]]
    joined = sites.spare[len(path) % 2]
    join(joined, behind, carried, sites.partials[neighbour(tree, path[-1])], tree.length[path[-1]])
    gain += divisor_gain(sites.weights, joined, sites.partials[slot // 3])
    find_overlap(sites.spare_overlap, joined, sites.partials[neighbour(tree, slot)])
    stem = tree.length[slot]
    return gain + branch_gain(sites.weights, sites.spare_overlap, stem, sites.overlap, stem)


@kernel
def _regraft(tree: Tree, sites: Sites, slot: int, path: NDArray[np.intp], carried: float) -> None:
    """Slide the walker's fork, with the subtree across `slot` and the path's first branch, to the path's end."""
    front, rear, end = path[0], _third(slot, path[0]), path[-1]
    ahead, ahead_length = tree.across[end], tree.length[end]
    connect(tree, tree.across[front], tree.across[rear], tree.length[rear])
    connect(tree, rear, ahead, ahead_length)
    connect(tree, front, end, carried)
    for place in range(1, len(path)):
        face(tree, sites, path[place])
    face(tree, sites, slot)


@entry_point
def sweep(model: Model, tree: Tree, sites: Sites, slot: int, path: NDArray[np.intp], rng: Generator) -> int:
    """Take as many steps as make one tour, and return the walker's slot. `path` is working memory."""
    for _ in range(tour_length(tree)):
        slot = onward(tree, slot)
        face(tree, sites, slot)
        if is_tip(tree, slot):  # The branch was tried on the way in.
            continue
        find_overlap(sites.overlap, sites.partials[slot // 3], sites.partials[neighbour(tree, slot)])
        for _ in range(_LENGTH_TRIES):
            _resize(model, tree, sites, slot, rng)
        n_passed = _draw_path(tree, slot, path, rng)
        if n_passed:  # Passing one fork interchanges nearest neighbours.
            carried, log_ratio = _propose_length(model, tree.length[path[0]], rng)
            gain = _regraft_gain(tree, sites, slot, path[: n_passed + 1], carried)
            if accepts(log_ratio + gain / model.heat, rng):
                _regraft(tree, sites, slot, path[: n_passed + 1], carried)
    return slot
