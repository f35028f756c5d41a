"""Drift conditions: a function V that shrinks on average at every step certifies convergence.

V is always given by its logarithm, since useful ones are often either huge or within 1e-9 of 1.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mixwell.chains import gaps
from mixwell.chains.bounds import log_decay, steps_at_most
from mixwell.chains.chain import MarkovChain
from mixwell.chains.checks import check_eps, listed_times
from mixwell.chains.logs import log_sum_by
from mixwell.chains.states import PerState

# Room for rounding in a condition that may hold with equality.
SLACK = 1e-12


@dataclass(frozen=True, eq=False)
class Certificate:
    """The bound TV(t) <= prefactor(start) (1 - rate)^(t + 1), unless a hypothesis fails."""

    rate: float
    failures: tuple[str, ...]  # the hypotheses that do not hold
    _chain: MarkovChain = field(repr=False)
    _log_prefactor: np.ndarray = field(repr=False)

    @property
    def holds(self) -> bool:
        return not self.failures

    def _at(self, log_values: np.ndarray, start: Any) -> float:
        return float(log_values.max() if start is None else log_values[self._chain.index(start)])

    def _prefactor(self, start: Any) -> float:
        if self.failures:
            raise ValueError("there is no certificate: " + "; ".join(self.failures))
        return self._at(self._log_prefactor, start)

    def tv_bound(self, steps: int | Iterable[int], start: Any = None) -> np.ndarray:
        """An upper bound on `tv_curve` from the state `start`, or from every state."""
        times = np.array(listed_times(steps), dtype=float)
        return np.exp(np.minimum(self._prefactor(start) + (times + 1) * log_decay(self.rate), 0))

    def mixing_bound(self, eps: float = 0.25, start: Any = None) -> int | float:
        """An upper bound on `mixing_time`."""
        check_eps(eps)
        return steps_at_most((math.log(eps) - self._prefactor(start)) / log_decay(self.rate) - 1)


@dataclass(frozen=True, eq=False)
class Drift(Certificate):
    """`rate` is 1 - lambda, for the least lambda with PV <= lambda V outside the target."""

    weakest_state: Any  # where that inequality is tight

    def hitting_tail_bound(self, steps: int | Iterable[int], start: Any = None) -> np.ndarray:
        """V(start) lambda^t, which bounds the probability of being still short of the target after t steps.

        It needs only a positive `rate`, whatever else fails.

        Parameters
        ----------
        steps : int or iterable of int
            The last time, or the times wanted.
        start : state, optional
            Where the chain begins.
        """
        if self.rate <= 0:
            raise ValueError(f"there is no certificate: {self.failures[0]}")
        log_v = self._at(self._log_prefactor, start) - math.log(2)
        return np.exp(
            np.minimum(log_v + np.array(listed_times(steps), dtype=float) * log_decay(self.rate), 0)
        )


@dataclass(frozen=True, eq=False)
class TwoDrift(Certificate):
    """`rate` is 1 - alpha, or 0 if a hypothesis fails."""

    rate1: float  # 1 - lambda_1, outside the set
    rate2: float  # 1 - lambda_2, inside it and away from the centre
    escape: float  # the largest probability of leaving the set in one step
    q: float
    K: float
    M: float


def drift(chain: MarkovChain, log_V: PerState, target: Any) -> Drift:
    """Check PV <= lambda V outside `target`, a state or a set of states, for V >= 1.

    If `target` is one state and the chain is reversible with no negative eigenvalue, Jerison's bound
    TV(t) <= 2 V(start) lambda^(t + 1) follows.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    log_V : array_like, mapping or callable
        The log of the drift function.
    target : state or set of states
        The states to be reached.
    """
    log_v, inside = _log_at_least_one(chain, log_V, "log_V"), chain._states.mask(target)
    if inside.all():
        raise ValueError("the target holds every state, so there is nowhere to drift from")
    rate, weakest = _contraction(chain, log_v, ~inside)
    failures = [] if rate > 0 else [f"V does not shrink on average from state {weakest!r}"]
    if inside.sum() > 1:
        failures.append("the target is more than one state, so only its hitting time is bounded")
    return Drift(rate, (*failures, *_chain_failures(chain)), chain, math.log(2) + log_v, weakest)


def two_drift(
    chain: MarkovChain,
    log_V1: PerState,
    log_V2: PerState,
    region: Any,
    centre: Any,
    *,
    K: float | None = None,
    M: float | None = None,
    q: float | None = None,
) -> TwoDrift:
    """Check the conditions of Zhou, Yang, Vats, Roberts and Rosenthal: V1 leads to `region`, V2 to `centre`.

    V1 is reset to 1 on `region`, which only helps. K bounds V2 on `region`, M / 2 bounds the mean of V1 on
    leaving it, and q bounds the probability of leaving it. By default K and M are the least that hold, and q is
    just under min(1 - lambda_1, (1 - lambda_2) / (2 K)), or the true probability if that is larger.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    log_V1 : array_like, mapping or callable
        The log of the function that leads to the region.
    log_V2 : array_like, mapping or callable
        The log of the function that leads to the centre.
    region : set of states
        Where V2 takes over.
    centre : state
        A state of the region.
    K : float, optional
        The bound on V2 in the region.
    M : float, optional
        Twice the bound on the mean of V1 on leaving it.
    q : float, optional
        The bound on the probability of leaving it.
    """
    inside, middle = chain._states.mask(region), chain.index(centre)
    if not inside[middle]:
        raise ValueError(f"the centre {centre!r} must be one of the states of the region")
    log_v1 = np.where(inside, 0.0, _log_at_least_one(chain, log_V1, "log_V1"))
    log_v2 = _log_at_least_one(chain, log_V2, "log_V2")
    rate1, weakest1 = _contraction(chain, log_v1, ~inside)
    rate2, weakest2 = _contraction(chain, log_v2, inside & (np.arange(chain.n_states) != middle))

    exits, log_escape, (log_mean1, log_mean2) = _on_leaving(chain, inside, log_v1, log_v2)
    escape = math.exp(log_escape.max(initial=-np.inf))
    with np.errstate(over="ignore"):
        least_k, least_m = float(np.exp(log_v2[inside].max())), float(2 * np.exp(log_mean1.max(initial=0)))
    K, M = least_k if K is None else K, least_m if M is None else M
    if not (K >= 1 and M >= 2):
        raise ValueError(f"K must be at least 1 and M at least 2, not {K} and {M}")
    q = max((1 - 1e-9) * min(rate1, rate2 / (2 * K)), escape) if q is None else q

    conditions = {
        f"V1 does not shrink on average from state {weakest1!r}": rate1 > 0,
        f"V2 does not shrink on average from state {weakest2!r}": rate2 > 0,
        f"V2 reaches {least_k:.6g} on the region, above K": least_k <= K * (1 + SLACK),
        f"on leaving the region V1 can average {least_m / 2:.6g}, above M / 2": least_m <= M * (1 + SLACK),
        "on leaving the region V2 can fall on average": (log_mean2 >= log_v2[exits] - SLACK).all(),
        f"the region is left with probability up to {escape:.6g}, and q = {q:.6g} must lie between that and "
        "min(1 - lambda_1, (1 - lambda_2) / K)": min(rate1, rate2) <= 0
        or (escape <= q and 0 < q < min(rate1, rate2 / K)),
        "M is beyond the range of doubles": math.inf > M,
    }
    failures = (*(failure for failure, holds in conditions.items() if not holds), *_chain_failures(chain))
    rate = 0.0
    if not failures:
        rho = q * K / rate2
        power = -math.log1p(-q / 2) / math.log(M / rho)
        rate = -math.expm1(power * math.log(rho)) / 2
    log_prefactor = math.log(4) + np.logaddexp(0, log_v1 - math.log(M))
    return TwoDrift(rate, failures, chain, log_prefactor, rate1, rate2, escape, q, K, M)


def _log_at_least_one(chain: MarkovChain, log_V: PerState, name: str) -> np.ndarray:
    log_v = chain._states.values(log_V, name)
    if log_v.min() < -SLACK:
        raise ValueError(f"{name} falls to {log_v.min():.6g}, but V must be at least 1; subtract the minimum")
    return log_v


def _contraction(chain: MarkovChain, log_v: np.ndarray, where: np.ndarray) -> tuple[float, Any]:
    """The least 1 - PV / V over the mask `where`, and its state. Differences of V are taken before sums."""
    if not where.any():
        return 1.0, None
    moves = chain._moves
    rise = log_v[moves.target] - log_v[moves.source]
    with np.errstate(over="ignore"):
        # A huge rise may offset a probability that has underflowed.
        huge = np.exp(moves.log_probability + rise)
    change = np.where(rise < 40, moves.probability * np.expm1(np.minimum(rise, 40)), huge)
    rates = np.where(where, 0 - moves.sum_from(change), np.inf)
    return float(rates.min()), chain.labels[int(rates.argmin())]


def _on_leaving(
    chain: MarkovChain, inside: np.ndarray, *log_functions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The states that can leave a set, their log probability of it, and each function's log mean if they do."""
    moves = chain._moves
    leaves = inside[moves.source] & ~inside[moves.target]
    exits, groups = np.unique(moves.source[leaves], return_inverse=True)
    log_probability = moves.log_probability[leaves]
    log_escape = log_sum_by(groups, log_probability, len(exits))
    log_share = log_probability - log_escape[groups]
    means = [log_sum_by(groups, log_share + f[moves.target[leaves]], len(exits)) for f in log_functions]
    return exits, log_escape, means


def _chain_failures(chain: MarkovChain) -> list[str]:
    if not chain.is_irreducible():
        return ["the chain is not irreducible"]
    if not chain.is_reversible():
        return ["the chain is not reversible"]
    if gaps.has_negative_eigenvalue(chain._recurrent):
        return ["the chain has a negative eigenvalue, which lazy() would remove"]
    return []
