"""Bayesian causal forests."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from mixwell.aliases import FilePath, Floats, Tabular
from mixwell.checks import require_choice, require_count, require_level
from mixwell.columns import Columns, IdentifierWarning
from mixwell.columns.inputs import as_input
from mixwell.families import Family
from mixwell.families.by_arm import NormalByArm
from mixwell.families.causal import Causal
from mixwell.families.noise import StratifiedNoise
from mixwell.families.probit import Probit
from mixwell.families.targets import check_labels, flags, or_ones, side_by_side
from mixwell.fitting.checkpoint import settings_to_resume
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.training import Training
from mixwell.interpretation.dependence import average_over_rows
from mixwell.interpretation.dose import DoseResponse, Reach
from mixwell.interpretation.effects import AverageEffect
from mixwell.interpretation.loo import LeaveOneOut, leave_one_out
from mixwell.interpretation.overlap import Overlap
from mixwell.interpretation.potential import SCALES, average_outcomes, compare
from mixwell.interpretation.scoring import Evaluation
from mixwell.interpretation.subgroups import MOST_SUBGROUPS, Subgroups, find_subgroups
from mixwell.interpretation.treatment_tables import effect_table, overlap_tables
from mixwell.models.base import SumOfTerms
from mixwell.models.estimators import BARTClassifier, BARTRegressor
from mixwell.models.inputs import check_weights, take_rows
from mixwell.models.packing import Arrays
from mixwell.models.parameters import with_shared_parameters
from mixwell.models.propensity import check_propensity, fit_treatment, predicted
from mixwell.models.treatments import (
    encode_treatment,
    find_arms,
    refuse_copies,
    refuse_unnamed_groups,
    require_every_arm,
)
from mixwell.running import RandomState
from mixwell.settings import Settings
from mixwell.storage import arrays_under
from mixwell.terms.rows import Rows

_N_DOSES, _N_NOTED_DOSES = 21, 7


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class CausalBART(SumOfTerms):
    """The effect of a treatment, given that the columns hold all that sways both it and the outcome.

    This is the Bayesian causal forest of Hahn, Murray and Carvalho, for a treatment with two labels, several arms or
    a dose. Its mean function is the effect on the outcome's mean, so `diagnostics_`, `importance` and
    `partial_dependence` are about effects: of each arm beside the control, or of a dose's upper quartile beside its
    lower. After a fit, `arms_` lists the arms, `propensity_model_` is the treatment's own model, and `subgroups_` is
    `subgroups` of the training rows.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        In the baseline, to which the parameters with no prefix apply.
    family : "auto", "normal", "binary", "count", "gamma" or "hurdle", default="auto"
        "auto" is binary for an outcome of 0 and 1 or of two labels, a count if there is an exposure, and else normal.
    exposure : column or None, default=None
        For counts, a column of X, by name or position, to which the mean is proportional.
    control : label or None, default=None
        The arm with which the others are compared. By default it is 0, an ordered category's first level, a label
        such as "control" or "placebo", or else the first in order.
    equal_noise : bool, default=False
        Whether normal noise has one size in all the arms.
    n_effect_trees : int, default=50
        In the effect.
    effect_split_probability, effect_depth_penalty, effect_leaf_sd, effect_leaf_df : default=0.95, 2, None and 3
        The effect's prior, as the same names without the prefix describe.
    noise_scale, noise_df : float or None and float, default=None and 3
        The noise variance has the prior ``noise_df * noise_scale ** 2 / chi2(noise_df)``.
    """

    family: Literal["auto", "normal", "binary", "count", "gamma", "hurdle"] = "auto"
    exposure: str | int | None = None
    control: Any = None
    equal_noise: bool = False
    n_effect_trees: int = 50
    effect_split_probability: float = 0.95
    effect_depth_penalty: float = 2.0
    effect_leaf_sd: float | None = None
    effect_leaf_df: float | Literal["auto"] = 3.0
    noise_scale: float | None = None
    noise_df: float = 3.0

    _families = (Causal,)

    if TYPE_CHECKING:  # At run time they would become parameters.
        propensity_model_: SumOfTerms | None = None
        subgroups_: Subgroups | None = None
        _stand_in: SumOfTerms | None = (
            None  # for propensities that were given, where an effect depends on them
        )
        _reach: Reach | None = None
        _arm_sizes: Any = None
        _constant: Any = None  # every row's propensities, as in a trial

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
            1 or true for the treated and 0 or false for the rest; labels for two or more arms; or a dose, which is a
            number with more than six values.
        propensity : array-like of shape (row,), optional
            Each row's probability of treatment: with several arms a column for each, and for a dose its expected
            value. By default BART estimates it. If it is given here, give it wherever a method asks for it.
        checkpoint : path, optional
            Progress is saved in this file, from which the same call goes on if it is made again.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the treatment never varies within the levels of a column, and `groups` is None.
        """
        n_rows, arms = as_input(X).shape[0], find_arms(treatment, self.control)
        outcomes, weights = self._target(y, n_rows), or_ones(check_weights(sample_weight, n_rows), n_rows)
        values, requested = _treatments(treatment, arms, n_rows), replace(self._settings(), arms=arms)
        settings, kept = settings_to_resume(checkpoint, requested), np.flatnonzero(weights)
        require_every_arm(values[kept], arms)
        if self.weights == "precision":
            raise ValueError(
                "CausalBART takes no precisions. Say that the weights are counts or survey weights."
            )
        columns = _checked_columns(
            X if weights.all() else take_rows(X, kept), outcomes[kept], values[kept], settings
        )
        is_linear = _family_name(settings, outcomes) == "normal"
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "progress": self.progress}
        model = stand_in = None
        if propensity is None:
            model = fit_treatment(X, columns, values, weights, bool(arms), settings, **options)
            propensities = predicted(model, columns.encode(X))
        else:
            propensities = check_propensity(propensity, n_rows, len(arms))
            if not is_linear and np.ptp(propensities[kept], axis=0).any():
                target = values if len(arms) > 2 else propensities[:, 0]
                stand_in = fit_treatment(X, columns, target, weights, len(arms) > 2, settings, **options)
        self._sample(X, y, sample_weight, checkpoint, requested, treatment=values, propensity=propensities)
        self.propensity_model_, self._stand_in = model, stand_in
        self._constant = None if np.ptp(propensities[kept], axis=0).any() else propensities[kept[0]].tolist()
        if arms and (overlap := self._overlap(propensities, weights)).is_poor:
            warnings.warn(f"{overlap} See overlap().", UserWarning, stacklevel=2)
        return self._named(treatment=treatment)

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
        rows = self._treated_rows(X, treatment, propensity)
        return self._extend(
            X, y, sample_weight, n_draws, propensity=self._propensities_of(rows), **rows.given
        )

    @property
    def arms_(self) -> list[Any]:
        """The treatment's labels, with the control first. A dose has none."""
        return list(self._causal.treatment.arms)

    def effect(self, X: Tabular) -> Floats:
        """The posterior mean of the effect at each row of `X`: shape (row,), or (row, arm) without the control."""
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
        *,
        scale: Literal["difference", "ratio", "odds_ratio"] = "difference",
        population: bool = False,
        treatment: Any = None,
        control: Any = None,
        propensity: ArrayLike | None = None,
    ) -> AverageEffect:
        """Compare the rows' mean outcome under a treatment with that under the control.

        Parameters
        ----------
        X : table
        where : array-like of bool, optional
            The rows to average over. For the effect on the treated, this is the treatment itself.
        level : float, default=0.95
            The interval's probability.
        sample_weight : array-like, optional
            For a weighted mean.
        scale : "difference", "ratio" or "odds_ratio", default="difference"
            Of the two means, so a ratio is a marginal one.
        population : bool, default=False
            Include the error of having sampled these rows, or their groups, by a Bayesian bootstrap.
        treatment, control : label or dose, optional
            The two to compare. By default the control and the other arm, or the quartiles of a dose.
        propensity : array-like, optional
            If it was given to `fit`.

        Returns
        -------
        AverageEffect
            With `value`, `interval`, `draws` and `diagnostics`.
        """
        require_choice("scale", scale, SCALES)
        rows = self._mean_rows(X, propensity, needs_baseline=scale != "difference")
        weights, pair = _weights(len(rows), where, sample_weight), self._pair(treatment, control)
        return self._average(rows, weights, pair, require_level(level), scale, population)

    def dose_response(
        self,
        X: Tabular,
        doses: ArrayLike | None = None,
        level: float = 0.95,
        sample_weight: ArrayLike | None = None,
        *,
        population: bool = False,
        propensity: ArrayLike | None = None,
    ) -> DoseResponse:
        """The rows' mean outcome had they all each dose, or each arm.

        Parameters
        ----------
        X, level, sample_weight, population, propensity
            As for `average_effect`.
        doses : list, optional
            By default every arm, or 21 doses over the range of training. Beyond that range the curve is flat.

        Returns
        -------
        DoseResponse
            With `table` and `plot()`, which mark the doses that the data do not reach.
        """
        rows = self._mean_rows(X, propensity, needs_baseline=True)
        weights = _weights(len(rows), None, sample_weight)
        return self._dose_response(
            rows, weights, self._doses(_N_DOSES) if doses is None else doses, level, population
        )

    def subgroups(
        self,
        X: Tabular,
        most: int = MOST_SUBGROUPS,
        level: float = 0.95,
        sample_weight: ArrayLike | None = None,
        *,
        treatment: Any = None,
        control: Any = None,
        propensity: ArrayLike | None = None,
    ) -> Subgroups:
        """Who benefits: whether the effect varies at all, and if so between which rows, in readable rules.

        Parameters
        ----------
        X, level, sample_weight, treatment, control, propensity
            As for `average_effect`.
        most : int, default=8
            Subgroups. Each has at least 5% of the rows.

        Returns
        -------
        Subgroups
            With `varies`, `evidence` and `table`.
        """
        require_count("most", most, least=1)
        rows = self._mean_rows(X, propensity, needs_baseline=False)
        weights = _weights(len(rows), None, sample_weight)
        return self._subgroups(rows, weights, self._pair(treatment, control), most, require_level(level))

    def overlap(
        self, X: Tabular, *, propensity: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Overlap:
        """Name the rows that have hardly any counterpart in another arm. The arguments are as for `fit`."""
        rows = self._mean_rows(X, propensity, needs_baseline=True)
        return self._overlap(self._propensities_of(rows), check_weights(sample_weight, len(rows)))

    def predict(self, X: Tabular, *, treatment: ArrayLike, propensity: ArrayLike | None = None) -> Floats:
        """The posterior mean outcome under `treatment`, which may be one value for all rows: shape (row,)."""
        rows = self._treated_rows(X, treatment, propensity)
        return self._posterior.reduce(rows, lambda at, _: self._causal.expected(at).mean(axis=0), self.n_jobs)

    def predict_interval(
        self, X: Tabular, level: float = 0.9, *, treatment: ArrayLike, propensity: ArrayLike | None = None
    ) -> Floats:
        """An equal-tailed interval, of probability `level`, for a new outcome under `treatment`: shape (row, 2).

        For a binary outcome it is for the probability.
        """
        rows, family = self._treated_rows(X, treatment, propensity), self._causal
        spread = (
            (lambda at: family.observe(at, StratifiedNoise(len(at.predictors[0]))))
            if family.has_intervals
            else None
        )
        return family.limits(
            self._posterior.summary(rows, level, family.expected, spread, self.n_jobs)[:, 1:]
        )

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
        self,
        X: Tabular,
        y: ArrayLike,
        *,
        treatment: ArrayLike,
        propensity: ArrayLike | None = None,
        by: str | int | None = None,
    ) -> LeaveOneOut:
        """The log score of each training row, or group in the column `by`, had it been left out. See `fit`."""
        rows = self._treated_rows(X, treatment, propensity)
        return leave_one_out(self._posterior, rows, self._target(y, len(rows)), by)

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

    def _check_target(self, y: Any) -> NDArray[Any]:
        is_text = any(isinstance(value, str) for value in column_or_1d(y)[:1])
        if self.family == "binary" or (self.family == "auto" and is_text):
            if len(np.unique(labels := check_labels(y))) > 2:
                raise ValueError("An outcome of labels must have two. Merge them, or give numbers.")
            return labels
        family = "count" if self.family == "auto" and self.exposure is not None else self.family
        return BARTRegressor(
            family=cast(Any, family.replace("auto", "normal")), exposure=self.exposure
        )._check_target(y)

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        name = _family_name(settings, y)
        if name == "normal" and settings.arms and not (settings.equal_noise or settings.is_format_1):
            return Causal.of(NormalByArm)
        return Causal.of(
            Probit if name == "binary" else BARTRegressor()._family(replace(settings, family=name), y)
        )

    def _with_given(self, encoded: Floats, given: dict[str, Floats]) -> Rows:
        return Rows(np.column_stack([encoded, given["propensity"]]), {"treatment": given["treatment"]})

    def _rows(self, X: Tabular) -> Rows:
        return self._mean_rows(X, None, needs_baseline=False)

    def _mean_rows(self, X: Tabular, propensity: Any, needs_baseline: bool) -> Rows:
        """With their propensities, unless those would cancel."""
        rows, family, n_columns = super()._rows(X), self._causal, len(self.columns_)
        is_used = needs_baseline or not family.outcome.is_linear
        if propensity is not None:
            rows.X[:, n_columns:] = check_propensity(propensity, len(rows), len(self.arms_))
        elif is_used and (model := self.propensity_model_ or (None if needs_baseline else self._stand_in)):
            rows.X[:, n_columns:] = predicted(model, rows.X[:, :n_columns])
        elif is_used and self._constant:
            rows.X[:, n_columns:] = self._constant
        elif is_used:
            raise ValueError(
                "This model was given its propensities. Give them for these rows too, as propensity=."
            )
        return rows

    def _treated_rows(self, X: Tabular, treatment: Any, propensity: Any) -> Rows:
        rows = self._mean_rows(X, propensity, needs_baseline=True)
        return Rows(rows.X, {"treatment": _treatments(treatment, self.arms_, len(rows))})

    def _propensities_of(self, rows: Rows) -> Floats:
        return rows.X[:, len(self.columns_) :]

    def _overlap(self, propensities: Floats, weights: Floats | None) -> Overlap:
        return Overlap.of(propensities, self._causal.treatment, self._arm_sizes, weights)

    def _pair(self, treatment: Any, control: Any) -> tuple[float, float]:
        described = self._causal.treatment
        if treatment is None and len(described.arms) > 2:
            raise ValueError(f"There are several arms. Say which, as in treatment={described.arms[1]!r}.")
        one, other = (
            usual if value is None else float(encode_treatment([value], described.arms, name)[0])
            for name, value, usual in zip(
                ("treatment", "control"), (treatment, control), described.comparisons[0], strict=True
            )
        )
        if one == other and len(described.arms) == 2 and (treatment is None or control is None):
            return (1 - other, other) if treatment is None else (one, 1 - one)
        pair = np.array([one, other])
        if not any(
            np.diff(described.multipliers(pair, multiplies)).any() for _, multiplies in self._causal.baselines
        ):
            raise ValueError(
                f"The model cannot tell {described.spell(one)} from {described.spell(other)}. Compare two that differ."
            )
        return one, other

    def _average(
        self,
        rows: Rows,
        weights: Floats,
        pair: tuple[float, float],
        level: float,
        scale: str = "difference",
        is_sample: bool = False,
    ) -> AverageEffect:
        posterior, described, chosen = self._posterior, self._causal.treatment, weights > 0
        if posterior.family.is_linear and scale == "difference" and not is_sample:
            draws = average_over_rows(posterior, rows[chosen], weights[chosen]).reshape(
                posterior.n_chains, -1
            )
            draws *= pair[0] - pair[1]
        else:
            treated, control = average_outcomes(posterior, rows[chosen], weights[chosen], pair, is_sample)
            draws = compare(treated, control, scale)
        words = [f"as {'a ratio' if scale == 'ratio' else 'an odds ratio'}"] * (scale != "difference")
        words += ["for {} against {}".format(*map(described.spell, pair))] * (
            described.arms != [0, 1] or pair != (1, 0)
        )
        if any(isinstance(label, str) for label in posterior.family.target_labels):
            words.insert(0, f"on {self._causal.outcome.quantity}")
        return AverageEffect(draws, level, " ".join(words))

    def _doses(self, n_doses: int) -> Any:
        described = self._causal.treatment
        return described.arms or np.linspace(described.knots[0], described.knots[-1], n_doses)

    def _dose_response(
        self, rows: Rows, weights: Floats, doses: Any, level: float, population: bool
    ) -> DoseResponse:
        described, propensities = self._causal.treatment, self._propensities_of(rows)
        values = encode_treatment(np.atleast_1d(doses), described.arms, "doses")
        draws = np.moveaxis(
            average_outcomes(self._posterior, rows, weights, values.tolist(), population), 0, 2
        )
        if self._reach is None:
            reached = self._overlap(propensities, weights).reached[values.astype(int)]
        else:
            reached = np.array([self._reach.share(dose, propensities[:, 0], weights) for dose in values])
        labels = [described.arms[int(arm)] for arm in values] if described.arms else values.tolist()
        return DoseResponse(labels, draws, reached, require_level(level))

    def _subgroups(
        self, rows: Rows, weights: Floats, pair: tuple[float, float], most: int, level: float
    ) -> Subgroups:
        expected = self._causal.expected

        def effect_draws(posterior: Posterior, some: Rows) -> Floats:
            return posterior.all_draws(some, lambda at, _: expected(at, pair[0]) - expected(at, pair[1]))[0]

        return find_subgroups(self._posterior, rows, weights, effect_draws, most, level)

    def _describe(self, training: Training) -> None:
        rows, weights, described = training.data.rows, training.data.counts, self._causal.treatment
        values, propensities, notes = rows.given["treatment"], self._propensities_of(rows), []
        self._arm_sizes = [float(weights[values == arm].sum()) for arm in range(len(described.arms))]
        self._reach = (
            None if described.arms else Reach.of(values, propensities[:, 0], weights, described.knots)
        )
        groups = {"all rows": weights} | (
            {"the treated": weights * values} if len(described.arms) == 2 else {}
        )
        effects = []
        for pair in described.comparisons:
            found = [(name, self._average(rows, each, pair, 0.95)) for name, each in groups.items()]
            effects += found
            if not self._causal.outcome.is_linear:
                found.append(("all rows", self._average(rows, weights, pair, 0.95, "ratio")))
            notes += [f"Average effect on {name}: {effect}" for name, effect in found]
        tables = {"effects": effect_table(effects)}
        self.subgroups_ = None
        if len(described.comparisons) == 1:
            self.subgroups_ = self._subgroups(rows, weights, described.comparisons[0], MOST_SUBGROUPS, 0.95)
            notes.append(str(self.subgroups_))
        if described.arms:
            notes.append((overlap := self._overlap(propensities, weights)).headline)
            tables |= overlap_tables(overlap, values)
        else:
            notes.append(
                str(curve := self._dose_response(rows, weights, self._doses(_N_NOTED_DOSES), 0.95, False))
            )
            tables["doses"] = curve.table.to_dict(as_series=False)
        self.overview_ = replace(self.overview_, notes=[*self.overview_.notes, *notes], tables=tables)

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        metadata, arrays = super()._pack()
        if self.control is not None:
            metadata["parameters"]["control"] = self.arms_[0]
        metadata |= {"arm_sizes": self._arm_sizes, "reach": self._reach, "constant": self._constant}
        metadata["subgroups"] = self.subgroups_ and self.subgroups_.to_json()
        for name, model in (("propensity", self.propensity_model_), ("stand_in", self._stand_in)):
            if model is not None:
                metadata[name], inner = model._pack()
                arrays |= {f"{name}/{key}": array for key, array in inner.items()}
        return metadata, arrays

    @classmethod
    def _unpack(cls, metadata: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._unpack(metadata, arrays)

        def helper(name: str) -> SumOfTerms | None:
            if (saved := metadata.get(name)) is None:
                return None
            kind = BARTClassifier if saved["estimator"] == "BARTClassifier" else BARTRegressor
            found: SumOfTerms = kind._unpack(saved, arrays_under(arrays, f"{name}/"))
            n_propensities = max(len(found._posterior.family.labels) - 1, 1)
            if n_propensities != model._causal.n_propensities or len(found.columns_) != len(model.columns_):
                raise ValueError("its propensity model does not match it")
            return found

        model.propensity_model_, model._stand_in = helper("propensity"), helper("stand_in")
        model._arm_sizes = np.reshape(metadata["arm_sizes"], len(model.arms_)).astype(float).tolist()
        constant = metadata.get("constant")
        model._constant = (
            constant and np.reshape(constant, model._causal.n_propensities).astype(float).tolist()
        )
        model._reach = None if model.arms_ else Reach(*map(list, metadata["reach"]))
        model.subgroups_ = Subgroups.from_json(saved) if (saved := metadata.get("subgroups")) else None
        return model


def _family_name(settings: Settings, y: NDArray[Any]) -> str:
    if settings.is_format_1:
        return "normal"
    if settings.family != "auto":
        return settings.family
    is_binary = y.dtype.kind != "f" or set(np.unique(y)) == {0, 1}
    return "count" if settings.exposure is not None else "binary" if is_binary else "normal"


def _treatments(treatment: Any, arms: list[Any], n_rows: int) -> Floats:
    values = encode_treatment([treatment] * n_rows if np.isscalar(treatment) else treatment, arms)
    return side_by_side(X=np.empty(n_rows), treatment=values)[:, 1].copy()


def _weights(n_rows: int, where: Any, sample_weight: Any) -> Floats:
    weights = or_ones(check_weights(sample_weight, n_rows), n_rows)
    if where is not None:
        weights = side_by_side(X=weights, where=flags(where, "where")).prod(axis=1)
    if not weights.any():
        raise ValueError("No row is chosen, so there is nothing to average.")
    return weights


def _checked_columns(X: Tabular, y: NDArray[Any], treatment: Floats, settings: Settings) -> Columns:
    with warnings.catch_warnings(action="ignore", category=IdentifierWarning):  # The fit itself will say.
        columns = Columns.learn(X, settings.categorical, [key for key, _ in settings.groups or []])
    encoded = columns.encode(X)
    refuse_copies(columns, encoded, treatment)
    if settings.groups is None and not settings.is_format_1:
        refuse_unnamed_groups(
            dict(zip(columns.names, encoded.T, strict=True)) | columns.identifier_codes(X), y, treatment
        )
    return columns
