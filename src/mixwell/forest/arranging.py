"""Put like rows together. A leaf then has no rows in most chunks, and the kernels skip those.

The posterior does not depend on the order of the rows. Without this, a sweep's cost for each row would grow with
the trees, which grow with the table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.vectors import WORD
from mixwell.forest.problem import Problem
from mixwell.forest.routing import CHUNK_WORDS
from mixwell.forest.table import Table, indexed, make_table, padded

_FEWEST_CHUNKS = 4
_CELLS_PER_CHUNK = 4
_MOST_HALVINGS = 16  # NumPy sorts keys this short in linear time.
_MOST_JUDGED_ROWS = 50_000


def arranged(problem: Problem) -> Problem:
    """The same problem, with its table ready for sampling."""
    table, outcome = problem.table, problem.outcome
    n_chunks = table.n_rows // (CHUNK_WORDS * WORD)
    if n_chunks < _FEWEST_CHUNKS:
        return problem._replace(table=indexed(table))
    groups = outcome.tallies.argmax(axis=0)[: table.n_rows] if len(outcome.tallies) else outcome.groups
    target = outcome.y + groups if len(groups) else outcome.y
    n_halvings = min((_CELLS_PER_CHUNK * n_chunks).bit_length(), _MOST_HALVINGS)
    order = np.argsort(_cells(table, target, n_halvings), kind="stable")
    fields = {name: getattr(outcome, name) for name in ("y", "repeats", "by_row", "groups")}
    fields = {name: values[order] for name, values in fields.items() if len(values)}
    if len(outcome.tallies):
        fields["tallies"] = padded(outcome.tallies[:, order], np.float32)
    table = make_table(np.take(table.bins, order, axis=1), table.columns)
    return problem._replace(table=indexed(table), outcome=outcome._replace(**fields))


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
    """A column's sum of squares, beyond what chance would give it."""
    return max(float(np.sum(counts * means**2) - np.count_nonzero(counts) * variance), 0.0)


def _places(counts: Floats, means: Floats, is_categorical: bool) -> Floats:
    """The share of rows that come before the middle of each bin. Levels come in order of their means."""
    order = np.argsort(means, kind="stable") if is_categorical else np.arange(len(counts))
    return (counts[order].cumsum() - counts[order] / 2)[np.argsort(order)] / counts.sum()
