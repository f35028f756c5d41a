"""Figures from arrays and tables. They are built without pyplot, so they need no display."""

from pathlib import Path
from typing import TYPE_CHECKING

from mixwell.aliases import FilePath
from mixwell.storage import atomic_write, require_writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "eps")


def figure_format(path: FilePath) -> str:
    """The format that a file's name asks for. Call it before long work: it raises if saving would fail."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ValueError(f"cannot tell what kind of picture {path} is. End its name in .png, .pdf or .svg.")
    require_writable(path, allow_stream=True)
    return suffix


def save_figure(figure: Figure, path: FilePath) -> None:
    kind = figure_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind)
