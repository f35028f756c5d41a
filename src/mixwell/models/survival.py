"""BART for right-censored times."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import FilePath, Floats, Tabular
from mixwell.families.concordance import concordance
from mixwell.families.survival import Survival, check_times
from mixwell.families.targets import numbers, require_rows
from mixwell.fitting.posterior import Reading
from mixwell.interpretation.scoring import Evaluation, LeaveOneOut
from mixwell.models.base import SumOfTerms
from mixwell.models.parameters import with_shared_parameters

_TIMES_AT_ONCE = 16


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BARTSurvival(SumOfTerms):
    """Right-censored times under proportional hazards, in which trees give each row's relative risk.

    Its mean function is the restricted mean time: the expected time, counted up to `horizon_`.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        In the product that multiplies the hazard. "auto" is 200.
    time_cuts : list of float or None, default=None
        The baseline hazard is constant between these. By default, up to 30 quantiles of the event times.
    """

    time_cuts: ArrayLike | None = None

    _families = (Survival,)

    def fit(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : table of shape (row, column)
        y : array-like of shape (row,) or (row, 2)
            Each row's time. Without `event` it has both, as two columns or as scikit-survival's structured array.
        sample_weight : array-like of shape (row,), optional
            Counts or survey weights: see the estimator's `weights`.
        event : array-like of shape (row,), optional
            1 or true where the time ended in the event, and 0 or false where it was censored.
        checkpoint : path, optional
            Progress is saved in this file, from which the same call goes on if it is made again.

        Returns
        -------
        self
        """
        return self._sample(X, _with_event(y, event), sample_weight, checkpoint)

    def extend(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        n_draws: int | None = None,
    ) -> Self:
        """Add `n_draws` to each chain, by default as many as it has. The other arguments are those given to `fit`."""
        return self._extend(X, _with_event(y, event), sample_weight, n_draws)

    @property
    def horizon_(self) -> float:
        """The longest time in training, rounded up. Past it, curves assume that the hazard stays as it was."""
        return self._survival.edges[-1]

    def predict(self, X: Tabular) -> Floats:
        """The posterior mean of the restricted mean time at the rows of `X`, shape (row,)."""
        return self._mean(X)

    def survival(self, X: Tabular, times: ArrayLike) -> Floats:
        """The posterior mean probability that each row of `X` outlasts each of `times`, shape (row, time)."""
        readings = self._curves(times)
        return self._posterior.reduce(
            self._rows(X), lambda at, _: np.hstack([read(at).mean(axis=0) for read in readings]), self.n_jobs
        )

    def survival_interval(self, X: Tabular, times: ArrayLike, level: float = 0.9) -> Floats:
        """A pointwise credible band of probability `level` for `survival`, shape (row, time, 2)."""
        rows, summary = self._rows(X), self._posterior.summary
        return np.concatenate(
            [summary(rows, level, read, None, self.n_jobs) for read in self._curves(times)], axis=1
        )[..., 1:]

    def survival_draws(self, X: Tabular, times: ArrayLike) -> Floats:
        """Draws of `survival`, shape (chain, draw, row, time)."""
        checked = _check_grid(times)
        return self._posterior.all_draws(self._rows(X), lambda at, _: self._survival.curves(at, checked))

    def score(self, X: Tabular, y: ArrayLike, *, event: ArrayLike | None = None) -> float:
        """Harrell's concordance: how often, of two rows, the one that ended first was expected to."""
        times, events = check_times(y, event).T
        return concordance(times, events, self.predict(X))

    def log_likelihood(self, X: Tabular, y: ArrayLike, *, event: ArrayLike | None = None) -> Floats:
        """Of each row under each draw, shape (chain, draw, row). The arguments are as for `fit`."""
        return super().log_likelihood(X, _with_event(y, event))

    def loo(self, X: Tabular, y: ArrayLike, *, event: ArrayLike | None = None) -> LeaveOneOut:
        """The log score of each training row had it been left out. The arguments are those given to `fit`."""
        return super().loo(X, _with_event(y, event))

    def evaluate(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
    ) -> Evaluation:
        """Concordance, log score and calibration on these rows. The arguments are as for `fit`."""
        return super().evaluate(X, _with_event(y, event), sample_weight)

    def to_arviz(
        self, X: Tabular | None = None, y: ArrayLike | None = None, *, event: ArrayLike | None = None
    ) -> Any:
        """An ArviZ data tree of the parameters; with `X`, the mean function; with `y` too, the log likelihood."""
        return super().to_arviz(X, _with_event(y, event))

    @property
    def _survival(self) -> Survival:
        return cast(Survival, self._posterior.family)

    def _curves(self, times: Any) -> list[Reading]:
        """A few times at once, so that memory does not grow with their number."""
        checked = _check_grid(times)
        batches = np.array_split(checked, -(-len(checked) // _TIMES_AT_ONCE))
        return [partial(self._survival.curves, times=batch) for batch in batches]

    def _check_target(self, y: Any) -> Floats:
        return check_times(y, None)


def _with_event(y: Any, event: Any) -> Any:
    return y if y is None or event is None else check_times(y, event)


def _check_grid(times: Any) -> Floats:
    checked = numbers(np.atleast_1d(times), "times")
    require_rows(checked >= 0, checked, "A time must be 0 or more")
    return checked
