"""Arrays and records as kernels need them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import inlined

type Record = Any  # named numbers that a kernel updates in place


def record(**values: Any) -> Record:
    layout = np.dtype([(name, type(value)) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], (np.record, layout))[0]


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line: a vector that straddles two costs twice as much to load."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + n_bytes].view(dtype).reshape(shape)


@inlined
def copy(source: NDArray[Any], destination: NDArray[Any]) -> None:
    """Fill `destination`. A slice assignment might allocate, which a kernel cannot."""
    for index in range(len(destination)):
        destination[index] = source[index]
