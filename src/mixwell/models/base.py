"""What all the tree estimators share."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath, Floats
from mixwell.checks import require_choice
from mixwell.columns import Categorical, Columns, RowFindings
from mixwell.diagnostics import to_arviz
from mixwell.forest.problem import Problem
from mixwell.models import sampling
from mixwell.models.interpretation import Interpretable
from mixwell.models.overview import Overview, notebook_summary, overview_of
from mixwell.models.posterior import Posterior
from mixwell.models.responses.base import Data, Latent, Response
from mixwell.models.responses.chances import EvenChance, RandomChance
from mixwell.models.sampling import Fit
from mixwell.models.scoring import LeaveOneOut, Scores, leave_one_out, scores_of
from mixwell.models.settings import check_settings
from mixwell.models.training import Training, check_target, check_weights, prepare
from mixwell.running import RandomState, spawn_generators


@dataclass(kw_only=True, repr=False, eq=False)
class TreeModel(Interpretable, BaseEstimator):
    """The parameters are described in docs/trees.md, and the prior in docs/prior.md.

    Where a method takes `**given`, that is what the model's `fit` needs for each row beside X and y.
    """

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
    sparse: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, checkpoint: FilePath | None = None) -> Self:
        """Sample the posterior. `sample_weight` says how many times each row counts.

        Progress is saved in the file `checkpoint`, from which the same call goes on if it is made again.
        """
        return self._sample(self._prepare(X, y, sample_weight), checkpoint)

    def extend(
        self, X: Any, y: Any, sample_weight: Any = None, *, n_draws: int | None = None, **given: Any
    ) -> Self:
        """Add `n_draws` to each chain, by default as many as it has. The model keeps no rows: give them again."""
        n_draws = self._posterior.n_draws if n_draws is None else n_draws
        check_settings(n_draws=n_draws)
        training = self._prepare(X, y, sample_weight, **given)
        self._finish(training, sampling.extend(self, training, self._fit, int(n_draws)))
        return self

    def mean_draws(self, X: Any) -> Floats:
        """Draws of the mean function, shape (chain, draw, row).

        For two classes it is the second's probability. For more, a last axis lists them all.
        """
        return self._posterior.mean_draws(self._rows(X))

    def mean_interval(self, X: Any, level: float = 0.9) -> Floats:
        """The mean function's equal-tailed credible interval, shape (row, 2), or (row, class, 2)."""
        return self.predict_summary(X, level, of="mean")[..., 1:]

    def predict_draws(self, X: Any, random_state: RandomState = None, **given: Any) -> NDArray[Any]:
        """Draws of a new observation, shape (chain, draw, row). By default the model's seed fixes the noise."""
        posterior = self._posterior
        # The last draw follows the model's seed, and survives saving.
        last = zlib.crc32(posterior.draws.forest(-1).values.tobytes())
        (rng,) = spawn_generators(last if random_state is None else random_state, 1)

        def observe(latent: Latent, _: slice) -> NDArray[Any]:
            return posterior.response.observe(latent, RandomChance(rng, latent.forests[0].shape))

        return posterior.all_draws(self._observed_rows(X, **given), observe)

    def predict_summary(self, X: Any, level: float = 0.9, of: str | None = None) -> Floats:
        """The posterior mean with an interval, in one pass, shape (row, 3), or (row, class, 3).

        The interval is `of` a new "observation", which is a regressor's default, or of the "mean".
        """
        posterior = self._posterior
        if of is not None:
            require_choice("of", of, self._intervals)
        if (of or self._intervals[0]) == "mean":
            return posterior.summary(self._rows(X), level, posterior.response.mean, None, self.n_jobs)
        return self._observation_summary(self._rows(X), level)

    def log_likelihood(self, X: Any, y: Any, **given: Any) -> Floats:
        """Of each row, new or old, under each draw: shape (chain, draw, row)."""
        rows, y = self._scored_rows(X, y, **given)
        return self._posterior.all_draws(
            rows, lambda latent, part: self._posterior.response.log_density(latent, y[part])
        )

    def loo(self, X: Any, y: Any, **given: Any) -> LeaveOneOut:
        """The log score of each training row had it been left out, by ArviZ's Pareto-smoothed importance sampling."""
        return leave_one_out(self._posterior, *self._scored_rows(X, y, **given))

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, **given: Any) -> Scores:
        """Accuracy and calibration on these rows."""
        rows, y = self._scored_rows(X, y, **given)
        return scores_of(self._posterior, rows, y, check_weights(sample_weight, len(y)), self.n_jobs)

    def check_rows(self, X: Any) -> RowFindings:
        """Find unseen levels, gaps where training had none, and values outside the training range."""
        check_is_fitted(self)
        return self.columns_.check(X)

    def to_arviz(self, X: Any = None, y: Any = None, **given: Any) -> Any:
        """An ArviZ data tree of the parameters; with `X`, the mean function; with `y` too, the log likelihood."""
        variables = self._posterior.parameters | ({} if X is None else {"mean": self.mean_draws(X)})
        groups = {} if y is None else {"log_likelihood": {"y": self.log_likelihood(X, y, **given)}}
        return to_arviz(variables, {"mean": ["row"], "y": ["row"]}, **groups)

    @property
    def parameters_(self) -> dict[str, Floats]:
        """Draws of all but the trees, by name, shape (chain, draw, ...)."""
        return self._posterior.parameters

    def save(self, path: FilePath) -> None:
        """Write the model to one file, atomically. `mixwell.load` reads it."""
        from mixwell.models.saving import save

        check_is_fitted(self)
        save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        if not hasattr(self, "_fit"):
            return str(super()._repr_html_())
        return notebook_summary(repr(self), self.diagnostics_, self.overview_)

    @property
    def _posterior(self) -> Posterior:
        check_is_fitted(self)
        return self._fit.posterior

    @property
    def _intervals(self) -> tuple[str, ...]:
        """What an interval can be of, the default first."""
        return ("mean",)

    def _check_target(self, y: Any) -> NDArray[Any]:
        raise TypeError(f"{type(self).__name__} is not one of the estimators.")

    def _pose(self, columns: Columns, data: Data) -> tuple[Response, Problem]:
        raise TypeError(f"{type(self).__name__} is not one of the estimators.")

    def _training_rows(
        self, columns: Columns, X: Any, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Floats, list[int]]:
        """The encoded rows, and the columns among them that no tree may split."""
        return columns.encode(X), []

    def _rows(self, X: Any) -> Floats:
        """Encoded, with enough for the mean."""
        check_is_fitted(self)
        return self.columns_.encode(X)

    def _observed_rows(self, X: Any) -> Floats:
        """Encoded, with enough for an observation."""
        return self._rows(X)

    def _scored_rows(self, X: Any, y: Any, **given: Any) -> tuple[Floats, NDArray[Any]]:
        rows = self._rows(X)
        return rows, check_target(self, len(rows), y, **given)

    def _mean(self, X: Any) -> Floats:
        return self._posterior.mean(self._rows(X), self.n_jobs)

    def _observation_summary(self, rows: Floats, level: float) -> Floats:
        response, chance = self._posterior.response, EvenChance(len(self._posterior.draws))
        return self._posterior.summary(
            rows, level, response.mean, lambda at: response.observe(at, chance), self.n_jobs
        )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **given: Any) -> Training:
        check_settings(**self.get_params())
        return prepare(self, X, y, sample_weight, **given)

    def _sample(self, training: Training, checkpoint: FilePath | None) -> Self:
        self._finish(training, sampling.sample(self, training, checkpoint))
        return self

    def _finish(self, training: Training, fit: Fit) -> None:
        self._adopt(training.columns, fit, overview_of(training, fit.posterior))

    def _adopt(self, columns: Columns, fit: Fit, overview: Overview) -> None:
        self._fit = fit
        self.overview_ = overview
        self.columns_ = columns
        self.diagnostics_ = fit.diagnostics
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if columns.has_names:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
