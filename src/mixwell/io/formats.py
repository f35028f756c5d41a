"""Open a file, unpack it, and tell its format from its first bytes."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from mixwell.aliases import FilePath
from mixwell.memory import require_memory

from .words import listing

_HEAD_BYTES, _PIECE_BYTES = 1024, 2**24
_BYTES_PER_BYTE = 4  # to hold a file and what is made of it, at the least
_MOST_WRAPPINGS = 3
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_READ = {
    rb"PK(\x03\x04|\x05\x06)": "zip",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"PAR1.*\0": "parquet",
    rb"ARROW1\0": "feather",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": "dta",
    rb"\$FL[23]@": "sav",
    rb".{40}ASCII SPSS PORT FILE": "por",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "xport",
    rb"RD[ABX][23]\r?\n|[BX]\n(\0\0\0[\2\3]|[\2\3]\0\0\0)": "r",
    # The zeros are those of UTF-16. Comments are not JSON, but it is the JSON reader that can say so.
    rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?((#|//|```)[^\n]*\n)*[\s\0]*(\[[\s\0]*)?\{[\s\0]*"': "json",
}
_NOT_READ = {
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3\0": "an SQLite database",
    rb".{8}DUCK.\0": "a DuckDB database",
    rb"\0\x01\0\0Standard (Jet|ACE) DB": "an Access database",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a NetCDF file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ORC[\x00-\x1f].*\0": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"FEA1\0": "a Feather file of version 1",
    rb"\xff{4}..\0\0": "an Arrow stream",
    rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0": "a dBase file",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog of formats",
    rb"\*\*COMPRESSED\*\* ": "a SAS CPORT file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>])": "a web page",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML file",
    rb"\{\\rtf": "an RTF document",
    rb"(?i:(%[^\n]*\n|\s)*@relation\s)": "an ARFF file",
}
_NOT_UNPACKED = {
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar[\0 ]": "a tar archive",
}
_ZIPPED_BOOKS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
_ZIPPED_OTHERS = {"word/document.xml": "a Word document", "Index/Document.iwa": "an Apple Numbers document"}
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|codebook).*|.*\.(md|pdf|html?|docx?|names)")
_EXPORT = "which mixwell does not read. Export the table as CSV or Parquet."


class Source(NamedTuple):
    """An unpacked file."""

    format: str
    stream: IO[bytes]  # It can be rewound.
    sheet: str | None  # None once it has chosen a file in an archive.


@contextmanager
def opened(path: FilePath, sheet: str | None) -> Iterator[Source]:
    """The contents of a file, or of the one that it compresses. `sheet` chooses among those of a zip."""
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(open(path, "rb"))
        if not stream.seekable():
            stream = io.BytesIO(read_all(stream))
        for _ in range(1 + _MOST_WRAPPINGS):
            head = stream.read(_HEAD_BYTES)
            stream.seek(0)
            if decompress := _look_up(_COMPRESSIONS, head):
                stream = stack.enter_context(decompress(stream))
                continue
            format = _format_of(head)
            if format == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                format = _format_of_zip(archive.namelist())
            if format != "zip":
                stream.seek(0)
                yield Source(format, stream, sheet)
                return
            member, sheet = _choose_member(archive, sheet)
            stream = stack.enter_context(archive.open(member))
        raise ValueError("it is packed many times over. Unpack it first.")


def read_all(stream: IO[bytes]) -> bytes:
    """The rest of a stream, whose length is not known until it is unpacked."""
    content = io.BytesIO()
    while piece := stream.read(_PIECE_BYTES):
        content.write(piece)
        require_memory(content.tell(), "reading it", "split it into smaller files.", _BYTES_PER_BYTE)
    return content.getvalue()


def _look_up(table: dict[bytes, Any], head: bytes) -> Any:
    return next((found for pattern, found in table.items() if re.match(pattern, head, re.DOTALL)), None)


def _format_of(head: bytes) -> str:
    if format := _look_up(_READ, head):
        return format
    if name := _look_up(_NOT_READ, head):
        raise ValueError(f"it is {name}, {_EXPORT}")
    if name := _look_up(_NOT_UNPACKED, head):
        raise ValueError(f"it is {name}. Unpack it first, or use gzip or zip.")
    return "text"


def _format_of_zip(names: list[str]) -> str:
    for name in _ZIPPED_OTHERS.keys() & names:
        raise ValueError(f"it is {_ZIPPED_OTHERS[name]}, {_EXPORT}")
    return next((_ZIPPED_BOOKS[name] for name in names if name in _ZIPPED_BOOKS), "zip")


def _choose_member(archive: zipfile.ZipFile, sheet: str | None) -> tuple[str, str | None]:
    """The table among an archive's files, and `sheet` if it is still to be used."""
    paths = {info.filename: PurePosixPath(info.filename) for info in archive.infolist() if not info.is_dir()}
    names = [name for name, path in paths.items() if not path.name.startswith(".")]
    if not names:
        raise ValueError("it is empty.")
    asked = [name for name in names if sheet in (name, paths[name].name)]
    tables = asked or [name for name in names if not _NOTES.fullmatch(paths[name].name)] or names
    if len(tables) > 1:
        raise ValueError(f"it holds the files {listing(map(repr, tables))}. Choose one with --sheet.")
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise ValueError("it is locked with a password. Unpack it first.")
    return tables[0], None if asked else sheet
