"""How well a model predicts some rows, and whether its uncertainty is the right size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mixwell.aliases import Floats
from mixwell.checks import require_level
from mixwell.families import Family, Latent
from mixwell.families.accuracy import decision_accuracy
from mixwell.families.noise import StratifiedNoise
from mixwell.families.targets import or_ones
from mixwell.fitting.posterior import Posterior, interval
from mixwell.io.words import counted
from mixwell.terms.rows import Rows

LEVELS = (0.5, 0.8, 0.9, 0.95)
_MOST_GROUPS, _FEWEST_IN_A_GROUP = 10, 10


@dataclass(frozen=True, repr=False)
class Scores:
    """A model's accuracy and calibration on some rows, beside those of a baseline that ignores the columns.

    Attributes
    ----------
    figures : dict
        For a number: RMSE, R-squared, MAE, CRPS and the coverage of predictive intervals. For classes: accuracy,
        AUC, average precision and Brier score; for two, also sensitivity, specificity and precision. For survival:
        concordance. For all: the log score, which is the mean log predictive density, so that higher is better.
    baseline : dict
        Those of the figures that a trivial model has. It gives every row these rows' own mean, distribution
        or shares of the classes.
    calibration : list
        For groups of rows with like forecasts: the mean that was expected, the one observed, and its standard error.
    threshold : float or None
        For two classes, the probability above which a row is given to the second.
    method : str
        How the rows were kept from the fit, if `mixwell fit` did that.
    """

    n_rows: int
    figures: dict[str, float]
    calibration: list[list[float]]
    baseline: dict[str, float] = field(default_factory=dict)
    threshold: float | None = None
    method: str = ""

    @property
    def lines(self) -> list[tuple[str, str, str]]:
        """Each figure's name, and as text its value and the baseline's."""
        return [
            (name, _spelt(name, value), _spelt(name, self.baseline.get(name)))
            for name, value in self.figures.items()
        ]

    @property
    def headline(self) -> str:
        """The first figure and the baseline's, in a sentence."""
        found = [
            f"{name} {value}" + f", against {trivial} for a baseline that ignores the columns" * bool(trivial)
            for name, value, trivial in self.lines[:1]
        ]
        return (
            ": ".join([counted(self.n_rows, "row") + f" ({self.method})" * bool(self.method), *found]) + "."
        )

    def __repr__(self) -> str:
        width = max(map(len, self.figures), default=0)
        table = [
            f"  {name:{width}}  {value:>10}  {trivial:>10}".rstrip()
            for name, value, trivial in [("", "model", "baseline"), *self.lines]
        ]
        if self.threshold is not None:
            table.append(
                f"  Accuracy, sensitivity, specificity and precision are at a threshold of {self.threshold:g}."
            )
        return "\n".join([self.headline, *table])

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Scores:
        figures, baseline = (
            {str(name): float(value) for name, value in each.items()}
            for each in (saved["figures"], saved.get("baseline", {}))
        )
        groups = np.array(saved["calibration"], float).reshape(-1, 3).tolist()
        threshold = None if saved.get("threshold") is None else float(saved["threshold"])
        return Scores(
            int(saved["n_rows"]), figures, groups, baseline, threshold, str(saved.get("method", ""))
        )


def _spelt(name: str, value: float | None) -> str:
    return "" if value is None else format(value, ".1%" if "cover" in name else ".4g")


@dataclass(frozen=True, eq=False)
class Forecasts:
    """What was foreseen of each row, and what came. Several fits' can be joined, and scored as one."""

    family: Family
    y: NDArray[Any]
    weights: Floats
    means: dict[str, Floats]  # each row's part in the figures that are averages
    calibration: Floats  # the three results of the family's, side by side

    @classmethod
    def of(
        cls, posterior: Posterior, rows: Rows, y: NDArray[Any], weights: Floats | None, n_jobs: int | None
    ) -> Self:
        family, n_draws, noise = posterior.family, len(posterior.draws), StratifiedNoise(len(posterior.draws))
        of_intervals = [f"{level:.0%} intervals cover" for level in LEVELS]
        names = ["log score", *["CRPS", *of_intervals] * family.has_intervals]

        def by_row(latent: Latent, part: slice) -> Floats:
            columns = [logsumexp(family.log_density(latent, y[part]), axis=0) - math.log(n_draws)]
            if family.has_intervals:
                observations = family.observe(latent, noise)
                spread = _half_mean_difference(np.sort(observations.T), np.ones(n_draws))
                columns.append(abs(observations - y[part]).mean(axis=0) - spread)
                limits = (family.limits(interval(observations, level)).T for level in LEVELS)
                columns += [(lower <= y[part]) & (y[part] <= upper) for lower, upper in limits]
            return np.column_stack([*columns, *family.calibration(latent, y[part])])

        table = posterior.reduce(rows, by_row, n_jobs)
        means = dict(zip(names, table.T, strict=False))
        return cls(family, y, or_ones(weights, len(y)), means, table[:, len(names) :])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        y, weights, calibration = (
            np.concatenate([vars(part)[name] for part in parts]) for name in ("y", "weights", "calibration")
        )
        means = {name: np.concatenate([part.means[name] for part in parts]) for name in parts[0].means}
        return cls(parts[0].family, y, weights, means, calibration)

    def scores(self, threshold: float | None = None, method: str = "") -> Scores:
        y, weights, (forecast, expected, observed) = self.y, self.weights, np.hsplit(self.calibration, 3)
        figures = self.family.accuracy(forecast, observed, y, weights)
        usual = np.average(observed, axis=0, weights=weights)
        baseline = self.family.accuracy(np.tile(usual, (len(y), 1)), observed, y, weights)
        if "accuracy" in figures and observed.shape[1] == 1:  # of two classes
            threshold = 0.5 if threshold is None else require_level(threshold, "threshold")
            figures |= decision_accuracy(forecast[:, 0] > threshold, observed[:, 0] > 0, weights)
            baseline |= decision_accuracy(np.full(len(y), usual[0] > 0.5), observed[:, 0] > 0, weights)
            baseline["precision"] = float(usual[0])  # of rows picked at random
        elif threshold is not None:
            raise ValueError("A threshold is for a target of two classes. Leave it out.")
        figures |= {name: float(np.average(each, weights=weights)) for name, each in self.means.items()}
        if "CRPS" in figures:
            order = np.argsort(y)
            baseline["CRPS"] = float(_half_mean_difference(y[order], weights[order]))
        if "R-squared" in baseline:
            baseline["R-squared"] = 0.0  # and not its rounding error
        figures = {name: value for name, value in figures.items() if math.isfinite(value)}
        baseline = {name: baseline[name] for name in figures if math.isfinite(baseline.get(name, math.nan))}
        groups = _calibration(
            forecast.ravel(), expected.ravel(), observed.ravel(), weights.repeat(observed.shape[1])
        )
        return Scores(len(y), figures, groups, baseline, threshold, method)


class Evaluation(Scores):
    """`Scores` that still have each row's forecast, so that the decision threshold can be changed."""

    def __init__(self, forecasts: Forecasts) -> None:
        super().__init__(**vars(forecasts.scores()))
        self.forecasts = forecasts

    def at_threshold(self, threshold: float) -> Scores:
        """The scores when a row is given to the second of two classes if its probability is above `threshold`."""
        return self.forecasts.scores(threshold)


def scores_of(
    posterior: Posterior, rows: Rows, y: NDArray[Any], weights: Floats | None, n_jobs: int | None
) -> Scores:
    return Forecasts.of(posterior, rows, y, weights, n_jobs).scores()


def _half_mean_difference(ranked: Floats, weights: Floats) -> Floats:
    """Half the mean distance between two draws, along a last axis that is sorted."""
    below = (weights.cumsum() / weights.sum())[:-1]
    return np.diff(ranked) @ (below * (1 - below))


def _calibration(forecast: Floats, expected: Floats, observed: Floats, weights: Floats) -> list[list[float]]:
    """No group is so small that it gives a row away."""
    # Ties are broken at random, since rows are often sorted by their target.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    order = shuffled[np.argsort(forecast[shuffled], kind="stable")]
    n_groups, groups = min(_MOST_GROUPS, len(order) // _FEWEST_IN_A_GROUP), []
    for rows in np.array_split(order, n_groups) if n_groups else []:
        shares, errors = weights[rows] / weights[rows].sum(), observed[rows] - expected[rows]
        variance = shares**2 @ (errors - shares @ errors) ** 2
        if np.ptp(observed[rows]) == 0 and observed[rows[0]] in (0, 1):  # That spread would claim certainty.
            variance = max(variance, shares**2 @ abs(errors))
        groups.append([shares @ expected[rows], shares @ observed[rows], math.sqrt(variance)])
    return [group for group in np.array(groups, float).tolist() if np.isfinite(group).all()]
