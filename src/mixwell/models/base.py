"""What all the tree estimators share."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mixwell.aliases import FilePath, Floats, Tabular
from mixwell.checks import require_choice
from mixwell.columns import Categorical, Columns, RowFindings
from mixwell.columns.inputs import as_input
from mixwell.diagnostics import to_arviz
from mixwell.families import Family, Latent
from mixwell.families.noise import RandomNoise, StratifiedNoise
from mixwell.fitting import sampling
from mixwell.fitting.checkpoint import settings_to_resume
from mixwell.fitting.limits import require_room_for_table, require_room_for_trees
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.sampling import Fit
from mixwell.fitting.training import Training, prepare
from mixwell.interpretation.appraisal import appraise
from mixwell.interpretation.checks import Checks, ModelCheckWarning
from mixwell.interpretation.groups import group_notes, group_table
from mixwell.interpretation.left_out import LeftOut
from mixwell.interpretation.loo import LeaveOneOut, leave_one_out
from mixwell.interpretation.overview import Overview, Table, notebook_summary
from mixwell.interpretation.scoring import Evaluation, Forecasts
from mixwell.models.inputs import check_weights, encode_new_rows, take_rows
from mixwell.models.interpreting import Interpretable
from mixwell.models.packing import KIND, VERSION, Arrays, pack_fit, unpack_fit
from mixwell.running import RandomState, spawn_generators
from mixwell.settings import RunSettings, Settings, check_settings
from mixwell.storage import write_archive
from mixwell.terms.rows import Rows

type Groups = str | int | Sequence[str | int] | Mapping[Any, Sequence[str | int] | str | None] | None


@dataclass(kw_only=True, repr=False, eq=False)
class TreeModel(Interpretable, BaseEstimator):
    """The base of the estimators. It turns their arguments and a table into a run, and a posterior into answers."""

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
    depth_penalty: float | Literal["auto"] = "auto"
    max_depth: int = 32
    leaf_sd: float | None = None
    leaf_df: float | Literal["auto"] = "auto"
    offset: float | str | None = None
    moves: str | Mapping[str, float] = "auto"
    moves_per_tree: int | None = None
    sparse: bool = False
    weights: Literal["auto", "counts", "survey", "precision"] = "auto"

    _families: ClassVar[tuple[type[Family], ...]] = ()
    _intervals: ClassVar[tuple[str, ...]] = ("mean",)  # what an interval can be of, the default first

    def fit(
        self,
        X: Tabular,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : table of shape (row, column)
            A pandas, polars or Arrow table, or an array. Text, dates and missing values are fine.
        y : array-like of shape (row,)
            The target.
        sample_weight : array-like of shape (row,), optional
            Counts, survey weights or precisions: see the estimator's `weights`.
        checkpoint : path, optional
            Progress is saved in this file, from which the same call goes on if it is made again.

        Returns
        -------
        self

        Warns
        -----
        ConvergenceWarning
            If the chains have not converged.
        ModelCheckWarning
            If the model does not fit the rows: see `checks_`.
        """
        return self._sample(X, y, sample_weight, checkpoint)

    def extend(
        self, X: Tabular, y: ArrayLike, sample_weight: ArrayLike | None = None, *, n_draws: int | None = None
    ) -> Self:
        """Add draws from where the chains stopped, under the prior that they had.

        Parameters
        ----------
        X, y, sample_weight
            As they were given to `fit`, since the model keeps no rows.
        n_draws : int, optional
            To add to each chain. By default, as many as it has.

        Returns
        -------
        self
        """
        return self._extend(X, y, sample_weight, n_draws)

    def mean_draws(self, X: Tabular) -> Floats:
        """Draws of the mean function at the rows of `X`.

        Returns
        -------
        ndarray of shape (chain, draw, row)
            For two classes, of the second's probability. For more, a last axis lists them all.
        """
        return self._posterior.mean_draws(self._rows(X))

    def mean_interval(self, X: Tabular, level: float = 0.9) -> Floats:
        """The mean function's equal-tailed credible interval, of probability `level`, at the rows of `X`.

        Returns
        -------
        ndarray of shape (row, 2), or (row, class, 2)
        """
        return self.predict_summary(X, level, of="mean")[..., 1:]

    def predict_draws(self, X: Tabular, random_state: RandomState = None) -> NDArray[Any]:
        """Draws of a new observation.

        Parameters
        ----------
        X : table
        random_state : int, Generator or None, default=None
            For the noise. By default each call has fresh noise, from a stream that the model's seed fixes.

        Returns
        -------
        ndarray of shape (chain, draw, row)
        """
        return self._observations(self._rows(X), random_state)

    def predict_summary(
        self, X: Tabular, level: float = 0.9, of: Literal["observation", "mean"] | None = None
    ) -> Floats:
        """The posterior mean with an interval, in one pass.

        Parameters
        ----------
        X : table
        level : float, default=0.9
            The interval's probability.
        of : "observation", "mean" or None, default=None
            What the interval is for: by default a regressor's new observation, and any other model's mean.

        Returns
        -------
        ndarray of shape (row, 3), or (row, class, 3)
            The mean, and the lower and upper limits.
        """
        posterior = self._posterior
        if of is not None:
            require_choice("of", of, self._intervals)
        if (of or self._intervals[0]) == "mean":
            return posterior.summary(self._rows(X), level, posterior.family.mean, None, self.n_jobs)
        return self._observation_summary(self._rows(X), level)

    def log_likelihood(self, X: Tabular, y: ArrayLike) -> Floats:
        """The log density of each row's target, new or old, under each draw.

        Returns
        -------
        ndarray of shape (chain, draw, row)
        """
        return self._log_likelihood(*self._scored_rows(X, y))

    def loo(self, X: Tabular, y: ArrayLike, *, by: str | int | None = None) -> LeaveOneOut:
        """The log score of each training row had it been left out, by ArviZ's Pareto-smoothed importance sampling.

        Parameters
        ----------
        X, y
            The training rows.
        by : column, optional
            Leave out together the rows that share a value in this column of X. If it is one of `groups`, each
            group's effects are integrated out, so the score is that for a new group.

        Returns
        -------
        LeaveOneOut
            With `elpd`, its `error`, and each row's `pareto_k`.
        """
        return leave_one_out(self._posterior, *self._scored_rows(X, y), by)

    def evaluate(self, X: Tabular, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Evaluation:
        """Accuracy and calibration on these rows, which should be new ones.

        Returns
        -------
        Evaluation
            With `figures`, a trivial model's in `baseline`, `calibration`, and for two classes `at_threshold()`.
        """
        return self._evaluate(*self._scored_rows(X, y), sample_weight)

    def check_rows(self, X: Tabular) -> RowFindings:
        """Find unseen levels, missing values where training had none, and values outside the training range.

        Returns
        -------
        RowFindings
            With a mask for each of those, and `notes()`.
        """
        return self._posterior.columns.check(X)

    def to_arviz(self, X: Tabular | None = None, y: ArrayLike | None = None) -> Any:
        """The parameters; with `X`, the mean function; and with `y` too, the log likelihood.

        Returns
        -------
        xarray.DataTree
            For ArviZ. It needs the extra ``mixwell[arviz]``.
        """
        return self._to_arviz(X, None if X is None or y is None else self.log_likelihood(X, y))

    @property
    def parameters_(self) -> dict[str, Floats]:
        """Draws of the scalar parameters by name, shape (chain, draw, ...)."""
        return self._posterior.parameters

    def save(self, path: FilePath) -> None:
        """Write the model to the one file `path`, atomically. It holds no code and no rows. `mixwell.load` reads it."""
        check_is_fitted(self)
        write_archive(path, KIND, VERSION, *self._pack())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        shown = self.__sklearn_is_fitted__() and get_config()["display"] == "diagram"
        return (
            {"text/plain": repr(self), "text/html": self._repr_html_()}
            if shown
            else super()._repr_mimebundle_()
        )

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        return notebook_summary(repr(self), self.diagnostics_, self.checks_, self.overview_)

    # What each estimator supplies

    def _check_target(self, y: Any) -> NDArray[Any]:
        raise TypeError(f"{type(self).__name__} is not one of the estimators.")

    def _family(self, settings: Settings, y: NDArray[Any]) -> type[Family]:
        return self._families[0]

    def _with_given(self, encoded: Floats, given: dict[str, Floats]) -> Rows:
        return Rows(encoded, given)

    # Fitting

    def _sample(
        self,
        X: Tabular,
        y: Any,
        sample_weight: Any,
        checkpoint: FilePath | None,
        requested: Settings | None = None,
        /,
        **given: Any,
    ) -> Self:
        run = RunSettings.among(self.get_params())
        requested = requested or self._settings()
        n_trees, n_chains, n_draws = (
            1 if n == "auto" else int(n) for n in (requested.n_trees, run.n_chains, run.n_draws)
        )
        require_room_for_trees(n_trees, as_input(X).shape[0], n_chains, n_draws)  # before any pilot run
        training = self._prepare(X, y, sample_weight, settings_to_resume(checkpoint, requested), None, given)
        return self._finish(training, sampling.sample(training, run, checkpoint, requested), {})._named(
            target=y
        )

    def _named(self, **series: Any) -> Self:
        """Remember the names of these arguments, by role, if they have any."""
        names = {role: getattr(each, "name", None) for role, each in series.items()}
        roles = {role: name for role, name in names.items() if name and isinstance(name, str)}
        self.overview_: Overview = replace(self.overview_, roles=self.overview_.roles | roles)
        return self

    def _extend(self, X: Tabular, y: Any, sample_weight: Any, n_draws: int | None, **given: Floats) -> Self:
        n_draws = self._posterior.n_draws if n_draws is None else n_draws
        check_settings(n_draws=n_draws)
        run = RunSettings.among(self.get_params())
        training = self._prepare(X, y, sample_weight, self._fit.settings, self._posterior, given)
        return self._finish(
            training, sampling.extend(training, run, self._fit, int(n_draws)), self.overview_.roles
        )

    def _settings(self) -> Settings:
        return Settings.among(self.get_params())

    def _prepare(
        self,
        X: Tabular,
        y: Any,
        sample_weight: Any,
        settings: Settings,
        earlier: Posterior | None,
        given: dict[str, Floats],
    ) -> Training:
        n_rows, n_columns = as_input(X).shape
        require_room_for_table(n_rows, n_columns)
        y, weights = self._target(y, n_rows), check_weights(sample_weight, n_rows)
        kept: Any = slice(None)
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            X, y, weights = take_rows(X, kept), y[kept], weights[kept]
            given = {name: values[kept] for name, values in given.items()}
        groups = [key for key, _ in settings.groups or []]
        columns = Columns.learn(X, settings.categorical, groups) if earlier is None else earlier.columns
        rows = self._with_given(columns.encode(X), given)
        training = prepare(
            self._family(settings, y),
            settings,
            columns,
            rows,
            y,
            weights,
            None if earlier is None else earlier.binning,
        )
        identifiers = {
            name: codes[training.row_numbers] for name, codes in columns.identifier_codes(X).items()
        }
        return training._replace(
            row_numbers=np.arange(n_rows, dtype=np.int32)[kept][training.row_numbers], identifiers=identifiers
        )

    def _target(self, y: Any, n_rows: int) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = self._check_target(y)
        if len(y) != n_rows:
            raise ValueError(f"X has {n_rows} rows but y has {len(y)}: inconsistent numbers of samples.")
        return y

    def _finish(self, training: Training, fit: Fit, roles: dict[str, str]) -> Self:
        overview, checks = appraise(fit.posterior, training, self.get_params(), self._tables)
        self._adopt(fit, replace(overview, roles=roles, notes=[*overview.notes, *group_notes(fit.posterior)]))
        self.checks_ = checks
        self._describe(training)
        if not fit.diagnostics.converged:
            warnings.warn(" ".join(fit.diagnostics.verdict.split()), ConvergenceWarning, stacklevel=4)
        if self.checks_.failed:
            warnings.warn(str(self.checks_), ModelCheckWarning, stacklevel=4)
        return self

    def _tables(self, sample: LeftOut) -> dict[str, Table]:
        """Averages for the report that this kind of model alone has."""
        return {}

    def _describe(self, training: Training) -> None:
        """Work out whatever else needs the training rows."""

    def _adopt(self, fit: Fit, overview: Overview) -> None:
        self._fit, self._n_noise_streams = fit, 0
        self.overview_ = overview
        self.columns_ = columns = fit.posterior.columns
        self.diagnostics_ = fit.diagnostics
        self.n_features_in_ = len(columns)
        if columns.has_names:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    # Answers

    @property
    def _posterior(self) -> Posterior:
        check_is_fitted(self)
        return self._fit.posterior

    def _rows(self, X: Tabular) -> Rows:
        """Encoded, with enough for the mean."""
        posterior = self._posterior
        encoded = encode_new_rows(posterior.columns, X)
        if n_extra := len(posterior.family.extra_columns):  # which the first predictor does not see
            encoded = np.pad(encoded, ((0, 0), (0, n_extra)))
        posterior.family.check_rows(rows := Rows(encoded))
        return rows

    def _scored_rows(self, X: Tabular, y: Any) -> tuple[Rows, NDArray[Any]]:
        rows = self._rows(X)
        return rows, self._target(y, len(rows))

    def _mean(self, X: Tabular) -> Floats:
        return self._posterior.mean(self._rows(X), self.n_jobs)

    def _observations(self, rows: Rows, random_state: RandomState) -> NDArray[Any]:
        posterior = self._posterior
        if random_state is None:
            # The chains' generators follow the model's seed. The rows keep apart the batches of copies of a model.
            self._n_noise_streams += 1
            entropy = self._fit.samplers[0]["rng"], self._n_noise_streams, zlib.crc32(rows.X.tobytes())
            random_state = int.from_bytes(repr(entropy).encode())
        (rng,) = spawn_generators(random_state, 1)

        def observe(latent: Latent, _: slice) -> NDArray[Any]:
            return posterior.family.observe(latent, RandomNoise(rng, latent.predictors[0].shape))

        return posterior.all_draws(rows, observe)

    def _observation_summary(self, rows: Rows, level: float) -> Floats:
        family, noise = self._posterior.family, StratifiedNoise(len(self._posterior.draws))
        summary = self._posterior.summary(
            rows, level, family.mean, lambda at: family.observe(at, noise), self.n_jobs
        )
        summary[:, 1:] = family.limits(summary[:, 1:])
        return summary

    def _log_likelihood(self, rows: Rows, y: NDArray[Any]) -> Floats:
        posterior = self._posterior
        return posterior.all_draws(rows, lambda latent, part: posterior.family.log_density(latent, y[part]))

    def _evaluate(self, rows: Rows, y: NDArray[Any], sample_weight: Any) -> Evaluation:
        weights = check_weights(sample_weight, len(y))
        return Evaluation(Forecasts.of(self._posterior, rows, y, weights, self.n_jobs))

    def _to_arviz(self, X: Tabular | None, log_likelihood: Floats | None) -> Any:
        variables = self._posterior.parameters | ({} if X is None else {"mean": self.mean_draws(X)})
        groups = {} if log_likelihood is None else {"log_likelihood": {"y": log_likelihood}}
        return to_arviz(variables, {"mean": ["row"], "y": ["row"]}, **groups)

    # The file

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        parameters = self.get_params()
        if not isinstance(self.random_state, Integral):
            parameters["random_state"] = None
        if self.categorical is not None:  # the same types, in words that JSON can hold
            parameters["categorical"] = self.columns_.overrides
        if isinstance(parameters.get("groups"), Mapping):  # JSON would turn a position into text
            parameters["groups"] = {
                self.columns_[key].name: slopes for key, slopes in self._fit.settings.groups
            }
        # A user's subclass is saved as the estimator that it derives from.
        own = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("mixwell."))
        metadata, arrays = pack_fit(self._fit, parameters)
        metadata["checks"] = self.checks_.to_json()
        return metadata | {"estimator": own.__name__, "overview": self.overview_.to_json()}, arrays

    @classmethod
    def _unpack(cls, metadata: dict[str, Any], arrays: Arrays) -> Self:
        model, fit = cls(**metadata["parameters"]), unpack_fit(metadata, arrays, cls._families)
        check_settings(**model.get_params())
        model._adopt(fit, Overview.from_json(metadata["overview"], fit.posterior.columns))
        model.checks_ = Checks.from_json(metadata.get("checks"))
        return model


@dataclass(kw_only=True, repr=False, eq=False)
class SumOfTerms(TreeModel):
    """The base of the BART estimators."""

    n_trees: int | Literal["auto"] = "auto"
    additive: bool = True
    smooth: bool | Literal["auto"] = "auto"
    groups: Groups = None

    def group_effects(self, level: float = 0.9) -> pl.DataFrame:
        """Each group's random intercept and slopes, on the link's scale.

        Parameters
        ----------
        level : float, default=0.9
            The probability of the intervals.

        Returns
        -------
        polars.DataFrame
            `column`, `group`, `slope` (null for an intercept, which is at 0 in the slopes' columns), `effect`, `lower`
            and `upper`. A model with several predictors has a `predictor` column too.
        """
        return group_table(self._posterior, level)
