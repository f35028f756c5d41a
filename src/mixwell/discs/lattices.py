"""Legal starts: the roomiest lattice with enough sites, of which any spare ones are left empty."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_positive
from mixwell.running import RandomState, spawn_generators

from .box import CLOSE_PACKING, SHORTEST_SIDE, Box, disc_count, sides_for
from .configuration import Configuration

# Discs that start closer than this can hardly move.
_LEAST_SPACING = 1.001
_SOLID_PACKING = 0.72
# The columns are the two unit vectors of the triangular lattice.
_TRIANGULAR = np.array([[1, 0.5], [0, math.sqrt(0.75)]])
_SHORT_VECTORS = np.array([[1, 0], [0, 1], [1, -1], [1, 1], [2, -1], [1, -2]]).T
_OFFSETS = np.mgrid[-3:4, -3:4].reshape(2, -1).T


class Lattice(NamedTuple):
    spacing: float  # between the two closest sites
    sites: Callable[[], Floats]


def lattice(
    n: int, packing: float, *, aspect: float = 1.0, walls: bool = False, random_state: RandomState = None
) -> Configuration:
    """Place discs on the roomiest lattice that their box holds.

    Parameters
    ----------
    n : int
        The number of discs.
    packing : float
        The packing fraction: the share of the box that the discs cover.
    aspect : float, default 1.0
        The box's width over its height.
    walls : bool, default False
        Give the box hard walls. Otherwise it is periodic.
    random_state : int, Generator, RandomState or None
        The seed, which chooses the sites that stay empty.

    Returns
    -------
    Configuration

    Raises
    ------
    ValueError
        If the packing is above `densest_packing`.
    """
    return lattice_starts(n, packing, aspect, walls, spawn_generators(random_state, 1))[0]


def lattice_starts(
    n: int, packing: float, aspect: float, walls: bool, generators: list[np.random.Generator]
) -> list[Configuration]:
    """One start per generator. They alternate between two orientations, so that chains must forget theirs to agree."""
    box = Box.holding(n, packing, aspect, walls)
    best, turned = _both_ways(n, box.width, box.height, box.walls)
    if best.spacing < _LEAST_SPACING:
        raise ValueError(
            f"No lattice fits {n:,} discs in this box at packing {packing:g}. The densest start available is "
            f"{densest_packing(n, aspect=aspect, walls=walls):.4f}: lower the packing, or change the number of discs."
        )
    # A solid never sheds the strain of a worse fit, which would then count in every average.
    worse_solid = packing >= _SOLID_PACKING and turned.spacing < best.spacing
    usable = [best] if worse_solid or turned.spacing < _LEAST_SPACING else [best, turned]
    sites = [_in_reading_order(choice.sites()) for choice in usable[: len(generators)]]
    return [_occupy(sites[k % len(sites)], n, box, rng) for k, rng in enumerate(generators)]


def densest_packing(n: int, *, aspect: float = 1.0, walls: bool = False) -> float:
    """The highest packing fraction at which `lattice` can place so many discs.

    Parameters
    ----------
    n : int
        The number of discs.
    aspect : float, default 1.0
        The box's width over its height.
    walls : bool, default False
        Give the box hard walls. Otherwise it is periodic.

    Returns
    -------
    float
        To four decimals.
    """
    n, aspect = disc_count(n), require_positive("aspect", aspect)
    fits, fails = 0, math.ceil(1e4 * CLOSE_PACKING)
    while fails - fits > 1:
        trial = (fits + fails) // 2
        sides = sides_for(n, trial / 1e4, aspect)
        if min(sides) >= SHORTEST_SIDE and _both_ways(n, *sides, walls)[0].spacing >= _LEAST_SPACING:
            fits = trial
        else:
            fails = trial
    return fits / 1e4


def _both_ways(n: int, width: float, height: float, walls: bool) -> list[Lattice]:
    """The best lattice whose rows lie flat and the best whose rows stand upright, the roomier first."""
    search = _between_walls if walls else _on_torus
    flat, upright = search(n, width, height), search(n, height, width)
    turned = Lattice(upright.spacing, lambda: upright.sites()[:, ::-1] * [-1, 1] + [width, 0])
    return sorted([flat, turned], key=lambda choice: -choice.spacing)


def _on_torus(n: int, width: float, height: float) -> Lattice:
    """Search the slightly strained triangular lattices whose rows lie within 15 degrees of flat.

    A lattice repeats with the box if both of the box's edges are whole combinations of its two vectors.
    """
    bottoms = _vectors_of_length(width / math.sqrt(width * height / n / _TRIANGULAR[1, 1]))
    quarter_turn = np.linalg.solve(_TRIANGULAR, [[0, -1], [1, 0]] @ _TRIANGULAR)
    lefts = np.rint(bottoms @ quarter_turn.T * height / width).astype(int)[:, None] + _OFFSETS
    edges = np.stack(np.broadcast_arrays(bottoms[:, None], lefts), axis=-1).reshape(-1, 2, 2)
    adjugates, n_sites = _adjugates(edges)
    enough = n_sites >= n
    if not enough.any():
        return Lattice(0.0, lambda: np.empty((0, 2)))
    bases = adjugates[enough] / n_sites[enough, None, None] * [[width], [height]]
    spacings = np.linalg.norm(bases @ _SHORT_VECTORS, axis=1).min(axis=1)
    # Those six vectors include the shortest only if the basis is not too skew.
    lengths = (bases**2).sum(axis=1).min(axis=1)
    spacings[np.abs((bases[..., 0] * bases[..., 1]).sum(axis=1)) > 1.5 * lengths] = 0
    best = spacings.argmax()
    return Lattice(spacings[best], lambda: _torus_sites(edges[enough][best]) * [width, height])


def _vectors_of_length(length: float) -> NDArray[np.int64]:
    """The triangular lattice's vectors of about this length, from 0 to 15 degrees above its rows."""
    rows = np.arange(math.ceil(0.3 * (length + 3)) + 1)
    along = np.sqrt(np.maximum(length**2 - 0.75 * rows**2, 0)) - rows / 2
    columns = np.rint(along).astype(int)[:, None] + np.arange(-2, 4)
    vectors = np.stack(np.broadcast_arrays(columns, rows[:, None]), axis=-1).reshape(-1, 2)
    x, y = _TRIANGULAR @ vectors.T
    # Strain blurs a small lattice's angle, so allow one row more.
    return vectors[(x > 0) & (y <= x * math.tan(math.pi / 12) + 1)]


def _adjugates(matrices: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The inverses of 2 x 2 matrices, exactly: whole numerators, and their determinants."""
    adjugates = matrices[..., ::-1, ::-1].swapaxes(-1, -2) * np.array([[1, -1], [-1, 1]])
    return adjugates, (matrices[..., 0, :] * adjugates[..., :, 0]).sum(axis=-1)


def _torus_sites(edges: NDArray[np.int64]) -> Floats:
    """The lattice's points in the unit square. The columns of `edges` are the box's edges in its basis."""
    adjugate, n_sites = _adjugates(edges)
    # A row closes on itself after `n_sites / n_rows` steps, and that many rows cover the torus.
    n_rows = np.gcd(*edges[1])
    steps = np.mgrid[: n_sites // n_rows, :n_rows].reshape(2, -1)
    return (adjugate @ steps).T % n_sites / n_sites


def _between_walls(n: int, width: float, height: float) -> Lattice:
    """Search the full grids and the chessboards that reach from wall to wall, for every number of rows."""
    rows = np.arange(1, min(n, math.ceil(3 * math.sqrt(n * height / width)) + 2) + 1)
    choices = []
    for staggered in (False, True):
        columns = -(-(2 * n - 1 if staggered else n) // rows)
        with np.errstate(divide="ignore"):
            dx, dy = (width - 1) / (columns - 1), (height - 1) / (rows - 1)
        spacings = np.minimum(dx, dy)
        if staggered:
            spacings = np.where(dx <= dy, np.minimum(2 * spacings, np.hypot(dx, dy)), 0)
        best = spacings.argmax()
        sites = partial(_grid_sites, rows[best], columns[best], staggered, width, height)
        choices.append(Lattice(spacings[best], sites))
    return max(choices, key=lambda choice: choice.spacing)


def _grid_sites(n_rows: int, n_columns: int, staggered: bool, width: float, height: float) -> Floats:
    rows, columns = np.indices((n_rows, n_columns)).reshape(2, -1)
    xs, ys = np.linspace(0.5, width - 0.5, n_columns), np.linspace(0.5, height - 0.5, n_rows)
    sites = np.column_stack([xs[columns], ys[rows]])
    return sites[(rows + columns) % 2 == 0] if staggered else sites


def _in_reading_order(sites: Floats) -> Floats:
    """Sweeps visit the discs in order, so this keeps a large box's memory in the processor's cache."""
    return sites[np.lexsort((sites[:, 0], sites[:, 1] // 2))]


def _occupy(sites: Floats, n: int, box: Box, rng: np.random.Generator) -> Configuration:
    empty = rng.choice(len(sites), len(sites) - n, replace=False)
    return Configuration(np.delete(sites, empty, axis=0), box)
