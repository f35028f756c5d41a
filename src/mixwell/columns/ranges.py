"""A column's range, as it may be saved: the least and greatest values belong to someone."""

import math
import sys
from fractions import Fraction

import numpy as np

_STEPS_IN_RANGE = 20  # at the least
_ROWS_TO_SHARE_A_VALUE = 10
_DAY = 86_400


def rounded_range(numbers: np.ndarray, is_time: bool) -> tuple[float, float] | None:
    """Round numbers just outside the observed ones, or None if all are missing.

    An end that many rows share, such as the 0 of a count, is no one's own, and stays.
    """
    low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if math.isnan(low):
        return None
    span = _as_written(high) - _as_written(low) or abs(_as_written(low)) or Fraction(1)
    unit = next((unit for unit in (_DAY, 3600, 60) if is_time and span >= _STEPS_IN_RANGE * unit), 1)
    step = unit * _round_step(span / unit / _STEPS_IN_RANGE)

    def beyond(end: float, sign: int) -> float:
        if np.count_nonzero(numbers == end) >= _ROWS_TO_SHARE_A_VALUE:
            return end
        rounded = step * (math.floor(sign * _as_written(end) / step) + 1)
        return sign * max(float(min(rounded, Fraction(sys.float_info.max))), sign * end) + 0.0

    return beyond(low, -1), beyond(high, 1)


def _as_written(number: float) -> Fraction:
    """So that 0.3 lies on a grid of tenths, and not just under it."""
    return Fraction(repr(number))


def _round_step(most: Fraction) -> Fraction:
    """The greatest of 1, 2 or 5 times a power of ten that is no more than `most`."""
    power = Fraction(10) ** (len(str(most.numerator)) - len(str(most.denominator)) - 1)
    return max(factor * power for factor in (1, 2, 5, 10, 20, 50) if factor * power <= most)
