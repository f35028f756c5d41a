"""One chain: its sweeps, and a table of what it measured that stays small however long it runs."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import entry_point, kernel

from .configuration import Configuration
from .event_chain import event_chain_sweep
from .grid import Grid, build_grid
from .metropolis import metropolis_sweep, sliding_virial
from .plan import Plan
from .structure import count_pairs, fill_local_order, new_scratch

# A row of the table holds sums over a block of sweeps. When the table is full, its rows merge in pairs.
N_ROWS = 512
# Its columns, of which the last begins the pair correlation's bins.
MOVES, ACCEPTED, VIRIAL_X, VIRIAL_Y, N_VIRIALS, LOCAL, GLOBAL, REAL, IMAGINARY, N_CENTRES, PAIRS = range(11)

# Measuring costs several sweeps, and closer looks would mostly repeat each other.
SWEEPS_PER_LOOK = 50
_SWEEPS_PER_VIRIAL = 25
_DISCS_PER_CENTRE = 8


@dataclass(frozen=True, eq=False)
class Chain:
    """All that a chain needs to go on exactly as if it had never stopped."""

    configuration: Configuration
    rng: Generator
    table: Floats  # (N_ROWS, column)
    n_sweeps: int


class Running(NamedTuple):
    """A chain in motion."""

    grid: Grid
    rng: Generator
    table: Floats
    n_sweeps: int


def new_chain(start: Configuration, plan: Plan, rng: Generator) -> Chain:
    return Chain(start, rng, np.zeros((N_ROWS, PAIRS + plan.n_bins)), 0)


def set_running(chain: Chain) -> Running:
    grid = build_grid(chain.configuration.positions, chain.configuration.box)
    return Running(grid, copy.deepcopy(chain.rng), chain.table.copy(), chain.n_sweeps)


def sweeps_per_row(n_sweeps: int) -> int:
    """The length of a block, once `n_sweeps` are done."""
    return SWEEPS_PER_LOOK << (n_sweeps // (N_ROWS * SWEEPS_PER_LOOK)).bit_length()


def advance(plan: Plan, chain: Running, n_sweeps: int) -> tuple[Running, None]:
    grid, rng, table, done = chain
    n, goal = len(grid.positions), done + n_sweeps
    scratch, order = new_scratch(n), np.empty(n, complex)
    while done < goal:
        block = sweeps_per_row(done)
        stop = min(goal, N_ROWS * block)
        run_sweeps(grid, plan, rng, done, stop, block, table, scratch, order)
        done = stop
        if done == N_ROWS * block:
            table = np.concatenate([table[::2] + table[1::2], np.zeros_like(table[::2])])
    return Running(grid, rng, table, done), None


@entry_point
def run_sweeps(
    grid: Grid,
    plan: Plan,
    rng: Generator,
    start: int,
    stop: int,
    block: int,
    table: Floats,
    scratch: Floats,
    order: NDArray[np.complex128],
) -> None:
    for sweep in range(start, stop):
        row = table[sweep // block]
        if plan.event_chain:
            n_events, virial_x, virial_y = event_chain_sweep(grid, plan.n_pairs, plan.chain_length, rng)
            row[MOVES] += n_events
            row[VIRIAL_X] += virial_x
            row[VIRIAL_Y] += virial_y
            row[N_VIRIALS] += 1
        else:
            row[MOVES] += len(grid.positions)
            row[ACCEPTED] += metropolis_sweep(grid, plan.step, rng)
            if (sweep + 1) % _SWEEPS_PER_VIRIAL == 0:
                for axis in range(2):
                    row[VIRIAL_X + axis] += sliding_virial(grid, axis)
                row[N_VIRIALS] += 1
        if (sweep + 1) % SWEEPS_PER_LOOK == 0:
            _look(grid, plan.r_max, sweep // SWEEPS_PER_LOOK, row, scratch, order)


@kernel
def _look(
    grid: Grid, r_max: float, look: int, row: Floats, scratch: Floats, order: NDArray[np.complex128]
) -> None:
    n = len(order)
    fill_local_order(grid, scratch, order)
    total, strength = 0j, 0.0
    for psi in order:
        total += psi
        strength += np.sqrt(psi.real * psi.real + psi.imag * psi.imag)
    row[LOCAL] += strength / n
    row[GLOBAL] += abs(total) / n
    row[REAL] += total.real / n
    row[IMAGINARY] += total.imag / n
    if r_max > 1:
        # Neighbours see much the same pairs, so the discs take turns as centres.
        every = min(_DISCS_PER_CENTRE, 1 + n // _DISCS_PER_CENTRE)
        row[N_CENTRES] += count_pairs(grid, look % every, every, r_max, scratch, row[PAIRS:])
