"""Linear algebra for kernels, which cannot call LAPACK without allocating."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling import inlined, kernel, summing

Singles = NDArray[np.float32]


@summing
def dot(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """In double precision, over the length of the first."""
    total = 0.0
    for index in range(len(first)):
        total += np.float64(first[index]) * np.float64(second[index])
    return total


@kernel
def factorise(precision: Floats, shift: Floats, size: int) -> float:
    """Prepare to draw from the normal law with this precision and mean `precision**-1 @ shift`.

    The matrix's lower triangle becomes its Cholesky factor L, and `shift` becomes `L**-1 @ shift`. Returns the log of
    the integral of `exp(shift @ x - x @ precision @ x / 2)`, less a constant for each dimension; or NaN.
    """
    log_integral = 0.0
    for row in range(size):
        line = precision[row]
        for column in range(row):
            line[column] = (line[column] - dot(line[:column], precision[column])) / precision[column, column]
        line[row] = math.sqrt(line[row] - dot(line[:row], line))
        shift[row] = (shift[row] - dot(line[:row], shift)) / line[row]
        log_integral += shift[row] ** 2 / 2 - math.log(line[row])
    return log_integral


@inlined
def draw_factorised(factor: Floats, shift: Floats, size: int, rng: Generator) -> None:
    """After `factorise`, turn `shift` into a draw."""
    for row in range(size):
        shift[row] += rng.standard_normal()
    for row in range(size - 1, -1, -1):
        shift[row] = value = shift[row] / factor[row, row]
        line = factor[row]
        for column in range(row):
            shift[column] -= line[column] * value
