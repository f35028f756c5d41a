"""Named and bounded parameters: the transforms, every kernel on them, and the result."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw
from mixwell import samplers
from mixwell.samplers import parameters, transforms

START = {"rate": 1.0, "shares": np.full((1, 2), 0.5), "debt": -2.0}
BOUNDS = {"rate": (0, None), "shares": (0, [1, 1]), "debt": (None, -1)}
LAWS = (stats.gamma(3), stats.beta(2, 5), stats.beta(2, 5), stats.weibull_max(1, loc=-1))


def by_name(debt, rate, shares):
    return 2 * math.log(rate) - rate + np.sum(np.log(shares) + 4 * np.log(1 - shares)) + debt + 1


def by_index(p):
    shares = p["shares"]
    return (
        2 * math.log(p["rate"]) - p["rate"] + np.sum(np.log(shares) + 4 * np.log(1 - shares)) + p["debt"] + 1
    )


def gradient(rate, shares, debt):
    return 2 / rate - 1, 1 / shares - 4 / (1 - shares), 1.0


def noisy(p, rng):
    return by_index(p) + 0.5 * rng.standard_normal()


def reference(p):
    return -p["rate"] + p["debt"] + 1


def draw_reference(rng):
    return {"debt": -1 - rng.exponential(), "rate": rng.exponential(), "shares": rng.random((1, 2))}


def short(density=by_name, start=START, **options):
    settings = {"n_draws": 100, "thin": 1, "n_warmup": 100, "bounds": BOUNDS, "random_state": 0}
    return mw.sample(density, start, **settings | options)


def worst_error(found):
    """Of the first two moments of each coordinate's probability transform, in standard errors."""
    uniform = np.stack([law.cdf(found.draws[..., k]) for k, law in enumerate(LAWS)], axis=-1) - 0.5
    errors = mw.diagnose(np.concatenate([uniform, uniform**2 - 1 / 12], axis=-1))
    assert errors.ess.min() > 100
    return np.abs(errors.mean / errors.mcse).max()


KERNELS = {
    "default": (samplers.AdaptiveMetropolis(), by_index, 1000),
    "random walk": (samplers.RandomWalk(0.9), by_name, 2000),
    "ball walk": (samplers.BallWalk(2.0), by_name, 2000),
    "no-U-turn": (samplers.Hamiltonian(), by_name, 250),
    "Langevin": (samplers.Langevin(), by_name, 800),
    "Zig-Zag": (samplers.ZigZag([25, 2, 2, 16], duration=6), by_name, 150),
    "pseudo-marginal": (samplers.PseudoMarginal(), noisy, 2000),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_samples_bounded_parameters(name):
    kernel, density, n_draws = KERNELS[name]
    found = short(density, kernel=kernel, gradient=gradient, n_draws=n_draws, n_warmup=n_draws // 2 + 100)
    assert worst_error(found) < 4


def test_without_the_jacobian_it_fails(monkeypatch):
    def uncorrected(position, bounds):
        values, log_jacobian = transforms.constrain(position, bounds)
        return values, 0.7 * log_jacobian

    monkeypatch.setattr(parameters, "constrain", uncorrected)
    assert worst_error(short(n_draws=1500, n_warmup=1000)) > 4


@pytest.mark.parametrize(("kernel", "density"), [(None, by_index), (samplers.Hamiltonian(), by_name)])
def test_compiled_functions_keep_the_sampler_compiled(kernel, density):
    given = {"kernel": kernel, "gradient": njit(gradient), "n_draws": 5000, "n_warmup": 2000}
    found = short(njit(density), **given)
    assert found.compiled
    assert worst_error(found) < 4


def test_tempering_finds_the_integral_in_the_parameters_own_scale():
    given = {"reference": reference, "draw_reference": draw_reference, "log_reference_z": 0.0}
    log_z = short(kernel=samplers.Tempering(n_rungs=3, **given), n_draws=600, n_warmup=400).ladder.log_z
    assert abs(log_z.value - math.log(2 / 30**2)) < 4 * log_z.error < 0.5


def test_abc_simulates_from_the_named_parameters():
    kernel = samplers.ABC(lambda rate, rng: rng.poisson(rate), 2, 0.5, window="uniform")
    given = {"kernel": kernel, "bounds": {"rate": (0, None)}, "n_draws": 2500, "n_warmup": 500}
    mean = short(lambda rate: -rate, {"rate": 1.0}, **given).mean("rate")
    assert abs(mean.value - 1.5) < 4 * mean.error < 0.4


@given(st.floats(-8, 8), st.floats(-100, 100), st.floats(0.01, 100), st.booleans(), st.booleans())
def test_a_transform_inverts_and_has_its_jacobian_and_gradient(z, low, width, has_low, has_high):
    bounds = np.array([[low if has_low else -np.inf, low + width if has_high else np.inf]])
    (behind, here, ahead), logs = transforms.constrain_all(z + np.array([[-1e-3], [0], [1e-3]]), bounds)
    slope = (ahead - behind) / 2e-3
    assert bounds[0, 0] < here[0] < bounds[0, 1]
    assert_allclose(transforms.unconstrain(here, bounds), z, atol=1e-6)
    assert_allclose(np.exp(logs[1]), slope, rtol=1e-4)
    pulled = transforms.pull_back(np.array([0.7]), here, bounds)
    assert_allclose(pulled, 0.7 * slope + (logs[2] - logs[0]) / 2e-3, rtol=1e-4, atol=1e-5)


def test_the_result_uses_the_names():
    found = short()
    assert {name: draws.shape[2:] for name, draws in dict(found).items()} == {
        name: np.shape(value) for name, value in START.items()
    }
    assert_array_equal(found["shares[0, 1]"], found["shares"][..., 0, 1])
    assert_array_equal(found.to_arviz().posterior["shares"], found["shares"])
    assert found.quantile(0.5, "shares").error.shape == (1, 2)
    assert len(str(found.mean("shares")).splitlines()) == 2
    assert found.log_density[1, 7] == pytest.approx(by_index({name: found[name][1, 7] for name in found}))
    assert "shares[0, 1]" in found.summary()
    assert [ax.get_title() for ax in found.plot_rank("shares").axes] == ["shares[0, 0]", "shares[0, 1]"]
    with pytest.raises(KeyError, match="rate"):
        found["tau"]


def test_keep_is_given_the_parameters():
    found, kept = short(), short(keep=lambda p: p["rate"] * p["debt"], names=["cost"])
    assert_allclose(kept["cost"], found["rate"] * found["debt"])
    assert_allclose(kept.log_density, found.log_density)


def test_a_vector_takes_bounds_by_name_or_in_order():
    def density(x):
        return math.log(x[1]) - x @ x

    named = short(density, [0.0, 1.0], names=["a", "b"], bounds={"b": (0, None)})
    assert_array_equal(named["b"], short(density, [0.0, 1.0], bounds=[(None, None), (0, np.inf)])["x[1]"])


def test_a_plot_says_what_it_leaves_out():
    found = short(lambda x: -x @ x, {"x": np.zeros(21)}, bounds=None)
    assert "20 of 21 quantities" in found.plot_rank().get_suptitle()


def test_probability_lost_to_rounding_at_a_bound_fails_the_verdict():
    found = mw.sample(lambda p: -0.95 * math.log(1 - p), {"p": 0.5}, bounds={"p": (0, 1)}, random_state=0)
    assert "p reaches its bound" in found.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"tau": (0, None)}}, "'tau', which is not among"),
        ({"bounds": {"rate": 0}}, r"\(lower, upper\)"),
        ({"bounds": {"rate": (2, 1)}}, "below its upper"),
        ({"bounds": {"rate": (1, None)}}, "rate starts at 1"),
        ({"bounds": {"shares": (0, [1, 1, 1])}}, r"shape \(1, 2\)"),
        ({"start": START | {"rate": "a"}}, "start of rate"),
        ({"start": START | {"rate": math.nan}}, "rate starts at nan"),
        ({"start": None, "starts": [START, {"rate": 1.0}]}, "must name rate, shares, debt"),
        ({"start": [1.0, 2.0]}, "names="),
        ({"names": list("abcd")}, "already names"),
        ({"density": lambda rate, share, debt: 0.0}, "by these names"),
        ({"density": lambda p: -math.inf}, "at the start rate = 1.0"),
        ({"density": lambda p: p["shares"]}, "one real number"),
        ({"kernel": samplers.Gibbs(print)}, "your own moves"),
        ({"kernel": samplers.Langevin(), "gradient": lambda p: (1.0, 1.0, 1.0)}, "for shares"),
        ({"kernel": samplers.Langevin(), "gradient": lambda p: np.zeros(4)}, "along rate"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        short(**options)
