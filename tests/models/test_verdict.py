"""The verdict on a fit, the automatic run length, and extending a fit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mixwell as mw
from mixwell.fitting import plan
from mixwell.fitting.draws import Draws
from mixwell.fitting.verdict import FitDiagnostics
from mixwell.terms.rows import Rows

RNG = np.random.default_rng(0)
X, NEW = RNG.integers(0, 12, (600, 4)).astype(float), RNG.integers(0, 12, (200, 4))
EASY = X[:, 0] / 6 + RNG.normal(size=600)
GLASSY = np.sin(X[:, 0] * X[:, 1] / 9) + X[:, 2] * X[:, 3] / 40 + RNG.normal(0, 0.1, 600)


def fit(y, **options):
    return mw.BARTRegressor(**{"n_trees": 30, "random_state": 0, "n_jobs": 1} | options).fit(X, y)


@pytest.mark.parametrize("y", [EASY, GLASSY], ids=["easy", "glassy"])
def test_the_stated_monte_carlo_error_is_the_spread_over_seeds(y):
    models = [fit(y, n_warmup=300, n_draws=100, thin=3, random_state=seed) for seed in range(10)]
    real = np.sqrt(np.var([model.predict(NEW) for model in models], axis=0, ddof=1).mean())
    for model in models:
        assert 1 / 1.5 < model.diagnostics_.monte_carlo_error / real < 1.5


def test_an_easy_fit_stops_when_it_has_converged():
    diagnostics = fit(EASY).diagnostics_
    assert diagnostics.converged
    assert diagnostics.function.n_chains == 4
    assert str(diagnostics).startswith("Converged.")
    assert set(diagnostics.acceptance) >= {"twiggy", "shift", "rotate"}
    assert all(0 < rate < 1 for rate in diagnostics.acceptance.values())


def test_a_glassy_fit_spends_its_cap_on_more_chains_and_says_so(monkeypatch):
    monkeypatch.setattr(plan, "_PLAIN", plan._PLAIN._replace(most_visits=(50 * 30_000,) * 2))
    plain = {"additive": False, "smooth": False}
    model = fit(GLASSY, **plain)
    diagnostics = model.diagnostics_
    assert (diagnostics.function.n_chains, diagnostics.n_sweeps) == (16, 1792)
    assert str(diagnostics).startswith("Not converged")
    assert "Another seed would move a prediction" in str(diagnostics)
    assert_array_equal(model.mean_draws(NEW), fit(GLASSY, n_jobs=2, **plain).mean_draws(NEW))
    stated = fit(GLASSY, n_chains=3, n_warmup=100, **plain).diagnostics_
    assert (stated.function.n_chains, stated.n_sweeps) == (3, 100 + 256 * 32)


def test_only_a_run_that_is_close_overdraws_its_budget_and_it_can_be_resumed():
    first = plan.Plan(4, 100, 100, 1, budget=1000, may_add_chains=True, may_add_warmup=True)
    assert first.longer(1.0) is None
    longer = first.longer(1.0, is_close=True)
    assert (longer.n_sweeps, longer.longer(1.0, is_close=True)) == (350, None)
    assert first.as_reached(vars(longer)) == longer


def test_a_single_chain_is_never_called_converged():
    diagnostics = fit(EASY, n_chains=1, n_draws=1000, thin=20).diagnostics_
    assert diagnostics.ess > 600
    assert not diagnostics.converged
    assert "single chain" in str(diagnostics)


def test_one_chain_in_a_poor_mode_is_named():
    good = fit(EASY, n_chains=8, n_draws=200, thin=30)._posterior
    # A chain that has missed the signal: its posterior is that of the same target against useless columns.
    poor = mw.BARTRegressor(n_trees=30, n_chains=1, n_draws=200, random_state=0).fit(X[::-1], EASY)._posterior
    rows = Rows(NEW)
    assert FitDiagnostics.assess(good, rows, {}, 0).converged
    chains = [poor.draws if chain == 5 else good.chain(chain) for chain in range(8)]
    diagnostics = FitDiagnostics.assess(replace(good, draws=Draws.concatenate(chains)), rows, {}, 0)
    assert not diagnostics.converged
    assert "chain 5 sits apart" in " ".join(str(diagnostics).split())


@pytest.mark.parametrize(("kind", "y"), [(mw.BARTRegressor, GLASSY), (mw.BARTClassifier, GLASSY > 1)])
def test_an_extended_fit_keeps_its_draws_and_goes_on_from_the_last(kind, y, tmp_path):
    model = kind(n_trees=30, n_warmup=300, n_draws=40, random_state=0).fit(X, y)
    before = model.mean_draws(NEW)
    model.save(tmp_path / "model")
    after = model.extend(X, y).mean_draws(NEW)
    assert_array_equal(after[:, :40], before)
    assert model.diagnostics_.n_sweeps == 380
    steps = np.sqrt(np.mean(np.diff(after, axis=1) ** 2, axis=(0, 2)))
    assert steps[39] < 1.3 * np.median(steps)
    assert_array_equal(mw.load(tmp_path / "model").extend(X, y).mean_draws(NEW), after)
    with pytest.raises(ValueError, match="same rows"):
        model.extend(X[::-1], y)
