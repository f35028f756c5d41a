"""One column as the user gave it, readable either as numbers or as labels."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

from mixwell.io.notation import parse_number
from mixwell.io.patterns import MAX_LEVELS_THAT_LOOK_NUMERIC, MONEY, MONTH_NUMBER, YEAR, is_season

Kind = Literal["number", "boolean", "date", "duration", "category", "ordered", "group", "identifier"]

EPOCH = datetime.datetime(1970, 1, 1)
_KIND_OF_DTYPE: dict[str, Kind] = dict.fromkeys("iuf", "number")
_KIND_OF_DTYPE |= {"b": "boolean", "M": "date", "m": "duration"}
_ISO_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d($|[ T]\d\d:)|{YEAR}-{MONTH_NUMBER}$")
_MONEY = re.compile(MONEY)


class UnsupportedValueError(TypeError, ValueError):
    """Bad input is a ValueError in mixwell, and this kind is a TypeError in scikit-learn."""


@dataclass
class Values:
    """A 1-D array of any dtype. `is_category` and `order` are what a data frame declared about it."""

    name: str
    array: np.ndarray
    is_category: bool = False
    order: Sequence[object] | None = None

    def __post_init__(self) -> None:
        if self.array.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: split column {self.name!r} into two real ones.")
        if self.array.ndim != 1:
            raise self._unsupported(self.array[0])

    @cached_property
    def factors(self) -> tuple[list[Any], np.ndarray]:
        """The distinct values, with None for missing ones, and each row's index among them."""
        if self.array.dtype.kind in _KIND_OF_DTYPE:
            unique, codes = np.unique(self.array, return_inverse=True)
            return [None if value != value else value for value in unique], codes
        rows = self.array.tolist()
        try:
            index = {value: code for code, value in enumerate(dict.fromkeys(rows))}
        except TypeError:
            raise self._unsupported(next(row for row in rows if row.__hash__ is None)) from None
        codes = np.fromiter(map(index.__getitem__, rows), np.intp, len(rows))
        if self.array.dtype.kind in "SU":  # Such an array has no other way to spell a missing value.
            return [None if value in ("", "nan") else value for value in index], codes
        return [None if _is_missing(value) else value for value in index], codes

    def natural_kind(self) -> Kind:
        """What the column is, unless the user says otherwise."""
        if self.order is not None:
            return "ordered"
        if self.array.dtype.kind in _KIND_OF_DTYPE:
            return _KIND_OF_DTYPE[self.array.dtype.kind]
        present = [value for value in self.factors[0] if value is not None]
        if self.is_category:
            self._refuse_numbers_as_levels(present)
            return "category"
        examples = {type(value): value for value in present}.values()
        kinds = {self._kind_of(value) for value in examples}
        if "category" in kinds:
            return self._kind_of_text(present, is_mixed=len(kinds) > 1)
        if len(kinds) == 1:
            return kinds.pop()
        if kinds <= {"number", "boolean"}:
            return "number"
        raise ValueError(
            f"column {self.name!r} mixes {' and '.join(sorted(kinds))} values. Give it one type."
        )

    def holds_whole_numbers(self) -> bool:
        """For a column of numbers. One missing value is enough to make a data frame write 101.0, 102.0."""
        numbers = self.numbers("number")
        return np.array_equal(numbers, np.floor(numbers), equal_nan=True)

    def numbers(self, kind: Kind) -> np.ndarray:
        """The column as float64, with NaN for missing values. Dates and durations are in seconds."""
        own_kind = _KIND_OF_DTYPE.get(self.array.dtype.kind)
        if own_kind is not None and _same_scale(own_kind, kind):
            is_time = kind in ("date", "duration")
            numbers = _seconds(self.array) if is_time else self.array.astype(np.float64, copy=False)
        else:
            distinct, codes = self.factors
            numbers = np.array([self._number(value, kind) for value in distinct], dtype=np.float64)[codes]
        if (is_infinite := np.isinf(numbers)).any():
            raise ValueError(
                f"column {self.name!r} contains infinity, first at row index {is_infinite.argmax()}. "
                "Replace it with a finite number, or with NaN to treat it as missing."
            )
        return numbers

    def _kind_of(self, value: object) -> Kind:
        if isinstance(value, str | bytes):
            return "category"
        if isinstance(value, bool | np.bool_):
            return "boolean"
        if isinstance(value, datetime.timedelta | datetime.time | np.timedelta64):
            return "duration"
        if isinstance(value, float | int | Real | Decimal):
            return "number"
        if isinstance(value, datetime.date | np.datetime64):
            return "date"
        raise self._unsupported(value)

    def _kind_of_text(self, present: list[Any], is_mixed: bool) -> Kind:
        """Text is a category, but numbers or dates that were left as text must not become one."""
        labels = list(map(label_of, present))
        if (is_mixed or self.array.dtype.kind in "SU") and None not in map(parse_number, labels):
            return "number"
        self._refuse_numbers_as_levels(present)
        dates = [label for label in labels if _ISO_DATE.match(label) and not is_season(label)]
        if len(dates) > MAX_LEVELS_THAT_LOOK_NUMERIC and 2 * len(dates) > len(labels):
            raise ValueError(
                f"column {self.name!r} holds dates stored as text. Convert it, or list it in `categorical`."
            )
        return "category"

    def _refuse_numbers_as_levels(self, present: list[Any]) -> None:
        """Whole numbers that were kept as text or as integers are codes, and pass."""
        labels = list(map(label_of, present))
        numbers = list(map(parse_number, labels))
        words = [
            label
            for label, number in zip(labels, numbers, strict=True)
            if number is None and not _MONEY.match(label)
        ]
        if len(labels) - len(words) <= max(MAX_LEVELS_THAT_LOOK_NUMERIC, len(words)):
            return
        # Readers of SPSS files make a categorical of any column of floats that has one value label.
        has_floats = any(isinstance(value, float) for value in present)
        if has_floats or not all(number is not None and number.is_integer() for number in numbers):
            cause = f"numbers stored as {'a categorical' if self.is_category else 'text'}"
            cause = f"numbers and also the text {words[0]!r}" if words else cause
            raise ValueError(
                f"column {self.name!r} holds {cause}. Convert it to numbers, or list it in `categorical`."
            )

    def _number(self, value: Any, kind: Kind) -> float:
        if value is None:
            return np.nan
        if isinstance(value, str | bytes):
            if _same_scale(kind, "number") and (number := parse_number(label_of(value))) is not None:
                return number
        elif _same_scale(self._kind_of(value), kind):
            return _object_seconds(value) if kind in ("date", "duration") else float(value)
        raise ValueError(
            f"column {self.name!r} held a {kind} in training, but now has {value!r}. Convert it."
        )

    def _unsupported(self, value: object) -> UnsupportedValueError:
        # scikit-learn's estimator checks look for this wording.
        return UnsupportedValueError(
            f"column {self.name!r} holds a {type(value).__name__}: "
            "each value in the argument must be a string, a date or a real number."
        )


def label_of(value: Any) -> str:
    """A level's text: the same for 3, 3.0 and "3", since a missing value turns integers into floats."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.date | np.datetime64):
        return spell_date(_object_seconds(value))
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return spell_duration(_object_seconds(value))
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value))


def spell_date(seconds: float) -> str:
    """An ISO date, with the time of day unless that is midnight."""
    text = str(np.datetime64(round(seconds * 1e6), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")


def spell_duration(seconds: float) -> str:
    """Days, hours, minutes and seconds."""
    return "-" * bool(seconds < 0) + str(datetime.timedelta(seconds=abs(seconds)))


def _is_missing(value: Any) -> bool:
    """None, and whatever does not plainly equal itself: NaN, NaT and pandas' NA."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def _same_scale(first: Kind, second: Kind) -> bool:
    return first == second or {first, second} == {"number", "boolean"}


def _seconds(times: np.ndarray) -> np.ndarray:
    """Convert whole seconds and their fraction apart, so that the time unit cannot change the rounding."""
    whole = times.astype(f"{times.dtype.kind}8[s]")
    seconds = whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s")
    return np.where(np.isnat(times), np.nan, seconds)


def _object_seconds(value: Any) -> float:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(EPOCH, value.replace(tzinfo=None)) - EPOCH
    elif isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date):
        value = np.datetime64(value)
    elif isinstance(value, datetime.timedelta):
        value = np.timedelta64(value)
    return float(_seconds(np.array([value]))[0])
