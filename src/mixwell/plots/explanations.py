"""Figures of Shapley values. Users' names are never read as mathematics."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.stats import rankdata

from mixwell.aliases import Floats
from mixwell.io.words import counted, printable
from mixwell.plots.style import new_figure, open_corner, short

_UP, _DOWN, _COLOURS = "#d6604d", "#4393c3", "coolwarm"
_MOST_DOTS, _MOST_PANELS, _N_STRIPS = 2000, 6, 60


def plot_waterfall(
    cells: Sequence[tuple[str, str]], base: float, summary: Floats, scale: str, n_columns: int
) -> Figure:
    """`cells` has each column's name and value. `summary` has their contributions, and the two limits of those."""
    order = np.argsort(-abs(summary[0]), kind="stable")
    shown, others = np.split(order, [len(order) if len(order) == n_columns + 1 else n_columns])
    labels = [f"{short(cells[k][0])} = {short(cells[k][1])}" for k in shown]
    steps, lower, upper = summary[:, shown]
    if len(others):
        labels.append(counted(len(others), "other column"))
        steps = np.r_[steps, summary[0, others].sum()]
    ends = base + steps[::-1].cumsum()[::-1]
    starts, places = ends - steps, np.arange(len(steps))
    figure = new_figure(6.4, 1.5 + 0.3 * len(steps))
    panel = figure.subplots()
    panel.use_sticky_edges = False
    panel.barh(places, steps, 0.7, starts, color=np.where(steps > 0, _UP, _DOWN).tolist(), alpha=0.8)
    named = slice(len(shown))
    panel.hlines(places[named], starts[named] + lower, starts[named] + upper, "black", linewidth=1)
    panel.axvline(base, color="0.5", linewidth=1, linestyle=":", zorder=0)
    panel.axvline(ends[0], color="0.5", linewidth=1, zorder=0)
    panel.set_title(f"From a base of {base:.5g} to {ends[0]:.5g}", fontsize=10)
    _label(panel, labels, scale)
    side = panel.secondary_yaxis("right")
    side.set_yticks(
        places, [f"{step:+.3g}" if abs(step) < 100 else f"{step:+,.0f}" for step in steps], fontsize=9
    )
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    return figure


def plot_summary(
    names: Sequence[str], ordered: Floats, panels: Sequence[tuple[str, Floats]], n_columns: int
) -> Figure:
    """`ordered` has the rows' own values, and NaN where they have no rank. Each panel has a title and the values."""
    rng, panels = np.random.default_rng(0), panels[:_MOST_PANELS]
    rows = rng.permutation(len(ordered))[:_MOST_DOTS]
    shown = np.argsort(-np.sum([abs(values).mean(axis=0) for _, values in panels], axis=0), kind="stable")
    shown = shown[:n_columns]
    colours = ScalarMappable(Normalize(0, 1), _COLOURS)
    figure = new_figure(2.6 + 3.6 * len(panels), 1.5 + 0.32 * len(shown))
    row_of_panels = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for panel, (title, values) in zip(row_of_panels, panels, strict=True):
        panel.axvline(0, color="0.6", linewidth=1, zorder=0)
        for place, column in enumerate(shown):
            ranks = rankdata(ordered[rows, column], nan_policy="omit")
            shades = colours.to_rgba((ranks - 0.5) / max(np.isfinite(ranks).sum(), 1))
            shades[np.isnan(ranks)] = 0.4, 0.4, 0.4, 1
            heights = place + _crowding(values[rows, column]) * rng.uniform(-0.38, 0.38, len(rows))
            panel.scatter(values[rows, column], heights, 7, shades, linewidths=0)
        _label(panel, [short(names[column]) for column in shown], f"contribution to {title}")
    bar = figure.colorbar(colours, ax=row_of_panels, ticks=[0, 1], aspect=40)
    bar.set_ticklabels(["low", "high"])
    bar.set_label("the row's value (grey: a level, or missing)", fontsize=8, labelpad=-12)
    return figure


def _crowding(values: Floats) -> Floats:
    """From 0 to 1: how many values are near each."""
    strips = ((values - values.min()) / (np.ptp(values) or 1) * _N_STRIPS).astype(int)
    counts = np.bincount(strips)
    return np.sqrt((counts[strips] - 1) / counts.max())


def _label(panel: Axes, labels: list[str], scale: str) -> None:
    panel.set_yticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.set_xlabel(textwrap.fill(printable(scale), 42, max_lines=3), parse_math=False, fontsize=9)
    open_corner(panel)
