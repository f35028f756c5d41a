"""How near forecasts of numbers and of classes come. A figure that the rows cannot define is NaN."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from mixwell.aliases import Floats


def number_accuracy(forecast: Floats, y: Floats, weights: Floats) -> dict[str, float]:
    def root_mean_square(errors: Floats) -> float:
        unit = float(abs(errors).max()) or 1.0  # so that no square overflows
        return unit * math.sqrt(np.average((errors / unit) ** 2, weights=weights))

    rmse, spread = root_mean_square(forecast - y), root_mean_square(y - np.average(y, weights=weights))
    ratio = rmse / spread if np.ptp(y[weights > 0]) else math.nan
    return {
        "RMSE": rmse,
        "R-squared": 1 - ratio * ratio,
        "MAE": float(np.average(abs(forecast - y), weights=weights)),
    }


def class_accuracy(forecast: Floats, observed: Floats, weights: Floats) -> dict[str, float]:
    """Both have a column for each class, or one for the second of two. Of more, AUC and precision are averaged."""
    probabilities, flags = (
        each if each.shape[1] > 1 else np.column_stack([1 - each, each]) for each in (forecast, observed)
    )
    rankings = [_ranking(*pair, weights) for pair in zip(forecast.T, observed.T, strict=True)]
    defined = [each for each in rankings if each is not None] or [(math.nan, math.nan)]
    auc, average_precision = np.mean(defined, axis=0).tolist()
    is_right = probabilities.argmax(axis=1) == flags.argmax(axis=1)
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "AUC": auc,
        "average precision": average_precision,
        "Brier score": float(np.average(((forecast - observed) ** 2).sum(axis=1), weights=weights)),
        "log score": float(np.average(xlogy(flags, probabilities).sum(axis=1), weights=weights)),
    }


def decision_accuracy(
    says_yes: NDArray[np.bool_], is_yes: NDArray[np.bool_], weights: Floats
) -> dict[str, float]:
    def share(hits: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
        total = weights[among].sum()
        return float(weights[hits & among].sum() / total) if total else math.nan

    return {
        "accuracy": float(np.average(says_yes == is_yes, weights=weights)),
        "sensitivity": share(says_yes, is_yes),
        "specificity": share(~says_yes, ~is_yes),
        "precision": share(is_yes, says_yes),
    }


def _ranking(forecast: Floats, flags: Floats, weights: Floats) -> tuple[float, float] | None:
    """The area under the ROC curve and the average precision, if there are rows of both kinds.

    Importing scikit-learn's two, and their checks of the input, would cost a small fit more than its overview does.
    """
    ranks = np.unique(-forecast[weights > 0], return_inverse=True)[1]
    yes, no = (np.bincount(ranks, (weights * each)[weights > 0]) for each in (flags, 1 - flags))
    if not (yes.any() and no.any()):
        return None
    auc = no @ (yes.cumsum() - yes / 2) / (yes.sum() * no.sum())
    return float(auc), float(yes @ (yes.cumsum() / (yes + no).cumsum()) / yes.sum())
