"""The public estimators: an outcome, combined with a sum of trees or with a single one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from mixwell.models.base import TreeModel
from mixwell.models.responses import Binary, Floats, Numeric
from mixwell.models.rules import TreeRules, most_probable_rules
from mixwell.models.sampling import Fit
from mixwell.models.training import Training


@dataclass(kw_only=True, repr=False, eq=False)
class _Regressor(RegressorMixin, TreeModel):
    target_scale: Literal["linear", "log"] = "linear"
    noise_scale: float | None = None
    noise_df: float = 3.0

    _response_type = Numeric

    def predict(self, X: Any) -> Floats:
        """The posterior mean."""
        return self._mean(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """An equal-tailed interval for a new observation, shape (row, 2)."""
        return self.predict_summary(X, level, of="observation")[:, 1:]

    @property
    def sigma_draws_(self) -> Floats:
        """Draws of the noise sd, shape (chain, draw). With a log target, it is on the log scale."""
        return self._posterior.scales[0]

    def _check_target(self, y: Any) -> Floats:
        return Numeric.check(y, self.target_scale == "log")

    def _learn_response(self, y: Floats, weights: Floats | None) -> Numeric:
        return Numeric.learn(y, weights, self.offset, self.target_scale == "log")


class _Classifier(ClassifierMixin, TreeModel):
    _response_type = Binary

    def predict_proba(self, X: Any) -> Floats:
        """The posterior mean probability of each of `classes_`, shape (row, 2)."""
        second = self._mean(X)
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> NDArray[Any]:
        """The more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    @property
    def classes_(self) -> NDArray[Any]:
        response = self._posterior.response
        assert isinstance(response, Binary)
        return response.classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_target(self, y: Any) -> NDArray[Any]:
        return Binary.check(y)

    def _learn_response(self, y: NDArray[Any], weights: Floats | None) -> Binary:
        return Binary.learn(y, weights, self.offset)


_CART_DEPTH_PENALTY = 1.0


class OneTree(TreeModel):
    n_trees = 1

    def most_probable_tree(self) -> TreeRules:
        """Of the trees drawn, the one of highest posterior probability. Print it to read its rules."""
        check_is_fitted(self)
        return self._rules

    def _finish(self, training: Training, fit: Fit) -> None:
        self._rules = most_probable_rules(training, fit.posterior)
        super()._finish(training, fit)


@dataclass(kw_only=True, repr=False, eq=False)
class BARTRegressor(_Regressor):
    """Bayesian additive regression trees."""

    n_trees: int = 200


@dataclass(kw_only=True, repr=False, eq=False)
class BARTClassifier(_Classifier):
    """Bayesian additive regression trees for two classes, with a probit link."""

    n_trees: int = 200


@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTRegressor(OneTree, _Regressor):
    """One Bayesian regression tree, free to grow deep."""

    depth_penalty: float = _CART_DEPTH_PENALTY


@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTClassifier(OneTree, _Classifier):
    """One Bayesian tree for two classes, with a probit link."""

    depth_penalty: float = _CART_DEPTH_PENALTY
