"""`mixwell report`: from a saved model to one web page."""

from pathlib import Path
from typing import Annotated

import typer

from mixwell.cli.options import SavedModel


def report(
    model: SavedModel,
    out: Annotated[Path, typer.Option(help="Where to write the page.")],
    title: Annotated[str | None, typer.Option(help="By default, it names the target.")] = None,
) -> None:
    """Describe a model on one HTML page: how well it predicts, what matters, and what to be careful of."""
    import mixwell
    from mixwell.io import check_outputs

    check_outputs([out], [model])
    mixwell.write_report(mixwell.load(model), out, title)
    typer.echo(f"Wrote {out}.", err=True)
