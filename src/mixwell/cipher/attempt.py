"""Solve a ciphertext under one reading of its spaces."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .model import LanguageModel
from .reading import Reading
from .result import Decipherment
from .search import Search, default_steps, search, tempered_weights
from .target import build_target
from .words import empty_division, score_spaced, score_unspaced, word_starts

# A long text is judged on its opening, and on the surroundings of each symbol's first occurrences.
_OPENING, _OCCURRENCES, _SURROUNDINGS = 1_500, 20, 15


class Settings(NamedTuple):
    model: LanguageModel
    known: Mapping[str, str]
    method: str
    max_steps: int | None
    n_draws: int
    watch: Callable[[int, str], None] | None


class Attempt(NamedTuple):
    reading: Reading
    found: Search
    fit: float
    evidence: float  # comparable between readings: the log probability of the whole text, roughly


def attempt(reading: Reading, settings: Settings, generators: list[Generator]) -> Attempt:
    sequence = excerpt(reading.sequence)
    key, free = first_key(reading, settings.known)
    spaced, plain_bigrams = reading.spaces != "none", settings.method == "bigram"
    table = settings.model.letters(spaced, pairs_only=plain_bigrams).table
    weights = np.array([[1.0, 0.0]]) if plain_bigrams else tempered_weights(len(sequence))
    target = build_target(sequence, free, spaced, table, weights, uniform_swaps=plain_bigrams)

    def show(n_swaps: int, key: np.ndarray) -> None:
        if settings.watch is not None:
            settings.watch(n_swaps, "".join(reading.render(key)))

    max_steps = settings.max_steps or default_steps(len(sequence))
    lexicon, watch = settings.model.lexicon, show if settings.watch else None
    found = search(target, lexicon, key, free, generators, max_steps, settings.n_draws, watch)
    whole_text = found.score / weights[0].sum() * len(reading.sequence) / len(sequence)
    fit = _fit(found.key[sequence], settings.model, spaced)
    return Attempt(reading, found, fit, whole_text + reading.log_ignored)


def excerpt(sequence: np.ndarray) -> np.ndarray:
    if len(sequence) <= _OPENING:
        return sequence
    chosen = np.arange(len(sequence)) < _OPENING
    for slot in np.flatnonzero(np.bincount(sequence)):
        for position in np.flatnonzero(sequence == slot)[:_OCCURRENCES]:
            chosen[max(position - _SURROUNDINGS, 0) : position + _SURROUNDINGS] = True
    return sequence[chosen]


def first_key(reading: Reading, known: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """A key that respects what is known, and which of its slots are free."""
    code_of = {reading.meaning(code): code for code in reading.codes}
    spare = list(reading.codes)
    for meaning in known.values():
        spare.remove(code_of[meaning])
    key = [code_of[known[symbol]] if symbol in known else spare.pop() for symbol in reading.symbols]
    free = [symbol not in known for symbol in reading.symbols]
    free += [False] * len(reading.given) + [True] * len(spare)
    return np.array(key + reading.given + spare), np.array(free)


def describe(outcome: Attempt, model: LanguageModel) -> Decipherment:
    reading, found = outcome.reading, outcome.found
    probabilities = {}
    for slot, symbol in enumerate(reading.symbols):
        counts = np.bincount(found.keys[..., slot].ravel())
        likeliest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        probabilities[symbol] = {reading.meaning(c): float(counts[c] / found.scores.size) for c in likeliest}
    pieces = reading.render(found.key)
    plaintext = "".join(pieces)
    return Decipherment(
        plaintext=plaintext,
        key=dict(zip(reading.symbols, map(reading.meaning, found.key), strict=False)),
        probabilities=probabilities,
        with_spaces=_divided(pieces, outcome, model) if reading.spaces == "none" else plaintext,
        symbols=reading.text.kind,
        spaces=reading.spaces,
        fit=outcome.fit,
        n_chains=len(found.scores),
        n_agreeing=found.n_agreeing,
        n_swaps=found.n_swaps,
        log_posteriors=found.scores,
    )


def _divided(pieces: list[str], outcome: Attempt, model: LanguageModel) -> str:
    """Replace the ciphertext's white space with the spaces that the word model expects."""
    reading = outcome.reading
    plain = outcome.found.key[reading.sequence]
    pieces = ["" if piece.isspace() else piece for piece in pieces]
    for start in word_starts(model.lexicon, model.letters(False).table.ravel(), plain):
        if plain[start] < len(model.alphabet):
            pieces[reading.origins[start]] = " " + pieces[reading.origins[start]]
    return "".join(pieces)


def _fit(plain: np.ndarray, model: LanguageModel, spaced: bool) -> float:
    """Words judge this better than letters: a key can be bent to give plausible letters from any short text."""
    table, typical, shuffled = model.letters(spaced)
    if spaced:
        score = score_spaced(model.lexicon, plain)
    else:
        score = score_unspaced(model.lexicon, table.ravel(), plain, empty_division(len(plain)))
    return float((score / len(plain) - shuffled) / max(typical - shuffled, 1e-6))
