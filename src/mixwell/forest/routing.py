"""Send a set of rows left or right by a rule, and add to or sum over sets of rows.

The sampler and prediction both work through these loops. Like rows lie together, so most words of a mask are
empty, and the sampler visits only the others.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import blocks, inlined, kernel, lanes
from mixwell.compiling.blocks import between
from mixwell.compiling.vectors import WORD, count_bits, lowest_bit
from mixwell.forest.table import MISSING_BIN, Table

Mask = NDArray[np.uint64]
Singles = NDArray[np.float32]

ONE = np.uint64(1)
# Words taken together: one word can say which of them hold rows, and their rows still sum well in float32.
CHUNK_WORDS = WORD

# An increment adds `value` to the rows of the mask in `slot`.
INCREMENT = np.dtype([("slot", np.uint32), ("value", np.float32)], align=True)


@inlined
def has_bit(words: Mask, position: int) -> bool:
    return (words[position >> 6] >> np.uint64(position & 63)) & ONE == ONE


@inlined
def flip_bit(words: Mask, position: int) -> None:
    words[position >> 6] ^= ONE << np.uint64(position & 63)


@inlined
def goes_left(table: Table, rule: Any, subset: Mask, row: int) -> bool:
    """`divide_rows` for one row."""
    value = table.bins[rule.column, row]
    if table.columns[rule.column].n_subset_words:
        return has_bit(subset, value)
    return rule.missing_left if value == MISSING_BIN else value <= rule.cut


@inlined
def occupied_words(rows: Mask, start: int) -> np.uint64:
    """A bit for each word that holds any of `rows`, in the chunk beginning at word `start`."""
    chunk, found = rows[start : start + CHUNK_WORDS], np.uint64(0)
    for word in range(len(chunk)):
        found |= np.uint64(chunk[word] != 0) << np.uint64(word)
    return found


@inlined
def next_word(words: np.uint64, start: int) -> tuple[Any, np.uint64]:
    """The first of those words, and the rest."""
    return np.uintp(start + lowest_bit(words)), words & (words - ONE)


@inlined
def divide_rows(table: Table, rule: Any, subset: Mask, rows: Mask, left: Mask, right: Mask) -> int:
    """Divide `rows`, and return how many go left.

    `rule` has the fields `column`, `cut` and `missing_left`; a categorical one has its left levels in `subset`.
    """
    column, bins = table.columns[rule.column], table.bins[rule.column]
    if column.n_subset_words == 0:
        _compare_bins(bins, 0 if rule.missing_left else 1, rule.cut, rows, left)
    elif column.n_subset_words == 1:
        _unite_levels(table.level_rows[column.first_level :], subset[0], left)
    else:
        _look_up_levels(bins, subset, rows, left)
    n_left = 0
    for word in range(len(rows)):
        kept = rows[word] & left[word]
        right[word] = rows[word] ^ kept
        left[word] = kept
        n_left += count_bits(kept)
    return n_left


@inlined
def _compare_bins(bins: NDArray[Any], lowest: int, highest: int, rows: Mask, inside: Mask) -> None:
    """Where `rows` has none, `inside` is left as it was."""
    for start in range(0, len(rows), CHUNK_WORDS):
        words = occupied_words(rows, start)
        while words:
            word, words = next_word(words, start)
            inside[word] = between(bins, word, lowest, highest)


@kernel
def _unite_levels(level_rows: Mask, levels: np.uint64, united: Mask) -> None:
    for word in range(len(united)):
        united[word] = 0
    while levels:
        rows = level_rows[lowest_bit(levels)]
        for word in range(len(united)):
            united[word] |= rows[word]
        levels &= levels - ONE


@kernel
def _look_up_levels(bins: NDArray[Any], subset: Mask, rows: Mask, inside: Mask) -> None:
    for word in range(len(rows)):
        found, remaining = np.uint64(0), rows[word]
        while remaining:
            bit = lowest_bit(remaining)
            found |= np.uint64(has_bit(subset, bins[word * WORD + bit])) << np.uint64(bit)
            remaining &= remaining - ONE
        inside[word] = found


@inlined
def sum_inside(block: Any, rows: Mask, word: int) -> Any:
    """A block's values at those of `rows`, summed down to lanes."""
    return blocks.fold(blocks.where(rows, word, block, blocks.filled(0.0)))


@inlined
def sum_rows(values: Singles, rows: Mask) -> float:
    total = 0.0
    for start in range(0, len(rows), CHUNK_WORDS):
        words, running = occupied_words(rows, start), lanes.zeros()
        while words:
            word, words = next_word(words, start)
            running = running + sum_inside(blocks.load(values, word), rows, word)
        total += lanes.total(running)
    return total


@inlined
def add_increments(values: Singles, constant: float, masks: Mask, increments: NDArray[Any]) -> None:
    for word in range(masks.shape[1]):
        change = blocks.filled(constant)
        for index in range(len(increments)):
            increment = increments[index]
            added = blocks.add(change, blocks.filled(increment.value))
            change = blocks.where(masks[increment.slot], word, added, change)
        blocks.store(values, word, blocks.add(blocks.load(values, word), change))
