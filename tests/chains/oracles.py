"""Slow, obvious answers, and chains to ask them about."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import sparse


def stochastic(weights):
    return weights / weights.sum(axis=1, keepdims=True)


@st.composite
def matrices(draw, reversible=False, irreducible=True, tiny=False, max_states=7):
    """Random matrices with some zeros; with `tiny`, their entries span thirty orders of magnitude."""
    n, rng = draw(st.integers(2, max_states)), np.random.default_rng(draw(st.integers(0, 2**32)))
    present = (rng.random((n, n)) < 0.4) | np.eye(n, dtype=bool)
    if irreducible:
        present |= np.roll(np.eye(n, dtype=bool), 1, axis=1)
    weights = present * rng.uniform(0.1, 1, (n, n))
    if tiny:
        weights *= 10.0 ** -rng.choice([0, 0, 9, 30], (n, n))
    return stochastic(weights + weights.T if reversible else weights)


def line(n, up):
    """A walk that holds at the ends."""
    ends = np.zeros(n)
    ends[[0, -1]] = 1 - up, up
    return sparse.diags_array([np.full(n - 1, 1 - up), ends, np.full(n - 1, up)], offsets=[-1, 0, 1]).tocsr()


def expander(n, reversible, seed=0):
    rng = np.random.default_rng(seed)
    weights = sum(
        sparse.csr_array((rng.random(n) + 0.5, (np.arange(n), rng.permutation(n)))) for _ in range(3)
    )
    weights = weights + weights.T if reversible else weights
    return sparse.diags_array(1 / weights.sum(axis=1)) @ weights


def switch(rate):
    """Two states, with stationary law (2/3, 1/3) and gap 3 rate."""
    return np.array([[1 - rate, rate], [2 * rate, 1 - 2 * rate]])


def either(first, second):
    """Step one of two independent chains, by a fair coin. Its gap is half the smaller of theirs."""
    identities = sparse.eye_array(first.shape[0]), sparse.eye_array(second.shape[0])
    return (sparse.kron(first, identities[1], "csr") + sparse.kron(identities[0], second, "csr")) / 2


def rational_laplacian(matrix):
    laplacian = np.array([[-Fraction(entry) for entry in row] for row in matrix])
    np.fill_diagonal(laplacian, laplacian.diagonal() - laplacian.sum(axis=1))
    return laplacian


def rational_solve(matrix, right):
    table = np.column_stack([matrix, right])
    for pivot in range(len(table)):
        table[pivot] = table[pivot] / table[pivot, pivot]
        for row in range(len(table)):
            if row != pivot:
                table[row] = table[row] - table[row, pivot] * table[pivot]
    return table[:, -1]


def rational_stationary(matrix):
    laplacian = rational_laplacian(matrix)
    visits = np.append(Fraction(1), rational_solve(laplacian[1:, 1:].T, -laplacian[0, 1:]))
    return (visits / visits.sum()).astype(float)


def distances(matrix, steps):
    """Total variation from each state."""
    return np.abs(np.linalg.matrix_power(matrix, steps) - rational_stationary(matrix)).sum(axis=1) / 2


def gaps(matrix):
    others = np.sort(np.linalg.eigvals(matrix))[:-1]
    return 1 - others.real.max(), 1 - np.abs(others).max()
