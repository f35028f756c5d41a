"""Metropolis swaps on a ladder of keys, from the posterior up to rungs hot enough to forget their start."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.arrays import copy
from mixwell.compiling.randomness import accepts, below

from .lexicon import Lexicon
from .target import Target
from .words import Division, empty_division, score_spaced, score_unspaced

SWAPS_PER_STEP = 40  # on each rung, between exchanges
LETTERS, WORDS = 0, 1
_FORESEEN = 0.4  # the part of a gain in letters that the first test expects to see again in words
_ROUNDING = 1e-6


class Ladder(NamedTuple):
    """One chain. Replicas keep their rows, and trade rungs."""

    keys: np.ndarray  # (replica, slot)
    cells: np.ndarray  # (replica, run): each run's place in the letter table
    scores: np.ndarray  # (replica, 2): LETTERS and WORDS. The second is stale on rungs that ignore it
    replicas: np.ndarray  # (rung,)
    best_key: np.ndarray  # (slot,): the most probable key yet seen
    best_score: np.ndarray  # (1,)
    n_steps: np.ndarray  # (1,)
    plain: np.ndarray  # (position,): room for a trial plaintext
    division: Division  # and for its division into words


class Draws(NamedTuple):
    """Rung 0 after each step."""

    keys: np.ndarray  # (step, slot)
    scores: np.ndarray  # (step,): the log posterior, up to a constant


State = tuple[Ladder, Generator]


def start(target: Target, key: np.ndarray, free: np.ndarray, rng: Generator) -> State:
    """Give each rung its own shuffle of the key's free slots."""
    n_rungs = len(target.weights)
    keys = np.tile(key.astype(np.uint8), (n_rungs, 1))
    keys[:, free] = rng.permuted(keys[:, free], axis=1)
    cells = keys @ target.places
    letter_scores = target.table[cells].astype(np.float64) @ target.repeats
    ladder = Ladder(
        keys=keys,
        cells=cells.astype(np.uint32),
        scores=np.column_stack([letter_scores, np.zeros(n_rungs)]),
        replicas=np.arange(n_rungs),
        best_key=keys[0].copy(),
        best_score=np.full(1, -np.inf),
        n_steps=np.zeros(1, np.int64),
        plain=np.zeros(len(target.sequence), np.uint8),
        division=empty_division(len(target.sequence)),
    )
    return ladder, rng


def advance(data: tuple[Target, Lexicon], state: State, n_steps: int) -> tuple[State, Draws]:
    draws = Draws(np.empty((n_steps, state[0].keys.shape[1]), np.uint8), np.empty(n_steps))
    _advance(*data, *state, draws)
    return state, draws


@entry_point
def _advance(target: Target, lexicon: Lexicon, ladder: Ladder, rng: Generator, draws: Draws) -> None:
    for step in range(len(draws.scores)):
        for rung in range(len(ladder.replicas)):
            _sweep(target, lexicon, ladder, rung, rng)
        _exchange(target.weights, ladder, rng)
        coldest = ladder.replicas[0]
        copy(ladder.keys[coldest], draws.keys[step])
        draws.scores[step] = _log_posterior(target, ladder.scores[coldest])
        ladder.n_steps[0] += 1


@kernel
def _sweep(target: Target, lexicon: Lexicon, ladder: Ladder, rung: int, rng: Generator) -> None:
    """Delayed acceptance: a swap passes a Metropolis test on letters alone, then one on the rest of the ratio.

    That keeps detailed balance, and most swaps fail the cheap test before any word is looked up.
    """
    replica = ladder.replicas[rung]
    key, cells, scores = ladder.keys[replica], ladder.cells[replica], ladder.scores[replica]
    letter_weight, word_weight = target.weights[rung, LETTERS], target.weights[rung, WORDS]
    foreseen = _FORESEEN * word_weight
    if ladder.n_steps[0] == 0 and word_weight > 0:
        scores[WORDS] = _word_score(target, lexicon, ladder, key)
    sees_posterior = word_weight > 0 or rung == 0
    if sees_posterior:
        _keep_if_best(target, ladder, key, scores)
    for _ in range(SWAPS_PER_STEP):
        swap = below(rng, len(target.swaps))
        a, b = target.swaps[swap, 0], target.swaps[swap, 1]
        if key[a] == key[b]:
            continue
        shift = np.int64(key[b]) - np.int64(key[a])
        letter_gain = _letter_gain(target, cells, a, b, shift)
        if not accepts((letter_weight + foreseen) * letter_gain, rng):
            continue
        key[a], key[b] = key[b], key[a]
        if word_weight > 0:
            word_score = _word_score(target, lexicon, ladder, key)
            if not accepts(word_weight * (word_score - scores[WORDS]) - foreseen * letter_gain, rng):
                key[a], key[b] = key[b], key[a]
                continue
            scores[WORDS] = word_score
        scores[LETTERS] += letter_gain
        _move_cells(target, cells, a, shift)
        _move_cells(target, cells, b, -shift)
        if sees_posterior:
            _keep_if_best(target, ladder, key, scores)
    if not sees_posterior and target.weights[rung - 1, WORDS] > 0:
        scores[WORDS] = _word_score(target, lexicon, ladder, key)  # for the exchange with the rung below


@kernel
def _exchange(weights: np.ndarray, ladder: Ladder, rng: Generator) -> None:
    """Even and odd pairs of rungs take turns, which carries a replica along the ladder without dithering."""
    replicas, scores = ladder.replicas, ladder.scores
    for rung in range(ladder.n_steps[0] % 2, len(replicas) - 1, 2):
        cold, hot = replicas[rung], replicas[rung + 1]
        log_ratio = 0.0
        for part in range(2):
            log_ratio += (weights[rung, part] - weights[rung + 1, part]) * (
                scores[hot, part] - scores[cold, part]
            )
        if accepts(log_ratio, rng):
            replicas[rung], replicas[rung + 1] = hot, cold


@inlined
def _letter_gain(target: Target, cells: np.ndarray, a: int, b: int, shift: np.int64) -> float:
    """The change in the letter score if slot a's code rises by `shift`, and b's falls by as much."""
    table, in_a, in_b = target.table, target.places[a], target.places[b]
    gain = 0.0
    for index in range(target.run_starts[a], target.run_starts[a + 1]):
        run = target.runs[index]
        moved = np.uint32(cells[run] + shift * (in_a[run] - in_b[run]))
        gain += target.repeats[run] * (np.float64(table[moved]) - table[cells[run]])
    for index in range(target.run_starts[b], target.run_starts[b + 1]):
        run = target.runs[index]
        # A run that also holds a has been counted. Leaving it unmoved is quicker than a branch.
        moved = np.uint32(cells[run] - shift * in_b[run] * (in_a[run] == 0))
        gain += target.repeats[run] * (np.float64(table[moved]) - table[cells[run]])
    return gain


@inlined
def _move_cells(target: Target, cells: np.ndarray, slot: int, shift: np.int64) -> None:
    for index in range(target.run_starts[slot], target.run_starts[slot + 1]):
        run = target.runs[index]
        cells[run] += shift * target.places[slot, run]


@kernel
def _word_score(target: Target, lexicon: Lexicon, ladder: Ladder, key: np.ndarray) -> float:
    for position in range(len(ladder.plain)):
        ladder.plain[position] = key[target.sequence[position]]
    if target.spaced:
        return score_spaced(lexicon, ladder.plain)
    return score_unspaced(lexicon, target.table, ladder.plain, ladder.division)


@inlined
def _log_posterior(target: Target, scores: np.ndarray) -> float:
    return target.weights[0, LETTERS] * scores[LETTERS] + target.weights[0, WORDS] * scores[WORDS]


@inlined
def _keep_if_best(target: Target, ladder: Ladder, key: np.ndarray, scores: np.ndarray) -> None:
    score = _log_posterior(target, scores)
    if score > ladder.best_score[0] + _ROUNDING:
        ladder.best_score[0] = score
        copy(key, ladder.best_key)
