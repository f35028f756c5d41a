"""BART for right-censored times."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from mixwell.aliases import FilePath, Floats
from mixwell.columns import Columns
from mixwell.forest.problem import Problem
from mixwell.models.base import TreeModel
from mixwell.models.concordance import concordance
from mixwell.models.posterior import Reading
from mixwell.models.responses import Response, Survival
from mixwell.models.responses.base import Data, numbers, require_rows

_TIMES_AT_ONCE = 16


@dataclass(kw_only=True, repr=False, eq=False)
class BARTSurvival(TreeModel):
    """Proportional hazards, in which trees give each row's relative risk.

    Its mean function is the restricted mean time: the expected time, counted up to `horizon_`.
    """

    n_trees: int = 200
    time_cuts: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        event: Any = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """`y` is each row's time, and `event` whether it ended in one. Or `y` has both, as two columns."""
        return self._sample(self._prepare(X, y, sample_weight, event=event), checkpoint)

    @property
    def horizon_(self) -> float:
        """The longest time in training. Past it, curves assume that the hazard stays as it was."""
        return self._response.edges[-1]

    def predict(self, X: Any) -> Floats:
        """The posterior mean of the restricted mean time."""
        return self._mean(X)

    def survival(self, X: Any, times: Any) -> Floats:
        """The posterior mean chance of outlasting each time, shape (row, time)."""
        readings = self._curves(times)
        return self._posterior.reduce(
            self._rows(X), lambda at, _: np.hstack([read(at).mean(axis=0) for read in readings]), self.n_jobs
        )

    def survival_interval(self, X: Any, times: Any, level: float = 0.9) -> Floats:
        """A pointwise credible band, shape (row, time, 2)."""
        rows, summary = self._rows(X), self._posterior.summary
        return np.concatenate(
            [summary(rows, level, read, None, self.n_jobs) for read in self._curves(times)], axis=1
        )[..., 1:]

    def survival_draws(self, X: Any, times: Any) -> Floats:
        """Shape (chain, draw, row, time)."""
        checked = _check_times(times)
        return self._posterior.all_draws(self._rows(X), lambda at, _: self._response.curves(at, checked))

    def score(self, X: Any, y: Any, *, event: Any = None) -> float:
        """Harrell's concordance: how often, of two rows, the one that ended first was expected to."""
        times, events = self._check_target(y, event).T
        return concordance(times, events, self.predict(X))

    @property
    def _response(self) -> Survival:
        response = self._posterior.response
        assert isinstance(response, Survival)
        return response

    def _curves(self, times: Any) -> list[Reading]:
        """A few times at once, so that memory does not grow with their number."""
        checked = _check_times(times)
        batches = np.array_split(checked, -(-len(checked) // _TIMES_AT_ONCE))
        return [partial(self._response.curves, times=batch) for batch in batches]

    def _check_target(self, y: Any, event: Any = None) -> Floats:
        return Survival.check(y, event)

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        return Survival.pose(self, data)


def _check_times(times: Any) -> Floats:
    checked = numbers(np.atleast_1d(times), "times")
    require_rows(checked >= 0, checked, "A time must be 0 or more")
    return checked
