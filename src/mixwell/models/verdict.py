"""The verdict on a fit: has it converged, how much would another seed change it, and what should be done."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.models.posterior import Posterior, spread_evenly
from mixwell.models.responses import Classes, Numeric
from mixwell.models.responses.base import Data

N_WATCHED_ROWS, _FEWEST_WATCHED_ROWS = 128, 8
# Monte Carlo error under this share of the posterior sd adds less than 5% to a prediction's total error.
_SMALL_SHARE = 0.3
_MOST_LEVERAGE = 0.75
_WATCHED_NOISES = 16


def _without_means(found: Diagnosis) -> Diagnosis:
    """The fit at a training row is close to that row's target, which a model must not give away."""
    return replace(found, mean=np.full_like(found.mean, np.nan))


@dataclass(frozen=True, eq=False)
class FitDiagnostics:
    function: Diagnosis  # of the mean function, at training rows spread evenly through the table
    noise: Diagnosis | None  # of the noise sd; None if the model has none
    acceptance: dict[str, float]  # by move, after warm-up
    n_sweeps: int  # of each chain, warm-up included
    leverage: float  # how far a watched row's own target pins its prediction, which a new row's does not

    @classmethod
    def assess(cls, posterior: Posterior, data: Data, acceptance: dict[str, float], n_sweeps: int) -> Self:
        response = posterior.response
        n_classes = len(response.classes) if isinstance(response, Classes) else 1
        rows = spread_evenly(len(data.X), max(N_WATCHED_ROWS // n_classes, _FEWEST_WATCHED_ROWS))
        latent = posterior.latent(data.X[rows])
        means = response.mean(latent)
        draws = means.reshape(posterior.n_chains, -1, *means.shape[1:])
        function = diagnose(draws)
        shares = draws.var(axis=1).mean(axis=0) / (response.variance(latent).mean(axis=0) + 1e-300)
        shares = shares.T * data.counts[rows]
        leverage = np.average(np.minimum(shares.T, 1), weights=function.spread**2 + 1e-300)
        noise = None
        if isinstance(response, Numeric) and response.noise == "varying":  # where sigma alone means nothing
            sds = response.noise_sd(latent)[:, spread_evenly(len(rows), _WATCHED_NOISES)]
            noise = _without_means(diagnose(sds.reshape(*draws.shape[:2], -1)))
        elif response.has_noise:
            noise = diagnose(posterior.parameters["sigma"])
        return cls(
            _without_means(function), noise, acceptance, n_sweeps, min(float(leverage), _MOST_LEVERAGE)
        )

    @property
    def converged(self) -> bool:
        return self.function.converged and (self.noise is None or self.noise.converged)

    @property
    def rhat(self) -> float:
        """The median over rows."""
        return float(np.median(self.function.rhat))

    @property
    def ess(self) -> float:
        """The median bulk effective sample size over rows."""
        return float(np.median(self.function.ess))

    @property
    def monte_carlo_error(self) -> float:
        """The sd over seeds of a new row's prediction, as a root mean square. Two seeds differ by 1.41 times it.

        Leaving a row out multiplies the chains' disagreement there by `1 / (1 - leverage)`.
        """
        return float(np.sqrt(np.mean(self.function.spread**2))) / (1 - self.leverage)

    @property
    def posterior_sd(self) -> float:
        """Of the mean function at a new row, as a root mean square."""
        return float(np.sqrt(np.mean(self.function.sd**2) / (1 - self.leverage)))

    @property
    def verdict(self) -> str:
        headline = self.function.headline
        if self.function.converged and self.noise is not None and not self.converged:
            headline = f"Not converged: the predictions have, but not the noise level. {self.noise.figures}"
        paragraphs = [headline, f"For the predictions, {self.function.figures}".replace(", The ", ", the ")]
        if self.monte_carlo_error > 0:
            paragraphs.append(
                f"Another seed would move a prediction by {'about' if self.function.n_chains > 1 else 'at least'} "
                f"{2**0.5 * self.monte_carlo_error:.2g}, where its posterior sd is {self.posterior_sd:.2g}."
            )
        return "\n".join(textwrap.fill(text, 100) for text in [*paragraphs, *self._advice()])

    def _advice(self) -> list[str]:
        if self.converged:
            return []
        if self.function.n_chains < 4:
            return ["Fit again with at least 4 chains."]
        longer = "Run for longer: a larger `thin`, or `extend` in Python."
        if self.function.stray_chains:
            return [
                "It may be stuck, or have found what the others missed. Fit again with more warm-up and chains."
            ]
        if not self.rhat > 1.05:
            return [longer]
        if self.monte_carlo_error <= _SMALL_SHARE * self.posterior_sd:
            usable = "Their average is steady enough to predict with, but the intervals are not an exact posterior's."
        else:
            usable = "Predictions depend on the seed, and the intervals are not an exact posterior's."
        return [
            f"Each chain covers only part of the posterior. {usable} Four times the chains would halve the "
            "seed's effect, which longer chains may not."
        ]

    def __str__(self) -> str:
        return self.verdict

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "function": self.function.to_json(),
            "noise": self.noise and self.noise.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        noise = None if saved["noise"] is None else Diagnosis.from_json(saved["noise"])
        acceptance = {str(move): float(rate) for move, rate in saved["acceptance"].items()}
        leverage = float(np.clip(saved["leverage"], 0, _MOST_LEVERAGE))
        return cls(
            Diagnosis.from_json(saved["function"]), noise, acceptance, int(saved["n_sweeps"]), leverage
        )
