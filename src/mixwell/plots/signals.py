"""A noisy signal, with its estimate and band."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from mixwell.plots.style import DARK_BLUE, new_figure, open_corner

# More columns than this cannot be told apart, and take seconds to draw.
_MOST_COLUMNS = 5000
_READINGS, _ESTIMATE, _BAND = "0.68", DARK_BLUE, "#6baed6"


def plot_denoised(
    y: ArrayLike,
    estimate: ArrayLike,
    band: ArrayLike,
    *,
    band_label: str = "credible band",
    title: str = "",
) -> Figure:
    """Draw readings (n,), their estimate (n,) and its band (n, 2)."""
    y, estimate, band = (np.asarray(values, dtype=float) for values in (y, estimate, band))
    if y.ndim != 1 or len(y) == 0 or estimate.shape != y.shape or band.shape != (len(y), 2):
        raise ValueError(
            f"need shapes (n,), (n,) and (n, 2), not {y.shape}, {estimate.shape} and {band.shape}"
        )
    figure = new_figure(11, 4.5)
    ax = figure.subplots()
    starts = np.arange(0, len(y), -(-len(y) // _MOST_COLUMNS))
    x = starts + 1
    if len(starts) == len(y):
        size = np.clip(120 / np.sqrt(len(y)), 2, 7)
        ax.plot(x, y, ".", color=_READINGS, markersize=size, label="readings", zorder=1)
    else:
        ax.fill_between(x, *_extremes(y, y, starts), color=_READINGS, linewidth=0.3, label="readings")
    lower, upper = _extremes(band[:, 0], band[:, 1], starts)
    ax.fill_between(x, lower, upper, color=_BAND, alpha=0.7, linewidth=0, label=band_label, zorder=2)
    zigzag = np.column_stack(_extremes(estimate, estimate, starts)).ravel()
    ax.plot(np.repeat(x, 2), zigzag, color=_ESTIMATE, linewidth=1, label="estimate", zorder=3)
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_xlabel("position")
    ax.margins(x=0.01)
    open_corner(ax)
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0, markerscale=2
    )
    return figure


def _extremes(low: NDArray, high: NDArray, starts: NDArray) -> tuple[NDArray, NDArray]:
    """The range of each column, so that thinning hides no spike."""
    return np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
