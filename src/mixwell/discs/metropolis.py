"""Single-disc Metropolis moves, and the pressure that their configurations imply."""

from numpy.random import Generator

from mixwell.compiling import entry_point, inlined
from mixwell.compiling.randomness import below

from .grid import Grid, free_flight, is_free, move, wrap

_N_SHIFTS = 2**26


@entry_point
def metropolis_sweep(grid: Grid, step: float, rng: Generator) -> int:
    """Offer each disc in turn a shift of up to `step` in x and in y, and return how many took it.

    Every move keeps the uniform law, so a fixed order does too, and it reads memory in sequence.
    """
    n_accepted = 0
    # Each shift is drawn a move early, so that it is ready when the processor has misjudged an acceptance.
    upcoming = _draw_shift(step, rng)
    for disc in range(len(grid.positions)):
        (dx, dy), upcoming = upcoming, _draw_shift(step, rng)
        n_accepted += try_shift(grid, disc, dx, dy)
    return n_accepted


@inlined
def _draw_shift(step: float, rng: Generator) -> tuple[float, float]:
    """Both coordinates from one random number, each uniform on 2**26 points that are symmetric about 0."""
    bits = below(rng, _N_SHIFTS * _N_SHIFTS)
    high, low = bits // _N_SHIFTS, bits % _N_SHIFTS
    middle, spacing = (_N_SHIFTS - 1) / 2, step * (2 / _N_SHIFTS)
    return (high - middle) * spacing, (low - middle) * spacing


@inlined
def try_shift(grid: Grid, disc: int, dx: float, dy: float) -> bool:
    x, y = grid.positions[disc, 0], grid.positions[disc, 1]
    new_x, new_y = x + dx, y + dy
    if not grid.walls:
        new_x, new_y = wrap(new_x, grid.width), wrap(new_y, grid.height)
    elif min(new_x, new_y, grid.width - new_x, grid.height - new_y) < 0.5:
        return False
    if not is_free(grid, disc, new_x, new_y):
        return False
    move(grid, disc, x, y, new_x, new_y)
    return True


@entry_point
def sliding_virial(grid: Grid, axis: int) -> float:
    """An unbiased estimate, from one configuration, of what an event chain along `axis` measures.

    Given the others, a disc is uniform on the interval in which it can slide, so its density of contact at
    either end is one over that interval's length. Nothing is binned or extrapolated. An end out of reach
    counts for nothing, and cutting the length at the reach makes up for that exactly.
    """
    total = 0.0
    for disc in range(len(grid.positions)):
        x, y = grid.positions[disc, 0], grid.positions[disc, 1]
        ahead, _, separation_ahead = free_flight(grid, x, y, axis, 1.0, grid.reach)
        behind, _, separation_behind = free_flight(grid, x, y, axis, -1.0, grid.reach)
        if ahead + behind > 0:
            total += (separation_ahead + separation_behind) / min(ahead + behind, grid.reach)
    return total / (2 * len(grid.positions))
