"""How a soft split shares a row between its sides.

Along an ordered column, a row has a position from 0 to 1, and its share of the left side falls smoothly from 1 to 0
over a ramp that is centred on the cut. Levels and missing values go wholly to one side.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import blocks, inlined, kernel, summing
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import WORD
from mixwell.forest.binning import Binning
from mixwell.forest.routing import Mask, Singles, divide_rows
from mixwell.forest.table import Table

WIDTHS = (0.04, 0.12, 0.3, 0.7, 1.5)
MOST_DEPTH = 4
MOST_LEAVES = 2**MOST_DEPTH
_N_KNOTS = 7
_MOST_CELLS = 2**18  # looked up at once
# Finding these takes far longer than predicting one wide row.
_LAYOUTS: WeakKeyDictionary[Binning, Any] = WeakKeyDictionary()


class Ramps(NamedTuple):
    table: Table
    positions: Singles  # (column, row); NaN if missing
    cut_positions: Singles  # (column, cut)

    @classmethod
    def of(cls, table: Table, binning: Binning) -> Ramps:
        if binning not in _LAYOUTS:
            _LAYOUTS[binning] = _layout(binning)
        ordered, middles, cut_positions = _LAYOUTS[binning]
        positions = aligned_zeros(table.bins.shape, np.float32)
        for some in np.array_split(ordered, 1 + positions.size // _MOST_CELLS):
            positions[some] = middles[some[:, None], table.bins[some]]
        return cls(table, positions, cut_positions)

    @classmethod
    def none(cls, table: Table) -> Ramps:
        """For hard trees."""
        return cls(table, *np.zeros((2, 0, 0), np.float32))


def _layout(binning: Binning) -> tuple[NDArray[np.intp], Singles, Singles]:
    """The ordered columns, and for every column the positions of its bins and of its cuts."""
    layouts = binning.columns
    ordered = np.flatnonzero((layouts["n_subset_words"] == 0) & (layouts["n_bins"] > 1))
    middles, cut_positions = np.zeros(
        (2, len(layouts), layouts["n_bins"][ordered].max(initial=1) + 1), np.float32
    )
    for column in ordered:
        edges = edge_positions(binning.cuts[column])
        middles[column, : len(edges)] = np.r_[np.nan, (edges[1:] + edges[:-1]) / 2]
        cut_positions[column, : len(edges)] = edges
    return ordered, middles, cut_positions


def edge_positions(cuts: Floats) -> Floats:
    """Of the bins' edges, from 0 to 1. They are linear in the value between a few cuts that are evenly spaced in rank.

    So a column that is even stays straight, and a skewed one is drawn in.
    """
    ranks = np.arange(1, len(cuts) + 1) / (len(cuts) + 1)
    knots = np.unique(np.linspace(0, len(cuts) - 1, _N_KNOTS).round().astype(int))
    with np.errstate(all="ignore"):
        values = (cuts / 2 - cuts[0] / 2) / (cuts[-1] / 2 - cuts[0] / 2)
        blend = np.interp(values, values[knots], ranks[knots]) + ranks[0] + values * (ranks[-1] - ranks[0])
    return np.r_[0, np.where(np.isfinite(blend), blend / 2, ranks), 1]


def new_shares(n_padded: int, n_nodes: int = MOST_LEAVES) -> tuple[Singles, Mask]:
    """Room for each row's share in some nodes of a tree, and the masks that `share_out` needs."""
    return aligned_zeros((n_nodes, n_padded), np.float32), np.full((3, n_padded // WORD), ~np.uint64(0))


@summing
def mean_share(shares: Singles) -> np.floating:
    total = np.float32(0)
    for row in range(len(shares)):
        total += shares[row]
    return total / len(shares)


@inlined
def fill_root(shares: Singles) -> None:
    for row in range(len(shares)):
        shares[row] = 1


@inlined
def share_out(ramps: Ramps, rule: Any, subset: Mask, left: Singles, right: Singles, masks: Mask) -> None:
    """`left` holds a node's shares, of which its right child's move to `right`."""
    if rule.cut == 0:
        _share_sharply(ramps.table, rule, subset, left, right, masks)
    else:
        centre, slope = ramps.cut_positions[rule.column, rule.cut], np.float32(1 / WIDTHS[rule.width])
        _share_by_ramp(
            ramps.positions[rule.column], centre, slope, np.float32(rule.missing_left), left, right
        )


@inlined
def share_either_way(
    ramps: Ramps, rule: Any, subset: Mask, left: Singles, right: Singles, masks: Mask
) -> None:
    """The same for a soft tree or, with `Ramps.none`, for a hard one."""
    if len(ramps.positions):
        share_out(ramps, rule, subset, left, right, masks)
    else:
        _share_sharply(ramps.table, rule, subset, left, right, masks)


@inlined
def _share_sharply(table: Table, rule: Any, subset: Mask, left: Singles, right: Singles, masks: Mask) -> None:
    divide_rows(table, rule, subset, masks[0], masks[1], masks[2])
    _share_by_mask(masks[1], left, right)


@kernel
def _share_by_mask(goes_left: Mask, left: Singles, right: Singles) -> None:
    for word in range(len(goes_left)):
        whole, nothing = blocks.load(left, word), blocks.filled(0.0)
        blocks.store(left, word, blocks.where(goes_left, word, whole, nothing))
        blocks.store(right, word, blocks.where(goes_left, word, nothing, whole))


@kernel
def _share_by_ramp(
    positions: NDArray[np.float32],
    centre: np.float32,
    slope: np.float32,
    if_missing: np.float32,
    left: Singles,
    right: Singles,
) -> None:
    zero, half, one, two, three = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2), np.float32(3)
    for row in range(len(positions)):
        along = (centre - positions[row]) * slope + half
        along = min(max(if_missing if np.isnan(along) else along, zero), one)
        kept = left[row] * (along * along * (three - two * along))  # the smoothstep
        left[row], right[row] = kept, left[row] - kept
