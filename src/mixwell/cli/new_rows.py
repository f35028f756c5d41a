"""How to read a file for a model that is already fitted."""

from mixwell.cli.options import missing_codes
from mixwell.columns import Column, Columns
from mixwell.io.column_types import MISSING_TEXT, ColumnType
from mixwell.io.tables import Request


def request_for(
    columns: Columns,
    decimal: str | None,
    date_order: str | None,
    sheet: str | None,
    missing: list[str] | None,
) -> Request:
    """Each column is read as it was in training. If they had no names, every column of the file is read."""
    named = [column for column in columns if columns.has_names and column.kind != "identifier"]
    return Request(
        types={column.name: _type_in_file(column) for column in named},
        only_typed=bool(named),
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        missing=missing_codes(missing),
        trained={column.name: column.notation for column in named},
    )


def text_type(levels: list[str] | tuple[str, ...]) -> ColumnType:
    """Parquet and data frames can hold a true level "NA", which must not go missing here."""
    return "text" if set(levels).isdisjoint(MISSING_TEXT) else "verbatim"


def _type_in_file(column: Column) -> ColumnType:
    if column.kind in ("category", "ordered", "group", "identifier") or column.bounds is None:
        return text_type(column.levels)
    return column.kind
