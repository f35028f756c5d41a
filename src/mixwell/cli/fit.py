"""`mixwell fit`: from a table to a saved model."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mixwell.cli.options import DecimalMark, Sheet


class Model(StrEnum):
    bart = "bart"
    cart = "cart"


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def _column(help: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Columns")


def _sampler(help: str, minimum: int = 1) -> Any:
    return typer.Option(help=help, min=minimum, metavar="N", rich_help_panel="Sampler")


def fit(
    data: Annotated[Path, typer.Argument(help="A table with a header: CSV or its kin, xlsx or Parquet.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="Where to save the model.")],
    model: Annotated[Model, typer.Option(help="A sum of trees, or one readable tree.")] = Model.bart,
    task: Annotated[Task | None, typer.Option(help="By default, chosen from the target's values.")] = None,
    log_target: Annotated[
        bool, typer.Option("--log-target", help="Fit the target's log, and answer in its own units.")
    ] = False,
    drop: Annotated[list[str] | None, _column("Leave a column out. Repeat for more.")] = None,
    keep: Annotated[list[str] | None, _column("Use a column that looks like an identifier.")] = None,
    categorical: Annotated[list[str] | None, _column("Read a column as levels with no order.")] = None,
    ordered: Annotated[
        list[str] | None, _column("Read a column as levels in this order.", "COLUMN=LOW,...,HIGH")
    ] = None,
    weights: Annotated[str | None, _column("A column that says how many times each row counts.")] = None,
    trees: Annotated[int | None, _sampler("Trees in the sum (BART only).")] = None,
    chains: Annotated[int | None, _sampler("Independent chains.")] = None,
    warmup: Annotated[int | None, _sampler("Sweeps that each chain discards first.", 0)] = None,
    draws: Annotated[int | None, _sampler("Draws that each chain keeps.")] = None,
    thin: Annotated[int | None, _sampler("Sweeps per kept draw.")] = None,
    moves: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Use one move only: grow_prune, twiggy, informed or informed_twiggy.",
            rich_help_panel="Sampler",
        ),
    ] = None,
    jobs: Annotated[int | None, _sampler("Chains run at once. By default, one on each core.")] = None,
    seed: Annotated[int | None, _sampler("The same seed gives the same model.", 0)] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Fit BART or Bayesian CART to a table, and save the model."""
    import mixwell
    from mixwell.cli.training import Roles, read_training_table
    from mixwell.io import refuse_overwrite
    from mixwell.storage import require_writable

    refuse_overwrite(out, data)
    require_writable(out)
    if model is Model.cart and trees is not None:
        raise ValueError("--model cart has one tree. Leave out --trees.")
    roles = Roles(target, weights, drop or [], keep or [], categorical or [], _parse_orders(ordered or []))
    training = read_training_table(data, roles, task, decimal, sheet)
    if log_target and training.is_classification:
        raise ValueError("--log-target is for regression. Leave it out, or give --task regression.")
    typer.echo("\n".join(training.remarks), err=True)

    family = "BART" if model is Model.bart else "BayesianCART"
    estimator = getattr(mixwell, family + ("Classifier" if training.is_classification else "Regressor"))
    options = {
        "n_trees": trees,
        "n_chains": chains,
        "n_warmup": warmup,
        "n_draws": draws,
        "thin": thin,
        "moves": moves,
        "n_jobs": jobs or -1,
        "random_state": seed,
        "categorical": roles.overrides or None,
        "target_scale": "log" if log_target else None,
        "progress": True,
    }
    fitted = estimator(**{name: value for name, value in options.items() if value is not None})
    fitted.fit(training.X, training.y, sample_weight=training.weights)
    fitted.save(out)
    if model is Model.cart:
        typer.echo(f"{fitted.most_probable_tree()}\n")
    typer.echo(str(fitted.diagnostics_))
    typer.echo(f"Saved the model to {out}.", err=True)


def _parse_orders(options: list[str]) -> dict[str, list[str]]:
    orders = {}
    for option in options:
        name, _, levels = option.partition("=")
        if not levels:
            raise ValueError(f"--ordered {option!r} lists no levels. Write it like --ordered size=S,M,L.")
        orders[name] = [level.strip() for level in levels.split(",")]
    return orders
