"""Writing results."""

import os
from collections.abc import Iterator, Sequence
from typing import TextIO

import polars as pl

from mixwell.aliases import FilePath
from mixwell.storage import atomic_write, is_stream, open_stream, require_writable

from .words import printable_lines

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_ROWS_PER_WRITE = 50_000


def write_csv(frame: pl.DataFrame, destination: TextIO | FilePath) -> None:
    """Write to a text stream, or atomically to a path. Text that looks like a formula gains an apostrophe."""
    text = [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    frame = frame.with_columns(_defuse(frame[name].cast(pl.String)) for name in text)
    frame.columns = _defuse(pl.Series(frame.columns, dtype=pl.String)).to_list()
    if not isinstance(destination, str | os.PathLike):
        destination.writelines(_csv_text(frame, destination.isatty()))
        return
    with open_stream(destination) if is_stream(destination) else atomic_write(destination) as file:
        file.writelines(lines.encode() for lines in _csv_text(frame, file.isatty()))


def _csv_text(frame: pl.DataFrame, for_terminal: bool) -> Iterator[str]:
    for start in range(0, max(frame.height, 1), _ROWS_PER_WRITE):
        lines = frame.slice(start, _ROWS_PER_WRITE).write_csv(include_header=start == 0)
        yield printable_lines(lines) if for_terminal else lines


def write_parquet(frame: pl.DataFrame, path: FilePath) -> None:
    """Write atomically. Parquet keeps types, and no spreadsheet runs its text."""
    with atomic_write(path) as file:
        frame.write_parquet(file)


def as_csv_column(column: pl.Series) -> pl.Series:
    """Parquet has types that CSV has not."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise ValueError(f"column {column.name!r} has type {column.dtype}, which CSV cannot hold.")
    return column.alias("").dt.to_string().alias(column.name) if column.dtype == pl.Duration else column


def _refuse_overwrite(output: FilePath | None, *inputs: FilePath | None) -> None:
    """Raise if `output` is one of the inputs, under any name or link."""
    if output is None or not os.path.isfile(output):
        return
    for path in inputs:
        if path is not None and os.path.exists(path) and os.path.samefile(output, path):
            raise ValueError(f"writing {output} would overwrite the input {path}. Choose another name.")


def check_outputs(
    outputs: Sequence[FilePath | None], inputs: Sequence[FilePath | None], *, allow_streams: bool = True
) -> None:
    """Before long work: each output can be written, and is neither an input nor another output.

    Turn off `allow_streams` if the outputs will be read back or rewritten, which a pipe cannot be.
    """
    paths = [path for path in outputs if path is not None]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise ValueError("two outputs name the same file. Give each its own.")
    for path in paths:
        _refuse_overwrite(path, *inputs)
        require_writable(path, allow_stream=allow_streams)


def _defuse(text: pl.Series) -> pl.Series:
    name, text = text.name, text.alias("")  # Polars takes a name such as ^a$ for a pattern.
    could_run = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(could_run.fill_null(False), text).alias(name)
