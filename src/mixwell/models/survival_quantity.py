"""One number for each row of a survival model, such as survival at five years, to be interpreted like any mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats, Tabular
from mixwell.checks import require_level
from mixwell.families.targets import or_ones
from mixwell.fitting.posterior import Posterior
from mixwell.interpretation.effects import AverageEffect
from mixwell.models.inputs import check_weights
from mixwell.models.interpreting import Interpretable
from mixwell.terms.rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalQuantity(Interpretable):
    """What `BARTSurvival.quantity` returns. Its methods of interpretation are those of an estimator."""

    _focused: Posterior
    _encode: Callable[[Tabular], Rows]
    n_jobs: int | None

    @property
    def name(self) -> str:
        """What it is, such as "survival at 5"."""
        return self._posterior.family.quantity

    def predict(self, X: Tabular) -> Floats:
        """The posterior mean at the rows of `X`, shape (row,)."""
        return self._posterior.mean(self._rows(X), self.n_jobs)

    def mean_draws(self, X: Tabular) -> Floats:
        """Draws at the rows of `X`, shape (chain, draw, row)."""
        return self._posterior.mean_draws(self._rows(X))

    def mean_interval(self, X: Tabular, level: float = 0.9) -> Floats:
        """The equal-tailed credible interval, of probability `level`, at the rows of `X`: shape (row, 2)."""
        return self.predict_summary(X, level)[:, 1:]

    def predict_summary(self, X: Tabular, level: float = 0.9) -> Floats:
        """`predict` and `mean_interval` in one pass, shape (row, 3)."""
        return self._posterior.summary(self._rows(X), level, self._posterior.family.mean, None, self.n_jobs)

    def average(
        self, X: Tabular, level: float = 0.9, sample_weight: ArrayLike | None = None
    ) -> AverageEffect:
        """The mean over the rows of `X`, with `value`, `interval`, `draws` and `diagnostics`."""
        return AverageEffect(self._average_draws(self._rows(X), sample_weight), require_level(level))

    def __repr__(self) -> str:
        return f"SurvivalQuantity({self.name})"

    @property
    def _posterior(self) -> Posterior:
        return self._focused

    def _rows(self, X: Tabular) -> Rows:
        return self._encode(X)

    def _average_draws(self, rows: Rows, sample_weight: ArrayLike | None) -> Floats:
        posterior, weights = self._posterior, or_ones(check_weights(sample_weight, len(rows)), len(rows))
        sums = posterior.reduce(
            rows, lambda at, part: (posterior.family.mean(at) @ weights[part])[None], self.n_jobs
        )
        return np.reshape(sums.sum(axis=0) / weights.sum(), (posterior.n_chains, -1))
