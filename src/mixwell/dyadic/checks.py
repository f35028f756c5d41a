"""Checks on the arguments that several parts of the package share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.memory import require_memory

MAX_VALUES = 100_000_000


def as_signal(y: ArrayLike) -> NDArray[np.float64]:
    """A one-dimensional float array with no infinities. NaN is left for the caller to judge."""
    values = np.asanyarray(y)
    if values.dtype.kind in "cmM":
        raise ValueError(f"the signal must hold real numbers, not {values.dtype}")
    try:
        signal = np.ma.filled(values.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the signal must hold only numbers: {error}") from None
    if signal.ndim != 1:
        raise ValueError(f"the signal must be one-dimensional, not of shape {signal.shape}; pass one column")
    if (infinite := np.isinf(signal)).any():
        raise ValueError(f"the signal is infinite at index {infinite.argmax()}; remove or correct that value")
    return signal


def check_size(what: str, n_values: int) -> None:
    if n_values > MAX_VALUES:
        raise ValueError(
            f"{what} would hold {n_values:,} values, over the limit of {MAX_VALUES:,}; ask for fewer"
        )
    require_memory(n_values, what, "ask for fewer")
