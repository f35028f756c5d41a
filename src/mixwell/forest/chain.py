"""One Markov chain over a forest and its scales: start it, advance it, or take it up from a kept draw."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import entry_point
from mixwell.forest.draws import IS_SPLIT, Draws, Trees
from mixwell.forest.families import update_outcome
from mixwell.forest.families.outcome import NO_LIKELIHOOD, Outcome
from mixwell.forest.moves import Schedule, make_schedule
from mixwell.forest.recording import plant_forest, write_forest
from mixwell.forest.residual import rebuild_residual
from mixwell.forest.scales import ScalePrior, draw_precision
from mixwell.forest.state import Forest, enlarged, record, stumps
from mixwell.forest.sweep import sweep
from mixwell.forest.table import Table
from mixwell.forest.tuning import sweeps_to_next_tuning, tuned

_REBUILD_EVERY = 64
_MOST_NODES_AT_ONCE = 2**22
_PRIOR_MOVES_PER_TREE = 24

CLOCK = np.dtype(
    [
        ("n_sweeps", np.int64),  # done
        ("n_warmup", np.int64),
        ("thin", np.int64),
        ("n_written", np.int64),  # draws in the current buffer
    ],
    align=True,
)


class Problem(NamedTuple):
    """What all chains share, and none changes."""

    table: Table
    outcome: Outcome
    n_trees: int
    log_shape: NDArray[np.float64]
    leaf_prior: ScalePrior


class Chain(NamedTuple):
    forest: Forest
    schedule: Schedule
    clock: Any  # one CLOCK record
    rng: Generator


def bare_forest(problem: Problem) -> Forest:
    """Single leaves of value 0, with all of the response in the residual."""
    n_rows, outcome = problem.table.n_rows, problem.outcome
    forest = stumps(problem.table, problem.n_trees, problem.log_shape, len(outcome.repeats) > 0)
    forest.target[:n_rows] = outcome.y
    if len(outcome.repeats):
        forest.precision[:n_rows] = outcome.repeats
        forest.target[:] *= forest.precision
    forest.residual[:] = forest.target
    return forest


def start_chain(problem: Problem, schedule: Schedule, n_warmup: int, thin: int, rng: Generator) -> Chain:
    """A chain whose trees come from the prior, by moves made with the likelihood switched off."""
    blind = problem._replace(outcome=problem.outcome._replace(family=NO_LIKELIHOOD))
    shuffle = make_schedule(problem.table, {"grow_prune": 1.0}, _PRIOR_MOVES_PER_TREE)
    chain, _ = advance(blind, Chain(bare_forest(problem), shuffle, record(CLOCK, thin=1), rng), 1)
    chain.forest.status.n_leaves_swept = chain.forest.status.sum_of_squares = 0
    return chain._replace(schedule=schedule, clock=record(CLOCK, n_warmup=n_warmup, thin=thin))


def resume_chain(problem: Problem, schedule: Schedule, draws: Draws, thin: int, rng: Generator) -> Chain:
    """A warm chain that stands at the last of these draws."""
    last, forest = draws.forest(-1), bare_forest(problem)
    forest = enlarged(forest, len(forest.nodes) + len(last.is_split))
    if not plant_forest(problem.table, forest, last):
        raise ValueError("The kept trees do not fit these rows and this prior.")
    forest.status.n_leaves_swept = len(last.values)
    forest.status.sum_of_squares = np.square(last.values, dtype=np.float64).sum()
    return Chain(forest, schedule, record(CLOCK, thin=thin), rng)


def advance(problem: Problem, chain: Chain, n_sweeps: int) -> tuple[Chain, Draws]:
    """Make that many sweeps, and return the draws that they keep."""
    clock, pieces = chain.clock, []
    stop = clock.n_sweeps + n_sweeps
    while clock.n_sweeps < stop:
        pause = stop
        warming = clock.n_sweeps < clock.n_warmup
        if warming:
            tuning_sweep = clock.n_sweeps + sweeps_to_next_tuning(clock.n_sweeps, clock.n_warmup)
            pause = min(stop, tuning_sweep)
        pieces.append(_run_until(problem, chain, pause))
        if chain.forest.status.moves_left:
            chain = chain._replace(forest=enlarged(chain.forest, len(chain.forest.nodes) * 9 // 8 + 32))
        if warming and clock.n_sweeps == tuning_sweep:
            chain = chain._replace(schedule=tuned(chain.schedule, problem.table, problem.n_trees))
    return chain, Draws.concatenate(pieces)


def _run_until(problem: Problem, chain: Chain, stop: int) -> Draws:
    """Stops early when the forest's pool or the buffer for draws is full."""
    forest, clock = chain.forest, chain.clock
    n_draws = 0 if stop <= clock.n_warmup else (stop - clock.n_sweeps) // clock.thin + 1
    capacity, n_words = forest.subsets.shape
    n_draws_with_room = min(n_draws, 1 + _MOST_NODES_AT_ONCE // (capacity * (1 + n_words)))
    trees = Trees.empty(n_draws_with_room * capacity, n_words)
    ends, scales = np.zeros((n_draws + 1, 4), np.int64), np.zeros((n_draws, 2))
    clock.n_written = 0
    _run(problem, *chain, stop, trees, ends, scales)
    n_written = clock.n_written
    return Draws(trees.part(ends[0], ends[n_written]), ends[1 : n_written + 1], scales[:n_written])


@entry_point
def _run(
    problem: Problem,
    forest: Forest,
    schedule: Schedule,
    clock: Any,
    rng: Generator,
    stop: int,
    trees: Trees,
    ends: NDArray[np.int64],
    scales: NDArray[np.float64],
) -> None:
    status = forest.status
    while clock.n_sweeps < stop:
        n_kept_sweeps = clock.n_sweeps + 1 - clock.n_warmup
        keep = n_kept_sweeps > 0 and n_kept_sweeps % clock.thin == 0
        if keep and ends[clock.n_written, IS_SPLIT] + len(forest.nodes) > len(trees.is_split):
            return
        if status.moves_left == 0:  # otherwise a sweep was cut short, and goes on
            if clock.n_sweeps % _REBUILD_EVERY == 0:
                rebuild_residual(forest)
            update_outcome(problem.outcome, forest, rng)
            n_leaves = float(status.n_leaves_swept)
            status.leaf_precision = draw_precision(problem.leaf_prior, n_leaves, status.sum_of_squares, rng)
            status.tree, status.n_leaves_swept, status.sum_of_squares = 0, 0, 0.0
        if not sweep(problem.table, forest, schedule, rng):
            return
        clock.n_sweeps += 1
        if keep:
            scales[clock.n_written, 0] = 1 / math.sqrt(status.noise_precision)
            scales[clock.n_written, 1] = 1 / math.sqrt(status.leaf_precision)
            clock.n_written += 1
            for array in range(ends.shape[1]):
                ends[clock.n_written, array] = ends[clock.n_written - 1, array]
            write_forest(problem.table, forest, trees, ends[clock.n_written])
