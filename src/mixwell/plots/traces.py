"""Trace and rank plots of several chains."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

from mixwell.plots.style import new_figure, open_corner

_MOST_PANELS = 40
_MOST_POINTS = 1000
_RANK_BINS = 20


def plot_traces(draws: ArrayLike, names: Sequence[str], *, title: str = "") -> Figure:
    """One row for each quantity of `draws`, (chain, draw, quantity): its paths, and their histograms."""
    values = _checked(draws, names)
    figure = _figure(10, 0.9 + 1.35 * len(names), title)
    axes = figure.subplots(len(names), 2, squeeze=False, sharex="col", sharey="row", width_ratios=[6, 1])
    for (path, margin), chains, name in zip(axes, values, names, strict=True):
        edges = np.histogram_bin_edges(chains, 40)
        for index, chain in enumerate(chains):
            shown = _extremes(chain)
            path.plot(shown + 1, chain[shown], linewidth=0.5, alpha=0.7, label=f"chain {index}")
            counts = np.histogram(chain, edges)[0]
            margin.stairs(counts / np.histogram(chains, edges)[0].max(), edges, orientation="horizontal")
        path.set_ylabel(name, parse_math=False)
        path.margins(x=0)
        open_corner(path)
        margin.axis("off")
    axes[-1, 0].set_xlabel("draw")
    if values.shape[1] <= 10:
        handles, labels = axes[0, 0].get_legend_handles_labels()
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=10, frameon=False)
        for line in legend.get_lines():
            line.set_linewidth(2)
    return figure


def plot_ranks(draws: ArrayLike, names: Sequence[str], *, title: str = "") -> Figure:
    """For each quantity, a histogram of each chain's ranks among all the draws. The dashes mark uniformity."""
    values = _checked(draws, names)
    _, n_chains, n_draws = values.shape
    n_columns = min(len(names), 4)
    n_rows = -(-len(names) // n_columns)
    figure = _figure(max(7, 2.7 * n_columns), 0.7 + n_rows * (0.7 + 0.4 * min(n_chains, 16)), title)
    edges = np.linspace(0, 1, _RANK_BINS + 1)
    for panel, (chains, name) in enumerate(zip(values, names, strict=True)):
        ax = figure.add_subplot(n_rows, n_columns, panel + 1)
        # Ties share a rank, which would pile a discrete quantity into a few bins. Break them at random.
        order = np.random.default_rng(0).permutation(chains.size)
        ranks = np.empty(chains.size)
        ranks[order] = (rankdata(chains.ravel()[order], "ordinal") - 0.5) / chains.size
        counts = np.array([np.histogram(chain, edges)[0] for chain in ranks.reshape(chains.shape)])
        unit = 0.9 / max(counts.max(), 1.5 * n_draws / _RANK_BINS)
        for index, heights in enumerate(counts):
            ax.stairs(index + unit * heights, edges, baseline=index, fill=True, color=f"C{index}", alpha=0.8)
        ax.hlines(np.arange(n_chains) + unit * n_draws / _RANK_BINS, 0, 1, "0.15", "dashed", linewidth=0.7)
        ax.set_title(name, parse_math=False, fontsize=10)
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], yticks=range(n_chains), xlabel="rank")
        ax.set_ylabel("" if panel % n_columns else "chain")
        open_corner(ax)
    return figure


def _checked(draws: ArrayLike, names: Sequence[str]) -> NDArray[np.float64]:
    values = np.asarray(draws, dtype=float)
    if values.ndim != 3 or values.size == 0 or values.shape[2] != len(names):
        raise ValueError(f"need draws of shape (chain, draw, {len(names) or 'quantity'}), not {values.shape}")
    if len(names) > _MOST_PANELS:
        raise ValueError(f"one figure holds at most {_MOST_PANELS} quantities, not {len(names)}")
    return np.moveaxis(values, 2, 0)


def _figure(width: float, height: float, title: str) -> Figure:
    figure = new_figure(width, height)
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, parse_math=False, wrap=True)
    return figure


def _extremes(chain: NDArray[np.float64]) -> NDArray[np.intp]:
    """The draws to plot: the lowest and highest of each stretch, so that thinning hides no excursion."""
    width = -(-len(chain) // _MOST_POINTS)
    stretches = np.pad(chain, (0, -len(chain) % width), "edge").reshape(-1, width)
    firsts = np.arange(0, len(chain), width)
    return np.union1d(firsts + stretches.argmin(axis=1), firsts + stretches.argmax(axis=1))
