"""Recognise far-out numbers, such as -200 or 9999, that seem to stand for a missing value."""

import re

import numpy as np

_NINES = re.compile(r"9+(\.9+)?|9+[5-8]|77+|88+")
_MOST_CODES = 4  # as in 996 to 999, for four reasons not to answer
_NEIGHBOURS, _SPACINGS_APART, _RANGES_APART = 10, 6, 3
_LEAST_ROWS = 3


def suspected_codes(numbers: np.ndarray) -> dict[float, int]:
    """Find values at either end of a column that look like codes, and stand apart from the rest.

    Parameters
    ----------
    numbers : ndarray of shape (row,)
        NaN is ignored.

    Returns
    -------
    dict
        Each suspect, and the number of rows that hold it.
    """
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    low = _n_codes_at_start(distinct, counts)
    high = _n_codes_at_start(distinct[low:][::-1], counts[low:][::-1])
    low = _n_codes_at_start(distinct[: len(distinct) - high], counts)  # High codes stretch the range.
    places = [*range(low), *range(len(distinct) - high, len(distinct))]
    return {float(distinct[place]): int(counts[place]) for place in places}


def _n_codes_at_start(distinct: np.ndarray, counts: np.ndarray) -> int:
    """`distinct` runs inwards from one end."""
    for n_codes in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        codes, rest = distinct[:n_codes].tolist(), distinct[n_codes:]
        first, near, last = (float(end) for end in (rest[0], rest[:_NEIGHBOURS][-1], rest[-1]))
        distance, span = abs(first - codes[-1]), abs(last - first)
        spacing = abs(near - first) / (len(rest[:_NEIGHBOURS]) - 1)
        n_rows, is_far = counts[:n_codes].sum(), distance > _RANGES_APART * span
        # Zero, and small numbers under large ones, are real far more often than not.
        if min(map(abs, codes)) == 0 or 0 < codes[0] < first:
            continue
        are_nines = all(_NINES.fullmatch(f"{abs(code):.15g}") for code in codes)
        are_only_negatives = all(code < 0 <= first and code.is_integer() for code in codes)
        is_apart = distance > _SPACINGS_APART * spacing and (are_only_negatives or distance > span / 10)
        if (are_nines or are_only_negatives) and is_apart and n_rows >= _LEAST_ROWS:
            return n_codes
        is_heap = n_codes == 1 and n_rows > _LEAST_ROWS and len(rest) >= _NEIGHBOURS
        if is_far and (is_heap or (are_nines and abs(codes[0]) >= 99)):
            return n_codes
    return 0
