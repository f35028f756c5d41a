"""One fit's held-out results, and the cache of the peers'."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from benchmarks.forest import contenders
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import Split
from benchmarks.forest.default_fits import N_MONITORED_ROWS
from benchmarks.forest.isolation import isolated
from mixwell.storage import atomic_write


class Job(NamedTuple):
    contender: str
    data: str
    settings: Settings
    fold: int = 0
    seed: int = 0

    def path(self, cache: Path) -> Path:
        run = self.settings
        lengths = "x".join(
            "default" if n is None else str(n) for n in (run.n_chains, run.n_warmup, run.n_draws)
        )
        prior = "matched" if run.matched_prior else "own"
        return cache / self.contender / f"{self.data}_fold{self.fold}_seed{self.seed}_{lengths}_{prior}.npz"


class Result(NamedTuple):
    y: np.ndarray  # held-out targets
    mean: np.ndarray  # posterior mean, or probability of True
    interval: np.ndarray  # 90% predictive, (row, 2); NaN for a binary target
    ess: float  # median bulk ESS of the mean function over the monitored rows
    rhat: float  # median R-hat, likewise
    wall: float  # seconds to fit, without compiling or predicting
    cpu: float


def run(job: Job, split: Split) -> Result:
    logging.getLogger(__name__).info(
        "%s on %s, fold %d, seed %d", job.contender, job.data, job.fold, job.seed
    )
    return isolated(_fit_and_summarise, job, split, n_cores=job.settings.n_jobs)


def cached(job: Job, split: Split, cache: Path) -> Result:
    """Run a peer only if its result is not on disk. mixwell is the one that changes, so it always runs."""
    if job.contender == "mixwell":
        return run(job, split)
    path = job.path(cache)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        result = run(job, split)
        with atomic_write(path) as file:
            np.savez(file, **result._asdict())
    with np.load(path) as arrays:
        result = Result(**{name: array[()] for name, array in arrays.items()})
    if result.y.shape != split.y_test.shape or not np.allclose(result.y, split.y_test):
        raise ValueError(f"{path} was computed on other rows: delete it")
    return result


def _fit_and_summarise(job: Job, split: Split) -> Result:
    contender = contenders.create(job.contender, job.settings, job.seed)
    seconds = contender.fit(split.X_train, split.y_train)
    mean, interval, draws = contender.summarise(split.X_test)
    monitored = draws[..., :N_MONITORED_ROWS]
    ess = array_stats.ess(monitored, chain_axis=0, draw_axis=1, method="bulk")
    rhat = array_stats.rhat(monitored, chain_axis=0, draw_axis=1)
    return Result(split.y_test.to_numpy(), mean, interval, np.median(ess), np.median(rhat), *seconds)
