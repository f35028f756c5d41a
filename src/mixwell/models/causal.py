"""Bayesian causal forests."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath, Floats
from mixwell.checks import require_level
from mixwell.columns import Columns
from mixwell.forest.problem import Problem
from mixwell.models.base import TreeModel
from mixwell.models.effects import AverageEffect, Overlap
from mixwell.models.estimators import BARTClassifier
from mixwell.models.interpretation.dependence import average_over_rows
from mixwell.models.posterior import interval
from mixwell.models.responses import Causal, Response
from mixwell.models.responses.base import Data, flags, numbers, or_ones, require_rows, side_by_side
from mixwell.models.responses.causal import PROPENSITY, TREATMENT
from mixwell.models.responses.chances import EvenChance
from mixwell.models.sampling import Fit
from mixwell.models.training import Training, check_target, check_weights

# Only its mean is used. Its seed is fixed, so that every seed of the main fit has the same posterior.
_PROPENSITY_RUN: dict[str, Any] = {
    "n_trees": 100,
    "n_chains": 4,
    "n_warmup": 300,
    "n_draws": 50,
    "thin": 6,
    "random_state": 0,
}


@dataclass(kw_only=True, repr=False, eq=False)
class CausalBART(TreeModel):
    """The effect of a treatment, given that the columns hold all that sways both it and the outcome.

    Its mean function is the effect. So `diagnostics_`, `importance` and `partial_dependence` are about effects.
    """

    n_trees: int = 200
    n_effect_trees: int = 50
    effect_split_probability: float = 0.95
    effect_depth_penalty: float = 2.0
    effect_leaf_sd: float | None = None
    effect_leaf_df: float = 3.0
    noise_scale: float | None = None
    noise_df: float = 3.0

    if TYPE_CHECKING:  # At run time it would become a parameter.
        propensity_model_: BARTClassifier | None = None

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        treatment: Any,
        propensity: Any = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """`treatment` is 0 or 1. `propensity` is each row's chance of treatment; by default BART estimates it."""
        self._sample(
            self._prepare(X, y, sample_weight, treatment=treatment, propensity=propensity), checkpoint
        )
        if (overlap := self.overlap(X, propensity=propensity, sample_weight=sample_weight)).is_poor:
            warnings.warn(f"{overlap} See overlap().", UserWarning, stacklevel=2)
        return self

    def extend(
        self, X: Any, y: Any, sample_weight: Any = None, *, n_draws: int | None = None, **given: Any
    ) -> Self:
        """As for any model, with the propensities that this one estimated."""
        given["propensity"] = self._propensity(X, given.get("propensity"))
        kept = self.propensity_model_
        super().extend(X, y, sample_weight, n_draws=n_draws, **given)
        self.propensity_model_ = kept
        return self

    def effect(self, X: Any) -> Floats:
        """The posterior mean of each row's effect."""
        return self._mean(X)

    def effect_draws(self, X: Any) -> Floats:
        """Shape (chain, draw, row)."""
        return self.mean_draws(X)

    def effect_interval(self, X: Any, level: float = 0.9) -> Floats:
        """An equal-tailed credible interval, shape (row, 2)."""
        return self.mean_interval(X, level)

    def average_effect(
        self, X: Any, where: Any = None, level: float = 0.95, sample_weight: Any = None
    ) -> AverageEffect:
        """Over all rows, or those for which `where` is true. For the treated, that is the treatment itself."""
        rows = self._rows(X)
        weights = or_ones(check_weights(sample_weight, len(rows)), len(rows))
        if where is not None:
            weights = side_by_side(X=weights, where=flags(where, "where")).prod(axis=1)
        return self._average(rows, weights, level)

    def overlap(self, X: Any, *, propensity: Any = None, sample_weight: Any = None) -> Overlap:
        """Name the rows that have hardly any counterpart in the other group."""
        chances = self._propensity(X, propensity)
        return Overlap.of(chances, self._response.share, check_weights(sample_weight, len(chances)))

    def predict(self, X: Any, *, treatment: Any, propensity: Any = None) -> Floats:
        """The posterior mean outcome under this treatment, which may be one value for all rows."""
        rows = self._observed_rows(X, treatment=treatment, propensity=propensity)
        return self._posterior.reduce(
            rows, lambda at, _: self._response.outcome(at).mean(axis=0), self.n_jobs
        )

    def predict_interval(
        self, X: Any, level: float = 0.9, *, treatment: Any, propensity: Any = None
    ) -> Floats:
        """An equal-tailed interval for a new outcome, shape (row, 2)."""
        rows, chance = (
            self._observed_rows(X, treatment=treatment, propensity=propensity),
            EvenChance(len(self._posterior.draws)),
        )
        return self._posterior.reduce(
            rows, lambda at, _: interval(self._response.observe(at, chance), level), self.n_jobs
        )

    @property
    def _response(self) -> Causal:
        response = self._posterior.response
        assert isinstance(response, Causal)
        return response

    def _average(self, rows: Floats, weights: Floats, level: float) -> AverageEffect:
        if not weights.any():
            raise ValueError("No row is chosen, so there is nothing to average.")
        posterior, chosen = self._posterior, weights > 0
        draws = average_over_rows(posterior, rows[chosen], weights[chosen]).reshape(posterior.n_chains, -1)
        return AverageEffect(draws, require_level(level))

    def _check_target(self, y: Any, treatment: Any = None, propensity: Any = None) -> Floats:
        """The outcome, the propensity or NaN, and the treatment, side by side."""
        if treatment is None:
            raise ValueError("Give each row's treatment, as treatment=.")
        y = numbers(y, "y")
        chances = np.full(len(y), math.nan) if propensity is None else _check_propensity(propensity)
        return side_by_side(y=y, propensity=chances, treatment=flags(treatment, "treatment"))

    def _training_rows(
        self, columns: Columns, X: Any, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Floats, list[int]]:
        rows, treated = np.hstack([columns.encode(X), y[:, 1:]]), y[:, TREATMENT]
        if treated.min() == treated.max():
            raise ValueError(
                f"{'Every' if treated[0] else 'No'} row was treated. An effect needs both groups."
            )
        for column, values in zip(columns, rows.T, strict=False):
            if len(treated) >= 20 and (
                np.array_equal(values, treated) or np.array_equal(values, 1 - treated)
            ):
                raise ValueError(f"Column {column.name!r} is the treatment itself. Leave it out of X.")
        self._next_propensity_model = None
        if np.isnan(rows[0, PROPENSITY]):
            shared = {
                name: getattr(self, name)
                for name in ("categorical", "max_bins", "sparse", "n_jobs", "progress")
            }
            self._next_propensity_model = model = BARTClassifier(**shared, **_PROPENSITY_RUN).fit(
                X, treated, weights
            )
            rows[:, PROPENSITY] = model.predict_proba(X)[:, 1]
        return rows, [rows.shape[1] - 1]

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        return Causal.pose(self, data)

    def _finish(self, training: Training, fit: Fit) -> None:
        super()._finish(training, fit)
        self.propensity_model_ = self.__dict__.pop("_next_propensity_model")
        rows, weights = training.data.X, training.data.counts
        groups = {"all rows": weights, "the treated": weights * rows[:, TREATMENT]}
        notes = [
            f"Average effect on {name}: {self._average(rows, each, 0.95)}" for name, each in groups.items()
        ]
        notes.append(Overlap.of(rows[:, PROPENSITY], self._response.share, weights).headline)
        self.overview_ = replace(self.overview_, notes=notes)

    def _rows(self, X: Any) -> Floats:
        return np.pad(super()._rows(X), ((0, 0), (0, Causal.n_hidden)))  # The effect's trees see neither.

    def _observed_rows(self, X: Any, treatment: Any = None, propensity: Any = None) -> Floats:
        rows = self._rows(X)
        treatment = np.full(len(rows), treatment) if np.isscalar(treatment) else treatment
        given = {"treatment": treatment, "propensity": self._propensity(X, propensity)}
        rows[:, PROPENSITY:] = check_target(self, len(rows), rows[:, TREATMENT], **given)[:, 1:]
        return rows

    def _scored_rows(self, X: Any, y: Any, **given: Any) -> tuple[Floats, NDArray[Any]]:
        rows = self._observed_rows(X, **given)
        return rows, check_target(self, len(rows), y, treatment=rows[:, TREATMENT])

    def _propensity(self, X: Any, given: Any) -> Floats:
        if given is not None:
            return _check_propensity(given)
        check_is_fitted(self)
        if self.propensity_model_ is None:
            raise ValueError(
                "This model was given its propensities. Give them for these rows too, as propensity=."
            )
        return self.propensity_model_.predict_proba(X)[:, 1]


def _check_propensity(propensity: Any) -> Floats:
    chances = numbers(propensity, "propensity")
    require_rows((chances >= 0) & (chances <= 1), chances, "A propensity lies from 0 to 1")
    return chances
