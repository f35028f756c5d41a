"""Covariances, and tables with a draw in each row."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.aliases import Floats


def covariance_root(name: str, matrix: ArrayLike, dimension: int) -> Floats:
    """The lower Cholesky factor of a matrix that the user gave."""
    covariance = np.asarray(matrix, float)
    if covariance.shape != (dimension, dimension) or (factor := cholesky(covariance)) is None:
        raise ValueError(
            f"As a matrix, {name} must have shape {(dimension, dimension)}, and be symmetric and positive definite."
        )
    return factor


def cholesky(covariance: Floats) -> Floats | None:
    """The lower factor, or None unless the matrix is symmetric and positive definite beyond rounding."""
    try:
        factor = np.asarray(np.linalg.cholesky(covariance), np.float64)
    except np.linalg.LinAlgError:
        return None
    sds = np.sqrt(np.diag(covariance))
    is_symmetric = np.all(np.abs(covariance - covariance.T) <= 1e-6 * np.outer(sds, sds))
    return factor if is_symmetric and np.all(np.diag(factor) > 1e-7 * sds) else None


def differs_from_last(rows: Floats) -> NDArray[np.bool_]:
    """A rejected move repeats a row, and work on that row need not be repeated."""
    return np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
