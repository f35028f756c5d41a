"""What every sampler returns."""

import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_level
from mixwell.diagnostics import Diagnosis, Estimate, diagnose, to_arviz
from mixwell.diagnostics.convergence import WORST_RHAT
from mixwell.samplers.layout import Layout
from mixwell.samplers.quantiles import quantile_with_error
from mixwell.samplers.sticking import sticky_region

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_PLOTTED = 20, 20
_MOST_EXAMINED = 200
Quantities = str | int | Sequence[int | str] | None


@dataclass(frozen=True, eq=False)
class SampleDiagnosis(Diagnosis):
    """A diagnosis of the draws, joined by the faults that the sampler itself observed."""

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
    """Draws from several chains, and whether to trust them. Print it for a summary.

    ``found[name]`` is one parameter's draws, of shape (chain, draw) followed by its own shape.

    Attributes
    ----------
    draws : ndarray of shape (chain, draw, dimension)
        Named parameters lie end to end. States that are not numbers are objects, (chain, draw).
    log_density : ndarray of shape (chain, draw)
        As your function gives it, with no Jacobian.
    acceptance : ndarray of shape (chain,)
        The mean probability of accepting a proposal, after warm-up.
    n_warmup, thin : int
        Each chain's steps before its draws, and for each draw.
    n_nan : int
        Proposals rejected because their density was NaN.
    n_divergences : int
        Hamiltonian paths that broke down, after warm-up.
    n_events : int
        Flips or bounces of a piecewise-deterministic sampler, after warm-up.
    compiled : bool
        Whether the sampler ran compiled.
    names : tuple of str or None
        One for each coordinate of `draws`, such as ``theta[3]``.
    tuning : dict
        What each chain tuned. For a bounded parameter it is on the log or logit scale.
    """

    draws: NDArray[Any]
    log_density: Floats
    acceptance: Floats
    n_warmup: int
    thin: int
    n_nan: int = 0
    n_divergences: int = 0
    n_events: int = 0
    compiled: bool = False
    names: tuple[str, ...] | None = None
    tuning: dict[str, Any] = field(default_factory=dict)
    advice: str = ""  # the kernel's, for chains that have not converged
    layout: Layout | None = None
    nearby_acceptance: Floats | None = None  # (chain, draw), of the steps just before each draw
    is_continuous: bool = False
    problems: dict[str, str] = field(default_factory=dict)  # faults of the bounds, each with its remedy

    def keys(self) -> tuple[str, ...]:
        """The names of the parameters, so that ``dict(found)`` holds them all."""
        return () if self.layout is None else self.layout.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> Floats:
        labels, values = self._columns()
        if self.layout is not None and name in self.layout.names:
            return self.layout.split(values)[name]
        if name not in labels:
            raise KeyError(
                f"There is no parameter {name!r}. Choose from {reprlib.repr(self.keys() or labels)}."
            )
        return values[..., labels.index(name)]

    def mean(self, name: str | None = None) -> Estimate:
        """The posterior mean, with its Monte Carlo error.

        Parameters
        ----------
        name : str, optional
            A parameter, or one coordinate such as ``"theta[3]"``. By default, every coordinate.

        Returns
        -------
        Estimate
            Its `value` and `error` have the parameter's shape.
        """
        found = self.diagnostics if name is None else diagnose(self[name])
        return _estimate(found.mean, found.mcse)

    def quantile(self, probability: float, name: str | None = None) -> Estimate:
        """A posterior quantile, with its Monte Carlo error.

        Parameters
        ----------
        probability : float
            Between 0 and 1.
        name : str, optional
            As for `mean`.

        Returns
        -------
        Estimate
            Its `value` and `error` have the parameter's shape.
        """
        require_level(probability, "probability")
        return _estimate(
            *quantile_with_error(self._columns()[1] if name is None else self[name], probability)
        )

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
        """Whether the draws passed every check. `verdict` names those that failed."""
        return self.diagnostics.converged

    @property
    def verdict(self) -> str:
        """The judgement in words, with each fault and its remedy."""
        nans = f" {self.n_nan:,} proposals had a NaN density and were rejected." if self.n_nan else ""
        return self.diagnostics.verdict + nans

    def _problems(self, found: Diagnosis) -> dict[str, str]:
        """Faults that the draws alone do not show, each with its remedy."""
        problems = dict(self.problems)
        if not found.sd.any() and np.all(self.draws == self.draws[:1, :1]):
            problems["no chain ever moved"] = "Propose smaller moves."
        elif found.converged and diagnose(self.log_density).rhat > WORST_RHAT:
            problems["the chains disagree on the log density"] = "Run the chains for longer."
        if region := self._sticky_region(found):
            problems[region] = (
                "The draws may miss much of that region. Declare any bounds there with bounds=, or "
                "reparametrise: non-centre a hierarchical model."
            )
        if self.n_divergences:
            problems[f"{self.n_divergences:,} of the paths diverged"] = (
                "Reparametrise the model, or take shorter steps, or try the default kernel."
            )
        if "ladder" in self.tuning:
            problems |= self.ladder.problems
        return problems

    def _sticky_region(self, found: Diagnosis) -> str | None:
        if not (self.is_continuous and found.sd.any()):
            return None
        labels, values = self._columns()
        examined = _lowest(found.ess, _MOST_EXAMINED)
        given = self.log_density, self.nearby_acceptance, float(np.median(found.ess))
        return sticky_region(values[..., examined], [labels[k] for k in examined], *given)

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
        shown = _lowest(found.ess, _MOST_ROWS)
        width = max(len(labels[i]) for i in shown)
        means = {i: _to_its_error(mean[i], mcse[i]) for i in shown}
        mean_width = max(11, *map(len, means.values()))
        lines = [f"{'':{width}} {'mean':>{mean_width}} {'sd':>11} {'MC error':>9} {'ESS':>8} {'R-hat':>6}"]
        for i in shown:
            figures = f"{means[i]:>{mean_width}} {sd[i]:11.5g} {mcse[i]:9.2g} {ess[i]:8,.0f} {rhat[i]:6.3f}"
            lines.append(f"{labels[i]:{width}} {figures}")
        if len(shown) < len(labels):
            lines.append(f"These are the {len(shown)} of {len(labels):,} quantities with the lowest ESS.")
        return "\n".join([*lines, self.verdict])

    def __repr__(self) -> str:
        return self.summary()

    def _chosen(self, quantities: Quantities) -> tuple[Floats, list[str], str]:
        """The values and labels to plot, and a title that says if any are left out."""
        (labels, values), title = self._columns(), self.diagnostics.headline
        if quantities is None:
            indices = _lowest(self.diagnostics.ess, _MOST_PLOTTED)
            if len(indices) < len(labels):
                title += (
                    f"\nThese are the {len(indices)} of {len(labels):,} quantities with the lowest ESS. "
                    "Name others to see them."
                )
        else:
            listed = [quantities] if isinstance(quantities, str | int) else quantities
            indices = [index for quantity in listed for index in self._indices(quantity, labels)]
        return values[..., indices], [labels[index] for index in indices], title

    def _indices(self, quantity: int | str, labels: list[str]) -> Sequence[int]:
        if isinstance(quantity, str):
            if self.layout is not None and quantity in self.layout.names:
                return range(len(labels))[self.layout.slices[quantity]]
            if quantity in labels:
                return [labels.index(quantity)]
        elif quantity in range(len(labels)):
            return [quantity]
        raise ValueError(f"There is no quantity {quantity!r}. Give a name, or 0 to {len(labels) - 1}.")

    def plot_trace(self, quantities: Quantities = None) -> Figure:
        """Draw each chain's path and histogram.

        Parameters
        ----------
        quantities : str, int or a sequence of them, optional
            Parameters, coordinates such as ``"theta[3]"``, or positions. By default all; or, if there are
            over twenty, those with the lowest ESS, and the title says so.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mixwell.plots.traces import plot_traces

        values, labels, title = self._chosen(quantities)
        return plot_traces(values, labels, title=title)

    def plot_rank(self, quantities: Quantities = None) -> Figure:
        """Draw each chain's ranks among all the draws. They are uniform if the chains agree.

        Parameters
        ----------
        quantities : str, int or a sequence of them, optional
            As for `plot_trace`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mixwell.plots.traces import plot_ranks

        values, labels, title = self._chosen(quantities)
        return plot_ranks(values, labels, title=title)

    def to_arviz(self) -> Any:
        """An ArviZ data tree, with one variable for each name, in its shape, or else the one variable `x`."""
        if self.draws.dtype == object:
            return to_arviz({"log density": self.log_density})
        return to_arviz({"x": self.draws} if self.layout is None else self.layout.split(self._columns()[1]))


def _lowest(ess: Floats, n: int) -> list[int]:
    return sorted(np.argsort(np.ravel(ess))[:n].tolist())


def _estimate(value: Any, error: Any) -> Estimate:
    return Estimate(value, error) if np.ndim(value) else Estimate(float(value), float(error))


def _to_its_error(mean: float, error: float) -> str:
    """Five digits, or as many more as the Monte Carlo error leaves certain."""
    digits = 2 + int(np.log10(abs(mean) / error)) if 0 < error < abs(mean) else 0
    return f"{mean:.{min(max(digits, 5), 17)}g}"
