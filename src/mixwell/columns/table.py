"""All of a model's predictors: learning them, and finding them again in new data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixwell.checks import is_whole
from mixwell.io.words import require_columns

from .column import Column
from .findings import RowFindings, find
from .inputs import ArrayInput, FrameInput, as_input
from .values import Values

Categorical = str | int | Iterable[str | int] | Mapping[Any, Sequence[object] | None] | None


@dataclass(frozen=True)
class Columns:
    """A sequence of `Column`, which can also be indexed by name."""

    columns: tuple[Column, ...]
    has_names: bool

    @classmethod
    def learn(cls, X: Any, categorical: Categorical = None) -> Self:
        """Learn each column's type, levels and range.

        `categorical` names columns, or gives their positions, that are categories whatever their type. As a
        mapping, it gives each one's levels from lowest to highest, or None if they have no order.
        """
        table = as_input(X)
        names = table.names or [f"x{position}" for position in range(table.shape[1])]
        orders = _orders_by_position(categorical, names)
        columns = []
        for position, name in enumerate(names):
            values = table.column(position, name)
            if position in orders:
                order = orders[position]
                columns.append(Column.learn(values, "category" if order is None else "ordered", order))
            else:
                columns.append(Column.learn(values, values.natural_kind(), values.order))
        return cls(tuple(columns), table.names is not None)

    @property
    def names(self) -> list[str]:
        """The columns' names, or x0, x1 and so on."""
        return [column.name for column in self]

    @property
    def is_categorical(self) -> np.ndarray:
        """Which columns split on subsets of levels. Ordered categories do not."""
        return np.array([column.kind == "category" for column in self])

    def position(self, key: str | int) -> int:
        """The position of a column given by name or position."""
        return _position(key, self.names)

    def encode(self, X: Any) -> np.ndarray:
        """X as float64 of shape (row, column), with NaN for gaps and unseen levels. It may be X itself."""
        table = as_input(X)
        sources = self._sources(table)
        is_numeric = all(column.kind in ("number", "boolean") for column in self)
        if is_numeric and isinstance(table, ArrayInput) and table.is_numeric:
            numbers = table.array.astype(np.float64, copy=False)
            if not np.isinf(numbers).any():
                return numbers
        numbers = np.empty((table.shape[0], len(self)), order="F")
        for position, (column, values) in enumerate(zip(self, sources, strict=True)):
            numbers[:, position] = column.encode(values)[0]
        return numbers

    def check(self, X: Any) -> RowFindings:
        """Find unseen levels, gaps where training had none, and values outside the training range."""
        pairs = zip(self, self._sources(as_input(X)), strict=True)
        codes = [find(column, *column.encode(values)) for column, values in pairs]
        return RowFindings(self.names, np.array(codes).T)

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists, numbers and text."""
        return {"has_names": self.has_names, "columns": [column.to_json() for column in self]}

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The inverse of `to_json`. Anything that it could not have written raises ValueError."""
        match saved:
            case {"has_names": bool(has_names), "columns": [_, *_] as described}:
                columns = cls(tuple(map(Column.from_json, described)), has_names)
                if len(set(columns.names)) == len(columns):
                    return columns
        raise ValueError("the description of the columns is damaged")

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __getitem__(self, key: str | int) -> Column:
        return self.columns[self.position(key) if isinstance(key, str) else key]

    def _sources(self, table: ArrayInput | FrameInput) -> Iterator[Values]:
        """The table's columns in training order, each converted only when it is reached."""
        positions: Iterable[int] = range(len(self))
        if self.has_names and table.names is not None:
            require_columns(self.names, table.names)
            places = {name: position for position, name in enumerate(table.names)}
            positions = [places[name] for name in self.names]
        elif table.shape[1] != len(self):
            raise ValueError(
                f"X has {table.shape[1]} features, but mixwell is expecting {len(self)} features as input."
            )
        return map(table.column, positions, self.names)


def _position(key: Any, names: list[str]) -> int:
    if isinstance(key, str):
        require_columns([key], names)
        return names.index(key)
    if is_whole(key) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise ValueError(f"{key!r} is neither a column's name nor a position from 0 to {len(names) - 1}.")


def _orders_by_position(categorical: Categorical, names: list[str]) -> dict[int, Sequence[object] | None]:
    if categorical is None:
        return {}
    if isinstance(categorical, Mapping):
        for key, order in categorical.items():
            if order is not None and (isinstance(order, str | set) or not isinstance(order, Iterable)):
                raise ValueError(f"categorical[{key!r}] must be a list of levels in order, or None.")
        return {_position(key, names): order for key, order in categorical.items()}
    keys = (
        [categorical]
        if isinstance(categorical, str) or not isinstance(categorical, Iterable)
        else [*categorical]
    )
    if len(keys) == len(names) and all(isinstance(key, bool | np.bool_) for key in keys):
        keys = [position for position, is_chosen in enumerate(keys) if is_chosen]
    return {_position(key, names): None for key in keys}
