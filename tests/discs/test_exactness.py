"""Both methods against exact answers, and broken versions of both against the same checks."""

from functools import cache

import numpy as np
import pytest
from numba import njit

from mixwell.compiling import kernel
from mixwell.discs import Box, chain, simulate
from mixwell.discs.event_chain import slide
from mixwell.discs.metropolis import try_shift
from mixwell.discs.plan import METHODS
from tests.discs import oracles

each_method = pytest.mark.parametrize("method", METHODS)
each_boundary = pytest.mark.parametrize("walls", [False, True], ids=["periodic", "walls"])
FEW = {"n": 4, "packing": 0.25, "aspect": 1.3}
N_BINS = 6


def errors_away(estimate, truth, truth_error=0.0):
    return np.abs(estimate.value - truth) / np.hypot(estimate.error, truth_error)


def mean_and_error(samples):
    return samples.mean(axis=0), samples.std(axis=0) / np.sqrt(len(samples))


@cache
def directly_sampled(walls, r_max):
    """g(r) and the two orders of a few discs. The ideal gas that g divides by is sampled too."""
    box, rng = Box.holding(**FEW, walls=walls), np.random.default_rng(0)
    samples, edges = oracles.direct_samples(FEW["n"], box, 400_000, rng), np.linspace(1, r_max, N_BINS + 1)
    bins = np.digitize(oracles.pair_distances(samples, box), edges) - 1
    per_disc = 2 / FEW["n"] * (bins[..., None] == np.arange(N_BINS)).sum(axis=1)
    free = oracles.pair_distances(oracles.uniform_points(box, (1_000_000, 2), rng), box)
    n_free = np.histogram(free, edges)[0]
    g, error = mean_and_error(per_disc / (FEW["n"] * n_free / len(free)))
    order = oracles.local_order(samples, box)
    return {
        "pair_correlation": (g, np.hypot(error, g / np.sqrt(n_free))),
        "local_order": mean_and_error(np.abs(order).mean(axis=1)),
        "hexatic_order": mean_and_error(np.abs(order.mean(axis=1))),
    }


def worst_against_direct_sampling(method, walls):
    r_max = 2.0 if walls else 1.5
    step = 0.6 if method == "metropolis" else None  # A step across the whole box would hide faults.
    run = simulate(
        **FEW,
        walls=walls,
        method=method,
        step=step,
        n_sweeps=250_000,
        r_max=r_max,
        n_bins=N_BINS,
        random_state=0,
    )
    return max(
        errors_away(getattr(run, name), *exact).max()
        for name, exact in directly_sampled(walls, r_max).items()
    )


@each_method
@each_boundary
def test_two_discs_have_their_exact_pressure(method, walls):
    run = simulate(2, 0.25, aspect=1.4, walls=walls, method=method, n_sweeps=600_000, random_state=0)
    assert run.converged
    assert run.pressure.error < 0.004 * run.pressure.value
    assert (
        errors_away(run.compressibility_factor, oracles.two_disc_compressibility(run.configuration.box)) < 3.5
    )


@each_method
@each_boundary
def test_a_few_discs_match_direct_sampling(method, walls):
    assert worst_against_direct_sampling(method, walls) < 4


@kernel
def retry_until_accepted(grid, step, rng):
    for disc in range(len(grid.positions)):
        while not try_shift(grid, disc, step * (2 * rng.random() - 1), step * (2 * rng.random() - 1)):
            pass
    return len(grid.positions)


@kernel
def always_set_off_forwards(grid, n_pairs, length, rng):
    for axis in range(2):
        slide(grid, int(rng.random() * len(grid.positions)), axis, 1.0, length * rng.random() / 4)
    return 1, rng.random(), rng.random()


def test_broken_samplers_fail_that_check(monkeypatch):
    monkeypatch.setattr(chain, "metropolis_sweep", retry_until_accepted)
    monkeypatch.setattr(chain, "event_chain_sweep", always_set_off_forwards)
    monkeypatch.setattr(chain, "run_sweeps", njit(chain.run_sweeps.py_func))
    for method in METHODS:
        assert worst_against_direct_sampling(method, walls=True) > 8


@each_method
def test_a_dilute_gas_follows_the_virial_series(method):
    run = simulate(100, 0.1, method=method, n_sweeps=20_000, random_state=0)
    assert run.compressibility_factor.error < 0.0015
    assert errors_away(run.compressibility_factor, oracles.virial_compressibility(100, 0.1)) < 3.5


def test_the_published_pressure_and_one_pair_correlation():
    """Li, Nishikawa, Höllmer, Carillo, Maggs and Krauth (2022) give 6.901074(71)."""
    events = simulate(n=72, packing=0.65, random_state=0)
    moves = simulate(n=72, packing=0.65, method="metropolis", n_sweeps=200_000, random_state=1)
    assert events.pressure.error < 0.001 * events.pressure.value
    assert moves.pressure.error < 0.003 * moves.pressure.value
    for run in (events, moves):
        assert run.converged
        assert errors_away(run.pressure, 6.901074) < 3
        assert min(discs.smallest_gap for discs in run.configurations) > -1e-12
    scores = errors_away(events.pair_correlation, *moves.pair_correlation[1:])
    assert scores.max() < 4.5
    assert np.mean(scores**2) < 2


@each_method
def test_the_error_bars_are_the_right_size(method):
    exact = oracles.two_disc_compressibility(Box.holding(2, 0.3))
    runs = (simulate(2, 0.3, method=method, n_sweeps=5000, random_state=seed) for seed in range(60))
    scores = [errors_away(run.compressibility_factor, exact) for run in runs]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.3
