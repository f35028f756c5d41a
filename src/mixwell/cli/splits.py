"""Which rows `--holdout` and `--folds` keep from a fit, to score it on.

Rows are drawn at random, and from each class alike. With `groups`, a code for each row, whole groups go together.
With `times`, a number for each row, a fit is scored only on rows later than all its own, whatever their groups.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Values = NDArray[Any]


class Fold(NamedTuple):
    fitted: Mask
    held: Mask


def hold_out(
    y: Values,
    by_class: bool,
    share: float,
    seed: int | None,
    groups: Values | None = None,
    times: Values | None = None,
) -> Mask:
    """Mark about that share of the rows."""
    held = np.zeros(len(y), bool)
    if not share:
        return held
    if times is not None:
        held = _middles(times) > 1 - share
    elif groups is not None:
        middles = _middles(_shuffled_codes(groups, seed))
        held = middles <= max(share, middles.min())
    else:
        for members in _shuffled_strata(y, by_class, seed):
            held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    if not held.any():
        raise ValueError(f"--holdout {share:g} leaves no row to score on. Raise it.")
    if held.all():
        raise ValueError(f"--holdout {share:g} leaves no row to fit on. Lower it, or leave it out.")
    return held


def make_folds(
    y: Values,
    by_class: bool,
    n_folds: int,
    seed: int | None,
    groups: Values | None = None,
    times: Values | None = None,
) -> list[Fold]:
    """No row is held twice. By time, the folds share out the later half, and each is fitted on all before it."""
    if times is not None:
        numbers, units = np.floor((2 * _middles(times) - 1) * n_folds), "distinct times in the later half"
    elif groups is not None:
        numbers, units = _dealt(_shuffled_codes(groups, seed), n_folds), "groups"
    else:
        strata = _shuffled_strata(y, by_class, seed)
        numbers, units = np.empty(len(y)), "rows"
        numbers[np.concatenate(strata)] = np.arange(len(y)) % n_folds
        numbers[
            [members[0] for members in strata if len(members) == 1]
        ] = -1  # Every fit must know the class.
    folds = [Fold(numbers != k if times is None else numbers < k, numbers == k) for k in range(n_folds)]
    if not all(fold.fitted.any() and fold.held.any() for fold in folds):
        raise ValueError(f"there are too few {units} for --folds {n_folds}. Lower it.")
    return folds


def _shuffled_strata(y: Values, by_class: bool, seed: int | None) -> list[NDArray[np.intp]]:
    order = np.random.default_rng(seed or 0).permutation(len(y))
    strata = np.unique(y, return_inverse=True)[1][order] if by_class else 0 * order
    return [order[strata == stratum] for stratum in range(strata.max() + 1)]


def _shuffled_codes(groups: Values, seed: int | None) -> NDArray[np.intp]:
    distinct, codes = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed or 0).permutation(len(distinct))[codes]


def _middles(keys: Values) -> NDArray[np.float64]:
    """Each row's place in the order of the keys, from 0 to 1. Ties share their middle. Missing keys come first."""
    known = keys == keys  # false for NaN and NaT
    _, codes, sizes = np.unique(keys[known], return_inverse=True, return_counts=True)
    middles = np.zeros(len(keys))
    middles[known] = (np.count_nonzero(~known) + sizes.cumsum() - sizes / 2)[codes] / len(keys)
    return middles


def _dealt(codes: NDArray[np.intp], n_folds: int) -> NDArray[np.intp]:
    """Each row's fold. The largest groups are placed first, each in the fold that has fewest rows so far."""
    sizes, totals = np.bincount(codes), np.zeros(n_folds)
    folds = np.empty(len(sizes), np.intp)
    for group in np.argsort(-sizes, kind="stable"):
        folds[group] = totals.argmin()
        totals[folds[group]] += sizes[group]
    return folds[codes]
