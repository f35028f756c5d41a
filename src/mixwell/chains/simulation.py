"""Sample paths."""

import numpy as np

from mixwell.chains.moves import Moves
from mixwell.compiling import entry_point
from mixwell.memory import require_memory
from mixwell.running.seeds import RandomState, spawn_generators

# Steps between returns to Python, where Ctrl-C is noticed.
ROUND = 2**20


def sample_path(moves: Moves, law: np.ndarray, n_steps: int, random_state: RandomState) -> np.ndarray:
    """The positions at times 0 to `n_steps`."""
    require_memory(3 * n_steps, f"a path of {n_steps:,} steps", "take fewer, or use law() for the exact law")
    (rng,) = spawn_generators(random_state, 1)
    offsets, targets = moves.matrix.indptr.astype(np.int64), moves.matrix.indices.astype(np.int64)
    thresholds = moves.matrix.data.copy()
    _accumulate_rows(offsets, thresholds)
    path = np.empty(n_steps + 1, dtype=np.int64)
    path[0] = rng.choice(moves.n, p=law)
    for done in range(0, n_steps, ROUND):
        _walk(offsets, targets, thresholds, rng.random(min(ROUND, n_steps - done)), path[done:])
    return path


@entry_point
def _accumulate_rows(offsets: np.ndarray, values: np.ndarray) -> None:
    for state in range(len(offsets) - 1):
        for move in range(offsets[state] + 1, offsets[state + 1]):
            values[move] += values[move - 1]


@entry_point
def _walk(
    offsets: np.ndarray, targets: np.ndarray, thresholds: np.ndarray, uniforms: np.ndarray, path: np.ndarray
) -> None:
    state = path[0]
    for step in range(len(uniforms)):
        # The last threshold is never read, so a row that sums to just under 1 cannot be overrun.
        move, n_candidates = offsets[state], offsets[state + 1] - offsets[state]
        while n_candidates > 1:
            half = n_candidates // 2
            move += half * (thresholds[move + half - 1] <= uniforms[step])
            n_candidates -= half
        state = targets[move]
        path[step + 1] = state
