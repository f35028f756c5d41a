"""Targets that the model all but rules out, and that pull on the fit."""

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.interpretation.checks.evidence import FALSE_ALARMS, Evidence
from mixwell.interpretation.checks.results import Check
from mixwell.interpretation.left_out import LeftOut

_LEAST_DISTANCE = 4.5  # in predictive sds
_LEAST_PULL = 0.03  # as a share of all the rows' squared slopes
_GROSS_RATIO = 3.0  # to the furthest of the other rows
_SMALL_TABLE_RATIO, _SMALL_TABLE_DISTANCE = 5.0, 3.0
_ABSORBING_LEVERAGE = 0.6
_N_SUSPECTS, _N_EXTREMES, _SCREENING_DRAWS = 80, 10, 2


def check_outliers(evidence: Evidence) -> tuple[Check, bool]:
    """Also whether they stand so far apart that the other checks mostly measure them."""
    sample, training = evidence.sample, evidence.training
    n_rows = len(training.data.y)
    suspects = sample if np.array_equal(sample.places, np.arange(n_rows)) else _suspects(evidence)
    draws, y = suspects.observations, suspects.y
    errors = abs(y - draws[:, draws.shape[1] // 2])
    distances = errors / np.maximum(_sds(draws), 0.1 * np.median(_sds(sample.observations)) + 1e-300)
    # A density times its distance from the centre bounds the tail beyond, for any tail as light as Cauchy's.
    is_far = (distances > _LEAST_DISTANCE) & (np.exp(suspects.log_densities) * errors < FALSE_ALARMS / n_rows)
    # In a small table one wild row sets the noise, and cannot be many sds from anything.
    is_far |= distances > max(_SMALL_TABLE_DISTANCE, _SMALL_TABLE_RATIO * np.sort(distances)[-2:][0])
    # Trees may pass right through a wild target, and no draw then shows what the other rows would predict.
    is_apart = _stands_apart(y, training.data.y)
    is_absorbed = is_apart & (suspects.cavity.leverages > _ABSORBING_LEVERAGE)
    distances[is_absorbed] = np.inf
    is_far |= is_absorbed
    is_usual = ~np.isin(sample.places, suspects.places[is_far])
    pull = np.square(suspects.cavity.pulls[:, is_far]).sum(axis=1)
    others = np.square(sample.cavity.pulls[:, is_usual]).mean(axis=1) * n_rows if is_usual.any() else 0
    if not (is_absorbed.any() or np.any(pull > _LEAST_PULL * (pull + others))):
        return Check("outliers", True, "No outlier pulls on the fit."), False
    # A wild target drags its neighbours' predictions far from theirs, and they are not to blame.
    is_blamed = is_far & is_apart if (is_far & is_apart).any() else is_far
    worst = np.flatnonzero(is_blamed)[np.argsort(-distances[is_blamed])]
    rows = tuple(dict.fromkeys(training.row_numbers[suspects.places[worst]].tolist()))
    subject = (
        "One row's target is an outlier" if len(rows) == 1 else f"{len(rows):,} rows' targets are outliers"
    )
    finding = f"{subject}, far from what the other rows predict, and the fit is pulled that way."
    remedy = "Correct or drop any that is a mistake, or a code for a missing value."
    if evidence.offers_noise and evidence.switch(noise="student"):
        beside = "".join(f" with {each}" for each in evidence.switch(target_scale="linear"))
        remedy += f' If they are real, noise="student"{beside} keeps them from swaying the rest.'
    is_gross = is_apart[worst[0]] or distances[worst[0]] > _GROSS_RATIO * distances[~is_far].max(initial=0)
    return Check("outliers", False, finding, remedy, rows), bool(is_gross)


def _stands_apart(y: Floats, targets: Floats) -> NDArray[np.bool_]:
    """Whether each lies beyond a gap that is several times as wide as all the targets on its inner side."""
    is_apart = np.zeros(len(y), np.bool_)
    for sign in (1, -1):
        ranked = np.sort(sign * targets)
        n_few = max(len(ranked) // 50, 1)
        tail = ranked[-n_few - 1 :]
        spans = tail[:-1] - ranked[n_few]
        if (is_gap := (np.diff(tail) > _GROSS_RATIO * spans) & (spans > 0)).any():
            is_apart |= sign * y > tail[is_gap.argmax()]
    return is_apart


def _sds(draws: Floats) -> Floats:
    unit = abs(draws).max(axis=1) + 1e-300  # so that no square overflows
    return unit * (draws / unit[:, None]).std(axis=1)


def _suspects(evidence: Evidence) -> LeftOut:
    """Of all the rows, those that a draw or two fit worst, and those with the most extreme targets."""
    posterior, training = evidence.sample.posterior, evidence.training
    data, are_precisions = training.data, training.specification.model.weights_are_precisions
    densities = posterior.thinned(_SCREENING_DRAWS).reduce(
        data.rows, lambda latent, part: posterior.family.log_density(latent, data.y[part]).mean(axis=0)
    )
    by_target = np.argsort(data.y)
    places = np.r_[np.argsort(densities)[:_N_SUSPECTS], by_target[:_N_EXTREMES], by_target[-_N_EXTREMES:]]
    return LeftOut.at(posterior, data, np.unique(places), are_precisions)
