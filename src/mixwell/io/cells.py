"""Split a text file or a workbook into cells of text. What the cells mean is decided elsewhere."""

import datetime
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import clevercsv
import polars as pl
import python_calamine

from .text import FilePath, decode, listing

_PARQUET_MAGIC = b"PAR1"
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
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


def read_cells(path: FilePath, sheet: str | None = None, one_column: bool = False) -> Cells | pl.DataFrame:
    """The cells of a text file or workbook, or the already typed frame of a Parquet file.

    `one_column` says that one column is expected, so that a line such as `1,5` is probably one number.
    """
    content = Path(path).read_bytes()
    if content.startswith(_PARQUET_MAGIC) and b"\0" in content:
        return pl.read_parquet(content)
    if content.startswith(_WORKBOOK_MAGICS):
        return _workbook_cells(content, sheet).trimmed()
    text = decode(content)
    del content
    return _text_cells(text, one_column).trimmed()


def _text_cells(text: str, one_column: bool) -> Cells:
    delimiter = _find_delimiter(text, one_column)
    if delimiter == " ":  # Aligned columns: a run of spaces outside quotes is one delimiter.
        text = re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)
    if '"' in text and delimiter != " ":  # Polars sees a quote only if it touches the delimiter.
        text = _close_gaps_around_quotes(text, delimiter)
    widths = _row_widths(text, delimiter)
    schema = {str(position): pl.String for position in range(max(1, widths.to_numpy().max()))}
    # A full first row of our own fixes the width, and keeps leading blank lines from being skipped.
    source = f"{delimiter.join(schema)}\n{text}\n".encode()
    try:
        cells = pl.read_csv(source, separator=delimiter, schema=schema)
    except pl.exceptions.ComputeError:
        cells = None
    if cells is None or cells.height != len(widths):
        lines = enumerate(text.split("\n"), start=1)
        where = next((f" in line {number}" for number, line in lines if line.count('"') % 2), "")
        raise ValueError(f'there is a stray quote{where}. Put the cell in quotes, and write its own as "".')
    return _stripped(cells, widths, delimiter)


def _find_delimiter(text: str, one_column: bool) -> str:
    lines = [line.strip(" ") for line in text[:1_000_000].split("\n", 1000)[:1000] if line.strip()]
    if _is_column_of_decimals(lines, one_column):
        return _NO_DELIMITER
    lines = lines[:_SNIFFED_LINES]
    # A character that most lines lack belongs to a title or to a cell.
    candidates = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines)]
    if len(candidates) == 1:
        return candidates[0]
    # Decimal commas can outnumber the true delimiter, but a header has none.
    if in_all := [mark for mark in candidates if sum(mark in line for line in lines) == len(lines)]:
        candidates = in_all
    sample = re.sub(" +", " ", "\n".join(lines))[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates or [" "]) if sample else None
    if dialect is None and candidates:
        raise ValueError(f"cannot tell which of {listing(map(repr, candidates))} separates the columns.")
    return (dialect and dialect.delimiter) or _NO_DELIMITER


def _is_column_of_decimals(lines: list[str], one_column: bool) -> bool:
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
    return one_column and firsts != sorted(set(firsts))


def _close_gaps_around_quotes(text: str, delimiter: str) -> str:
    if f'{delimiter} "' not in text and '" ' not in text:
        return text
    edge = re.escape(delimiter)
    return re.sub(rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]++|"")*+") *+(?={edge}|$)', r"\1", text)


def _row_widths(text: str, delimiter: str) -> pl.Series:
    """Polars pads a short row without a word, so count each row's cells apart from it."""
    whole = pl.Series([text])
    if '"' in text:
        whole = whole.str.replace_all('"[^"]*"', "q")
    lines = whole.str.split("\n")[0]
    is_blank = lines.str.strip_chars(" ") == ""
    return (lines.str.count_matches(delimiter, literal=True) + 1) * ~is_blank


def _workbook_cells(content: bytes, sheet: str | None) -> Cells:
    workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    used = [name for name in workbook.sheet_names if workbook.get_sheet_by_name(name).start is not None]
    if not used:
        raise ValueError("it is empty.")
    if sheet is None and len(used) == 1:
        sheet = used[0]
    if sheet not in used:
        raise ValueError(f"its sheets are {listing(map(repr, used))}. Choose one with --sheet.")
    rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    columns = enumerate(zip(*rows, strict=True))
    cells = pl.DataFrame({str(position): [_spell(value) for value in values] for position, values in columns})
    return _stripped(cells, pl.repeat(cells.width, cells.height, eager=True), None)


def _spell(value: object) -> str:
    """A workbook's value as text that reads back as the same value."""
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from ever being taken for a thousand.
        return re.sub(r"^(-?\d{1,3}\.\d{3})$", r"\g<1>0", repr(value).removesuffix(".0"))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(value)


def _stripped(cells: pl.DataFrame, widths: pl.Series, delimiter: str | None) -> Cells:
    stripped = pl.all().str.strip_chars()
    text = cells.select(pl.when(stripped != "").then(stripped))
    return Cells(text, pl.int_range(1, text.height + 1, eager=True), widths, delimiter)
