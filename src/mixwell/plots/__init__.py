"""Figures from arrays and tables. They are built without pyplot, so they need no display."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from mixwell.storage import atomic_write, require_writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "eps")


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for. Call it before long work: it raises if saving would fail."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ValueError(f"cannot tell what kind of picture {path} is. End its name in .png, .pdf or .svg.")
    require_writable(path)
    return suffix


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    kind = figure_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind)
