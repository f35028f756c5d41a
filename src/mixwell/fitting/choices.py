"""What "auto" means for the model: the number of trees, the limit on their scale, and whether soft trees pay.

Pilot chains decide. Their seed is fixed, so that every seed of the main run has the same posterior. A *signal* is a
forest's sd over the noise's, and a *gain* is a share of the held-out loss. docs/prior.md gives the rules.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.families import Data, Family
from mixwell.fitting.pilot import pilot_state
from mixwell.fitting.trials import Trial, Trials
from mixwell.settings import FREE_SHARES, PLAIN_FOREST, Settings, Shares
from mixwell.terms.base import rounded

_DEPTH_PENALTY = 0.7
_FEWEST_ROWS = 40  # for a pilot
_FEWEST_ROWS_FOR_HINGES = 500  # With fewer the trees mix unaided, and a hinge overshoots in a column's tail.
_LEAST_KEPT = 0.9  # of a hard forest's limit
_GROWTH = 0.125  # of the scale that the data call for, as a power of their number
# The pilot's scale fits best. But it slows the noise sd's mixing on a small table, and the trees' on a large one.
_SHRINKAGE_SIZES, _SHRINKAGE = (1000, 5000, 8000, 20_000), (0.8, 0.9, 0.68, 0.6)
_FAINT_SIGNAL, _WEAK_SIGNAL = 0.15, 0.6
_SLIGHT_GAIN, _CLEAR_GAIN, _RUINOUS_LOSS = 0.02, 0.15, 0.5

_TREES_PER_SQUARED_SIGNAL = 35  # at 1,000 rows
_USUAL_TREES, _MOST_ROW_TREES = 200, 2e8
_TABLE_SIZES, _PILOT_TREES, _MOST_TREES = (1000, 5000), (100, 200), (450, 1300)

_HEAVY_KURTOSIS, _MOST_RUNGS, _RUNG_FACTOR = 12, 7, 0.4
_SIGNAL_FOR_SOFT, _SOFT_HEADROOM = 1.5, 4
_DOMINANT_SIGNAL, _DOMINANT_RATIO = 6, 25


def is_plain(family: type[Family], settings: Settings) -> bool:
    return not (settings.additive or (settings.smooth and not family.multiplies))


def chosen(family: type[Family], settings: Settings, data: Data) -> Settings:
    """With nothing left automatic, but for a `leaf_df` that stands for the half-Cauchy prior."""
    if (
        family.multiplies and len(data.y) < _FEWEST_ROWS
    ):  # So few rows cannot tame the exponential of a half-Cauchy.
        settings = replace(settings, additive=False)
    if is_plain(family, settings):
        return settings.filled(PLAIN_FOREST)
    if settings.n_trees == "auto" and family.is_separable(settings, data, partial(pilot_state, data)):
        return replace(settings.filled(PLAIN_FOREST), is_separable=True)
    fixed = {} if settings.leaf_sd is None else {"leaf_df": math.inf}
    settings = settings.filled(fixed | {"depth_penalty": _DEPTH_PENALTY})
    if family.multiplies:
        settings = replace(settings, smooth=False)
        if not family.is_piloted:
            return settings.filled({"n_trees": family.usual_trees})
    is_open = "auto" in (settings.n_trees, settings.smooth, settings.leaf_df) and not settings.is_settled
    n_observations = len(data.y) if (data.counts % 1).any() else data.counts.sum()
    if is_open and n_observations >= _FEWEST_ROWS and family.can_hold_out(data):
        settings = _piloted(family, settings, data)
    return replace(settings.filled({"n_trees": _USUAL_TREES, "smooth": False}), is_settled=True)


def _piloted(family: type[Family], settings: Settings, data: Data) -> Settings:
    trials, n_rows = Trials(family, data), len(data.y)
    if n_rows < _FEWEST_ROWS_FOR_HINGES:
        settings = replace(settings, hinge_share=0.0)
    n_trees = int(np.interp(n_rows, _TABLE_SIZES, _PILOT_TREES))
    n_trees = n_trees if settings.n_trees == "auto" else min(settings.n_trees, n_trees)
    best = free = trials.run(
        replace(settings, n_trees=n_trees, smooth=settings.smooth is True, is_skewed=True)
    )
    is_heavy_tailed = (
        family.has_intervals
        and not family.multiplies
        and max(_kurtosis(free.errors), _kurtosis(data.y)) > _HEAVY_KURTOSIS
    )
    if is_heavy_tailed and settings.leaf_df == "auto":
        best = _restrained(trials, free)
    is_restrained = best is not free
    if settings.smooth == "auto" and not is_restrained and free.signal("forest") > _SIGNAL_FOR_SOFT:
        best = _softened(trials, free)
    shrinkage = max(_SHRINKAGE) if family.multiplies else np.interp(n_rows, _SHRINKAGE_SIZES, _SHRINKAGE)
    factor = float(shrinkage) * trials.share_used**-_GROWTH
    limited = _limited(best, factor, _SOFT_HEADROOM)
    if best is free and not is_heavy_tailed and free.signal("forest") < _WEAK_SIGNAL:
        # The pilot cannot tell such a scale from 0, and that doubt belongs in the posterior.
        most = rounded(_within_limits(2 * _WEAK_SIGNAL * free.noise))
        limited = replace(
            limited, forest_shares=limited.forest_shares._replace(least=FREE_SHARES.least, most=most)
        )
    return replace(
        limited,
        n_trees=_n_trees(best, n_rows, is_restrained) if settings.n_trees == "auto" else settings.n_trees,
        is_skewed=settings.is_skewed,
    )


def _restrained(trials: Trials, free: Trial) -> Trial:
    """Normal noise lets a forest buy a few outliers with a large scale. So limit that, as far as it helps."""
    best = rung = free
    for _ in range(_MOST_RUNGS):
        if max(map(rung.signal, rung.shares)) <= _FAINT_SIGNAL:
            break
        limited = _limited(rung, _RUNG_FACTOR)
        rung = trials.run(replace(limited, hinge_share=min(limited.forest_shares.most, limited.hinge_share)))
        (gain, _), (whole_gain, error) = rung.gain_over(best), rung.gain_over(free)
        if gain < -_RUINOUS_LOSS:  # While the trees still fit the outliers, a cut may do a little harm.
            break
        is_confirmed = whole_gain > 2 * error or np.sum(rung.errors**2) < np.sum(best.errors**2)
        if is_confirmed and gain > (_SLIGHT_GAIN if best is free else 0):
            best = rung
    return best


def _softened(trials: Trials, hard: Trial) -> Trial:
    """Soft trees pay if they take over from the hard ones, and predict clearly better or explain nearly everything."""
    share, n_trees = hard.shares["forest"], min(hard.settings.n_trees, _USUAL_TREES // 4)
    soft_shares, forest_shares = (
        FREE_SHARES._replace(first=_within_limits(each)) for each in (4 * share, share / 4)
    )
    soft = trials.run(
        replace(
            hard.settings, smooth=True, n_trees=n_trees, soft_shares=soft_shares, forest_shares=forest_shares
        )
    )
    gain, error = soft.gain_over(hard)
    is_dominant = soft.signal("soft") > max(_DOMINANT_SIGNAL, _DOMINANT_RATIO * soft.signal("forest"))
    is_better = gain > (0 if is_dominant else max(_CLEAR_GAIN, 2 * error))
    return soft if is_better and soft.shares["forest"] < share / 2 else hard


def _n_trees(trial: Trial, n_rows: int, is_restrained: bool) -> int:
    """A tree moves freely if the data pin its leaves little more than the prior does, so a strong signal needs many.

    Smaller leaves also gain less from an outlier.
    """
    wanted = _TREES_PER_SQUARED_SIGNAL * trial.signal("forest") ** 2 * math.sqrt(n_rows / 1000)
    fewest = 2 * _USUAL_TREES if is_restrained else np.clip(3 * wanted, _USUAL_TREES // 2, _USUAL_TREES)
    most = min(np.interp(n_rows, _TABLE_SIZES, _MOST_TREES), max(_MOST_ROW_TREES / n_rows, _USUAL_TREES))
    return 50 * round(min(max(wanted, fewest), most) / 50)


def _limited(trial: Trial, factor: float, soft_headroom: float = 1) -> Settings:
    """Each forest starts at `factor` times its scale in the trial, and stays near that, unless it is faint.

    Left free, a hard forest's scale trades off slowly against the noise, and holds back every other quantity.
    """
    limits: dict[str, Any] = {}
    for kind, share in trial.shares.items():
        first, faint = _within_limits(factor * share), _within_limits(_FAINT_SIGNAL * trial.noise)
        least = _LEAST_KEPT * first if kind == "forest" and first > faint else FREE_SHARES.least
        most = max(first, faint) * (soft_headroom if kind == "soft" else 1)
        limits[f"{kind}_shares"] = Shares(*map(rounded, (FREE_SHARES.scale, least, first, most)))
    return replace(trial.settings, **limits)


def _within_limits(share: float) -> float:
    return min(max(share, 10 * FREE_SHARES.least), FREE_SHARES.most)


def _kurtosis(values: Floats) -> float:
    squares = ((values - values.mean()) / (np.ptp(values) or 1)) ** 2
    return float(np.mean(squares**2) / (squares.mean() ** 2 or 1))
