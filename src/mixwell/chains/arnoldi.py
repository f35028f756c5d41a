"""The leading rates of a large class that is not reversible.

Its eigenvalues can fill a disc, so the few that an iterative method finds need not include the leader.
Each route here bounds the ones it has not found, and refuses unless that bound settles the matter.
"""

from contextlib import suppress
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from mixwell.chains.spectrum import Block
from mixwell.interrupts import interruptibly
from mixwell.memory import TooLargeError

Order = Literal["real part", "modulus"]

# Arnoldi's method runs on about the 16th power of the matrix, which spreads the leading eigenvalues apart.
SQUARINGS = 4
# When iteration fails, a dense solver still finishes this many states in a minute.
DENSE_FALLBACK = 4000


def distance_from_one(rates: np.ndarray, order: Order) -> np.ndarray:
    """One minus the real part or the modulus of the eigenvalues, without cancellation at small rates."""
    if order == "real part":
        return rates.real
    return (2 * rates.real - np.abs(rates) ** 2) / (1 + np.abs(1 - rates))


def leading_rates(block: Block, order: Order) -> np.ndarray:
    with suppress(TooLargeError):
        return _from_powers(block, order, min(block.max_products, 8000))
    with suppress(TooLargeError):
        return _from_inverse(block, order)
    if block.n <= DENSE_FALLBACK or block.moves.is_dense:
        return block.rates[int(block.is_closed) :]
    return _from_powers(block, order, block.max_products)


def _from_powers(block: Block, order: Order, max_products: int) -> np.ndarray:
    if order == "modulus":
        return _farthest_rates(block, 1.0, 4, max_products)
    # From far enough to the right of the spectrum, the farthest rates include that of least real part.
    shift = block.fastest_rate + _radius(block, block.fastest_rate)
    for k in (8, 24):
        rates = _farthest_rates(block, shift, k, max_products)
        least_unseen = shift - abs(shift - rates[-1])
        if rates.real.min() <= least_unseen + 1e-12 * block.fastest_rate:
            return rates
        shift += 2 * abs(shift - rates[0])
    raise block.unresolved()


def _radius(block: Block, shift: float) -> float:
    """Roughly how far the farthest rate is from `shift`."""
    vector, norm = np.random.default_rng(0).standard_normal(block.n), 0.0
    for _ in range(12):
        vector = block.without_root(shift * vector - block.laplacian @ vector)
        norm = max(float(np.linalg.norm(vector / shift)), 1e-9) * shift
        vector /= norm
    return norm


def _farthest_rates(block: Block, shift: float, k: int, max_products: int) -> np.ndarray:
    """Up to `k` rates, the farthest from `shift` first, with none missing between them."""
    # ARPACK's tolerance turns absolute for tiny eigenvalues, so the leading one is scaled to about 1.
    power = _power(block, block.shifted(shift) / _radius(block, shift))
    vectors = block.extreme_pairs(power, k, "LM", max_products=max_products // 2**SQUARINGS)[1]
    images = block.laplacian @ vectors
    rates = np.einsum("xi,xi->i", vectors.conj(), images)
    is_accurate = np.linalg.norm(images - rates * vectors, axis=0) < 1e-8 * block.fastest_rate
    # The power drowns eigenvalues far behind the leader, and blends any that it sends to the same point.
    ranking = np.argsort(-np.linalg.norm(power @ vectors.real + 1j * (power @ vectors.imag), axis=0))
    trusted = ranking[np.logical_and.accumulate(is_accurate[ranking])]
    if len(trusted) == 0:
        raise block.unresolved()
    return rates[trusted]


def _power(block: Block, matrix: sparse.csr_array) -> LinearOperator:
    """A power of `matrix`, with the stationary direction removed."""
    if block.moves.is_dense:
        dense = matrix.toarray()
        if block.is_closed:
            dense -= np.outer(block.root, block.root @ dense)
        return aslinearoperator(interruptibly(block.n**3, np.linalg.matrix_power, dense, 2**SQUARINGS))

    def apply(vector: np.ndarray) -> np.ndarray:
        vector = vector.ravel()
        for _ in range(2**SQUARINGS + 1):  # an odd power keeps apart eigenvalues of opposite sign
            vector = block.without_root(matrix @ vector)
        return vector

    return LinearOperator(matrix.shape, apply, dtype=float)


def _from_inverse(block: Block, order: Order) -> np.ndarray:
    """The rates nearest to 0. All lie in the disc of radius f about f, the fastest rate (Gershgorin)."""
    inverse, unit = block.inverse
    times = block.extreme_pairs(inverse, 24, "LM", max_products=300)[0]
    rates = 1 / (unit * times[np.abs(times) > 1e-8 * np.abs(times).max()])
    unseen = np.abs(rates).max() ** 2 * (1 / block.fastest_rate - (order == "modulus")) / 2
    if distance_from_one(rates, order).min() > unseen:
        raise block.unresolved()
    return rates
