"""Put like rows together. A leaf then has no rows in most words of its mask, and the kernels skip those.

The posterior does not depend on the order of the rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.vectors import WORD
from mixwell.forest.table import Table

_N_HALVINGS = 16  # NumPy sorts keys this short in linear time.
_MOST_JUDGED_ROWS = 50_000


def row_order(table: Table, target: NDArray[Any]) -> NDArray[np.int32] | None:
    """The rows in the order in which to sample them, or None if the table is too small to gain.

    It winds through a grid as a Gray code does, so that cells which share a word are neighbours.
    """
    if table.n_rows <= 4 * WORD:
        return None
    cells = np.zeros(table.n_rows, np.uint16)
    for bins, slabs in _halvings(table, target, _N_HALVINGS, power=0.1, least=1e-4):
        cells = 2 * cells + ((slabs ^ slabs >> 1)[bins] ^ cells) % 2
    return np.argsort(cells, kind="stable").astype(np.int32)


def format_1_order(table: Table, target: NDArray[Any]) -> NDArray[np.int32] | None:
    """The order of the rows in a checkpoint of format 1."""
    if (n_chunks := table.n_rows // 4096) < 4:
        return None
    cells, n_halvings = np.zeros(table.n_rows, np.uint16), min((4 * n_chunks).bit_length(), _N_HALVINGS)
    for bins, slabs in _halvings(table, target, n_halvings, power=0.25, least=0.0):
        cells = 2 * cells + slabs[bins] % 2
    return np.argsort(cells, kind="stable").astype(np.int32)


def _halvings(
    table: Table, target: NDArray[Any], n_halvings: int, power: float, least: float
) -> Iterator[tuple[NDArray[Any], NDArray[np.uint16]]]:
    """A column's bins by row, and each bin's slab, as the grid grows finer where the trees are likeliest to cut."""
    judged = slice(0, table.n_rows, 1 + table.n_rows // _MOST_JUDGED_ROWS)
    centred = target[judged] - target[judged].mean(dtype=np.float64)
    layouts = list(zip(table.bins[:, judged], table.columns, strict=True))
    explained = np.array([_explained(*_by_bin(*layout, centred), centred.var()) for layout in layouts])
    needs, n_done = (explained + least * (explained.max() or 1)) ** power, np.zeros(len(layouts), int)
    for _ in range(n_halvings):
        column = int(np.argmax(needs / 2.0**n_done * (2**n_done < table.columns["n_bins"])))
        n_done[column] += 1
        places = _places(*_by_bin(*layouts[column], centred), table.columns["n_subset_words"][column] > 0)
        yield table.bins[column, : table.n_rows], (places * 2 ** n_done[column]).astype(np.uint16)


def _by_bin(bins: NDArray[Any], column: Any, centred: Floats) -> tuple[Floats, Floats]:
    """The number of rows in each bin, and their mean."""
    counts, sums = (np.bincount(bins, weights, column["n_bins"] + 1) for weights in (None, centred))
    return counts.astype(np.float64), sums / np.maximum(counts, 1)


def _explained(counts: Floats, means: Floats, variance: float) -> float:
    """A column's sum of squares, beyond what noise would give it."""
    return max(float(np.sum(counts * means**2) - np.count_nonzero(counts) * variance), 0.0)


def _places(counts: Floats, means: Floats, is_categorical: bool) -> Floats:
    """The share of rows that come before the middle of each bin. Levels come in order of their means."""
    order = np.argsort(means, kind="stable") if is_categorical else np.arange(len(counts))
    return (counts[order].cumsum() - counts[order] / 2)[np.argsort(order)] / counts.sum()
