"""bartz, on the CPU."""

from collections.abc import Callable

import bartz
import jax
import numpy as np
import pandas as pd

from benchmarks.forest.contenders.base import N_TREES, Peer, Seconds, given, timed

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

        return timed_without_compiling(work)

    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        draws = self.model.predict(self.encode(X).T.astype(np.float32), kind="mean_samples")
        return np.asarray(draws).reshape(self.model.num_chains, -1, len(X))

    def sigma_draws(self) -> np.ndarray:
        return np.asarray(self.model.get_error_sdev()).reshape(self.model.num_chains, -1)
