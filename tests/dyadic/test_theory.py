"""The theorems, canonical paths and drift functions, as inequalities on exact kernels."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixwell import chains, dyadic
from tests.dyadic.cases import LARGE_CAPS, noiseless_cart, signal_nodes, small_cart


def known(signal, depth, n):
    return dyadic.KnownSignal(noiseless_cart(signal, depth, n), signal_nodes(signal, depth))


@pytest.mark.parametrize(
    ("signal", "n", "sampler", "length", "rho", "rate1", "rate2", "bound"),
    [
        ("full", 64, "grow_prune", 15, 32, 1.09881e-3, 3.78667e-3, 58883),
        ("full", 64, "informed", 15, 32, 7.69169e-3, 1.51446e-2, 14716),
        ("deep", 64, "grow_prune", 20, 1.510e20, None, 7.57335e-3, None),
        ("deep", 1024, "grow_prune", 20, 6.500e32, None, 7.57337e-3, None),
        ("deep", 64, "twiggy", 19, 480, 6.40974e-5, 3.78668e-3, 284978),
        ("deep", 64, "informed_twiggy", 19, 28.0002, 7.69169e-3, 1.51447e-2, 14556),
    ],
)
def test_paths_and_drift_at_depth_four(signal, n, sampler, length, rho, rate1, rate2, bound):
    truth = known(signal, 4, n)
    congestion, drift = truth.congestion(sampler, **LARGE_CAPS), truth.two_drift(sampler, 2, **LARGE_CAPS)
    assert (congestion.length, congestion.rho) == (length, pytest.approx(rho, rel=5e-4))
    assert drift.rate2 == pytest.approx(rate2, rel=5e-6)
    assert drift.holds == (bound is not None)
    if drift.holds:
        assert drift.rate1 == pytest.approx(rate1, rel=5e-6)
        assert drift.mixing_bound() == bound


def test_the_theorems_values():
    upper = partial(dyadic.grow_prune_upper_bound, 64, 4, max_coefficient=2)
    assert upper(true_size=7) == pytest.approx(5958842.2, abs=0.1)
    assert upper(true_size=4) == pytest.approx(4283769.5, abs=0.1)
    assert dyadic.twiggy_upper_bound(64, 4, true_size=4, max_coefficient=2) == 15 * upper(true_size=4)
    lower = partial(dyadic.single_node_lower_bound, constant=1)
    assert [lower(64, 4), lower(1024, 4)] == pytest.approx([2794.42, 1.16262e7], rel=5e-6)
    assert [lower(64, 2), lower(64, 4, constant=100), lower(2**60, 59)] == [0, 0, math.inf]
    rate = dyadic.informed_twiggy_rate(64, 4, max_coefficient=2, signal_strength=3)
    assert rate == pytest.approx(1627.16, abs=0.01)


@pytest.mark.parametrize("sampler", dyadic.SAMPLERS)
@pytest.mark.parametrize(
    ("signal", "depth", "n"),
    [*((signal, 3, n) for signal in ("full", "spine", "deep") for n in (64, 1024)), ("deep", 4, 64)],
)
def test_every_bound_holds(signal, depth, n, sampler):
    truth = known(signal, depth, n)
    chain = truth.cart.chain(sampler, **LARGE_CAPS)
    time, sandwich = chain.mixing_time(), chains.sinclair_bounds(chain)
    assert sandwich.lower <= time <= sandwich.upper
    cut = chains.conductance(chain)
    assert chain.spectral_gap() <= cut.gap_upper_bound
    assert cut.mixing_lower_bound() <= time
    assert 1 / chain.spectral_gap() <= truth.congestion(sampler, **LARGE_CAPS).relaxation_bound
    drift = truth.two_drift(sampler, 2, **LARGE_CAPS)
    assert drift.holds == (truth.is_connected or sampler.endswith("twiggy"))
    setting = {"true_size": len(truth.true_tree), "max_coefficient": 2}
    if not drift.holds:
        assert time > dyadic.single_node_lower_bound(n, depth, constant=1) > 0
        return
    assert time <= drift.mixing_bound()
    if sampler == "grow_prune":
        assert time <= dyadic.grow_prune_upper_bound(n, depth, **setting)
    elif sampler == "twiggy":
        assert time <= dyadic.twiggy_upper_bound(n, depth, **setting)
    else:
        assert time <= dyadic.informed_twiggy_rate(n, depth, max_coefficient=2, signal_strength=3)


@given(st.sampled_from(dyadic.SAMPLERS), st.sets(st.integers(1, 7)))
def test_canonical_paths_are_simple_walks_with_the_stated_congestion(sampler, nodes):
    truth = dyadic.KnownSignal(small_cart(), nodes)
    chain = truth.cart.chain(sampler)
    paths = {(x, y): truth.canonical_path(sampler, x, y) for x in chain.labels for y in chain.labels}
    assert all(len(set(path)) == len(path) for path in paths.values())
    listed, found = chains.congestion(chain, paths), truth.congestion(sampler)
    assert (found.length, found.rho) == (listed.length, pytest.approx(listed.rho))


def test_drift_functions_on_a_deep_signal():
    truth = known("deep", 3, 64)
    assert truth.log_v1({1, 2}, 2) == pytest.approx(2 / 64)
    assert truth.log_v1({1, 2, 4}, 2) == pytest.approx(0)
    assert [truth.log_v2(tree) for tree in ({1}, {1, 2, 4}, {1, 2, 3, 4})] == [5 / 8, 0, 1 / 8]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"c": 2}, "c > 5/2"),
        ({"depth": 6}, "n / 2"),
        ({"eps": 0.5}, "eps"),
        ({"constant": np.nan}, "constant"),
    ],
)
def test_a_theorem_refuses_a_setting_outside_its_hypotheses(setting, message):
    with pytest.raises(ValueError, match=message):
        dyadic.single_node_lower_bound(**{"n": 64, "depth": 4, "constant": 2} | setting)
