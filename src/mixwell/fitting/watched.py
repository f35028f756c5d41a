"""The rows at which the verdict judges a fit."""

from mixwell.families import Data
from mixwell.fitting.posterior import spread_evenly
from mixwell.terms.rows import Rows

N_WATCHED, _FEWEST_WATCHED_ROWS = 128, 8


def watched_rows(data: Data, n_classes: int) -> Rows:
    return data.rows[spread_evenly(len(data.y), max(N_WATCHED // n_classes, _FEWEST_WATCHED_ROWS))]
