"""Send each format to its reader, and name the file in whatever goes wrong."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import python_calamine

from mixwell.aliases import FilePath

from .delimited import LoneComma, text_blocks
from .formats import Source, opened, read_all
from .grid import Cells
from .r_data import read_r
from .statistical import PROGRAMS, read_statistical
from .stored import Stored, read_arrow, read_json
from .workbooks import workbook_cells

__all__ = ["Cells", "blocks_of", "naming", "read_cells", "spelt_out"]

_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, python_calamine.CalamineError)
_DAMAGED_PACKING = (EOFError, OSError, NotImplementedError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except (*_DAMAGE, *_DAMAGED_PACKING) as error:
        if getattr(
            error, "filename", None
        ):  # The system's own complaint, such as that there is no such file.
            raise
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(f"{path}: it is damaged, or is not a table ({reason!r}).") from error


def blocks_of(
    source: Source, lone_comma: LoneComma = "delimiter", whole: bool = False
) -> Iterator[Cells] | Stored:
    """The blocks of cells of a text file or workbook, or the table of a format that names its columns."""
    format, stream, sheet = source
    stream.seek(0)
    if format == "text":
        return text_blocks(stream, lone_comma, whole)
    content = read_all(stream)
    if format in ("parquet", "feather"):
        return read_arrow(content, format)
    if format in PROGRAMS:
        return read_statistical(content, format, sheet)
    if format == "r":
        return read_r(content, sheet)
    return read_json(content) if format == "json" else iter([workbook_cells(content, format, sheet)])


def read_cells(
    path: FilePath, sheet: str | None = None, lone_comma: LoneComma = "delimiter"
) -> Cells | pl.DataFrame:
    """The cells of a text file or workbook, or the frame of a format that names its columns.

    `lone_comma` says what the comma is in a file with no header whose lines all look like `1,5`.
    """
    with opened(path, sheet) as source:
        blocks = blocks_of(source, lone_comma, whole=True)
        return blocks.frame if isinstance(blocks, Stored) else next(blocks).trimmed()


def spelt_out(table: pl.DataFrame) -> Cells:
    """A frame's names and cells, so that labels are found in one way for all formats."""
    text = pl.concat([pl.DataFrame({name: [name] for name in table.columns}), table.cast(pl.String)])
    text.columns = list(map(str, range(text.width)))
    widths = pl.repeat(text.width, text.height, eager=True)
    return Cells(text, pl.int_range(text.height, eager=True), widths, None)
