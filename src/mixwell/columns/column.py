"""What training observed of one column, and how its values become numbers."""

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from mixwell.io.notation import Notation, parse_number
from mixwell.io.spellings import folded, has_plain_case
from mixwell.io.words import listing, printable

from .identifiers import why_identifier
from .ranges import rounded_range
from .values import Kind, Values, label_of, spell_date, spell_duration

MAX_LEVELS, MAX_GROUPS = 30_000, 5_000_000
_NO_NOTATION = Notation()
_LEVELLED = ("category", "ordered", "group")
_MAX_SECONDS = 9e12  # What microseconds in 64 bits can hold.

# What a user can say of a column: its levels in order, None for levels with no order, or False for numbers.
Override = Sequence[object] | Literal[False] | None


@dataclass(frozen=True)
class Column:
    """One predictor.

    Attributes
    ----------
    name : str
    kind : {"number", "boolean", "date", "duration", "category", "ordered", "group", "identifier"}
        An identifier keeps its place among the columns, but none of its values.
    levels : tuple of str
        Empty unless the kind is "category", "ordered" or "group".
    bounds : (float, float) or None
        A range that holds every encoded training value, rounded outwards. None if none was observed.
    has_missing : bool
        Whether a value was missing in training.
    notation : Notation
        How the training file wrote the column, if the model was fitted to a file.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...]
    bounds: tuple[float, float] | None
    has_missing: bool
    notation: Notation = _NO_NOTATION

    @classmethod
    def infer(cls, values: Values) -> Self:
        """Learn a column about which the user has said nothing."""
        kind = values.natural_kind()
        if why_identifier(values, kind):
            return cls(values.name, "identifier", (), None, True)
        return cls.learn(values, kind, values.order)

    @classmethod
    def overridden(cls, values: Values, override: Override) -> Self:
        """Learn a column that the user has listed in `categorical`."""
        if override is False:
            return cls.learn(values, "number")
        return cls.learn(values, "category" if override is None else "ordered", override)

    @classmethod
    def learn(cls, values: Values, kind: Kind, order: Sequence[object] | None = None) -> Self:
        """Learn a column of a known kind. `order` lists an "ordered" one's levels, from lowest to highest."""
        levels: tuple[str, ...] = ()
        if kind in _LEVELLED:
            observed = {label_of(value) for value in values.factors[0] if value is not None}
            levels = _sorted_levels(observed) if order is None else tuple(map(label_of, order))
            _check_levels(values.name, kind, levels)
            numbers, is_unseen = cls(values.name, kind, levels, None, False)._encode_levels(values)
            if is_unseen.any():
                stray = label_of(values.array[is_unseen.argmax()])
                raise ValueError(
                    f"column {values.name!r} has the level {stray!r}, which its order leaves out."
                )
            kind = kind if levels else "number"  # With nothing observed, there are no subsets to split on.
        else:
            numbers = values.numbers(kind)
        bounds = rounded_range(numbers, is_time=kind in ("date", "duration"))
        if bounds and (levels or kind == "boolean"):
            bounds = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        return cls(values.name, kind, levels, bounds, bool(np.isnan(numbers).any()))

    def encode(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The values as float64, and a mask of the levels that training never saw, which become NaN.

        A new group gets a negative code of its own instead.
        """
        none_unseen = np.zeros(len(values.array), dtype=bool)
        if self.kind == "identifier":
            return np.full(len(values.array), np.nan), none_unseen
        # A column that was empty in training has no type to insist on.
        if self.levels or not (self.bounds or values.array.dtype.kind in "biuf"):
            return self._encode_levels(values)
        numbers = values.numbers(self.kind if self.bounds else "number")
        if self.kind == "number" and self.notation.missing:
            numbers = np.where(self.notation.is_missing(numbers), np.nan, numbers)
        return numbers, none_unseen

    def _encode_levels(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        distinct, codes = values.factors
        labels = [None if value is None else label_of(value) for value in distinct]
        is_observed = [label is not None and not self.notation.is_missing_text(label) for label in labels]
        indices = np.array([np.nan if label is None else self._index_of(label) for label in labels])
        is_unseen = np.isnan(indices) & is_observed
        if self.kind == "group":
            indices[is_unseen] = [_new_code(label) for label in itertools.compress(labels, is_unseen)]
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
        } | ({} if self.notation == _NO_NOTATION else {"notation": self.notation.to_json()})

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
                and bool(levels) == (kind in _LEVELLED)
                and (bounds is None or kind != "identifier")
                and all(isinstance(level, str) for level in levels)
                and (bounds is None or -math.inf < bounds[0] <= bounds[1] < math.inf)
                and (bounds is None or not levels or 0 <= bounds[0] <= bounds[1] < len(levels))
            ):
                _check_levels(name, kind, levels)
                notation = Notation.from_json(saved.get("notation", {}))
                return cls(
                    name, kind, tuple(levels), bounds and (bounds[0], bounds[1]), has_missing, notation
                )
        raise ValueError("the description of a column is damaged")

    def _index_of(self, label: str) -> float:
        return self._exact[label] if label in self._exact else self._indices.get(_loosely(label), np.nan)

    @cached_property
    def _exact(self) -> dict[object, float]:
        return {level: float(index) for index, level in enumerate(self.levels)}

    @cached_property
    def _indices(self) -> dict[object, float]:
        exact, keys = self._exact, list(map(_loosely, self.levels))
        counts = Counter(keys)
        loose = {key: float(index) for index, key in enumerate(keys) if counts[key] == 1}
        coded = {_loosely(code): exact[label] for code, label in self.notation.labels if label in exact}
        return coded | loose | exact


def _loosely(label: str) -> object:
    """A code is the same level whether a file spells it 7, 07 or 7.0, and so are male and MALE."""
    number = parse_number(label)
    if number is None:
        return folded(label) if has_plain_case(label) else label
    return number if abs(number) < 2**53 else label


def _new_code(label: object) -> float:
    return -1.0 - int.from_bytes(hashlib.blake2b(repr(_loosely(str(label))).encode(), digest_size=6).digest())


def _sorted_levels(labels: set[str]) -> tuple[str, ...]:
    def numbers_first(label: str) -> tuple[float, str]:
        number = parse_number(label)
        return math.inf if number is None or math.isnan(number) else number, label

    return tuple(sorted(labels, key=numbers_first))


def _check_levels(name: str, kind: str, levels: Sequence[str]) -> None:
    if len(levels) > (limit := MAX_GROUPS if kind == "group" else MAX_LEVELS):
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels, and the limit is {limit:,}. "
            "Drop it if it identifies rows, or merge its rare levels."
        )
    if len(set(levels)) < len(levels):
        raise ValueError(f"the order of column {name!r} lists a level twice.")
