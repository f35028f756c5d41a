"""What `fit`'s options say about the columns."""

from collections import Counter
from dataclasses import dataclass, field

from mixwell.columns.column import Override
from mixwell.io.column_types import ColumnType
from mixwell.io.spellings import find_columns


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    target: str
    weights: str | None
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    orders: dict[str, list[str]]
    given: dict[str, str]  # the columns for survival, the treatment or the propensity
    exposure: str | None
    groups: dict[str, list[str]] = field(default_factory=dict)  # with each one's slopes
    offset: str | None = None

    def __post_init__(self) -> None:
        levelled = {*self.categorical} - {self.target}
        ordered = {*self.orders} - ({self.target} - {*self.categorical})
        groups = [{self.target}, {self.weights or ""}, {*self.drop}, levelled, ordered]
        groups += [
            {name}
            for name in (*self.given.values(), self.exposure, self.offset, *self.groups)
            if name is not None
        ]
        for name, count in Counter(name for group in groups for name in group).items():
            if count > 1:
                raise ValueError(f"column {name!r} is named by two options that exclude each other. Use one.")

    def as_in(self, columns: list[str]) -> Roles:
        """With each name as the file spells it."""

        def found(name: str) -> str:
            return find_columns([name], columns)[0]

        return Roles(
            found(self.target),
            self.weights and found(self.weights),
            [*map(found, self.drop)],
            [*map(found, self.keep)],
            [*map(found, self.categorical)],
            {found(name): levels for name, levels in self.orders.items()},
            {role: found(name) for role, name in self.given.items()},
            self.exposure and found(self.exposure),
            {found(name): [*map(found, slopes)] for name, slopes in self.groups.items()},
            self.offset and found(self.offset),
        )

    @property
    def overrides(self) -> dict[str, Override]:
        """As in the estimators' `categorical` argument."""
        return {**{name: None for name in self.categorical if name != self.target}, **self.orders}

    def types(self, task: str | None) -> dict[str, ColumnType]:
        """How these roles fix the reading of their columns."""
        types: dict[str, ColumnType] = dict.fromkeys([*self.categorical, *self.orders, *self.groups], "text")
        types |= dict.fromkeys(self.given.values(), "unlabelled")
        numbers = [
            self.weights,
            self.exposure,
            self.offset,
            *map(self.given.get, ("propensity", "upper", "entry")),
        ]
        numbers += [self.target] if task == "regression" else []
        return types | {name: "number" for name in numbers if name is not None}
