"""Straight event chains: a disc slides until it hits another, which then slides on in its place."""

import numpy as np
from numpy.random import Generator

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.randomness import below, coin
from mixwell.compiling.window import prefetch

from .grid import NOTHING, WALL, Grid, cell_of, free_flight, move, wrap

# A ring of touching discs passes the motion round for ever. No fluid or crystal comes near this rate.
_MOST_EVENTS_PER_LENGTH = 100_000
_CACHED_CELLS = 30_000
_LOOKAHEAD = 7.0


@entry_point
def event_chain_sweep(
    grid: Grid, n_pairs: int, mean_length: float, rng: Generator
) -> tuple[int, float, float]:
    """Run chains along x and y in turn. Returns the number of events, and the virial along each axis.

    The virial is the sum, over collisions, of the centres' separation along the motion, per unit of distance.
    """
    n_events, distance, sum_x, sum_y = 0, 0.0, 0.0, 0.0
    for _ in range(n_pairs):
        # With one fixed length, a lone disc would only ever visit a lattice of points.
        length = mean_length * (0.5 + rng.random())
        distance += length
        for axis in range(2):
            disc = below(rng, len(grid.positions))
            # A wall turns a chain round, so between walls both directions must be equally likely.
            sign = -1.0 if grid.walls and coin(rng) else 1.0
            events, separations = slide(grid, disc, axis, sign, length)
            n_events += events
            sum_x += separations * (axis == 0)
            sum_y += separations * (axis == 1)
    return n_events, sum_x / distance, sum_y / distance


@kernel
def slide(grid: Grid, disc: int, axis: int, sign: float, length: float) -> tuple[int, float]:
    """One chain of total displacement `length`. Returns its number of events and its sum of separations."""
    n_events, separations = 0, 0.0
    most_events = _MOST_EVENTS_PER_LENGTH * (1 + length)
    x, y = grid.positions[disc, 0], grid.positions[disc, 1]
    while length > 0:
        if len(grid.xs) > _CACHED_CELLS:
            _fetch_ahead(grid, x, y, axis, sign)
        flight, obstacle, separation = free_flight(grid, x, y, axis, sign, min(length, grid.reach))
        length -= flight
        separations += separation
        new_x = wrap(x + sign * flight, grid.width) if axis == 0 else x
        new_y = wrap(y + sign * flight, grid.height) if axis == 1 else y
        move(grid, disc, x, y, new_x, new_y)
        x, y = new_x, new_y
        if obstacle == NOTHING:
            continue
        if obstacle == WALL:
            sign = -sign
        else:
            disc, x, y = _occupant(grid, obstacle)
        n_events += 1
        if n_events > most_events:
            raise ValueError("The discs are jammed, so an event chain cannot end. Start from looser ones.")
    return n_events, separations


@inlined
def _occupant(grid: Grid, cell: int) -> tuple[int, float, float]:
    """The disc in a cell, and its true position even if the cell holds a copy."""
    disc, x, y = grid.owners[np.uintp(cell)], grid.xs[np.uintp(cell)], grid.ys[np.uintp(cell)]
    if min(x, y, grid.width - x, grid.height - y) <= 0:
        x, y = grid.positions[disc, 0], grid.positions[disc, 1]
    return disc, x, y


@inlined
def _fetch_ahead(grid: Grid, x: float, y: float, axis: int, sign: float) -> None:
    """In a large box a chain runs into cold memory at every step, but it runs straight."""
    if axis == 0:
        first = cell_of(grid, x + sign * _LOOKAHEAD, y) - 3 * grid.stride
        for row in range(7):
            _fetch(grid, first + row * grid.stride)
    else:
        first = cell_of(grid, x, y + sign * _LOOKAHEAD)
        for row in range(2):
            _fetch(grid, first + row * grid.stride - 4)
            _fetch(grid, first + row * grid.stride + 4)


@inlined
def _fetch(grid: Grid, cell: int) -> None:
    prefetch(grid.xs, cell)
    prefetch(grid.ys, cell)
    prefetch(grid.owners, cell)
