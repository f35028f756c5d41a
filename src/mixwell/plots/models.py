"""Figures about a fitted model. Users' names are never read as mathematics."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixwell.aliases import Floats
from mixwell.plots.style import new_figure, short

_MOST_TICKS, _MOST_LINES, _MOST_CLASSES = 40, 200, 10


class Axis(NamedTuple):
    name: str
    values: Floats
    labels: list[str] | None  # for each value, unless they are plain numbers
    is_continuous: bool


def plot_dependence(
    axes: Sequence[Axis], mean: Floats, lower: Floats, upper: Floats, quantity: str, classes: list[str]
) -> Figure:
    """The arrays have shape ([row,] point[, point][, class])."""
    mean, lower, upper = (array if classes else array[..., None] for array in (mean, lower, upper))
    names = classes[:_MOST_CLASSES] or [quantity]
    if len(axes) == 2:
        return _surfaces(axes, mean, names)
    (axis,) = axes
    figure = new_figure(4.6, 3.4)
    panel, handles = figure.subplots(), []
    for index in range(len(names)):
        centre, low, high, colour = mean[..., index], lower[..., index], upper[..., index], f"C{index}"
        if centre.ndim == 2:
            shown = centre[:: -(-len(centre) // _MOST_LINES)]
            handles += panel.plot(axis.values, shown.T, color=colour, alpha=0.25, linewidth=0.7)[:1]
        elif axis.is_continuous:
            handles += panel.plot(axis.values, centre, color=colour)
            panel.fill_between(axis.values, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            places = axis.values + 0.5 * (index - (len(names) - 1) / 2) / len(names)
            handles += panel.plot(places, centre, "o", color=colour, markersize=4)
            panel.vlines(places, low, high, colour)
    _label(panel.xaxis, axis)
    panel.set_ylabel(short(quantity), parse_math=False)
    if classes:
        for text in figure.legend(
            handles, list(map(short, names)), fontsize=8, loc="outside upper center", ncols=3
        ).get_texts():
            text.set_parse_math(False)
    return figure


def _surfaces(axes: Sequence[Axis], mean: Floats, names: list[str]) -> Figure:
    figure = new_figure(5 * len(names), 4)
    for index, panel in enumerate(figure.subplots(1, len(names), squeeze=False)[0]):
        figure.colorbar(
            panel.pcolormesh(axes[0].values, axes[1].values, mean[..., index].T, shading="nearest")
        )
        panel.set_title(short(names[index]), parse_math=False)
        _label(panel.xaxis, axes[0])
        _label(panel.yaxis, axes[1])
    return figure


def plot_importance(lines: Sequence[tuple[str, float, float, float]]) -> Figure:
    """Each line is a name, a value and its interval."""
    names, values, lower, upper = zip(*lines, strict=True)
    panel = _panel(0.9 + 0.24 * len(lines))
    panel.barh(range(len(lines)), values, color="C0", alpha=0.6)
    panel.hlines(range(len(lines)), lower, upper, "black", linewidth=1)
    panel.set_yticks(range(len(lines)), list(map(short, names)), parse_math=False, fontsize=9)
    panel.set(xlabel="importance", ylim=(len(lines) - 0.4, -0.6))
    return _figure_of(panel)


def plot_calibration(groups: Sequence[Sequence[float]], title: str) -> Figure:
    """Each group has what was expected, what was seen, and the standard error of the gap."""
    expected, seen, errors = np.transpose(groups)
    panel = _panel(3.6)
    panel.axline((expected[0], expected[0]), slope=1, color="0.6", linewidth=1)
    panel.errorbar(expected, seen, 2 * np.abs(errors), fmt="o", markersize=4)
    panel.set(xlabel="expected", ylabel="seen", title=title)
    return _figure_of(panel)


def plot_rhat(rhat: Floats, ess: Floats, goals: tuple[float, float]) -> Figure:
    panel = _panel(3.2)
    panel.plot(ess.ravel(), rhat.ravel(), ".", alpha=0.6)
    panel.axhline(goals[0], color="0.6", linewidth=1)
    panel.axvline(goals[1], color="0.6", linewidth=1)
    panel.set(xlabel="effective sample size", ylabel="R-hat", xlim=(0, None))
    return _figure_of(panel)


def _panel(height: float) -> Axes:
    return new_figure(4.6, height).subplots()


def _figure_of(panel: Axes) -> Figure:
    assert isinstance(panel.figure, Figure)
    return panel.figure


def _label(side: Any, axis: Axis) -> None:
    side.set_label_text(short(axis.name), parse_math=False)
    if axis.labels is not None:
        step = -(-len(axis.labels) // (4 if axis.is_continuous else _MOST_TICKS))
        labels = list(map(short, axis.labels[::step]))
        turned = (
            {"rotation": 90, "fontsize": 7} if side.axis_name == "x" and len("".join(labels)) > 40 else {}
        )
        side.set_ticks(axis.values[::step], labels, parse_math=False, **turned)
