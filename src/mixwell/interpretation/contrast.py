"""The mean function's average over one table of rows, against its average over another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.checks import require_choice, require_level
from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.fitting.posterior import Posterior
from mixwell.interpretation.dependence import average_over_rows
from mixwell.interpretation.effects import AverageEffect
from mixwell.io.words import printable
from mixwell.terms.rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class ClassContrast:
    """A contrast in the probability of each of three or more classes. Index it by a class for that one's alone.

    Attributes
    ----------
    classes : list
    value : ndarray of shape (class,)
        The posterior means.
    interval : ndarray of shape (class, 2)
        The equal-tailed credible intervals, of probability `level`.
    draws : ndarray of shape (chain, draw, class)
    diagnostics : Diagnosis
        Whether the chains agree on these contrasts.
    """

    draws: Floats
    level: float
    classes: list[Any]

    @property
    def value(self) -> Floats:
        return self.draws.mean(axis=(0, 1))

    @property
    def interval(self) -> Floats:
        return np.array([self[label].interval for label in self.classes])

    @cached_property
    def diagnostics(self) -> Diagnosis:
        return diagnose(self.draws)

    def __getitem__(self, label: Any) -> AverageEffect:
        if label not in self.classes:
            raise KeyError(f"{label!r} is not one of the classes.")
        return AverageEffect(self.draws[..., self.classes.index(label)], self.level)

    def __repr__(self) -> str:
        return "\n".join(f"{printable(str(label))}: {self[label]}" for label in self.classes)


def contrast(
    posterior: Posterior, tables: list[tuple[Rows, Floats]], scale: str, level: float
) -> AverageEffect | ClassContrast:
    """Each of the two tables has its rows' weights."""
    require_choice("scale", scale, ("difference", "ratio"))
    level, labels = require_level(level), posterior.family.labels
    first, second = (average_over_rows(posterior, rows, weights) for rows, weights in tables)
    if scale == "ratio" and not ((second > 0).all() or (second < 0).all()):
        raise ValueError('The average over X_b may be 0, so a ratio has no mean. Use scale="difference".')
    draws = first / second if scale == "ratio" else first - second
    draws = draws.reshape(posterior.n_chains, -1, *draws.shape[1:])
    return ClassContrast(draws, level, labels) if labels else AverageEffect(draws, level)
