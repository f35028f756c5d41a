"""One Markov chain over the forests and their scales: start it, and advance it."""

from typing import Any, NamedTuple

import numpy as np
from numba import typeof
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import callee, entry_point, inlined
from mixwell.compiling.arrays import Record, record
from mixwell.compiling.callbacks import Callback, call
from mixwell.forest.draws import IS_SPLIT, Draws, Trees
from mixwell.forest.ensemble import Ensemble, bare_ensemble, forest_of, with_room
from mixwell.forest.families import UPDATES
from mixwell.forest.leaves import draw_class_value, set_leaf_precision
from mixwell.forest.moves import Schedule, make_schedule
from mixwell.forest.problem import Outcome, Problem
from mixwell.forest.recording import write_forest
from mixwell.forest.residual import rebuild_residual
from mixwell.forest.scales import ScalePrior, draw_precision
from mixwell.forest.sparsity import draw_odds
from mixwell.forest.state import Forest
from mixwell.forest.sweep import sweep
from mixwell.forest.table import Table
from mixwell.forest.tuning import sweeps_to_next_tuning, tuned
from mixwell.forest.walking import list_nodes

_REBUILD_EVERY = 64
_MOST_NODES_AT_ONCE = 2**22
_PRIOR_MOVES_PER_TREE = 24
_FIRST_OBSERVATIONS = 250  # what the data are worth when warm-up begins


def new_clock(n_sweeps: int = 0, n_warmup: int = 0, thin: int = 1) -> Record:
    """`n_sweeps` are done, `forest` is being swept, and `n_written` forests are in the current buffer."""
    clock = record(n_sweeps=int(n_sweeps), n_warmup=int(n_warmup), thin=int(thin), forest=0, n_written=0)
    return np.array([clock]).view(np.recarray)[0]  # whose fields Python, too, reads as attributes


class Chain(NamedTuple):
    ensemble: Ensemble
    schedule: Schedule
    clock: Record
    rng: Generator


class _Model(NamedTuple):
    """The problem as the compiled loop sees it. Its type is the same for every family."""

    table: Table
    outcome: Outcome
    leaf_priors: NDArray[np.float64]  # (forest, 2): a ScalePrior each
    first_power: float  # of the likelihood
    update_outcome: Any
    update_odds: Any


def start_chain(problem: Problem, schedule: Schedule, n_warmup: int, thin: int, rng: Generator) -> Chain:
    """A chain whose trees come from the prior, by moves made with the likelihood switched off."""
    blind = problem._replace(family="none", priors=tuple(p._replace(is_sparse=False) for p in problem.priors))
    shuffle = make_schedule(problem.table, {"grow_prune": 1.0}, _PRIOR_MOVES_PER_TREE)
    chain, _ = advance(blind, Chain(bare_ensemble(problem), shuffle, new_clock(thin=2), rng), 1)
    if _can_pin_rows(problem):
        chain.ensemble.first.nodes["value"] = 0
    chain.ensemble.statuses["n_leaves_swept"] = chain.ensemble.statuses["sum_of_squares"] = 0
    return chain._replace(schedule=schedule, clock=new_clock(0, n_warmup, thin))


def _can_pin_rows(problem: Problem) -> bool:
    """Whether a row that began far on its wrong side would be held there by its latents."""
    return problem.family == "probit" and bool(np.any(problem.outcome.repeats % 1))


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
        if chain.ensemble.statuses["moves_left"].any():
            chain = chain._replace(
                ensemble=with_room(chain.ensemble, len(chain.ensemble.first.nodes) // 8 + 32)
            )
        if warming and clock.n_sweeps == tuning_sweep:
            chain = chain._replace(schedule=tuned(chain.schedule, problem.table, problem.n_trees))
    return chain, Draws.concatenate(pieces)


def _run_until(problem: Problem, chain: Chain, stop: int) -> Draws:
    """Stops early when the pool of nodes or the buffer for draws is full."""
    ensemble, clock = chain.ensemble, chain.clock
    n_draws = 0 if stop <= clock.n_warmup else (stop - clock.n_sweeps) // clock.thin + 1
    capacity, n_words = ensemble.first.subsets.shape
    capacity *= len(problem.outcome.tallies) or 1
    n_draws_with_room = min(n_draws, 1 + _MOST_NODES_AT_ONCE // (capacity * (1 + n_words)))
    trees = Trees.empty(n_draws_with_room * capacity, n_words)
    ends = np.zeros((n_draws * problem.n_outputs + 1, 4), np.int64)
    scales = np.zeros((n_draws, len(ensemble.scales)))
    clock.n_written = 0
    _run(_model(problem, chain), *chain, stop, trees, ends, scales)
    n = clock.n_written
    return Draws(
        trees.part(ends[0], ends[n]), ends[1 : n + 1], scales[: n // problem.n_outputs], problem.n_outputs
    )


def _model(problem: Problem, chain: Chain) -> _Model:
    def by_address(function: Any, *example: Any) -> Callback:
        return Callback(function, tuple(map(typeof, (*example, chain.rng))))

    return _Model(
        problem.table,
        problem.outcome,
        np.array([prior.leaf for prior in problem.priors]),
        _first_power(problem),
        by_address(UPDATES[problem.family], problem.outcome, chain.ensemble, 0),
        by_address(
            draw_odds if problem.priors[0].is_sparse else _keep_odds, problem.table, chain.ensemble.first
        ),
    )


def _first_power(problem: Problem) -> float:
    """A forest that meets all the data at once grows splits that it takes thousands of sweeps to shed.

    So the likelihood comes in gradually. A single tree needs its whole warm-up to grow.
    """
    if problem.n_trees == 1 or _can_pin_rows(problem):
        return 1.0
    return min(_FIRST_OBSERVATIONS / problem.n_observations, 1.0)


@callee
def _keep_odds(table: Table, forest: Forest, rng: Generator) -> None:
    pass


@entry_point
def _run(
    model: _Model,
    ensemble: Ensemble,
    schedule: Schedule,
    clock: Any,
    rng: Generator,
    stop: int,
    trees: Trees,
    ends: NDArray[np.int64],
    scales: NDArray[np.float64],
) -> None:
    most_nodes = len(ensemble.first.nodes) * max(len(model.outcome.tallies), 1)
    while clock.n_sweeps < stop:
        n_kept_sweeps = clock.n_sweeps + 1 - clock.n_warmup
        keep = n_kept_sweeps > 0 and n_kept_sweeps % clock.thin == 0
        if keep and ends[clock.n_written, IS_SPLIT] + most_nodes > len(trees.is_split):
            return
        while clock.forest < len(ensemble.statuses):
            forest = forest_of(ensemble, clock.forest)
            if forest.status.moves_left == 0:  # otherwise a sweep was cut short, and goes on
                _prepare_sweep(model, ensemble, clock, rng)
            if not sweep(model.table, forest, schedule, rng):
                return
            clock.forest += 1
            ensemble.statuses[clock.forest % len(ensemble.statuses)].n_used = forest.status.n_used
        clock.n_sweeps, clock.forest = clock.n_sweeps + 1, 0
        if keep:
            _write_draw(model.table, ensemble, clock, rng, trees, ends, scales)


@inlined
def _prepare_sweep(model: _Model, ensemble: Ensemble, clock: Any, rng: Generator) -> None:
    if clock.forest == 0 and clock.n_sweeps % _REBUILD_EVERY == 0:
        for index in range(len(ensemble.statuses)):
            rebuild_residual(forest_of(ensemble, index))
    forest = forest_of(ensemble, clock.forest)
    call(model.update_outcome, (model.outcome, ensemble, clock.forest, rng))
    if clock.n_sweeps < clock.n_warmup // 2:
        forest.status.noise_precision *= model.first_power ** (1 - clock.n_sweeps / (clock.n_warmup // 2))
    else:  # sooner, it could shut out a column that is yet to be found
        call(model.update_odds, (model.table, forest, rng))
    status, prior = (
        forest.status,
        ScalePrior(model.leaf_priors[clock.forest, 0], model.leaf_priors[clock.forest, 1]),
    )
    set_leaf_precision(
        forest, draw_precision(prior, float(status.n_leaves_swept), status.sum_of_squares, rng)
    )
    status.tree, status.n_leaves_swept, status.sum_of_squares = 0, 0, 0.0


@inlined
def _write_draw(
    table: Table,
    ensemble: Ensemble,
    clock: Any,
    rng: Generator,
    trees: Trees,
    ends: NDArray[np.int64],
    scales: NDArray[np.float64],
) -> None:
    first = ensemble.first
    n_outputs = max(len(ensemble.statuses), len(first.tallies))
    ensemble.scales[1] = first.status.leaf_precision**-0.5
    for index in range(len(ensemble.scales)):
        scales[clock.n_written // n_outputs, index] = ensemble.scales[index]
    for output in range(n_outputs):
        if len(first.tallies):
            list_nodes(first, 0)
            for index in range(first.status.n_leaves):
                draw_class_value(first, first.nodes[first.leaves[index]], output, rng)
        clock.n_written += 1
        for array in range(ends.shape[1]):
            ends[clock.n_written, array] = ends[clock.n_written - 1, array]
        write_forest(
            table, forest_of(ensemble, output % len(ensemble.statuses)), trees, ends[clock.n_written]
        )
    if len(first.tallies):  # The residual knows nothing of those values.
        for index in range(first.status.n_leaves):
            first.nodes[first.leaves[index]].value = 0.0
