"""What defines a sampler: which twigs it may grow or prune, and the weight it gives to each.

A twig is a downward chain of nodes, named by its top and bottom. The single-node samplers allow only
twigs of length one. Everything here depends on the data alone, never on the current tree.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_between, require_choice
from mixwell.compiling import entry_point, inlined

from .wavelet_model import WaveletModel

SAMPLERS = ("grow_prune", "twiggy", "informed", "informed_twiggy")
MAX_SAMPLED_DEPTH = 20

# Weights are summed as plain numbers, so they are held in a range where no sum overflows or vanishes.
# The acceptance ratio uses their exact logs, so the floor moves no transition probability that matters.
_LARGEST_CAP = 1e291
_LOG_SMALLEST_WEIGHT = math.log(1e-300)


class Tuning(TypedDict, total=False):
    twig_decay: float
    grow_cap: float
    prune_cap: float


class Moves(NamedTuple):
    """One sampler on one data set."""

    twigs: bool  # whether a move may be longer than one node
    informed: bool  # whether weights follow the posterior
    log_grow_cap: float
    log_prune_cap: float
    log_odds: NDArray[np.float64]  # (node,)
    level_weights: NDArray[np.float64]  # (level,) the twiggy sampler's weight on the level of the bottom
    leaf_weights: NDArray[np.float64]  # (node or deepest leaf,) total weight of the twigs with this top
    twig_sums: NDArray[np.float64]  # (level of top, node) informed twigs' weight at or under the node


def uses_twigs(sampler: str) -> bool:
    require_choice("The sampler", sampler, SAMPLERS)
    return sampler.endswith("twiggy")


def define_moves(
    model: WaveletModel,
    sampler: str,
    twig_decay: float = 2.0,
    grow_cap: float | None = None,
    prune_cap: float | None = None,
) -> Moves:
    """Check a sampler's settings and sum its grow weights. The caps default to `2^depth`."""
    twigs = uses_twigs(sampler)
    if model.depth > MAX_SAMPLED_DEPTH:
        raise ValueError(
            f"the samplers reach depth {MAX_SAMPLED_DEPTH}, not {model.depth}; lower depth, or use exact()"
        )
    n_nodes = 1 << model.depth
    grow_cap = n_nodes if grow_cap is None else grow_cap
    prune_cap = n_nodes if prune_cap is None else prune_cap
    require_between("grow_cap", grow_cap, 1 / _LARGEST_CAP, _LARGEST_CAP)
    require_between("prune_cap", prune_cap, 1 / _LARGEST_CAP, _LARGEST_CAP)
    require_between("twig_decay", twig_decay, 1e-9, 1e9)
    moves = Moves(
        twigs=twigs,
        informed=sampler.startswith("informed"),
        log_grow_cap=math.log(grow_cap),
        log_prune_cap=math.log(prune_cap),
        log_odds=model.log_odds,
        level_weights=np.power(float(twig_decay), -np.arange(model.depth)),
        leaf_weights=np.zeros(2 * n_nodes),
        twig_sums=np.zeros((model.depth if sampler == "informed_twiggy" else 0, n_nodes)),
    )
    _sum_grow_weights(moves)
    return moves


@inlined
def log_grow_weight(moves: Moves, twig_log_odds: float) -> float:
    return min(twig_log_odds, moves.log_grow_cap) if moves.informed else 0.0


@inlined
def grow_weight(moves: Moves, twig_log_odds: float) -> float:
    return math.exp(max(log_grow_weight(moves, twig_log_odds), _LOG_SMALLEST_WEIGHT))


@inlined
def prune_weight(moves: Moves, twig_log_odds: float) -> float:
    log_weight = min(-twig_log_odds, moves.log_prune_cap)
    return math.exp(log_weight) if moves.informed and log_weight > 0 else 1.0


@inlined
def twig_log_odds(moves: Moves, top: int, bottom: int) -> float:
    total = 0.0
    while bottom >= top:
        total += moves.log_odds[bottom]
        bottom //= 2
    return total


@entry_point
def _sum_grow_weights(moves: Moves) -> None:
    n_nodes = len(moves.log_odds)
    for node in range(1, n_nodes):
        moves.leaf_weights[node] = grow_weight(moves, moves.log_odds[node])
    for level in range(len(moves.twig_sums)):
        sums, first_top = moves.twig_sums[level], 1 << level
        # On the way down `sums` holds each twig's log-odds; on the way up, the sums of the weights.
        for node in range(first_top, n_nodes):
            sums[node] = moves.log_odds[node] + sums[node // 2]
        for node in range(n_nodes - 1, first_top - 1, -1):
            sums[node] = grow_weight(moves, sums[node])
            if 2 * node < n_nodes:
                sums[node] += sums[2 * node] + sums[2 * node + 1]
        for top in range(first_top, 2 * first_top):
            moves.leaf_weights[top] = sums[top]
