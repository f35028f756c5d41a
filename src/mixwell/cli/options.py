"""Options that every command which reads a table shares."""

from typing import Annotated

import typer

_PANEL = "Reading the file"

DecimalMark = Annotated[
    str | None,
    typer.Option(
        "--decimal",
        metavar="MARK",
        help="The decimal mark, . or , (needed only if the file leaves it open).",
        rich_help_panel=_PANEL,
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        "--sheet",
        metavar="NAME",
        help="The sheet to read, if a workbook has several.",
        rich_help_panel=_PANEL,
    ),
]
