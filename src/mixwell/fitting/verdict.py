"""The verdict on a fit: has it converged, how much would another seed change it, and what should be done."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.fitting.posterior import Posterior
from mixwell.terms.rows import Rows

# Monte Carlo error under this share of the posterior sd adds less than 5% to a prediction's total error.
_SMALL_SHARE = 0.3


def _without_means(found: Diagnosis) -> Diagnosis:
    """The fit near a training row is close to that row's target, which a model must not give away."""
    return replace(found, mean=np.full_like(found.mean, np.nan))


@dataclass(frozen=True, eq=False)
class FitDiagnostics:
    """Whether a fit's chains have converged. Print it for the verdict in words.

    Attributes
    ----------
    converged : bool
    verdict : str
    rhat, ess : float
        The medians, over the watched rows, of R-hat and of the bulk effective sample size.
    monte_carlo_error, posterior_sd : float
        How far the seed moves a new row's prediction, and the uncertainty that no sampling would remove.
    function, noise : Diagnosis
        Row by row, for the mean function and for the noise sd. `noise` is None if the model has none.
    groups : Diagnosis or None
        For the sds of the groups' effects.
    acceptance : dict
        Each move's acceptance rate after the warm-up.
    n_sweeps : int
        Of each chain, warm-up included.
    """

    function: Diagnosis  # of the mean function, at new rows that are like the training rows
    noise: Diagnosis | None  # of the noise sd; None if the model has none
    acceptance: dict[str, float]  # by move, after warm-up
    n_sweeps: int  # of each chain, warm-up included
    groups: Diagnosis | None = None

    @classmethod
    def assess(cls, posterior: Posterior, watched: Rows, acceptance: dict[str, float], n_sweeps: int) -> Self:
        def judged(draws: Floats) -> Diagnosis:
            return _without_means(diagnose(draws.reshape(posterior.n_chains, -1, *draws.shape[1:])))

        latent = posterior.latent(watched)
        noise = posterior.family.watched_noise(latent)
        sds = [each for term in posterior.draws.terms.values() for each in term.watched()]
        return cls(
            judged(posterior.family.mean(latent)),
            None if noise is None else judged(noise),
            acceptance,
            n_sweeps,
            judged(np.hstack(sds)) if sds else None,
        )

    @property
    def converged(self) -> bool:
        return all(each.converged for each in (self.function, self.noise, self.groups) if each is not None)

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
        """The sd over seeds of a new row's prediction, as a root mean square. Two seeds differ by 1.41 times it."""
        return float(np.sqrt(np.mean(self.function.spread**2)))

    @property
    def posterior_sd(self) -> float:
        """Of the mean function at a new row, as a root mean square."""
        return float(np.sqrt(np.mean(self.function.sd**2)))

    @property
    def verdict(self) -> str:
        headline = self.function.headline
        for name, other in (("the groups' sds", self.groups), ("the noise level", self.noise)):
            if self.function.converged and other is not None and not other.converged:
                headline = f"Not converged: the predictions have, but not {name}. {other.figures}"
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
            "groups": self.groups and self.groups.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        noise, groups = (saved.get(name) and Diagnosis.from_json(saved[name]) for name in ("noise", "groups"))
        acceptance = {str(move): float(rate) for move, rate in saved["acceptance"].items()}
        return cls(
            Diagnosis.from_json(saved["function"]),
            noise or None,
            acceptance,
            int(saved["n_sweeps"]),
            groups or None,
        )
