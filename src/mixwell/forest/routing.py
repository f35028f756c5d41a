"""Send a set of rows left or right by a rule, and add to or sum over sets of rows.

The sampler and prediction both work through these loops.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import blocks, inlined, kernel
from mixwell.compiling.blocks import between
from mixwell.compiling.vectors import WORD, count_bits, lowest_bit
from mixwell.forest.table import MISSING_BIN, Table

Mask = NDArray[np.uint64]
Singles = NDArray[np.float32]

ONE = np.uint64(1)
# Rows taken together: few enough to stay in the first-level cache and to sum well in float32.
CHUNK_WORDS = 64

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
def is_absent(rows: Mask, start: int) -> bool:
    """Whether none of `rows` lies in the chunk beginning at word `start`."""
    if rows[start]:
        return False
    chunk, found = rows[start : start + CHUNK_WORDS], np.uint64(0)
    for word in range(len(chunk)):
        found |= chunk[word]
    return found == 0


@inlined
def divide_rows(
    table: Table, rule: Any, subset: Mask, rows: Mask, left: Mask, right: Mask, start: int = 0
) -> int:
    """Divide `rows`, and return how many go left. The masks may be parts that begin at word `start`.

    `rule` has the fields `column`, `cut` and `missing_left`; a categorical one has its left levels in `subset`.
    """
    column = table.columns[rule.column]
    bins = table.bins[rule.column][start * WORD :]
    if column.n_subset_words == 0:
        lowest, highest = 0 if rule.missing_left else 1, rule.cut
        for word in range(len(rows)):
            left[word] = between(bins, word, lowest, highest)
    elif column.n_subset_words == 1:
        _unite_levels(table.level_rows[column.first_level :], start, subset[0], left)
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
def divide_by_chunks(table: Table, rule: Any, subset: Mask, rows: Mask, left: Mask, right: Mask) -> int:
    """The same, without reading the bins where there is nothing to divide."""
    n_left = 0
    for start in range(0, len(rows), CHUNK_WORDS):
        stop = start + CHUNK_WORDS
        chunk, left_chunk, right_chunk = rows[start:stop], left[start:stop], right[start:stop]
        if is_absent(rows, start):
            for word in range(len(chunk)):
                left_chunk[word] = right_chunk[word] = 0
        else:
            n_left += divide_rows(table, rule, subset, chunk, left_chunk, right_chunk, start)
    return n_left


@kernel
def _unite_levels(level_rows: Mask, start: int, levels: np.uint64, united: Mask) -> None:
    for word in range(len(united)):
        united[word] = 0
    while levels:
        rows = level_rows[lowest_bit(levels)][start:]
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
def sum_chunk(values: Singles, rows: Mask, start: int) -> float:
    """The sum over those of `rows` that lie in the chunk beginning at word `start`."""
    if is_absent(rows, start):
        return 0.0
    running = blocks.filled(0.0)
    for word in range(start, min(start + CHUNK_WORDS, len(rows))):
        running = blocks.where(rows, word, blocks.add(running, blocks.load(values, word)), running)
    return blocks.total(running)


@inlined
def sum_rows(values: Singles, rows: Mask) -> float:
    total = 0.0
    for start in range(0, len(rows), CHUNK_WORDS):
        total += sum_chunk(values, rows, start)
    return total


@inlined
def add_chunk(
    values: Singles, factors: Singles, masks: Mask, increments: NDArray[Any], constant: float, start: int
) -> None:
    """Add a constant and the increments to one chunk of `values`, times each row's factor if there are any."""
    for word in range(start, min(start + CHUNK_WORDS, masks.shape[1])):
        change = blocks.filled(constant)
        for index in range(len(increments)):
            increment = increments[index]
            added = blocks.add(change, blocks.filled(increment.value))
            change = blocks.where(masks[increment.slot], word, added, change)
        if len(factors):
            change = blocks.multiply(change, blocks.load(factors, word))
        blocks.store(values, word, blocks.add(blocks.load(values, word), change))


@inlined
def scale_chunk(values: Singles, masks: Mask, increments: NDArray[Any], constant: float, start: int) -> None:
    """Multiply one chunk of `values` by a constant and the increments."""
    for word in range(start, min(start + CHUNK_WORDS, masks.shape[1])):
        block = blocks.multiply(blocks.load(values, word), blocks.filled(constant))
        for index in range(len(increments)):
            increment = increments[index]
            block = blocks.where(
                masks[increment.slot], word, blocks.multiply(block, blocks.filled(increment.value)), block
            )
        blocks.store(values, word, block)
