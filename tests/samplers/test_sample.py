"""`mixwell.sample` as users meet it: seeds, bad functions and the result."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_array_equal

import mixwell as mw
from mixwell import samplers


def normal(x):
    return -0.5 * (x @ x)


def short(density=normal, start=(0.0, 0.0), **options):
    return mw.sample(
        density, start, **{"n_draws": 200, "thin": 1, "n_warmup": 200, "random_state": 0} | options
    )


def test_the_seed_fixes_the_draws_whatever_the_threads():
    compiled = njit(normal)
    found = short(compiled)
    assert found.compiled
    assert found.draws.shape == (4, 200, 2)
    assert_array_equal(found.draws, short(compiled, n_jobs=2).draws)
    assert not np.array_equal(found.draws, short(compiled, random_state=1).draws)


@settings(max_examples=8)
@given(st.floats(-1e4, 1e4), st.floats(-4, 4))
def test_the_default_kernel_finds_any_location_and_scale(centre, log_sd):
    sd = 10.0**log_sd
    found = mw.sample(lambda x: normal((x - centre) / sd), [centre + 3 * sd], random_state=0)
    assert found.converged
    assert abs(found.diagnostics.mean - centre) < 4.5 * found.diagnostics.mcse
    assert found.diagnostics.sd == pytest.approx(sd, rel=0.15)


def test_the_length_of_a_round_never_changes_the_draws(monkeypatch):
    found = short(thin=3)
    monkeypatch.setattr("mixwell.running.rounds._MOST_GROWTH", 2)
    again = short(thin=3)
    assert_array_equal(found.draws, again.draws)
    assert_array_equal(found.nearby_acceptance, again.nearby_acceptance)


def test_a_nan_density_is_a_counted_rejection():
    found = short(lambda x: math.nan if x[0] > 1 else normal(x))
    assert found.draws[..., 0].max() <= 1
    assert found.n_nan > 0
    assert "NaN" in found.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"density": lambda x: -math.inf}, "support"),
        ({"density": lambda x: math.nan}, "NaN"),
        ({"density": lambda x: -x}, "number"),
        ({"kernel": samplers.Hamiltonian()}, "gradient"),
        ({"kernel": samplers.Hamiltonian(), "gradient": lambda x: -x[:1]}, "shape"),
        ({"kernel": samplers.Langevin(), "gradient": lambda x: -2 * x}, "disagrees"),
        ({"kernel": "nuts"}, "kernel must be"),
        ({"start": [0.0, math.nan]}, "holds NaN"),
        ({"n_draws": 10**9}, "Ask for fewer"),
        ({"names": ["a"]}, "names"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        short(**options)


@pytest.mark.parametrize("wrap", [lambda function: function, njit], ids=["plain", "compiled"])
def test_a_users_exception_comes_through(wrap):
    def density(x):
        if x[0] > 2.5:
            raise ZeroDivisionError("mine")
        return -0.5 * (x @ x)

    with pytest.raises(ZeroDivisionError, match="mine"):
        short(wrap(density), None, starts=np.zeros((4, 2)), n_draws=2000)


def test_divergences_are_never_called_converged():
    def funnel(x):
        return -(x[0] ** 2) / 18 - 4.5 * x[0] - 0.5 * np.exp(-x[0]) * (x[1:] @ x[1:])

    def gradient(x):
        slope = -np.exp(-x[0]) * x
        slope[0] = -x[0] / 9 - 4.5 + 0.5 * np.exp(-x[0]) * (x[1:] @ x[1:])
        return slope

    found = short(funnel, np.zeros(10), kernel=samplers.Hamiltonian(step_size=0.8), gradient=gradient)
    assert "diverged" in found.verdict
    assert not found.converged


def test_the_result_prints_plots_and_exports(tmp_path):
    found = short(names=["$x^", "b"])
    assert "$x^" in found.summary()
    for figure in (found.plot_trace(), found.plot_rank(["$x^"])):
        figure.savefig(tmp_path / "figure.png")
    assert_array_equal(found.to_arviz().posterior["b"], found.draws[..., 1])
