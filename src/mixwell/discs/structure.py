"""What one configuration shows: each disc's hexatic order, and the distances between pairs."""

import math

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.window import FAR

from .grid import Grid, gather_near

_N_NEIGHBOURS = 6
_FIRST_SEARCH_DISCS = 8  # A circle that holds this many on average usually holds the nearest six.
_CROWDED_RADIUS = 3.0  # In a cluster, a wider one would hold too many to sift.


def new_scratch(n: int) -> Floats:
    """Room for `gather_near`. Rounding can list a disc that is half a box away twice on each axis."""
    return np.empty((3, 4 * n + 1))


@entry_point
def fill_local_order(grid: Grid, scratch: Floats, order: NDArray[np.complex128]) -> None:
    """Each disc's psi6: the mean of exp(6 i angle) over the bonds to its six nearest neighbours."""
    n = len(grid.positions)
    first_radius = min(
        math.sqrt(_FIRST_SEARCH_DISCS * grid.width * grid.height / (math.pi * n)), _CROWDED_RADIUS
    )
    for disc in range(n):
        wanted, radius, count = _n_neighbours(grid, disc), first_radius, 0
        while count < wanted and radius < 2 * (grid.width + grid.height + first_radius):
            count = gather_near(grid, disc, radius, scratch)
            radius *= 1.3
        total = 0j
        for k in range(_keep_nearest(scratch, count, wanted)):
            total += _sixfold(scratch[0, k], scratch[1, k], scratch[2, k])
        order[disc] = total * (1 / wanted)


@inlined
def _n_neighbours(grid: Grid, disc: int) -> int:
    """A wall takes the place of two, or else a perfect crystal would look disordered along it."""
    wanted = _N_NEIGHBOURS
    if grid.walls:
        x, y = grid.positions[disc, 0], grid.positions[disc, 1]
        wanted -= 2 * (min(x, grid.width - x) < 1) + 2 * (min(y, grid.height - y) < 1)
    return min(wanted, len(grid.positions) - 1)


@inlined
def _keep_nearest(found: Floats, count: int, wanted: int) -> int:
    """Drop the furthest entries until `wanted` are left."""
    while count > wanted:
        furthest, largest = 0, -FAR
        for k in range(count):
            furthest = k if found[2, k] > largest else furthest
            largest = max(largest, found[2, k])
        count -= 1
        for row in range(3):
            found[row, furthest] = found[row, count]
    return count


@inlined
def _sixfold(dx: float, dy: float, square: float) -> complex:
    twofold = complex(dx * dx - dy * dy, 2 * dx * dy) * (1 / square)
    return twofold * twofold * twofold


@kernel
def count_pairs(grid: Grid, first: int, every: int, r_max: float, scratch: Floats, counts: Floats) -> int:
    """Add the distances around some discs to equal bins from 1 to `r_max`. Returns how many discs those were."""
    n_centres, bins_per_length = 0, len(counts) / (r_max - 1)
    for disc in range(first, len(grid.positions), every):
        n_centres += 1
        for k in range(gather_near(grid, disc, r_max, scratch)):
            counts[min(int((math.sqrt(scratch[2, k]) - 1) * bins_per_length), len(counts) - 1)] += 1
    return n_centres
