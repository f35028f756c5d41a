"""The public regressors and classifiers: a sum of trees, or a single one."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import Floats, Tabular
from mixwell.families import FAMILIES, Family
from mixwell.families.count import Count, check_counts
from mixwell.families.dirichlet import Dirichlet
from mixwell.families.multinomial import Multinomial
from mixwell.families.normal import Normal
from mixwell.families.probit import Probit
from mixwell.families.student import Student
from mixwell.families.targets import check_labels, numbers, require_rows
from mixwell.families.varying import VaryingNormal
from mixwell.fitting.most_probable import most_probable_tree
from mixwell.fitting.training import Training
from mixwell.interpretation.rules import TreeRules, rules_of
from mixwell.models.base import SumOfTerms, TreeModel
from mixwell.models.packing import Arrays
from mixwell.models.parameters import with_shared_parameters
from mixwell.settings import Settings

_CART_DEPTH_PENALTY = 1.0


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
                "A log scale needs a positive target (with zeros, use the linear scale or family='count')",
            )
        return y


class _Classifier(ClassifierMixin, TreeModel):
    def predict_proba(self, X: Tabular) -> Floats:
        """The posterior mean probability of each of `classes_`, at the rows of `X`.

        Returns
        -------
        ndarray of shape (row, class)
        """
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
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes' labels, sorted."""
        family: Any = self._posterior.family
        return family.classes

    def _check_target(self, y: Any) -> NDArray[Any]:
        return check_labels(y)

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        for_two, for_more = self._families
        return for_more if len(np.unique(y)) > 2 else for_two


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
    """Bayesian additive regression trees, for a number or a count.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        Hard trees. "auto" gives more to a stronger signal and a larger table, from 100 to 1,300.
    family : "normal" or "count", default="normal"
        A count is negative binomial, which includes the Poisson as a limit.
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

    family: Literal["normal", "count"] = "normal"
    exposure: str | int | None = None
    noise: Literal["constant", "varying", "student"] = "constant"
    n_noise_trees: int = 40
    noise_leaf_sd: float | None = None

    _families = (Normal, VaryingNormal, Student, Count)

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

    def _check_target(self, y: Any) -> Floats:
        if self.family in ("auto", "binary"):
            raise ValueError(
                f"family={self.family!r} is for CausalBART. For two classes, use BARTClassifier."
            )
        if self.family != "count":
            if self.exposure is not None:
                raise ValueError("An exposure is for counts. Give family='count' too.")
            return super()._check_target(y)
        if self.noise != "constant" or self.target_scale != "linear":
            raise ValueError("Counts have their own noise and scale. Leave out noise and target_scale.")
        return check_counts(y)

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        return FAMILIES[settings.family if settings.noise == "constant" else settings.noise]


@with_shared_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class BARTClassifier(_Classifier, SumOfTerms):
    """Bayesian additive regression trees for classes: a probit link for two, and a multinomial logit for more.

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        Hard trees. "auto" gives more to a stronger signal and a larger table, from 100 to 1,300.
        With three or more classes it is 200, for each class.
    """

    _families = (Probit, Multinomial)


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
