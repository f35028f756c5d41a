import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mixwell import chains
from mixwell.chains import MarkovChain
from mixwell.samplers import CoupledChain

CHAINS = {
    "urn": lambda: chains.ehrenfest(10),
    "cycle": lambda: chains.cycle(20),
    "hypercube": lambda: chains.hypercube(5),
    "transpositions": lambda: chains.random_transpositions(4),
    "one way": lambda: MarkovChain([[0.5, 0, 0.5], [0.25, 0.75, 0], [0.25, 0.75, 0]]),
}


def sparse_rows(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((5, 5)) * (rng.random((5, 5)) < 0.5) + 0.1 * np.eye(5)[[0, 0, 1, 2, 3]]
    return weights / weights.sum(axis=1, keepdims=True)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_a_step_keeps_both_rows_and_meets_as_often_as_possible(seed):
    matrix, rng, n = sparse_rows(seed), np.random.default_rng(seed), 2000
    coupling = CoupledChain(MarkovChain(matrix))
    x, y = np.array([coupling._advance(1, 3, True, 1, rng)[:2] for _ in range(n)]).T
    counts = [*np.bincount(x, minlength=5), *np.bincount(y, minlength=5), np.sum(x == y)]
    chances = [*matrix[1], *matrix[3], np.minimum(matrix[1], matrix[3]).sum()]
    assert min(stats.binomtest(k, n, min(p, 1)).pvalue for k, p in zip(counts, chances, strict=True)) > 1e-5


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("lag", [1, 10, "auto"])
def test_bounds_lie_above_the_exact_curves(name, lag):
    chain = CHAINS[name]()
    meetings = CoupledChain(chain).meet(2000, lag=lag, random_state=0)
    exact = chain.tv_curve(150)
    assert np.all(meetings.tv_bound(150, level=0.999) >= exact)
    # At lag 1 one unseen late pair on the cycle would have dozens of lags left, which 2,000 cannot rule out.
    assert "Raise n_pairs" in meetings.verdict if (name, lag) == ("cycle", 1) else meetings.mixed
    if lag == "auto":
        assert meetings.mixing_time() <= 6 * chain.mixing_time(start=chain.labels[0])


def test_the_bound_is_exact_for_two_states():
    """With a long lag the leader is stationary, and no coupling of two states can meet sooner."""
    chain = MarkovChain([[0.9, 0.1], [0.05, 0.95]])
    exact, bound = chain.tv_curve(20), CoupledChain(chain).meet(4000, lag=200, random_state=0).tv_bound(20)
    assert np.all(np.abs(bound - exact) < 4 * np.sqrt(exact / 4000))


@pytest.mark.parametrize(("lag", "n_warmup", "n_steps"), [(1, 0, 1), (3, 2, 10), (20, 0, 7), (5000, 1, 3)])
def test_estimates_are_unbiased_at_any_settings(lag, n_warmup, n_steps):
    urn, settings = chains.ehrenfest(6), {"lag": lag, "n_warmup": n_warmup, "n_steps": n_steps}
    found = CoupledChain(urn).estimate(np.square, 2000, **settings, random_state=0)
    assert abs(found.value - 10.5) < 4 * found.error
    biased = np.mean([urn.law(n_warmup + t) @ np.arange(7) ** 2 for t in range(n_steps)])
    assert found.uncorrected.mean() == pytest.approx(biased, abs=4 * found.uncorrected.std() / 2000**0.5)
    assert 10.5 - biased > 4 * found.error


def test_a_starting_law_and_labels():
    chain = MarkovChain([[0.9, 0.1], [0.3, 0.7]], labels=["dry", "wet"])
    coupling = CoupledChain(chain, {"dry": 0.2, "wet": 0.8})
    found = coupling.estimate({"dry": 0, "wet": 1}, 2000, n_warmup=0, n_steps=1, random_state=0)
    assert found.uncorrected.mean() == pytest.approx(0.8, abs=0.036)
    assert abs(found.value - 0.25) < 4 * found.error
    with pytest.raises(ValueError, match="not numbers"):
        coupling.estimate()


def test_a_sticky_start_is_not_taken_for_the_target():
    sticky = CoupledChain(MarkovChain([[1 - 1e-3, 1e-3], [1e-4, 1 - 1e-4]]))
    assert sticky.meet(random_state=0).mixing_time() >= sticky.chain.mixing_time(start=0)
    with pytest.raises(ValueError, match="not left their start"):
        sticky.meet(max_steps=3, random_state=1)


def test_a_pair_that_does_not_meet_is_never_dropped():
    coupling = CoupledChain(chains.cycle(200))
    assert not coupling.meet(lag=1000, max_steps=300, random_state=0).mixed
    with pytest.raises(ValueError, match="had not met after 300 steps"):
        coupling.estimate(lag=1000, max_steps=300, random_state=0)


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        (np.eye(2), "MarkovChain"),
        (MarkovChain(np.eye(2)), "closed classes"),
        (MarkovChain(1 - np.eye(2)), "period 2"),
    ],
)
def test_chains_without_a_limit_are_refused(chain, message):
    with pytest.raises(ValueError, match=message):
        CoupledChain(chain)


@pytest.mark.parametrize("name", ["n_pairs", "n_warmup", "n_steps", "lag", "max_steps"])
def test_bad_counts(name):
    with pytest.raises(ValueError, match=name):
        CoupledChain(chains.ehrenfest(3)).estimate(**{name: -1})
