"""One word, typed in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from .words import require_columns

_LONGEST_CODE = 2
_REPEATED_LETTERS = re.compile(r"(?i)(?:([a-z])(?:/?\1)++\W*)+")


def folded(label: str) -> str:
    """The same for Male, MALE and "male.". Short codes such as A/a and A/A may well differ, and stay as they are."""
    word = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    return word if sum(map(str.isalpha, word)) > _LONGEST_CODE or word == "no" else label


def has_plain_case(label: str) -> bool:
    """Otherwise its capitals may carry meaning, as in the genotypes AaBb and aabb."""
    is_plain = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    return is_plain and not _REPEATED_LETTERS.fullmatch(label)


def respelt(names: list[str], wanted: Iterable[str]) -> list[str]:
    """The names, with a wanted one in place of the only one that differs from it in case or spacing alone."""
    wanted, present, spare = set(wanted), set(names), defaultdict(list)
    for name in present - wanted:
        spare[folded(name)].append(name)
    alike = {name: spare[folded(name)] for name in sorted(wanted - present)}
    changes = {found[0]: name for name, found in alike.items() if len(found) == 1}
    return [changes.get(name, name) for name in names]


def find_columns(wanted: list[str], present: list[str]) -> list[str]:
    """The wanted names as a table spells them. All must be there."""
    names = respelt(wanted, present)
    require_columns(names, present)
    return names


def merge_spellings(column: pl.Series, name: str) -> tuple[pl.Series, dict[str, str]]:
    """A column of text with each level in its commonest spelling, and the spellings that were replaced."""
    counts = (
        column.drop_nulls()
        .cast(pl.String)
        .rename("level")
        .value_counts()
        .sort("count", "level", descending=True)
    )
    usual: dict[str, str] = {}
    changes = {}
    for level in counts["level"]:
        if (other := usual.setdefault(folded(level), level)) != level:
            if not (has_plain_case(level) and has_plain_case(other)):
                raise ValueError(
                    f"column {name!r} has both {other!r} and {level!r}. "
                    "Spell them alike, or name the column in --categorical to keep them apart."
                )
            changes[level] = other
    return column.cast(pl.String).replace(changes) if changes else column, changes
