"""What training saw of one column, and how its values become numbers."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from mixwell.io.spellings import folded, has_plain_case
from mixwell.io.words import listing, printable

from .values import Kind, Values, label_of, parse_number, spell_date, spell_duration

MAX_LEVELS = 30_000
_MAX_SECONDS = 9e12  # What microseconds in 64 bits can hold.


@dataclass(frozen=True)
class Column:
    """One predictor."""

    name: str
    kind: Kind
    levels: tuple[str, ...]  # Empty unless the kind is "category" or "ordered".
    bounds: tuple[float, float] | None  # The least and greatest encoded value; None if all were missing.
    has_missing: bool

    @classmethod
    def learn(cls, values: Values, kind: Kind, order: Sequence[object] | None = None) -> Self:
        """`order` lists the levels of an "ordered" column, from lowest to highest."""
        levels: tuple[str, ...] = ()
        if kind in ("category", "ordered"):
            seen = {label_of(value) for value in values.factors[0] if value is not None}
            levels = _sorted_levels(seen) if order is None else tuple(map(label_of, order))
            _check_levels(values.name, levels)
            numbers, is_unseen = cls(values.name, kind, levels, None, False)._encode_levels(values)
            if is_unseen.any():
                stray = label_of(values.array[is_unseen.argmax()])
                raise ValueError(
                    f"column {values.name!r} has the level {stray!r}, which its order leaves out."
                )
            kind = kind if levels else "number"  # With nothing seen, there are no subsets to split on.
        else:
            numbers = values.numbers(kind)
        low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
        bounds = None if math.isnan(low) else (low, high)
        return cls(values.name, kind, levels, bounds, bool(np.isnan(numbers).any()))

    def encode(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The values as float64, and a mask of the levels that training never saw, which become NaN."""
        # A column that was empty in training has no type to insist on.
        if self.levels or not (self.bounds or values.array.dtype.kind in "biuf"):
            return self._encode_levels(values)
        return values.numbers(self.kind if self.bounds else "number"), np.zeros(len(values.array), dtype=bool)

    def _encode_levels(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        distinct, codes = values.factors
        indices = np.array([np.nan if value is None else self._index_of(value) for value in distinct])
        is_unseen = np.isnan(indices) & [value is not None for value in distinct]
        return indices[codes], is_unseen[codes]

    def describe_cut(self, threshold: float, below: bool) -> str:
        """The condition `encoded value <= threshold`, or its opposite, in the column's own terms."""
        if self.levels:
            return self.describe_levels(i for i in range(len(self.levels)) if (i <= threshold) == below)
        if self.kind == "boolean" and 0 <= threshold < 1:
            return f"{printable(self.name)} is {'false' if below else 'true'}"
        return f"{printable(self.name)} {'<=' if below else '>'} {self.spell(threshold)}"

    def describe_levels(self, indices: Iterable[int]) -> str:
        """The condition that the column has one of these levels."""
        return f"{printable(self.name)} in {{{listing((self.levels[i] for i in indices), MAX_LEVELS)}}}"

    def spell(self, value: float) -> str:
        """An encoded value as the user would write it."""
        if self.levels:
            return printable(self.levels[int(value)])
        if self.kind in ("date", "duration") and abs(value) < _MAX_SECONDS:
            return spell_date(value) if self.kind == "date" else spell_duration(value)
        # Seven digits hide float32's rounding; values far from zero need more to tell them apart.
        span = self.bounds[1] - self.bounds[0] if self.bounds else 0
        extra_digits = math.ceil(math.log10(abs(value) / span)) - 2 if 0 < 100 * span < abs(value) else 0
        return f"{float(f'{value:.{7 + extra_digits}g}'):.15g}"

    def to_json(self) -> dict[str, Any]:
        """Plain lists, numbers and text."""
        return {
            "name": self.name,
            "kind": self.kind,
            "levels": list(self.levels),
            "bounds": self.bounds and list(self.bounds),
            "has_missing": self.has_missing,
        }

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The inverse of `to_json`. Anything that it could not have written raises ValueError."""
        match saved:
            case {
                "name": str(name),
                "kind": kind,
                "levels": list(levels),
                "bounds": (None | [float(), float()]) as bounds,
                "has_missing": bool(has_missing),
            } if (
                kind in get_args(Kind)
                and bool(levels) == (kind in ("category", "ordered"))
                and all(isinstance(level, str) for level in levels)
                and (bounds is None or -math.inf < bounds[0] <= bounds[1] < math.inf)
                and (bounds is None or not levels or 0 <= bounds[0] <= bounds[1] < len(levels))
            ):
                _check_levels(name, levels)
                return cls(name, kind, tuple(levels), bounds and (bounds[0], bounds[1]), has_missing)
        raise ValueError("the description of a column is damaged")

    def _index_of(self, value: object) -> float:
        label = label_of(value)
        return self._indices.get(label, self._indices.get(_loosely(label), np.nan))

    @cached_property
    def _indices(self) -> dict[object, float]:
        exact: dict[object, float] = {level: float(index) for index, level in enumerate(self.levels)}
        keys = list(map(_loosely, self.levels))
        counts = Counter(keys)
        return {key: float(index) for index, key in enumerate(keys) if counts[key] == 1} | exact


def _loosely(label: str) -> object:
    """A code is the same level whether a file spells it 7, 07 or 7.0, and so are male and MALE."""
    number = parse_number(label)
    if number is None:
        return folded(label) if has_plain_case(label) else label
    return number if abs(number) < 2**53 else label


def _sorted_levels(labels: set[str]) -> tuple[str, ...]:
    def numbers_first(label: str) -> tuple[float, str]:
        number = parse_number(label)
        return math.inf if number is None or math.isnan(number) else number, label

    return tuple(sorted(labels, key=numbers_first))


def _check_levels(name: str, levels: Sequence[str]) -> None:
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Drop it if it identifies rows, or merge its rare levels."
        )
    if len(set(levels)) < len(levels):
        raise ValueError(f"the order of column {name!r} lists a level twice.")
