import math

import numpy as np
import pytest
from numba import njit
from scipy import stats

from mixwell.chains import MarkovChain
from mixwell.samplers import CoupledWalk
from mixwell.samplers.target import evaluate


def plain_normal(x):
    return -0.5 * np.sum(x * x)


normal = njit(plain_normal)


@njit
def flat(x):
    return 0.0


@njit
def two_modes(x):
    return np.logaddexp(-0.5 * (x[0] - 20) ** 2, -0.5 * (x[0] + 20) ** 2)


def joint_steps(coupling, x, y, n):
    points, rng = [evaluate(coupling._target, np.array(z)) for z in (x, y)], np.random.default_rng(0)
    steps = [coupling._advance(*points, True, 1, rng) for _ in range(n)]
    return (np.array([step[side].position for step in steps]) for side in (0, 1))


def test_both_proposals_are_gaussian_and_coincide_as_often_as_possible():
    covariance, starts = np.array([[2.0, -1], [-1, 1]]), np.array([[0.0, 0], [1, 0.2]])
    x, y = joint_steps(CoupledWalk(flat, [0, 0], covariance), *starts, 4000)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
    for steps in (x - starts[0], y - starts[1]):
        for direction in ([1, 0], [0, 1], [0.6, 0.8]):
            assert stats.kstest(steps @ whiten @ direction, "norm").pvalue > 1e-3
    overlap = 2 * stats.norm.cdf(-np.linalg.norm(starts[1] @ whiten) / 2)
    assert stats.binomtest((x == y).all(axis=1).sum(), 4000, overlap).pvalue > 1e-3


def test_a_coupled_step_has_the_law_of_a_lone_one():
    x, y = joint_steps(CoupledWalk(normal, 0, 1.5), [-0.3], [1.4], 4000)
    rng = np.random.default_rng(1)
    for start, found in ((-0.3, x), (1.4, y)):
        proposed = rng.normal(start, 1.5, 10**5)
        expected = np.where(rng.random(10**5) < np.exp((start**2 - proposed**2) / 2), proposed, start)
        assert stats.ks_2samp(found.ravel(), expected).pvalue > 1e-3


@pytest.mark.parametrize("lag", [5, "auto"])
def test_bounds_lie_above_the_exact_curve_of_a_fine_grid(lag):
    grid = np.linspace(-7, 13, 401)
    proposals = stats.norm.pdf(grid[:, None] - grid) * 0.05
    proposals += np.diag(np.maximum(1 - proposals.sum(axis=1), 0))
    exact = MarkovChain(proposals).metropolis(-(grid**2) / 2).tv_curve(80, start=340)
    meetings = CoupledWalk(normal, grid[340], 1.0).meet(2000, lag=lag, random_state=0)
    assert np.all(meetings.tv_bound(80, level=0.999) >= exact)
    if lag == "auto":
        assert meetings.mixing_time() < 1.4 * np.argmax(exact <= 0.25)


def test_intervals_cover_from_a_far_start_while_the_plain_average_is_biased():
    n_intervals, n_pairs = 300, 50
    found = CoupledWalk(normal, 10, 1.0).estimate(
        None, n_intervals * n_pairs, n_warmup=0, n_steps=100, lag=60, random_state=0
    )

    def coverage(replicates):
        batches = replicates.reshape(n_intervals, n_pairs)
        intervals = [type(found)(batch, batch, found.meetings, 0, 100).interval(0.9) for batch in batches]
        return sum(low < 0 < high for low, high in intervals)

    assert stats.binomtest(coverage(found.replicates), n_intervals, 0.9).pvalue > 0.01
    assert abs(found.value[0]) < 4 * found.error[0]
    assert coverage(found.uncorrected) == 0
    assert found.uncorrected.mean() > 1


def test_defaults_find_the_moments_of_a_badly_scaled_target():
    @njit
    def log_density(x, units):
        u, v = x[0] / units[0], x[1] / units[1]
        return -(u * u - 1.8 * u * v + v * v) / (2 * 0.19)

    units = np.array([100, 0.01])
    coupling = CoupledWalk(log_density, 20 * units, args=(units,), random_state=0)
    found = coupling.estimate(lambda x: np.outer(x / units, x / units), 100, random_state=0)
    assert np.all(np.abs(found.value - [[1, 0.9], [0.9, 1]]) < 4 * found.error)
    assert found.error.max() < 0.03
    assert found.interval().shape == (2, 2, 2)
    assert len(str(found).splitlines()) == 6


def test_nan_is_a_counted_rejection():
    coupling = CoupledWalk(lambda x: 2 * np.log(x[0]) - x[0], lambda rng: rng.uniform(5, 9), 3.0)
    found = coupling.estimate(n_pairs=40, random_state=0)
    assert abs(found.value[0] - 3) < 4 * found.error[0]
    assert coupling.n_nan > 100


def test_results_depend_on_neither_threads_nor_compilation():
    runs = [
        CoupledWalk(density, [3, 3], 1.5)
        .estimate(n_pairs=9, lag=20, n_jobs=n_jobs, random_state=0)
        .replicates
        for density, n_jobs in ((normal, 1), (normal, 2), (plain_normal, 1))
    ]
    np.testing.assert_allclose(runs[1:], [runs[0], runs[0]])


def test_a_hidden_mode_is_missed_from_one_start_and_seen_from_spread_ones():
    assert "cannot see a mode" in CoupledWalk(two_modes, 20, 2.0).meet(random_state=0).verdict
    spread = CoupledWalk(two_modes, lambda rng: rng.normal(0, 30), 2.0)
    assert not spread.meet(20, lag=100, max_steps=1000, random_state=0).mixed
    with pytest.raises(ValueError, match="separate modes"):
        spread.estimate(max_steps=1000, random_state=0)


def test_a_walk_that_cannot_move_is_not_called_mixed():
    with pytest.raises(ValueError, match="not left their start"):
        CoupledWalk(normal, [1, 1], 1e9).meet(max_steps=1000, random_state=0)


def test_a_users_exception_comes_through():
    with pytest.raises(ValueError, match="expected a positive input"):
        CoupledWalk(lambda x: math.log(x[0]) - x[0], 1, 5.0).meet(random_state=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"log_density": lambda x: -math.inf}, "inside the support"),
        ({"start": [0, np.nan]}, "NaN"),
        ({"start": lambda rng: np.zeros(rng.integers(2, 4))}, "same length"),
        ({"start": lambda rng: [rng.choice([0] * 9 + [1e200]), 0]}, "support"),
        ({"scale": -1}, "positive"),
        ({"scale": [1, 1, 1]}, "one number or 2"),
        ({"scale": np.eye(3)}, "must have shape"),
        ({"scale": np.ones((2, 2))}, "positive definite"),
        ({"args": 3}, "tuple"),
    ],
)
def test_bad_input(change, message):
    given = {"log_density": plain_normal, "start": [0, 0], "scale": 1, "random_state": 0} | change
    with pytest.raises(ValueError, match=message):
        CoupledWalk(**given).meet(random_state=0)


@pytest.mark.parametrize(("f", "message"), [([1, 2], "function"), (lambda x: None, "must be finite")])
def test_bad_function(f, message):
    with pytest.raises(ValueError, match=message):
        CoupledWalk(normal, 0, 1.0).estimate(f, lag=5, random_state=0)
