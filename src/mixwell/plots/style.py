"""What all the figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixwell.io.words import printable

DARK_BLUE = "#08467f"
_LONGEST_LABEL = 26


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def open_corner(*panels: Axes) -> None:
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)


def short(label: object) -> str:
    text = printable(str(label))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
