"""Whether the rows that had each treatment are alike enough to be compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families.targets import or_ones
from mixwell.families.treatment import Treatment
from mixwell.io.words import counted, listing

# Crump and others (2009) keep propensities from 0.1 to 0.9. These limits are looser, and follow a rare arm down.
_LEAST_SHARE_OF_USUAL = 0.1
_MOST_POOR_SHARE = 0.02
_FEWEST_IN_AN_ARM = 20


@dataclass(frozen=True, eq=False, repr=False)
class Overlap:
    """Rows whose like almost never had one of the treatments. Their effects are extrapolated.

    Attributes
    ----------
    rows : ndarray of int
        Their positions, from 0.
    propensity : ndarray of shape (row,) or (row, arm)
        Every row's probability of treatment, or with several arms of each.
    range : tuple of float
        The least and the greatest of those.
    limits : tuple of float
        Outside these, a propensity counts as extreme. With several arms, each one's lower limit.
    reached : ndarray of shape (arm,)
        The share of the rows whose propensity for each arm is not extreme.
    is_poor : bool
        Whether over 2% of the rows have an extreme one, or an arm had fewer than 20 rows in training.
    """

    propensity: Floats
    least: Floats  # (arm,)
    weights: Floats
    smallest_arm: tuple[str, int]  # its label, and its rows in training

    @classmethod
    def of(cls, propensity: Floats, treatment: Treatment, sizes: list[float], weights: Floats | None) -> Self:
        """`propensity` has a column for each arm but the control."""
        if not treatment.arms:
            raise ValueError(
                "A dose has no overlap of arms. dose_response marks the doses that the data do not reach."
            )
        least, smallest = _LEAST_SHARE_OF_USUAL * np.minimum(treatment.shares, 0.5), int(np.argmin(sizes))
        label = (
            ("were not treated", "were treated")[smallest]
            if treatment.arms == [0, 1]
            else f"had {treatment.arms[smallest]!r}"
        )
        every = (
            propensity[:, 0] if len(least) == 2 else np.column_stack([1 - propensity.sum(axis=1), propensity])
        )
        return cls(every, least, or_ones(weights, len(every)), (label, round(sizes[smallest])))

    @property
    def limits(self) -> tuple[float, ...]:
        return (
            (float(self.least[1]), float(1 - self.least[0]))
            if self.propensity.ndim == 1
            else tuple(self.least.tolist())
        )

    @property
    def range(self) -> tuple[float, float]:
        counted_rows = self.propensity[self.weights > 0]
        return float(counted_rows.min()), float(counted_rows.max())

    @property
    def _is_extreme(self) -> NDArray[np.bool_]:
        every = (
            self.propensity
            if self.propensity.ndim == 2
            else np.column_stack([1 - self.propensity, self.propensity])
        )
        return every < self.least

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._is_extreme.any(axis=1) & (self.weights > 0))

    @property
    def reached(self) -> Floats:
        return np.average(~self._is_extreme, axis=0, weights=self.weights)

    @property
    def is_poor(self) -> bool:
        is_extreme = self.weights[self.rows].sum() > _MOST_POOR_SHARE * self.weights.sum()
        return bool(is_extreme or self.smallest_arm[1] < _FEWEST_IN_AN_ARM)

    @property
    def headline(self) -> str:
        (label, size), span = self.smallest_arm, "Propensities run from {:.2g} to {:.3g}.".format(*self.range)
        outside = (
            "outside {:.2g} to {:.3g}".format(*self.limits)
            if self.propensity.ndim == 1
            else "near 0 for some arm"
        )
        if size < _FEWEST_IN_AN_ARM:
            label = label.replace("were", "was") if size == 1 and label.startswith("were") else label
            return f"Overlap is poor, or cannot be judged: only {counted(size, 'row')} {label}. {span}"
        if not len(self.rows):
            return f"Overlap is good: no row has a propensity {outside}. {span}"
        count = f"{len(self.rows):,} of {len(self.propensity):,} rows have a propensity {outside}"
        return f"Overlap is {'poor' if self.is_poor else 'fair'}: {count}, so their effects are extrapolated. {span}"

    def __repr__(self) -> str:
        return self.headline + (
            f" Counting from 0, they are rows {listing(map(str, self.rows))}." * bool(len(self.rows))
        )
