"""From a user's table to a specification."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.families import Data, Family
from mixwell.fitting.choices import chosen, is_plain
from mixwell.fitting.pilot import pilot_state
from mixwell.fitting.specification import Specification
from mixwell.fitting.trials import MOST_PILOT_ROWS
from mixwell.fitting.weighting import weigh
from mixwell.forest.binning import Binning
from mixwell.settings import Settings
from mixwell.terms.rows import Rows

_MOST_UNEVEN, _WIDEST = 1e7, 1e14


class Training(NamedTuple):
    data: Data
    settings: Settings
    specification: Specification
    notes: list[str]  # on how the rows were read
    row_numbers: NDArray[np.integer]  # of each row of `data`, in the user's table
    identifiers: Mapping[
        str, Floats
    ] = {}  # for each of those rows, codes for the columns that the model leaves out


def prepare(
    family: type[Family],
    settings: Settings,
    columns: Columns,
    rows: Rows,
    y: NDArray[Any],
    weights: Floats | None,
    binning: Binning | None = None,
) -> Training:
    """`binning` is that of a fit which is to be extended."""
    if settings.weights == "precision" and not family.takes_precisions:
        raise ValueError(
            "Precisions are for a number with constant normal noise. Say that the weights are counts or survey weights."
        )
    kept, weights, notes = weigh(settings.weights, rows, columns.is_categorical, y, _unless_ones(weights))
    rows, y, weights, numbers = (
        rows[kept],
        y[kept],
        _unless_ones(weights),
        np.arange(len(y), dtype=np.int32)[kept],
    )
    if weights is not None and not (
        weights.max() <= _MOST_UNEVEN * np.median(weights) and weights.max() <= _WIDEST * weights.min()
    ):
        raise ValueError(
            f"The weights run from {weights.min():g} to {weights.max():g}, and rounding would lose the small ones. "
            f"Keep the largest within {_MOST_UNEVEN:g} times the median and {_WIDEST:g} times the least."
        )
    if (
        weights is not None
        and not (weights % 1).any()
        and weights.sum() <= MOST_PILOT_ROWS
        and not is_plain(family, settings)
    ):
        each = np.arange(len(y)).repeat(weights.astype(int))  # The knots and the leaves' priors go by rows.
        rows, y, weights, numbers = rows[each], y[each], None, numbers[each]
    if binning is None:
        is_categorical = np.pad(columns.is_categorical, (0, rows.X.shape[1] - len(columns)))
        binning = Binning.learn(rows.X, is_categorical, weights, settings.max_bins)
        binning = binning.without_cuts(
            family.reserved_columns(settings, columns) + _kept_from_trees(settings, columns)
        )
    data = Data(rows, y, weights, binning, columns)
    pilot = partial(pilot_state, data)
    settings = family.settled(chosen(family, settings, data), data, pilot)
    specification = Specification.of(family.model_of(settings, data, pilot), data, settings.is_format_1)
    return Training(data, settings, specification, notes, numbers)


def _kept_from_trees(settings: Settings, columns: Columns) -> list[int]:
    """The groups and a known offset have terms of their own."""
    groups = [position for position, column in enumerate(columns) if column.kind == "group"]
    if settings.offset_column is None:
        return groups
    if settings.n_trees == 1 and not settings.additive:
        raise ValueError("A column of offsets is for the BART estimators, with more than one tree.")
    if columns[settings.offset_column].kind != "number":
        raise ValueError(f"The offset {settings.offset_column!r} must be a column of numbers.")
    return [*groups, columns.position(settings.offset_column)]


def _unless_ones(weights: Floats | None) -> Floats | None:
    return None if weights is None or (weights == 1).all() else weights
