"""The README's figure: effective sample size against time."""

from pathlib import Path

from matplotlib import ticker

from mixwell.plots import save_figure
from mixwell.plots.style import new_figure, open_corner

STYLES = {
    "mixwell": {"color": "#0072b2", "marker": "o", "linewidth": 2},
    "dbarts": {"color": "#d55e00", "marker": "s", "linestyle": ""},
    "bartz": {"color": "#009e73", "marker": "^", "linestyle": ""},
    "stochtree": {"color": "#cc79a7", "marker": "D", "linestyle": ""},
}


def draw(panels: dict[str, dict[str, list[tuple[float, float]]]], path: Path) -> None:
    """`panels` maps `friedman-ROWS` to each contender's (seconds, ESS) points."""
    figure = new_figure(1 + 4 * len(panels), 3.6)
    (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    lines = {}
    for axes, (data, points) in zip(row, panels.items(), strict=True):
        for name, pairs in points.items():
            (lines[name],) = axes.loglog(*zip(*pairs, strict=True), markersize=7, **STYLES[name])
        n_rows = int(data.removeprefix("friedman-"))
        axes.set(title=f"Friedman, {n_rows:,} rows", xlabel="seconds on one core, 4 chains")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
            axis.set_minor_locator(ticker.NullLocator())
        axes.margins(0.1)
        axes.grid(color="0.9")
        open_corner(axes)
    row[0].set_ylabel("effective draws (median bulk ESS)")
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_figure(figure, path)
