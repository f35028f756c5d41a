"""The public regressors and classifiers: a sum of trees, or a single one."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import Floats, Tabular
from mixwell.families import FAMILIES, Family, Latent
from mixwell.families.count import Count, check_counts
from mixwell.families.dirichlet import Dirichlet
from mixwell.families.gamma import Gamma, check_amounts
from mixwell.families.hurdle import Hurdle
from mixwell.families.multinomial import Multinomial
from mixwell.families.noise import StratifiedNoise
from mixwell.families.normal import Normal
from mixwell.families.ordinal import Ordinal
from mixwell.families.probit import Probit
from mixwell.families.student import Student
from mixwell.families.targets import check_labels, declared_order, numbers, require_rows
from mixwell.families.varying import VaryingNormal
from mixwell.fitting.most_probable import most_probable_tree
from mixwell.fitting.training import Training
from mixwell.interpretation.rules import TreeRules, rules_of
from mixwell.io.words import listing
from mixwell.models.base import SumOfTerms, TreeModel
from mixwell.models.packing import Arrays
from mixwell.models.parameters import with_shared_parameters
from mixwell.settings import Settings

_CART_DEPTH_PENALTY = 1.0


class ClassOrderWarning(UserWarning):
    """`predict_proba` keeps the classes' own order, and scikit-learn's metrics expect them sorted."""


@dataclass(kw_only=True, repr=False, eq=False)
class _Regressor(RegressorMixin, TreeModel):
    target_scale: Literal["linear", "log"] = "linear"
    noise_scale: float | None = None
    noise_df: float = 3.0

    _families: ClassVar[tuple[type[Family], ...]] = (Normal,)
    _intervals = ("observation", "mean")

    def predict(self, X: Tabular) -> Floats:
        """The posterior mean at the rows of `X`.

        Returns
        -------
        ndarray of shape (row,)
        """
        return self._mean(X)

    def predict_interval(self, X: Tabular, level: float = 0.9) -> Floats:
        """An equal-tailed interval, of probability `level`, for a new observation at each row of `X`.

        Returns
        -------
        ndarray of shape (row, 2)
        """
        return self.predict_summary(X, level, of="observation")[:, 1:]

    def predict_quantiles(self, X: Tabular, probabilities: ArrayLike = (0.05, 0.5, 0.95)) -> Floats:
        """Quantiles of a new observation at each row of `X`.

        Parameters
        ----------
        X : table
        probabilities : float or array-like of shape (quantile,), default=(0.05, 0.5, 0.95)
            Each between 0 and 1. The draws resolve none beyond about one over their number.

        Returns
        -------
        ndarray of shape (row, quantile)
        """
        shares = np.atleast_1d(np.asarray(probabilities, float))
        if not (shares.ndim == 1 and len(shares) and np.all((shares > 0) & (shares < 1))):
            raise ValueError(f"A quantile's probability lies between 0 and 1, such as 0.95. Got {shares}.")
        posterior = self._posterior
        family, noise = posterior.family, StratifiedNoise(len(posterior.draws))

        def quantiles(latent: Latent, _: slice) -> Floats:
            return family.limits(np.quantile(family.observe(latent, noise), shares, axis=0).T)

        return posterior.reduce(self._rows(X), quantiles, self.n_jobs)

    @property
    def sigma_draws_(self) -> Floats:
        """Draws of the noise sd, shape (chain, draw). With a log target, it is on the log scale."""
        if "sigma" not in self.parameters_:
            raise AttributeError("This family has no sigma. See parameters_.")
        return self.parameters_["sigma"]

    def _check_target(self, y: Any) -> Floats:
        y = numbers(y, "y")
        if self.target_scale == "log":
            require_rows(
                y > 0,
                y,
                "A log scale needs a positive target (with zeros, use family='hurdle' instead)",
            )
        return y


class _Classifier(ClassifierMixin, TreeModel):
    def predict_proba(self, X: Tabular) -> Floats:
        """The posterior mean probability of each of `classes_`, at the rows of `X`.

        Returns
        -------
        ndarray of shape (row, class)
        """
        probabilities = self._probabilities(X)
        self._warn_of_order()
        return probabilities

    def _warn_of_order(self) -> None:
        """scikit-learn's scorers hand these columns to a metric that sorts the labels, and never read `classes_`."""
        classes = self.classes_.tolist()
        if classes != sorted(classes) and not np.ndim(getattr(self, "ordinal", False)):
            warnings.warn(
                f"These columns are in the classes' own order: {listing(classes, spell=repr)}. scikit-learn's "
                "log_loss and roc_auc_score, and scorers such as 'neg_log_loss', take them to be sorted, and give "
                "a wrong score. For those, fit on the classes' integer codes with ordinal=True. Otherwise give "
                "`ordinal` the list of classes, which silences this.",
                ClassOrderWarning,
                stacklevel=3,
            )

    def _probabilities(self, X: Tabular) -> Floats:
        probabilities = self._mean(X)
        return (
            probabilities if probabilities.ndim == 2 else np.column_stack([1 - probabilities, probabilities])
        )

    def predict(self, X: Tabular) -> NDArray[Any]:
        """The most probable class at the rows of `X`.

        Returns
        -------
        ndarray of shape (row,)
        """
        likeliest = self._probabilities(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes' labels: sorted, or for an ordinal model from lowest to highest."""
        family: Any = self._posterior.family
        return family.classes

    def _check_target(self, y: Any) -> NDArray[Any]:
        return check_labels(y)

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        for_two, for_more, *_ = self._families
        return for_two if len(np.unique(y)) <= 2 else Ordinal if settings.ordinal else for_more


class OneTree(TreeModel):
    n_trees = 1

    def most_probable_tree(self) -> TreeRules:
        """Of the trees drawn, the one of highest posterior probability.

        Returns
        -------
        TreeRules
            One rule for each leaf. Print it to read them.
        """
        check_is_fitted(self)
        return self._rules

    def _describe(self, training: Training) -> None:
        self._rules = rules_of(most_probable_tree(training.specification, self._posterior), self._posterior)

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        metadata, arrays = super()._pack()
        return metadata | {"rules": self._rules.to_json()}, arrays

    @classmethod
    def _unpack(cls, metadata: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._unpack(metadata, arrays)
        model._rules = TreeRules.from_json(metadata["rules"])
        return model


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BARTRegressor(_Regressor, SumOfTerms):
    """Bayesian additive regression trees, for a number, a count or an amount.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        Hard trees. "auto" gives more to a stronger signal and a larger table, from 100 to 1,300.
    family : "normal", "count", "gamma", "hurdle", "hurdle_gamma" or "hurdle_count", default="normal"
        A count is negative binomial, which includes the Poisson as a limit. "gamma" is for positive amounts, with a
        tail of any weight. "hurdle" is for amounts or counts with many zeros. It takes whole numbers for counts if
        nine in ten of the positive ones are at most 100. The last two names say which they are.
    exposure : column or None, default=None
        For counts, a column of X, by name or position, to which the mean is proportional.
    target_scale : "linear" or "log", default="linear"
        "log" fits the target's log, and answers in its own units.
    noise : "constant", "varying" or "student", default="constant"
        Normal noise of one size; of a size that follows the columns; or with heavy tails.
    noise_scale, noise_df : float or None and float, default=None and 3
        The noise variance has the prior ``noise_df * noise_scale ** 2 / chi2(noise_df)``. By default the noise is
        below a straight line's with probability 0.9.
    n_noise_trees, noise_leaf_sd : int and float or None, default=40 and None
        For varying noise, the trees in the log of its precision, and their leaves' prior sd.
    """

    family: Literal["normal", "count", "gamma", "hurdle", "hurdle_gamma", "hurdle_count"] = "normal"
    exposure: str | int | None = None
    noise: Literal["constant", "varying", "student"] = "constant"
    n_noise_trees: int = 40
    noise_leaf_sd: float | None = None

    _families = (Normal, VaryingNormal, Student, Count, Gamma, Hurdle)

    def noise_sd(self, X: Tabular) -> Floats:
        """The posterior mean of the noise's sd at the rows of `X`; for Student's t, of its scale.

        Returns
        -------
        ndarray of shape (row,)
        """
        family = self._posterior.family
        return self._posterior.reduce(
            self._rows(X), lambda at, _: family.noise_sd(at).mean(axis=0) * np.ones(len(at.rows)), self.n_jobs
        )

    def zero_probability(self, X: Tabular) -> Floats:
        """For a hurdle, the posterior mean probability that the target is 0 at the rows of `X`.

        Returns
        -------
        ndarray of shape (row,)
        """
        family = self._posterior.family
        return self._posterior.reduce(
            self._rows(X), lambda at, _: family.zero_probability(at).mean(axis=0), self.n_jobs
        )

    def _check_target(self, y: Any) -> Floats:
        if self.family in ("auto", "binary"):
            raise ValueError(
                f"family={self.family!r} is for CausalBART. For two classes, use BARTClassifier."
            )
        if self.exposure is not None and self.family != "count":
            raise ValueError("An exposure is for counts. Give family='count' too, or its log as the offset.")
        if self.family == "normal":
            return super()._check_target(y)
        if self.noise != "constant" or self.target_scale != "linear":
            raise ValueError(
                f"family={self.family!r} has its own noise and scale. Leave out noise and target_scale."
            )
        y = check_counts(y) if self.family in ("count", "hurdle_count") else check_amounts(y)
        if self.family == "gamma":
            require_rows(y > 0, y, "A gamma target is positive (with zeros, use family='hurdle')")
        return y

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        return FAMILIES[settings.family.partition("_")[0] if settings.noise == "constant" else settings.noise]


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BARTClassifier(_Classifier, SumOfTerms):
    """Bayesian additive regression trees for classes: a probit for two or for ordered ones, else a multinomial logit.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        Hard trees. "auto" gives more to a stronger signal and a larger table, from 100 to 1,300.
        With three or more unordered classes it is 200 for each, and nearly separable ones then go without additive
        effects, which would not mix.
    ordinal : "auto", bool or list, default="auto"
        Whether the classes have an order, so that one latent function serves for all, with cutpoints that the
        columns may stretch. "auto" says so for an ordered categorical of three or more classes. True also takes
        numbers in their order. A list gives the classes from lowest to highest.
    """

    ordinal: bool | Literal["auto"] | Sequence[Any] = "auto"

    _families = (Probit, Multinomial, Ordinal)

    def _prepare(self, X: Tabular, y: Any, sample_weight: Any, settings: Settings, *rest: Any) -> Training:
        order = False if y is None or settings.is_format_1 else _class_order(settings.ordinal, y)
        return super()._prepare(X, y, sample_weight, replace(settings, ordinal=order), *rest)


def _class_order(ordinal: Any, y: Any) -> list[Any] | Literal[False]:
    if np.ndim(ordinal):
        return list(ordinal)
    declared = declared_order(y)
    if not ordinal or (ordinal == "auto" and declared is None):
        return False
    present = np.unique(check_labels(y)).tolist()
    if declared is not None:
        # Two classes have the same model in either order, and scikit-learn's scorers expect them sorted.
        return [level for level in declared if level in present] if len(present) > 2 else False
    if isinstance(present[0], str):
        raise ValueError(
            f"Text has no order of its own. Give `ordinal` a list of {listing(present, spell=repr)}, "
            "from lowest to highest."
        )
    return present


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTRegressor(OneTree, _Regressor):
    """One Bayesian regression tree, free to grow deep. `most_probable_tree` gives its rules.

    Parameters
    ----------
    target_scale : "linear" or "log", default="linear"
        "log" fits the target's log, and answers in its own units.
    noise_scale, noise_df : float or None and float, default=None and 3
        The noise variance has the prior ``noise_df * noise_scale ** 2 / chi2(noise_df)``.
    """

    depth_penalty: float | Literal["auto"] = _CART_DEPTH_PENALTY


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTClassifier(OneTree, _Classifier):
    """One Bayesian tree for any number of classes. `most_probable_tree` gives its rules.

    Parameters
    ----------
    """

    depth_penalty: float | Literal["auto"] = _CART_DEPTH_PENALTY

    _families = (Probit, Dirichlet)
