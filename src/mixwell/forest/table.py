"""The binned rows, laid out for the kernels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import WORD

BIN = np.uint16
MISSING_BIN = 0
SPAN_ROWS = 2**16  # The index names a row by its place in a span of this many, which halves its size.

COLUMN = np.dtype(
    [
        ("n_bins", np.int32),  # not counting the bin for missing values
        ("first_level", np.int32),  # where its masks start in `Table.level_rows`
        ("n_subset_words", np.int32),  # words in a set of its levels; 0 for an ordered column
        ("has_missing", np.bool_),  # in training
    ],
    align=True,
)


class Table(NamedTuple):
    bins: NDArray[BIN]  # (column, row), padded to whole words
    columns: NDArray[Any]  # (column,) of COLUMN
    level_rows: NDArray[np.uint64]  # (level, word): the rows of each bin, for columns of under 64 levels
    n_rows: int
    rows_by_bin: NDArray[np.uint16]  # (column, row): the rows in order of their bin; for sampling only
    run_starts: NDArray[np.uint32]  # (column, bin * n_spans + span): where those rows begin in that order


def padded(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """An aligned copy whose last axis is filled up to whole words with zeros."""
    n_rows = values.shape[-1]
    copy = aligned_zeros((*values.shape[:-1], n_rows + -n_rows % WORD), dtype)
    copy[..., :n_rows] = values
    return copy


def as_mask(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack the last axis into words."""
    return np.packbits(padded(flags, np.bool_), axis=-1, bitorder="little").view(np.uint64)


def as_flags(mask: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """The reverse of `as_mask`, padding included."""
    return np.unpackbits(mask.view(np.uint8), bitorder="little").view(np.bool_)


def describe_columns(n_bins: Any, is_categorical: Any, has_missing: Any) -> NDArray[Any]:
    """The COLUMN records, from one entry per column in each argument."""
    columns = np.zeros(len(n_bins), COLUMN)
    columns["n_bins"] = n_bins
    columns["has_missing"] = has_missing
    columns["n_subset_words"] = np.where(is_categorical, columns["n_bins"] // WORD + 1, 0)
    n_masks = np.where(columns["n_subset_words"] == 1, columns["n_bins"] + 1, 0)
    columns["first_level"] = np.cumsum(n_masks) - n_masks
    return columns


def make_table(bins: NDArray[BIN], columns: NDArray[Any]) -> Table:
    """Lay out `bins`, of shape (column, row)."""
    n_rows, has_masks = bins.shape[1], columns["n_subset_words"] == 1
    level_rows = np.zeros(((columns["n_bins"][has_masks] + 1).sum(), -(-n_rows // WORD)), np.uint64)
    no_index = np.zeros((0, 0), np.uint16), np.zeros((0, 0), np.uint32)
    table = Table(padded(bins, BIN), columns, level_rows, n_rows, *no_index)
    for column in np.flatnonzero(has_masks).tolist():
        set_bins(table, column, bins[column])
    return table


def set_bins(table: Table, column: int, bins: NDArray[BIN]) -> None:
    """Of a table that has no index."""
    layout, table.bins[column, : table.n_rows] = table.columns[column], bins
    if layout["n_subset_words"] == 1:
        levels = np.arange(layout["n_bins"] + 1, dtype=BIN)[:, None]
        table.level_rows[layout["first_level"] :][: len(levels)] = as_mask(bins == levels)


def rearrange(table: Table, order: NDArray[Any]) -> None:
    """Put the rows in this order, in place. The table must have no index."""
    for column, bins in enumerate(table.bins):
        set_bins(table, column, bins[order])


def indexed(table: Table) -> Table:
    """The table with its rows listed by bin, so that a shift can find the few that it moves."""
    bins, is_ordered = table.bins[:, : table.n_rows], table.columns["n_subset_words"] == 0
    n_bins, n_spans = (
        int(table.columns["n_bins"].max(where=is_ordered, initial=0)) + 1,
        -(-table.n_rows // SPAN_ROWS),
    )
    rows_by_bin = np.empty(bins.shape, np.uint16)
    run_starts = np.zeros((len(bins), n_bins * n_spans + 1), np.uint32)
    for column in np.flatnonzero(is_ordered):
        spans = np.split(bins[column], range(SPAN_ROWS, table.n_rows, SPAN_ROWS))
        sizes = np.array([np.bincount(span, minlength=n_bins) for span in spans])
        run_starts[column, 1:] = sizes.T.cumsum()
        # Span by span, since sorting a whole column would take 16 bytes a row.
        for number, span in enumerate(spans):
            offsets = run_starts[column, number:-1:n_spans] - (sizes[number].cumsum() - sizes[number])
            places = offsets.repeat(sizes[number]) + np.arange(len(span))
            rows_by_bin[column, places] = np.argsort(span, kind="stable")
    return table._replace(rows_by_bin=rows_by_bin, run_starts=run_starts)
