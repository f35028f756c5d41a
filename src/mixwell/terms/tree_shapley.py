"""Interventional Shapley values of hard and soft trees.

A row's share of a leaf is a product, with one factor for each column on the way to that leaf. So each leaf is a game
among those few columns alone, in which a coalition takes its factors from the row, and the others from the background.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.arrays import aligned_zeros, copy
from mixwell.compiling.vectors import WORD, count_bits, lowest_bit
from mixwell.forest.draws import IS_SPLIT, RULES, SUBSETS, VALUES, Forests, Trees
from mixwell.forest.reading import Cursor, read_leaf, read_split
from mixwell.forest.routing import ONE, Mask, Singles
from mixwell.terms.ramps import Ramps, fill_root, mean_share, new_shares, share_either_way

# With more columns than this, a hard leaf has more coalitions than there are pairs of a row and a background row.
MOST_ENUMERATED = 10
_DRAWS_PER_CALL = 64  # so that Ctrl-C is heard

# At [k, n], the probability that a given k columns, and none of another n, come before one more in a random order.
_WEIGHTS = np.array([[1 / ((k + n + 1) * math.comb(k + n, k)) for n in range(WORD)] for k in range(WORD)])


class _Scratch(NamedTuple):
    """The rows to explain come first, and the background follows."""

    shares: Singles  # (node, row): of what reaches its parent
    masks: Mask
    parents: NDArray[np.intp]  # (node,)
    split_columns: NDArray[np.intp]  # (node,)
    players: NDArray[np.intp]  # the distinct columns above a leaf
    factors: Singles  # (player, row)
    products: Singles  # (coalition, row)
    means: Singles  # (coalition,): of its product over the background
    common: Singles  # (row,): what every player gets
    failures: Mask  # (row,): the players whose factor is 0
    weights: NDArray[np.float64]
    most_enumerated: int


def add_tree_shapley(ramps: Ramps, forests: Forests, values: Singles) -> None:
    """Add to `values`, of shape (draw, column, row). The table has those rows, and then the background."""
    n_nodes, n_padded = np.diff(forests.tree_ends[:, IS_SPLIT], prepend=0).max(), ramps.table.bins.shape[1]
    n_players, is_soft = int(min(n_nodes // 2, values.shape[1])), len(ramps.positions) > 0
    most_enumerated = n_players if is_soft else min(n_players, MOST_ENUMERATED)
    parents, split_columns, players = np.zeros((3, n_nodes), np.intp)
    scratch = _Scratch(
        *new_shares(n_padded, n_nodes),
        parents,
        split_columns,
        players,
        aligned_zeros((n_players, n_padded), np.float32),
        aligned_zeros((2**most_enumerated, n_padded), np.float32),
        np.ones(2**most_enumerated, np.float32),
        np.zeros(values.shape[2], np.float32),
        np.zeros(n_padded, np.uint64),
        _WEIGHTS,
        most_enumerated,
    )
    scratch.products[0] = 1
    for first, last in itertools.pairwise([*range(0, len(forests), _DRAWS_PER_CALL), len(forests)]):
        start, ends = forests.starts[first], forests.ends[first:last]
        if not _add_trees(ramps, forests.trees, start, ends, scratch, values[first:last]):
            raise ValueError(
                f"A leaf lies under {WORD} columns or more, too many to explain. Lower max_depth."
            )


@entry_point
def _add_trees(
    ramps: Ramps,
    trees: Trees,
    start: NDArray[np.int64],
    ends: NDArray[np.int64],
    scratch: _Scratch,
    values: Singles,
) -> bool:
    at = Cursor(start[IS_SPLIT], start[RULES], start[VALUES], start[SUBSETS])
    for forest in range(len(ends)):
        while at.node < ends[forest, IS_SPLIT]:
            node, n_nodes = 0, 1
            while node < n_nodes:
                if trees.is_split[at.node]:
                    rule, subset, at = read_split(ramps.table, trees, at)
                    left, right = scratch.shares[n_nodes], scratch.shares[n_nodes + 1]
                    fill_root(left)
                    share_either_way(ramps, rule, subset, left, right, scratch.masks)
                    scratch.split_columns[node] = rule.column
                    scratch.parents[n_nodes] = scratch.parents[n_nodes + 1] = node
                    n_nodes += 2
                else:
                    value, at = read_leaf(trees, at)
                    n_players = _find_factors(scratch, node)
                    if n_players >= WORD:
                        return False
                    if n_players > scratch.most_enumerated:
                        _by_pairs(scratch, n_players, ramps.table.n_rows, value, values[forest])
                    elif n_players:
                        _by_coalitions(scratch, n_players, ramps.table.n_rows, value, values[forest])
                node += 1
    return True


@inlined
def _find_factors(scratch: _Scratch, node: int) -> int:
    """Fill `players` and `factors` for a leaf, and count them."""
    n_players = 0
    while node:
        shares, node = scratch.shares[node], scratch.parents[node]
        scratch.players[n_players], player = scratch.split_columns[node], 0
        while scratch.players[player] != scratch.split_columns[node]:
            player += 1
        factor = scratch.factors[player]
        if player == n_players:
            copy(shares, factor)
            n_players += 1
        else:
            for row in range(len(factor)):
                factor[row] *= shares[row]
    return n_players


@kernel
def _by_coalitions(scratch: _Scratch, n_players: int, n_rows: int, value: float, values: Singles) -> None:
    """A coalition's worth is its product at the row, times the mean of the others' product in the background."""
    products, common, everyone = scratch.products, scratch.common, (1 << n_players) - 1
    for player in range(n_players):
        factor = scratch.factors[player]
        for without in range(1 << player):
            smaller, larger = products[without], products[without + (1 << player)]
            for row in range(len(factor)):
                larger[row] = smaller[row] * factor[row]
            scratch.means[without + (1 << player)] = mean_share(larger[len(common) : n_rows])
    # A worth counts against those outside the coalition. It is charged to all, and paid back to those inside.
    for row in range(len(common)):
        common[row] = -value * scratch.means[everyone] / n_players
    for coalition in range(1, everyone + 1):
        size, product = count_bits(np.uint64(coalition)), products[coalition]
        worth = value * scratch.means[everyone - coalition]
        charge = np.float32(worth * scratch.weights[size, n_players - size - 1] if size < n_players else 0)
        pay = np.float32(worth * scratch.weights[size - 1, n_players - size] + charge)
        for row in range(len(common)):
            common[row] -= charge * product[row]
            product[row] *= pay
    # Halving the list of coalitions sums each player's in turn.
    for player in range(n_players - 1, -1, -1):
        own = values[scratch.players[player]]
        _add(common, own)
        for without in range(1 << player):
            _add(products[without + (1 << player)], own)
            if without:
                _add(products[without + (1 << player)], products[without][: len(own)])


@kernel
def _by_pairs(scratch: _Scratch, n_players: int, n_rows: int, value: float, values: Singles) -> None:
    """For factors of 0 or 1. A mix of two rows reaches the leaf if it takes from each what the other fails."""
    failures, n_explained = scratch.failures, values.shape[1]
    for row in range(n_rows):
        failures[row] = 0
        for player in range(n_players):
            failures[row] |= np.uint64(scratch.factors[player, row] == 0) << np.uint64(player)
    unit = value / (n_rows - n_explained)
    for row in range(n_explained):
        own, n_own, loss = failures[row], count_bits(failures[row]), 0.0
        for other in failures[n_explained:n_rows]:
            if not own & other:
                n_other = count_bits(other)
                if n_own:
                    loss += scratch.weights[n_other, n_own - 1]
                if n_other:
                    _give(unit * scratch.weights[n_other - 1, n_own], other, scratch.players, values, row)
        _give(-unit * loss, own, scratch.players, values, row)


@inlined
def _give(amount: float, chosen: np.uint64, players: NDArray[np.intp], values: Singles, row: int) -> None:
    while chosen:
        values[players[lowest_bit(chosen)], row] += amount
        chosen &= chosen - ONE


@inlined
def _add(source: Singles, destination: Singles) -> None:
    for row in range(len(destination)):
        destination[row] += source[row]
