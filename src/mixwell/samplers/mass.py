"""The shape for gradient samplers, learned from warm-up's positions and gradients together.

It is the geometric mean of the positions' covariance and the inverse of the gradients'. For a Gaussian that
is exact long before the chain has crossed it, which positions alone can never be.
"""

import numpy as np

from mixwell.aliases import Floats
from mixwell.samplers.tuning import History, Shape, recent, require_bounded

_FEWEST_ROWS = 8
# Between walls a gradient may be constant. This floor keeps a scale within twice the positions' sd.
_LEAST_PRODUCT = 1 / 16


def refit_mass(shape: Shape, gradients: History) -> float:
    """Fit the shape. Returns the factor on the step size that keeps the energy error as it was."""
    positions, slopes = recent(shape.history), recent(gradients)
    if len(positions) < _FEWEST_ROWS:
        return 1.0
    shape.mean[:] = positions.mean(axis=0)
    positions -= shape.mean
    slopes -= slopes.mean(axis=0)
    require_bounded(shape.mean, positions)
    if not (np.ptp(positions, axis=0).all() and np.isfinite(slopes).all()):
        return 1.0
    before = _stiffness(shape, slopes)
    if shape.root.size:
        spread = _covariance(positions @ shape.inverse_root.T)
        half = _power(spread, 0.5)
        change = half @ _power(half @ _covariance(slopes @ shape.root) @ half, -0.25, _LEAST_PRODUCT)
        shape.root[:] = shape.root @ change
        shape.inverse_root[:] = np.linalg.solve(change, shape.inverse_root)
    else:
        variances = np.mean(positions**2, axis=0)
        products = np.maximum(variances * np.mean(slopes**2, axis=0), _LEAST_PRODUCT)
        shape.scales[:] = np.sqrt(variances) / products**0.25
    after = _stiffness(shape, slopes)
    return before / after if 0 < after < np.inf and before < np.inf else 1.0


def _covariance(rows: Floats) -> Floats:
    """Shrunk towards a sphere, so that directions not yet explored keep the shape that they had."""
    matrix = rows.T @ rows / len(rows)
    ridge = max(np.median(np.diag(matrix)) * 0.1 * len(matrix) / len(rows), 1e-10 * np.trace(matrix))
    return matrix + ridge * np.eye(len(matrix))


def _power(matrix: Floats, exponent: float, floor: float = 0.0) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, floor) ** exponent) @ vectors.T


def _stiffness(shape: Shape, slopes: Floats) -> float:
    """The 4-norm of the frequencies of oscillation, to which the best step size is inversely proportional."""
    if shape.root.size:
        white = slopes @ shape.root
        return float(np.sum((white.T @ white) ** 2) ** 0.25)
    return float(np.sum(np.sum((slopes * shape.scales) ** 2, axis=0) ** 2) ** 0.25)
