"""Run a model's chains: for a stated length, until they converge, or onward from an earlier fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mixwell.forest.chain import Chain, Problem, advance, resume_chain, start_chain
from mixwell.forest.draws import Draws
from mixwell.forest.moves import MOVES, Schedule, make_schedule
from mixwell.models.posterior import Posterior
from mixwell.models.training import Training
from mixwell.models.verdict import FitDiagnostics
from mixwell.running import Run, run_chains, spawn_generators

if TYPE_CHECKING:
    from mixwell.models.base import TreeModel

AUTO_DRAWS = 256
_FIXED_WARMUP = 1000
_FIRST_THIN = 2
# The cap on an automatic run, in visits to a row by a tree. A visit to a tree has the overhead of 2,000 rows.
_MOST_WORK = 5e10
_OVERHEAD_ROWS = 2000
_MOST_THIN = 64

_ENSEMBLE_MOVES = {"twiggy": 0.4, "shift": 0.45, "change": 0.05, "rotate": 0.05, "splice": 0.05}
_ONE_TREE_MOVES = {
    "twiggy": 0.3,
    "informed_twiggy": 0.1,
    "shift": 0.25,
    "change": 0.05,
    "rotate": 0.2,
    "splice": 0.1,
}


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    diagnostics: FitDiagnostics
    thin: int
    fingerprint: str
    bookmarks: list[dict[str, Any]]  # what each chain needs, beside its last draw, to go on


def sample(model: "TreeModel", training: Training) -> Fit:
    problem = training.problem
    is_auto = model.n_draws == "auto"
    n_draws = AUTO_DRAWS if is_auto else int(model.n_draws)
    thin = int(model.thin) * (_FIRST_THIN if is_auto else 1)
    if model.n_warmup != "auto":
        n_warmup = int(model.n_warmup)
    else:
        n_warmup = n_draws * thin if is_auto else _FIXED_WARMUP
    chains = [
        start_chain(problem, _schedule(model, problem), n_warmup, thin, rng)
        for rng in spawn_generators(model.random_state, model.n_chains)
    ]
    fits: list[Fit] = []

    def more_sweeps(run: Run[Chain, Draws]) -> int:
        """Double the thinning until the chains converge, so that time grows and the model's size does not."""
        fits[:] = [fit := _gather(training, run, run.n_steps)]
        if not is_auto or fit.diagnostics.converged or fit.thin >= _MOST_THIN * model.thin:
            return 0
        n_dropped = n_draws // 2 if model.n_warmup == "auto" else 0
        n_sweeps = (n_draws - (n_draws - n_dropped) // 2) * 2 * fit.thin
        if (run.n_steps + n_sweeps) * _work_per_sweep(problem, run.states) > _MOST_WORK:
            return 0
        for index, chain in enumerate(run.states):
            run.draws[index] = [fit.posterior.chain(index).select(slice(n_dropped + 1, None, 2))]
            chain.clock.n_warmup, chain.clock.thin = chain.clock.n_sweeps, 2 * fit.thin
        return n_sweeps

    _run(model, problem, chains, n_warmup + n_draws * thin, more_sweeps)
    return fits[0]


def extend(model: "TreeModel", training: Training, fit: Fit, n_draws: int) -> Fit:
    if training.fingerprint != fit.fingerprint:
        raise ValueError("A fit can be extended only with the same rows, target, weights and prior.")
    problem, earlier = training.problem, [fit.posterior.chain(index) for index in range(len(fit.bookmarks))]
    chains = [
        _reopen(problem, bookmark, draws, fit.thin)
        for bookmark, draws in zip(fit.bookmarks, earlier, strict=True)
    ]
    run = _run(model, problem, chains, n_draws * fit.thin, None)
    for pieces, draws in zip(run.draws, earlier, strict=True):
        pieces.insert(0, draws)
    return _gather(training, run, fit.diagnostics.n_sweeps + run.n_steps)


def _run(
    model: "TreeModel", problem: Problem, chains: list[Chain], n_sweeps: int, rule: Any
) -> Run[Chain, Draws]:
    label = "Sampling" if model.progress else None
    return run_chains(
        advance, problem, chains, n_sweeps, n_jobs=model.n_jobs, progress=label, more_steps=rule
    )


def _schedule(model: "TreeModel", problem: Problem) -> Schedule:
    one_tree = problem.n_trees == 1
    moves_per_tree = model.moves_per_tree or (64 if one_tree else 2)
    if model.moves == "auto":
        return make_schedule(problem.table, _ONE_TREE_MOVES if one_tree else _ENSEMBLE_MOVES, moves_per_tree)
    return make_schedule(
        problem.table, {model.moves: 1} if isinstance(model.moves, str) else model.moves, moves_per_tree
    )


def _work_per_sweep(problem: Problem, chains: list[Chain]) -> float:
    n_moves = len(chains) * problem.n_trees * chains[0].schedule.moves_per_tree
    return n_moves / 2 * (problem.table.n_rows + _OVERHEAD_ROWS)


def _gather(training: Training, run: Run[Chain, Draws], n_sweeps: int) -> Fit:
    draws = Draws.concatenate([piece for pieces in run.draws for piece in pieces])
    posterior = Posterior(training.binning, training.response, draws, len(run.states))
    moves = np.array([chain.schedule.moves for chain in run.states])
    counts = zip(MOVES, moves["n_accepted"].sum(axis=0), moves["n_proposed"].sum(axis=0), strict=True)
    acceptance = {name: float(accepted / proposed) for name, accepted, proposed in counts if proposed}
    diagnostics = FitDiagnostics.assess(posterior, training.X, acceptance, n_sweeps)
    bookmarks = [_bookmark(chain) for chain in run.states]
    return Fit(posterior, diagnostics, int(run.states[0].clock.thin), training.fingerprint, bookmarks)


def _bookmark(chain: Chain) -> dict[str, Any]:
    return {
        "rng": chain.rng.bit_generator.state,
        "frequencies": dict(zip(MOVES, chain.schedule.moves["frequency"].tolist(), strict=True)),
        "moves_per_tree": chain.schedule.moves_per_tree,
        "reach": chain.schedule.reach.tolist(),
    }


def _reopen(problem: Problem, bookmark: dict[str, Any], draws: Draws, thin: int) -> Chain:
    try:
        rng = np.random.default_rng(0)
        rng.bit_generator.state = bookmark["rng"]
        schedule = make_schedule(problem.table, bookmark["frequencies"], bookmark["moves_per_tree"])
        schedule.reach[:] = bookmark["reach"]
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        raise ValueError("The saved state of a chain is damaged, so it cannot be extended.") from error
    return resume_chain(problem, schedule, draws, thin, rng)
