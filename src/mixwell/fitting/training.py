"""From a user's table to a specification."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.families import Data, Family, Model
from mixwell.families.base import State
from mixwell.fitting.chain import Chain
from mixwell.fitting.choices import chosen
from mixwell.fitting.specification import Specification
from mixwell.fitting.weighting import weigh
from mixwell.forest.binning import Binning
from mixwell.forest.moves import make_schedule
from mixwell.settings import Settings
from mixwell.terms.rows import Rows

_PILOT_ROUND = 2  # sweeps, between which Ctrl-C is seen


class Training(NamedTuple):
    data: Data
    settings: Settings
    specification: Specification
    notes: list[str]  # on how the rows were read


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
    rows, y, weights = rows[kept], y[kept], _unless_ones(weights)
    if binning is None:
        is_categorical = np.pad(columns.is_categorical, (0, len(family.extra_columns)))
        binning = Binning.learn(rows.X, is_categorical, weights, settings.max_bins)
        binning = binning.without_cuts(family.reserved_columns(settings, columns))
    data = Data(rows, y, weights, binning.table(rows.X), binning, columns)
    pilot = partial(_pilot, data)
    settings = family.settled(chosen(family, settings, data, pilot), data, pilot)
    return Training(data, settings, Specification.of(family.specify(settings, data, pilot), data), notes)


def _unless_ones(weights: Floats | None) -> Floats | None:
    return None if weights is None or (weights == 1).all() else weights


def _pilot(data: Data, model: Model, moves: Mapping[str, float], n_sweeps: int) -> State:
    schedule = make_schedule(data.table, moves, 2)
    chain = Chain.start(Specification.of(model, data), schedule, n_sweeps, 1, np.random.default_rng(0))
    for _ in range(n_sweeps // _PILOT_ROUND):
        chain.run(_PILOT_ROUND)
    return chain.state
