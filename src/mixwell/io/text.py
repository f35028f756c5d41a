"""Text on its way in from a file."""

import math
import unicodedata
from pathlib import Path

import charset_normalizer

from mixwell.aliases import FilePath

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
