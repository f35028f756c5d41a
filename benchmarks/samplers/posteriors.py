"""Three posteriors of posteriordb (stan-dev/posteriordb, BSD-3), on unbounded coordinates as Stan has them.

Every function runs as plain Python or under `numba.njit`. A folder of data holds one JSON file for each,
with the posterior's `data`, and under `reference` the `mean` and `sd` of each parameter's 10,000 draws.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


def eight_schools(x, y, sigma):
    """x holds the eight standardised effects, mu and log tau."""
    z, mu, tau = x[:8], x[8], np.exp(x[9])
    errors = (y - mu - tau * z) / sigma
    return -0.5 * (z @ z + errors @ errors + mu * mu / 25) - math.log1p(tau * tau / 25) + x[9]


def eight_schools_gradient(x, y, sigma):
    z, mu, tau = x[:8], x[8], np.exp(x[9])
    pulls, gradient = (y - mu - tau * z) / sigma**2, np.empty(10)
    gradient[:8] = tau * pulls - z
    gradient[8] = pulls.sum() - mu / 25
    gradient[9] = tau * (pulls @ z) - 2 * tau * tau / (25 + tau * tau) + 1
    return gradient


def eight_schools_parameters(x):
    mu, tau = x[..., 8:9], np.exp(x[..., 9:])
    return np.concatenate([mu + tau * x[..., :8], mu, tau], axis=-1)


def kidiq(x, score, iq):
    """x holds the intercept, the slope and log sigma."""
    errors, variance = score - x[0] - x[1] * iq, np.exp(2 * x[2])
    return (
        -0.5 * (errors @ errors) * np.exp(-2 * x[2]) - (score.size - 1) * x[2] - math.log1p(variance / 6.25)
    )


def kidiq_gradient(x, score, iq):
    errors, precision = score - x[0] - x[1] * iq, np.exp(-2 * x[2])
    by_sigma = (errors @ errors) * precision - (score.size - 1) - 2 / (1 + 6.25 * precision)
    return np.array([errors.sum() * precision, (errors @ iq) * precision, by_sigma])


def kidiq_parameters(x):
    return np.concatenate([x[..., :2], np.exp(x[..., 2:])], axis=-1)


def garch(x, y, first_sd):
    """x holds mu, log alpha0, the logit of alpha1, and the logit of beta1's share of 1 - alpha1."""
    alpha0, alpha1, share = np.exp(x[1]), 1 / (1 + np.exp(-x[2])), 1 / (1 + np.exp(-x[3]))
    beta1, squares = (1 - alpha1) * share, (y - x[0]) ** 2
    shocks, variances, variance = alpha0 + alpha1 * squares, np.empty(y.size), first_sd**2
    for t in range(y.size):
        variances[t] = variance
        variance = shocks[t] + beta1 * variance
    log_jacobian = x[1] + np.log(alpha1 * (1 - alpha1) ** 2 * share * (1 - share))
    return log_jacobian - 0.5 * np.sum(np.log(variances) + squares / variances)


def garch_gradient(x, y, first_sd):
    alpha0, alpha1, share = np.exp(x[1]), 1 / (1 + np.exp(-x[2])), 1 / (1 + np.exp(-x[3]))
    beta1, variance = (1 - alpha1) * share, first_sd**2
    d_mu = d_alpha0 = d_alpha1 = d_beta1 = 0.0  # of the variance
    by_mu = by_alpha0 = by_alpha1 = by_beta1 = 0.0  # of the log likelihood
    for error in y - x[0]:
        pull = 0.5 * (error * error / variance - 1) / variance
        by_mu += pull * d_mu + error / variance
        by_alpha0 += pull * d_alpha0
        by_alpha1 += pull * d_alpha1
        by_beta1 += pull * d_beta1
        d_mu, d_alpha0 = beta1 * d_mu - 2 * alpha1 * error, beta1 * d_alpha0 + 1
        d_alpha1, d_beta1 = beta1 * d_alpha1 + error * error, beta1 * d_beta1 + variance
        variance = alpha0 + alpha1 * error * error + beta1 * variance
    by_logit = (by_alpha1 - share * by_beta1) * alpha1 * (1 - alpha1) + 1 - 3 * alpha1
    return np.array([by_mu, by_alpha0 * alpha0 + 1, by_logit, by_beta1 * beta1 * (1 - share) + 1 - 2 * share])


def garch_parameters(x):
    alpha1, share = 1 / (1 + np.exp(-x[..., 2])), 1 / (1 + np.exp(-x[..., 3]))
    return np.stack([x[..., 0], np.exp(x[..., 1]), alpha1, (1 - alpha1) * share], axis=-1)


class Posterior(NamedTuple):
    file: str
    fields: tuple[str, ...]  # of the data, in the order of the functions' arguments
    dimension: int
    log_density: Callable
    gradient: Callable
    parameters: Callable  # from positions to the parameters of the reference

    def read(self, folder):
        """The functions' arguments, and the reference's means and sds."""
        saved = json.loads((Path(folder) / self.file).read_text(encoding="utf-8"))
        args = tuple(np.array(saved["data"][field], dtype=float)[()] for field in self.fields)
        return args, *np.array([(each["mean"], each["sd"]) for each in saved["reference"].values()]).T


POSTERIORS = {
    "eight schools": Posterior(
        "eight_schools-eight_schools_noncentered.json",
        ("y", "sigma"),
        10,
        eight_schools,
        eight_schools_gradient,
        eight_schools_parameters,
    ),
    "kidiq": Posterior(
        "kidiq-kidscore_momiq.json", ("kid_score", "mom_iq"), 3, kidiq, kidiq_gradient, kidiq_parameters
    ),
    "garch11": Posterior("garch-garch11.json", ("y", "sigma1"), 4, garch, garch_gradient, garch_parameters),
}
