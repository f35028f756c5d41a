"""All of a model's predictors: learning them, and finding them again in new data."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixwell.checks import is_whole
from mixwell.io.words import listing, require_columns

from .column import Column, Override
from .findings import RowFindings, find
from .identifiers import IdentifierWarning, codes_of, has_identifier_name
from .inputs import ArrayInput, EncodedInput, FrameInput, as_input
from .values import Values

Categorical = str | int | Iterable[str | int] | Mapping[Any, Override] | None

# In such a table, fetching the columns one by one would take longer than predicting.
_FEW_ROWS, _MANY_COLUMNS = 4096, 16


@dataclass(frozen=True)
class Columns:
    """A sequence of `Column`, which can also be indexed by name.

    Attributes
    ----------
    columns : tuple of Column
    has_names : bool
        Whether the training data named its columns.
    """

    columns: tuple[Column, ...]
    has_names: bool

    @classmethod
    def learn(cls, X: Any, categorical: Categorical = None, groups: Iterable[str | int] = ()) -> Self:
        """Learn each column's type, levels and range.

        Parameters
        ----------
        X : data frame, array or list of rows
        categorical : name, position, list of them, or mapping, optional
            Columns that are categories whatever their type. A mapping gives each one's levels from lowest
            to highest, or None if they have no order, or False to use the column as numbers.
        groups : list of names or positions, optional
            Columns whose values name groups of rows.

        Warns
        -----
        IdentifierWarning
            If a column that is not in `categorical` seems to name rows or people. Its values are not kept.
        """
        table = as_input(X)
        names = table.names or [f"x{position}" for position in range(table.shape[1])]
        overrides = _overrides_by_position(categorical, names)
        grouped = [_position(key, names) for key in groups]
        if len(set(grouped)) < len(grouped):
            raise ValueError("`groups` names a column twice.")
        if isinstance(table, EncodedInput):
            if any(said is not False and _is_measure(table.columns[at]) for at, said in overrides.items()):
                raise ValueError("X is already encoded, so `categorical` cannot change its columns.")
            return cls(table.columns, True)
        columns = tuple(
            Column.learn(values, "group")
            if position in grouped
            else Column.overridden(values, overrides[position])
            if position in overrides
            else Column.infer(values)
            for position, values in enumerate(map(table.column, range(len(names)), names, strict=True))
        )
        if identifiers := [position for position, c in enumerate(columns) if c.kind == "identifier"]:
            keys = [names[position] if table.names else position for position in identifiers]
            warnings.warn(_identifier_warning(keys), stacklevel=2)
        return cls(columns, table.names is not None)

    @property
    def overrides(self) -> dict[str, list[str] | bool | None]:
        """A value of `categorical`, fit for JSON, under which the training rows give these columns again."""
        kept = {c.name: False for c in self if c.kind == "number" and has_identifier_name(c.name)}
        return kept | {
            c.name: list(c.levels) if c.kind == "ordered" else None
            for c in self
            if c.levels and c.kind != "group"
        }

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
        """Turn rows into the numbers that the trees split on.

        Parameters
        ----------
        X : data frame, array or list of rows
            Matched by name if it and the training data both have names, and otherwise by position.

        Returns
        -------
        ndarray of float64, shape (row, column)
            With NaN for missing values, unseen levels and identifiers. It may be X itself.
        """
        table = as_input(X)
        if isinstance(table, EncodedInput) and table.columns == self.columns:
            return table.array
        places = self._places(table)
        is_plain = [c.kind in ("number", "boolean") and not c.notation.missing for c in self]
        if all(is_plain) and isinstance(table, ArrayInput) and table.is_numeric:
            numbers = table.array.astype(np.float64, copy=False)
            if not np.isinf(numbers).any():
                return numbers
        numbers, left = np.empty((table.shape[0], len(self)), order="F"), np.ones(len(self), bool)
        if isinstance(table, FrameInput) and len(numbers) <= _FEW_ROWS and sum(is_plain) >= _MANY_COLUMNS:
            own = {places[c.name]: position for position, c in enumerate(self) if is_plain[position]}
            for some, block in table.numeric_blocks(own):
                positions = [own[place] for place in some]
                numbers[:, positions], left[positions] = block, np.isinf(block).any(axis=0)
        for position in np.flatnonzero(left).tolist():
            numbers[:, position] = _encode(self.columns[position], table, places)[0]
        return numbers

    def check(self, X: Any) -> RowFindings:
        """Find unseen levels, missing values where training had none, and values outside its range.

        Parameters
        ----------
        X : data frame, array or list of rows

        Returns
        -------
        RowFindings
        """
        pairs = zip(self, self._encoded(as_input(X)), strict=True)
        return RowFindings(self.names, np.array([find(column, *encoded) for column, encoded in pairs]).T)

    def identifier_codes(self, X: Any) -> dict[str, np.ndarray]:
        """For each identifier in the training table `X`, a number that rows with the same value share."""
        if isinstance(table := as_input(X), EncodedInput):
            return table.identifiers
        names = table.names or self.names
        return {
            c.name: codes_of(table.column(names.index(c.name), c.name))
            for c in self
            if c.kind == "identifier" and c.name in names
        }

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

    def _encoded(
        self, table: ArrayInput | FrameInput | EncodedInput
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """What `Column.encode` gives for each column, converted only when it is reached."""
        places = self._places(table)
        return (_encode(column, table, places) for column in self)

    def _places(self, table: ArrayInput | FrameInput | EncodedInput) -> dict[str, int]:
        """Where the table has each column."""
        if isinstance(table, EncodedInput) and table.columns != self.columns:
            raise ValueError("X is already encoded, but for other columns than this model's.")
        places = {name: position for position, name in enumerate(self.names)}
        if self.has_names and table.names is not None:
            require_columns([c.name for c in self if c.kind != "identifier"], table.names)
            places = {name: position for position, name in enumerate(table.names)}
        elif table.shape[1] != len(self):
            raise ValueError(
                f"X has {table.shape[1]} features, but mixwell is expecting {len(self)} features as input."
            )
        return places


def _encode(
    column: Column, table: ArrayInput | FrameInput | EncodedInput, places: dict[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    n_rows = table.shape[0]
    if isinstance(table, EncodedInput):
        return table.array[:, places[column.name]], np.zeros(n_rows, bool)
    if column.kind == "identifier":
        return column.encode(Values("", np.broadcast_to(np.nan, n_rows)))
    return column.encode(table.column(places[column.name], column.name))


def _is_measure(column: Column) -> bool:
    return column.bounds is not None and not column.levels


def _identifier_warning(keys: list[Any]) -> IdentifierWarning:
    subject = (
        f"Column {keys[0]!r} looks" if len(keys) == 1 else f"Columns {listing(keys, 20, repr)} each look"
    )
    return IdentifierWarning(
        f"{subject} like an identifier, which the model neither uses nor saves. Drop it, or ask for it: "
        f"categorical=[{keys[0]!r}] uses it as levels, and categorical={{{keys[0]!r}: False}} as numbers."
    )


def _position(key: Any, names: list[str]) -> int:
    if isinstance(key, str):
        require_columns([key], names)
        return names.index(key)
    if is_whole(key) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise ValueError(f"{key!r} is neither a column's name nor a position from 0 to {len(names) - 1}.")


def _overrides_by_position(categorical: Categorical, names: list[str]) -> dict[int, Override]:
    if categorical is None:
        return {}
    if isinstance(categorical, Mapping):
        for key, order in categorical.items():
            is_list = isinstance(order, Iterable) and not isinstance(order, str | set)
            if not (is_list or order is None or order is False):
                raise ValueError(f"categorical[{key!r}] must be a list of levels in order, None or False.")
        return {_position(key, names): order for key, order in categorical.items()}
    keys = (
        [categorical]
        if isinstance(categorical, str) or not isinstance(categorical, Iterable)
        else [*categorical]
    )
    if len(keys) == len(names) and all(isinstance(key, bool | np.bool_) for key in keys):
        keys = [position for position, is_chosen in enumerate(keys) if is_chosen]
    return {_position(key, names): None for key in keys}
