"""What the adapters have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

N_TREES = 200
LEVEL = 0.9
TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


class Settings(NamedTuple):
    """How to run a sampler. `None` leaves the choice to the package."""

    n_chains: int | None = None
    n_warmup: int | None = None
    n_draws: int | None = None
    matched_prior: bool = False  # 200 trees, split prior 0.95 and 2, k = 2; the default of dbarts and bartz
    n_jobs: int = 1  # mixwell only
    options: tuple[tuple[str, object], ...] = ()  # mixwell only: further arguments of its estimators


class Seconds(NamedTuple):
    wall: float
    cpu: float


def timed(work: Callable[[], object]) -> Seconds:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Seconds(time.perf_counter() - wall, time.process_time() - cpu)


def given(**options: object) -> dict:
    return {name: value for name, value in options.items() if value is not None}


def matched_leaf_sd(y: pd.Series) -> float:
    return float((y.max() - y.min()) / (4 * np.sqrt(N_TREES)))


class Contender(ABC):
    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings, self.seed = settings, seed

    @abstractmethod
    def fit(self, X: pd.DataFrame, y: pd.Series) -> Seconds:
        """Sample and keep the trees. The time leaves out compilation, and nothing is predicted in it."""

    @abstractmethod
    def seconds_per_sweep(self, X: pd.DataFrame, y: pd.Series) -> float:
        """The CPU time of one chain's sweep, taken over `n_draws` kept sweeps after `n_warmup` others."""

    @abstractmethod
    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        """Draws of the mean, or of the probability of True: (chain, draw, row)."""

    @abstractmethod
    def summarise(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The posterior mean (row,), the predictive interval (row, 2), NaN if binary, and `mean_draws`."""


class Peer(Contender):
    """A package that takes only complete numeric columns."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Seconds:
        self.is_binary = y.dtype == bool
        text = X.select_dtypes(exclude="number")
        self.levels = {name: sorted(column.fillna("(missing)").unique()) for name, column in text.items()}
        self.medians = X.select_dtypes("number").median()
        self.incomplete = [name for name in self.medians.index if X[name].isna().any()]
        return self.sample(self.encode(X), y.to_numpy(float))

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """Impute medians and mark where; give each level a column, but a pair of levels only one."""
        columns = [X[self.medians.index].fillna(self.medians), X[self.incomplete].isna()]
        for name, levels in self.levels.items():
            marked = levels if len(levels) > 2 else levels[1:]
            columns += [X[name].fillna("(missing)") == level for level in marked]
        return np.column_stack(columns).astype(float)

    def summarise(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        draws = self.mean_draws(X).astype(float)
        interval = np.full((len(X), 2), np.nan)
        if not self.is_binary:
            outcomes = np.random.default_rng(self.seed).normal(draws, self.sigma_draws()[..., None])
            interval = np.quantile(outcomes, TAILS, axis=(0, 1)).T
        return draws.mean(axis=(0, 1)), interval, draws

    @abstractmethod
    def sample(self, X: np.ndarray, y: np.ndarray) -> Seconds:
        """`fit`, on encoded columns."""

    @abstractmethod
    def sigma_draws(self) -> np.ndarray:
        """Draws of the noise's standard deviation: (chain, draw)."""
