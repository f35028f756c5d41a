"""What a survival model is told of each row: when it was watched, and how that ended."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from mixwell.aliases import Floats
from mixwell.families.targets import flags, numbers, require_rows, side_by_side
from mixwell.io.words import listing

MOST_CAUSES = 10


class Times(NamedTuple):
    """As a target, these are the columns of one array."""

    time: Floats  # of the event or the censoring; or, for an event in an interval, the last without it
    cause: Floats  # counted from 1, or 0 if the row was censored
    upper: Floats  # the end of that interval, or else `time`
    entry: Floats

    @classmethod
    def of(cls, y: Floats) -> Self:
        time, cause, *others = y.T
        return cls(time, cause, *(others or (time, np.zeros(len(y)))))

    @property
    def is_event(self) -> NDArray[np.bool_]:
        return self.cause > 0

    @property
    def is_exact(self) -> NDArray[np.bool_]:
        """Whether it is an event whose time was recorded."""
        return self.is_event & (self.upper == self.time)


def check_times(
    y: Any,
    causes: Sequence[Any] | None,
    event: Any = None,
    censored: Any = None,
    upper: Any = None,
    entry: Any = None,
) -> Times:
    """From the arguments of `BARTSurvival.fit`."""
    if censored is not None:
        if event is not None or causes is not None:
            raise ValueError(
                "censored= is the opposite of event=, and tells no causes apart. Give event= alone."
            )
        event = 1 - flags(censored, "censored")
    if event is None and upper is None:
        *starts, y, event = _columns_of(y)
        if starts and entry is not None:
            raise ValueError("The first of y's three columns is the entry. Leave out entry=.")
        entry = starts[0] if starts else entry
    time = numbers(y, "y")
    require_rows(time >= 0, time, "A time must be 0 or more")
    limits = np.full(len(time), np.nan) if upper is None else _limits(upper)
    time, limits, cause, entry = side_by_side(
        y=time,
        **{"upper" if upper is not None else "time": limits},
        event=np.isfinite(limits) if event is None else _codes(event, causes),
        entry=np.zeros(len(time)) if entry is None else numbers(entry, "entry"),
    ).T
    require_rows(~(limits < time), limits, "upper cannot come before y, the last time without the event")
    upper = np.where(np.isfinite(limits), limits, time)
    require_rows((cause > 0) | (upper == time), limits, "A censored row's upper must be missing or infinite")
    require_rows((entry >= 0) & (entry <= time), entry, "An entry must lie from 0 to the row's own time")
    require_rows((cause == 0) | (entry == 0) | (entry < upper), entry, "An entry must come before the event")
    return Times(time, cause, upper, entry)


def _columns_of(y: Any) -> list[Any]:
    """The time and the event, perhaps after the entry."""
    table = np.asarray(y)
    if table.dtype.names and len(table.dtype.names) == 2:  # as scikit-survival has them
        names = sorted(table.dtype.names, key=lambda name: table.dtype[name] != np.bool_)
        return [table[name] for name in reversed(names)]
    if table.ndim == 2 and table.shape[1] in (2, 3):
        return list(table.T)
    raise ValueError("Say which times ended in an event: give event=, or y as two columns, time and event.")


def _limits(upper: Any) -> Floats:
    return check_array(
        column_or_1d(upper), ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="upper"
    )


def _codes(event: Any, causes: Sequence[Any] | None) -> Floats:
    values = column_or_1d(event, warn=True).tolist()
    known = range(MOST_CAUSES + 1) if causes is None else [None, *causes]
    codes = {value: code for code, value in enumerate(known)}
    others = {}
    for row, value in enumerate(values):
        if value is None or (value == value) is not True:  # pandas' NA gives neither True nor False
            raise ValueError(f"event is missing in row {row}. Say how every row ended, or leave the row out.")
        if value not in codes:
            if causes is None:
                raise ValueError(
                    f"event must be 0 or 1, or false or true, or number the causes from 1, but row {row} has "
                    f"{value!r}. Otherwise list the values that are events, in `causes`."
                )
            others[value] = row
    if len(others) > 1:
        raise ValueError(
            f"Beside the causes, event holds {listing(others, spell=repr)}. Only one value can mean censored: "
            "merge those that do, and list the rest among the causes."
        )
    return np.array([codes.get(value, 0) for value in values], np.float64)


def numbered_causes(times: Times) -> list[int]:
    """Where the user has named none. Which of 1 and 2 means an event is a convention, so those alone are refused."""
    found = np.unique(times.cause).astype(int).tolist()
    if found[-1] > 1 and found != list(range(len(found))):
        raise ValueError(
            f"event holds {listing(found)}. Write 0 or 1, or number the causes from 1 with 0 for censored, "
            f"or list the values that are events, as in causes=[{found[-1]}]."
        )
    return list(range(1, found[-1] + 1))
