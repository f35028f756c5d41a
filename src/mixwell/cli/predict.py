"""`mixwell predict`: from a saved model and new rows to a CSV of predictions."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mixwell.checks import require_level
from mixwell.cli.options import DecimalMark, Out, SavedModel, Sheet

if TYPE_CHECKING:
    from mixwell.columns import Column
    from mixwell.io.column_types import ColumnType


class Interval(StrEnum):
    observation = "observation"
    mean = "mean"


def predict(
    model: SavedModel,
    data: Annotated[Path, typer.Argument(help="A table with the columns that the model was fitted on.")],
    out: Out = None,
    level: Annotated[float, typer.Option(help="The probability that an interval holds.")] = 0.9,
    interval: Annotated[
        Interval, typer.Option(help="For regression: an interval for a new observation, or for its mean.")
    ] = Interval.observation,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="TIME", help="For survival: the chance of outlasting it. Repeat for more."),
    ] = None,
    copy: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column to the output. Repeat for more.")
    ] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Predict each row of a table, with an interval, and mark rows unlike the training data."""
    import polars as pl

    import mixwell
    from mixwell.io import check_outputs, read_table, write_csv
    from mixwell.io.cells import naming
    from mixwell.io.output import as_csv_column
    from mixwell.io.spellings import respelt

    require_level(level, "--level")
    check_outputs([out], [model, data])
    fitted = mixwell.load(model)
    if at and not isinstance(fitted, mixwell.BARTSurvival):
        raise ValueError("--at is for survival models. Leave it out.")
    columns = fitted.columns_
    types = {column.name: _type_in_file(column) for column in columns} if columns.has_names else {}
    table = read_table(data, types, only_typed=columns.has_names, decimal=decimal, sheet=sheet)
    table.columns = respelt(table.columns, types)
    copied = pl.DataFrame()
    if copy:
        copied = read_table(data, dict.fromkeys(copy, "verbatim"), only_typed=True, sheet=sheet)
    with naming(data):
        copied = pl.DataFrame([as_csv_column(column) for column in copied])
        if table.is_empty():
            raise ValueError("it has a header but no rows.")
        findings = fitted.check_rows(table)

    results = _results(fitted, table, level, interval)
    if at:
        chances, bands = fitted.survival(table, at), fitted.survival_interval(table, at, level)
        for index, time in enumerate(at):
            names = (f"{name}_{time:.15g}" for name in ("survival", "lower", "upper"))
            results |= dict(zip(names, (chances[:, index], *bands[:, index].T), strict=True))
    results["note"] = pl.Series(findings.notes()).replace("", None)
    for name in results.keys() & copied.columns:
        other = name
        while other in results or other in copied.columns:
            other = f"input_{other}"
        copied = copied.rename({name: other})
    write_csv(pl.DataFrame(copied.to_dict() | results), out or sys.stdout)
    if findings.unusual.any():
        typer.echo(f"{findings}. See the note column.", err=True)


def _results(fitted: Any, table: Any, level: float, interval: Interval) -> dict[str, Any]:
    import polars as pl

    summary = fitted.predict_summary(table, level, of="mean" if interval is Interval.mean else None)
    if not hasattr(fitted, "classes_"):
        return dict(zip(("prediction", "lower", "upper"), summary.T, strict=True))
    labels = pl.Series(fitted.classes_.tolist())
    if len(labels) == 2:
        chance, lower, upper = summary.T
        return {
            "prediction": labels[(chance > 0.5).astype(int)],
            f"probability_{labels[1]}": chance,
            "lower": lower,
            "upper": upper,
        }
    likeliest = summary[..., 0].argmax(axis=1)
    _, lower, upper = summary[range(len(table)), likeliest].T
    chances = {
        f"probability_{label}": chance for label, chance in zip(labels, summary[..., 0].T, strict=True)
    }
    return {"prediction": labels[likeliest]} | chances | {"lower": lower, "upper": upper}


def _type_in_file(column: "Column") -> "ColumnType":
    from mixwell.io.column_types import MISSING_TEXT

    if column.kind == "category" or column.kind == "ordered" or column.bounds is None:
        # Parquet and data frames can hold a true level "NA", which must not turn into a gap here.
        return "text" if set(column.levels).isdisjoint(MISSING_TEXT) else "verbatim"
    return column.kind
