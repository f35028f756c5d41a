"""How a file writes a column's values. A model keeps this, to read new rows as it read its own."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Self

_THRU = " thru "


@dataclass(frozen=True)
class Notation:
    """What was settled in reading one column. An empty field was never put to the test.

    Attributes
    ----------
    decimal : str
        The decimal mark, "." or ",".
    marks : str
        Which of "." and "," occur in the numbers, for decimals or for thousands.
    unit : str
        A currency, or "%".
    date_order : str
        "dmy" or "mdy", for dates such as 01/02/2024.
    missing : tuple of str
        The codes that stand for a missing value. A range of them is written "97 thru 99".
    labels : tuple of (str, str)
        Each code that was replaced by a value label, and that label.
    """

    decimal: str = ""
    marks: str = ""
    unit: str = ""
    date_order: str = ""
    missing: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()

    @property
    def missing_ranges(self) -> list[tuple[float, float]]:
        """The lowest and highest number of each code for a missing value that is a number or a range."""
        ends = ([*map(parse_number, code.lower().split(_THRU, 1))] for code in self.missing)
        return [
            (low, high) for each in ends if (low := each[0]) is not None and (high := each[-1]) is not None
        ]

    def is_missing(self, numbers: Any) -> Any:
        """Whether a number, or each of an array or a series, is a code for a missing value."""
        return reduce(or_, ((numbers >= low) & (numbers <= high) for low, high in self.missing_ranges), False)

    def is_missing_text(self, text: str) -> bool:
        """Whether a cell or a level is such a code, however a number is written."""
        return text in self.missing or (
            (number := parse_number(text)) is not None and self.is_missing(number)
        )

    def joined(self, other: Self) -> Self | None:
        """The notation of two parts of one column, or None if they contradict each other."""
        pairs = {name: {getattr(self, name), getattr(other, name)} - {""} for name in _SETTLED}
        if any(len(found) > 1 for found in pairs.values()):
            return None
        settled = {name: "".join(found) for name, found in pairs.items()}
        marks = "".join(sorted({*self.marks, *other.marks}))
        return type(self)(**settled, marks=marks, missing=other.missing, labels=other.labels)

    def to_json(self) -> dict[str, Any]:
        """The fields that are not empty, as text and lists."""
        plain = vars(self) | {"missing": list(self.missing), "labels": dict(self.labels)}
        return {name: value for name, value in plain.items() if value}

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The inverse of `to_json`. Anything that it could not have written raises ValueError."""
        empty: dict[str, Any] = vars(cls()) | {"missing": [], "labels": {}}
        match empty | saved if isinstance(saved, dict) else None:
            case {
                "decimal": ("" | "." | ",") as decimal,
                "marks": ("" | "." | "," | ",.") as marks,
                "unit": str(unit),
                "date_order": ("" | "dmy" | "mdy") as date_order,
                "missing": list(missing),
                "labels": dict(labels),
            } if all(isinstance(text, str) for text in (*missing, *labels.values())):
                return cls(decimal, marks, unit, date_order, tuple(missing), tuple(labels.items()))
        raise ValueError("the notation of a column is damaged")


_SETTLED = ("decimal", "unit", "date_order")


def spell_range(low: float, high: float) -> str:
    """The code for these numbers and all between them."""
    return _THRU.join(dict.fromkeys(str(float(end)).removesuffix(".0") for end in (low, high)))


def parse_number(text: str) -> float | None:
    """The number that a label or a code spells, if any."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None
