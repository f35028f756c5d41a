"""Check what the couplings promise, against exact answers, and time them.

python -m benchmarks.couplings coverage|bounds|trees|speed
"""

import math
import time

import numpy as np
from numba import njit

from benchmarks.common import run_job
from mixwell import chains
from mixwell.dyadic import SAMPLERS, DyadicCART, haar_signal
from mixwell.samplers import CoupledChain, CoupledWalk, UnbiasedEstimate


def plain_normal(x):
    return -0.5 * (x @ x)


normal = njit(plain_normal)


def coverage(n_intervals=400, n_pairs=50):
    """95% intervals for the mean of N(0, 1), from chains that start 10 sds away."""
    walk = CoupledWalk(normal, 10, 1.0)
    for settings in ({"n_warmup": 0, "n_steps": 100, "lag": 60}, {}):
        found = walk.estimate(None, n_intervals * n_pairs, **settings, random_state=1)
        print(settings or "defaults", f"(lag {found.meetings.lag})")
        for name, replicates in (("unbiased", found.replicates), ("plain", found.uncorrected)):
            batches = replicates.reshape(n_intervals, n_pairs)
            intervals = [UnbiasedEstimate(batch, batch, found.meetings, 0, 1).interval() for batch in batches]
            covered = np.mean([low < 0 < high for low, high in intervals])
            error = replicates.std() / len(replicates) ** 0.5
            print(f"  {name:<9} mean {replicates.mean():7.4f} +- {error:.4f}, coverage {covered:.1%}")


def bounds():
    examples = {
        "Ehrenfest urn, 100 balls": chains.ehrenfest(100),
        "lazy cycle, 20 states": chains.cycle(20),
        "transpositions of 5": chains.random_transpositions(5),
        "lazy hypercube, 10 dimensions": chains.hypercube(10),
    }
    for name, chain in examples.items():
        meetings = CoupledChain(chain).meet(1000, random_state=0)
        exact = chain.mixing_time(start=chain.labels[0])
        is_above = np.all(meetings.tv_bound(10 * exact, level=0.999) >= chain.tv_curve(10 * exact))
        print(f"{name:<32}mixing time {exact:4}, bound {meetings.mixing_time():4}, curve above: {is_above}")


def trees():
    """One deep node in noise, from the null tree."""
    for depth, n_steps, samplers in ((6, 50_000, SAMPLERS), (16, 10_000, ["informed_twiggy"])):
        n = max(1024, 2 << depth)
        y = haar_signal([2 ** (depth - 1)], n) + np.random.default_rng(0).normal(size=n)
        cart = DyadicCART(y, depth=depth)
        cart.couple(n_steps=1, n_pairs=2)
        for sampler in samplers:
            started = time.perf_counter()
            meetings = cart.couple(sampler, n_steps, random_state=0)
            print(f"depth {depth}, {sampler}, {time.perf_counter() - started:.2f} s: {meetings}")


def speed():
    for name, density, n_pairs in (("plain Python", plain_normal, 20), ("compiled", normal, 200)):
        walk = CoupledWalk(density, np.full(10, 10.0), 2.38 / math.sqrt(10))
        walk.meet(2, lag=1)
        started = time.perf_counter()
        found = walk.estimate(None, n_pairs, lag=1000, random_state=0)
        n_steps = n_pairs * (found.n_warmup + found.n_steps)
        print(
            f"{name}: {1e6 * (time.perf_counter() - started) / n_steps:.2f} microseconds a step in 10 dimensions"
        )


if __name__ == "__main__":
    run_job(__doc__, coverage, bounds, trees, speed)
