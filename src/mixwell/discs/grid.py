"""The cell list. Cells are too small for two centres, so each holds its disc's coordinates directly.

In a periodic box, a disc near an edge also has copies in the margin beyond the opposite edge. So no search
wraps around, and the cells need not divide the box evenly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.window import FAR, SIDE, first_hit, overlaps

from .box import Box

# A cell's diagonal is under 1, and wherever a window starts it covers a square of side 2.1.
CELL = 0.7
_HALF_WINDOW = 1.05
_MARGIN_CELLS = 5
#: What stops a disc, if not another disc's cell.
NOTHING, WALL = -1, -2


class Grid(NamedTuple):
    positions: Floats  # (disc, 2)
    xs: Floats  # (cell,), FAR in an empty cell
    ys: Floats  # (cell,), stale in an empty cell
    owners: NDArray[np.int32]  # (cell,), stale in an empty cell
    stride: int  # cells in a row
    width: float
    height: float
    walls: bool
    reach: float  # how far one search follows a sliding disc


def grid_shape(box: Box) -> tuple[int, int]:
    rows, columns = (math.ceil(side / CELL) + 2 * _MARGIN_CELLS + 1 for side in (box.height, box.width))
    return rows, columns


def build_grid(positions: Floats, box: Box) -> Grid:
    """A grid on a copy of positions that are known to be legal."""
    n_rows, stride = grid_shape(box)
    xs, ys = np.full((2, n_rows * stride), FAR)
    # A short reach needs fewer copies, and dense discs seldom slide further. None may reach its own copy.
    reach = min(0.4 if box.packing(len(positions)) > 0.5 else 1.0, box.width - 1.01, box.height - 1.01)
    owners = np.zeros(len(xs), np.int32)
    grid = Grid(
        np.array(positions, order="C"), xs, ys, owners, stride, box.width, box.height, box.walls, reach
    )
    _fill(grid)
    return grid


@inlined
def line_of(coordinate: float) -> int:
    """The column that holds an x, or the row that holds a y."""
    return int(coordinate * (1 / CELL) + _MARGIN_CELLS)


@inlined
def cell_of(grid: Grid, x: float, y: float) -> int:
    return line_of(y) * grid.stride + line_of(x)


@inlined
def _write_cell(grid: Grid, disc: int, x: float, y: float, present: bool) -> None:
    cell = np.uintp(cell_of(grid, x, y))
    if present:
        grid.xs[cell], grid.ys[cell], grid.owners[cell] = x, y, disc
    else:
        grid.xs[cell] = FAR


@inlined
def _write(grid: Grid, disc: int, x: float, y: float, present: bool) -> None:
    """Enter or erase a disc, with its copies."""
    _write_cell(grid, disc, x, y, present)
    depth = 1 + grid.reach
    if not grid.walls and min(x, y, grid.width - x, grid.height - y) < depth:
        # Counted loops here would be vectorised, which costs far more than their one or two turns.
        i = -1.0 if grid.width - x < depth else 0.0
        while i <= (x < depth):
            j = -1.0 if grid.height - y < depth else 0.0
            while j <= (y < depth):
                _write_cell(grid, disc, x + i * grid.width, y + j * grid.height, present)
                j += 1
            i += 1


@entry_point
def _fill(grid: Grid) -> None:
    for disc in range(len(grid.positions)):
        _write(grid, disc, grid.positions[disc, 0], grid.positions[disc, 1], True)


@inlined
def move(grid: Grid, disc: int, x: float, y: float, new_x: float, new_y: float) -> None:
    _write(grid, disc, x, y, False)
    _write(grid, disc, new_x, new_y, True)
    grid.positions[np.uintp(disc), 0], grid.positions[np.uintp(disc), 1] = new_x, new_y


@inlined
def wrap(coordinate: float, side: float) -> float:
    if coordinate >= side:
        return coordinate - side
    return coordinate + side if coordinate < 0 else coordinate


@inlined
def is_free(grid: Grid, disc: int, x: float, y: float) -> bool:
    """Whether a disc could stand at a point of the box, if the walls allow it."""
    corner = cell_of(grid, x - _HALF_WINDOW, y - _HALF_WINDOW)
    return not overlaps(grid.xs, grid.ys, corner, grid.stride, x, y, grid.owners, disc)


@inlined
def free_flight(
    grid: Grid, x: float, y: float, axis: int, sign: float, limit: float
) -> tuple[float, int, float]:
    """Slide the disc at (x, y) in thought, for at most `limit`, which must not exceed the grid's reach.

    Returns the distance, what stops it (a cell, WALL or NOTHING), and the two centres' separation along the
    axis at contact, which is 0 unless a disc stops it.
    """
    if axis == 0:
        alongs, acrosses, along, across, side = grid.xs, grid.ys, x, y, grid.width
        corner = cell_of(grid, x + (sign - _HALF_WINDOW), y - _HALF_WINDOW)
    else:
        alongs, acrosses, along, across, side = grid.ys, grid.xs, y, x, grid.height
        corner = cell_of(grid, x - _HALF_WINDOW, y + (sign - _HALF_WINDOW))
    obstacle = NOTHING
    if grid.walls:
        to_wall = side - 0.5 - along if sign > 0 else along - 0.5
        if to_wall < limit:
            limit, obstacle = to_wall, WALL
    flight, lane = first_hit(alongs, acrosses, corner, grid.stride, along, across, sign)
    if flight >= limit:
        return max(limit, 0.0), obstacle, 0.0
    cell = corner + lane // SIDE * grid.stride + lane % SIDE
    # Rounding can leave two discs overlapping in the last digit.
    return max(flight, 0.0), cell, sign * (alongs[np.uintp(cell)] - along) - flight


@kernel
def gather_near(grid: Grid, disc: int, radius: float, found: Floats) -> int:
    """List the other discs within `radius`, each by its nearest image, and return their number.

    `found` has shape (3, 4 n + 1), and receives the offsets in x, those in y, and the squared distances.
    """
    x, y = grid.positions[disc, 0], grid.positions[disc, 1]
    half_width, half_height, count = radius, radius, 0
    if not grid.walls:
        half_width, half_height = min(radius, grid.width / 2), min(radius, grid.height / 2)
    wraps = not grid.walls
    # Search around the disc's own images, and skip the margin, whose copies do not reach far enough.
    for j in range(-int(wraps and y + half_height > grid.height), 1 + int(wraps and y < half_height)):
        centre_y = y + j * grid.height
        bottom, top = max(centre_y - half_height, 0.0), min(centre_y + half_height, grid.height)
        for i in range(-int(wraps and x + half_width > grid.width), 1 + int(wraps and x < half_width)):
            centre_x = x + i * grid.width
            left, right = max(centre_x - half_width, 0.0), min(centre_x + half_width, grid.width)
            for row in range(line_of(bottom), line_of(top) + 1):
                for column in range(line_of(left), line_of(right) + 1):
                    cell, slot = np.uintp(row * grid.stride + column), np.uintp(count)
                    other_x, other_y = grid.xs[cell], grid.ys[cell]
                    dx, dy = other_x - centre_x, other_y - centre_y
                    square = dx * dx + dy * dy
                    found[0, slot], found[1, slot], found[2, slot] = dx, dy, square
                    inside = (left <= other_x) & (other_x < right) & (bottom <= other_y) & (other_y < top)
                    count += inside & (square > 0) & (square < radius * radius)
    return count
