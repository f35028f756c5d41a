"""A tree with branch lengths."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mixwell.io.words import printable
from mixwell.plots.style import new_figure

_CERTAIN = 0.995


def plot_tree(
    parents: Sequence[int],
    lengths: Sequence[float],
    names: Sequence[str | None],
    supports: Sequence[float | None],
    *,
    title: str,
) -> Figure:
    """The nodes come in preorder, and only tips have names."""
    x, y = np.zeros(len(parents)), np.cumsum([name is not None for name in names], dtype=float)
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        x[node] = x[parents[node]] + lengths[node]
        children[parents[node]].append(node)
    figure = new_figure(9, 1.2 + 0.2 * y[-1])
    axes = figure.subplots()
    for node in reversed(range(len(parents))):
        if below := children[node]:
            y[node] = (y[below[0]] + y[below[-1]]) / 2
            axes.vlines(x[node], y[below[0]], y[below[-1]], "black", linewidth=1)
        support = supports[node] or 1.0
        label = names[node] or (f"{support:.2f}" if support < _CERTAIN else "")
        colour = "black" if names[node] else "tab:red"
        axes.text(
            x[node], y[node], f" {printable(label)}", color=colour, fontsize=8, va="center", parse_math=False
        )
    axes.hlines(y[1:], x[list(parents[1:])], x[1:], "black", linewidth=1)
    axes.set(xlabel="substitutions per site", yticks=[], ylim=(y.max() + 1, 0))
    axes.set_title(title, wrap=True)
    axes.spines[["left", "right", "top"]].set_visible(False)
    return figure
