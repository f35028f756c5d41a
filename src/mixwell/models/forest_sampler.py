"""A forest as one block of the user's own Gibbs sampler."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats, Tabular
from mixwell.checks import require_count, require_positive
from mixwell.columns import Categorical, Columns
from mixwell.columns.inputs import as_input
from mixwell.families.external import External, read_fit, set_response
from mixwell.fitting.chain import Chain
from mixwell.fitting.draws import Draws
from mixwell.fitting.limits import require_room_for_chains, require_room_for_table
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.training import prepare
from mixwell.models.inputs import encode_new_rows
from mixwell.running import RandomState, spawn_generators
from mixwell.settings import MAX_SWEEPS, RunSettings, Settings
from mixwell.terms.rows import Rows

_WIDEST = (
    1e9  # a response, or a noise sd either way, beside `forest_sd`. Single precision holds their products.
)


class ForestSampler:
    """A sum of trees f, with prior mean 0, inside a Gibbs sampler of your own.

    Each `step` is one sweep that leaves the posterior of f unchanged, given ``y = f(X) + N(0, noise_sd ** 2)``.
    Between steps you may change `y` and `noise_sd` freely. The sampler can be pickled at any time.

    Parameters
    ----------
    X : table of shape (row, column)
        A pandas, polars or Arrow table, or an array. Text, dates and missing values are fine.
    forest_sd : float
        The prior sd of f at any row, in the units of `y`. The sd of the response is a usual choice.
    n_trees : int, default=200
        In the sum.
    n_warmup : int, default=200
        The first steps, which tune the moves. Discard at least these.
    split_probability, depth_penalty, max_depth : float, float and int, default=0.95, 1.2 and 32
        A node at depth d splits with prior probability ``split_probability * (1 + d) ** -depth_penalty``, unless d is
        `max_depth`.
    leaf_df : float, default=inf
        If finite, the forest's variance is learnt, with prior ``leaf_df * forest_sd ** 2 / chi2(leaf_df)``.
    sparse : bool, default=False
        Use Linero's Dirichlet prior on the columns.
    categorical, max_bins
        As for `BARTRegressor`.
    random_state : int, Generator or None, default=None
        The same seed and the same calls give the same draws.

    Examples
    --------
    >>> sampler = ForestSampler(X, forest_sd=3.0, random_state=0)
    >>> for sweep in range(1000):
    ...     f = sampler.step(y, noise_sd=0.5)
    ...     if sweep >= 500:
    ...         sampler.keep()
    >>> sampler.predict_draws(X_new).mean(axis=0)
    """

    def __init__(
        self,
        X: Tabular,
        forest_sd: float,
        *,
        n_trees: int = 200,
        n_warmup: int = 200,
        split_probability: float = 0.95,
        depth_penalty: float = 1.2,
        max_depth: int = 32,
        leaf_df: float = math.inf,
        sparse: bool = False,
        categorical: Categorical = None,
        max_bins: int = 255,
        random_state: RandomState = None,
    ) -> None:
        self._unit = require_positive("forest_sd", forest_sd)
        prior = {
            "split_probability": split_probability,
            "depth_penalty": depth_penalty,
            "max_depth": max_depth,
        }
        leaves = {"leaf_sd": require_count("n_trees", n_trees) ** -0.5, "leaf_df": leaf_df}
        settings = Settings.among(
            prior | leaves | {"n_trees": n_trees, "sparse": sparse, "weights": "counts", "max_bins": max_bins}
        )
        n_warmup = require_count("n_warmup", n_warmup, least=0, most=MAX_SWEEPS)
        require_room_for_table(*as_input(X).shape)
        self._columns = Columns.learn(X, categorical)
        rows = Rows(self._columns.encode(X))
        specification = prepare(
            External, settings, self._columns, rows, np.zeros(len(rows)), None
        ).specification
        require_room_for_chains(specification, 1, 1)
        schedule, (rng,) = first_schedule(RunSettings(), specification), spawn_generators(random_state, 1)
        # The chain itself keeps no draw. `keep` does.
        self._chain = Chain.start(specification, schedule, n_warmup, 10**14, rng)
        self._order = np.arange(len(rows))[specification.training.order]
        self._kept: list[Draws] = []

    def step(self, y: ArrayLike, noise_sd: ArrayLike) -> Floats:
        """Update every tree once.

        Parameters
        ----------
        y : array-like of shape (row,)
            The response, less whatever the rest of your model explains.
        noise_sd : float or array-like of shape (row,)
            An infinite one leaves its row out, whose response may then be NaN.

        Returns
        -------
        ndarray of shape (row,)
            The new f at the rows of X, in their order and in the units of `y`.
        """
        y, sds = self._by_row("y", y), self._by_row("noise_sd", noise_sd, may_be_single=True)
        if not sds.min() >= self._unit / _WIDEST:
            raise ValueError(
                f"noise_sd must be positive, and at least {1 / _WIDEST:g} of forest_sd, not {sds.min():g}."
            )
        if not np.abs(y).max() <= _WIDEST * self._unit:
            y = np.where(sds == np.inf, 0.0, y)
            if not (is_usable := np.abs(y) <= _WIDEST * self._unit).all():
                row = is_usable.argmin()
                raise ValueError(
                    f"y must be finite and within {_WIDEST:g} forest_sd, but row {row} has {y[row]:g}."
                )
        chain = self._chain
        if len(sds) > 1 and not len(chain.state.predictors[0].precision):
            chain = self._chain = chain.with_row_precisions()
        fit = np.empty(len(y))
        set_response(chain.state.predictors[0], self._order, y, sds, self._unit)
        chain.run(1)
        read_fit(chain.state.predictors[0], self._order, self._unit, fit)
        return fit

    def predict(self, X: Tabular) -> Floats:
        """The present f at the rows of `X`, shape (row,)."""
        return self._at(X, self._chain.current())[0]

    def keep(self) -> None:
        """Keep the present f as a draw, for `predict_draws`."""
        self._kept.append(self._chain.current())

    def predict_draws(self, X: Tabular) -> Floats:
        """Each kept f at the rows of `X`, shape (draw, row)."""
        if not self._kept:
            raise ValueError("No draw has been kept. Call keep() after each step that is to count.")
        self._kept = [Draws.concatenate(self._kept)]
        return self._at(X, self._kept[0])

    def _at(self, X: Tabular, draws: Draws) -> Floats:
        specification = self._chain.specification
        posterior = Posterior(
            self._columns, specification.training.binning, specification.model.family, draws, 1, 1.0
        )
        return posterior.mean_draws(Rows(encode_new_rows(self._columns, X)))[0] * self._unit

    def _by_row(self, name: str, values: Any, may_be_single: bool = False) -> Floats:
        try:
            array = np.array(values, np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be numbers ({error}).") from error
        if array.shape != self._order.shape and not (may_be_single and array.ndim == 0):
            raise ValueError(f"{name} has shape {array.shape}, but X has {len(self._order):,} rows.")
        return array.reshape(-1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_chain": (self._chain.specification, self._chain.snapshot())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _chain=Chain.restore(*state["_chain"]))
