"""A short cut for a large square matrix, as programs write it: numbers are parsed without becoming text.

It accepts only layouts with one possible meaning, and leaves the rest, and all errors, to the full reader.
"""

import csv
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl

from mixwell.aliases import FilePath

from .column_types import is_missing, is_number

# The full reader takes a few milliseconds on a file smaller than this.
LEAST_BYTES = 50_000


def read_plain_square(path: FilePath) -> tuple[np.ndarray, list[str] | None] | None:
    """The matrix and its labels, or None if the file is not of this kind."""
    if not Path(path).is_file() or Path(path).stat().st_size < LEAST_BYTES:  # A pipe can be read only once.
        return None
    try:
        return _parse(Path(path).read_bytes())
    except UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError:
        return None


def _parse(content: bytes) -> tuple[np.ndarray, list[str] | None] | None:
    line = content[: max(content.find(b"\n"), 0)].decode("utf-8-sig")
    delimiter = max(",\t ", key=line.count)
    first = next(csv.reader([line], delimiter=delimiter), [])
    if len(first) < 2 or len(first) ** 2 > len(content):
        return None
    schema = {str(column): pl.Float64 if column else pl.String for column in range(len(first))}
    rest = pl.read_csv(content, separator=delimiter, has_header=False, skip_lines=1, schema=schema)
    side, numbers = rest[:, 0], rest[:, 1:].to_numpy()

    labels = None
    if not is_number(first[0]) and first[1:] == side.to_list():
        labels = first[1:]
    elif rest.height == len(first) - 2 and _are_words([first[0], *side]):
        labels, numbers = [first[0], *side], np.vstack([_floats(first[1:]), numbers])
    else:
        numbers = np.column_stack([_floats(side), numbers])
        if rest.height == len(first) - 1:
            numbers = np.vstack([_floats(first), numbers])
        elif _are_words(first) or first == list(map(str, range(len(first)))):
            labels = first
        else:
            return None
    is_square = numbers.shape[0] == numbers.shape[1] and np.isfinite(numbers).all()
    return (np.ascontiguousarray(numbers), labels) if is_square and _are_tidy(labels or []) else None


def _floats(cells: list[str] | pl.Series) -> np.ndarray:
    return pl.Series(cells).cast(pl.Float64, strict=False).to_numpy()


def _are_words(cells: list[str]) -> bool:
    return not any(is_number(cell) or is_missing(cell) for cell in cells)


def _are_tidy(labels: list[str]) -> bool:
    is_tidy = all(label and label == unicodedata.normalize("NFC", label.strip()) for label in labels)
    return is_tidy and len(set(labels)) == len(labels)
