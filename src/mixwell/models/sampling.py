"""Run a model's chains: to its plan, from a checkpoint, or onward from an earlier fit."""

import copy
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.aliases import FilePath
from mixwell.forest.chain import advance, start_chain
from mixwell.forest.draws import Draws
from mixwell.forest.moves import MOVE, MOVES, Schedule
from mixwell.forest.problem import Problem
from mixwell.forest.snapshots import Snapshot, restore, snapshot_of
from mixwell.models.limits import require_room_for_chains
from mixwell.models.plan import Plan, first_schedule
from mixwell.models.posterior import Posterior
from mixwell.models.progress import Progress, State, Track
from mixwell.models.training import Training, fingerprint_of
from mixwell.models.verdict import FitDiagnostics
from mixwell.running import Run, is_distributed, run_chains, spawn_generators
from mixwell.running.seeds import seed_of
from mixwell.storage import require_writable

if TYPE_CHECKING:
    from mixwell.models.base import TreeModel

_CHECKPOINT_SECONDS = 2.0
_MOST_CHECKPOINT_SHARE = 0.05  # of the time


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    diagnostics: FitDiagnostics
    thin: int
    fingerprint: str
    bookmarks: list[dict[str, Any]]  # what each chain needs, beside its last draw, to go on


class _Order(NamedTuple):
    """A chain's state, and how to start it if it has not begun."""

    state: State
    schedule: Schedule
    n_warmup: int
    thin: int
    is_remote: bool


def sample(model: "TreeModel", training: Training, checkpoint: FilePath | None = None) -> Fit:
    problem = training.problem
    progress = _new_progress(model, training)
    if checkpoint is not None:
        require_writable(checkpoint)
        if os.path.exists(checkpoint):
            progress = progress.resumed(checkpoint, problem)
    save = _Saver(progress, problem, checkpoint)
    while True:
        _run_plan(model, problem, progress, save)
        plan, tracks = progress.plan, progress.tracks
        fit = _assess(training, tracks, plan.thin, plan.n_sweeps)
        if fit.diagnostics.converged or progress.n_chains > plan.n_chains:
            return fit
        if longer := plan.longer(fit.diagnostics.rhat):
            every_other = slice((longer.n_warmup - plan.n_warmup) // plan.thin + 1, None, 2)
            for index, track in enumerate(tracks):
                track.pieces = [fit.posterior.chain(index).select(every_other)]
                track.bookmark["clock"].update(n_warmup=longer.n_warmup, thin=longer.thin)
            progress.plan = longer
        elif plan.n_spare_chains:
            progress.n_chains += plan.n_spare_chains
        else:
            return fit


def extend(model: "TreeModel", training: Training, fit: Fit, n_draws: int) -> Fit:
    if training.fingerprint != fit.fingerprint:
        raise ValueError("A fit can be extended only with the same rows, target, weights and prior.")
    require_room_for_chains(training.problem, len(fit.bookmarks), fit.posterior.n_draws + n_draws)
    tracks = []
    for index, bookmark in enumerate(fit.bookmarks):
        draws, clock = fit.posterior.chain(index), {"n_sweeps": 0, "n_warmup": 0, "thin": fit.thin}
        tracks.append(Track(Snapshot(bookmark | {"clock": clock}, draws.select([-1]), {}), [draws]))
    _run(model, training.problem, tracks, 0, fit.thin, n_draws * fit.thin, "Extending")
    return _assess(training, tracks, fit.thin, fit.diagnostics.n_sweeps + n_draws * fit.thin)


def _new_progress(model: "TreeModel", training: Training) -> Progress:
    plan, seed = Plan.first(model, training.problem), model.random_state
    schedule = first_schedule(model, training.problem)
    given = int(seed) if isinstance(seed, Integral) else None
    moves = [schedule.moves["frequency"].tolist(), schedule.moves_per_tree, schedule.adapt_frequencies]
    # A checkpoint holds numbers for each row, in the engine's order.
    fingerprint = fingerprint_of(training.problem, training.response, training.binning)
    identity = json.dumps([fingerprint, given, repr(plan), moves])
    return Progress(identity, seed_of(seed), plan, [], plan.n_chains)


def _run_plan(model: "TreeModel", problem: Problem, progress: Progress, save: Callable[[], None]) -> None:
    """Bring every chain to the plan's length. They end packed, and spare ones run a few at a time."""
    plan, tracks = progress.plan, progress.tracks
    generators = spawn_generators(progress.seed, progress.n_chains)
    for first in range(0, progress.n_chains, plan.n_chains):
        tracks += map(Track, generators[len(tracks) : first + plan.n_chains])
        group = tracks[first : first + plan.n_chains]
        if len({track.n_sweeps for track in group}) > 1:
            raise ValueError(
                "The checkpoint is damaged: its chains are out of step. Delete it to start again."
            )
        label = f"Adding chains ({first} of {progress.n_chains} done)" if first else "Sampling"
        _run(model, problem, group, plan.n_warmup, plan.thin, plan.n_sweeps - group[0].n_sweeps, label, save)
        for track in group:
            track.state = track.packed(problem)


def _run(
    model: "TreeModel",
    problem: Problem,
    tracks: list[Track],
    n_warmup: int,
    thin: int,
    n_sweeps: int,
    label: str,
    save: Callable[[], None] = lambda: None,
) -> None:
    def after_round(run: Run[_Order, Draws]) -> None:
        for track, order, pieces in zip(tracks, run.states, run.draws, strict=True):
            track.state = order.state
            track.pieces.append(pieces.pop())
        save()

    settings = first_schedule(model, problem), n_warmup, thin, is_distributed()
    orders = [_Order(track.state, *settings) for track in tracks]
    progress = label if model.progress else None
    run_chains(
        _advance, problem, orders, n_sweeps, n_jobs=model.n_jobs, progress=progress, after_round=after_round
    )


def _advance(problem: Problem, order: _Order, n_sweeps: int) -> tuple[_Order, Draws]:
    chain = order.state
    if isinstance(chain, Generator):
        chain = start_chain(
            problem, copy.deepcopy(order.schedule), order.n_warmup, order.thin, copy.deepcopy(chain)
        )
    elif isinstance(chain, Snapshot):
        chain = restore(problem, chain)
    chain, draws = advance(problem, chain, n_sweeps)
    return order._replace(state=snapshot_of(problem, chain) if order.is_remote else chain), draws


class _Saver:
    """Writes the checkpoint every two seconds, or less often if writing is slow."""

    def __init__(self, progress: Progress, problem: Problem, path: FilePath | None) -> None:
        self._progress, self._problem, self._path = progress, problem, path
        self._due = time.monotonic() + _CHECKPOINT_SECONDS

    def __call__(self) -> None:
        started = time.monotonic()
        if self._path is not None and started >= self._due:
            self._progress.save(self._path, self._problem)
            self._due = started + max(
                _CHECKPOINT_SECONDS, (time.monotonic() - started) / _MOST_CHECKPOINT_SHARE
            )


def _assess(training: Training, tracks: list[Track], thin: int, n_sweeps: int) -> Fit:
    for track in tracks:
        track.pieces = [Draws.concatenate(track.pieces)]
    draws = Draws.concatenate([track.pieces[0] for track in tracks])
    bookmarks = [track.bookmark for track in tracks]
    posterior = Posterior(training.binning, training.response, draws, len(tracks))
    moves = np.array([[tuple(bookmark["moves"][name]) for name in MOVES] for bookmark in bookmarks], MOVE)
    counts = zip(MOVES, moves["n_accepted"].sum(axis=0), moves["n_proposed"].sum(axis=0), strict=True)
    acceptance = {name: float(accepted / proposed) for name, accepted, proposed in counts if proposed}
    diagnostics = FitDiagnostics.assess(posterior, training.data, acceptance, n_sweeps)
    return Fit(posterior, diagnostics, thin, training.fingerprint, bookmarks)
