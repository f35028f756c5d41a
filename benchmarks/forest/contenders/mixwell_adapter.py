"""mixwell. Frames go in as they are. Only a sweep is timed below the public interface."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mixwell as mw
from benchmarks.forest.contenders.base import (
    LEVEL,
    N_TREES,
    Contender,
    Seconds,
    given,
    matched_leaf_sd,
    timed,
)
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.running import spawn_generators
from mixwell.settings import RunSettings

PLAIN_SUM = {"n_trees": N_TREES, "additive": False, "smooth": False}
SHORTEST_RUN = {"n_warmup": 4, "n_draws": 8, "thin": 1}


def started_chains(model, X, y, n_warmup, rngs, **given):
    specification = model._prepare(X, y, None, model._settings(), None, given).specification
    schedule = first_schedule(RunSettings.among(model.get_params()), specification)
    return [Chain.start(specification, schedule, n_warmup, 1, rng) for rng in rngs]


class Adapter(Contender):
    time = staticmethod(timed)

    def estimator(self, y: pd.Series, **overrides: object):
        run = self.settings
        options = given(n_chains=run.n_chains, n_warmup=run.n_warmup, n_draws=run.n_draws)
        if run.n_draws is not None:
            options["thin"] = 1
        if run.matched_prior:
            options |= PLAIN_SUM | {"depth_penalty": 2.0, "leaf_sd": matched_leaf_sd(y)}
        kind = mw.BARTClassifier if y.dtype == bool else mw.BARTRegressor
        options |= dict(run.options) | overrides
        return kind(n_jobs=run.n_jobs, random_state=self.seed, progress=False, **options)

    def rehearse(self, X: pd.DataFrame, y: pd.Series) -> None:
        """Compile or load every kernel that a fit to this table calls."""
        with warnings.catch_warnings(action="ignore"):
            self.model = self.estimator(y, **SHORTEST_RUN).fit(X, y)

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Seconds:
        self.rehearse(X, y)
        self.is_binary = y.dtype == bool
        self.model = self.estimator(y)
        return timed(lambda: self.model.fit(X, y))

    def chains(self, X: pd.DataFrame, y: pd.Series):
        self.rehearse(X, y)
        run, model = self.settings, self.estimator(y)
        return started_chains(model, X, y, run.n_warmup, spawn_generators(self.seed, run.n_chains))

    def seconds_per_sweep(self, X: pd.DataFrame, y: pd.Series) -> float:
        (chain,) = self.chains(X, y)
        chain.advance(self.settings.n_warmup)
        return timed(lambda: chain.advance(self.settings.n_draws)).cpu / self.settings.n_draws

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(X)

    def predict_interval(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_interval(X, level=LEVEL)

    def save(self, path: Path) -> None:
        self.model.save(path)

    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.mean_draws(X)

    def summarise(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.is_binary:
            return self.model.predict_proba(X)[:, 1], np.full((len(X), 2), np.nan), self.mean_draws(X)
        return self.predict(X), self.predict_interval(X), self.mean_draws(X)
