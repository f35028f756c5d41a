"""Text on its way in from a file, and out to a terminal."""

import difflib
import math
import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import charset_normalizer

FilePath = str | os.PathLike[str]
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: FilePath) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, with each line ending in a plain newline."""
    return decode(Path(path).read_bytes())


def decode(content: bytes) -> str:
    """The text that a file's bytes spell, with accents composed so that words which look equal are equal."""
    # A table is not prose, so how tidy its text looks is no evidence: valid UTF-8 is UTF-8.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or "\0" in str(match):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return unicodedata.normalize("NFC", str(match)).replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, for a message."""
    words = [printable(str(item)) for item in items]
    return ", ".join(words[:limit]) + (f" and {len(words) - limit:,} more" if len(words) > limit else "")


def require_columns(wanted: Iterable[str], present: Iterable[str]) -> None:
    """Raise an error that names the columns which are not there."""
    names = dict.fromkeys(present)
    wanted = list(wanted)
    if absent := [name for name in wanted if name not in names]:
        spare = {name.casefold(): name for name in sorted(set(names).difference(wanted))}
        close = difflib.get_close_matches(absent[0].casefold(), spare, n=1)
        hint = f"Did you mean {spare[close[0]]!r}?" if close else f"The columns are {listing(names, 20)}."
        raise ValueError(f"there is no column named {listing(map(repr, absent))}. {hint}")
