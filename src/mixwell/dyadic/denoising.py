"""Denoise a measured signal: find what kind of noise it has, and smooth it accordingly."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_between, require_choice, require_level
from mixwell.diagnostics.estimate import student_reach
from mixwell.interrupts import interruptibly

from .averaging import average_over_shifts
from .checks import as_signal
from .correlation import fit_autocorrelation, level_variances, rises
from .discrete import MOST_FLICKER, Discrete, as_counts, could_be_counts, find_discrete
from .noise import estimate_noise
from .repeats import find_holds
from .rounding import unrounded
from .shifts import Noise, independent_noise

MAX_POINTS = 10_000_000

# Running totals over a wider range, in noise standard deviations, would round the noise away.
_WIDEST_RANGE = 1e9
_STRAY_FACTOR = 1e3
_LARGEST_VALUE = 1e300
# The correlation of the noise is judged on this many readings, in stretches spread over the record.
_MOST_EXAMINED, _N_STRETCHES = 32_768, 4
# A block of discrete readings is given the variance of this many more events than it holds.
_IMAGINARY_EVENTS = 0.5
# Such noise hides much. Detail too faint to be found is allowed the variance of this many more coefficients.
_HIDDEN_COEFFICIENTS = 6
_MOST_TIES = 0.5  # Beyond this, and short of repeats or rounding, the readings are clean steps.
_RANGES = {"counts": (0.0, math.inf), "binary": (0.0, 1.0), "rounded": (-math.inf, math.inf)}


@dataclass(frozen=True, eq=False)
class Denoised:
    """A signal's posterior, and the noise that was found.

    Attributes
    ----------
    estimate, sd : ndarray of shape (n,)
        The posterior mean and standard deviation. They are NaN where a reading is missing.
    noise_sd : float
        Of one reading about the signal. If it varies, as for counts, its root mean square.
    degrees_of_freedom : float
        Of `noise_sd`: infinite if it was given.
    noise_kind : {"continuous", "counts", "binary", "rounded"}
        What the readings were taken for.
    autocorrelation : float
        Of the noise, from one fresh reading to the next.
    repeats : float
        How many times each reading was logged, on average.
    is_doubtful : bool
        Whether neighbours are alike in a way that no model of noise explains. That was taken for signal.
    limits : (float, float)
        The range of the signal, at which the band is cut: a rate is not negative.
    """

    estimate: Floats = field(repr=False)
    sd: Floats = field(repr=False)
    noise_sd: float
    degrees_of_freedom: float = field(repr=False)
    noise_kind: str = "continuous"
    autocorrelation: float = 0.0
    repeats: float = 1.0
    is_doubtful: bool = False
    limits: tuple[float, float] = field(default=(-math.inf, math.inf), repr=False)

    def band(self, level: float = 0.9) -> Floats:
        """A pointwise credible band for the signal, not for new readings.

        Parameters
        ----------
        level : float, default 0.9
            The probability that it holds at each point.

        Returns
        -------
        ndarray of shape (n, 2)
            The lower and upper limits.
        """
        require_level(level)
        reach = student_reach(level, self.degrees_of_freedom) * self.sd
        return np.column_stack([self.estimate - reach, self.estimate + reach]).clip(*self.limits)

    @property
    def findings(self) -> list[str]:
        """Each way in which the noise was found not to be independent and continuous, in a sentence."""
        kinds = {
            "counts": "The readings were taken for counts, whose variance follows their mean.",
            "binary": "The readings were taken for events, so the estimate is their rate.",
            "rounded": "The readings are coarsely rounded. The estimate is of the signal before rounding.",
        }
        found = [kinds[self.noise_kind]] if self.noise_kind in kinds else []
        if self.repeats > 1:
            found.append(f"Each reading is repeated about {self.repeats:.3g} times, and was counted once.")
        if self.autocorrelation:
            found.append(
                f"The noise has autocorrelation {self.autocorrelation:.2f}, which the band allows for."
            )
        if self.is_doubtful:
            found.append(
                "Neighbouring readings are alike in a way that no model of noise explains, so that was taken "
                "for signal. If it is noise, the band is too narrow."
            )
        return found


def denoise(
    y: ArrayLike, noise_sd: float | None = None, *, noise: Literal["auto", "counts", "independent"] = "auto"
) -> Denoised:
    """Estimate the signal beneath evenly spaced noisy readings, with a credible band.

    The length is free, and no random numbers are used.

    Parameters
    ----------
    y : array_like of shape (n,)
        The readings, in order. Missing values (NaN) are closed up for the fit, and stay missing.
    noise_sd : float, optional
        The standard deviation of one reading about the signal, if it is known and constant.
    noise : {"auto", "counts", "independent"}, default "auto"
        "auto" looks for counts, coarse rounding, repeated readings and autocorrelation. "independent" assumes
        independent noise of constant variance: use it if fast, random wiggles are part of your signal. "counts"
        declares counts, in any unit, whose variance is a multiple of their mean.

    Returns
    -------
    Denoised
        The `estimate`, its `band()`, and `findings` on the noise.
    """
    require_choice("noise", noise, ("auto", "counts", "independent"))
    signal = as_signal(y)
    rows = np.flatnonzero(~np.isnan(signal))
    values = signal[rows]
    if not 1 <= len(values) <= MAX_POINTS:
        remedy = "denoise it in pieces" if len(values) else "pass at least one number"
        raise ValueError(
            f"the signal has {len(values):,} values, and 1 to {MAX_POINTS:,} are allowed; {remedy}"
        )
    if np.abs(values).max() > _LARGEST_VALUE:
        raise ValueError(
            f"the signal exceeds {_LARGEST_VALUE:g}; rescale it, or blank any missing-value codes"
        )
    if noise_sd is not None:
        require_between("noise_sd", noise_sd, 0, _LARGEST_VALUE)

    if noise == "counts":
        _check_counts(values, rows, noise_sd)

    if noise == "independent":
        found = _with_independent_noise(values, rows, noise_sd)
    else:
        found = _with_any_noise(values, rows, noise_sd, are_counts=noise == "counts")
    if noise == "counts" or (len(values) > 2 and could_be_counts(values)):  # whatever the noise was taken for
        low, high = found.limits
        found = replace(found, estimate=found.estimate.clip(0), limits=(max(low, 0.0), high))
    estimate, sd = np.full((2, len(signal)), np.nan)
    estimate[rows], sd[rows] = found.estimate, found.sd
    return replace(found, estimate=estimate, sd=sd)


def _check_counts(y: Floats, rows: NDArray[np.intp], noise_sd: float | None) -> None:
    if noise_sd is not None:
        raise ValueError("the noise of counts follows their mean; leave out its standard deviation")
    if y.min() < 0:
        raise ValueError(
            f"value number {rows[y.argmin()] + 1} is {y.min():g}, and counts cannot be negative; "
            "if it is a code for a missing value, blank it"
        )
    if y.max() / _WIDEST_RANGE**1.5 > (1 if could_be_counts(y) else y[y > 0].min()):
        raise ValueError("the readings span too wide a range for counts; do not declare them so")


def _with_independent_noise(y: Floats, rows: NDArray[np.intp], noise_sd: float | None) -> Denoised:
    noise_sd, degrees_of_freedom = estimate_noise(y) if noise_sd is None else (noise_sd, math.inf)
    smoothed = _smoothed(y, rows, noise_sd, independent_noise(len(y)))
    return Denoised(*smoothed, float(noise_sd), degrees_of_freedom)


def _with_any_noise(
    y: Floats, rows: NDArray[np.intp], noise_sd: float | None, are_counts: bool, may_repeat: bool = True
) -> Denoised:
    discrete = as_counts(y) if are_counts else find_discrete(y) if noise_sd is None else None
    least_cut = 0.0 if discrete is None else MOST_FLICKER * discrete.step
    some = y if len(y) <= _MOST_EXAMINED else _stretches(y)
    fitted = None
    if is_correlated := rises(some, least_cut):
        if may_repeat and (starts := find_holds(y, rows)) is not None:
            return _with_repeats(y, rows, noise_sd, are_counts, starts)
        if discrete is not None or np.mean(some[1:] == some[:-1]) < _MOST_TIES:
            fitted = fit_autocorrelation(some, least_cut)
    if discrete is not None:
        return _with_discrete_noise(y, rows, discrete, np.array([1.0, 0.0]) if fitted is None else fitted[1])
    if fitted is None or fitted[1][1] == 0:
        found = _with_independent_noise(y, rows, noise_sd)
        return replace(found, is_doubtful=is_correlated and fitted is None and found.noise_sd > 0)
    levels = level_variances(fitted[1], len(y))
    sd, degrees_of_freedom = (
        (fitted[0], len(y) / levels[-1] / 2) if noise_sd is None else (noise_sd, math.inf)
    )
    estimate, doubt = _smoothed(y, rows, sd, Noise(levels, np.empty(0), 0.0))
    doubt = _with_hidden_detail(doubt, sd * math.sqrt(levels[-1]))
    return Denoised(estimate, doubt, float(sd), degrees_of_freedom, autocorrelation=float(fitted[1][1]))


def _stretches(y: Floats) -> Floats:
    length = _MOST_EXAMINED // _N_STRETCHES
    starts = np.linspace(0, len(y) - length, _N_STRETCHES).astype(int)
    return np.concatenate([y[start : start + length] for start in starts])


def _with_repeats(
    y: Floats, rows: NDArray[np.intp], noise_sd: float | None, are_counts: bool, starts: NDArray[np.intp]
) -> Denoised:
    lengths = np.diff(starts, append=len(y))
    within = y - y[starts].repeat(lengths)
    drifts = np.add.reduceat(within, starts) / lengths
    fresh = _with_any_noise(y[starts] + drifts, rows[starts], noise_sd, are_counts, may_repeat=False)
    estimate, sd = fresh.estimate.repeat(lengths), fresh.sd.repeat(lengths)
    if within.any():
        # What moves within a hold is the signal, with any noise that is not held.
        rest = _with_independent_noise(estimate + within - drifts.repeat(lengths), rows, None)
        estimate, sd = rest.estimate, np.hypot(sd, rest.sd)
    return replace(fresh, estimate=estimate, sd=sd, repeats=len(y) / len(starts))


def _with_discrete_noise(
    y: Floats, rows: NDArray[np.intp], found: Discrete, autocorrelation: Floats
) -> Denoised:
    readings, correlation = (y - found.origin) / found.step, float(autocorrelation[1])
    variances = found.variances / (1 - correlation)  # they come from neighbours' differences
    totals = np.concatenate([[0.0], np.cumsum(variances)])
    noise = Noise(level_variances(autocorrelation, len(y)), totals, _IMAGINARY_EVENTS / (1 - correlation))
    estimate, sd = _smoothed(readings, rows, 1.0, noise)
    sd = _with_hidden_detail(sd, math.sqrt(variances.mean() * noise.levels[-1]))
    estimate = estimate.clip(*_RANGES[found.kind])
    if found.kind == "rounded":
        estimate, variance = unrounded(readings, estimate, sd**2)
        sd = np.sqrt(variance)
    noise_sd = found.step * math.sqrt(max(variances.mean(), np.mean((readings - estimate) ** 2)))
    degrees_of_freedom = max(np.count_nonzero(variances), 1) / noise.levels[-1]
    low, high = (found.origin + found.step * limit for limit in _RANGES[found.kind])
    figures = found.origin + found.step * estimate, found.step * sd, noise_sd, degrees_of_freedom
    return Denoised(*figures, found.kind, correlation, limits=(low, high))


def _with_hidden_detail(sd: Floats, long_run_sd: float) -> Floats:
    return np.hypot(sd, long_run_sd * math.sqrt(_HIDDEN_COEFFICIENTS / len(sd)))


def _smoothed(y: Floats, rows: NDArray[np.intp], noise_sd: float, noise: Noise) -> tuple[Floats, Floats]:
    """The posterior mean and sd. A signal that dwarfs its noise is left as it is."""
    centre = np.median(y)
    distances = np.abs(y - centre)
    if distances.max() / _WIDEST_RANGE < noise_sd:
        mean, variance = interruptibly(2000 * len(y), average_over_shifts, (y - centre) / noise_sd, noise)
        return centre + noise_sd * mean, noise_sd * np.sqrt(variance)
    if noise_sd > 0:
        _refuse_strays(y, rows, distances, noise_sd)
    return y, np.full(len(y), float(noise_sd))


def _refuse_strays(y: Floats, rows: NDArray[np.intp], distances: Floats, noise_sd: float) -> None:
    """A few wild values may be all that dwarfs the noise."""
    is_far = distances / _WIDEST_RANGE >= noise_sd
    if distances[is_far].min() / _STRAY_FACTOR > distances[~is_far].max(initial=0) and not is_far.all():
        worst = distances.argmax()
        raise ValueError(
            f"value number {rows[worst] + 1}, {y[worst]:g}, lies over {_WIDEST_RANGE:g} noise standard "
            "deviations from the median; if it is a code for a missing value, blank it"
        )
