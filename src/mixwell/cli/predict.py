"""`mixwell predict`: from a saved model and new rows to a table of predictions."""

import sys
import warnings
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mixwell.checks import require_level
from mixwell.cli.options import DateOrder, DecimalMark, Missing, SavedModel, Sheet, Threshold

if TYPE_CHECKING:
    import polars as pl

_PARQUET_SUFFIXES = (".parquet", ".pq")
_OTHER_SUFFIXES = ".xlsx .xls .ods .dta .sav .sas7bdat .xpt .rds .rdata .feather .arrow .json .jsonl .gz .zip"


class Interval(StrEnum):
    observation = "observation"
    mean = "mean"


def predict(
    model: SavedModel,
    data: Annotated[Path, typer.Argument(help="A table with the columns that the model was fitted on.")],
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write here instead of to standard output: as Parquet if it ends in .parquet, else as CSV."
        ),
    ] = None,
    level: Annotated[float, typer.Option(help="The probability that an interval holds.")] = 0.9,
    interval: Annotated[
        Interval, typer.Option(help="For regression: an interval for a new observation, or for its mean.")
    ] = Interval.observation,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="TIME", help="For survival: the probability of outlasting it. Repeat for more."),
    ] = None,
    horizon: Annotated[
        float | None, typer.Option(metavar="TIME", help="For survival: predict the mean time up to this one.")
    ] = None,
    entry: Annotated[
        float | None,
        typer.Option(
            "--from", metavar="TIME", help="For survival: given that there was no event by this time."
        ),
    ] = None,
    quantile: Annotated[
        list[float] | None,
        typer.Option(
            metavar="SHARE", help="For regression: this quantile of a new observation. Repeat for more."
        ),
    ] = None,
    copy: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column to the output. Repeat for more.")
    ] = None,
    threshold: Threshold = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each column's Shapley value, with an interval.")
    ] = False,
    background: Annotated[
        Path | None,
        typer.Option(
            help="For --explain: the rows to compare with, such as the training file. By default, DATA."
        ),
    ] = None,
    explain_of: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For --explain: one class, or another of the model's predictors."),
    ] = None,
    missing: Missing = None,
    decimal: DecimalMark = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Predict each row of a table, with an interval, and mark rows unlike the training data."""
    import polars as pl

    import mixwell
    from mixwell.cli.explaining import Background, as_columns
    from mixwell.cli.new_rows import request_for
    from mixwell.cli.survival import survival_results
    from mixwell.columns.findings import Tally
    from mixwell.io import check_outputs, write_csv
    from mixwell.io.cells import naming
    from mixwell.io.output import as_csv_column, write_parquet
    from mixwell.io.spellings import respelt
    from mixwell.io.tables import read_batches
    from mixwell.models.inputs import UnseenLevelWarning

    require_level(level, "--level")
    check_outputs([out], [model, data, *filter(None, [background])])
    if (background or explain_of) and not explain:
        raise ValueError("--background and --explain-of go with --explain. Add that, or leave them out.")
    suffix = out.suffix.lower() if out else ""
    if suffix in _OTHER_SUFFIXES.split():
        raise ValueError(
            f"predictions are written as CSV or Parquet, not as {suffix}. End --out in .csv or .parquet."
        )
    fitted = mixwell.load(model)
    is_survival = isinstance(fitted, mixwell.BARTSurvival)
    for option, value in {"at": at or None, "horizon": horizon, "from": entry}.items():
        if value is not None and not is_survival:
            raise ValueError(f"--{option} is for survival models. Leave it out.")
    if quantile and not hasattr(fitted, "predict_quantiles"):
        raise ValueError("--quantile is for regression. Leave it out.")
    if threshold is not None and len(getattr(fitted, "classes_", [])) != 2:
        raise ValueError("--threshold is for a classifier of two classes. Leave it out.")
    request = request_for(fitted.columns_, decimal, date_order, sheet, missing)

    def batches(path: Path, copy: list[str]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for rows, copied in read_batches(path, request, copy):
            rows.columns = respelt(rows.columns, request.types)
            yield rows, copied

    if explain:
        source = background or data
        if not background and data.exists() and not data.is_file():
            raise ValueError(
                f"{data} can be read only once, so it cannot be its own background. Give --background."
            )
        usual = Background(fitted, source, (rows for rows, _ in batches(source, [])), is_own=not background)

    # Only the answers are kept, so that a fault far down the file leaves no partial output.
    answers, tally = [], Tally()
    for rows, copied in batches(data, copy or []):
        with naming(data):
            if suffix not in _PARQUET_SUFFIXES:
                copied = pl.DataFrame([as_csv_column(column) for column in copied])
            findings = fitted.check_rows(rows)
        tally.add(findings)
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):  # The notes say so.
            results = _results(fitted, rows, level, interval, threshold or 0.5)
            if is_survival:
                results |= survival_results(fitted, rows, level, at or [], horizon, entry)
            if quantile:
                names = (f"quantile_{share:.15g}" for share in quantile)
                results |= dict(zip(names, fitted.predict_quantiles(rows, quantile).T, strict=True))
            if explain:
                found = fitted.explain(rows, usual.rows, level, explain_of)
                results |= as_columns(found)
        results["note"] = pl.Series(findings.notes()).replace("", None).cast(pl.Categorical)
        answers.append(_beside(copied, results))
    if not answers:
        raise ValueError(f"{data}: it has a header but no rows.")
    table = pl.concat(answers, rechunk=False)
    if out and suffix in _PARQUET_SUFFIXES:
        write_parquet(table.with_columns(pl.col("note").cast(pl.String)), out)
    else:
        write_csv(table, out or sys.stdout)
    if explain:
        typer.echo(usual.remark(found), err=True)
    if tally.n_unusual:
        typer.echo(f"{tally}. See the note column.", err=True)


def _beside(copied: pl.DataFrame, results: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    for name in sorted(results.keys() & copied.columns):
        other = name
        while other in results or other in copied.columns:
            other = f"input_{other}"
        copied = copied.rename({name: other})
    return pl.DataFrame(copied.to_dict() | results)


def _results(
    fitted: Any, table: pl.DataFrame, level: float, interval: Interval, threshold: float
) -> dict[str, Any]:
    import polars as pl

    summary = fitted.predict_summary(table, level, of="mean" if interval is Interval.mean else None)
    if not hasattr(fitted, "classes_") and len(arms := getattr(fitted, "arms_", [])) > 2:
        return {
            f"{name}_{arm}": summary[:, place, part]
            for place, arm in enumerate(arms[1:])
            for part, name in enumerate(("effect", "lower", "upper"))
        }
    if not hasattr(fitted, "classes_"):
        return dict(zip(("prediction", "lower", "upper"), summary.T, strict=True))
    labels = pl.Series(fitted.classes_.tolist())
    if len(labels) == 2:
        probability, lower, upper = summary.T
        return {
            "prediction": labels[(probability > threshold).astype(int)],
            f"probability_{labels[1]}": probability,
            "lower": lower,
            "upper": upper,
        }
    likeliest = summary[..., 0].argmax(axis=1)
    _, lower, upper = summary[range(len(table)), likeliest].T
    probabilities = dict(zip((f"probability_{label}" for label in labels), summary[..., 0].T, strict=True))
    return {"prediction": labels[likeliest]} | probabilities | {"lower": lower, "upper": upper}
