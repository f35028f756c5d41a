"""One end of the spectrum of a large symmetric operator.

ARPACK orthogonalises against a stored basis, which on a million states costs more than the products do.
The extreme eigenvalue alone needs only the three-term recurrence.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.linalg.blas import daxpy, ddot


class Estimate(NamedTuple):
    value: float  # never below the lowest eigenvalue
    has_converged: bool


def lowest_eigenvalue(
    apply: Callable[[np.ndarray], np.ndarray], n: int, excluded: np.ndarray | None, max_steps: int
) -> Iterator[Estimate]:
    """Ever better estimates of the lowest eigenvalue, orthogonally to the unit vector `excluded`."""

    # All vector work goes to SciPy's BLAS: alternating with NumPy's sets two thread pools against each other.
    def projected(vector: np.ndarray) -> np.ndarray:
        return vector if excluded is None else daxpy(excluded, vector, a=-ddot(excluded, vector))

    vector = projected(np.random.default_rng(0).standard_normal(n))
    vector /= np.linalg.norm(vector)
    previous, norm = np.zeros(n), 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    next_check, history = 0, []
    for step in range(max_steps):
        following = daxpy(previous, apply(vector), a=-norm)
        diagonal.append(ddot(vector, following))
        following = projected(daxpy(vector, following, a=-diagonal[-1]))
        norm = ddot(following, following) ** 0.5
        if step >= next_check or norm == 0:
            next_check = step + 1 + step // 30
            values, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))
            value, residual = float(values[0]), norm * abs(vectors[-1, 0])
            history.append(value)
            # At the edge of a continuum of eigenvalues, the value settles long before its vector does.
            has_settled = step > 200 and abs(value - history[-10]) <= 3e-7 * abs(value)
            yield Estimate(value, has_settled or residual <= 1e-8 * abs(value))
        if norm == 0:
            return
        beside.append(norm)
        following /= norm
        previous, vector = vector, following
