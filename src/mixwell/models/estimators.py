"""The public regressors and classifiers: a sum of trees, or a single one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.forest.problem import Problem
from mixwell.models.base import TreeModel
from mixwell.models.responses import Binary, Classes, Count, Numeric, Response
from mixwell.models.responses.base import Data
from mixwell.models.responses.classes import check_labels, pose_classes
from mixwell.models.responses.count import exposures_in
from mixwell.models.rules import TreeRules, most_probable_rules
from mixwell.models.sampling import Fit
from mixwell.models.training import Training

_CART_DEPTH_PENALTY = 1.0


@dataclass(kw_only=True, repr=False, eq=False)
class _Regressor(RegressorMixin, TreeModel):
    target_scale: Literal["linear", "log"] = "linear"
    noise_scale: float | None = None
    noise_df: float = 3.0

    _intervals = ("observation", "mean")

    def predict(self, X: Any) -> Floats:
        """The posterior mean."""
        return self._mean(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """An equal-tailed interval for a new observation, shape (row, 2)."""
        return self.predict_summary(X, level, of="observation")[:, 1:]

    @property
    def sigma_draws_(self) -> Floats:
        """Draws of the noise sd, shape (chain, draw). With a log target, it is on the log scale."""
        if "sigma" not in self.parameters_:
            raise AttributeError("A count has no sigma. See parameters_.")
        return self.parameters_["sigma"]

    def _check_target(self, y: Any) -> Floats:
        return Numeric.check(y, self.target_scale == "log")

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        return Numeric.pose(self, data)


class _Classifier(ClassifierMixin, TreeModel):
    def predict_proba(self, X: Any) -> Floats:
        """The posterior mean probability of each of `classes_`, shape (row, class)."""
        chances = self._mean(X)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def classes_(self) -> NDArray[Any]:
        response = self._posterior.response
        assert isinstance(response, Binary | Classes)
        return response.classes

    def _check_target(self, y: Any) -> NDArray[Any]:
        return check_labels(y)

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        return pose_classes(self, data, isinstance(self, OneTree))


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
    """Bayesian additive regression trees, for a number or a count."""

    n_trees: int = 200
    family: Literal["normal", "count"] = "normal"
    exposure: str | int | None = None
    noise: Literal["constant", "varying", "student"] = "constant"
    n_noise_trees: int = 40
    noise_leaf_sd: float | None = None

    def noise_sd(self, X: Any) -> Floats:
        """The posterior mean of the noise's sd at each row; for Student's t, of its scale."""
        response = self._posterior.response
        if not isinstance(response, Numeric):
            raise ValueError("A count's noise follows from its mean. See predict_interval.")
        return self._posterior.reduce(
            self._rows(X), lambda at, _: response.noise_sd(at).mean(axis=0) * np.ones(len(at.X)), self.n_jobs
        )

    def _check_target(self, y: Any) -> Floats:
        if self.family != "count":
            if self.exposure is not None:
                raise ValueError("An exposure is for counts. Give family='count' too.")
            return super()._check_target(y)
        if self.noise != "constant" or self.target_scale != "linear":
            raise ValueError("Counts have their own noise and scale. Leave out noise and target_scale.")
        return Count.check(y)

    def _training_rows(
        self, columns: Columns, X: Any, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Floats, list[int]]:
        if self.exposure is not None and columns[self.exposure].kind not in ("number", "duration"):
            raise ValueError(f"The exposure {self.exposure!r} must be a column of numbers.")
        return columns.encode(X), [] if self.exposure is None else [columns.position(self.exposure)]

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        if self.family == "count":
            return Count.pose(self, data, None if self.exposure is None else columns.position(self.exposure))
        return super()._pose(columns, data)

    def _rows(self, X: Any) -> Floats:
        rows, response = super()._rows(X), self._posterior.response
        if isinstance(response, Count):
            exposures_in(rows, response.exposure)
        return rows

    def _observation_summary(self, rows: Floats, level: float) -> Floats:
        summary = super()._observation_summary(rows, level)
        if isinstance(self._posterior.response, Count):
            summary[:, 1:] = summary[:, 1:].round()
        return summary


@dataclass(kw_only=True, repr=False, eq=False)
class BARTClassifier(_Classifier):
    """Bayesian additive regression trees for classes: a probit link for two, and `n_trees` for each of more."""

    n_trees: int = 200


@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTRegressor(OneTree, _Regressor):
    """One Bayesian regression tree, free to grow deep."""

    depth_penalty: float = _CART_DEPTH_PENALTY

    noise = "constant"


@dataclass(kw_only=True, repr=False, eq=False)
class BayesianCARTClassifier(OneTree, _Classifier):
    """One Bayesian tree for any number of classes."""

    depth_penalty: float = _CART_DEPTH_PENALTY
