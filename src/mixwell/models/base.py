"""What all the tree estimators share."""

import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mixwell.diagnostics import to_arviz
from mixwell.models import sampling
from mixwell.models.columns import Categorical, Columns, RowFindings
from mixwell.models.posterior import Posterior
from mixwell.models.responses import Floats, Response
from mixwell.models.sampling import Fit
from mixwell.models.settings import check_settings
from mixwell.models.training import Training, prepare
from mixwell.running import RandomState, spawn_generators


@dataclass(kw_only=True, repr=False, eq=False)
class TreeModel(BaseEstimator):
    """The parameters are described in docs/trees.md, and the prior in docs/prior.md."""

    n_chains: int | Literal["auto"] = "auto"
    n_warmup: int | Literal["auto"] = "auto"
    n_draws: int | Literal["auto"] = "auto"
    thin: int = 1
    n_jobs: int | None = -1
    random_state: RandomState = None
    progress: bool = True
    categorical: Categorical = None
    max_bins: int = 255
    split_probability: float = 0.95
    depth_penalty: float = 1.2
    max_depth: int = 32
    leaf_sd: float | None = None
    leaf_df: float = math.inf
    offset: float | None = None
    moves: str | Mapping[str, float] = "auto"
    moves_per_tree: int | None = None

    _response_type: ClassVar[type[Response]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sample the posterior. `sample_weight` says how many times each row counts."""
        training = self._prepare(X, y, sample_weight)
        self._finish(training, sampling.sample(self, training))
        return self

    def extend(self, X: Any, y: Any, sample_weight: Any = None, *, n_draws: int | None = None) -> Self:
        """Add `n_draws` to each chain, by default as many as it has. The model keeps no rows: give them again."""
        n_draws = self._posterior.n_draws if n_draws is None else n_draws
        check_settings(n_draws=n_draws)
        check_is_fitted(self)
        training = self._prepare(X, y, sample_weight)
        self._finish(training, sampling.extend(self, training, self._fit, int(n_draws)))
        return self

    def mean_draws(self, X: Any) -> Floats:
        """Draws of the mean function, shape (chain, draw, row). A classifier's is the second class's probability."""
        return self._posterior.mean_draws(self.columns_.encode(X))

    def mean_interval(self, X: Any, level: float = 0.9) -> Floats:
        """The mean function's equal-tailed credible interval, shape (row, 2)."""
        return self.predict_summary(X, level, of="mean")[:, 1:]

    def predict_draws(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Draws of a new observation, shape (chain, draw, row). By default the model's seed fixes the noise."""
        posterior = self._posterior
        if (
            random_state is None
        ):  # taken from the last draw, so it follows the model's seed and survives saving
            random_state = zlib.crc32(posterior.draws.forest(-1).values.tobytes())
        return posterior.observation_draws(self.columns_.encode(X), spawn_generators(random_state, 1)[0])

    def predict_summary(self, X: Any, level: float = 0.9, of: str | None = None) -> Floats:
        """The posterior mean with an interval, in one pass, shape (row, 3).

        The interval is `of` a new "observation", which is a regressor's default, or of the "mean".
        """
        posterior = self._posterior
        choices = ("observation", "mean") if posterior.response.has_noise else ("mean",)
        if of is not None and of not in choices:
            raise ValueError(f"of must be {' or '.join(map(repr, choices))}, not {of!r}.")
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        return posterior.summary(self.columns_.encode(X), level, (of or choices[0]) != "mean", self.n_jobs)

    def check_rows(self, X: Any) -> RowFindings:
        """Find unseen levels, gaps where training had none, and values outside the training range."""
        check_is_fitted(self)
        return self.columns_.check(X)

    def to_arviz(self, X: Any = None) -> Any:
        """The draws of the scales, and of the mean function at `X` if given, as an ArviZ data tree."""
        sigma, leaf_sd = self._posterior.scales
        variables = {"sigma": sigma} if self._posterior.response.has_noise else {}
        variables["leaf_sd"] = leaf_sd
        if X is not None:
            variables["mean"] = self.mean_draws(X)
        return to_arviz(variables, {"mean": ["row"]})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `mixwell.load` reads it."""
        from mixwell.models.saving import save

        check_is_fitted(self)
        save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def _posterior(self) -> Posterior:
        check_is_fitted(self)
        return self._fit.posterior

    def _mean(self, X: Any) -> Floats:
        return self._posterior.mean(self.columns_.encode(X), self.n_jobs)

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Training:
        check_settings(**self.get_params())
        return prepare(self, X, y, sample_weight)

    def _finish(self, training: Training, fit: Fit) -> None:
        self._adopt(training.columns, fit)

    def _adopt(self, columns: Columns, fit: Fit) -> None:
        self._fit = fit
        self.columns_ = columns
        self.diagnostics_ = fit.diagnostics
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if columns.has_names:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
