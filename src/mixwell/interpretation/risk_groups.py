"""Survival in each third of the rows by risk: as a model predicts it, and as Kaplan and Meier estimate it."""

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.families.survival import Survival
from mixwell.families.survival_times import Times
from mixwell.fitting.posterior import spread_evenly
from mixwell.interpretation.left_out import LeftOut
from mixwell.interpretation.overview import Table

_RISKS = ("low", "middle", "high")
_N_TIMES, _N_DRAWS = 25, 32
_FEWEST_AT_RISK = 10  # so that no point gives a row away


def survival_by_risk(family: Survival, sample: LeftOut) -> Table:
    """Rows are ranked as if left out. Interval-censored ones have no such estimate, and leave no `observed`."""
    predictors, parameters, rows = sample.folded
    few = spread_evenly(predictors.shape[1], _N_DRAWS)
    latent = Latent(predictors[:, few], {name: values[few] for name, values in parameters.items()}, rows)
    shuffled = np.random.default_rng(0).permutation(len(sample))  # Ties may be sorted by their times.
    order = shuffled[
        np.argsort(-family.mean(latent).mean(axis=0)[shuffled].astype(np.float32), kind="stable")
    ]
    thirds = np.array_split(order, len(_RISKS))
    grid, ends = np.linspace(0, family.edges[-1], _N_TIMES), [Times.of(sample.y[each]) for each in thirds]
    is_watched = np.array([_at_risk(each, np.maximum(grid, 1e-300)) for each in ends]) >= _FEWEST_AT_RISK
    if not is_watched.all(axis=0).any():
        return {}
    start = grid[is_watched.all(axis=0).argmax()]  # later than 0 if rows enter late
    predicted = family.hazards(latent).survival(grid, start).mean(axis=0)
    table: Table = {"risk": [], "time": [], "predicted": [], "observed": []}
    for risk, members, times, watched in zip(_RISKS, thirds, ends, is_watched, strict=True):
        shown = watched & (grid >= start)
        table["risk"] += [risk] * int(shown.sum())
        table["time"] += grid[shown].tolist()
        table["predicted"] += predicted[members][:, shown].mean(axis=0).round(3).tolist()
        table["observed"] += _kaplan_meier(times, start, grid[shown]).round(3).tolist()
    if any((each.is_event != each.is_exact).any() for each in ends):
        del table["observed"]
    return table


def _at_risk(times: Times, moments: Floats) -> NDArray[np.intp]:
    entries = np.sort(np.where(times.entry > 0, times.entry, -1))
    return np.searchsorted(entries, moments) - np.searchsorted(np.sort(times.time), moments)


def _kaplan_meier(times: Times, start: float, grid: Floats) -> Floats:
    is_counted = times.is_event & ((times.time > start) | (start == 0))
    moments, n_events = np.unique(times.time[is_counted], return_counts=True)
    survival = np.cumprod(1 - n_events / _at_risk(times, moments).clip(1))
    return np.r_[1, survival][np.searchsorted(moments, grid, "right")]
