"""Time Stein thinning and the discrepancy side by side with `stein-thinning`, and check that they agree.

    python -m benchmarks.stein [--draws 100000] [--points 100]

"distinct" draws all differ. "metropolis" draws repeat as they do when a quarter of proposals are accepted.
"""

import tracemalloc
from functools import partial

import numpy as np
from stein_thinning.kernel import make_imq
from stein_thinning.stein import ksd
from stein_thinning.thinning import thin

from benchmarks.common import new_parser, timed
from mixwell.diagnostics import stein_discrepancy, stein_thin


def make_draws(kind, n, d):
    rng = np.random.default_rng(0)
    sds = np.arange(1.0, d + 1)
    draws = rng.normal(0.3, 1.2, (n, d)) * sds
    if kind == "metropolis":
        draws = draws[np.cumsum(rng.random(n) < 0.25)]
    return draws, -draws / sds**2


def peer_discrepancy(x, s):
    kernel = make_imq(x)
    return ksd(lambda i, j: kernel(x[i], x[j], s[i], s[j]), len(x))[-1]


def compare(name, ours, theirs):
    (found, our_seconds), (expected, their_seconds) = timed(ours), timed(theirs)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    print(f"{name:<36}{our_seconds:9.3f}{their_seconds:9.3f}{their_seconds / our_seconds:7.1f}", flush=True)


def peak_megabytes(compute):
    tracemalloc.start()
    compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(n, n_points):
    stein_thin(*make_draws("distinct", 10, 2), 2)
    stein_discrepancy(*make_draws("distinct", 10, 2))
    print(f"{'seconds':<36}{'mixwell':>9}{'peer':>9}{'ratio':>7}")
    for kind, d in [("distinct", 2), ("distinct", 10), ("distinct", 30), ("metropolis", 10)]:
        given = (*make_draws(kind, n, d), n_points)
        compare(f"thin, {kind}, {d} dimensions", partial(stein_thin, *given), partial(thin, *given))
    given = make_draws("distinct", n // 20, 10)
    name = f"discrepancy, {n // 20:,} draws"
    compare(name, partial(stein_discrepancy, *given), partial(peer_discrepancy, *given))
    for size in (n, 2 * n, 4 * n):
        peak = peak_megabytes(partial(stein_thin, *make_draws("distinct", size, 10), 10))
        print(f"thinning {size:,} draws in 10 dimensions peaks at {peak:.0f} MB")


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("--draws", type=int, default=100_000)
    parser.add_argument("--points", type=int, default=100)
    arguments = parser.parse_args()
    main(arguments.draws, arguments.points)
