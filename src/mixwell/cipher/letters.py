"""From counts of runs of letters to tables of log P(letter | those before it)."""

from typing import NamedTuple

import numpy as np

# The corpus is counted without punctuation, so these two log probabilities are set, not estimated.
LOG_SECOND_SPACE = -5.0
# Dearer than a random letter, or a lost chain would settle on reading every common symbol as a mark.
_LOG_MARK_AMONG_LETTERS = -7.0
# Witten and Bell's weight for the shorter context, raised because messages are not from the corpus.
_CAUTION = 4.0


class LetterModel(NamedTuple):
    table: np.ndarray  # (code,) * order
    typical: float  # the mean entry over the corpus
    shuffled: float  # what letter frequencies alone achieve


def smooth(counts: np.ndarray) -> np.ndarray:
    """Mix each context's frequencies with those of the next shorter one, which an unseen context inherits."""
    counts = counts.astype(np.float32)
    shorter = smooth(counts.sum(axis=0)) if counts.ndim > 1 else np.float32(1 / len(counts))
    weight = _CAUTION * np.maximum((counts > 0).sum(axis=-1, keepdims=True, dtype=np.float32), 1)
    return (counts + weight * shorter) / (counts.sum(axis=-1, keepdims=True) + weight)


def letter_model(counts: np.ndarray, spaced: bool) -> LetterModel:
    table = np.log(smooth(counts))
    space, mark = len(table) - 2, len(table) - 1
    if spaced:
        # A mark ends a word as a space does, at a price, and the space after it is free.
        for axis in range(table.ndim):
            codes_first = np.moveaxis(table, axis, 0)
            codes_first[mark] = codes_first[space]
        table[..., space:, space:] = [[LOG_SECOND_SPACE, 0], [0, 0]]
        table[..., mark] += _LOG_MARK_AMONG_LETTERS
    else:
        table[..., mark] = _LOG_MARK_AMONG_LETTERS
    singles = counts.reshape(-1, len(counts)).sum(axis=0)
    shares = singles[singles > 0] / singles.sum()
    return LetterModel(table, float((counts * table).sum() / singles.sum()), float(shares @ np.log(shares)))


def last_two(counts: np.ndarray) -> np.ndarray:
    """The counts of pairs that the counts of longer runs imply."""
    return counts.sum(axis=tuple(range(counts.ndim - 2)))
