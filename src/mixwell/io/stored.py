"""Tables whose format names their columns: Parquet, Feather and JSON here, and others in their own files."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from .grid import require_room, spell, stripped
from .text import decode

_BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class Stored:
    """A table with the types that its file declares."""

    frame: pl.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # By column, each code's value label.
    ordinal: frozenset[str] = frozenset()  # The columns whose codes are declared to be in order.
    is_text: bool = False  # The format has no types for columns, so they are typed as a CSV file's are.
    missing: dict[str, list[str]] = field(default_factory=dict)  # Declared codes, which `frame` has as nulls.


def read_arrow(content: bytes, format: str) -> Stored:
    """Parquet or Feather."""
    table = pl.scan_parquet(content) if format == "parquet" else pl.scan_ipc(content)
    schema = table.collect_schema()
    require_room(table.select(pl.len()).collect().item(), len(schema), _BYTES_PER_VALUE)
    columns = _categories(content, format, [name for name in schema if schema[name] == pl.Categorical])
    others = [position for position, name in enumerate(schema) if name not in columns]
    columns |= table.select(pl.nth(others)).collect().to_dict()
    return Stored(pl.DataFrame({name: columns[name] for name in schema}))


def _categories(content: bytes, format: str, names: list[str]) -> dict[str, pl.Series]:
    """Polars drops the order that pandas and R give to a category, and in Feather rejects its missing values."""
    if not names:
        return {}
    from pyarrow import BufferReader, feather, parquet

    try:
        table = (parquet if format == "parquet" else feather).read_table(BufferReader(content), columns=names)
    except NotImplementedError:  # A type of Polars' own, so Polars wrote the file.
        return {}
    columns = {}
    for name in names:
        is_ordered = getattr(table[name].type, "ordered", False)
        kind = pl.Enum(table[name].combine_chunks().dictionary.to_pylist()) if is_ordered else pl.Categorical
        columns[name] = pl.Series(table[name].cast("large_string")).cast(kind)
    return columns


def read_json(content: bytes) -> Stored:
    """One record in each line, or one list of records. A record within a record gives names such as a.b."""
    text = decode(content)
    is_list = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if is_list else io.StringIO(text)):
        try:
            records += json.loads(line) if is_list else [json.loads(line.rstrip())] if line.strip() else []
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(
                f"line {number + getattr(error, 'lineno', 1)} is not valid in JSON Lines or a JSON list. "
                'Write one whole record, such as {"a": 1}, in each line.'
            ) from error
    if not all(isinstance(record, dict) for record in records):
        raise ValueError('it is JSON, but not only of records. Write one, such as {"a": 1}, in each line.')
    if len(records) == 1 and all(isinstance(value, list | dict) for value in records[0].values()):
        raise ValueError(
            'it is one JSON object. Write a record for each row, as pandas\' orient="records" does.'
        )
    rows = [dict(_flattened(record)) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    require_room(len(rows), len(names))
    cells = pl.DataFrame({name: [row.get(name, "") for row in rows] for name in names})
    return Stored(stripped(cells), is_text=True)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{spell(name).strip()}.")
        else:
            yield prefix + spell(name).strip(), spell(value)
