"""The log probability of a trial plaintext as a sequence of words."""

from typing import NamedTuple

import numpy as np

from mixwell.compiling import entry_point, inlined, kernel

from .letters import LOG_SECOND_SPACE
from .lexicon import EMPTY, UNKNOWN_WORD, Lexicon, extend, find, log_next_word

_LOG_MARK = -2.5
_LOG_CUT_WORD = -3.0  # that a text starts, or stops, in the middle of a word
# Without spaces, an unknown word pays the letter model for its letters, and these for its ends and its length.
_LOG_UNKNOWN_ENDS, _LOG_UNKNOWN_LETTER = -2.0, -0.5


class Division(NamedTuple):
    """The best way found to divide the first n letters into words, for each n."""

    score: np.ndarray
    last_word: np.ndarray
    last_start: np.ndarray


def empty_division(n_letters: int) -> Division:
    return Division(np.zeros(n_letters + 1), *np.zeros((2, n_letters + 1), np.int32))


@entry_point
def score_spaced(lexicon: Lexicon, plain: np.ndarray) -> float:
    """Each word given the one before it. A word outside the vocabulary also pays for its spelling."""
    space, mark, n = lexicon.space, lexicon.space + 1, len(plain)
    total, previous, start, fingerprint = 0.0, UNKNOWN_WORD, 0, EMPTY
    for end in range(n + 1):
        code = plain[end] if end < n else space
        if code < space:
            fingerprint = extend(fingerprint, code)
            continue
        if end > start:
            word = lexicon.words[find(lexicon.prefixes, fingerprint)]
            score = log_next_word(lexicon, previous, word)
            if word == UNKNOWN_WORD:
                score += _spelling(lexicon, plain[start:end], False, False)
            if start == 0 or end == n:
                score = max(score, _LOG_CUT_WORD + _spelling(lexicon, plain[start:end], start == 0, end == n))
            total, previous = total + score, word
        elif 0 < end < n and code == space and plain[end - 1] == space:
            total += LOG_SECOND_SPACE
        if code == mark:
            total += _LOG_MARK
        # A mark straight after a word is an apostrophe, with which the next word begins.
        fingerprint = extend(EMPTY, mark) if code == mark and end > start else EMPTY
        start = end + 1
    return total


@entry_point
def score_unspaced(lexicon: Lexicon, table: np.ndarray, plain: np.ndarray, division: Division) -> float:
    """Divide the text into words by dynamic programming, keeping one division for each of its beginnings."""
    radix, n = lexicon.space + 2, len(plain)
    for end in range(1, n + 1):
        division.score[end] = -np.inf
    cell, unknown_score, unknown_start = len(table) - 1, _LOG_CUT_WORD, 0
    for start in range(n):
        so_far, previous = division.score[start], division.last_word[start]
        opening = so_far + log_next_word(lexicon, previous, UNKNOWN_WORD) + _LOG_UNKNOWN_ENDS
        if opening > unknown_score:
            unknown_score, unknown_start = opening, start
        cell = _next_cell(cell, plain[start], radix, len(table))
        unknown_score += table[cell] + _LOG_UNKNOWN_LETTER
        _offer(division, unknown_start, start + 1, UNKNOWN_WORD, unknown_score)
        if plain[start] >= lexicon.space:
            _offer(division, start, start + 1, UNKNOWN_WORD, so_far + _LOG_MARK)
            continue
        fingerprint = EMPTY
        for last in range(start, n):
            fingerprint = extend(fingerprint, plain[last])
            slot = find(lexicon.prefixes, fingerprint)
            if lexicon.prefixes[slot] == EMPTY:
                break
            word = lexicon.words[slot]
            if word != UNKNOWN_WORD:
                _offer(division, start, last + 1, word, so_far + log_next_word(lexicon, previous, word))
    return division.score[n]


def word_starts(lexicon: Lexicon, table: np.ndarray, plain: np.ndarray) -> list[int]:
    """Where words begin in a text without spaces, the first apart."""
    division = empty_division(len(plain))
    score_unspaced(lexicon, table, plain, division)
    starts, position = [], len(plain)
    while position := int(division.last_start[position]):
        starts.append(position)
    return starts[::-1]


@inlined
def _offer(division: Division, start: int, end: int, word: int, score: float) -> None:
    if score > division.score[end]:
        division.score[end], division.last_word[end], division.last_start[end] = score, word, start


@inlined
def _next_cell(cell: int, code: int, radix: int, n_cells: int) -> int:
    """Drop a run's oldest code, and append another. Unsigned 32-bit division is the quickest kind."""
    return np.int64(np.uint32(cell * radix + code) % np.uint32(n_cells))  # type: ignore[return-value]


@kernel
def _spelling(lexicon: Lexicon, word: np.ndarray, cut_start: bool, cut_end: bool) -> float:
    radix, n_cells = lexicon.space + 2, len(lexicon.spelling)
    # The last cell is a run of marks, which the vocabulary's counts never hold, and so is no context at all.
    cell = n_cells - 1 if cut_start else n_cells - 2
    total = 0.0
    for code in word:
        cell = _next_cell(cell, code, radix, n_cells)
        total += lexicon.spelling[cell]
    return total if cut_end else total + lexicon.spelling[_next_cell(cell, lexicon.space, radix, n_cells)]
