"""`mixwell evaluate`: from a saved model and new rows with their outcomes to scores."""

import inspect
import json
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mixwell.cli.options import DateOrder, DecimalMark, Missing, SavedModel, Sheet, Threshold, panel

if TYPE_CHECKING:
    import polars as pl

    from mixwell.io.column_types import ColumnType

_column = panel("Columns (by default, those that `mixwell fit` was given)", metavar="COLUMN")


def evaluate(
    model: SavedModel,
    data: Annotated[Path, typer.Argument(help="New rows, with the model's columns and the target.")],
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the calibration too.")] = False,
    target: Annotated[str | None, _column("The column that was to be predicted.")] = None,
    weights: Annotated[str | None, _column("How much each row counts.")] = None,
    unweighted: Annotated[bool, _column("Count all rows alike.", "--unweighted", metavar=None)] = False,
    event: Annotated[str | None, _column("Survival: whether the target time ended in an event.")] = None,
    censored: Annotated[str | None, _column("Survival: the opposite of --event.")] = None,
    upper: Annotated[str | None, _column("Survival: the time by which the event had come.")] = None,
    entry: Annotated[str | None, _column("Survival: the time from which a row was at risk.")] = None,
    treatment: Annotated[str | None, _column("Causal effects: each row's treatment.")] = None,
    propensity: Annotated[str | None, _column("Its probability of that.")] = None,
    missing: Missing = None,
    decimal: DecimalMark = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Score a model on new rows, beside a baseline that ignores the columns."""
    import polars as pl

    import mixwell
    from mixwell.cli.new_rows import request_for
    from mixwell.columns.findings import Tally
    from mixwell.io.cells import naming
    from mixwell.io.spellings import respelt
    from mixwell.io.tables import read_columns
    from mixwell.io.words import counted
    from mixwell.models.inputs import UnseenLevelWarning

    if (event and censored) or (weights and unweighted):
        raise ValueError(
            "--event excludes --censored, and --weights excludes --unweighted. Give one of a pair."
        )
    fitted = mixwell.load(model)
    given = {"event": event, "censoring": censored, "treatment": treatment, "propensity": propensity}
    given |= {"upper": upper, "entry": entry}
    roles = _roles(fitted, {"target": target, "weights": weights} | given, unweighted)
    request = request_for(fitted.columns_, decimal, date_order, sheet, missing)
    if shared := [name for name in roles.values() if name in request.types]:
        raise ValueError(f"column {shared[0]!r} is one that the model predicts from. Name another.")
    request = replace(request, types={**request.types, **_types(fitted, roles)})
    table = pl.DataFrame({name: typed.values for name, typed in read_columns(data, request).items() if typed})
    table.columns = respelt(table.columns, request.types)
    with naming(data):
        if n_skipped := table[roles["target"]].null_count():
            table = table.filter(table[roles["target"]].is_not_null())
            typer.echo(f"Skipped {counted(n_skipped, 'row')} with no target.", err=True)
        if table.is_empty():
            raise ValueError(f"no row has a value in the target column {roles['target']!r}.")
        X, tally = pl.DataFrame([each for each in table if each.name not in roles.values()]), Tally()
        tally.add(fitted.check_rows(X))
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):  # The tally says so.
            forecasts = fitted.evaluate(X, **_outcomes(fitted, table, roles)).forecasts
    scores = forecasts.scores(threshold)
    typer.echo(json.dumps(asdict(scores)) if as_json else str(scores))
    if tally.n_unusual:
        typer.echo(f"{tally}. `mixwell predict` marks them.", err=True)


def _roles(fitted: Any, options: dict[str, str | None], unweighted: bool) -> dict[str, str]:
    """The column for each role: as the options say, or else as the model remembers."""
    said = {role: name for role, name in options.items() if name is not None}
    overruled = ["weights"] * unweighted + ["event", "censoring"] * bool({"event", "censoring"} & said.keys())
    roles = {role: name for role, name in fitted.overview_.roles.items() if role not in overruled} | said
    arguments = inspect.signature(fitted.evaluate).parameters
    taken = {"event" if role == "censoring" else role for role in roles} - {"weights"}
    if strays := sorted(taken - {"target", *arguments}):
        raise ValueError(f"a {type(fitted).__name__} has no {strays[0]}. Leave that option out.")
    for role in ["target", *({"event", "treatment"} & arguments.keys())]:
        if role not in taken and not (role == "event" and "upper" in taken):
            raise ValueError(f"the model does not say which column is the {role}. Give --{role}.")
    if len(set(roles.values())) < len(roles):
        raise ValueError("one column is named for two roles. Name another.")
    return roles


def _classes(fitted: Any) -> list[Any]:
    return list(fitted._posterior.family.target_labels)


def _types(fitted: Any, roles: dict[str, str]) -> dict[str, ColumnType]:
    from mixwell.cli.new_rows import text_type

    labels: list[Any] = _classes(fitted) or [0]
    of_target: ColumnType = "boolean" if isinstance(labels[0], bool) else "number"
    types: dict[str, ColumnType] = {
        "target": text_type(labels) if isinstance(labels[0], str) else of_target,
        **dict.fromkeys(("weights", "propensity", "upper", "entry"), "number"),
    }
    return {name: types.get(role, "unlabelled") for role, name in roles.items()}


def _outcomes(fitted: Any, table: pl.DataFrame, roles: dict[str, str]) -> dict[str, Any]:
    """The arguments of the estimator's `evaluate`, beside X."""
    import polars as pl

    from mixwell.cli.outcomes import check_given, check_weights
    from mixwell.cli.survival_columns import SURVIVAL_ROLES, survival_argument
    from mixwell.io.spellings import respelt

    arguments = {}
    for role, name in roles.items():
        if role == "target":
            y = table[name]
            if y.dtype == pl.String:
                y = y.replace({label: respelt([label], _classes(fitted))[0] for label in y.unique()})
            arguments["y"] = y.to_numpy()
        elif role == "weights":
            arguments["sample_weight"] = check_weights(table[name], name)
        elif role in SURVIVAL_ROLES:
            arguments |= survival_argument(role, table[name], name)
        else:
            arguments[role] = check_given(role, table[name], name)
    return arguments
