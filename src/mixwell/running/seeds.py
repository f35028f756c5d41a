"""One independent random stream per chain."""

from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def spawn_generators(random_state: RandomState, n: int) -> list[np.random.Generator]:
    """Return `n` independent generators. For an integer seed, the i-th does not depend on `n`."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        random_state = int.from_bytes(random_state.bytes(16))
    if random_state is not None and not (isinstance(random_state, int | np.integer) and random_state >= 0):
        raise ValueError(f"The seed must be a whole number of 0 or more, not {random_state!r}.")
    return [np.random.default_rng(seed) for seed in np.random.SeedSequence(random_state).spawn(n)]
