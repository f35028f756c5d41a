"""Put like rows together. A leaf then has no rows in most chunks, and the kernels skip those.

The posterior does not depend on the order of the rows. Without this, a sweep's cost for each row would grow with
the trees, which grow with the table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.vectors import WORD
from mixwell.forest.routing import CHUNK_WORDS
from mixwell.forest.table import Table

_FEWEST_CHUNKS = 4
_CELLS_PER_CHUNK = 4
_MOST_HALVINGS = 16  # NumPy sorts keys this short in linear time.
_MOST_JUDGED_ROWS = 50_000


def row_order(table: Table, target: NDArray[Any]) -> NDArray[np.int32] | None:
    """The rows in the order in which to sample them, or None if the table is too small to gain."""
    n_chunks = table.n_rows // (CHUNK_WORDS * WORD)
    if n_chunks < _FEWEST_CHUNKS:
        return None
    n_halvings = min((_CELLS_PER_CHUNK * n_chunks).bit_length(), _MOST_HALVINGS)
    return np.argsort(_cells(table, target, n_halvings), kind="stable").astype(np.int32)


def _cells(table: Table, target: NDArray[Any], n_halvings: int) -> NDArray[np.uint16]:
    """Each row's cell in a grid, which is finest along the columns that the trees are likeliest to cut."""
    judged = slice(0, table.n_rows, 1 + table.n_rows // _MOST_JUDGED_ROWS)
    centred = target[judged] - target[judged].mean(dtype=np.float64)
    layouts = list(zip(table.bins[:, judged], table.columns, strict=True))
    needs = np.array([_explained(*_by_bin(*layout, centred), centred.var()) ** 0.25 for layout in layouts])
    n_done, cells = np.zeros(len(needs), int), np.zeros(table.n_rows, np.uint16)
    for _ in range(n_halvings):
        column = int(np.argmax(needs / 2.0**n_done * (2**n_done < table.columns["n_bins"])))
        n_done[column] += 1
        places = _places(*_by_bin(*layouts[column], centred), table.columns["n_subset_words"][column] > 0)
        halves = (places * 2 ** n_done[column]).astype(np.uint16) & 1
        cells = 2 * cells + halves[table.bins[column, : table.n_rows]]
    return cells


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
