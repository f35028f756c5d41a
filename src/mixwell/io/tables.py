"""Read a table with named columns: whole, or a batch of rows at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from mixwell.aliases import FilePath
from mixwell.memory import require_memory

from .cells import blocks_of, naming
from .column_types import CellReader, ColumnType, Typed
from .delimited import BLOCK_BYTES
from .formats import Source, opened
from .grid import Cells
from .layout import named_blocks
from .notation import Notation
from .spellings import find_columns
from .stored import Stored
from .stored_types import read_stored

BATCH_ROWS = 200_000  # of a format that is read whole
_BYTES_PER_BYTE = 16  # to work on a block of text
_WIDER: dict[pl.DataType, pl.DataType] = {pl.Int64(): pl.Float64(), pl.Categorical(): pl.String()}


@dataclass(frozen=True)
class Request:
    """What is known about a table before it is read. Its names may be in another letter case than the file's."""

    types: Mapping[str, ColumnType] = field(default_factory=dict)
    only_typed: bool = False
    skipped: Collection[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    missing: Mapping[str | None, Collection[str]] = field(
        default_factory=dict
    )  # Under None, for all columns.
    trained: Mapping[str, Notation] = field(default_factory=dict)


class _Block(NamedTuple):
    """Some rows, whose columns are typed on demand."""

    names: list[str]
    read: Callable[[str, ColumnType | None, Notation], Typed]
    cells: Cells | None  # None if the format has types of its own.
    reader: CellReader


def read_table(
    path: FilePath,
    types: Mapping[str, ColumnType] | None = None,
    *,
    only_typed: bool = False,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Iterable[str | float] | Mapping[str, Iterable[str | float]] = (),
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read a table from delimited text, a workbook, JSON, Parquet, Feather, or Stata, SPSS, SAS or R.

    Parameters
    ----------
    path : path
        The format is told from the contents. The file may be compressed.
    types : mapping, optional
        The types of some columns: "number", "boolean", "date", "duration", "text", "verbatim" (text in which
        only an empty cell is missing) or "unlabelled" (the codes in place of their value labels).
        Each column must exist, but may be in another letter case, which it keeps.
    only_typed : bool, default False
        Leave out, unread, the columns that `types` does not name.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only when an error asks for it.
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024. It is needed only when an error asks for it.
    missing : list, or mapping of lists, optional
        Codes that stand for a missing value, such as -200: in all columns, or by column.
    sheet : str, optional
        Which sheet of a workbook, file of a zip, or data set of an R or xpt file to read, if there are several.

    Returns
    -------
    polars.DataFrame

    Raises
    ------
    ValueError
        If the file could be read in two ways, or in none. The message names the row, the column and the remedy.
    """
    by_column = missing.items() if isinstance(missing, Mapping) else [(None, missing)]
    codes = {
        name: [*map(str, [each] if isinstance(each, str | int | float) else each)] for name, each in by_column
    }
    columns = read_columns(path, Request(types or {}, only_typed, (), decimal, date_order, sheet, codes))
    return pl.DataFrame({name: column.values for name, column in columns.items() if column})


def read_columns(path: FilePath, request: Request, lean: bool = False) -> dict[str, Typed | None]:
    """Each column by its name in the file, or None if it is skipped. If `lean`, levels are categorical.

    A long file is typed block by block. A column on which the blocks do not agree is read again, whole.
    """
    with naming(path), opened(path, request.sheet) as source:
        parts: dict[str, list[Typed | None]] = defaultdict(list)
        for index, block in enumerate(_blocks(source, request)):
            if index == 0:
                wishes, skipped = _wishes(request, block.names), find_columns([*request.skipped], block.names)
            if index == 0 and (block.cells is None or block.cells.is_last):
                return {name: None if name in skipped else block.read(name, *wishes[name]) for name in wishes}
            _require_room_to_go_on(block)
            for name in wishes.keys() - skipped:
                if None not in parts[name][-1:]:
                    parts[name].append(_read_part(block, name, *wishes[name], lean))
        columns = {name: None if name in skipped else _joined(parts.pop(name)) for name in wishes}
        if unsettled := [name for name in wishes if columns[name] is None and name not in skipped]:
            whole = _whole(source, request, unsettled)
            columns |= {name: whole.read(name, *wishes[name]) for name in unsettled}
        return columns


def read_batches(
    path: FilePath, request: Request, copied: list[str]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The rows in batches: typed, and beside them the `copied` columns as they were written."""
    with naming(path), opened(path, request.sheet) as source:
        observed: dict[str, Notation] = {}
        for index, block in enumerate(_blocks(source, request)):
            if index == 0:
                wishes, copied = _wishes(request, block.names), find_columns(copied, block.names)
            values = {}
            for name, (told, known) in wishes.items():
                values[name], notation, _ = block.read(name, told, known)
                if (joined := observed.get(name, notation).joined(notation)) is None:
                    raise ValueError(
                        f"column {name!r} is written in one way near the top, and in another further down. "
                        "Write it one way, or give --decimal or --date-order."
                    )
                observed[name], wishes[name] = joined, (told, known.joined(joined) or joined)
            rows = pl.DataFrame(values)
            copies = pl.DataFrame({name: block.read(name, "verbatim", Notation()).values for name in copied})
            for start in range(0, rows.height, BATCH_ROWS):
                yield rows.slice(start, BATCH_ROWS), copies.slice(start, BATCH_ROWS)


def _wishes(request: Request, names: list[str]) -> dict[str, tuple[ColumnType | None, Notation]]:
    """For each column to read, under the file's name for it: its type, and what is known of its notation."""

    def respelt(mapping: Mapping[Any, Any]) -> dict[str, Any]:
        keys = [key for key in mapping if key is not None]
        return dict(zip(find_columns(keys, names), (mapping[key] for key in keys), strict=True))

    types, missing, trained = respelt(request.types), respelt(request.missing), respelt(request.trained)
    wishes = {}
    for name in types if request.only_typed else names:
        known = trained.get(name, Notation())
        codes = dict.fromkeys([*known.missing, *request.missing.get(None, ()), *missing.get(name, ())])
        wishes[name] = types.get(name), replace(known, missing=tuple(codes))
    return wishes


def _blocks(source: Source, request: Request) -> Iterator[_Block]:
    blocks, reader = blocks_of(source), None
    if isinstance(blocks, Stored):
        text = blocks.frame.get_columns() if blocks.is_text else []
        reader = CellReader(text, None, request.decimal, request.date_order)
        yield _Block(blocks.frame.columns, partial(read_stored, reader, blocks), None, reader)
        return
    for cells in named_blocks(blocks):
        if reader is None:
            types = {name: told for name, (told, _) in _wishes(request, cells.text.columns).items()}
            numeric = [
                cells.text[name] for name in types if not request.only_typed or types[name] == "number"
            ]
            reader = CellReader(numeric, cells.delimiter, request.decimal, request.date_order)
        yield _text_block(reader, cells)


def _text_block(reader: CellReader, cells: Cells) -> _Block:
    def read(name: str, told: ColumnType | None, known: Notation) -> Typed:
        return reader.read(cells.text[name], cells.row_numbers, told, known)

    return _Block(cells.text.columns, read, cells, reader)


def _require_room_to_go_on(block: _Block) -> None:
    if block.cells is not None and len(rows := block.cells.row_numbers):
        remedy = "use fewer rows, or --drop some columns."
        require_memory(BLOCK_BYTES, f"reading on from row {rows[0]:,}", remedy, _BYTES_PER_BYTE)


def _read_part(
    block: _Block, name: str, told: ColumnType | None, known: Notation, lean: bool
) -> Typed | None:
    """None if these rows alone do not settle how the column is read."""
    try:
        part = block.read(name, told, known)
    except ValueError:
        return None
    repeats = lean and part.values.dtype == pl.String and 2 * part.values.n_unique() < len(part.values)
    return part._replace(values=part.values.cast(pl.Categorical)) if repeats else part


def _joined(parts: list[Typed | None]) -> Typed | None:
    """One column, if its parts were all read in the same way."""
    read = [part for part in parts if part is not None]
    if len(read) < len(parts):
        return None
    filled = [part for part in read if part.values.count()] or read[:1]
    dtypes = {part.values.dtype for part in filled}
    dtypes -= {narrow for narrow, wide in _WIDER.items() if wide in dtypes}
    notation: Notation | None = filled[0].notation
    for part in filled:
        notation = notation and notation.joined(part.notation)
    if len(dtypes) > 1 or notation is None or len({part.notation.unit for part in filled}) > 1:
        return None
    (dtype,) = dtypes
    chunks = [
        p.values.cast(dtype) if p.values.count() else filled[0].values.cast(dtype).clear(len(p.values))
        for p in read
    ]
    return Typed(pl.concat(chunks, rechunk=False), notation)


def _whole(source: Source, request: Request, names: list[str]) -> _Block:
    """All the rows of some columns, as text."""
    pieces = []
    for block in _blocks(source, request):
        assert block.cells is not None
        _require_room_to_go_on(block)
        pieces.append(block.cells.with_text(pl.DataFrame({name: block.cells.text[name] for name in names})))
    text, rows = pl.concat(piece.text for piece in pieces), pl.concat(piece.row_numbers for piece in pieces)
    return _text_block(block.reader, replace(pieces[-1], text=text, row_numbers=rows))
