"""Negative binomial counts, whose mean is proportional to an exposure if there is one."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from mixwell.aliases import Floats
from mixwell.forest.arranging import arranged
from mixwell.forest.chain import advance, start_chain
from mixwell.forest.moves import make_schedule
from mixwell.forest.problem import ForestPrior, Outcome, Problem
from mixwell.forest.scales import ScalePrior
from mixwell.models.responses.base import Data, Latent, Response, numbers, require_rows
from mixwell.models.responses.chances import Chance
from mixwell.models.responses.priors import as_product, forest_prior

MAX_COUNT = 10**7  # Single precision holds every whole number up to here.
_PILOT_TREES, _PILOT_SWEEPS = 100, 120
_LEAST_LOG_SD, _MOST_LOG_SD = 0.3, 2.5


@dataclass(frozen=True, eq=False)
class Count(Response):
    """The mean is `exposure * exp(offset + forest)`, or the same with the forest's sign turned."""

    exposure: int | None  # the column
    is_reciprocal: bool

    quantity = "mean count"
    n_parameters = 1

    @staticmethod
    def check(y: Any) -> Floats:
        y = numbers(y, "y")
        require_rows(
            (y >= 0) & (y <= MAX_COUNT) & (y == y.round()),
            y,
            f"A count is a whole number from 0 to {MAX_COUNT:,}",
        )
        return y

    @classmethod
    def pose(cls, model: Any, data: Data, exposure: int | None) -> tuple[Self, Problem]:
        exposures, y = exposures_in(data.X, exposure), data.y
        n_rows = data.repeats.sum() or len(y)
        rate = (data.mean(y) or 0.5 / n_rows) / data.mean(exposures)
        offset = math.log(rate) if model.offset is None else float(model.offset)
        if abs(offset - math.log(rate)) > 10:
            raise ValueError(
                f"offset is on the log scale, and {offset:g} is far from the data's {math.log(rate):.3g}."
            )
        # The sd of the log rate, were all of the counts' spread beyond the Poisson's due to the columns.
        excess = data.mean(y * (y - 1)) / data.mean((rate * exposures) ** 2)
        forest_sd = float(np.clip(math.sqrt(math.log(max(excess, 1))), _LEAST_LOG_SD, _MOST_LOG_SD))
        counts, groups = np.unique(y, return_inverse=True)
        by_group = np.array([counts, np.bincount(groups, data.weights)])
        outcome = Outcome(
            y.astype(np.float32), data.repeats, by_row=exposures * math.exp(offset), by_group=by_group
        )
        problem = Problem(
            data.table, "reciprocal count", outcome, (as_product(forest_prior(model, forest_sd)),), 1
        )
        if _is_overdispersed(problem, data, exposures):
            return cls(offset, 1.0, exposure, True), problem
        # Each form starts with r on the side where its trees can move.
        return cls(offset, 1.0, exposure, False), problem._replace(
            family="count", first_parameter=100 * (1 + data.mean(y))
        )

    def parameters(self, scales: Floats) -> dict[str, Floats]:
        return super().parameters(scales) | {"size": scales[..., 2]}

    def link(self, forest: NDArray[Any]) -> Floats:
        return super().link(-forest if self.is_reciprocal else forest)

    def mean(self, latent: Latent) -> Floats:
        return np.exp(self.link(latent.forests[0])) * (
            1 if self.exposure is None else latent.X[:, self.exposure]
        )

    def variance(self, latent: Latent) -> Floats:
        mean = self.mean(latent)
        return mean + mean**2 / latent.scales[:, 2:]

    def observe(self, latent: Latent, chance: Chance) -> Floats:
        return chance.count(self.mean(latent), latent.scales[:, 2:])

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        mean, size = self.mean(latent), latent.scales[:, 2:]
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return ways + xlogy(y, mean / size) - (y + size) * np.log1p(mean / size)


def exposures_in(X: Floats, column: int | None) -> Floats:
    if column is None:
        return np.ones(len(X))
    require_rows(X[:, column] > 0, X[:, column], "An exposure must be a positive number")
    return X[:, column]


def _is_overdispersed(problem: Problem, data: Data, exposures: Floats) -> bool:
    """Whether the mean exceeds r, by a short regression on twice the counts' roots, of variance 1 + mean / r."""
    relative = exposures / data.mean(exposures)
    roots = 2 * np.sqrt((data.y + 3 / 8) / relative)
    roots -= roots.mean()
    outcome = Outcome(
        roots.astype(np.float32),
        relative * data.counts,
        ScalePrior(1.0, 3.0),
    )
    leaf = ScalePrior(max(float(roots.std()), 1.0) / math.sqrt(_PILOT_TREES), math.inf)
    pilot = arranged(
        Problem(
            data.table, "normal", outcome, (ForestPrior(_PILOT_TREES, problem.priors[0].log_shape, leaf),)
        )
    )
    schedule = make_schedule(data.table, {"grow_prune": 1, "shift": 1}, 2)
    chain = start_chain(pilot, schedule, _PILOT_SWEEPS, 1, np.random.default_rng(0))
    for _ in range(_PILOT_SWEEPS // 2):  # in short rounds, so that Ctrl-C is seen
        chain, _ = advance(pilot, chain, 2)
    return bool(chain.ensemble.scales[0] ** 2 > 2)
