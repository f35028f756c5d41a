"""Sums of the Stein kernel that comes from `(1 + r^2)^(-1/2)`. No matrix of pairs is ever held.

Points are stored in *tiles*, shape (tile, position or gradient, dimension, point). A tile is contiguous, and
its innermost axis runs over points, so the loops vectorise whatever the dimension.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, kernel

TILE = 128


def mean_over_pairs(points: Floats, gradients: Floats, weights: Floats) -> float:
    """The kernel's weighted sum over all ordered pairs, each point with itself included."""
    tiles, scratch = _tiled(points, gradients), np.empty((3, TILE))
    weights = _padded(weights, 0.0)
    totals = np.zeros((len(tiles), TILE))
    for tile, sums in enumerate(totals):
        _add_pairs_up_to(tiles, tile, weights, sums, scratch)
    return float(weights @ totals.ravel())


def pick_greedily(points: Floats, gradients: Floats, n_points: int) -> NDArray[np.int64]:
    """Each pick is the first point that, added to those before it, gives the least discrepancy."""
    tiles, scratch = _tiled(points, gradients), np.empty((3, TILE))
    costs = _padded(points.shape[1] + np.einsum("ij,ij->i", gradients, gradients), np.inf)
    picks = np.full(n_points, costs.argmin(), np.int64)
    for turn in range(1, n_points):
        _add_pick(tiles, picks[turn - 1], costs.reshape(-1, TILE), scratch)
        picks[turn] = costs.argmin()
    return picks


def _padded(values: Floats, filler: float) -> Floats:
    return np.append(values, np.full(-len(values) % TILE, filler))


def _tiled(points: Floats, gradients: Floats) -> Floats:
    n_full, n_left = divmod(len(points), TILE)
    tiles = np.zeros((n_full + (n_left > 0), 2, points.shape[1], TILE))
    for part, values in enumerate((points, gradients)):
        tiles[:n_full, part] = values[: n_full * TILE].reshape(n_full, TILE, values.shape[1]).swapaxes(1, 2)
        tiles[-1, part, :, :n_left] = values[n_full * TILE :].T
    return tiles


@entry_point
def _add_pairs_up_to(tiles: Floats, tile: int, weights: Floats, sums: Floats, scratch: Floats) -> None:
    """The kernel is symmetric, so the earlier tiles stand for the later ones too."""
    for point in range((tile + 1) * TILE):
        weight = weights[point] * (2 if point < tile * TILE else 1)
        _add_kernel(tiles, point, tile, weight, sums, scratch)


@entry_point
def _add_pick(tiles: Floats, point: int, costs: Floats, scratch: Floats) -> None:
    for tile in range(len(tiles)):
        _add_kernel(tiles, point, tile, 2.0, costs[tile], scratch)


@kernel
def _add_kernel(tiles: Floats, point: int, tile: int, weight: float, sums: Floats, scratch: Floats) -> None:
    """Add `weight` times the kernel between one point and each point of a tile."""
    home, place = divmod(point, TILE)
    n_dimensions = tiles.shape[2]
    squares, crosses, products = scratch[0], scratch[1], scratch[2]
    for j in range(len(sums)):
        squares[j], crosses[j], products[j] = 0.0, n_dimensions, 0.0
    for axis in range(n_dimensions):
        position, gradient = tiles[home, 0, axis, place], tiles[home, 1, axis, place]
        positions, gradients = tiles[tile, 0, axis], tiles[tile, 1, axis]
        for j in range(len(sums)):
            difference = positions[j] - position
            squares[j] += difference * difference
            crosses[j] += difference * (gradients[j] - gradient)
            products[j] += gradients[j] * gradient
    for j in range(len(sums)):
        inverse = 1 / (1 + squares[j])
        bracket = products[j] + inverse * (crosses[j] - 3 * squares[j] * inverse)
        sums[j] += weight * math.sqrt(inverse) * bracket
