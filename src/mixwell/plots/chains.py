"""How a finite chain converges, what it converges to, and its spectrum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mixwell.io import printable
from mixwell.plots.style import DARK_BLUE, new_figure, open_corner, short

_EXACT, _BOUND, _MARK = DARK_BLUE, "#c8591a", "0.45"
# More states than this get no names on the axis.
_MOST_NAMED = 20


def plot_chain(
    times: ArrayLike,
    distances: ArrayLike,
    stationary_laws: ArrayLike,
    labels: Sequence[Any],
    *,
    eigenvalues: ArrayLike | None = None,
    bound: ArrayLike | None = None,
    eps: float = 0.25,
    mixing_time: float = np.inf,
    start: Any = None,
    title: str = "",
) -> Figure:
    """Total variation at `times` from `start`, the laws (class, state), and the eigenvalues if given."""
    widths = [1.5, 1.1] if eigenvalues is None else [1.5, 1.1, 1]
    figure = new_figure(3.4 * sum(widths), 4)
    axes = figure.subplots(ncols=len(widths), width_ratios=widths)
    _draw_distance(axes[0], np.asarray(times, dtype=float), distances, bound, eps, mixing_time)
    axes[0].set_title(f"Distance from the limit, starting at {short(start)}", loc="left", parse_math=False)
    _draw_laws(axes[1], np.atleast_2d(stationary_laws), labels)
    if eigenvalues is not None:
        _draw_spectrum(axes[2], np.asarray(eigenvalues))
    open_corner(*axes)
    figure.suptitle(printable(title), parse_math=False, fontweight="bold")
    return figure


def _draw_distance(
    ax: Axes, times: np.ndarray, distances: ArrayLike, bound: ArrayLike | None, eps: float, mixing_time: float
) -> None:
    ax.plot(
        times, distances, color=_EXACT, marker="o" if len(times) <= 40 else "", markersize=4, label="exact"
    )
    if bound is not None:
        ax.plot(times, bound, color=_BOUND, linestyle="--", label="spectral bound")
    ax.axhline(eps, color=_MARK, linewidth=0.8, linestyle=":")
    if np.isfinite(float(mixing_time)):
        steps = f"{mixing_time:,}" if mixing_time < 1e7 else f"{mixing_time:.3g}"
        ax.axvline(mixing_time, color=_MARK, linewidth=0.8, label=f"within {eps:g} at step {steps}")
    if eps < 0.01:
        ax.set(yscale="log", ylim=(eps / 100, 1.5))
    else:
        ax.set_ylim(0, 1.03)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set(xlabel="steps", ylabel="total variation")
    ax.margins(x=0.01)
    ax.legend(frameon=False)


def _draw_laws(ax: Axes, laws: np.ndarray, labels: Sequence[Any]) -> None:
    ax.set_title("Stationary law" if len(laws) == 1 else "Stationary law of each closed class", loc="left")
    # Closed classes share no state, so their laws fit in one row of bars.
    law, positions = laws.sum(axis=0), np.arange(len(labels))
    if len(labels) <= _MOST_NAMED:
        ax.barh(
            positions, law, color=_EXACT if len(laws) == 1 else [f"C{k % 10}" for k in laws.argmax(axis=0)]
        )
        ax.set_yticks(positions, [short(label) for label in labels], parse_math=False)
        ax.invert_yaxis()
        ax.set_xlabel("probability")
    else:
        ax.fill_between(positions + 1, law, step="mid", color=_EXACT, linewidth=0.6)
        ax.set(xlabel="row of the matrix", ylabel="probability", ylim=(0, None))


def _draw_spectrum(ax: Axes, eigenvalues: np.ndarray) -> None:
    ax.set_title("Eigenvalues", loc="left")
    style: dict[str, Any] = {"color": _EXACT, "markersize": 8 if len(eigenvalues) <= 60 else 3}
    if np.iscomplexobj(eigenvalues):
        ax.add_patch(Circle((0, 0), 1, fill=False, color=_MARK, linewidth=0.8))
        ax.plot(eigenvalues.real, eigenvalues.imag, ".", **style)
        ax.set(
            aspect="equal", xlabel="real part", ylabel="imaginary part", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1)
        )
    else:
        ax.axhline(0, color=_MARK, linewidth=0.8)
        ax.plot(np.arange(1, len(eigenvalues) + 1), eigenvalues, ".", **style)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        ax.set(xlabel="rank", ylim=(-1.05, 1.05))
