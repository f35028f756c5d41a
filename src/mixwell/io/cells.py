"""Split a text file or a workbook into cells of text. What the cells mean is decided elsewhere."""

import datetime
import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import python_calamine

from mixwell.aliases import FilePath
from mixwell.memory import free_bytes, require_memory

from .text import decode
from .words import listing

LoneComma = Literal["delimiter", "decimal", "either"]

_PARQUET_MAGIC = b"PAR1"
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_MAX_PADDED_CELLS = 10_000_000
# Memory at the least: to decode a text file, to split it into cells, and to unpack Parquet.
_BYTES_PER_BYTE, _BYTES_PER_CELL, _BYTES_PER_VALUE = 4, 32, 8
_SNIFFED_LINES = 40
_SNIFFED_CHARACTERS = 10_000
_COMMA_DECIMAL = re.compile(r"\s*[-+\u2212]?[\d. ]+(,\d+)?([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Cells:
    """A rectangle of stripped text, with null for an empty cell."""

    text: pl.DataFrame
    row_numbers: pl.Series  # Each row's place in the file, from 1.
    widths: pl.Series  # How many cells the file spelt out in each row: 0 for a blank line.
    delimiter: str | None  # None for a workbook.

    def rows(self, which: slice | pl.Series) -> "Cells":
        """Keep a slice of the rows, or those where a mask is true."""
        if isinstance(which, slice):
            return Cells(self.text[which], self.row_numbers[which], self.widths[which], self.delimiter)
        numbers, widths = self.row_numbers.filter(which), self.widths.filter(which)
        return Cells(self.text.filter(which), numbers, widths, self.delimiter)

    def filled(self) -> pl.Series:
        """The number of cells in each row that are not empty."""
        return self.text.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()

    def trimmed(self) -> "Cells":
        """Drop the empty rows above and below the contents."""
        used = (self.filled() > 0).arg_true()
        if used.is_empty():
            raise ValueError("it is empty.")
        return self.rows(slice(used[0], used[-1] + 1))

    def with_text(self, text: pl.DataFrame) -> "Cells":
        """The same rows, with other columns."""
        return replace(self, text=text)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, python_calamine.CalamineError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(f"{path}: it is damaged, or is not a table ({reason!r}).") from error


def read_cells(
    path: FilePath, sheet: str | None = None, lone_comma: LoneComma = "delimiter"
) -> Cells | pl.DataFrame:
    """The cells of a text file or workbook, or the already typed frame of a Parquet file.

    `lone_comma` says what the comma is in a file with no header whose lines all look like `1,5`.
    """
    require_memory(Path(path).stat().st_size, "reading it", "split it into smaller files.", _BYTES_PER_BYTE)
    content = Path(path).read_bytes()
    if content.startswith(_PARQUET_MAGIC) and b"\0" in content:
        table = pl.scan_parquet(content)
        _require_room(table.select(pl.len()).collect().item(), len(table.collect_schema()), _BYTES_PER_VALUE)
        return table.collect()
    if content.startswith(_WORKBOOK_MAGICS):
        return _workbook_cells(content, sheet).trimmed()
    text = decode(content)
    del content
    return _text_cells(text, lone_comma).trimmed()


def spelt_out(table: pl.DataFrame) -> Cells:
    """A Parquet file's names and cells, so that labels are found in one way for all formats."""
    text = pl.concat([pl.DataFrame({name: [name] for name in table.columns}), table.cast(pl.String)])
    widths = pl.repeat(text.width, text.height, eager=True)
    return Cells(text, pl.int_range(text.height, eager=True), widths, None)


def _require_room(n_rows: int, n_columns: int, cell_bytes: int) -> None:
    remedy = f"about {free_bytes() // max(n_columns * cell_bytes, 1):,} of them would fit."
    require_memory(n_rows * n_columns, f"reading its {n_rows:,} rows", remedy, cell_bytes)


def _text_cells(text: str, lone_comma: LoneComma) -> Cells:
    text = re.sub(r"\Asep=.(?=\n)", "", text)  # A hint for Excel, which is no row.
    delimiter = _find_delimiter(text, lone_comma)
    if delimiter == " ":  # Aligned columns: a run of spaces outside quotes is one delimiter.
        text = re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)
    if '"' in text and delimiter != " ":  # Polars sees a quote only if it touches the delimiter.
        text = _close_gaps_around_quotes(text, delimiter)
    source = text.encode() + b"\n"
    widths = _row_widths(source, delimiter)
    _require_room(len(widths), int(widths.max()), _BYTES_PER_CELL)
    schema = {str(position): pl.String for position in range(widths.max())}
    # A full first row of our own fixes the width, and keeps leading blank lines from being skipped.
    source = f"{delimiter.join(schema)}\n".encode() + source
    cells = _strip(pl.read_csv(source, separator=delimiter, schema=schema))
    widths[(widths == 1) & cells[:, 0].is_null().to_numpy()] = 0
    return Cells(cells, pl.int_range(1, cells.height + 1, eager=True), pl.Series(widths), delimiter)


def _find_delimiter(text: str, lone_comma: LoneComma) -> str:
    lines = [line.strip(" ") for line in text[:1_000_000].split("\n", 1000)[:1000] if line.strip()]
    if not lines or _is_column_of_decimals(lines, lone_comma):
        return _NO_DELIMITER
    lines = lines[:_SNIFFED_LINES]
    # A character that most lines lack belongs to a title or to a cell.
    shares = {mark: sum(mark in line for line in lines) / len(lines) for mark in _DELIMITERS}
    candidates = [mark for mark in shares if shares[mark] >= 0.5]
    # Decimals and names put commas in every line too, but nothing else does that for the other marks.
    if in_every_line := [mark for mark in shares if shares[mark] == 1]:
        candidates = [mark for mark in in_every_line if mark != ","] or [","]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates and not re.search(r'(^|\s)[-+]?[.,]?\d[-+.,\deE]*(\s|$)|" +"', lines[-1]):
        return _NO_DELIMITER  # Spaces divide numbers, but join words.
    import clevercsv  # slow to import, and seldom needed

    sample = re.sub(" +", " ", "\n".join(lines))[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates or [" "])
    if dialect is None and candidates:
        raise ValueError(f"cannot tell which of {listing(map(repr, candidates))} separates the columns.")
    return (dialect and dialect.delimiter) or _NO_DELIMITER


def _is_column_of_decimals(lines: list[str], lone_comma: LoneComma) -> bool:
    """Whether lines such as `1,5` are one number each, which no dialect detector can know."""
    numeric = [bool(_COMMA_DECIMAL.fullmatch(line)) for line in lines]
    if not any(numeric):
        return False
    start = numeric.index(True)
    body = [line for line in lines[start:] if re.search(r"\d", line)]
    if not all(_COMMA_DECIMAL.fullmatch(line) and " " not in line for line in body):
        return False
    if start > 0:
        return "," not in lines[start - 1]
    # With no header, a first field that never repeats or falls may well be a time.
    firsts = [float(re.sub(r"\D", "", line.partition(",")[0]) or 0) for line in body]
    return lone_comma == "decimal" or (lone_comma == "either" and firsts != sorted(set(firsts)))


def _close_gaps_around_quotes(text: str, delimiter: str) -> str:
    if ' "' not in text and '" ' not in text:
        return text
    edge = re.escape(delimiter)
    return re.sub(rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]++|"")*+") *+(?={edge}|$)', r"\1", text)


def _row_widths(source: bytes, delimiter: str) -> np.ndarray:
    """Polars pads a short row, and joins rows between stray quotes, without a word: count the cells here."""
    letters = np.frombuffer(source, np.uint8)
    is_edge = letters == ord(delimiter)
    is_edge |= letters == ord("\n")
    if b'"' in source:
        is_quote = letters == ord('"')
        quotes = np.flatnonzero(is_quote)
        # The letter before an opening quote, or after a closing one, ends a cell or doubles the quote.
        outside = quotes + np.resize([-1, 1], len(quotes))
        strays = quotes[~(is_edge[outside] | is_quote[outside])]
        if len(strays) or len(quotes) % 2:
            line = 1 + source.count(b"\n", 0, strays[0] if len(strays) else quotes[-1])
            raise ValueError(
                f'there is a stray quote in line {line}. Put the cell in quotes, and write its own as "".'
            )
        is_edge &= ~np.logical_xor.accumulate(is_quote)
    widths = np.diff(np.flatnonzero(letters[is_edge] == ord("\n")), prepend=-1)
    if len(widths) * widths.max() > max(_MAX_PADDED_CELLS, 20 * widths.sum()):
        raise ValueError(f"row {widths.argmax() + 1} has {widths.max():,} cells, far more than the others.")
    return widths


def _workbook_cells(content: bytes, sheet: str | None) -> Cells:
    workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=True) for name in workbook.sheet_names}
    used = [name for name in sheets if sheets[name].start is not None]
    if not used:
        raise ValueError("it is empty.")
    tables = [name for name in used if sheets[name].height > 1 and sheets[name].width > 1] or used
    if sheet is None and len(tables) == 1:
        sheet = tables[0]
    if sheet not in used:
        raise ValueError(f"its sheets are {listing(map(repr, used))}. Choose one with --sheet.")
    rows = sheets[sheet].to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheets[sheet].merged_cell_ranges or []:
        if left == right < len(rows[0]):  # A value merged down a column belongs to each of its rows.
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    columns = enumerate(zip(*rows, strict=True))
    cells = pl.DataFrame({str(position): [_spell(value) for value in values] for position, values in columns})
    widths = pl.Series([len(row) if row.count("") < len(row) else 0 for row in rows])
    return Cells(_strip(cells), pl.int_range(1, cells.height + 1, eager=True), widths, None)


def _spell(value: object) -> str:
    """A workbook's value as text that reads back as the same value."""
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from ever being taken for a thousand.
        return re.sub(r"^(-?\d{1,3}\.\d{3})$", r"\g<1>0", repr(value).removesuffix(".0"))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return unicodedata.normalize("NFC", str(value))


def _strip(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.all().str.strip_chars()).select(pl.when(pl.all() != "").then(pl.all()))
