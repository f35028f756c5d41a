"""Pictures for the clique, spin-glass and counting problems."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mixwell.plots.style import new_figure, short

_MOST_NAMED = 40


def plot_clique(
    reached: Sequence[NDArray[Any]], names: Sequence[str], edges: NDArray[Any], size: int
) -> Figure:
    """`reached` has each chain's first move at each size. The first `size` of the named vertices are the clique."""
    figure = new_figure(10, 4.5)
    growth, links = figure.subplots(1, 2)
    for chain, moves in enumerate(reached):
        growth.step(moves, np.arange(1, len(moves) + 1), where="post", label=f"chain {chain}")
    growth.set(xscale="log", xlabel="move", ylabel="largest clique so far")
    growth.legend()
    matrix = np.eye(len(names))
    matrix[edges[:, 0], edges[:, 1]] = matrix[edges[:, 1], edges[:, 0]] = 1
    matrix[:size, :size] *= 2
    links.imshow(matrix, cmap="Blues", interpolation="nearest")
    links.set_title(f"Links among the clique of {size} and {len(names) - size} others")
    if len(names) <= _MOST_NAMED:
        links.set_yticks(range(len(names)), list(map(short, names)), parse_math=False, fontsize=7)
    return figure


def plot_spin_glass(
    energies: NDArray[Any], overlaps: NDArray[Any], betas: NDArray[Any], title: str
) -> Figure:
    """Each array has a row for each chain."""
    figure = new_figure(12, 3.8)
    figure.suptitle(title, wrap=True)
    *histograms, ladder = figure.subplots(1, 3)
    for axes, values, name in zip(
        histograms, (energies, overlaps), ("energy", "overlap of two chains"), strict=True
    ):
        levels = np.unique(values.round(9))
        half_step = np.diff(levels).min(initial=1) / 2 if len(levels) < 300 else 0
        bins = np.unique(np.r_[levels[0] - half_step, levels + half_step]) if half_step else 40
        axes.hist(values.T, bins, histtype="step", density=True)
        axes.set(xlabel=name, yticks=[])
    ladder.plot(betas.T, marker=".")
    ladder.set(xlabel="rung", ylabel="1 / temperature")
    return figure


def plot_count(
    ratios: NDArray[Any], level: float, reach: float, truth: float | None, *, title: str
) -> Figure:
    """`ratios` are the runs' estimates over their mean. `truth` and the interval's `reach` are on that scale."""
    figure = new_figure(8, 4)
    axes, runs = figure.subplots(), np.arange(1, len(ratios) + 1)
    means, reaches = np.cumsum(ratios) / runs, reach * np.sqrt(len(runs) / runs)
    axes.plot(runs, ratios, ".", color="0.7", label="one run")
    axes.plot(runs, means, label="mean so far")
    axes.fill_between(runs, means - reaches, means + reaches, alpha=0.25, label=f"{100 * level:g}% interval")
    if truth is not None:
        axes.axhline(truth, color="black", linestyle="--", label="exact")
    axes.set(xlabel="runs", ylabel="relative to the estimate", title=title)
    axes.legend(ncols=4)
    return figure
