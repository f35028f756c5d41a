"""Funnels, tails and units: the default kernel gets them right, and a kernel that does not is told so."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import stats
from scipy.signal import lfilter

import mixwell as mw
from benchmarks.samplers.battery import run_mixwell
from benchmarks.samplers.targets import TARGETS, banana, funnel
from mixwell import samplers
from mixwell.samplers import dilation, slicing
from mixwell.samplers.quantiles import quantile_with_error
from mixwell.samplers.sticking import sticky_region
from mixwell.samplers.target import Density, Target, evaluate, new_counts


@pytest.mark.parametrize("name", ["centred eight schools", "funnel, 10-d", "skewed", "bad scaling"])
def test_the_default_run_converges_to_the_truth(name):
    target = TARGETS[name]
    converged, found = run_mixwell(njit(target.log_density), target.start, 0)
    assert converged
    assert np.abs((found[:, 0] - target.truth()) / found[:, 1]).max() < 4


def test_a_walk_that_cannot_enter_the_neck_is_told_where():
    target, kernel = TARGETS["centred eight schools"], samplers.AdaptiveMetropolis(local=False)
    names = ["mu", "tau", *"abcdefgh"]
    found = mw.sample(
        njit(target.log_density), target.start, kernel=kernel, thin=64, names=names, random_state=0
    )
    assert not found.converged
    assert "stick where tau " in found.verdict


def funnel_draws(n, rng):
    v = rng.normal(0, 3, (n, 1))
    return np.hstack([v, np.exp(v / 2) * rng.normal(size=(n, 2))])


def by_slice(funnels, target, point, rng):
    return slicing.slice_along(target, point, np.array([0, 0.5, 0]), (point.position[1] - 0.1) / 0.5, rng)


@pytest.mark.parametrize(
    ("move", "module", "jacobian"),
    [(by_slice, slicing, "_log_stretch"), (dilation.dilate, dilation, "_log_jacobian")],
    ids=["slice", "dilation"],
)
def test_a_move_keeps_exact_draws_exact_and_without_its_jacobian_does_not(
    move, module, jacobian, monkeypatch
):
    rng, funnels = np.random.default_rng(0), dilation.new_funnels(3)
    dilation.fit_funnels(funnels, funnel_draws(500, rng))
    target = Target(Density(funnel, None, ()), new_counts())

    def p_value():
        points = before = [evaluate(target, x) for x in funnel_draws(1500, rng)]
        for _ in range(4):
            points = [move(funnels, target, point, rng)[0] for point in points]
        assert np.mean([a is not b for a, b in zip(before, points, strict=True)]) > 0.5
        v, *others = np.array([point.position for point in points]).T
        return min(stats.kstest(z, "norm").pvalue for z in (v / 3, *(others * np.exp(-v / 2))))

    assert p_value() > 1e-3
    monkeypatch.setattr(module, jacobian, lambda *_: 0.0)
    assert p_value() < 1e-5


def test_the_move_along_a_ridge_keeps_exact_draws_exact_and_with_a_wrong_gauge_does_not():
    rng, funnels = np.random.default_rng(0), dilation.new_funnels(2)
    u, v = rng.normal(size=(2, 2000))
    draws, target = np.column_stack([u, u**2 + 0.2 * v]), Target(Density(banana, None, ()), new_counts())
    dilation.fit_funnels(funnels, draws[:500])
    funnels.count["n"] = 1

    def p_value():
        points = [evaluate(target, x) for x in draws[500:]]
        for _ in range(6):
            points = [dilation.dilate(funnels, target, point, rng)[0] for point in points]
        x, y = np.array([point.position for point in points]).T
        assert np.std(x - u[500:]) > 0.3
        return min(stats.kstest(z, "norm").pvalue for z in (x, (y - x**2) / 0.2))

    assert p_value() > 1e-3
    funnels.vectors[0, dilation._SHIFT, 0] *= 0.9
    assert p_value() < 1e-5


@njit
def scaled_student(x, centres, sds):
    return -3.0 * np.sum(np.log1p(((x - centres) / sds) ** 2 / 5))


@njit
def scaled_normal(x, centres, sds):
    return -0.5 * np.sum(((x - centres) / sds) ** 2)


@settings(max_examples=5)
@given(st.lists(st.floats(-20, 20), min_size=3, max_size=3), st.floats(0, 9), st.floats(0, 4))
def test_units_and_a_rough_start_do_not_matter(log_sds, log_offset, log_distance):
    sds = 10.0 ** np.array(log_sds)
    centres = sds * 10**log_offset
    start = centres + sds * 10**log_distance * [1, -1, 0.3]
    for density in (scaled_normal, scaled_student):
        found = mw.sample(density, start, args=(centres, sds), random_state=0)
        assert found.converged
        assert np.all(np.abs(found.mean().value - centres) < 4.5 * found.mean().error)


def test_hamiltonian_paths_find_the_units_too():
    def gradient(x, centres, sds):
        return (centres - x) / sds**2

    args = np.array([2459000.5432, 1e-15]), np.array([1e-4, 1e-17])
    given = {"kernel": samplers.Hamiltonian(), "gradient": gradient, "args": args, "random_state": 0}
    found = mw.sample(scaled_normal.py_func, [2459000.5, 2e-15], 400, **given)
    assert found.converged
    assert np.all(np.abs(found.mean().value - args[0]) < 4 * found.mean().error)
    assert "2459000.5432" in found.summary() or "2459000.5431" in found.summary()


def test_warm_up_shortens_the_steps_until_no_path_diverges():
    def density(x):
        return -(x[0] ** 2) / 2 - 200 * max(x[0] - 1.5, 0) ** 2

    def gradient(x):
        return -x - 400 * max(x[0] - 1.5, 0)

    given = {"kernel": samplers.Hamiltonian(), "gradient": gradient, "thin": 1, "random_state": 0}
    assert mw.sample(density, [0.0], 300, n_warmup=1000, **given).n_divergences > 0
    found = mw.sample(density, [0.0], 300, **given)
    assert found.n_divergences == 0
    assert found.tuning["target_acceptance"].min() > 0.8


def autoregression(n_quantities, decay, seed=0):
    noise = np.random.default_rng(seed).normal(0, np.sqrt(1 - decay**2), (4, 1100, n_quantities))
    return lfilter([1], [1, -decay], noise, axis=1)[:, 100:]


@pytest.mark.parametrize("probability", [0.05, 0.5])
def test_a_quantile_s_error_is_its_spread_over_runs(probability):
    value, error = quantile_with_error(autoregression(300, 0.6), probability)
    assert 0.8 < np.std((value - stats.norm.ppf(probability)) / error) < 1.1


def test_sticking_is_found_only_where_it_is():
    draws, labels = autoregression(50, 0.7), [f"q{k}" for k in range(50)]
    acceptance = np.random.default_rng(1).uniform(0, 0.5, (4, 1000))
    given = labels, -np.sum(draws[..., :2] ** 2, axis=2)
    assert sticky_region(draws, *given, acceptance, 700) is None
    assert "q3 > 2" in sticky_region(draws, *given, acceptance * (draws[..., 3] < 1.8), 700)
    assert "the log density > " in sticky_region(draws, *given, acceptance * (given[1] < -0.06), 700)
    draws[2, 100:150, 7] = -3
    assert "where q7 < -" in sticky_region(draws, *given, acceptance, 700)
