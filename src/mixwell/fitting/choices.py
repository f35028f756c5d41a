"""What "auto" means for the model: the number of trees, the limit on their scale, and whether soft trees pay.

Pilot chains decide. Their seed is fixed, so that every seed of the main run has the same posterior. docs/prior.md
gives the rules.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.families import Data, Family
from mixwell.fitting.trials import Trial, Trials
from mixwell.settings import Settings
from mixwell.terms.base import rounded

PLAIN = {"n_trees": 200, "depth_penalty": 1.2, "leaf_df": math.inf, "smooth": False}
K = dict(c=45.0, cap=1.0)
_DEPTH_PENALTY = 0.7
_FEWEST_ROWS, _PILOT_TREES = 40, 200
_FEWEST_TREES, _MOST_ROW_TREES = 200, 2e8
_MOST_TREES = ((1000, 600), (5000, 1400))  # by the number of rows
_PRIOR_SHARE, _NO_LIMIT = 0.5, 100.0
_GROWTH = 0.125  # of the scale that the data call for, as a power of their number
_SOFT_HEADROOM = 3
_HEAVY_KURTOSIS, _MOST_RUNGS, _RUNG_FACTOR = 12, 7, 0.4
# Signals are sds of a forest over the noise's, and gains are shares of a held-out loss.
_FAINT_SIGNAL, _SIGNAL_FOR_SOFT, _STRONG_SIGNAL = 0.15, 1.0, 25
_SLIGHT_GAIN, _CLEAR_GAIN = 0.02, 0.07


def chosen(family: type[Family], settings: Settings, data: Data) -> Settings:
    """With nothing left automatic, but for a `leaf_df` that stands for the half-Cauchy prior."""
    if family.multiplies or not (settings.additive or settings.smooth):
        return _filled(settings, PLAIN)
    fixed = {} if settings.leaf_sd is None else {"leaf_df": math.inf}
    settings = _filled(settings, fixed | {"depth_penalty": _DEPTH_PENALTY})
    is_open = "auto" in (settings.n_trees, settings.smooth, settings.leaf_df) and not settings.is_settled
    if is_open and len(data.y) >= _FEWEST_ROWS:
        settings = _piloted(family, settings, data)
    return replace(_filled(settings, {"n_trees": PLAIN["n_trees"], "smooth": False}), is_settled=True)


def _piloted(family: type[Family], settings: Settings, data: Data) -> Settings:
    trials, n_rows = Trials(family, data), len(data.y)
    n_trees = _PILOT_TREES if settings.n_trees == "auto" else min(settings.n_trees, _PILOT_TREES)
    best = free = trials.run(replace(settings, n_trees=n_trees, smooth=settings.smooth is True, is_skewed=True))
    global LOG
    LOG = f"[{free.signal('forest'):.1f} k{_kurtosis(free.errors):.0f}]"
    if settings.leaf_df == "auto" and family.has_intervals and max(map(_kurtosis, (free.errors, data.y))) > _HEAVY_KURTOSIS:
        best = _restrained(trials, free)
    if settings.smooth == "auto" and best is free and free.signal("forest") > _SIGNAL_FOR_SOFT:
        best = _softened(trials, free)
    if settings.n_trees == "auto":
        n_trees = _n_trees(best, n_rows, is_restrained=best is not free)
    else:
        n_trees = settings.n_trees
    limited = _limited(best, K["cap"] * (n_rows / trials.n_rows) ** _GROWTH)
    return replace(limited, n_trees=n_trees, is_skewed=settings.is_skewed)


def _restrained(trials: Trials, free: Trial) -> Trial:
    """Normal noise lets a forest buy a few outliers with a large scale. So limit it, as far as that helps."""
    global LOG
    best = rung = free
    for _ in range(_MOST_RUNGS):
        if max(map(rung.signal, rung.shares)) <= _FAINT_SIGNAL:
            break
        rung = trials.run(_limited(rung, _RUNG_FACTOR))
        gain, error = rung.gain_over(best)
        LOG += f"[{gain:.2f}+-{error:.2f} {rung.signal('forest'):.1f}]"
        if gain < -max(2 * error, _CLEAR_GAIN):
            break
        best = rung if gain > _SLIGHT_GAIN else best
    return best


def _softened(trials: Trials, hard: Trial) -> Trial:
    """Soft trees pay if they take over from the hard ones, and predict clearly better or explain nearly everything."""
    global LOG
    share = hard.shares["forest"]
    starts: dict[str, Any] = {
        "soft_shares": (_PRIOR_SHARE, min(4 * share, _NO_LIMIT), _NO_LIMIT),
        "forest_shares": (_PRIOR_SHARE, share / 4, _NO_LIMIT),
    }
    soft = trials.run(replace(hard.settings, smooth=True, n_trees=min(hard.settings.n_trees, _FEWEST_TREES // 2), **starts))
    gain, error = soft.gain_over(hard)
    LOG += f"[soft {gain:.2f}+-{error:.2f} {soft.signal('soft'):.1f},{soft.signal('forest'):.1f}]"
    is_better = gain > max(_CLEAR_GAIN, 1.5 * error) or (gain > 0 and soft.signal("soft") > _STRONG_SIGNAL * soft.signal("forest") > 0 and soft.signal("soft") > 6)
    return soft if is_better and soft.shares["forest"] < share / 2 else hard


def _n_trees(trial: Trial, n_rows: int, is_restrained: bool) -> int:
    """A tree moves freely if the data pin its leaves little more than the prior does. So a strong signal needs many."""
    wanted = K["c"] * trial.signal("forest") ** 2 * math.sqrt(n_rows / 1000)
    fewest = _FEWEST_TREES // 2 if trial.settings.smooth else _FEWEST_TREES * (1 + is_restrained)
    most = min(np.interp(n_rows, *zip(*_MOST_TREES, strict=True)), max(_MOST_ROW_TREES / n_rows, _FEWEST_TREES))
    return 50 * round(min(max(wanted, fewest), most) / 50)


def _limited(trial: Trial, factor: float) -> Settings:
    """Each forest starts at `factor` times its scale in the trial. A hard one goes no higher, unless that is faint."""
    limits: dict[str, Any] = {}
    for kind, share in trial.shares.items():
        start = min(max(factor * share, 1e-6), _NO_LIMIT)
        most = max(start, _FAINT_SIGNAL * trial.noise) * (_SOFT_HEADROOM if kind == "soft" and factor >= 1 else 1)
        limits[f"{kind}_shares"] = _PRIOR_SHARE, rounded(start), rounded(most)
    return replace(trial.settings, **limits)


def _filled(settings: Settings, values: dict[str, Any]) -> Settings:
    return replace(
        settings, **{name: value for name, value in values.items() if getattr(settings, name) == "auto"}
    )


def _kurtosis(values: Floats) -> float:
    squares = ((values - values.mean()) / (np.ptp(values) or 1)) ** 2
    return float(np.mean(squares**2) / (squares.mean() ** 2 or 1))
