"""The two gaps of a communicating class, with a small relative error even when they are tiny."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
from scipy import linalg, sparse

from mixwell.chains import arnoldi
from mixwell.chains.arnoldi import Order, distance_from_one
from mixwell.chains.evolution import Evolution
from mixwell.chains.lanczos import lowest_eigenvalue
from mixwell.chains.limits import beyond_doubles
from mixwell.chains.moves import from_matrix
from mixwell.chains.spectrum import ALWAYS_DENSE, Block
from mixwell.chains.states import States
from mixwell.chains.structure import communicating_classes
from mixwell.interrupts import interruptibly
from mixwell.memory import TooLargeError

# Relative to the fastest rate: below TINY a direct eigenvalue has lost five digits, below LOST all but
# six, and below SLOW the Lanczos recurrence needs hundreds of steps.
SLOW, TINY, LOST = 1e-3, 1e-5, 1e-9


def gap(block: Block) -> float:
    """One minus the largest real part of an eigenvalue, leaving out a closed class's eigenvalue 1."""
    if block.fastest_rate == 0:
        raise beyond_doubles()
    if block.is_reversible and not block.is_small:
        return _gap_by_lanczos(block)
    return _checked_minimum(block, "real part")


def absolute_gap(block: Block, spectral_gap: float) -> float:
    """One minus the largest modulus of those eigenvalues, for an aperiodic class."""
    if block.is_reversible and spectral_gap <= 2 * block.moves.hold.min():
        return spectral_gap  # by Gershgorin's theorem no eigenvalue is nearer to -1
    if block.is_reversible and not block.is_small:
        return min(spectral_gap, _distance_from_minus_one(block))
    found = _checked_minimum(block, "modulus")
    if found < TINY * block.fastest_rate and (period := _near_period(block)) > 1:
        found = _absolute_gap_from_power(block, period)
    return min(found, spectral_gap, 1.0)


def _checked_minimum(block: Block, order: Order) -> float:
    rates = _leading_rates(block, order)
    nearest = rates[distance_from_one(rates, order).argmin()]
    found = float(distance_from_one(nearest, order))
    if (
        not block.is_reversible
        and (block.is_small or block.n <= arnoldi.DENSE_FALLBACK)
        and _is_ill_conditioned(block, nearest)
    ):
        raise ValueError(
            f"rounding alone moves this chain's second eigenvalue (modulus near {abs(1 - nearest):.2g}) in "
            "its fourth digit, as at a repeated eigenvalue with too few eigenvectors; use the mixing time"
        )
    return found


def _is_ill_conditioned(block: Block, rate: complex) -> bool:
    """Whether a point that differs from `rate` in the fourth digit is also an eigenvalue, within rounding."""
    if abs(rate) < TINY * block.fastest_rate:
        return False  # it was found from the inverse
    beside = rate * (1 - 1e-4) if rate.imag else rate.real * (1 - 1e-4)
    probe = np.random.default_rng(0).standard_normal(block.n)
    response = interruptibly(
        block.n**3, np.linalg.solve, block.dense_laplacian() - beside * np.eye(block.n), probe
    )
    return bool(np.linalg.norm(response) * block.fastest_rate > 1e15)


def _leading_rates(block: Block, order: Order) -> np.ndarray:
    """Accurate rates, including that of the eigenvalue with the largest real part or modulus."""
    if block.is_reversible or block.n <= ALWAYS_DENSE:
        rates = block.rates[int(block.is_closed) :]
    else:
        rates = arnoldi.leading_rates(block, order)
    is_tiny = np.abs(rates) < TINY * block.fastest_rate
    if is_tiny.any():
        return np.append(_smallest_rates(block), rates[~is_tiny])
    return rates


def _smallest_rates(block: Block) -> np.ndarray:
    inverse, unit = block.inverse
    if block.is_reversible:
        for estimate in lowest_eigenvalue(
            lambda vector: -(inverse @ vector), block.n, None, block.max_products
        ):
            if estimate.has_converged:
                return np.array([-1 / (unit * estimate.value)])
        raise block.unresolved()
    if block.n <= 200:
        times = linalg.eigvals(inverse @ np.eye(block.n))
    else:
        times = block.extreme_pairs(inverse, 12, "LM")[0]
    # Far smaller times are rounding noise, and their rates could not be the slowest anyway.
    return 1 / (unit * times[np.abs(times) > 1e-6 * np.abs(times).max()])


def _gap_by_lanczos(block: Block) -> float:
    root = block.root if block.is_closed else None
    scale = block.fastest_rate
    laplacian, may_invert = block.laplacian / scale, True
    for estimate in lowest_eigenvalue(laplacian.dot, block.n, root, block.max_products):
        if estimate.value < SLOW and may_invert:
            may_invert = False
            with suppress(TooLargeError):
                return float(_smallest_rates(block)[0])
        if estimate.value < LOST:
            return float(_smallest_rates(block)[0])  # refuses again, and says why
        if estimate.has_converged:
            return scale * estimate.value
    raise block.unresolved()


def _distance_from_minus_one(block: Block) -> float:
    """For a large reversible class; or its gap, if both are small and that is smaller."""
    for estimate in lowest_eigenvalue(
        lambda x: 2 * x - block.laplacian @ x, block.n, None, block.max_products
    ):
        if estimate.value < SLOW:
            break
        if estimate.has_converged:
            return estimate.value
    # The chain that also records the parity of time has the eigenvalues of P and their negatives.
    matrix = block.moves.matrix
    cover, _ = from_matrix(
        sparse.block_array([[None, matrix], [matrix, None]], format="csr"), States(2 * block.n, None)
    )
    return gap(Block(cover, np.zeros(cover.n), True, np.tile(block.log_stationary - np.log(2), 2), True))


def _near_period(block: Block) -> int:
    """The order of the roots of unity that eigenvalues all but touch."""
    rates = _leading_rates(block, "modulus")
    turns = np.angle(1 - rates[distance_from_one(rates, "modulus") < TINY]) / (2 * np.pi)
    fractions = [(Fraction(turn).limit_denominator(block.n), turn) for turn in turns.tolist()]
    return int(np.lcm.reduce([1] + [near.denominator for near, turn in fractions if abs(near - turn) < 1e-5]))


def _absolute_gap_from_power(block: Block, period: int) -> float:
    """Raising P to `period` brings those eigenvalues next to 1, where rates are accurate."""
    evolution = Evolution(block.moves)
    evolution.require_squaring("the nearly periodic spectrum", "use lazy()")
    power, _ = from_matrix(evolution.advance(np.eye(block.n), period).T, States(block.n, None))
    if len(communicating_classes(power).members) > 1:
        raise beyond_doubles()
    powered = Block(power, block.leak, True, block.log_stationary, block.is_reversible)
    distance = distance_from_one(_leading_rates(powered, "modulus"), "modulus").min()
    return float(-np.expm1(np.log1p(-distance) / period))


def has_negative_eigenvalue(block: Block) -> bool:
    """For a closed reversible class."""
    if block.fastest_rate <= 0.5 + 1e-12:
        return False
    if block.is_small:
        return bool(block.rates[-1] > 1 + 1e-12)
    return _distance_from_minus_one(block) < 1 - 1e-12
