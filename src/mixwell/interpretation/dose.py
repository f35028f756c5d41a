"""The average outcome at each dose, and where the data do not reach."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from mixwell.aliases import Floats
from mixwell.fitting.posterior import interval
from mixwell.terms.basis import to_hundredth

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL = 0.98  # of the doses, about their predictions
_LEAST_REACHED = 0.75  # of the rows
_N_BINS, _FEWEST_IN_A_BIN = 20, 5


class Reach(NamedTuple):
    """Which doses training saw."""

    errors: list[float]  # the usual limits of a dose less its prediction
    edges: list[float]
    is_filled: list[bool]  # for each bin between those

    @classmethod
    def of(cls, doses: Floats, predicted: Floats, weights: Floats, knots: list[float]) -> Self:
        limits = np.quantile(
            doses - predicted, [(1 - _USUAL) / 2, (1 + _USUAL) / 2], weights=weights, method="inverted_cdf"
        )
        n_bins = int(np.clip(min(len(np.unique(doses)) / 2, weights.sum() / 25), 3, _N_BINS))
        counts, edges = np.histogram(
            doses.clip(knots[0], knots[-1]), n_bins, (knots[0], knots[-1]), weights=weights
        )
        errors = [to_hundredth(limit, 5 * doses.std()) for limit in limits]
        return cls(errors, edges.tolist(), (counts >= _FEWEST_IN_A_BIN).tolist())

    def share(self, dose: float, predicted: Floats, weights: Floats) -> float:
        """Of the rows whose like had about this dose."""
        (low, high), place = self.errors, np.searchsorted(self.edges[1:-1], dose)
        is_seen = self.edges[0] <= dose <= self.edges[-1] and self.is_filled[place]
        return is_seen * float(
            np.average((low <= dose - predicted) & (dose - predicted <= high), weights=weights)
        )


@dataclass(frozen=True, eq=False, repr=False)
class DoseResponse:
    """The average outcome of some rows, had they all each dose or arm.

    Attributes
    ----------
    doses : list
    mean, lower, upper : ndarray of shape (dose,)
        The posterior mean, and its pointwise interval.
    draws : ndarray of shape (chain, draw, dose)
    reached : ndarray of shape (dose,)
        The share of the rows whose like had about that dose in training.
    is_extrapolated : ndarray of bool
        Where that is under 75%, so that the curve rests on the model and not on the data.
    table : polars.DataFrame
        All but the draws, with one line for each dose.
    """

    doses: list[Any]
    draws: Floats
    reached: Floats
    level: float

    @property
    def mean(self) -> Floats:
        return self.draws.mean(axis=(0, 1))

    @property
    def lower(self) -> Floats:
        return interval(np.concatenate(self.draws), self.level)[:, 0]

    @property
    def upper(self) -> Floats:
        return interval(np.concatenate(self.draws), self.level)[:, 1]

    @property
    def is_extrapolated(self) -> Any:
        return self.reached < _LEAST_REACHED

    @property
    def table(self) -> pl.DataFrame:
        names = ("mean", "lower", "upper", "reached", "is_extrapolated")
        return pl.DataFrame(
            {"dose": pl.Series(self.doses, strict=False)} | {name: getattr(self, name) for name in names}
        )

    def plot(self) -> Figure:
        """Draw the curve, with a cross at each dose that is extrapolated, as a matplotlib figure."""
        from mixwell.plots.models import Axis, plot_dependence

        is_dose = all(isinstance(dose, float) for dose in self.doses)
        grid = np.array(self.doses if is_dose else range(len(self.doses)), float)
        axis = Axis(
            "dose" if is_dose else "arm", grid, None if is_dose else list(map(str, self.doses)), is_dose
        )
        figure = plot_dependence([axis], self.mean, self.lower, self.upper, "average outcome", [])
        if (flagged := self.is_extrapolated).any():
            points = (grid[flagged], self.mean[flagged])[:: 1 if is_dose else -1]
            figure.axes[0].plot(*points, "x", color="crimson", label="extrapolated")
            figure.axes[0].legend()
        return figure

    def __repr__(self) -> str:
        lines = [
            f"  {dose:{'.4g' if isinstance(dose, float) else ''}}: {mean:.4g} ({lower:.4g} to {upper:.4g})"
            + ", extrapolated" * flagged
            for dose, mean, lower, upper, _, flagged in self.table.rows()
        ]
        return "\n".join(
            [f"The average outcome under each treatment, with its {self.level:.0%} interval:", *lines]
        )
