"""`mixwell predict`: from a saved model and new rows to a CSV of predictions."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mixwell.cli.options import DecimalMark, Sheet

if TYPE_CHECKING:
    from mixwell.io.column_types import ColumnType
    from mixwell.models.columns import Column


class Interval(StrEnum):
    observation = "observation"
    mean = "mean"


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by `mixwell fit` or from Python.")],
    data: Annotated[Path, typer.Argument(help="A table with the columns that the model was fitted on.")],
    out: Annotated[Path | None, typer.Option(help="Write here instead of to standard output.")] = None,
    level: Annotated[float, typer.Option(help="The probability that an interval holds.")] = 0.9,
    interval: Annotated[
        Interval, typer.Option(help="For regression: an interval for a new observation, or for its mean.")
    ] = Interval.observation,
    copy: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column to the output. Repeat for more.")
    ] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Predict each row of a table, with an interval, and mark rows unlike the training data."""
    import polars as pl

    import mixwell
    from mixwell.io import read_table, refuse_overwrite, write_csv
    from mixwell.io.cells import naming
    from mixwell.storage import require_writable

    if not 0 < level < 1:
        raise ValueError(f"--level must lie between 0 and 1, such as 0.9, not {level:g}.")
    if out is not None:
        refuse_overwrite(out, model, data)
        require_writable(out)
    fitted = mixwell.load(model)
    columns = fitted.columns_
    types = {column.name: _type_in_file(column) for column in columns} if columns.has_names else {}
    table = read_table(data, types, only_typed=columns.has_names, decimal=decimal, sheet=sheet)
    copied = pl.DataFrame()
    if copy:
        copied = read_table(data, dict.fromkeys(copy, "verbatim"), only_typed=True, sheet=sheet)
    with naming(data):
        if table.is_empty():
            raise ValueError("it has a header but no rows.")
        findings = fitted.check_rows(table)

    is_classifier = hasattr(fitted, "classes_")
    centre, lower, upper = fitted.predict_summary(
        table, level, of="mean" if is_classifier else interval.value
    ).T
    results = {"prediction": centre}
    if is_classifier:
        labels = pl.Series(fitted.classes_.tolist())
        results = {
            "prediction": labels.gather((centre > 0.5).astype(int)),
            f"probability_{labels[1]}": centre,
        }
    results |= {"lower": lower, "upper": upper, "note": pl.Series(findings.notes()).replace("", None)}
    copied.columns = [f"input_{name}" if name in results else name for name in copied.columns]
    write_csv(pl.DataFrame(copied.to_dict() | results), out or sys.stdout)
    if findings.unusual.any():
        typer.echo(f"{findings}. See the note column.", err=True)


def _type_in_file(column: "Column") -> "ColumnType":
    from mixwell.io.column_types import MISSING_TEXT

    if column.kind == "category" or column.kind == "ordered" or column.bounds is None:
        # Parquet and data frames can hold a true level "NA", which must not turn into a gap here.
        return "text" if set(column.levels).isdisjoint(MISSING_TEXT) else "verbatim"
    return column.kind
