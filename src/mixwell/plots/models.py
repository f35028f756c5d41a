"""Figures about a fitted model. Users' names are never read as mathematics."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mixwell.aliases import Floats
from mixwell.plots.style import new_figure, short

_MOST_TICKS, _MOST_LINES, _MOST_CLASSES = 40, 200, 10
_MOST_LETTERS = 40  # that fit along an axis
_EPOCH, _FIRST_DATE, _LAST_DATE = datetime(1970, 1, 1, tzinfo=UTC), -3e10, 1e11


class Axis(NamedTuple):
    name: str
    values: Floats
    labels: list[str] | None  # for each value, unless they are plain numbers
    is_continuous: bool
    is_date: bool = False  # in seconds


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


def plot_intervals(
    lines: Sequence[tuple[str, float, float, float]], label: str, usual: float | None
) -> Figure:
    """Each line is a name, a value and its interval. A rule marks the `usual` value."""
    names, values, lower, upper = zip(*lines, strict=True)
    panel = _panel(0.9 + 0.2 * len(lines))
    if usual is not None:
        panel.axvline(usual, color="0.6", linewidth=1)
    panel.plot(values, range(len(lines)), "o", markersize=4)
    panel.hlines(range(len(lines)), lower, upper, "C0")
    panel.set_yticks(range(len(lines)), list(map(short, names)), parse_math=False, fontsize=9)
    panel.set_xlabel(short(label), parse_math=False)
    panel.set_ylim(len(lines) - 0.4, -0.6)
    panel.locator_params("x", nbins=4)
    return _figure_of(panel)


def plot_calibration(groups: Sequence[Sequence[float]], label: str, ceiling: float) -> Figure:
    """Each group has what was expected, what was seen, and the standard error of the gap."""
    expected, seen, errors = np.transpose(groups)
    panel = _panel(3.6)
    panel.axline((expected[0], expected[0]), slope=1, color="0.6", linewidth=1)
    floor = 0 if min(expected.min(), seen.min()) >= 0 else -np.inf
    panel.plot(expected, seen, "o", markersize=4)
    lower, upper = np.clip([seen - 2 * errors, seen + 2 * errors], floor, ceiling)
    panel.vlines(expected, lower, upper, "C0")
    panel.set_xlabel(f"predicted {short(label)}", parse_math=False)
    panel.set_ylabel(f"actual {short(label)}", parse_math=False)
    panel.locator_params("x", nbins=5)
    return _figure_of(panel)


def plot_survival(curves: Mapping[str, Mapping[str, Sequence[float]]], label: str) -> Figure:
    """By name, each curve's `time`, its `predicted` survival and perhaps the `observed`."""
    panel = _panel(3.6)
    for index, (name, curve) in enumerate(curves.items()):
        panel.plot(curve["time"], curve["predicted"], color=f"C{index}", label=name)
        if "observed" in curve:
            panel.plot(curve["time"], curve["observed"], ".", color=f"C{index}")
    panel.set_xlabel(short(label), parse_math=False)
    panel.set(ylabel="share without the event", ylim=(0, 1.02))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend(fontsize=9, frameon=False)
    return _figure_of(panel)


def plot_propensities(counts: Mapping[str, Sequence[float]], label: str) -> Figure:
    """By arm, the number of its rows in each of some equal bins from 0 to 1."""
    panel = _panel(3.2)
    steps = [
        panel.stairs(each, np.linspace(0, 1, len(each) + 1), fill=True, alpha=0.5) for each in counts.values()
    ]
    panel.set(xlabel=label, ylabel="rows", xlim=(0, 1))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    for text in panel.legend(steps, list(map(short, counts)), fontsize=9, frameon=False).get_texts():
        text.set_parse_math(False)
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
    if axis.is_date and _FIRST_DATE < axis.values.min() < axis.values.max() < _LAST_DATE:
        side.set_ticks(*_date_ticks(axis.values.min(), axis.values.max()), fontsize=9)
    elif axis.labels is not None:
        step = -(-len(axis.labels) // _MOST_TICKS)
        shown = np.arange(0, len(axis.labels), step)
        if axis.is_continuous:  # whose points may crowd together
            shown = np.unique(
                abs(axis.values - np.linspace(axis.values[0], axis.values[-1], 3)[:, None]).argmin(axis=1)
            )
        labels = [short(axis.labels[point]) for point in shown]
        is_crowded = side.axis_name == "x" and len(labels) * max(map(len, labels)) > _MOST_LETTERS
        turned = {"rotation": 90, "fontsize": 7} if is_crowded else {}
        side.set_ticks(axis.values[shown], labels, parse_math=False, **turned)


def _date_ticks(first: float, last: float) -> tuple[list[float], list[str]]:
    """A few round times, written no more finely than they need."""
    ends = (_EPOCH + timedelta(seconds=float(each)) for each in (first, last))
    with warnings.catch_warnings(action="ignore"):  # that no interval suits so few ticks
        days = AutoDateLocator(minticks=2, maxticks=6).tick_values(*ends)
    times = [time for time in num2date(days) if first <= (time - _EPOCH).total_seconds() <= last]
    times = times[:: -(-len(times) // 6) or 1]
    forms = {"second": "%H:%M:%S\n%d %b", "minute": "%H:%M\n%d %b", "hour": "%H:%M\n%d %b"}
    forms |= {"day": "%d %b\n%Y", "month": "%b\n%Y"}
    varying = (
        form for part, form in forms.items() if any(getattr(t, part) != getattr(_EPOCH, part) for t in times)
    )
    form = next(varying, "%Y")
    return [(time - _EPOCH).total_seconds() for time in times], [time.strftime(form) for time in times]
