"""Noise-free signals for experiments."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count

from . import haar
from .checks import check_size
from .trees import as_nodes

STANDARD_SIGNALS = ("blocks", "bumps", "heavisine", "doppler")

_PLACES = (0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81)
_JUMPS = (4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2)
_HEIGHTS = (4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2)
_WIDTHS = (0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005)


def haar_signal(nodes: Iterable[int], n: int, coefficient: float = 2.0) -> NDArray[np.float64]:
    """`n` points of the step function whose Haar coefficient is `coefficient` at `nodes` and 0 elsewhere.

    Parameters
    ----------
    nodes : iterable of int
        Node numbers: the root is 1, and the children of j are 2j and 2j + 1.
    n : int
        The number of points.
    coefficient : float, default 2.0
        The Haar coefficient at each of the nodes.
    """
    require_count("n", n)
    check_size("the signal", n)
    signal = as_nodes(nodes)
    n_cells = 1 << max(signal, default=0).bit_length()
    if n % n_cells:
        raise ValueError(f"node {max(signal)} needs a length that is a multiple of {n_cells}, not {n}")
    coefficients = np.zeros(n_cells)
    coefficients[list(signal)] = coefficient
    return haar.synthesise(coefficients, n)


def standard_signal(name: str, n: int) -> NDArray[np.float64]:
    """Donoho and Johnstone's "blocks", "bumps", "heavisine" or "doppler" at `1/n, 2/n, ..., 1`, unscaled.

    Parameters
    ----------
    name : str
        One of `STANDARD_SIGNALS`.
    n : int
        The number of points.
    """
    require_count("n", n)
    check_size("the signal", n)
    t = np.arange(1, n + 1) / n
    signal = np.zeros(n)
    match name:
        case "blocks":
            for place, jump in zip(_PLACES, _JUMPS, strict=True):
                signal += jump * (1 + np.sign(t - place)) / 2
        case "bumps":
            for place, height, width in zip(_PLACES, _HEIGHTS, _WIDTHS, strict=True):
                signal += height / (1 + np.abs(t - place) / width) ** 4
        case "heavisine":
            signal += 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)
        case "doppler":
            signal += np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))
        case _:
            raise ValueError(f"there is no signal {name!r}; choose one of {', '.join(STANDARD_SIGNALS)}")
    return signal
