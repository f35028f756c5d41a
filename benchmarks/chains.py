"""Time exact chain analysis, side by side with PyDTMC 10 (which needs Python 3.12).

    python -m benchmarks.chains dense [--kind reversible|general|slow] [--states 2000]
    python -m benchmarks.chains sparse [--kind hypercube|expander|cycle]

Each time includes building the chain from its matrix.
"""

import tracemalloc

import numpy as np
from scipy import sparse

from benchmarks.common import new_parser, timed
from mixwell.chains import MarkovChain, cycle, hypercube


def dense_matrix(kind, n):
    weights = np.random.default_rng(0).random((n, n))
    if kind != "general":
        weights += weights.T
    if kind == "slow":  # two halves that seldom meet, but within PyDTMC's 100 steps
        weights[: n // 2, n // 2 :] *= 0.01
        weights[n // 2 :, : n // 2] *= 0.01
    return weights / weights.sum(axis=1, keepdims=True)


def sparse_matrix(kind):
    if kind != "expander":
        return (hypercube(20) if kind == "hypercube" else cycle(10**6)).matrix(sparse=True)
    n, rng = 10**6, np.random.default_rng(0)
    weights = sum(
        sparse.csr_array((rng.random(n) + 0.5, (np.arange(n), rng.permutation(n)))) for _ in range(3)
    )
    weights = weights + weights.T
    return sparse.diags_array(1 / weights.sum(axis=1)) @ weights


def shown(name, compute):
    result, seconds = timed(compute)
    print(f"  {name:<14}{seconds:7.2f} s  {result if np.isscalar(result) else ''}", flush=True)
    return result, seconds


def analyse(library, build, gap):
    print(library)
    chain, building = shown("build", build)
    mixing_time, mixing = shown("mixing time", lambda: chain.mixing_time(0.25))
    found_gap, solving = shown("absolute gap", lambda: gap(chain))
    return (mixing_time, found_gap), building + mixing + solving, mixing + solving


def compare_dense(kind, n):
    import pydtmc

    matrix = dense_matrix(kind, n)
    ours, our_total, our_queries = analyse("mixwell", lambda: MarkovChain(matrix), MarkovChain.absolute_gap)
    theirs, total, queries = analyse(
        "PyDTMC", lambda: pydtmc.MarkovChain(matrix), lambda c: c.absolute_spectral_gap
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    print(f"ratio {total / our_total:.1f}, or {queries / our_queries:.1f} without building")


def time_sparse(kind):
    matrix = sparse_matrix(kind)
    print(f"{kind}: {matrix.shape[0]:,} states, {matrix.nnz:,} entries")
    tracemalloc.start()
    chain, _ = shown("build", lambda: MarkovChain(matrix))
    shown("stationary", chain.stationary)
    shown("gap", chain.spectral_gap)
    shown("TV, 100 steps", lambda: chain.tv_curve(100)[-1])
    print(f"peak memory {tracemalloc.get_traced_memory()[1] / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("storage", choices=["dense", "sparse"])
    parser.add_argument("--kind", choices=["reversible", "general", "slow", "hypercube", "expander", "cycle"])
    parser.add_argument("--states", type=int, default=2000)
    arguments = parser.parse_args()
    if arguments.storage == "dense":
        compare_dense(arguments.kind or "reversible", arguments.states)
    else:
        time_sparse(arguments.kind or "hypercube")
