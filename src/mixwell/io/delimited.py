"""Split delimited text into cells, a block of rows at a time, so that a long file is never held as text."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Literal

import numpy as np
import polars as pl

from .formats import read_all
from .grid import Cells, require_room, stripped
from .text import decode
from .words import listing

LoneComma = Literal["delimiter", "decimal", "either"]

BLOCK_BYTES = 2**24
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_MAX_PADDED_CELLS = 10_000_000
_SNIFFED_LINES = 40
_SNIFFED_CHARACTERS = 10_000
_COMMA_DECIMAL = re.compile(r"\s*[-+\u2212]?[\d. ]+(,\d+)?([eE][-+]?\d+)?\s*")


def text_blocks(stream: IO[bytes], lone_comma: LoneComma, whole: bool) -> Iterator[Cells]:
    """The cells of each block of rows, or of the `whole` text at once."""
    is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # Its lines end mid-character.
    stream.seek(0)
    delimiter, n_above = None, 0
    for content, is_last in [(read_all(stream), True)] if whole or is_wide else _blocks(stream):
        text = decode(content, n_above)
        if delimiter is None:
            text = re.sub(r"\Asep=.(?=\n)", "", text)  # A hint for Excel, which is no row.
            delimiter = _find_delimiter(text, lone_comma)
        cells = _split(text, delimiter, n_above, is_last)
        del content, text
        yield cells
        n_above += cells.text.height


def _blocks(stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. A short end joins the block before it."""
    block = _whole_rows(stream)
    while len(following := _whole_rows(stream)) >= BLOCK_BYTES:
        yield block, False
        block = following
    yield block + following, True


def _whole_rows(stream: IO[bytes]) -> bytes:
    """A block ends outside quotes, and not among empty rows, which count only if others follow them."""
    pieces = [stream.read(BLOCK_BYTES)]
    n_quotes, n_spare = pieces[0].count(b'"'), BLOCK_BYTES
    while line := stream.readline(BLOCK_BYTES):
        pieces.append(line)
        n_quotes += line.count(b'"')
        n_spare -= len(line) * (n_quotes % 2)  # A stray quote is never closed.
        if not line.endswith(b"\n"):
            pieces.append(read_all(stream))
        elif (n_quotes % 2 == 0 or n_spare < 0) and line.strip(b'",;|\t\r\n '):
            break
    return b"".join(pieces)


def _split(text: str, delimiter: str, n_above: int, is_last: bool) -> Cells:
    if delimiter == " ":  # Aligned columns: a run of spaces outside quotes is one delimiter.
        text = re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)
    if '"' in text and delimiter != " ":  # Polars sees a quote only if it touches the delimiter.
        text = _unspaced_quotes(text, delimiter)
    source = text.encode() + b"\n" * is_last
    widths = _row_widths(source, delimiter, n_above)
    require_room(len(widths), int(widths.max()))
    schema = {str(position): pl.String for position in range(widths.max())}
    # A full first row of our own fixes the width, and keeps leading blank lines from being skipped.
    source = f"{delimiter.join(schema)}\n".encode() + source
    cells = stripped(pl.read_csv(source, separator=delimiter, schema=schema))
    widths[(widths == 1) & cells[:, 0].is_null().to_numpy()] = 0
    row_numbers = pl.int_range(n_above + 1, n_above + cells.height + 1, eager=True)
    return Cells(cells, row_numbers, pl.Series(widths), delimiter, is_last)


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


def _unspaced_quotes(text: str, delimiter: str) -> str:
    if ' "' not in text and '" ' not in text:
        return text
    edge = re.escape(delimiter)
    return re.sub(rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]++|"")*+") *+(?={edge}|$)', r"\1", text)


def _row_widths(source: bytes, delimiter: str, n_above: int) -> np.ndarray:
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
            line = n_above + 1 + source.count(b"\n", 0, strays[0] if len(strays) else quotes[-1])
            raise ValueError(
                f'there is a stray quote in line {line}. Put the cell in quotes, and write its own as "".'
            )
        is_edge &= ~np.logical_xor.accumulate(is_quote)
    widths = np.diff(np.flatnonzero(letters[is_edge] == ord("\n")), prepend=-1)
    if len(widths) * widths.max() > max(_MAX_PADDED_CELLS, 20 * widths.sum()):
        row = n_above + widths.argmax() + 1
        raise ValueError(f"row {row} has {widths.max():,} cells, far more than the others.")
    return widths
