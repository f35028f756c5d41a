"""Options that several commands share, and the panels in which help groups them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def panel(title: str, **defaults: Any) -> Callable[..., Any]:
    """Gives a function that declares an option in that panel."""

    def option(help: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, help=help, rich_help_panel=title, **defaults | settings)

    return option


def _picture(path: Path | None) -> Path | None:
    from mixwell.plots import figure_format

    if path is not None:
        figure_format(path)
    return path


_reading = panel("Reading the file")

DecimalMark = Annotated[
    str | None, _reading("The decimal mark, . or , (needed only if the file leaves it open).", metavar="MARK")
]
Sheet = Annotated[str | None, _reading("The sheet to read, if a workbook has several.", metavar="NAME")]
Out = Annotated[Path | None, typer.Option(help="Write here instead of to standard output.")]
Plot = Annotated[
    Path | None, typer.Option(help="Also draw the result, as .png, .pdf or .svg.", callback=_picture)
]
SavedModel = Annotated[Path, typer.Argument(help="A model saved by `mixwell fit` or from Python.")]
