"""BART for times to an event."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import FilePath, Floats, Tabular
from mixwell.checks import require_level
from mixwell.columns.values import label_of
from mixwell.families import Latent
from mixwell.families.concordance import concordance
from mixwell.families.survival import FocusedSurvival, Survival
from mixwell.families.survival_times import Times, check_times
from mixwell.families.targets import numbers, require_rows, side_by_side
from mixwell.fitting.posterior import interval
from mixwell.fitting.training import Training
from mixwell.interpretation.effects import AverageEffect
from mixwell.interpretation.left_out import LeftOut
from mixwell.interpretation.loo import LeaveOneOut
from mixwell.interpretation.overview import Table
from mixwell.interpretation.risk_groups import survival_by_risk
from mixwell.interpretation.scoring import Evaluation
from mixwell.io.words import counted, listing
from mixwell.models.base import SumOfTerms
from mixwell.models.parameters import with_shared_parameters
from mixwell.models.survival_quantity import SurvivalQuantity
from mixwell.terms.rows import Rows

_TIMES_AT_ONCE = 16

Curve = Callable[[Latent, Floats], Floats]  # at some times, shape (draw, row, time)


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BARTSurvival(SumOfTerms):
    """Times to an event, which may be censored, tied, entered late, or due to one of several causes.

    Its mean function is the restricted mean time: the expected time to any event, counted up to `horizon_`.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        In the product that multiplies each cause's hazard. "auto" is 100. Each period has a tenth as many more.
    proportional : bool, default=False
        Keep each column's effect the same at all times. Otherwise it may differ between up to four periods.
    causes : list or None, default=None
        The values of `event` that are events, which compete if there are several. One other value means censored.
        By default 0 does, and the causes are numbered from 1.
    treatment : column or None, default=None
        By name or position. Each of its values gets a baseline hazard of its own. See `average_effect`.
    time_cuts : list of float or None, default=None
        The baseline hazard is constant between these. By default, up to 30 quantiles of the event times.
    """

    proportional: bool = False
    causes: Sequence[Any] | None = None
    treatment: str | int | None = None
    time_cuts: ArrayLike | None = None

    _families = (Survival,)

    def fit(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : table of shape (row, column)
        y : array-like of shape (row,), (row, 2) or (row, 3)
            Each row's time. It may also be scikit-survival's structured array, or the columns time and event, or the
            columns entry, time and event.
        sample_weight : array-like of shape (row,), optional
            Counts or survey weights: see the estimator's `weights`.
        event : array-like of shape (row,), optional
            1 or true where the time ended in the event, and 0 or false where it was censored. For competing risks,
            the cause: see the estimator's `causes`.
        censored : array-like of shape (row,), optional
            In place of `event`: 1 or true where the time was censored.
        upper : array-like of shape (row,), optional
            For interval censoring: the event came after `y`, and by this time. NaN or infinity if it never came.
        entry : array-like of shape (row,), optional
            The time after which a row was at risk and watched. For start and stop rows, the start.
        checkpoint : path, optional
            Progress is saved in this file, from which the same call goes on if it is made again.

        Returns
        -------
        self
        """
        times = self._times(y, event, censored, upper, entry)
        return self._sample(X, times, sample_weight, checkpoint)._named(target=y)

    def extend(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        n_draws: int | None = None,
    ) -> Self:
        """Add `n_draws` to each chain, by default as many as it has. The other arguments are those given to `fit`."""
        return self._extend(X, self._times(y, event, censored, upper, entry), sample_weight, n_draws)

    @property
    def horizon_(self) -> float:
        """The longest time in training, rounded up. Past it, curves assume that the hazard stays as it was."""
        return self._survival.edges[-1]

    @property
    def causes_(self) -> list[Any]:
        """The values of `event` that are events."""
        return list(self._survival.causes)

    @property
    def arms_(self) -> list[str]:
        """The treatment's values, as text. Empty if the model has no treatment."""
        family = self._survival
        return [] if family.treatment is None else [*map(self.columns_[family.treatment].spell, family.arms)]

    def predict(self, X: Tabular) -> Floats:
        """The posterior mean of the restricted mean time at the rows of `X`, shape (row,)."""
        return self._mean(X)

    def survival(self, X: Tabular, times: ArrayLike, *, entry: float = 0.0) -> Floats:
        """The posterior mean probability of having had no event by each time.

        Parameters
        ----------
        X : table
        times : float or array-like
        entry : float, default=0
            Take the rows to have had no event by this time.

        Returns
        -------
        ndarray of shape (row, time)
        """
        return self._curve_mean(X, times, self._curve(None, entry))

    def survival_interval(
        self, X: Tabular, times: ArrayLike, level: float = 0.9, *, entry: float = 0.0
    ) -> Floats:
        """A pointwise credible band of probability `level` for `survival`, shape (row, time, 2)."""
        return self._curve_interval(X, times, level, self._curve(None, entry))

    def survival_draws(self, X: Tabular, times: ArrayLike, *, entry: float = 0.0) -> Floats:
        """Draws of `survival`, shape (chain, draw, row, time)."""
        return self._curve_draws(X, times, self._curve(None, entry))

    def cumulative_incidence(self, X: Tabular, times: ArrayLike, cause: Any, *, entry: float = 0.0) -> Floats:
        """The posterior mean probability of an event of this `cause` by each time. The rest is as for `survival`."""
        return self._curve_mean(X, times, self._curve(self._cause(cause), entry))

    def cumulative_incidence_interval(
        self, X: Tabular, times: ArrayLike, cause: Any, level: float = 0.9, *, entry: float = 0.0
    ) -> Floats:
        """A pointwise credible band of probability `level` for `cumulative_incidence`, shape (row, time, 2)."""
        return self._curve_interval(X, times, level, self._curve(self._cause(cause), entry))

    def cumulative_incidence_draws(
        self, X: Tabular, times: ArrayLike, cause: Any, *, entry: float = 0.0
    ) -> Floats:
        """Draws of `cumulative_incidence`, shape (chain, draw, row, time)."""
        return self._curve_draws(X, times, self._curve(self._cause(cause), entry))

    def survival_along(self, X: Tabular, starts: ArrayLike, times: ArrayLike, level: float = 0.9) -> Floats:
        """Survival for one subject whose columns change, from the first start on.

        Parameters
        ----------
        X : table
            The subject's rows, in order. Each holds until the next one's start.
        starts : array-like of shape (row,)
        times : float or array-like
        level : float, default=0.9
            The probability of the band.

        Returns
        -------
        ndarray of shape (time, 3)
            The posterior mean, and the lower and upper limits.
        """
        rows, grid, family = self._rows(X), _check_grid(times), self._survival
        _, starts = side_by_side(X=np.zeros(len(rows)), starts=_check_grid(starts, "starts")).T
        require_rows(np.diff(starts, prepend=-1) > 0, starts, "Each start must be later than the one before")
        draws = np.ones((len(self._posterior.draws), len(grid)))
        for row, (start, stop) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
            hazards = family.hazards(self._posterior.latent(rows[[row]]))
            draws *= hazards.survival(np.minimum(grid, stop), start)[:, 0]
        return np.c_[draws.mean(axis=0), interval(draws, level)]

    def restricted_mean(self, X: Tabular, horizon: float, *, entry: float = 0.0) -> Floats:
        """The expected time to any event, counted up to `horizon`, shape (row,). `quantity` gives its interval."""
        return self.quantity(horizon=horizon, entry=entry).predict(X)

    def quantity(
        self, *, at: float | None = None, horizon: float | None = None, cause: Any = None, entry: float = 0.0
    ) -> SurvivalQuantity:
        """One number for each row, to predict, average or interpret in place of the model's own mean function.

        Parameters
        ----------
        at : float, optional
            Survival at this time; or, with a `cause`, its cumulative incidence by then.
        horizon : float, optional
            In place of `at`: the restricted mean time, counted up to this.
        cause : optional
            One of `causes_`.
        entry : float, default=0
            Take the rows to have had no event by this time.

        Returns
        -------
        SurvivalQuantity
            With `predict`, `mean_interval`, `mean_draws`, `average`, `importance`, `partial_dependence` and so on.
        """
        if (at is None) == (horizon is None) or (at is None and cause is not None):
            raise ValueError(
                "Give at= for a probability, perhaps of one cause, or horizon= for a restricted mean."
            )
        time = _check_time(at, "at") if horizon is None else _check_time(horizon, "horizon")
        if time < _check_time(entry, "entry"):
            raise ValueError(f"The entry, {entry:g}, comes after the time asked for, {time:g}.")
        family = FocusedSurvival(
            **asdict(self._survival),
            time=time,
            entry=float(entry),
            cause=None if cause is None else self._cause(cause),
            is_restricted_mean=at is None,
        )
        return SurvivalQuantity(replace(self._posterior, family=family), self._rows, self.n_jobs)

    def average_effect(
        self,
        X: Tabular,
        *,
        at: float | None = None,
        horizon: float | None = None,
        cause: Any = None,
        entry: float = 0.0,
        arms: Sequence[Any] | None = None,
        level: float = 0.9,
        sample_weight: ArrayLike | None = None,
    ) -> AverageEffect:
        """The mean difference that the treatment makes to these rows, had all of them one arm and not the other.

        It is causal if `X` holds everything that sways both the treatment and the outcome.

        Parameters
        ----------
        X : table
            The rows to average over. For the effect on the treated, give only those.
        at, horizon, cause, entry
            What it is a difference in, as for `quantity`.
        arms : pair of the treatment's values, optional
            The treated arm, and then the control. By default 1 and 0, or true and false.
        level : float, default=0.9
            The interval's probability.
        sample_weight : array-like of shape (row,), optional

        Returns
        -------
        AverageEffect
            With `value`, `interval`, `draws` and `diagnostics`.
        """
        family, quantity = self._survival, self.quantity(at=at, horizon=horizon, cause=cause, entry=entry)
        if family.treatment is None:
            raise ValueError(
                "Name the treatment's column before fitting, as in BARTSurvival(treatment='arm')."
            )
        rows, averages = self._rows(X), []
        for value in self._encoded_arms(arms):
            assigned = rows.X.copy()
            assigned[:, family.treatment] = value
            averages.append(quantity._average_draws(Rows(assigned, rows.given), sample_weight))
        return AverageEffect(averages[0] - averages[1], require_level(level))

    def score(
        self,
        X: Tabular,
        y: ArrayLike,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> float:
        """Harrell's concordance: how often, of two rows at risk together, the one that ended first was expected to."""
        times = self._times(y, event, censored, upper, entry)
        return concordance(times.time, times.cause, self.predict(X), None, times.upper, times.entry)

    def log_likelihood(
        self,
        X: Tabular,
        y: ArrayLike,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Floats:
        """Of each row under each draw, shape (chain, draw, row). The arguments are as for `fit`."""
        return super().log_likelihood(X, self._times(y, event, censored, upper, entry))

    def loo(
        self,
        X: Tabular,
        y: ArrayLike,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        by: str | int | None = None,
    ) -> LeaveOneOut:
        """The log score of each training row, or group in the column `by`, had it been left out. See `fit`."""
        return super().loo(X, self._times(y, event, censored, upper, entry), by=by)

    def evaluate(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Evaluation:
        """Concordance, log score and calibration on these rows. The arguments are as for `fit`."""
        times = self._times(y, event, censored, upper, entry)
        return super().evaluate(X, times, sample_weight)

    def to_arviz(
        self,
        X: Tabular | None = None,
        y: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Any:
        """An ArviZ data tree of the parameters; with `X`, the mean function; with `y` too, the log likelihood."""
        return super().to_arviz(X, self._times(y, event, censored, upper, entry))

    @property
    def _survival(self) -> Survival:
        return cast(Survival, self._posterior.family)

    def _times(self, y: Any, *outcome: Any) -> Any:
        if y is None or isinstance(y, Times):
            return y
        return check_times(y, self._settings().causes, *outcome)

    def _check_target(self, y: Any) -> Floats:
        return np.column_stack(self._times(y))

    def _tables(self, sample: LeftOut) -> dict[str, Table]:
        return {"survival": survival_by_risk(cast(Survival, sample.family), sample)}

    def _describe(self, training: Training) -> None:
        super()._describe(training)
        times, family, counts = Times.of(training.data.y), self._survival, training.data.counts
        counts = np.ones(len(counts)) if (counts % 1).any() else counts
        n_censored, *n_events = np.bincount(times.cause.astype(int), counts, len(family.causes) + 1).astype(
            int
        )
        by_cause = ", ".join(
            f"{n:,} of cause {cause!r}" for n, cause in zip(n_events, family.causes, strict=True)
        )
        events = counted(int(sum(n_events)), "event") + f" ({by_cause})" * (len(n_events) > 1)
        notes = [f"{events} and {counted(int(n_censored), 'censored row')}."]
        if family.edges[0] > 0:
            notes.append(
                f"No row entered before {family.edges[0]:g}, so curves are for those who lasted until then."
            )
        self.overview_ = replace(self.overview_, notes=[*self.overview_.notes, *notes])

    def _cause(self, cause: Any) -> int:
        if cause not in self.causes_:
            raise ValueError(f"cause must be one of {listing(self.causes_, spell=repr)}, not {cause!r}.")
        return self.causes_.index(cause)

    def _encoded_arms(self, arms: Sequence[Any] | None) -> list[float]:
        family = self._survival
        column = self.columns_[cast(int, family.treatment)]
        values = dict(zip(self.arms_, family.arms, strict=True))
        if not column.levels:
            values |= {label_of(value): value for value in family.arms}
        if arms is None and len(family.arms) == 2:
            flags = ("1", "0"), ("true", "false"), ("yes", "no"), ("Yes", "No"), ("Y", "N")
            arms = next((pair for pair in flags if values.keys() >= set(pair)), None)
        labels = [] if arms is None or isinstance(arms, str) else [*map(label_of, arms)]
        if len(labels) != 2 or not values.keys() >= set(labels):
            raise ValueError(
                f"Give arms= as the treated arm and the control, from {listing(self.arms_, spell=repr)}."
            )
        return [values[label] for label in labels]

    def _curve(self, cause: int | None, entry: float) -> Curve:
        family, entry = self._survival, _check_time(entry, "entry")
        if cause is None:
            return lambda latent, times: family.hazards(latent).survival(times, entry)
        return lambda latent, times: family.hazards(latent).incidence(times, cause, entry)

    def _curve_mean(self, X: Tabular, times: ArrayLike, curve: Curve) -> Floats:
        return self._summarised(X, times, lambda latent, few: curve(latent, few).mean(axis=0))

    def _curve_interval(self, X: Tabular, times: ArrayLike, level: float, curve: Curve) -> Floats:
        return self._summarised(X, times, lambda latent, few: interval(curve(latent, few), level))

    def _curve_draws(self, X: Tabular, times: ArrayLike, curve: Curve) -> Floats:
        grid = _check_grid(times)
        return self._posterior.all_draws(self._rows(X), lambda latent, _: curve(latent, grid))

    def _summarised(
        self, X: Tabular, times: ArrayLike, summary: Callable[[Latent, Floats], Floats]
    ) -> Floats:
        """A few times at once, so that memory does not grow with their number."""
        grid = _check_grid(times)
        batches = np.array_split(grid, -(-len(grid) // _TIMES_AT_ONCE))
        return self._posterior.reduce(
            self._rows(X), lambda latent, _: np.hstack([summary(latent, few) for few in batches]), self.n_jobs
        )


def _check_grid(times: Any, name: str = "times") -> Floats:
    checked = numbers(np.atleast_1d(times), name)
    require_rows(checked >= 0, checked, "A time must be 0 or more")
    return checked


def _check_time(time: Any, name: str) -> float:
    if np.ndim(time):
        raise ValueError(f"{name} must be one time. Call this once for each.")
    return float(_check_grid(time, name)[0])
