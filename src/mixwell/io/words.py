"""Names and numbers as they are put in a message."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def printable_lines(text: str) -> str:
    """The same, but keep line ends and tabs."""
    return re.sub(r"[^\n\t]+", lambda match: printable(match[0]), text)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def scientific(log_value: float, digits: int) -> str:
    """A number given by its logarithm, which may be beyond the range of doubles."""
    return f"{Context(Emax=MAX_EMAX, Emin=MIN_EMIN).exp(Decimal(log_value)):.{digits - 1}e}".replace("+", "")


def require_distinct(names: Iterable[object], things: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{count} {things} are named {name!r}. Give each its own name.")


def listing(items: Iterable[Any], limit: int = 8, spell: Callable[[Any], str] = str) -> str:
    """The first few items."""
    items = items if isinstance(items, Sequence) else list(items)
    words = ", ".join(printable(spell(item)) for item in items[:limit])
    return words + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def require_columns(wanted: Iterable[str], present: Iterable[str]) -> None:
    """Raise an error that names the columns which are not there."""
    names = dict.fromkeys(present)
    wanted = list(wanted)
    if absent := [name for name in wanted if name not in names]:
        spare = {name.casefold(): name for name in sorted(set(names).difference(wanted))}
        close = difflib.get_close_matches(absent[0].casefold(), spare, n=1)
        hint = f"Did you mean {spare[close[0]]!r}?" if close else f"The columns are {listing(names, 20)}."
        raise ValueError(f"there is no column named {listing(map(repr, absent))}. {hint}")
