"""Choose a sampler's parameter by the Stein discrepancy, which sees bias as well as slow mixing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.diagnostics.estimate import standard_error
from mixwell.diagnostics.stein import discrepancy_of
from mixwell.diagnostics.stein_points import DivergedError, Points, Scale, as_points


@dataclass(frozen=True, eq=False)
class SteinTuning:
    """What `stein_tune` returns. Printing it gives a table of the candidates.

    Attributes
    ----------
    candidates : tuple
        The values that were tried.
    runs : ndarray of shape (candidate, replicate)
        The discrepancy of every run. One that diverged has an infinite one.
    scale : float or ndarray
        The scale in which all were measured.
    """

    candidates: tuple[Any, ...]
    runs: Floats
    scale: Scale

    @property
    def discrepancies(self) -> Floats:
        """Each candidate's mean."""
        return self.runs.mean(axis=1)

    @property
    def errors(self) -> Floats:
        """The standard errors of those means."""
        with np.errstate(invalid="ignore"):
            return standard_error(self.runs, axis=1)

    @property
    def best(self) -> Any:
        """The candidate with the lowest mean discrepancy."""
        return self.candidates[self.discrepancies.argmin()]

    def __str__(self) -> str:
        names = [repr(value.item() if isinstance(value, np.generic) else value) for value in self.candidates]
        width = max(map(len, [*names, "candidate"]))
        cells = [
            f"{mean:.3g} +- {error:.2g}" if mean < np.inf else "diverged"
            for mean, error in zip(self.discrepancies, self.errors, strict=True)
        ]
        cells[self.discrepancies.argmin()] += "  (best)"
        rows = zip(["candidate", *names], ["discrepancy", *cells], strict=True)
        return "\n".join(f"{name:>{width}}  {cell}" for name, cell in rows)


def stein_tune(
    run: Callable[[Any, int], Any],
    candidates: Iterable[Any],
    gradient: Callable[[Floats], Any],
    *,
    n_replicates: int = 5,
    scale: Scale | None = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> SteinTuning:
    """Choose a sampler's parameter by the kernel Stein discrepancy of its draws.

    Parameters
    ----------
    run : callable
        ``run(candidate, seed)`` returns draws. Give each run the same budget, and leave in any bias it has.
    candidates : iterable
        The values to try. Each gets the same seeds.
    gradient : callable
        The gradient of the true target's log density, at one draw.
    n_replicates : int, default 5
        The runs for each candidate, at least 2.
    scale : float or array-like, optional
        As in `stein_discrepancy`. By default it is the target's own, estimated from all the runs.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    SteinTuning
    """
    from mixwell.running import spawn_generators  # brings joblib and Rich, which a diagnosis does not need

    values = tuple(candidates)
    if not values:
        raise ValueError("There are no candidates. List the values of the parameter to try.")
    require_count("n_replicates", n_replicates, least=2)
    if not callable(gradient):
        raise ValueError("The gradient must be a function of one draw, since every run has new draws.")
    if isinstance(scale, str):
        raise ValueError(f"The scale {scale!r} would differ between runs. Give numbers, or leave it out.")
    seeds = [int(rng.integers(2**32)) for rng in spawn_generators(random_state, n_replicates)]
    samples = [_unless_diverged(as_points, run(value, seed), gradient) for value in values for seed in seeds]
    finite = [points for points in samples if points is not None]
    if finite and scale is None:
        scale = _target_scale(finite)
    found = [points and _unless_diverged(discrepancy_of, points, scale, points.counts) for points in samples]
    runs = np.array([np.inf if value is None else value for value in found]).reshape(len(values), -1)
    if scale is None or np.isinf(runs).any(axis=1).all():
        raise ValueError("Every candidate gave draws or gradients that are not finite. Try gentler values.")
    return SteinTuning(values, runs, scale)


def _unless_diverged(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except DivergedError:
        return None


def _target_scale(samples: list[Points]) -> Floats:
    """For a Gaussian the spread of the draws over that of the gradients is the variance, however bad the draws."""
    if len({points.positions.shape[1] for points in samples}) > 1:
        raise ValueError("The runs differ in dimension. Each must return draws from the same target.")
    with np.errstate(all="ignore"):
        ratios = [points.spread(points.positions) / points.spread(points.gradients) for points in samples]
    usable = [ratio for ratio in ratios if np.all((ratio > 0) & (ratio < np.inf))]
    if not usable:
        raise ValueError("In no run did the draws and gradients vary in every dimension. Give scale.")
    return np.sqrt(np.median(usable, axis=0))
