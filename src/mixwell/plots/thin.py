"""Mark the parts of a curve or a surface that few rows are near."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mixwell.aliases import Floats


def mark_thin(figure: Figure, grids: list[Floats], is_thin: NDArray[np.bool_]) -> None:
    """In every panel. The grids are in order, and `is_thin` has an axis for each."""
    places = np.nonzero(is_thin)
    for panel in (each for each in figure.axes if each.get_label() != "<colorbar>"):
        style = {"marker": "x", "linestyle": "", "markersize": 4}
        if len(grids) == 2:
            panel.plot(grids[0][places[0]], grids[1][places[1]], color="white", alpha=0.7, **style)  # type: ignore[arg-type]
        else:
            heights = np.full(len(places[0]), 0.03)
            panel.plot(grids[0][places], heights, color="0.3", transform=panel.get_xaxis_transform(), **style)  # type: ignore[arg-type]
    figure.supxlabel("A cross marks a point that few rows are near.", fontsize=8, color="0.3")
