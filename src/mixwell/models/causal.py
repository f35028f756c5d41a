"""Bayesian causal forests."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath, Floats, Tabular
from mixwell.checks import require_level
from mixwell.columns.inputs import as_input
from mixwell.families.causal import Causal
from mixwell.families.targets import flags, numbers, or_ones, require_rows, side_by_side
from mixwell.fitting.checkpoint import settings_to_resume
from mixwell.fitting.training import Training
from mixwell.interpretation.checks import ModelCheckWarning
from mixwell.interpretation.dependence import average_over_rows
from mixwell.interpretation.effects import AverageEffect, Overlap
from mixwell.interpretation.scoring import Evaluation, LeaveOneOut, leave_one_out
from mixwell.models.base import SumOfTerms
from mixwell.models.estimators import BARTClassifier
from mixwell.models.inputs import check_weights
from mixwell.models.packing import Arrays
from mixwell.models.parameters import with_shared_parameters
from mixwell.running import RandomState
from mixwell.storage import arrays_under
from mixwell.terms.rows import Rows

# Only its mean is used. Its seed is fixed, so that every seed of the main fit has the same posterior.
_PROPENSITY_RUN: dict[str, Any] = {
    "n_trees": 100,
    "additive": False,
    "smooth": False,
    "n_chains": 4,
    "n_warmup": 300,
    "n_draws": 50,
    "thin": 6,
    "random_state": 0,
}


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class CausalBART(SumOfTerms):
    """The effect of a treatment, given that the columns hold all that sways both it and the outcome.

    This is the Bayesian causal forest of Hahn, Murray and Carvalho. Its mean function is the effect, so
    `diagnostics_`, `importance` and `partial_dependence` are about effects. An estimated propensity comes from
    the classifier `propensity_model_`.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        In the baseline, to which the parameters with no prefix apply.
    n_effect_trees : int, default=50
        In the effect.
    effect_split_probability, effect_depth_penalty, effect_leaf_sd, effect_leaf_df : default=0.95, 2, None and 3
        The effect's prior, as the same names without the prefix describe.
    noise_scale, noise_df : float or None and float, default=None and 3
        The noise variance has the prior ``noise_df * noise_scale ** 2 / chi2(noise_df)``.
    """

    n_effect_trees: int = 50
    effect_split_probability: float = 0.95
    effect_depth_penalty: float = 2.0
    effect_leaf_sd: float | None = None
    effect_leaf_df: float = 3.0
    noise_scale: float | None = None
    noise_df: float = 3.0

    _families = (Causal,)

    if TYPE_CHECKING:  # At run time it would become a parameter.
        propensity_model_: BARTClassifier | None = None

    def fit(  # type: ignore[override]
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        treatment: ArrayLike,
        propensity: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : table of shape (row, column)
            What was known before the treatment.
        y : array-like of shape (row,)
            The outcome.
        sample_weight : array-like of shape (row,), optional
            Counts or survey weights: see the estimator's `weights`.
        treatment : array-like of shape (row,)
            1 or true for the treated, and 0 or false for the rest.
        propensity : array-like of shape (row,), optional
            Each row's probability of treatment. By default BART estimates it. If it is given here, give it
            wherever a method asks for it.
        checkpoint : path, optional
            Progress is saved in this file, from which the same call goes on if it is made again.

        Returns
        -------
        self
        """
        n_rows = as_input(X).shape[0]
        treated = _check_treatment(treatment, self._target(y, n_rows))
        weighed = treated[or_ones(check_weights(sample_weight, n_rows), n_rows) > 0]
        if weighed.min() == weighed.max():
            raise ValueError(
                f"{'Every' if weighed[0] else 'No'} row was treated. An effect needs both groups."
            )
        classifier = (
            self._fit_propensity(X, treated, sample_weight, checkpoint) if propensity is None else None
        )
        propensities = _propensities(X, propensity, classifier)
        self._sample(X, y, sample_weight, checkpoint, treatment=treated, propensity=propensities)
        self.propensity_model_ = classifier
        if (overlap := self.overlap(X, propensity=propensities, sample_weight=sample_weight)).is_poor:
            warnings.warn(f"{overlap} See overlap().", UserWarning, stacklevel=2)
        return self

    def extend(  # type: ignore[override]
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        treatment: ArrayLike,
        propensity: ArrayLike | None = None,
        n_draws: int | None = None,
    ) -> Self:
        """Add `n_draws` to each chain, by default as many as it has. The other arguments are those given to `fit`."""
        return self._extend(X, y, sample_weight, n_draws, **self._given(X, treatment, propensity))

    def effect(self, X: Tabular) -> Floats:
        """The posterior mean of the effect at each row of `X`, shape (row,)."""
        return self._mean(X)

    def effect_draws(self, X: Tabular) -> Floats:
        """Draws of the effect at each row of `X`, shape (chain, draw, row)."""
        return self.mean_draws(X)

    def effect_interval(self, X: Tabular, level: float = 0.9) -> Floats:
        """The effect's equal-tailed credible interval, of probability `level`, at each row of `X`: shape (row, 2)."""
        return self.mean_interval(X, level)

    def average_effect(
        self,
        X: Tabular,
        where: ArrayLike | None = None,
        level: float = 0.95,
        sample_weight: ArrayLike | None = None,
    ) -> AverageEffect:
        """The mean of the rows' effects.

        Parameters
        ----------
        X : table
        where : array-like of bool, optional
            The rows to average over. For the effect on the treated, this is the treatment itself.
        level : float, default=0.95
            The interval's probability.
        sample_weight : array-like, optional
            For a weighted mean.

        Returns
        -------
        AverageEffect
            With `value`, `interval`, `draws` and `diagnostics`.
        """
        rows = self._rows(X)
        weights = or_ones(check_weights(sample_weight, len(rows)), len(rows))
        if where is not None:
            weights = side_by_side(X=weights, where=flags(where, "where")).prod(axis=1)
        return self._average(rows, weights, level)

    def overlap(
        self, X: Tabular, *, propensity: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Overlap:
        """Name the rows that have hardly any counterpart in the other group. The arguments are as for `fit`."""
        check_is_fitted(self)
        propensities = _propensities(X, propensity, self.propensity_model_)
        return Overlap.of(propensities, self._causal.share, check_weights(sample_weight, len(propensities)))

    def predict(self, X: Tabular, *, treatment: ArrayLike, propensity: ArrayLike | None = None) -> Floats:
        """The posterior mean outcome under `treatment`, which may be one value for all rows: shape (row,)."""
        rows = self._treated_rows(X, treatment, propensity)
        return self._posterior.reduce(rows, lambda at, _: self._causal.outcome(at).mean(axis=0), self.n_jobs)

    def predict_interval(
        self, X: Tabular, level: float = 0.9, *, treatment: ArrayLike, propensity: ArrayLike | None = None
    ) -> Floats:
        """An equal-tailed interval, of probability `level`, for a new outcome under `treatment`: shape (row, 2)."""
        return self._observation_summary(self._treated_rows(X, treatment, propensity), level)[:, 1:]

    def predict_draws(  # type: ignore[override]
        self,
        X: Tabular,
        random_state: RandomState = None,
        *,
        treatment: ArrayLike,
        propensity: ArrayLike | None = None,
    ) -> Floats:
        """Draws of a new outcome under `treatment`, shape (chain, draw, row). `random_state` seeds their noise."""
        return self._observations(self._treated_rows(X, treatment, propensity), random_state)

    def log_likelihood(  # type: ignore[override]
        self, X: Tabular, y: ArrayLike, *, treatment: ArrayLike, propensity: ArrayLike | None = None
    ) -> Floats:
        """Of each row under each draw, shape (chain, draw, row). The arguments are as for `fit`."""
        rows = self._treated_rows(X, treatment, propensity)
        return self._log_likelihood(rows, self._target(y, len(rows)))

    def loo(  # type: ignore[override]
        self, X: Tabular, y: ArrayLike, *, treatment: ArrayLike, propensity: ArrayLike | None = None
    ) -> LeaveOneOut:
        """The log score of each training row had it been left out. The arguments are those given to `fit`."""
        rows = self._treated_rows(X, treatment, propensity)
        return leave_one_out(self._posterior, rows, self._target(y, len(rows)))

    def evaluate(  # type: ignore[override]
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        treatment: ArrayLike,
        propensity: ArrayLike | None = None,
    ) -> Evaluation:
        """Accuracy and calibration of the predicted outcomes. The arguments are as for `fit`."""
        rows = self._treated_rows(X, treatment, propensity)
        return self._evaluate(rows, self._target(y, len(rows)), sample_weight)

    def to_arviz(
        self,
        X: Tabular | None = None,
        y: ArrayLike | None = None,
        *,
        treatment: ArrayLike | None = None,
        propensity: ArrayLike | None = None,
    ) -> Any:
        """An ArviZ data tree of the parameters; with `X`, the effects; with `y` and `treatment`, the log likelihood."""
        given: dict[str, Any] = {"treatment": treatment, "propensity": propensity}
        return self._to_arviz(X, None if X is None or y is None else self.log_likelihood(X, y, **given))

    @property
    def _causal(self) -> Causal:
        return cast(Causal, self._posterior.family)

    def _fit_propensity(
        self, X: Tabular, treated: Floats, weights: Any, checkpoint: FilePath | None
    ) -> BARTClassifier:
        settings = settings_to_resume(checkpoint, self._settings())
        shared = {name: getattr(settings, name) for name in ("categorical", "max_bins", "sparse", "weights")}
        classifier = BARTClassifier(**shared, **_PROPENSITY_RUN, n_jobs=self.n_jobs, progress=self.progress)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.simplefilter("ignore", ModelCheckWarning)  # No column predicts a randomised treatment.
            return classifier.fit(X, treated, weights)

    def _average(self, rows: Rows, weights: Floats, level: float) -> AverageEffect:
        if not weights.any():
            raise ValueError("No row is chosen, so there is nothing to average.")
        posterior, chosen = self._posterior, weights > 0
        draws = average_over_rows(posterior, rows[chosen], weights[chosen]).reshape(posterior.n_chains, -1)
        return AverageEffect(draws, require_level(level))

    def _check_target(self, y: Any) -> Floats:
        return numbers(y, "y")

    def _given(self, X: Tabular, treatment: Any, propensity: Any) -> dict[str, Floats]:
        check_is_fitted(self)
        propensities = _propensities(X, propensity, self.propensity_model_)
        treatment = np.full(len(propensities), treatment) if np.isscalar(treatment) else treatment
        return {"treatment": _check_treatment(treatment, propensities), "propensity": propensities}

    def _with_given(self, encoded: Floats, given: dict[str, Floats]) -> Rows:
        return Rows(np.column_stack([encoded, given["propensity"]]), {"treatment": given["treatment"]})

    def _treated_rows(self, X: Tabular, treatment: Any, propensity: Any) -> Rows:
        return self._with_given(self._rows(X).X[:, :-1], self._given(X, treatment, propensity))

    def _describe(self, training: Training) -> None:
        rows, weights = training.data.rows, training.data.counts
        groups = {"all rows": weights, "the treated": weights * rows.given["treatment"]}
        notes = [
            f"Average effect on {name}: {self._average(rows, each, 0.95)}" for name, each in groups.items()
        ]
        notes.append(Overlap.of(rows.X[:, -1], self._causal.share, weights).headline)
        self.overview_ = replace(self.overview_, notes=[*self.overview_.notes, *notes])

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        metadata, arrays = super()._pack()
        if self.propensity_model_ is not None:
            metadata["propensity"], inner = self.propensity_model_._pack()
            arrays |= {f"propensity/{name}": array for name, array in inner.items()}
        return metadata, arrays

    @classmethod
    def _unpack(cls, metadata: dict[str, Any], arrays: Arrays) -> Self:
        model, inner = super()._unpack(metadata, arrays), metadata.get("propensity")
        model.propensity_model_ = None
        if inner is not None:
            model.propensity_model_ = BARTClassifier._unpack(inner, arrays_under(arrays, "propensity/"))
            if len(model.propensity_model_.classes_) != 2:
                raise ValueError("its propensity model is not of two classes")
        return model


def _check_treatment(treatment: Any, beside: Floats) -> Floats:
    if treatment is None:
        raise ValueError("Give each row's treatment, as treatment=.")
    return side_by_side(X=beside, treatment=flags(treatment, "treatment"))[:, 1].copy()


def _propensities(X: Tabular, given: Any, classifier: BARTClassifier | None) -> Floats:
    if given is not None:
        propensities = numbers(given, "propensity")
        require_rows((propensities >= 0) & (propensities <= 1), propensities, "A propensity lies from 0 to 1")
        return side_by_side(X=np.empty(as_input(X).shape[0]), propensity=propensities)[:, 1]
    if classifier is None:
        raise ValueError(
            "This model was given its propensities. Give them for these rows too, as propensity=."
        )
    return classifier.predict_proba(X)[:, 1]
