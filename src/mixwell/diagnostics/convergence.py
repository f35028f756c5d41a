"""R-hat, effective sample size and Monte Carlo error, and the verdict that follows from them."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mixwell.aliases import Floats
from mixwell.diagnostics.estimate import Estimate, standard_error

# Vehtari and others (2021) ask these of every quantity. Among hundreds, some would miss them by chance alone,
# so the median quantity must meet them and the worst must meet the looser pair.
MEDIAN_RHAT, MEDIAN_ESS = 1.01, 400
WORST_RHAT, WORST_ESS = 1.05, 100
_FEWEST_DRAWS = 4
_BLOCK_DRAWS = 2**17  # judged at once, so that they stay in the cache
_ARRAYS = ("mean", "sd", "rhat", "ess", "ess_tail", "mcse", "spread")
# A stray chain is this many times further from the middle than the typical chain, and half an sd away.
_STRAY_RATIO, _STRAY_SDS = 3.0, 0.5


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The convergence diagnostics that `diagnose` returns. Printing it gives the verdict.

    Each array has one entry per quantity, in the shape that followed (chain, draw).

    Attributes
    ----------
    mean, sd : ndarray
        Over all the draws.
    rhat : ndarray
        Rank-normalised split R-hat. It is NaN for a single chain.
    ess : ndarray
        The bulk effective sample size.
    ess_tail : ndarray
        The effective sample size at the 5% and 95% quantiles.
    mcse : ndarray
        The Monte Carlo standard error of the mean: from the autocorrelation, or `spread` if that is more.
    spread : ndarray
        The standard error from the spread of the chains' means. For a single chain it equals `mcse`.
    stray_chains : tuple of int
        The chains that sit far from the rest.
    n_chains, n_draws : int
        The number of chains, and of draws in each.
    """

    mean: Floats
    sd: Floats
    rhat: Floats
    ess: Floats
    ess_tail: Floats
    mcse: Floats
    spread: Floats
    stray_chains: tuple[int, ...]
    n_chains: int
    n_draws: int

    @property
    def faults(self) -> list[str]:
        """Every reason not to trust the draws, in plain words."""
        if self.n_draws < _FEWEST_DRAWS:
            return [f"{self.n_draws} draws a chain are too few to judge"]
        if not self.sd.any():
            return ["the chains never moved"]
        faults = []
        if self.n_chains == 1:
            faults.append("a single chain cannot show that it has found the whole posterior")
        elif not (np.median(self.rhat) <= MEDIAN_RHAT and self.rhat.max() <= WORST_RHAT):
            faults.append("the chains disagree")
        if self.stray_chains:
            faults.append(f"chain {' and '.join(map(str, self.stray_chains))} sits apart from the others")
        if not (np.median(self.ess) >= MEDIAN_ESS and min(self.ess.min(), self.ess_tail.min()) >= WORST_ESS):
            faults.append("the draws are worth too few independent ones")
        return faults

    @property
    def converged(self) -> bool:
        """Whether there are no `faults`. `diagnose` gives the thresholds."""
        return not self.faults

    @property
    def headline(self) -> str:
        """Whether the chains converged and if not why, in a sentence."""
        return "Converged." if self.converged else f"Not converged: {'; '.join(self.faults)}."

    @property
    def figures(self) -> str:
        """R-hat and the effective sample size, in a sentence."""
        rhat, ess = f"{np.median(self.rhat):.3f}", f"{np.median(self.ess):,.0f}"
        if self.rhat.size > 1:
            rhat, ess = f"{rhat} (worst {self.rhat.max():.3f})", f"{ess} (worst {self.ess.min():,.0f})"
        worth = f"{self.n_chains * self.n_draws:,} draws are worth {ess} independent ones."
        return f"The {worth}" if self.n_chains == 1 else f"R-hat is {rhat}, and the {worth}"

    @property
    def verdict(self) -> str:
        """The headline, the figures, and what to do if the chains have not converged."""
        remedy = " Run at least 4 chains." if self.n_chains == 1 else " Run the chains for longer."
        return f"{self.headline} {self.figures}{'' if self.converged else remedy}"

    def __str__(self) -> str:
        return self.verdict

    def estimate(self, quantity: int) -> Estimate:
        """One quantity's mean, with its Monte Carlo error."""
        return Estimate(float(self.mean[quantity]), float(self.mcse[quantity]))

    def to_json(self) -> dict[str, Any]:
        """The attributes as plain numbers and lists."""
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Rebuild a diagnosis from what `to_json` returned."""
        arrays = np.array([saved[name] for name in _ARRAYS], float)
        if arrays.size == 0:
            raise ValueError("the diagnostics are empty")
        strays = tuple(map(int, saved["stray_chains"]))
        named = dict(zip(_ARRAYS, arrays, strict=True))
        return cls(
            **named, stray_chains=strays, n_chains=int(saved["n_chains"]), n_draws=int(saved["n_draws"])
        )


def diagnose(draws: ArrayLike) -> Diagnosis:
    """Compute R-hat, effective sample sizes and Monte Carlo errors, and judge convergence.

    Parameters
    ----------
    draws : array-like of shape (chain, draw, ...)
        Without warm-up. The trailing axes list any number of quantities.

    Returns
    -------
    Diagnosis

    Notes
    -----
    Convergence needs several chains, none of them apart from the rest. R-hat must be at most 1.01 for the
    median quantity and 1.05 for the worst. The bulk effective sample size must be at least 400 for the median
    quantity, and both bulk and tail at least 100 for the worst.
    """
    values = np.asarray(draws, dtype=np.float64)
    if values.ndim < 2 or values.size == 0:
        raise ValueError(
            f"Draws must have shape (chain, draw, ...), not {values.shape}. For one chain, add [None]."
        )
    if not np.isfinite(values).all():
        raise ValueError("Some draws are NaN or infinite.")
    n_chains, n_draws, *shape = values.shape
    values = np.ascontiguousarray(values.reshape(n_chains, n_draws, -1).transpose(2, 0, 1))
    varies = np.ptp(values, axis=(1, 2)) > 0
    mean, sd = values.mean(axis=(1, 2)), values.std(axis=(1, 2)) * varies
    # ArviZ takes a range below 1e-15 for a constant, so give it draws without units.
    standard = (values - mean[:, None, None]) / np.where(varies, sd, 1)[:, None, None]
    with np.errstate(all="ignore"):
        blocks = np.array_split(standard, min(1 + standard.size // _BLOCK_DRAWS, len(standard)))
        rhat, ess, ess_tail, mcse = np.hstack(list(map(_by_arviz, blocks)))
    rhat, mcse = np.where(varies | (n_chains == 1), rhat, 1.0), mcse * sd
    spread = standard_error(standard.mean(axis=2), axis=1) * sd if n_chains > 1 else mcse
    arrays = (mean, sd, rhat, ess, ess_tail, np.fmax(mcse, spread), spread)
    shaped = dict(zip(_ARRAYS, (array.reshape(shape) for array in arrays), strict=True))
    return Diagnosis(**shaped, stray_chains=_strays(standard), n_chains=n_chains, n_draws=n_draws)


def _by_arviz(values: Floats) -> Floats:
    """R-hat, bulk ESS, tail ESS and MCSE, each for every quantity. `values` has shape (quantity, chain, draw).

    ArviZ would spend most of its time ranking the draws, one quantity at a time, so it is given them ranked.
    """
    from arviz_stats.base import array_stats  # slow to import, and not needed to read a saved diagnosis

    n_quantities, n_chains, n_draws = values.shape
    if n_draws < _FEWEST_DRAWS:
        return np.full((4, n_quantities), np.nan)
    # Split in two, a chain loses its middle.
    even = np.delete(values, [n_draws // 2] * (n_draws % 2), axis=2)
    bulk, rhat = _normal_scores(even), np.full(n_quantities, np.nan)
    if n_chains > 1:
        tails = _normal_scores(np.abs(even - np.median(even, axis=(1, 2), keepdims=True)))
        rhat = np.fmax(*(array_stats.rhat(scores, method="split") for scores in (bulk, tails)))
    ess_tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    return np.array([rhat, array_stats.ess(bulk, method="mean"), ess_tail, array_stats.mcse(values)])


def _normal_scores(values: Floats) -> Floats:
    """Blom's, among each quantity's draws."""
    from scipy import special, stats

    ranks = stats.rankdata(values.reshape(len(values), -1), axis=1)
    return special.ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(values.shape)


def _strays(values: Floats) -> tuple[int, ...]:
    """The chains that sit far from the rest. `values` has shape (quantity, chain, draw)."""
    if values.shape[1] < 3:
        return ()
    means = values.mean(axis=2)
    within = np.maximum(np.median(values.var(axis=2), axis=1, keepdims=True), 1e-12)
    distances = np.sqrt(np.mean((means - np.median(means, axis=1, keepdims=True)) ** 2 / within, axis=0))
    return tuple(np.flatnonzero(distances > max(_STRAY_RATIO * np.median(distances), _STRAY_SDS)).tolist())
