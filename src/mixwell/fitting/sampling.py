"""Run a specification's chains: to its plan, from a checkpoint, or onward from an earlier fit."""

import copy
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.aliases import FilePath
from mixwell.fitting import format_1
from mixwell.fitting.chain import Chain, Snapshot
from mixwell.fitting.checkpoint import ChainState, Checkpoint, Track
from mixwell.fitting.draws import Draws
from mixwell.fitting.limits import require_room_for_chains
from mixwell.fitting.plan import Plan, first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.specification import Specification
from mixwell.fitting.training import Training
from mixwell.fitting.verdict import FitDiagnostics
from mixwell.fitting.watched import watched_rows
from mixwell.forest.moves import MOVE, MOVES, Schedule
from mixwell.running import Run, is_distributed, run_chains, spawn_generators
from mixwell.running.seeds import seed_of
from mixwell.settings import RunSettings, Settings
from mixwell.storage import require_writable
from mixwell.terms.rows import Rows

_CHECKPOINT_SECONDS = 2.0
_MOST_CHECKPOINT_SHARE = 0.05  # of the time


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    diagnostics: FitDiagnostics
    # The rest is for going on.
    settings: Settings  # with every automatic choice made
    thin: int
    fingerprint: str
    samplers: list[dict[str, Any]]  # what each chain needs beside its last draw


class _Task(NamedTuple):
    """A chain's state, and how to start it if it has not begun."""

    state: ChainState
    schedule: Schedule
    n_warmup: int
    thin: int
    is_remote: bool


def sample(training: Training, run: RunSettings, path: FilePath | None, requested: Settings) -> Fit:
    """`path` is the checkpoint's file, which notes the settings as they were `requested`."""
    specification = training.specification
    settings = {"requested": requested.to_json(), "settled": training.settings.to_json()}
    checkpoint = _new_checkpoint(specification, run, settings)
    if path is not None:
        require_writable(path)
        if os.path.exists(path):
            checkpoint = checkpoint.resumed(path, training, run)
    save, watched = _Saver(checkpoint, path), _watched(training)
    while True:
        _run_plan(specification, run, checkpoint, save)
        plan, tracks = checkpoint.plan, checkpoint.tracks
        fit = _assess(training, watched, tracks, plan.thin, plan.n_sweeps, checkpoint.identity["fingerprint"])
        if fit.diagnostics.converged or checkpoint.n_chains > plan.n_chains:
            return fit
        if longer := plan.longer(fit.diagnostics.rhat, is_close=fit.diagnostics.function.converged):
            every_other = slice((longer.n_warmup - plan.n_warmup) // plan.thin + 1, None, 2)
            for track in tracks:
                track.pieces = [track.pieces[0].select(every_other)]
                track.sampler["clock"].update(n_warmup=longer.n_warmup, thin=longer.thin)
            checkpoint.plan = longer
        elif plan.n_added_chains:
            checkpoint.n_chains += plan.n_added_chains
        else:
            return fit


def extend(training: Training, run: RunSettings, fit: Fit, n_draws: int) -> Fit:
    specification, fingerprint = training.specification, training.specification.fingerprint()
    if fingerprint != fit.fingerprint and not format_1.is_fingerprint_of(
        fit.fingerprint, specification, training.data
    ):
        raise ValueError("A fit can be extended only with the same rows, target and weights.")
    require_room_for_chains(specification, len(fit.samplers), fit.posterior.n_draws + n_draws)
    tracks = []
    for index, sampler in enumerate(fit.samplers):
        draws, clock = fit.posterior.chain(index), {"n_sweeps": 0, "n_warmup": 0, "thin": fit.thin}
        tracks.append(Track(Snapshot(sampler | {"clock": clock}, draws.select([-1]), {}), [draws]))
    _run(specification, run, tracks, 0, fit.thin, n_draws * fit.thin, "Extending")
    n_sweeps = fit.diagnostics.n_sweeps + n_draws * fit.thin
    return _assess(training, _watched(training), tracks, fit.thin, n_sweeps, fingerprint)


def _watched(training: Training) -> Rows:
    family = training.specification.model.family
    return watched_rows(training.data, len(family.labels) or 1, family.reserved)


def _new_checkpoint(specification: Specification, run: RunSettings, settings: dict[str, Any]) -> Checkpoint:
    plan, schedule, seed = (
        Plan.first(run, specification),
        first_schedule(run, specification),
        run.random_state,
    )
    identity = {
        "fingerprint": specification.fingerprint(),
        "seed": int(seed) if isinstance(seed, Integral) else None,
        "moves": [schedule.moves["frequency"].tolist(), schedule.moves_per_tree, schedule.adapt_frequencies],
    }
    return Checkpoint(identity, settings, seed_of(seed), plan, plan, [], plan.n_chains)


def _run_plan(
    specification: Specification, run: RunSettings, checkpoint: Checkpoint, save: Callable[[], None]
) -> None:
    """Bring every chain to the plan's length. They end packed, and spare ones run a few at a time."""
    plan, tracks = checkpoint.plan, checkpoint.tracks
    generators = spawn_generators(checkpoint.seed, checkpoint.n_chains)
    for first in range(0, checkpoint.n_chains, plan.n_chains):
        tracks += map(Track, generators[len(tracks) : first + plan.n_chains])
        group = tracks[first : first + plan.n_chains]
        if len({track.n_sweeps for track in group}) > 1:
            raise ValueError(
                "The checkpoint is damaged: its chains are out of step. Delete it to start again."
            )
        label = f"Adding chains ({first} of {checkpoint.n_chains} done)" if first else "Sampling"
        _run(
            specification,
            run,
            group,
            plan.n_warmup,
            plan.thin,
            plan.n_sweeps - group[0].n_sweeps,
            label,
            save,
        )
        for track in group:
            track.state = track.packed()


def _run(
    specification: Specification,
    run: RunSettings,
    tracks: list[Track],
    n_warmup: int,
    thin: int,
    n_sweeps: int,
    label: str,
    save: Callable[[], None] = lambda: None,
) -> None:
    def after_round(so_far: Run[_Task, Draws]) -> None:
        for track, task, pieces in zip(tracks, so_far.states, so_far.draws, strict=True):
            track.state = task.state
            track.pieces.append(pieces.pop())
        save()

    start = first_schedule(run, specification), n_warmup, thin, is_distributed()
    tasks, progress = [_Task(track.state, *start) for track in tracks], label if run.progress else None
    run_chains(
        _advance,
        specification,
        tasks,
        n_sweeps,
        n_jobs=run.n_jobs,
        progress=progress,
        after_round=after_round,
    )


def _advance(specification: Specification, task: _Task, n_sweeps: int) -> tuple[_Task, Draws]:
    chain = task.state
    if isinstance(chain, Generator):
        chain = Chain.start(specification, task.schedule, task.n_warmup, task.thin, copy.deepcopy(chain))
    elif isinstance(chain, Snapshot):
        chain = Chain.restore(specification, chain)
    draws = chain.advance(n_sweeps)
    return task._replace(state=chain.snapshot() if task.is_remote else chain), draws


class _Saver:
    """Writes the checkpoint every two seconds, or less often if writing is slow."""

    def __init__(self, checkpoint: Checkpoint, path: FilePath | None) -> None:
        self._checkpoint, self._path = checkpoint, path
        self._due = time.monotonic() + _CHECKPOINT_SECONDS

    def __call__(self) -> None:
        started = time.monotonic()
        if self._path is not None and started >= self._due:
            self._checkpoint.save(self._path)
            self._due = started + max(
                _CHECKPOINT_SECONDS, (time.monotonic() - started) / _MOST_CHECKPOINT_SHARE
            )


def _assess(
    training: Training, watched: Rows, tracks: list[Track], thin: int, n_sweeps: int, fingerprint: str
) -> Fit:
    for track in tracks:
        track.pieces = [Draws.concatenate(track.pieces)]
    draws, samplers = (
        Draws.concatenate([track.pieces[0] for track in tracks]),
        [track.sampler for track in tracks],
    )
    data, model = training.data, training.specification.model
    posterior = Posterior(data.columns, data.binning, model.family, draws, len(tracks), model.n_observations)
    moves = np.array([[tuple(sampler["moves"][name]) for name in MOVES] for sampler in samplers], MOVE)
    counts = zip(MOVES, moves["n_accepted"].sum(axis=0), moves["n_proposed"].sum(axis=0), strict=True)
    acceptance = {name: float(accepted / proposed) for name, accepted, proposed in counts if proposed}
    diagnostics = FitDiagnostics.assess(posterior, watched, acceptance, n_sweeps)
    return Fit(posterior, diagnostics, training.settings, thin, fingerprint, samplers)
