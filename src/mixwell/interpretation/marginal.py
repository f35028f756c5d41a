"""Each group's likelihood with its random effects integrated out, under every draw of the rest.

This is adaptive Gauss-Hermite quadrature. Newton steps from a draw's own effects find the mode and the curvature there,
so a large group, whose effects are far narrower than their prior, needs no more nodes than a small one. For normal
noise it is exact.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, roots_hermitenorm

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.fitting.posterior import Posterior
from mixwell.terms.groups_draws import GroupDraws, Grouping, split
from mixwell.terms.rows import Rows

_NODES = {
    1: 15,
    2: 7,
    3: 4,
    4: 3,
}  # along each axis, by the number of effects. More get Laplace's approximation.
_MOST_STEPS, _MOST_HALVINGS = 6, 4
_PROBE, _SETTLED = 0.5, 0.1  # in sds
_MOST_CELLS = 2**17


def group_log_likelihoods(
    posterior: Posterior, rows: Rows, y: NDArray, column: int, starts: NDArray
) -> Floats:
    """Shape (draw, group). The rows are sorted by their value in `column`, and each group begins at one of `starts`."""
    effects: list[tuple[int, Grouping, Floats, Floats]] = [
        (predictor, grouping, values, factors)
        for (predictor, _), term in posterior.draws.terms.items()
        if isinstance(term, GroupDraws)
        for grouping, values, factors in split(term.groupings, term.coefficients, term.sds)
        if grouping.column == column
    ]
    members = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(rows)))
    size = posterior.block_rows(_MOST_CELLS)
    pieces = [slice(start, start + size) for start in range(0, len(rows), size)]
    latents = [posterior.latent(rows[piece]) for piece in pieces]
    shape = len(posterior.draws), len(starts)

    def log_likelihood(shifts: Floats) -> Floats:
        """With the effects moved by `shifts`, of shape (draw, group, effect), in units of their prior."""
        changes, total, first = [], np.zeros(shape), 0
        for _, grouping, _, factors in effects:
            changes.append((shifts[..., first : first + grouping.size] @ factors.mT).astype(np.float32))
            first += grouping.size
        for piece, latent in zip(pieces, latents, strict=True):
            predictors = latent.predictors.copy()
            for (predictor, grouping, _, _), change in zip(effects, changes, strict=True):
                for place, multipliers in enumerate([1, *grouping.standardised(latent.rows.X)]):
                    predictors[predictor] += change[:, members[piece], place] * multipliers
            densities = posterior.family.log_density(Latent(predictors, *latent[1:]), y[piece])
            groups, firsts = np.unique(members[piece], return_index=True)
            total[:, groups] += np.add.reduceat(densities, firsts, axis=1)
        return total

    if not effects:
        return log_likelihood(np.zeros(0))
    codes = rows.X[starts, column].astype(np.intp)
    own = np.concatenate(
        [values[:, codes] @ np.linalg.inv(factors).mT for _, _, values, factors in effects], axis=2
    )
    with np.errstate(all="ignore"):
        return log_normal_mean(lambda at: log_likelihood(at - own), own)


def log_normal_mean(log_function: Callable[[Floats], Floats], start: Floats) -> Floats:
    """The log of a function's mean under a standard normal law, for many at once. `start` has shape (..., axis)."""
    n_axes, centre = start.shape[-1], start
    root = np.broadcast_to(np.eye(n_axes), (*start.shape, n_axes))

    def height(offset: Floats) -> Floats:
        at = centre + np.matvec(root, offset)
        return np.nan_to_num(log_function(at), nan=-1e100, neginf=-1e100) - np.vecdot(at, at) / 2

    level = height(zero := np.zeros(n_axes))
    for _ in range(_MOST_STEPS):
        slope, curvature = _differences(height, level, n_axes)
        precisions, axes = np.linalg.eigh(curvature)
        # Where the likelihood is not log-concave, the prior still bounds the width.
        precisions = np.maximum(precisions, np.square(root @ axes).sum(axis=-2))
        axes = axes / np.sqrt(precisions)[..., None, :]
        root, step = root @ axes, np.vecmat(slope, axes)
        if abs(step).max() < _SETTLED:
            break
        for _ in range(_MOST_HALVINGS):
            if not (is_worse := ~((reached := height(step)) > level - _SETTLED**2)).any():
                break
            step[is_worse] /= 2
        centre = centre + np.matvec(root, np.where(is_worse[..., None], zero, step))
        level = np.where(is_worse, level, reached)
    nodes, weights = roots_hermitenorm(_NODES.get(n_axes, 1))
    log_weights = np.log(weights / weights.sum()) + nodes**2 / 2
    choices = map(list, itertools.product(range(len(nodes)), repeat=n_axes))
    terms = [height(nodes[each]) + math.fsum(log_weights[each]) for each in choices]
    return logsumexp(terms, axis=0) + np.linalg.slogdet(root)[1]


def _differences(height: Callable[[Floats], Floats], middle: Floats, n_axes: int) -> tuple[Floats, Floats]:
    """The gradient at 0, and minus the Hessian. `middle` is the height there."""
    steps = _PROBE * np.eye(n_axes)
    up, down = (np.stack([height(sign * step) for step in steps], axis=-1) for sign in (1, -1))
    bends = 2 * middle[..., None] - up - down
    curvature = bends[..., None] * np.eye(n_axes)
    for j, k in itertools.combinations(range(n_axes), 2):
        along_both = 2 * middle - height(steps[j] + steps[k]) - height(-steps[j] - steps[k])
        curvature[..., j, k] = curvature[..., k, j] = (along_both - bends[..., j] - bends[..., k]) / 2
    return (up - down) / (2 * _PROBE), curvature / _PROBE**2
