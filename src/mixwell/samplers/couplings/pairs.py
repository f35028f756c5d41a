"""Run independent pairs of chains. Each has its own random stream, so results do not depend on `n_jobs`."""

from collections.abc import Callable

import numpy as np
from joblib import effective_n_jobs

from mixwell.checks import require_count
from mixwell.running import RandomState, run_chains, spawn_generators

type Queue = list[np.random.Generator]

MOST_PAIRS = 1_000_000


def run_pairs[Outcome](
    run_pair: Callable[[np.random.Generator], Outcome], n_pairs: int, n_jobs: int | None, seed: RandomState
) -> list[Outcome]:
    """Each worker runs one pair at a time, so memory does not grow with their number."""
    require_count("n_pairs", n_pairs, 2, MOST_PAIRS)
    rngs = spawn_generators(seed, n_pairs)
    share = -(-n_pairs // effective_n_jobs(n_jobs))
    queues = [rngs[first : first + share] for first in range(0, n_pairs, share)]
    run = run_chains(_work_through, run_pair, queues, share, n_jobs=n_jobs, progress="Coupling chains")
    return [outcome for rounds in run.draws for outcomes in rounds for outcome in outcomes]


def _work_through[Outcome](
    run_pair: Callable[[np.random.Generator], Outcome], queue: Queue, n: int
) -> tuple[Queue, list[Outcome]]:
    return queue[n:], [run_pair(rng) for rng in queue[:n]]
