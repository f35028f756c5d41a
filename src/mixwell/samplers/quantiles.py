"""Quantiles of draws, with their Monte Carlo errors."""

import numpy as np

from mixwell.aliases import Floats
from mixwell.diagnostics import diagnose

# The density at a quantile is measured over this many errors each way. Over one, it is too noisy.
_REACH = 2.0


def quantile_with_error(draws: Floats, probability: float) -> tuple[Floats, Floats]:
    """For draws (chain, draw, ...): the error of the share below the quantile, in the quantity's units."""
    pooled = draws.reshape(draws.shape[0] * draws.shape[1], -1).astype(float)
    value = np.quantile(pooled, probability, axis=0)
    below = (pooled <= value).reshape(*draws.shape[:2], -1)
    reach = _REACH * np.nan_to_num(diagnose(below).mcse, nan=1.0)
    ends = np.clip(probability + np.outer(reach, [-1, 1]), 0, 1)
    spans = np.array([np.ptp(np.quantile(column, end)) for column, end in zip(pooled.T, ends, strict=True)])
    return value.reshape(draws.shape[2:]), spans.reshape(draws.shape[2:]) / (2 * _REACH)
