"""Rows that miss 1: is it the rounding of a printed matrix, or a mistake?"""

from typing import Any

import numpy as np
from scipy import sparse

from mixwell.chains.states import States

# One decimal would explain a missing tenth, which is more likely a slip.
_PRINTED_DECIMALS = (2, 3, 4)
_MOST_MISSED = 0.06
# A printed zero may hide some probability. Were they all counted, a long row could miss by anything.
_HIDING_ZEROS = 2
_SLACK = 1e-4  # in units of the last decimal: room for single precision


def checked_row_sums(matrix: Any, n_moves: int, states: States) -> tuple[np.ndarray, str | None]:
    """The sums by which to divide the rows, and a remark if that changes a printed digit."""
    totals = matrix.sum(axis=1)
    # Room for every entry of a row to have been rounded to five decimals.
    tolerance = min(1e-3, 1e-4 + 5e-6 * n_moves / states.n)
    misses = np.abs(totals - 1) > tolerance
    if not misses.any():
        return totals, None
    if np.abs(matrix.sum(axis=0) - 1).max() <= tolerance:
        raise ValueError("the columns sum to 1, not the rows; transpose it, so a row is the state left")
    decimals = _decimals(matrix.data if sparse.issparse(matrix) else matrix)
    wrong = misses if decimals is None else misses & ~_is_explained(matrix, totals, decimals)
    if wrong.any():
        row = np.argmax(wrong)
        remedy = "divide each row by its sum" if totals[row] else "put 1 on the diagonal if it is absorbing"
        raise ValueError(
            f"the row of state {states.labels[row]!r} sums to {totals[row]:.6g}, not 1; {remedy}"
        )
    worst = np.abs(totals - 1).argmax()
    return totals, (
        f"Rounding to {decimals} decimals explains why {misses.sum():,} of the {states.n:,} rows missed 1 "
        f"(that of state {states.labels[worst]!r} summed to {totals[worst]:.6g}), so each row was divided "
        "by its sum. Results are exact for the rescaled matrix, not for the one before rounding."
    )


def _decimals(entries: np.ndarray) -> int | None:
    """The fewest decimals to which all the entries could have been printed."""
    for decimals in _PRINTED_DECIMALS:
        units = entries * 10**decimals
        if np.allclose(units, units.round(), rtol=1e-6, atol=0):
            return decimals
    return None


def _is_explained(matrix: Any, totals: np.ndarray, decimals: int) -> np.ndarray:
    """Rounding adds up to half a unit to each entry, and takes away less than half."""
    n_positive = (matrix > 0).sum(axis=1)
    n_lowered = np.minimum(n_positive + _HIDING_ZEROS, len(totals))
    excess = (totals - 1) * 10**decimals
    is_possible = (_SLACK - n_lowered / 2 < excess) & (excess < n_positive / 2 + _SLACK)
    return is_possible & (np.abs(totals - 1) < _MOST_MISSED)
