"""Sums of probabilities that are held as logarithms."""

import numpy as np
from scipy.special import logsumexp


def normalised(log_weights: np.ndarray) -> np.ndarray:
    shifted = log_weights - log_weights.max()
    return shifted - logsumexp(shifted)


def log_sum_by(groups: np.ndarray, log_values: np.ndarray, n_groups: int) -> np.ndarray:
    """The logarithm of each group's sum, which is -inf for an empty group."""
    largest = np.full(n_groups, -np.inf)
    np.maximum.at(largest, groups, log_values)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.bincount(groups, np.exp(log_values - largest[groups]), n_groups))


def log_sums_before(log_values: np.ndarray) -> np.ndarray:
    """Entry k is the logarithm of the sum of values[:k], for k from 0 to their number."""
    return np.append(-np.inf, np.logaddexp.accumulate(log_values))


def log_sums_from(log_values: np.ndarray) -> np.ndarray:
    """Entry k is the logarithm of the sum of values[k:]."""
    return log_sums_before(log_values[::-1])[::-1]
