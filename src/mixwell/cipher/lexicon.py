"""Word and word-pair probabilities, in hash tables that compiled code can search."""

from typing import NamedTuple

import numpy as np

from mixwell.compiling import entry_point, inlined

from .counts import Counts, count_runs
from .letters import smooth

UNKNOWN_WORD = 0
# Shares of a message's words. Without word lists, their share goes to the unknown words.
_LISTED_SHARE, _UNKNOWN_SHARE = 0.10, 0.02
# Each pair's count loses the discount, and what is left is trusted only in part: a message has other habits.
_PAIR_DISCOUNT, _PAIR_TRUST = 0.85, 0.8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_TOP_HALF = np.uint64(32)
EMPTY = np.uint64(0)


class Lexicon(NamedTuple):
    """Both hash tables hold 64-bit fingerprints, under linear probing, and are at most half full."""

    prefixes: np.ndarray  # (slot,): every word and every beginning of one
    words: np.ndarray  # (slot,): the word that the prefix spells, or UNKNOWN_WORD
    log_word: np.ndarray  # (word,): log P(word); for UNKNOWN_WORD, that of all unknown words together
    log_new_pair: np.ndarray  # (word,): log of the weight on P(next word) alone, after this word
    pairs: np.ndarray  # (slot,)
    log_pair: np.ndarray  # (slot,): log P(second word | first)
    spelling: np.ndarray  # the flattened letter table of the vocabulary, for unknown words
    space: int  # its code


@inlined
def extend(fingerprint: np.uint64, code: int) -> np.uint64:
    """The fingerprint of a prefix with one more code. That of no codes is EMPTY."""
    return (fingerprint + np.uint64(code + 1)) * _MULTIPLIER


@inlined
def find(table: np.ndarray, fingerprint: np.uint64) -> np.uint64:
    """The slot that holds a fingerprint, or else the empty slot where it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = (fingerprint >> _TOP_HALF) & mask
    while table[slot] != fingerprint and table[slot] != EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def log_next_word(lexicon: Lexicon, previous: int, word: int) -> float:
    if previous != UNKNOWN_WORD and word != UNKNOWN_WORD:
        slot = find(lexicon.pairs, _pair_fingerprint(previous, word))
        if lexicon.pairs[slot] != EMPTY:
            return lexicon.log_pair[slot]
    return lexicon.log_new_pair[previous] + lexicon.log_word[word]


def build_lexicon(counts: Counts) -> Lexicon:
    radix, order = len(counts.spaced), counts.spaced.ndim
    space = radix - 2
    word = _word_probabilities(counts)
    first, second, n_pairs = counts.pairs
    kept = _PAIR_TRUST * (n_pairs - _PAIR_DISCOUNT) / np.bincount(first, n_pairs)[first]
    new_pair = 1 - np.bincount(first, kept, minlength=len(word))
    log_pair = np.log(kept + new_pair[first] * word[second])

    prefix_slots, pair_slots = (1 << (2 * n).bit_length() for n in (_n_prefixes(counts), len(first)))
    lexicon = Lexicon(
        prefixes=np.zeros(prefix_slots, np.uint64),
        words=np.zeros(prefix_slots, np.int32),
        log_word=np.log(word).astype(np.float32),
        log_new_pair=np.log(new_pair).astype(np.float32),
        pairs=np.zeros(pair_slots, np.uint64),
        log_pair=np.zeros(pair_slots, np.float32),
        spelling=np.log(smooth(count_runs(np.minimum(counts.vocabulary, space), radix, order))).ravel(),
        space=space,
    )
    _fill(lexicon, counts.vocabulary, first, second, log_pair)
    return lexicon


def _word_probabilities(counts: Counts) -> np.ndarray:
    """The lists divide their share equally, so a short list of common words gives each of them more."""
    probabilities = (1 - _LISTED_SHARE - _UNKNOWN_SHARE) * counts.words / counts.words.sum()
    listed = (counts.lists > 0) / np.bincount(counts.lists)[counts.lists]
    if listed.any():
        probabilities += _LISTED_SHARE * listed / listed.sum()
    probabilities[UNKNOWN_WORD] = 1 - probabilities[1:].sum()
    return np.maximum(probabilities, 1e-30)


def _n_prefixes(counts: Counts) -> int:
    return int(_count_prefixes(counts.vocabulary, len(counts.spaced) - 2))


@entry_point
def _count_prefixes(vocabulary: np.ndarray, space: int) -> int:
    """Those that a word does not share with the one before: exact if sorted, and otherwise too many."""
    total, start, previous_start, shared = 0, 0, 0, False
    for position in range(len(vocabulary)):
        if vocabulary[position] == space:
            start, previous_start, shared = position + 1, start, True
        else:
            shared = shared and vocabulary[position] == vocabulary[position - start + previous_start]
            total += not shared
    return total


@inlined
def _pair_fingerprint(first: int, second: int) -> np.uint64:
    return extend(extend(EMPTY, first), second)


@entry_point
def _fill(
    lexicon: Lexicon, vocabulary: np.ndarray, first: np.ndarray, second: np.ndarray, log_pair: np.ndarray
) -> None:
    word, fingerprint, slot = 1, EMPTY, np.uint64(0)
    for code in vocabulary:
        if code == lexicon.space:
            lexicon.words[slot] = word
            word, fingerprint = word + 1, EMPTY
        else:
            fingerprint = extend(fingerprint, code)
            slot = find(lexicon.prefixes, fingerprint)
            lexicon.prefixes[slot] = fingerprint
    for pair in range(len(log_pair)):
        fingerprint = _pair_fingerprint(first[pair], second[pair])
        slot = find(lexicon.pairs, fingerprint)
        lexicon.pairs[slot], lexicon.log_pair[slot] = fingerprint, log_pair[pair]
