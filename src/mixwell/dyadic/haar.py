"""The Haar basis, in the order of the tree's nodes.

Column 0 is constant. The column of a level-`l` node is `2^(l/2)` on the first half of the node's rows and
`-2^(l/2)` on the second, so that every column has squared length `n`.
"""

import math

import numpy as np
from numpy.typing import NDArray


def scores(y: NDArray[np.float64], depth: int) -> NDArray[np.float64]:
    """The inner products of `y` with the first `2^depth` columns, each scaled to length 1."""
    n = len(y)
    sums = np.einsum("ij->i", y.reshape(1 << depth, -1))
    z = np.empty(1 << depth)
    for level in reversed(range(depth)):
        first_half, second_half = sums[0::2], sums[1::2]
        z[1 << level : 2 << level] = (first_half - second_half) * math.sqrt((1 << level) / n)
        sums = first_half + second_half
    z[0] = sums[0] / math.sqrt(n)
    return z


def synthesise(coefficients: NDArray[np.float64], n: int) -> NDArray[np.float64]:
    """The step functions with these coefficients, from shape (..., 2^depth) to shape (..., n)."""
    heights = coefficients[..., :1]
    while (width := heights.shape[-1]) < coefficients.shape[-1]:
        steps = coefficients[..., width : 2 * width] * math.sqrt(width)
        finer = np.empty((*heights.shape[:-1], 2 * width))
        np.add(heights, steps, out=finer[..., 0::2])
        np.subtract(heights, steps, out=finer[..., 1::2])
        heights = finer
    return np.repeat(heights, n // width, axis=-1)
