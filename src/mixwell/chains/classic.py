"""Chains from the textbooks."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import combinations, permutations
from typing import Any

import numpy as np
from scipy import sparse

from mixwell.chains.chain import MarkovChain
from mixwell.checks import require_count, require_positive
from mixwell.memory import TooLargeError


def _check_size(name: str, size: Any, smallest: int, largest: int, remedy: str = "") -> None:
    require_count(name, size, smallest)
    if size > largest:
        raise TooLargeError(f"{name} can be at most {largest:,}, not {size:,}{remedy}")


def _uniform_moves(targets: np.ndarray, labels: Any = None) -> MarkovChain:
    """The chain that goes from each state to a uniform pick from its row of `targets`."""
    n, degree = targets.shape
    entries = np.full(targets.size, 1 / degree), targets.ravel(), degree * np.arange(n + 1)
    return MarkovChain(sparse.csr_array(entries, shape=(n, n)), labels)


def cycle(n: int, hold: float = 0.5) -> MarkovChain:
    """The random walk on `n` points round a circle, which stays put with probability `hold`.

    Parameters
    ----------
    n : int
        The number of states.
    hold : float, default 0.5
        The probability of staying put.
    """
    _check_size("n", n, 1, 10**7)
    return _uniform_moves((np.arange(n)[:, None] + [-1, 1]) % n).lazy(hold)


def hypercube(d: int, hold: float = 0.5) -> MarkovChain:
    """Flip one of `d` bits at random, or stay put with probability `hold`. A state is the bits' number.

    Parameters
    ----------
    d : int
        The number of balls or bits.
    hold : float, default 0.5
        The probability of staying put.
    """
    _check_size("d", d, 1, 22, "; ehrenfest(d) has the same distances and far fewer states")
    return _uniform_moves(np.arange(2**d, dtype=np.int32)[:, None] ^ 2 ** np.arange(d, dtype=np.int32)).lazy(
        hold
    )


def ehrenfest(d: int, hold: float = 0.5) -> MarkovChain:
    """Move one of `d` balls to the other urn, or stay put with probability `hold`.

    The state is the count in the first urn. From 0, the distances are those of `hypercube(d)` from a corner.

    Parameters
    ----------
    d : int
        The number of balls or bits.
    hold : float, default 0.5
        The probability of staying put.
    """
    _check_size("d", d, 1, 10**7)
    down = np.arange(1, d + 1) / d
    return MarkovChain(sparse.diags_array([down, down[::-1]], offsets=[-1, 1])).lazy(hold)


def riffle_shuffle(n_cards: int = 52) -> MarkovChain:
    """The number of rising sequences, from 1 to `n_cards`, under Gilbert-Shannon-Reeds shuffles.

    Orders with the same number are equally likely, so from 1 the distances are those of the whole deck.

    Parameters
    ----------
    n_cards : int, default 52
        The size of the deck.
    """
    _check_size("n_cards", n_cards, 1, 1000)
    n = int(n_cards)
    log_binomial = np.array([math.log(math.comb(n + 1, k)) - n * math.log(2) for k in range(n + 2)])
    chosen = 2 * np.arange(n) - np.arange(n)[:, None] + 1
    log_carries = np.where((chosen >= 0) & (chosen <= n + 1), log_binomial[chosen.clip(0, n + 1)], -np.inf)
    # The chain is the time reversal of Holte's, which follows the carries when n binary numbers are added.
    log_counts = _log_eulerian_numbers(n)
    log_matrix = log_carries.T + log_counts - log_counts[:, None]
    return MarkovChain.from_log_probabilities(log_matrix, range(1, n + 1), log_counts)


def _log_eulerian_numbers(n: int) -> np.ndarray:
    """How many orders of `n` cards have 1, 2, ... rising sequences."""
    row = np.zeros(1)
    for size in range(2, n + 1):
        same_count = np.append(row + np.log(np.arange(1, size)), -np.inf)
        row = np.logaddexp(same_count, same_count[::-1])
    return row


def random_transpositions(n: int, hold: float | None = None, by_cycle_type: bool = False) -> MarkovChain:
    """Swap two of `n` cards at random, or stay put with probability `hold`, which is 1/n by default.

    States are permutations as tuples, the identity first. `by_cycle_type` follows only their cycle
    lengths, which gives the same distances from the identity on far fewer states.

    Parameters
    ----------
    n : int
        The number of cards.
    hold : float, optional
        The probability of staying put.
    by_cycle_type : bool, default False
        Whether to follow only the cycle lengths.
    """
    if by_cycle_type:
        _check_size("n", n, 2, 45)
        chain = MarkovChain.from_neighbours(_cycle_types_after_a_swap, (1,) * n)
    else:
        _check_size("n", n, 2, 9, "; random_transpositions(n, by_cycle_type=True) goes further")
        labels = list(permutations(range(n)))
        orders, place = np.array(labels), n ** np.arange(n)[::-1]
        codes = orders @ place  # increasing, as the permutations are listed in order
        swapped = [
            codes + (orders[:, j] - orders[:, i]) * (place[i] - place[j])
            for i, j in combinations(range(n), 2)
        ]
        chain = _uniform_moves(np.searchsorted(codes, swapped).T, labels)
    return chain.lazy(1 / n if hold is None else hold)


def _cycle_types_after_a_swap(lengths: tuple[int, ...]) -> dict[tuple[int, ...], float]:
    """A swap within a cycle splits it, and a swap between two cycles joins them."""
    n_pairs, counts = math.comb(sum(lengths), 2), Counter(lengths)
    following = {}

    def add(removed: list[int], added: list[int], n_swaps: int) -> None:
        parts = [*lengths, *added]
        for length in removed:
            parts.remove(length)
        following[tuple(sorted(parts, reverse=True))] = n_swaps / n_pairs

    for length, count in counts.items():
        for part in range(1, length // 2 + 1):
            add([length], [part, length - part], count * (part if 2 * part == length else length))
        if count > 1:
            add([length, length], [2 * length], math.comb(count, 2) * length**2)
    for first, second in combinations(counts, 2):
        add([first, second], [first + second], counts[first] * counts[second] * first * second)
    return following


def metropolis_permutations(
    n: int, theta: float = 0.5, distance: Callable[[tuple[int, ...]], float] | None = None
) -> MarkovChain:
    """Propose a uniform swap, and accept it so that a permutation has weight theta^distance.

    The default distance is Cayley's from the identity: `n` minus the number of cycles.

    Parameters
    ----------
    n : int
        The number of cards.
    theta : float, default 0.5
        The base of the weights.
    distance : callable, optional
        Of a permutation, given as a tuple.
    """
    require_positive("theta", theta)
    measure = distance or _cayley_distance
    return random_transpositions(n, hold=0).metropolis(lambda order: measure(order) * math.log(theta))


def _cayley_distance(permutation: tuple[int, ...]) -> int:
    order, n_swaps = list(permutation), 0
    for place in range(len(order)):
        while (home := order[place]) != place:
            order[place], order[home] = order[home], home
            n_swaps += 1
    return n_swaps
