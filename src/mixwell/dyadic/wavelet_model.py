"""The data reduced to what inference needs: one score and one log-odds for each node."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mixwell.checks import require_between, require_count, require_positive

from . import haar
from .checks import as_signal
from .trees import as_tree

_LARGEST_SCORE = 1e100


class WaveletModel:
    """A step function on a dyadic tree, seen through Gaussian noise. `DyadicCART` adds the inference."""

    def __init__(self, y: ArrayLike, depth: int | None = None, c: float = 3.0, noise_sd: float = 1.0) -> None:
        self.y = as_signal(y)
        self.n = n = len(self.y)
        self.depth = _checked_depth(n, depth)
        require_between("c", c, 1e-6, 1e6)
        require_positive("noise_sd", noise_sd)
        self.c, self.noise_sd = float(c), float(noise_sd)
        if (missing := np.isnan(self.y)).any():
            raise ValueError(f"the signal is missing at index {missing.argmax()}; denoise() accepts that")
        if max(self.y.max(), -self.y.min()) > _LARGEST_SCORE * self.noise_sd:
            raise ValueError(f"the signal exceeds {_LARGEST_SCORE:g} times noise_sd; check the units of both")

        #: Haar scores in units of the noise, shape (2^depth,). Entry 0 belongs to the constant.
        self.scores = haar.scores(self.y, self.depth)
        self.scores /= self.noise_sd
        self._log_split = -self.c * math.log(n)
        self._log_stop = math.log(-math.expm1(self._log_split))
        #: What each node adds to the log posterior of a tree, shape (2^depth,). Entry 0 is unused.
        self.log_odds = self.scores**2 * (n / (n + 1) / 2)
        self.log_odds += self._log_split + self._log_stop - math.log1p(n) / 2
        self.log_odds[0] = 0.0

    def log_likelihood(self, tree: Iterable[int] = ()) -> float:
        """The log density of the data given a tree, with the coefficients integrated out."""
        n, scores = self.n, self.scores[[0, *as_tree(tree, self.depth)]]
        fit = (scores @ scores * n / (n + 1) - len(scores) * math.log1p(n)) / 2
        return float(fit - self._sum_of_squares() / 2 - n * math.log(math.sqrt(2 * math.pi) * self.noise_sd))

    def log_prior(self, tree: Iterable[int] = ()) -> float:
        """The log prior probability of a tree: `p^nodes (1-p)^leaves`, normalised over the trees that fit."""
        size = len(as_tree(tree, self.depth))
        log_mass = self._log_stop
        for _ in range(self.depth):
            log_mass = np.logaddexp(self._log_stop, self._log_split + 2 * log_mass)
        return float(size * self._log_split + (size + 1) * self._log_stop - log_mass)

    def residual_sum_of_squares(self, tree: Iterable[int] = ()) -> float:
        """What least squares on a tree leaves unexplained, in units of the noise variance."""
        scores = self.scores[[0, *as_tree(tree, self.depth)]]
        return max(self._sum_of_squares() - float(scores @ scores), 0.0)

    def _sum_of_squares(self) -> float:
        standardised = self.y / self.noise_sd
        return float(standardised @ standardised)


def _checked_depth(n: int, depth: int | None) -> int:
    deepest = max((n & -n).bit_length() - 1 - (n.bit_count() == 1), 0)
    if deepest == 0:
        raise ValueError(
            f"the model needs an even number of points, at least 4, not {n}; denoise() takes any length"
        )
    if depth is None:
        return deepest
    require_count("depth", depth)
    if depth > deepest:
        raise ValueError(
            f"{n} points allow a depth of at most {deepest}, not {depth}: the length must be a multiple of "
            "2^depth and at least twice it; denoise() takes any length"
        )
    return int(depth)
