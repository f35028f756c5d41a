"""The slowest modes of a closed reversible class: its smallest rates, and their unit vectors."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, splu

from mixwell.chains.gaps import SLOW
from mixwell.chains.lanczos import lowest_eigenvalue
from mixwell.chains.spectrum import Block
from mixwell.memory import TooLargeError

# Relative to the fastest rate, a direct solver cannot tell rates below this from each other or from 0.
BLURRED = 1e-12


def slowest_modes(block: Block, k: int, tolerance: float = 1e-10) -> tuple[np.ndarray, np.ndarray]:
    """`k` rates in increasing order, from 0, and a column for each: its eigenfunction times sqrt(pi)."""
    if block.is_small or k > block.n // 50:
        vectors = _directly(block, k)
    else:
        vectors, is_slow = block.root[:, None], _is_slow(block)
        tolerance = min(tolerance, 1e-10) if is_slow else tolerance
        # One at a time, since a single Krylov space holds only one vector of a repeated eigenvalue.
        while vectors.shape[1] < k:
            vectors = np.column_stack([vectors, _next_mode(block, vectors, is_slow, tolerance)])
    rates = np.append(0.0, np.einsum("xi,xi->i", vectors, block.laplacian @ vectors)[1:].clip(0, 2))
    # A sign is arbitrary: make each mode's first sizeable entry positive, so that results repeat.
    first = (np.abs(vectors) > 1e-3 * np.abs(vectors).max(axis=0)).argmax(axis=0)
    return rates, vectors * np.sign(vectors[first, np.arange(k)])


def _directly(block: Block, k: int) -> np.ndarray:
    # A few vectors cost a third as much as all, and suffice if they reach past the blurred ones.
    few = (0, k + 20) if k + 20 < block.n / 10 else None
    for subset in (few, None):
        driver = "evd" if subset is None else "evr"
        rates, vectors = linalg.eigh(block.dense_laplacian(), subset_by_index=subset, driver=driver)
        if subset is None or rates[-1] > BLURRED * block.fastest_rate:
            break
    n_blurred = int(np.count_nonzero(rates <= BLURRED * block.fastest_rate))
    if n_blurred > 1:
        # Their span is right, and the inverse tells them apart. It sends the root to 0, which sorts first.
        span = vectors[:, :n_blurred]
        span = span @ linalg.null_space((block.root @ span)[None])
        vectors[:, 1:n_blurred] = span @ linalg.eigh(-span.T @ (block.inverse[0] @ span))[1]
    vectors = vectors[:, :k] - np.outer(block.root, block.root @ vectors[:, :k])
    vectors[:, 0] = block.root
    return vectors


def _is_slow(block: Block) -> bool:
    estimates = lowest_eigenvalue(
        (block.laplacian / block.fastest_rate).dot, block.n, block.root, max_steps=150
    )
    return next((e.value < SLOW for e in estimates if e.value < SLOW or e.has_converged), False)


def _next_mode(block: Block, known: np.ndarray, is_slow: bool, tolerance: float) -> np.ndarray:
    def leading(operator: Any) -> np.ndarray:
        def deflated(vector: np.ndarray) -> np.ndarray:
            image = operator @ (vector - known @ (known.T @ vector))
            return image - known @ (known.T @ image)

        return block.extreme_pairs(LinearOperator(operator.shape, deflated, dtype=float), 1, "LA", tolerance)[
            1
        ][:, 0]

    if is_slow:
        with suppress(TooLargeError):
            vector = leading(block.inverse[0])
            image = block.laplacian @ vector
            # The inverse's rounding can drown a mode that is far faster than the slowest.
            if np.linalg.norm(image - (vector @ image) * vector) < 10 * tolerance * block.fastest_rate:
                return vector
    return leading(block.shifted(3 * block.fastest_rate))


def as_eigenfunctions(block: Block, rates: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Divide by sqrt(pi), and mend the values at improbable states, where that blows up the rounding."""
    with np.errstate(all="ignore"):
        functions = vectors / block.root[:, None]
        functions[:, 0] = 1
        for i in np.flatnonzero(~_are_accurate(block, rates, vectors, functions)):
            _mend(block, rates[i], functions[:, i], (np.abs(vectors[:, i]) < 1e-5) & (block.root < 1e-5))
            if not _are_accurate(block, rates[i], vectors[:, [i]], functions[:, [i]]).all():
                raise ValueError(
                    "some states are too improbable for the eigenfunctions to be accurate there; pass "
                    "weighted=True to get them times sqrt(stationary)"
                )
    return functions


def _are_accurate(block: Block, rates: np.ndarray, vectors: np.ndarray, functions: np.ndarray) -> np.ndarray:
    matrix = block.moves.matrix
    solves = np.abs(matrix @ functions - (1 - rates) * functions) <= 1e-9 * (1 + matrix @ np.abs(functions))
    return (solves & (np.abs(block.root[:, None] * functions - vectors) < 1e-8)).all(axis=0)


def _mend(block: Block, rate: float, function: np.ndarray, unknown: np.ndarray) -> None:
    """Solve the eigenvalue equation on the mask `unknown`, given the values at the other states."""
    moves = block.moves.as_sparse(block.moves.probability)[unknown]
    system = sparse.diags_array(block.moves.leaving[unknown] - rate) - moves[:, unknown]
    with suppress(RuntimeError):  # a singular system leaves the function to fail its check
        function[unknown] = splu(system.tocsc()).solve(moves[:, ~unknown] @ function[~unknown])
