"""Try settings with short pilot chains, each on part of the rows and scored on the rest."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import huber

from mixwell.aliases import Floats
from mixwell.families import Data, Family, Latent
from mixwell.fitting.pilot import pilot_chain, pilot_state
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.weighting import row_codes
from mixwell.settings import Settings

_HUBER_CORNER = 2.0  # in root mean square errors
MOST_PILOT_ROWS, _N_FOLDS = 20_000, 5
_ENOUGH_HELD_ROWS, _MOST_FOLDS = 400, 3
_N_DRAWS, _THIN = 32, 6
_TABLE_SIZES, _N_WARMUP = (300, 2000), (160, 460)


class Trial(NamedTuple):
    settings: Settings
    errors: Floats  # at each held-out row, times the root of its weight
    shares: dict[
        str, float
    ]  # by kind of forest, the sd of its leaves' sum as a share of the predictor's prior sd
    noise: float  # likewise, the noise sd

    def signal(self, kind: str) -> float:
        """The same sd over the noise's."""
        return self.shares[kind] / self.noise

    def gain_over(self, other: Trial) -> tuple[float, float]:
        """The fall in the mean Huber loss, and its standard error, as shares of the other's."""
        corner = _HUBER_CORNER * math.sqrt(np.mean(other.errors**2))
        theirs = huber(corner, other.errors)
        falls = (theirs - huber(corner, self.errors)) / (theirs.mean() or 1)
        return float(falls.mean()), float(falls.std() / math.sqrt(len(falls)))


class Trials:
    def __init__(self, family: type[Family], data: Data) -> None:
        # In an order of their own, so that neither the user's order nor the units can change the prior.
        ranks = np.unique(data.y, return_inverse=True)[1]
        keys = row_codes([*data.table.bins[:, : len(ranks)], ranks, data.counts, *data.rows.given.values()])
        order = np.lexsort((keys, ranks))
        are_counts = not (data.counts % 1).any()  # Then observations are held out, and not whole cells.
        ends = data.counts[order].cumsum() if are_counts else np.arange(1, len(order) + 1)
        n_observations = int(ends[-1])
        picks = np.linspace(0, n_observations - 1, min(n_observations, MOST_PILOT_ROWS))
        data = data.subset(order[np.searchsorted(ends, picks, "right")])
        data = data._replace(weights=None) if are_counts else data
        folds = _folds(len(picks))
        n_used = min(math.ceil(_ENOUGH_HELD_ROWS / len(folds[0])), _MOST_FOLDS)
        self._family, self.share_used = family, sum(map(len, folds[1:])) / n_observations
        self._splits = [
            (data.subset(np.sort(np.concatenate(folds[:fold] + folds[fold + 1 :]))), data.subset(folds[fold]))
            for fold in range(n_used)
        ]

    def run(self, settings: Settings) -> Trial:
        trials = [self._run_fold(settings, *split) for split in self._splits]
        shares = {
            kind: float(np.median([trial.shares[kind] for trial in trials])) for kind in trials[0].shares
        }
        errors = np.concatenate([trial.errors for trial in trials])
        return Trial(settings, errors, shares, float(np.median([trial.noise for trial in trials])))

    def _run_fold(self, settings: Settings, kept: Data, held: Data) -> Trial:
        model = self._family.model_of(settings, kept, partial(pilot_state, kept))
        n_warmup = int(np.interp(len(kept.y), _TABLE_SIZES, _N_WARMUP))
        chain = pilot_chain(kept, model, None, n_warmup, _N_DRAWS * _THIN, _THIN)
        draws = chain.take_draws()

        def errors(latent: Latent, rows: slice) -> Floats:
            _, expected, observed = model.family.calibration(latent, held.y[rows])
            misses = (observed - expected) / model.family.scale
            return misses if misses.ndim == 1 else misses @ np.arange(misses.shape[1])  # in a class's rank

        posterior = Posterior(kept.columns, kept.binning, model.family, draws, 1, model.n_observations)
        number = next(k for k, predictor in enumerate(model.predictors) if not predictor.role.prefix)
        (role, terms), predictor = model.predictors[number], chain.state.predictors[number]
        shares = {
            term.kind: float(scales[_N_DRAWS // 2 :].mean() * math.sqrt(term.n_trees) / role.sd)
            for term in terms
            if term.n_trees
            for scales in draws.terms[number, term.kind].scales.values()
        }
        precision = predictor.precision[: len(kept.y)].mean() if len(predictor.precision) else 1.0
        noise = float(predictor.noise_precision[0] * precision) ** -0.5 / role.sd
        return Trial(settings, posterior.reduce(held.rows, errors) * np.sqrt(held.counts), shares, noise)


def _folds(n_rows: int) -> list[NDArray[np.intp]]:
    """The rows are in order of their targets. Each run is dealt out, so every fold has its share of rare ones."""
    runs = np.arange(n_rows + -n_rows % _N_FOLDS).reshape(-1, _N_FOLDS)
    return [fold[fold < n_rows] for fold in np.random.default_rng(0).permuted(runs, axis=1).T]
