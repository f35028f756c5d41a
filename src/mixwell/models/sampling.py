"""Run a model's chains: to its plan, or onward from an earlier fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.forest.chain import Chain, Problem, advance, resume_chain, start_chain
from mixwell.forest.draws import Draws
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.models.plan import MOST_AUTO_CHAINS, Plan, first_schedule
from mixwell.models.posterior import Posterior
from mixwell.models.settings import check_settings
from mixwell.models.training import Training
from mixwell.models.verdict import FitDiagnostics
from mixwell.running import Run, run_chains, spawn_generators

if TYPE_CHECKING:
    from mixwell.models.base import TreeModel

Bookmark = dict[str, Any]  # what a chain needs, beside its last draw, to go on


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    diagnostics: FitDiagnostics
    thin: int
    fingerprint: str
    bookmarks: list[Bookmark]


class _Finished(NamedTuple):
    """A chain without its arrays over the rows."""

    pieces: list[Draws]
    moves: NDArray[Any]
    bookmark: Bookmark


def sample(model: "TreeModel", training: Training) -> Fit:
    problem = training.problem
    plan = Plan.first(model, problem)
    generators = spawn_generators(model.random_state, max(plan.n_chains, MOST_AUTO_CHAINS))
    fit: Fit

    def start(rngs: Sequence[Generator]) -> list[Chain]:
        return [
            start_chain(problem, first_schedule(model, problem), plan.n_warmup, plan.thin, rng)
            for rng in rngs
        ]

    def more_sweeps(run: Run[Chain, Draws]) -> int:
        nonlocal plan, fit
        fit = _assess(training, _finished(run), plan.thin, plan.n_sweeps)
        longer = None if fit.diagnostics.converged else plan.longer(fit.diagnostics.rhat)
        if longer is None:
            return 0
        every_other = slice((longer.n_warmup - plan.n_warmup) // plan.thin + 1, None, 2)
        for index, chain in enumerate(run.states):
            run.draws[index] = [fit.posterior.chain(index).select(every_other)]
            chain.clock.n_warmup, chain.clock.thin = longer.n_warmup, longer.thin
        plan = longer
        return plan.n_sweeps - run.n_steps

    chains = _run(model, problem, start(generators[: plan.n_chains]), plan.n_sweeps, "Sampling", more_sweeps)
    if fit.diagnostics.converged or not plan.n_spare_chains:
        return fit
    spare = generators[plan.n_chains :][: plan.n_spare_chains]
    for first in range(0, len(spare), plan.n_chains):  # a few at a time, to need no more memory than before
        label = f"Adding chains ({len(chains)} of {plan.n_chains + len(spare)} done)"
        chains += _run(model, problem, start(spare[first : first + plan.n_chains]), plan.n_sweeps, label)
    return _assess(training, chains, plan.thin, plan.n_sweeps)


def extend(model: "TreeModel", training: Training, fit: Fit, n_draws: int) -> Fit:
    if training.fingerprint != fit.fingerprint:
        raise ValueError("A fit can be extended only with the same rows, target, weights and prior.")
    problem, earlier = training.problem, [fit.posterior.chain(index) for index in range(len(fit.bookmarks))]
    reopened = [_reopen(problem, *pair, fit.thin) for pair in zip(fit.bookmarks, earlier, strict=True)]
    chains = _run(model, problem, reopened, n_draws * fit.thin, "Extending")
    for chain, draws in zip(chains, earlier, strict=True):
        chain.pieces.insert(0, draws)
    return _assess(training, chains, fit.thin, fit.diagnostics.n_sweeps + n_draws * fit.thin)


def _run(
    model: "TreeModel",
    problem: Problem,
    chains: list[Chain],
    n_sweeps: int,
    label: str,
    more_sweeps: Callable[[Run[Chain, Draws]], int] | None = None,
) -> list[_Finished]:
    progress = label if model.progress else None
    return _finished(
        run_chains(
            advance, problem, chains, n_sweeps, n_jobs=model.n_jobs, progress=progress, more_steps=more_sweeps
        )
    )


def _finished(run: Run[Chain, Draws]) -> list[_Finished]:
    pairs = zip(run.draws, run.states, strict=True)
    return [_Finished(pieces, chain.schedule.moves, _bookmark(chain)) for pieces, chain in pairs]


def _assess(training: Training, chains: list[_Finished], thin: int, n_sweeps: int) -> Fit:
    draws = Draws.concatenate([piece for chain in chains for piece in chain.pieces])
    posterior = Posterior(training.binning, training.response, draws, len(chains))
    moves = np.array([chain.moves for chain in chains])
    counts = zip(MOVES, moves["n_accepted"].sum(axis=0), moves["n_proposed"].sum(axis=0), strict=True)
    acceptance = {name: float(accepted / proposed) for name, accepted, proposed in counts if proposed}
    diagnostics = FitDiagnostics.assess(
        posterior, training.X, training.problem.outcome.repeats, acceptance, n_sweeps
    )
    return Fit(posterior, diagnostics, thin, training.fingerprint, [chain.bookmark for chain in chains])


def _bookmark(chain: Chain) -> Bookmark:
    schedule = chain.schedule
    return {
        "rng": chain.rng.bit_generator.state,
        "frequencies": dict(zip(MOVES, schedule.moves["frequency"].tolist(), strict=True)),
        "moves_per_tree": schedule.moves_per_tree,
        "reach": schedule.reach.tolist(),
        "relaxation": schedule.relaxation,
    }


def _reopen(problem: Problem, bookmark: Bookmark, draws: Draws, thin: int) -> Chain:
    try:
        rng = np.random.default_rng(0)
        rng.bit_generator.state = bookmark["rng"]
        check_settings(moves_per_tree=bookmark["moves_per_tree"])
        schedule = make_schedule(problem.table, bookmark["frequencies"], bookmark["moves_per_tree"])
        schedule.reach[:] = bookmark["reach"]
        schedule = schedule._replace(relaxation=float(bookmark["relaxation"]))
        if not (
            0 <= schedule.relaxation < 1 and np.all(np.abs(schedule.reach) <= problem.table.columns["n_bins"])
        ):
            raise ValueError("its tuning is out of range")
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"A chain's saved state is damaged ({error}), so it cannot be extended.") from error
    return resume_chain(problem, schedule, draws, thin, rng)
