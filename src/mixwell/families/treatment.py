"""What a treatment is, and the basis in which its effect is expanded.

Arms are coded 0, 1, ..., with the control first, and each of the others has its own effect. A dose's response is
piecewise linear between knots, with one effect for each segment.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.terms.basis import to_hundredth

_N_SEGMENTS = 5
_DOSE_SD = 0.5  # of each basis function, as of a treatment given to half the rows


@dataclass(frozen=True)
class Treatment:
    arms: list[Any]  # their labels; empty for a dose
    shares: list[float]  # of the rows, in each arm
    knots: list[float]  # of a dose
    basis: list[list[float]]  # (effect, knot): orthogonal over the rows, and the first is a straight line
    compared: list[float]  # the two doses between which "the effect" is taken
    steps: list[float] = field(default_factory=list)  # where terms multiply, each effect begins above one

    def __post_init__(self) -> None:
        numbers = np.r_[self.shares, self.knots, np.ravel(self.basis), self.compared, self.steps]
        if self.arms:
            is_sound = len(self.shares) == len(self.arms) > 1 and all(0 < share < 1 for share in self.shares)
        else:
            shape = len(self.knots) - 1, len(self.knots)
            is_sound = (
                np.shape(self.basis) == shape
                and (len(self.compared), len(self.steps)) == (2, shape[0])
                and all(np.diff(self.knots) > 0)
            )
        if not (is_sound and np.isfinite(numbers).all()):
            raise ValueError("the treatment's description is damaged")

    @classmethod
    def learn(cls, arms: list[Any], values: Floats, weights: Floats) -> Self:
        if arms:
            shares = [np.average(values == arm, weights=weights) for arm in range(len(arms))]
            return cls(list(arms), np.clip(shares, 1e-3, 1 - 1e-3).tolist(), [], [], [])

        def quantiles(shares: Any) -> Floats:  # rounded, so that none is a row's dose
            found = np.quantile(values, shares, weights=weights, method="inverted_cdf")
            return np.array([to_hundredth(each, 5 * values.std()) for each in found])

        knots = np.unique(quantiles(np.linspace(0, 1, _N_SEGMENTS + 1)))
        hinges = np.maximum(knots - knots[:-1, None], 0) / values.std()
        at_rows = np.array([np.interp(values, knots, hinge) for hinge in hinges])
        covariance = np.atleast_2d(np.cov(at_rows, aweights=weights, ddof=0)) + 1e-6 * np.eye(len(hinges))
        centred = hinges - np.average(at_rows, axis=1, weights=weights)[:, None]
        basis = _DOSE_SD * np.linalg.solve(np.linalg.cholesky(covariance), centred)
        compared = np.unique(quantiles([0.25, 0.75]))
        steps = quantiles(
            np.arange(1, len(knots)) / len(knots)
        )  # Of six, two have the quartiles in their middles.
        return cls(
            [],
            [],
            knots.tolist(),
            basis.round(4).tolist(),
            (compared if len(compared) > 1 else knots[[0, -1]]).tolist(),
            steps.tolist(),
        )

    @property
    def n_effects(self) -> int:
        return len(self.arms or self.knots) - 1

    @property
    def comparisons(self) -> list[tuple[float, float]]:
        """The treatment and the control of each effect that is reported by default."""
        return [(arm, 0) for arm in range(1, len(self.arms))] or [(self.compared[1], self.compared[0])]

    def spell(self, value: float) -> str:
        return str(self.arms[int(value)]) if self.arms else f"{value:g}"

    def multipliers(self, values: Floats, multiplies: bool) -> Floats:
        """Of each effect, shape (effect, row). Where terms multiply they can only be 0 or 1, so a dose goes in steps.

        Elsewhere they are centred, which keeps the effects apart from the baseline.
        """
        if self.arms:
            is_in_arm = values == np.arange(1, len(self.arms))[:, None]
            return is_in_arm - np.array(self.shares[1:])[:, None] * (not multiplies)
        if multiplies:
            return (values > np.array(self.steps)[:, None]).astype(np.float64)
        return np.array([np.interp(values, self.knots, line) for line in self.basis])
