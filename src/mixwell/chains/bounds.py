"""What eigenvalues say about convergence."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mixwell.chains import gaps
from mixwell.chains.chain import FIRST, MarkovChain
from mixwell.chains.checks import check_eps, listed_times
from mixwell.chains.distance import EXACT_BITS
from mixwell.chains.moves import from_logs
from mixwell.chains.spectrum import Block
from mixwell.chains.structure import communicating_classes
from mixwell.memory import require_memory


class Bounds(NamedTuple):
    """Bounds on a mixing time.

    Attributes
    ----------
    lower, upper : int or float
        In steps.
    """

    lower: int | float
    upper: int | float


def steps_at_least(time: float) -> int | float:
    """Round a lower bound up to whole steps, but not over a whole number that it passes only by rounding."""
    return max(math.ceil(time * (1 - 1e-9)), 0) if time < 2**EXACT_BITS else float(time)


def steps_at_most(time: float) -> int | float:
    return max(math.ceil(time), 0) if time < 2**EXACT_BITS else float(time)


def log_decay(rate: float) -> float:
    """log(1 - rate), kept finite so that no steps at all give a factor of 1."""
    return math.log1p(-rate) if rate < 1 else -1e4


def _require_spectral_hypotheses(chain: MarkovChain, request: str) -> None:
    chain._require_irreducible(request)
    if not chain.is_reversible():
        raise ValueError(f"{request} needs a reversible chain; use fill_bound or spectral_lower_bound")
    if chain.period() > 1:
        raise ValueError(f"{request} needs an aperiodic chain, but this one has period 2; use lazy()")


def spectral_lower_bound(chain: MarkovChain, eps: float = 0.25) -> int | float:
    """(1 / absolute gap - 1) log(1 / (2 eps)), which no chain's mixing time is below.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    check_eps(eps)
    if eps >= 0.5:
        return 0
    gap = chain.absolute_gap()
    return steps_at_least((1 / gap - 1) * math.log(0.5 / eps)) if gap else math.inf


def sinclair_bounds(chain: MarkovChain, eps: float = 0.25) -> Bounds:
    """Sinclair's sandwich for the mixing time of an irreducible, aperiodic, reversible chain.

    The lower bound is half of `spectral_lower_bound`. The upper is log(1 / (eps min(pi))) / absolute gap.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    check_eps(eps)
    _require_spectral_hypotheses(chain, "Sinclair's sandwich")
    relaxation = 1 / chain.absolute_gap()
    return Bounds(
        steps_at_least((relaxation - 1) * math.log(0.5 / eps) / 2),
        steps_at_most(-relaxation * (chain.log_stationary().min() + math.log(eps))),
    )


def spectral_tv_bound(chain: MarkovChain, steps: int | Iterable[int], start: Any = FIRST) -> np.ndarray:
    """An upper bound on `tv_curve` from a state x: (1 - absolute gap)^t sqrt((1 - pi(x)) / pi(x)) / 2.

    With `start=None` it holds for every state. The chain must be irreducible, aperiodic and reversible.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    steps : int or iterable of int
        The last time, or the times wanted.
    start : state or None, optional
        Where the chain begins. None is the worst state.
    """
    _require_spectral_hypotheses(chain, "the spectral bound")
    log_law = chain.log_stationary()
    state = log_law.argmin() if start is None else chain.index(start)
    log_odds = np.logaddexp.reduce(np.delete(log_law, state)) - log_law[state]
    times = np.array(listed_times(steps), dtype=float)
    return np.exp(np.minimum(log_odds / 2 - math.log(2) + times * log_decay(chain.absolute_gap()), 0))


def fill_bound(chain: MarkovChain, eps: float = 0.25) -> int | float:
    """An upper bound on the mixing time of an irreducible chain that need not be reversible.

    A step forwards and then a step of the time reversal make a reversible chain. If its gap is g, then
    4 TV^2 <= (1 - g)^t / min(pi). The bound is infinite if g is 0, which `lazy()` prevents.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    check_eps(eps)
    chain._require_irreducible("Fill's bound")
    moves, log_law = chain._moves, chain.log_stationary()
    if moves.n == 1:
        return 0
    n_entries = min(moves.n**2, int(((np.bincount(moves.target) + 1) ** 2).sum()))
    require_memory(12 * n_entries, "the product of the chain and its reversal", "use spectral_lower_bound")
    half = log_law / 2
    conjugate = moves.as_sparse(np.exp(moves.log_probability + half[moves.source] - half[moves.target]))
    conjugate = conjugate + sparse.diags_array(moves.hold)
    conjugate = conjugate.toarray() if moves.is_dense else conjugate
    upper = sparse.triu(conjugate @ conjugate.T, k=1, format="csr")
    # Dropping the entries that are near underflow only lowers g, so the bound stays true.
    upper.data[upper.data < 1e-280] = 0
    upper.eliminate_zeros()
    product = (upper + upper.T).sorted_indices().tocoo()
    log_moves = np.log(product.data) + half[product.col] - half[product.row]
    there_and_back = from_logs(product.row, product.col, log_moves, chain._states)
    if len(communicating_classes(there_and_back).members) > 1:
        return math.inf
    gap = gaps.gap(Block(there_and_back, np.zeros(moves.n), True, log_law, True))
    return steps_at_most((log_law.min() + 2 * math.log(2 * eps)) / log_decay(gap))
