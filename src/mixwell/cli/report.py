"""`mixwell report`: from a saved model to one web page."""

from pathlib import Path
from typing import Annotated

import typer

from mixwell.cli.options import SavedModel


def report(
    model: SavedModel,
    out: Annotated[Path, typer.Option(help="Where to write the page.")],
) -> None:
    """Describe a model on one self-contained HTML page: mixing, fit, calibration, importance and effects."""
    import mixwell
    from mixwell.io import check_outputs

    check_outputs([out], [model])
    mixwell.write_report(mixwell.load(model), out, title=model.name)
    typer.echo(f"Wrote {out}.", err=True)
