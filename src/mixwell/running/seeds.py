"""One independent random stream per chain."""

import secrets
from typing import Any

import numpy as np

from mixwell.checks import require_count

type RandomState = int | np.random.Generator | np.random.RandomState | None


def seed_of(random_state: RandomState) -> int:
    """A whole number as it is. Otherwise, one drawn from the generator or from the system."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(16))
    return secrets.randbits(128) if random_state is None else require_count("The seed", random_state, least=0)


def spawn_generators(random_state: RandomState, n: int) -> list[np.random.Generator]:
    """Make independent random generators.

    Parameters
    ----------
    random_state : int, Generator, RandomState or None
        The seed. For an integer, the i-th generator does not depend on `n`.
    n : int
        How many.

    Returns
    -------
    list of numpy.random.Generator
    """
    return [np.random.default_rng(seed) for seed in np.random.SeedSequence(seed_of(random_state)).spawn(n)]


def generator_at(state: dict[str, Any]) -> np.random.Generator:
    """From a `bit_generator.state`, which may have come from a damaged file."""
    rng = np.random.default_rng(0)
    rng.bit_generator.state = state
    # With an even increment it can repeat one number, on which a rejection loop hangs.
    if state["state"]["inc"] % 2 == 0:
        raise ValueError("a random generator's state is impossible")
    return rng
