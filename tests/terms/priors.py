"""Draw each term from its prior as docs/prior.md states it, sharing no sampling code with the product."""

import numpy as np

from mixwell.terms.ramps import WIDTHS, edge_positions


def half_cauchy(rng, scale, least=0.0, most=np.inf):
    return scale * np.tan(rng.uniform(np.arctan(least / scale), np.arctan(most / scale)))


def additive(rng, basis, X, sd, most=np.inf):
    sources, n_sources = basis.features["source"], len(basis.sources) - 1
    of_hinges = np.array([half_cauchy(rng, 0.5 * sd / n_sources, 0, most) for _ in basis.sources])
    sds = np.where(basis.is_hinge, of_hinges[sources], half_cauchy(rng, sd / n_sources**0.5, 0, most))
    return rng.normal(0, np.r_[sd, sds[1:]]) @ basis.design(X)


def levels(rng, bins, sd, n_columns, most=np.inf):
    return rng.normal(0, half_cauchy(rng, 0.5 * sd / n_columns, 0, most), bins.max() + 1)[bins]


class Invalid(Exception):
    """The prior is conditioned on no leaf being empty, and no closed column being picked."""


def soft_trees(rng, case, term):
    """The leaves' sd, and the sum of the trees."""
    sd, n_columns = half_cauchy(rng, *term.learnt.prior), case.bins.shape[1]
    while True:
        share = rng.beta(0.5, 1)
        probabilities = rng.dirichlet(np.full(n_columns, max(share / (1 - share), 1e-3)))
        widths = rng.dirichlet(np.full(len(WIDTHS), 0.5), n_columns)
        everything = [set(column.tolist()) for column in case.bins.T]
        try:
            trees = [
                _leaves(rng, case, term.shape, probabilities, widths, everything, True, 0)
                for _ in range(term.n_trees)
            ]
        except Invalid:
            continue
        return sd, sum(rng.normal(0, sd) * shares for tree in trees for shares in tree)


def _leaves(rng, case, shape, probabilities, widths, available, inside, depth):
    """Each leaf's share of each row."""
    if not np.any(inside):
        raise Invalid
    if (
        depth == shape[2]
        or max(map(len, available)) == 1
        or rng.random() > shape[0] * (1 + depth) ** -shape[1]
    ):
        return [np.ones(len(case.bins))]
    column = rng.choice(len(available), p=probabilities)
    bins, here = case.bins[:, column], sorted(available[column])
    if len(here) == 1:
        raise Invalid
    observed, cut = [each for each in here if each], 0
    if case.is_categorical[column]:
        # A level that cannot come down the hard tree can come down the soft one, and a coin says where it goes.
        left = set(rng.choice(here, rng.integers(1, len(here)), replace=False).tolist())
        left |= {level for level in set(bins.tolist()) - set(here) if rng.random() < 0.5}
    elif 0 in here and (len(observed) == 1 or rng.random() < 1 / 3):
        left = {0}
    else:
        cut = rng.choice(observed[:-1])
        left = set(range(rng.integers(2), cut + 1))
    share = goes_left = np.isin(bins, [*left])
    if cut:
        edges = edge_positions(case.data.binning.cuts[column])
        along = np.clip(
            (edges[cut] - (edges[bins] + edges[bins - 1]) / 2) / rng.choice(WIDTHS, p=widths[column]) + 0.5,
            0,
            1,
        )
        share = np.where(bins, 3 * along**2 - 2 * along**3, goes_left)
    sides = (set(here) & left, goes_left, share), (set(here) - left, ~goes_left, 1 - share)
    return [
        weight * below
        for side, rows, weight in sides
        for below in _leaves(
            rng,
            case,
            shape,
            probabilities,
            widths,
            [*available[:column], side, *available[column + 1 :]],
            inside & rows,
            depth + 1,
        )
    ]
