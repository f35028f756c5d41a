"""All that a language model keeps of its corpus: counts of runs of letters, of words and of word pairs."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .alphabet import encode, split_words

MIN_CORPUS_LETTERS = 2_000
MAX_WORD_LISTS = 255
_MOST_CELLS = 50**4


class Counts(NamedTuple):
    """Words are numbered from 1, in the vocabulary's order, which leaves 0 to mean an unknown word."""

    spaced: np.ndarray  # (code,) * order: runs of letters and spaces
    unspaced: np.ndarray  # the same once the spaces are taken out
    vocabulary: np.ndarray  # the codes of each word, and a space after it
    words: np.ndarray  # (word,): occurrences in the corpus
    lists: np.ndarray  # (word,): the first word list that holds it, from 1, or 0 for none
    pairs: np.ndarray  # (3, pair): a word, the word after it, and how often


def count_corpus(text: str, alphabet: str, word_lists: Sequence[str]) -> Counts:
    tokens = split_words(text, alphabet)
    radix, space = len(alphabet) + 2, len(alphabet)
    codes = encode(" ".join(tokens).replace("'", ""), alphabet)
    letters = codes[codes != space]
    if len(letters) < MIN_CORPUS_LETTERS:
        raise ValueError(
            f"the corpus has {len(letters):,} letters, and needs {MIN_CORPUS_LETTERS:,} at the very least. "
            "A whole book works well."
        )
    if len(word_lists) > MAX_WORD_LISTS:
        raise ValueError(f"give at most {MAX_WORD_LISTS} word lists, not {len(word_lists):,}.")

    occurrences = Counter(tokens)
    # Ciphers often drop apostrophes, so "dont" is a word too.
    occurrences.update(a + b[1:] for a, b in pairwise(tokens) if b[0] == "'")
    first_list: dict[str, int] = {}
    for number, word_list in enumerate(word_lists, 1):
        first_list = dict.fromkeys(split_words(word_list, alphabet), number) | first_list
    vocabulary = sorted(occurrences.keys() | first_list.keys())
    numbers = {word: number for number, word in enumerate(vocabulary, 1)}
    numbered = np.array([numbers[token] for token in tokens])
    base = len(vocabulary) + 1
    pairs, pair_counts = np.unique(numbered[:-1] * base + numbered[1:], return_counts=True)

    order = 4 if radix**4 <= _MOST_CELLS else 3
    return Counts(
        spaced=count_runs(codes, radix, order),
        unspaced=count_runs(letters, radix, order),
        vocabulary=encode(" ".join(vocabulary) + " ", alphabet),
        words=np.array([0, *(occurrences[word] for word in vocabulary)], np.uint32),
        lists=np.array([0, *(first_list.get(word, 0) for word in vocabulary)], np.uint8),
        pairs=np.array([*np.divmod(pairs, base), pair_counts], np.uint32),
    )


def run_cells(codes: np.ndarray, radix: int, order: int) -> np.ndarray:
    """Each run of `order` codes, as its position in a flattened table."""
    n_runs = max(len(codes) - order + 1, 0)
    cells = np.zeros(n_runs, np.int64)
    for offset in range(order):
        cells = cells * radix + codes[offset : offset + n_runs]
    return cells


def count_runs(codes: np.ndarray, radix: int, order: int) -> np.ndarray:
    counts = np.bincount(run_cells(codes, radix, order), minlength=radix**order)
    return counts.astype(np.uint32).reshape((radix,) * order)


def are_consistent(counts: Counts, n_letters: int) -> bool:
    """Whether counts read from a file can be trusted to keep the compiled code within bounds."""
    spaced, unspaced, vocabulary, words, lists, pairs = counts
    return bool(
        [array.dtype for array in counts] == ["u4", "u4", "u1", "u4", "u1", "u4"]
        and spaced.shape == unspaced.shape
        and spaced.shape in [(n_letters + 2,) * order for order in (3, 4)]
        and vocabulary.ndim == 1
        and words.shape == lists.shape == (np.count_nonzero(vocabulary == n_letters) + 1,)
        and pairs.ndim == 2
        and len(pairs) == 3
        and all(array.any() for array in (spaced, unspaced, vocabulary, words, pairs))
        and vocabulary.max() <= n_letters + 1
        and pairs.min() >= 1
        and pairs[:2].max() < len(words)
    )
