"""Simulation-based calibration of each term, and of all together. A term with a slightly wrong prior fails."""

from dataclasses import replace

import numpy as np
import pytest

from mixwell.fitting.chain import Chain
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.forest.scales import ScalePrior
from mixwell.terms import Role, additive
from mixwell.terms.additive import AdditiveTerm
from mixwell.terms.forest import ForestTerm
from mixwell.terms.leaf_scale import LearntScale
from mixwell.terms.levels import LevelTerm
from mixwell.terms.scales import HalfCauchy
from mixwell.terms.soft import SoftTerm
from tests.forest import enumerator
from tests.forest.harness import Case
from tests.models.test_calibration import least_p_value_of

from . import priors

N_ROWS, N_DRAWS, THIN, SD, SHAPE = 40, 19, 25, 0.5, (0.9, 0.5, 2)
RNG = np.random.default_rng(0)
BINS = np.column_stack(
    [RNG.permutation(N_ROWS) % 6, 1 + RNG.permutation(N_ROWS) % 3, 1 + RNG.permutation(N_ROWS) % 4]
)
CASE, PRECISIONS = Case(BINS.T, [False, True, False], np.zeros(N_ROWS)), RNG.uniform(0.3, 3, N_ROWS)
TREES = enumerator.tree_prior(BINS, CASE.is_categorical, *SHAPE)
PARTITIONS = [[[*rows] for rows in enumerator.partition(tree, BINS)] for tree in TREES]
BASIS = CASE.specification(terms=(AdditiveTerm(Role(SD)),)).model.predictors[0].terms[0].basis


def terms_of(sd):
    learnt = LearntScale(HalfCauchy(sd, sd / 8, 4 * sd), sd)
    return {
        "additive": AdditiveTerm(Role(sd)),
        "levels": LevelTerm(4 * sd),
        "soft": SoftTerm(2, SHAPE, ScalePrior(sd, 0.0), is_sparse=True, learnt=learnt),
        "forest": ForestTerm(3, SHAPE, ScalePrior(sd, 0.0), learnt=learnt, is_by_size=True),
    }


def truth_of(kind, term, rng):
    """The term at the rows, and its sd if it is a forest."""
    if kind == "additive":
        return None, priors.additive(rng, BASIS, CASE.data.rows.X, SD)
    if kind == "levels":
        return None, priors.levels(rng, BINS[:, 1], term.sd, 3)
    if kind == "soft":
        return priors.soft_trees(rng, CASE, term)
    sd, f = priors.half_cauchy(rng, *term.learnt.prior), np.zeros(N_ROWS)
    for tree in rng.choice(len(TREES), term.n_trees, p=list(TREES.values())):
        for rows in PARTITIONS[tree]:
            f[rows] += rng.normal(0, sd * (0.002 + (16 + len(rows)) / N_ROWS) ** -0.25)
    return sd, f


def ranks(kinds, is_weighted, error, rng):
    sds, parts = zip(*(truth_of(kind, terms_of(SD)[kind], rng) for kind in kinds), strict=True)
    f, precisions = sum(parts), PRECISIONS if is_weighted else np.ones(N_ROWS)
    y = rng.normal(f, CASE.sigma / precisions**0.5)
    case = replace(CASE, y=y, weights=PRECISIONS if is_weighted else None)
    specification = case.specification(terms=tuple(terms_of(SD * error)[kind] for kind in kinds))
    schedule = make_schedule(specification.training.table, dict.fromkeys(MOVES, 1), 3)
    draws = Chain.start(specification, schedule, 300, THIN, rng).advance(300 + THIN * N_DRAWS)

    def summaries(f):
        return [f[..., 0], f[..., 1], f.std(axis=-1), (f - y) ** 2 @ precisions]

    pairs = list(zip(summaries(case.fits(draws)), summaries(f), strict=True))
    pairs += [(draws.terms[0, kind].leaf_sd, sd) for kind, sd in zip(kinds, sds, strict=True) if sd]
    # A tree that is one leaf has no spread, but for rounding.
    return [
        np.sum(drawn + rng.normal(0, 1e-6, N_DRAWS) < true + rng.normal(0, 1e-6)) for drawn, true in pairs
    ]


def least_p_value(kinds, is_weighted=False, error=1.0, n_replicates=250):
    rng = np.random.default_rng(1)
    return least_p_value_of(np.array([ranks(kinds, is_weighted, error, rng) for _ in range(n_replicates)]))


SETS = [[kind] for kind in terms_of(SD)] + [list(terms_of(SD))]


@pytest.mark.parametrize("is_weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("kinds", SETS, ids="+".join)
def test_ranks_are_uniform(kinds, is_weighted):
    assert least_p_value(kinds, is_weighted) > 1e-4


def test_so_are_they_when_the_additive_term_is_drawn_in_overlapping_blocks(monkeypatch):
    monkeypatch.setattr(additive, "_MOST_AT_ONCE", 2)
    monkeypatch.setattr(additive, "_SPLINES_AT_ONCE", 1)
    assert least_p_value(["additive"]) > 1e-4


@pytest.mark.parametrize("kinds", SETS, ids="+".join)
def test_a_prior_of_a_third_of_the_scale_fails(kinds):
    assert least_p_value(kinds, error=1 / 3) < 1e-4
