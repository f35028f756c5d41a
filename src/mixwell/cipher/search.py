"""Run independent chains until they agree on the best key, and then on, for draws from the posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.running import Run, run_chains

from . import chain
from .lexicon import Lexicon
from .target import Target

# The two scores judge the same letters twice, so their weights sum to about 1.
_LETTER_WEIGHT, _WORD_WEIGHT = 0.25, 0.65
_N_RUNGS = 6
_WORDS_FROM = 0.3  # the least total weight at which a rung looks at words
_MELTING = 12.0  # A text of n symbols forgets its key below a weight of about this over n.
_FIRST_CHECK = 20
_GROWTH = 1.4
_PATIENCE, _LEAST_STEPS, _MOST_STEPS = 300_000, 400, 4_000

Watcher = Callable[[int, np.ndarray], None]


class Search(NamedTuple):
    key: np.ndarray  # the most probable key that any chain saw
    score: float
    keys: np.ndarray  # (chain, draw, slot)
    scores: np.ndarray  # (chain, draw)
    n_agreeing: int  # chains whose own best key is as good
    n_swaps: int


def tempered_weights(n_symbols: int) -> np.ndarray:
    """Each rung's weights on letters and on words. The hot rungs do without words, which are slow to score."""
    total = _LETTER_WEIGHT + _WORD_WEIGHT
    heat = np.geomspace(total, min(_MELTING / n_symbols, total / 4), _N_RUNGS)
    word_share = np.where(heat > _WORDS_FROM, _WORD_WEIGHT / total, 0)
    return heat[:, None] * np.column_stack([1 - word_share, word_share])


def default_steps(n_symbols: int) -> int:
    """Short texts are the hard ones, and their steps are cheap."""
    return int(np.clip(_PATIENCE / n_symbols, _LEAST_STEPS, _MOST_STEPS))


def search(
    target: Target,
    lexicon: Lexicon,
    key: np.ndarray,
    free: np.ndarray,
    generators: list[Generator],
    max_steps: int,
    min_draws: int,
    watch: Watcher | None,
) -> Search:
    """`key` holds the known codes in their slots, and the rest in any order."""
    n_warmup: int | None = None
    shown = _Shown(watch)

    def more_steps(run: Run[chain.State, chain.Draws]) -> int:
        nonlocal n_warmup
        shown.catch_up(run)
        if n_warmup is not None:
            return 0
        if _n_agreeing(run) < len(generators) and run.n_steps < max_steps:
            return min(int(_GROWTH * run.n_steps) + 1, max_steps) - run.n_steps
        n_warmup = run.n_steps
        return max(min_draws, n_warmup // 4)

    states = [chain.start(target, key, free, rng) for rng in generators]
    # One chain has nothing to agree with, so it runs to the end.
    first_check = max_steps if len(states) == 1 else min(_FIRST_CHECK, max_steps)
    run = run_chains(chain.advance, (target, lexicon), states, first_check, more_steps=more_steps)
    keys, scores = _joined(run)
    best = max((ladder for ladder, _ in run.states), key=lambda ladder: ladder.best_score[0])
    n_swaps = run.n_steps * len(states) * len(target.weights) * chain.SWAPS_PER_STEP
    return Search(
        best.best_key, best.best_score[0], keys[:, n_warmup:], scores[:, n_warmup:], _n_agreeing(run), n_swaps
    )


def _n_agreeing(run: Run[chain.State, chain.Draws]) -> int:
    scores = np.array([ladder.best_score[0] for ladder, _ in run.states])
    return int(np.count_nonzero(scores > scores.max() - 1e-3))


def _joined(run: Run[chain.State, chain.Draws]) -> tuple[np.ndarray, np.ndarray]:
    keys = [np.concatenate([draws.keys for draws in rounds]) for rounds in run.draws]
    scores = [np.concatenate([draws.scores for draws in rounds]) for rounds in run.draws]
    return np.stack(keys), np.stack(scores)


class _Shown:
    """Passes on each key that beats all before it, with the number of swaps that its rung had tried."""

    def __init__(self, watch: Watcher | None) -> None:
        self.watch, self.n_steps, self.record = watch, 0, -np.inf

    def catch_up(self, run: Run[chain.State, chain.Draws]) -> None:
        if self.watch is None:
            return
        keys, scores = _joined(run)
        for step in range(self.n_steps, run.n_steps):
            leader = scores[:, step].argmax()
            if scores[leader, step] > self.record + 1e-3:
                self.record = scores[leader, step]
                self.watch((step + 1) * chain.SWAPS_PER_STEP, keys[leader, step])
        self.n_steps = run.n_steps
