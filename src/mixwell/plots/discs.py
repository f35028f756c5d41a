"""Discs of diameter 1 in their box, coloured by hexatic order, and what a run measured."""

import itertools

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mixwell.checks import require_choice
from mixwell.plots.style import DARK_BLUE, new_figure, open_corner

# More discs than this are a few pixels each, so their order is averaged over squares instead.
_MOST_DRAWN, _DISCS_PER_SQUARE, _MOST_SQUARES = 20_000, 4, 150_000
_MOST_OUTLINED = 3000
# The colour map, the range and the label. A hexagon repeats every 60 degrees, and so does its map.
_COLOURINGS = {
    "order": ("viridis", (0, 1), r"local order $|\psi_6|$"),
    "orientation": ("hsv", (-30, 30), "angle of the local hexagon, in degrees"),
}
_GREY, _LINE, _BAND = 0.85, DARK_BLUE, "#9ecae1"


def plot_discs(
    positions: NDArray, order: NDArray, sides: NDArray, walls: bool, *, colour: str = "order", title: str = ""
) -> Figure:
    """Draw centres (n, 2), each with its complex psi6 (n,), in a box with the two `sides`."""
    figure = new_figure(7.4, 6.4)
    ax = figure.subplots()
    draw_discs(ax, positions, order, sides, walls, colour)
    ax.set_title(title, loc="left", parse_math=False)
    return figure


def plot_run(
    positions: NDArray,
    order: NDArray,
    sides: NDArray,
    walls: bool,
    *,
    pairs: tuple[NDArray, NDArray, NDArray],
    pressures: NDArray,
    block: int,
    n_warmup_blocks: int,
    title: str = "",
) -> Figure:
    """The discs in both colourings, above the pair correlation (r, g, error) and the pressures (chain, block)."""
    figure = new_figure(12, 8.4)
    rows = figure.add_gridspec(2, height_ratios=[5, 3])
    top, bottom = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    for ax, colour in zip(top.subplots(1, 2), _COLOURINGS, strict=True):
        draw_discs(ax, positions, order, sides, walls, colour)
    left, right = bottom.subplots(1, 2)

    r, g, error = pairs
    left.axhline(1, color="0.7", linewidth=0.8)
    left.fill_between(r, g - 2 * error, g + 2 * error, color=_BAND, linewidth=0)
    left.plot(r, g, color=_LINE, linewidth=1.2)
    left.set(xlabel="distance, in diameters", ylabel="pair correlation $g(r)$", ylim=(0, None))

    sweeps = block * np.arange(1, pressures.shape[1] + 1)
    right.axvspan(0, block * (n_warmup_blocks + 0.5), color="0.92", linewidth=0)
    right.text(0.01, 0.98, "warm-up", transform=right.transAxes, va="top", color="0.35")
    right.plot(sweeps, pressures.T, linewidth=0.6, alpha=0.8)
    right.set(xlabel="sweeps", ylabel=r"each chain's pressure $\beta P d^2$", xlim=(0, sweeps[-1]))
    open_corner(left, right)
    figure.suptitle(title, parse_math=False)
    return figure


def draw_discs(
    ax: Axes, positions: NDArray, order: NDArray, sides: NDArray, walls: bool, colour: str
) -> None:
    require_choice("colour", colour, _COLOURINGS)
    width, height = sides
    if len(positions) > _MOST_DRAWN:
        squares = _average_over_squares(positions, np.abs(order) if colour == "order" else order, sides)
        ax.imshow(_colours(squares, colour), origin="lower", extent=(0, width, 0, height))
    else:
        shifts = [(0, 0)] if walls else list(itertools.product((-1, 0, 1), repeat=2))
        images = positions + np.array(shifts)[:, None] * sides
        shown = ((images > -0.5) & (images < sides + 0.5)).all(axis=-1)
        circles = EllipseCollection(
            1,
            1,
            0,
            units="xy",
            offsets=images[shown],
            offset_transform=ax.transData,
            facecolors=_colours(order[shown.nonzero()[1]], colour),
            edgecolors="0.15",
            linewidths=0.3 * (len(positions) <= _MOST_OUTLINED),
        )
        ax.add_collection(circles)
    ax.set(xlim=(0, width), ylim=(0, height), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set(linewidth=2.5 if walls else 0.6, color="0.1" if walls else "0.5")
    name, limits, label = _COLOURINGS[colour]
    ax.figure.colorbar(ScalarMappable(Normalize(*limits), name), ax=ax, label=label, shrink=0.8)


def _colours(order: NDArray, colour: str) -> NDArray:
    colour_map, strength = colormaps[_COLOURINGS[colour][0]], np.minimum(np.abs(order), 1)
    if colour == "order":
        return colour_map(strength)
    # A poor hexagon hardly has an angle, so it fades to grey.
    colours = colour_map(np.angle(order) / (2 * np.pi) + 0.5)
    colours[..., :3] = _GREY + strength[..., None] * (0.9 * colours[..., :3] - _GREY)
    return np.nan_to_num(colours)


def _average_over_squares(positions: NDArray, values: NDArray, sides: NDArray) -> NDArray:
    """An image of the mean value in each square, with NaN where there is no disc."""
    n_squares = min(len(positions) / _DISCS_PER_SQUARE, _MOST_SQUARES)
    edges = [np.linspace(0, side, 2 + int(side * np.sqrt(n_squares / sides.prod()))) for side in sides]
    real, imaginary, counts = (
        np.histogram2d(positions[:, 0], positions[:, 1], edges, weights=weights)[0].T
        for weights in (values.real, values.imag, None)
    )
    with np.errstate(invalid="ignore"):
        return (real + 1j * imaginary) / counts
