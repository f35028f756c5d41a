"""Text on its way in from a file."""

import math
import re
import unicodedata
from pathlib import Path

import charset_normalizer

from mixwell.aliases import FilePath

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: FilePath) -> str:
    """Read a file in UTF-8, UTF-16 or Windows-1252.

    Parameters
    ----------
    path : path

    Returns
    -------
    str
        With each line ending in a plain newline, and accents composed.
    """
    return decode(Path(path).read_bytes())


def decode(content: bytes, n_lines_above: int = 0) -> str:
    """The text that a file's bytes spell, with accents composed so that words which look equal are equal."""
    # A table is not prose, so neither how tidy it looks nor a charset that a cell names is evidence.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if b"\0" not in content and (match is None or match.encoding == "cp1252"):
        _refuse_spoilt_utf_8(content, n_lines_above)
    if match is None or "\0" in str(match):
        raise ValueError(
            "it is not text in UTF-8, UTF-16 or Windows-1252, nor any format that mixwell reads."
        )
    return unicodedata.normalize("NFC", str(match)).replace("\r\n", "\n").replace("\r", "\n")


def _refuse_spoilt_utf_8(content: bytes, n_lines_above: int) -> None:
    """Read as Windows-1252 for the sake of one bad byte, every other accent would be garbled."""
    text = content.decode(errors="surrogateescape")
    bad, good = re.findall("[\udc80-\udcff]", text), re.findall("[^\0-\x7f\udc80-\udcff]", text)
    # Windows-1252 spells a letter of UTF-8 by chance now and then, but hardly ever a western one.
    if bad and (len(good) >= len(bad) or min(good, default="\u0100") <= "\xff"):
        line = n_lines_above + 1 + text.count("\n", 0, text.index(bad[0]))
        raise ValueError(
            f"it is UTF-8, but for a byte in line {line}. Retype that line, and save it as UTF-8."
        )
