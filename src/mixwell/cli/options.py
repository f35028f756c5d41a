"""Options that several commands share, and the panels in which help groups them."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mixwell.checks import require_level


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


def _probability(threshold: float | None) -> float | None:
    return None if threshold is None else require_level(threshold, "--threshold")


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


def missing_codes(options: list[str] | None) -> dict[str | None, list[str]]:
    """The values of --missing by column, and under None those for all columns."""
    codes: dict[str | None, list[str]] = {}
    for option in options or []:
        name, _, code = option.rpartition("=")
        if not code.strip():
            raise ValueError(
                f"--missing {option!r} gives no code. Write it like --missing -99 or --missing age=999."
            )
        codes.setdefault(name or None, []).append(code.strip())
    return codes


_reading = panel("Reading the file")

DecimalMark = Annotated[
    str | None, _reading("The decimal mark, . or , (needed only if the file leaves it open).", metavar="MARK")
]
DateOrder = Annotated[
    Order | None, _reading("Whether 01/02/2024 has the day first (needed only if the file leaves it open).")
]
Missing = Annotated[
    list[str] | None,
    _reading(
        "A code for a missing value: -200 in all columns, or age=999 in one. Repeat for more.", metavar="CODE"
    ),
]
Sheet = Annotated[
    str | None,
    _reading(
        "Which sheet of a workbook, file of a zip or data set of an R or xpt file, if there are several.",
        metavar="NAME",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="P",
        help="Of two classes, choose the second above this probability, not 0.5.",
        callback=_probability,
    ),
]
Out = Annotated[Path | None, typer.Option(help="Write here instead of to standard output.")]
Plot = Annotated[
    Path | None, typer.Option(help="Also draw the result, as .png, .pdf or .svg.", callback=_picture)
]
SavedModel = Annotated[Path, typer.Argument(help="A model saved by `mixwell fit` or from Python.")]
