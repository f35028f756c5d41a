"""A chain on the cliques of a graph that never rejects.

In continuous time, each vertex that is linked to the whole clique joins at rate 1, and each of the m members
leaves at rate `leaving[m]`. Only the jumps are simulated. A visit counts for its expected duration, times the
importance weight that takes the chain's temperature back to the posterior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.compiling import entry_point, inlined, kernel
from mixwell.compiling.arrays import Record, copy, record
from mixwell.compiling.randomness import below
from mixwell.compiling.vectors import WORD, count_bits, lowest_bit

# A search that has set no record for this many moves starts again, since a large decoy can hold it for ever.
_PATIENCE = 2000
_HEADROOM = 200.0  # in the log of a weight, before the totals are rescaled


class Landscape(NamedTuple):
    links: NDArray[np.uint64]  # (vertex, word): the adjacency matrix, as bits
    leaving: NDArray[np.float64]  # by size
    log_importance: NDArray[np.float64]  # by size
    n_search: int  # moves before any visit is counted


class Walker(NamedTuple):
    members: NDArray[np.intp]
    joinable: NDArray[np.uint64]  # (m, word): the vertices that are linked to each of the first m members
    best: NDArray[np.intp]  # the largest clique so far
    reached: NDArray[np.intp]  # by size: the move at which a clique so large was first seen
    visits: NDArray[np.float64]  # by vertex: the weight of the cliques that held it, over exp(log_unit)
    now: Record


def as_bits(
    n_rows: int, n_vertices: int, rows: NDArray[np.intp], vertices: NDArray[np.intp]
) -> NDArray[np.uint64]:
    bits = np.zeros((n_rows, -(-n_vertices // WORD)), np.uint64)
    places = rows * bits.shape[1] + vertices // WORD
    np.bitwise_or.at(bits.reshape(-1), places, np.uint64(1) << (vertices % WORD).astype(np.uint64))
    return bits


def new_walker(landscape: Landscape) -> Walker:
    n_vertices, n_sizes = len(landscape.links), len(landscape.leaving)
    joinable = as_bits(n_sizes, n_vertices, np.zeros(n_vertices, np.intp), np.arange(n_vertices))
    members, best, reached = np.zeros((3, n_sizes), np.intp)
    now = record(n_moves=0, n_members=0, n_best=0, last_start=0, total=0.0, log_unit=-math.inf)
    return Walker(members, joinable, best, reached, np.zeros(n_vertices), now)


@kernel
def _refresh(links: NDArray[np.uint64], walker: Walker, first_changed: int) -> None:
    for place in range(first_changed, walker.now["n_members"]):
        before, after, linked = (
            walker.joinable[place],
            walker.joinable[place + 1],
            links[walker.members[place]],
        )
        for word in range(len(after)):
            after[word] = before[word] & linked[word]


@inlined
def _count(bits: NDArray[np.uint64]) -> int:
    count = 0
    for word in range(len(bits)):
        count += count_bits(bits[word])
    return count


@inlined
def _nth(bits: NDArray[np.uint64], n: int) -> int:
    word = 0
    while n >= count_bits(bits[word]):
        n -= count_bits(bits[word])
        word += 1
    remaining = bits[word]
    for _ in range(n):
        remaining &= remaining - np.uint64(1)
    return WORD * word + lowest_bit(remaining)


@kernel
def _count_visit(walker: Walker, log_importance: float, rate: float) -> None:
    now = walker.now
    if log_importance > now["log_unit"] + _HEADROOM:
        shrink = math.exp(now["log_unit"] - log_importance)
        for vertex in range(len(walker.visits)):
            walker.visits[vertex] *= shrink
        now["total"], now["log_unit"] = now["total"] * shrink, log_importance
    weight = math.exp(log_importance - now["log_unit"]) / rate
    now["total"] += weight
    for place in range(now["n_members"]):
        walker.visits[walker.members[place]] += weight


@entry_point
def walk(landscape: Landscape, walker: Walker, n_moves: int, rng: Generator) -> None:
    now, members = walker.now, walker.members
    for _ in range(n_moves):
        if now["n_moves"] == landscape.n_search:
            now["n_members"] = now["n_best"]
            copy(walker.best, members[: now["n_best"]])
            _refresh(landscape.links, walker, 0)
        elif now["last_start"] + _PATIENCE <= now["n_moves"] < landscape.n_search:
            now["n_members"], now["last_start"] = 0, now["n_moves"]
        size = now["n_members"]
        n_joinable = _count(walker.joinable[size])
        rate = n_joinable + size * landscape.leaving[size]
        if now["n_moves"] >= landscape.n_search:
            _count_visit(walker, landscape.log_importance[size], rate)
        if rng.random() * rate < n_joinable:
            changed = size
            members[changed], now["n_members"] = _nth(walker.joinable[size], below(rng, n_joinable)), size + 1
        else:
            changed = below(rng, size)
            members[changed], now["n_members"] = members[size - 1], size - 1
        _refresh(landscape.links, walker, changed)
        now["n_moves"] += 1
        if now["n_members"] > now["n_best"]:
            now["n_best"] = now["n_members"]
            now["last_start"] = walker.reached[now["n_best"]] = now["n_moves"]
            copy(members, walker.best[: now["n_best"]])
