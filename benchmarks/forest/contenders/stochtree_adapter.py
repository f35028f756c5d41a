"""stochtree. With no warm-up given, it starts as it does by default, by growing from the root."""

import time
from unittest import mock

import numpy as np
import pandas as pd
import stochtree
from scipy.special import ndtr

from benchmarks.forest.contenders.base import N_TREES, Peer, Seconds, given, matched_leaf_sd, timed


class Adapter(Peer):
    def sample(self, X: np.ndarray, y: np.ndarray) -> Seconds:
        run = self.settings
        self.n_chains = run.n_chains or 1
        general = {"num_chains": self.n_chains, "random_seed": self.seed}
        forest = {"num_trees": N_TREES}
        if self.is_binary:
            probit = stochtree.OutcomeModel(outcome="binary", link="probit")
            general |= {"outcome_model": probit, "sample_sigma2_global": False}
        if run.matched_prior:
            # stochtree standardises y first.
            forest |= {"sample_sigma2_leaf": False, "sigma2_leaf_init": matched_leaf_sd(y) ** 2 / y.var()}
        lengths = given(num_burnin=run.n_warmup, num_mcmc=run.n_draws)
        if run.n_warmup is not None:
            lengths["num_gfr"] = 0
        self.model = stochtree.BARTModel()
        return timed(
            lambda: self.model.sample(X, y, general_params=general, mean_forest_params=forest, **lengths)
        )

    def seconds_per_sweep(self, X: pd.DataFrame, y: pd.Series) -> float:
        # Its loop over sweeps is in Python, so the clock can be read as each one starts.
        starts = []
        sweep = stochtree.ForestSampler.sample_one_iteration

        def clocked_sweep(*arguments: object, **options: object) -> None:
            starts.append(time.process_time())
            sweep(*arguments, **options)

        with mock.patch.object(stochtree.ForestSampler, "sample_one_iteration", clocked_sweep):
            self.fit(X, y)
        kept = np.reshape(starts, (self.n_chains, -1))[:, self.settings.n_warmup :]
        return float(np.diff(kept).mean())

    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        draws = self.model.predict(self.encode(X), terms="y_hat").T.reshape(self.n_chains, -1, len(X))
        return ndtr(draws) if self.is_binary else draws

    def sigma_draws(self) -> np.ndarray:
        return np.sqrt(self.model.global_var_samples).reshape(self.n_chains, -1)
