import numpy as np
import pytest
from scipy.signal import lfilter

from mixwell.diagnostics import diagnose, stein_tune

STEPS = [0.001, 0.02, 0.3, 1.5, 3.0]


def unadjusted_langevin(step, seed):
    """On N(0, I) its stationary variance is 1 / (1 - step / 2), and past a step of 2 it diverges."""
    noise = np.random.default_rng(seed).normal(0, (2 * step) ** 0.5, (1500, 2))
    return lfilter([1], [1, step - 1], noise, axis=0)


def test_tuning_weighs_bias_against_slow_mixing_where_ess_does_not():
    tuning = stein_tune(unadjusted_langevin, STEPS, np.negative, random_state=0)
    assert tuning.best == 0.3
    assert tuning.discrepancies[-1] == np.inf
    assert np.all(np.delete(tuning.discrepancies, 2) > tuning.discrepancies[2] + 3 * tuning.errors[2])
    assert "diverged" in str(tuning).splitlines()[-1]
    assert "(best)" in str(tuning).splitlines()[3]
    assert max(STEPS[:-1], key=lambda step: diagnose(unadjusted_langevin(step, 0)[None]).ess.min()) == 1.5


def test_the_scale_is_the_targets_even_if_every_run_is_poor():
    units = np.array([1e-4, 300])
    plain = stein_tune(unadjusted_langevin, STEPS[:2], np.negative, random_state=0)
    scaled = stein_tune(
        lambda *given: unadjusted_langevin(*given) * units, STEPS[:2], lambda x: -x / units**2, random_state=0
    )
    np.testing.assert_allclose(scaled.scale, units)
    np.testing.assert_allclose(scaled.runs, plain.runs)


def test_a_users_exception_comes_through():
    with pytest.raises(ZeroDivisionError):
        stein_tune(lambda step, seed: 1 / step, [0], np.negative)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": []}, "no candidates"),
        ({"candidates": [3.0]}, "Every candidate"),
        ({"candidates": [0.0]}, "Give scale"),
        ({"n_replicates": 1}, "n_replicates"),
        ({"scale": "spread"}, "differ between runs"),
        ({"gradient": np.zeros(3)}, "function of one draw"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        stein_tune(**{"run": unadjusted_langevin, "candidates": [0.3], "gradient": np.negative} | change)
