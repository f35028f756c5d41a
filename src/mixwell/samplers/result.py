"""What every sampler returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.diagnostics import Diagnosis, diagnose, to_arviz
from mixwell.diagnostics.convergence import WORST_RHAT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_PLOTTED = 20, 8


@dataclass(frozen=True, eq=False)
class SampleDiagnosis(Diagnosis):
    """A diagnosis of the draws, joined by what the sampler itself saw go wrong."""

    other_faults: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()

    @property
    def faults(self) -> list[str]:
        return [*super().faults, *self.other_faults]

    @property
    def verdict(self) -> str:
        if super().faults:
            return " ".join([super().verdict, *self.remedies])
        return " ".join([self.headline, self.figures, *self.remedies])


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Draws from several chains, and whether to trust them. Print it for a summary."""

    draws: NDArray[Any]  # (chain, draw, dimension); states that are not numbers are objects, (chain, draw)
    log_density: Floats  # (chain, draw)
    acceptance: Floats  # each chain's mean probability of accepting a move, after warm-up
    n_warmup: int  # steps of each chain before its draws
    thin: int
    n_nan: int = 0  # proposals rejected because their density was NaN
    n_divergences: int = 0  # Hamiltonian paths that broke down, after warm-up
    n_events: int = 0  # flips or bounces of a piecewise-deterministic sampler, after warm-up
    compiled: bool = False
    names: tuple[str, ...] | None = None
    tuning: dict[str, Any] = field(default_factory=dict)
    advice: str = ""  # the kernel's, for chains that have not converged

    @property
    def ladder(self) -> Any:
        """Under `Tempering`: the temperatures, swap rates, round trips and log normalising constant."""
        if "ladder" not in self.tuning:
            raise AttributeError("Only a run with kernel=Tempering(...) has a ladder.")
        return self.tuning["ladder"]

    @cached_property
    def diagnostics(self) -> SampleDiagnosis:
        """R-hat, ESS and Monte Carlo error of each coordinate; for other states, of the log density."""
        found = diagnose(self.log_density if self.draws.dtype == object else self.draws)
        problems = self._problems(found)
        remedies = [*problems.values(), *([self.advice] if self.advice and not found.converged else [])]
        return SampleDiagnosis(**vars(found), other_faults=tuple(problems), remedies=tuple(remedies))

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def verdict(self) -> str:
        nans = f" {self.n_nan:,} proposals had a NaN density and were rejected." if self.n_nan else ""
        return self.diagnostics.verdict + nans

    def _problems(self, found: Diagnosis) -> dict[str, str]:
        """Faults that the draws alone do not show, each with its remedy."""
        problems = {}
        if not found.sd.any() and np.all(self.draws == self.draws[:1, :1]):
            problems["no chain ever moved"] = "Propose smaller moves."
        elif found.converged and diagnose(self.log_density).rhat > WORST_RHAT:
            problems["the chains disagree on the log density"] = "Run the chains for longer."
        if self.n_divergences:
            problems[f"{self.n_divergences:,} of the paths diverged"] = (
                "Raise the kernel's acceptance, or reparametrise the model."
            )
        if "ladder" in self.tuning:
            problems |= self.ladder.problems
        return problems

    def _columns(self) -> tuple[list[str], Floats]:
        """The names of the diagnosed quantities, and their values, (chain, draw, quantity)."""
        if self.draws.dtype == object:
            return ["log density"], self.log_density[..., None]
        labels = self.names or [f"x{list(index) or ''}" for index in np.ndindex(self.draws.shape[2:])]
        return list(labels), self.draws.reshape(*self.log_density.shape, -1)

    def summary(self) -> str:
        """A table of the quantities, or of the worst twenty, followed by the verdict."""
        labels, found = self._columns()[0], self.diagnostics
        mean, sd, mcse, ess, rhat = map(np.ravel, (found.mean, found.sd, found.mcse, found.ess, found.rhat))
        shown = self._worst(_MOST_ROWS)
        width = max(len(labels[i]) for i in shown)
        lines = [f"{'':{width}} {'mean':>11} {'sd':>11} {'MC error':>9} {'ESS':>8} {'R-hat':>6}"]
        for i in shown:
            figures = f"{mean[i]:11.5g} {sd[i]:11.5g} {mcse[i]:9.2g} {ess[i]:8,.0f} {rhat[i]:6.3f}"
            lines.append(f"{labels[i]:{width}} {figures}")
        if len(shown) < len(labels):
            lines.append(f"These are the {len(shown)} of {len(labels):,} quantities with the lowest ESS.")
        return "\n".join([*lines, self.verdict])

    def __repr__(self) -> str:
        return self.summary()

    def _worst(self, n: int) -> list[int]:
        return sorted(np.argsort(np.ravel(self.diagnostics.ess))[:n].tolist())

    def _chosen(self, quantities: Sequence[int | str] | None) -> tuple[Floats, list[str]]:
        labels, values = self._columns()
        indices = []
        for quantity in self._worst(_MOST_PLOTTED) if quantities is None else quantities:
            if quantity not in (labels if isinstance(quantity, str) else range(len(labels))):
                raise ValueError(
                    f"There is no quantity {quantity!r}. Give a name, or 0 to {len(labels) - 1}."
                )
            indices.append(labels.index(quantity) if isinstance(quantity, str) else quantity)
        return values[..., indices], [labels[index] for index in indices]

    def plot_trace(self, quantities: Sequence[int | str] | None = None) -> "Figure":
        """Each chain's path and histogram. By default, for the eight quantities with the lowest ESS."""
        from mixwell.plots.traces import plot_traces

        return plot_traces(*self._chosen(quantities), title=self.diagnostics.headline)

    def plot_rank(self, quantities: Sequence[int | str] | None = None) -> "Figure":
        """Each chain's ranks among all the draws. They are uniform if the chains agree."""
        from mixwell.plots.traces import plot_ranks

        return plot_ranks(*self._chosen(quantities), title=self.diagnostics.headline)

    def to_arviz(self) -> Any:
        """An ArviZ data tree, with one variable for each name, or else the single variable `x`."""
        if self.names is None and self.draws.dtype != object:
            return to_arviz({"x": self.draws})
        labels, values = self._columns()
        return to_arviz(dict(zip(labels, np.moveaxis(values, 2, 0), strict=True)))
