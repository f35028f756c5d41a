"""The calendar term's features, each a function of one date: weekdays, and waves through the day and the year.

Weekends have waves of their own, so that they can differ in their hours, in their seasons and over the years.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns.ranges import rounded_range
from mixwell.storage import typed

WEEK, DAY, YEAR, SPAN = range(4)
SECONDS = {WEEK: 7 * 86_400.0, DAY: 86_400.0, YEAR: 365.2425 * 86_400}
WAVE = np.dtype(
    [
        *((name, np.int64) for name in ("column", "cycle", "of_weekend")),
        ("order", np.int64),  # the weekday from Monday's 0, or the harmonic: a cosine's, or minus a sine's
        *((name, np.float64) for name in ("mean", "start", "length")),
    ]
)

_MONDAY = 4 * 86_400.0  # The epoch fell on a Thursday.
_FEWEST_CYCLES = 1.5
_N_SLOTS = 24  # hours or half months, in which distinct times are counted
_MOST_HARMONICS = {DAY: 12, YEAR: 8}
_MOST_WEEKEND_HARMONICS = {DAY: 8, YEAR: 2, SPAN: 3}
_BROAD_HARMONICS = 2
_MOST_DAYS_OF_MONTH = 4  # in a monthly series, whose months may be named by their last days


class Cycles(NamedTuple):
    features: NDArray[Any]  # of WAVE

    @classmethod
    def learn(cls, X: Floats, columns: Sequence[int]) -> Cycles:
        waves = np.array([wave for column in columns for wave in _supported(X[:, column], column)], WAVE)
        for wave, values in zip(waves, cls(waves.copy()).values(X), strict=True):
            wave["mean"] = round(float(values.mean()), 2)
        return cls(waves)

    @property
    def columns(self) -> NDArray[np.int64]:
        return self.features["column"]

    @property
    def groups(self) -> NDArray[np.intp]:
        """The features that share a prior sd. A cycle's broad waves and its fine ones do not."""
        waves = self.features
        is_fine = (
            (waves["cycle"] != WEEK) & (abs(waves["order"]) > _BROAD_HARMONICS) & (waves["of_weekend"] == 0)
        )
        keys = np.column_stack([waves["column"], waves["cycle"], waves["of_weekend"], is_fine])
        return np.unique(keys, axis=0, return_inverse=True)[1]

    def values(self, X: Floats) -> Iterator[Floats]:
        """Of each feature in turn. They are 0 where the date is missing."""
        weekdays = {column: weekday(X[:, column]) for column in set(self.columns.tolist())}
        for column, cycle, of_weekend, order, mean, start, length in self.features.tolist():
            days, turns = weekdays[column], (X[:, column] - start) / length
            if cycle == WEEK:
                values = days == order
            else:
                angles = 2 * np.pi * order * (turns.clip(0, 1) / 2 if cycle == SPAN else turns % 1)
                values = np.cos(angles) if order > 0 else np.sin(-angles)
            values = values * ((days >= 5) - 2 / 7) if of_weekend else values
            yield np.where(np.isnan(days), 0, values - mean)

    def design(self, X: Floats) -> Floats:
        """Shape (feature, row)."""
        return np.array(list(self.values(X)))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {f"waves_{name}": self.features[name].copy() for name in WAVE.names or ()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], n_columns: int) -> Cycles:
        fields = [typed(arrays, f"waves_{name}", WAVE[name]) for name in WAVE.names or ()]
        waves = np.rec.fromarrays(fields, WAVE).view(WAVE, np.ndarray)
        if not (
            len(waves)
            and np.all((waves["column"] >= 0) & (waves["column"] < n_columns))
            and np.isin(waves["cycle"], (WEEK, DAY, YEAR, SPAN)).all()
            and np.all((abs(waves["mean"]) <= 1) & np.isfinite(waves["start"]) & (waves["length"] >= 1))
        ):
            raise ValueError("the calendar's features are damaged")
        return cls(waves)


def weekday(seconds: Floats) -> Floats:
    """From 0 for Monday."""
    return (seconds - _MONDAY) // SECONDS[DAY] % 7


def slots(seconds: Floats, cycle: int) -> Floats:
    """The hour of the day, or the half month of the year."""
    return np.round(seconds / SECONDS[cycle] * _N_SLOTS) % _N_SLOTS


def _supported(seconds: Floats, column: int) -> Iterator[tuple[Any, ...]]:
    """The waves of each cycle that these dates go round more than once, as fine as they can resolve."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    if not (len(distinct) and (bounds := rounded_range(seconds, is_time=True))):
        return
    spanned = [cycle for cycle, length in SECONDS.items() if np.ptp(distinct) >= _FEWEST_CYCLES * length]
    days = distinct.astype("datetime64[s]").astype("datetime64[D]")
    is_monthly = len(np.unique(days - days.astype("datetime64[M]"))) <= _MOST_DAYS_OF_MONTH
    weekdays = np.unique(weekday(distinct))
    has_week = WEEK in spanned and len(weekdays) > 1 and not is_monthly
    has_weekend = has_week and weekdays[0] < 5 <= weekdays[-1]
    for day in range(7 * has_week):
        yield column, WEEK, False, day, 0, 0, SECONDS[WEEK]
    for order in range(1, _MOST_WEEKEND_HARMONICS[SPAN] * has_weekend + 1):
        yield column, SPAN, True, order, 0, bounds[0], bounds[1] - bounds[0]
    for cycle in (each for each in spanned if each != WEEK):
        resolved = len(np.unique(slots(distinct, cycle))) // 2
        limits = _MOST_HARMONICS[cycle], _MOST_WEEKEND_HARMONICS[cycle] * has_weekend
        for of_weekend, most in enumerate(limits):
            for order in range(1, min(resolved, most) + 1):
                yield column, cycle, of_weekend, order, 0, 0, SECONDS[cycle]
                yield column, cycle, of_weekend, -order, 0, 0, SECONDS[cycle]
