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

    def gain_over(self, other: "Trial") -> tuple[float, float]:
        """The fall in the mean Huber loss, and its standard error, as shares of the other's."""
        corner = _HUBER_CORNER * math.sqrt(np.mean(other.errors**2))
        theirs = huber(corner, other.errors)
        falls = (theirs - huber(corner, self.errors)) / (theirs.mean() or 1)
        return float(falls.mean()), float(falls.std() / math.sqrt(len(falls)))


class Trials:
    def __init__(self, family: type[Family], data: Data) -> None:
        n_observations = len(data.y)
        if (
            data.weights is not None and not (data.weights % 1).any()
        ):  # Hold out observations, and not whole cells.
            n_observations = int(data.weights.sum())
            picks = np.linspace(0, n_observations - 1, min(n_observations, MOST_PILOT_ROWS))
            data = data.subset(np.searchsorted(data.weights.cumsum(), picks, "right"))._replace(weights=None)
        folds = _folds(data)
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
        model = self._family.specify(settings, kept, partial(pilot_state, kept))
        n_warmup = int(np.interp(len(kept.y), _TABLE_SIZES, _N_WARMUP))
        chain = pilot_chain(kept, model, None, n_warmup, _N_DRAWS * _THIN, _THIN)
        draws = chain.take_draws()

        def errors(latent: Latent, rows: slice) -> Floats:
            _, expected, observed = model.family.calibration(latent, held.y[rows])
            return (observed - expected) / model.family.scale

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


def _folds(data: Data) -> list[NDArray[np.intp]]:
    """Of a random sample of the rows, dealt out in order of their targets, so that each has its share of rare ones."""
    order = np.random.default_rng(0).permutation(len(data.y))
    order = order[np.argsort(data.y[order], kind="stable")]
    # The ends are always kept, for a class that a sample might miss.
    is_kept = np.arange(len(order)) % math.ceil(len(order) / MOST_PILOT_ROWS) == 0
    is_kept[:_N_FOLDS] = is_kept[-_N_FOLDS:] = True
    return [order[is_kept][fold::_N_FOLDS] for fold in range(_N_FOLDS)]
