"""Whether the predictions are right on average, and better than a trivial model's."""

import math

import numpy as np

from mixwell.forest.routing import Singles
from mixwell.interpretation.checks.evidence import Evidence, either, limit_for
from mixwell.interpretation.checks.results import Check
from mixwell.interpretation.left_out import log_predictive

_MOST_BIAS, _MOST_GROUP_BIAS = 0.1, 0.25  # in root mean square errors
_THIRDS = ("lowest", "middle", "highest")
_LEAST_SIGNAL = 0.25  # the forecasts' sd, over the errors'
_LEAST_GAIN, _GAIN_ERRORS, _MOST_ROW_GAIN = 0.002, 1.5, 5.0  # in the log score


def check_bias(evidence: Evidence) -> Check:
    sample = evidence.sample
    _, expected, observed = sample.residuals
    unit = abs(observed - expected).max() or 1.0
    errors = (observed - expected) / unit
    variances = errors**2
    if not sample.family.has_intervals:  # Where no event came, the errors alone would claim certainty.
        variances = np.maximum(
            variances, (expected * (1 - expected)).mean(axis=0) * (expected > 0) / unit**2 / 2
        )
    found = []
    for index, (ranked, own) in enumerate(zip(evidence.forecast_ranks.T, errors.T, strict=True)):
        size = math.sqrt(np.mean(own**2)) or 1.0
        groups = [("", np.arange(len(own)), _MOST_BIAS)]
        if np.std(expected[:, index] / unit) > _LEAST_SIGNAL * size:
            thirds = zip(_THIRDS, np.array_split(np.argsort(ranked), 3), strict=True)
            groups += [(f" for the {name} third of them", rows, _MOST_GROUP_BIAS) for name, rows in thirds]
        for where, rows, most in groups:
            bias, error = own[rows].mean(), math.sqrt(variances[rows, index].sum()) / len(rows)
            excess = abs(bias) / max(most * size, limit_for(8 * errors.shape[1]) * error)
            found.append((excess, bias / size, where, index))
    excess, bias, where, index = max(found)
    if excess <= 1:
        return Check("bias", True, "On average, the predictions are neither too high nor too low.")
    labels = sample.family.target_labels
    subject = (
        f"The probabilities of {labels[index]}" if len(labels) == errors.shape[1] > 1 else "The predictions"
    )
    finding = (
        f"{subject} are too {'low' if bias > 0 else 'high'}{where}, by {abs(bias):.2f} of a typical error."
    )
    plainer = evidence.switch(noise="constant", target_scale="linear") * evidence.offers_noise
    remedy = (
        f"For a mean that does not rest on the noise's shape, use {either(plainer)}."
        if plainer
        else "Leave the prior's settings at their defaults, and see that the chains have converged."
    )
    return Check("bias", False, finding, remedy)


def check_skill(evidence: Evidence) -> Check | None:
    """The trivial model predicts each row from the other rows' predictors, so it knows all but the columns."""
    sample = evidence.sample
    # An effect can be found where no column predicts the outcome.
    if "treatment" in sample.latent.rows.given or evidence.options.get("treatment") is not None:
        return None
    predictors = sample.forecast.predictors
    _, n_draws, n_rows = predictors.shape
    others = (np.arange(n_rows) + np.random.default_rng(0).integers(1, n_rows, (n_draws, n_rows))) % n_rows
    # Their fits have seen this row, so they are moved as far as leaving it out moves the average row.
    shuffled = np.take_along_axis(predictors, others[None], axis=2)
    shuffled += (predictors - sample.fitted.predictors).mean(axis=1, keepdims=True) * _common_share(evidence)
    trivial = log_predictive(sample.family, sample.latent._replace(predictors=shuffled), sample.y)
    own = (
        log_predictive(sample.family, sample.forecast, sample.y)
        if sample.are_precisions
        else sample.log_densities
    )
    gains = np.nan_to_num(own - trivial).clip(-_MOST_ROW_GAIN, _MOST_ROW_GAIN)
    if gains.mean() > max(_LEAST_GAIN, _GAIN_ERRORS * gains.std() / math.sqrt(n_rows)):
        return Check("skill", True, "It predicts better than a trivial model that ignores the columns.")
    return Check(
        "skill",
        False,
        "It predicts no better than a trivial model that ignores the columns.",
        "Read nothing into its importance or curves. It needs columns that bear on the target, or more rows.",
    )


def _common_share(evidence: Evidence) -> Singles:
    """Of each row's posterior variance, the part that the average over the rows has: shape (predictor, 1, row)."""
    fitted = evidence.sample.fitted.predictors
    own = fitted.var(axis=1, keepdims=True)
    return np.minimum(fitted.mean(axis=2, keepdims=True).var(axis=1, keepdims=True) / (own + 1e-30), 1)
