"""bartz, on the CPU."""

import math
from collections.abc import Callable
from pathlib import Path

import bartz
import jax
import numpy as np
import pandas as pd
from bartz.mcmcloop import CallbackTuple, run_mcmc

from benchmarks.forest.contenders.base import N_TREES, TAILS, Peer, Seconds, given, timed

# Otherwise sampling could overlap a compilation, and be subtracted with it.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def timed_without_compiling(work: Callable[[], object]) -> Seconds:
    """JAX compiles for each shape, so a short rehearsal cannot warm it: subtract the spans it reports."""
    spans = []

    def record(event: str, start: float, end: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start, end))

    jax.monitoring.register_event_time_span_listener(record)
    total = timed(work)
    jax.monitoring.unregister_event_time_span_listener(record)
    compiling = reached = 0.0
    for start, end in sorted(spans):  # spans nest
        compiling += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    sampling_share = 1 - compiling / total.wall
    return Seconds(total.wall * sampling_share, total.cpu * sampling_share)


class Adapter(Peer):
    time = staticmethod(timed_without_compiling)

    def sample(self, X: np.ndarray, y: np.ndarray) -> Seconds:
        run = self.settings

        def work() -> None:
            self.model = bartz.Bart(
                X.T.astype(np.float32),
                y.astype(np.float32),
                outcome_type="binary" if self.is_binary else "continuous",
                num_trees=N_TREES,
                printevery=None,
                num_chain_devices=None,
                seed=self.seed,
                **given(num_chains=run.n_chains, n_burn=run.n_warmup, n_save=run.n_draws),
            )
            jax.block_until_ready(vars(self.model))

        return self.time(work)

    def seconds_per_sweep(self, X: pd.DataFrame, y: pd.Series) -> float:
        # Warm up in rounds as long as the timed one, so that one compilation serves them all.
        run = self.settings
        self.settings = run._replace(n_warmup=0)
        self.fit(X, y)
        state = self.model._mcmc_state

        def advance() -> None:
            nonlocal state
            result = run_mcmc(key, state, run.n_draws, callback=CallbackTuple(()))
            state = jax.block_until_ready(result).final_state

        for number in range(math.ceil(run.n_warmup / run.n_draws)):
            key = jax.random.fold_in(jax.random.key(self.seed), number)
            seconds = self.time(advance)
        return seconds.cpu / (run.n_chains * run.n_draws)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._predict(X, kind="mean")

    def predict_interval(self, X: pd.DataFrame) -> np.ndarray:
        outcomes = self._predict(X, kind="outcome_samples", key=jax.random.key(self.seed))
        return np.quantile(outcomes, TAILS, axis=0).T

    def save(self, path: Path) -> None:
        self.model.dump(path)

    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        return self._predict(X, kind="mean_samples").reshape(self.model.num_chains, -1, len(X))

    def sigma_draws(self) -> np.ndarray:
        return np.asarray(self.model.get_error_sdev()).reshape(self.model.num_chains, -1)

    def _predict(self, X: pd.DataFrame, **options: object) -> np.ndarray:
        return np.asarray(self.model.predict(self.encode(X).T.astype(np.float32), **options))
