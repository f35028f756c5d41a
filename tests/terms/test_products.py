"""Simulation-based calibration of the terms where they multiply, on Poisson counts."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from mixwell.compiling import callee
from mixwell.compiling.calls import BoundCall
from mixwell.compiling.exponentials import exp32, log32
from mixwell.families.external import External
from mixwell.families.working import set_gamma_likelihood
from mixwell.fitting.chain import Chain
from mixwell.forest.moves import MOVES, make_schedule
from mixwell.forest.state import GAMMA
from mixwell.terms import Role, additive
from mixwell.terms.additive import AdditiveTerm
from mixwell.terms.levels import LevelTerm
from tests.models.test_calibration import least_p_value_of

from . import priors
from . import test_calibration as normal
from .test_calibration import BASIS, BINS, CASE, N_DRAWS, N_ROWS, PARTITIONS, PRECISIONS, SD, TREES

ROLE, THIN, MOST_SD, MOST_COUNT = Role(SD, multiplies=True, is_weighted=True), 30, 3.0, 300


@callee
def _set_counts(predictor, y, exposures):
    for row in range(len(y)):
        set_gamma_likelihood(predictor, row, y[row] / 2, exposures[row] / 2)
    predictor.noise_precision[0] = 2.0


@dataclass(frozen=True, eq=False)
class Poisson(External):
    def updates(self, model, state):
        return {0: BoundCall(_set_counts, state.predictors[0], model.values["y"], PRECISIONS)}


def terms_of(sd):
    return {
        "additive": AdditiveTerm(ROLE._replace(sd=sd)),
        "levels": LevelTerm(4 * sd, multiplies=True),
        "forest": replace(normal.terms_of(sd)["forest"], leaf_kind=GAMMA, is_by_size=False),
    }


def truth_of(kind, term, rng):
    if kind == "additive":
        return None, priors.additive(rng, BASIS, CASE.data.rows.X, SD, MOST_SD)
    if kind == "levels":
        return None, priors.levels(rng, BINS[:, 1], term.sd, 3, MOST_SD)
    sd, f = priors.half_cauchy(rng, *term.learnt.prior), np.zeros(N_ROWS)
    for tree in rng.choice(len(TREES), term.n_trees, p=list(TREES.values())):
        for rows in PARTITIONS[tree]:
            f[rows] += np.log(rng.gamma(sd**-2 + 0.5, sd**2))
    return sd, f


def ranks(kinds, error, rng):
    sds, parts = zip(*(truth_of(kind, terms_of(SD)[kind], rng) for kind in kinds), strict=True)
    y = rng.poisson(PRECISIONS * np.exp((f := sum(parts)).clip(max=20)))
    if y.max() > MOST_COUNT:  # a selection on the data alone, which leaves the ranks uniform
        return ranks(kinds, error, rng)
    terms = tuple(terms_of(SD * error)[kind] for kind in kinds)
    specification = replace(CASE, y=y).specification(Poisson(0.0, 1.0), terms, ROLE)
    schedule = make_schedule(specification.training.table, dict.fromkeys(MOVES, 1), 2)
    draws = Chain.start(specification, schedule, 300, THIN, rng).advance(300 + THIN * N_DRAWS)

    def summaries(f):
        return [f[..., 0], f[..., 1], f.std(axis=-1), f @ y - np.exp(f) @ PRECISIONS]

    pairs = list(zip(summaries(CASE.fits(draws).astype(float)), summaries(f), strict=True))
    pairs += [(draws.terms[0, kind].leaf_sd, sd) for kind, sd in zip(kinds, sds, strict=True) if sd]
    return [
        np.sum(drawn + rng.normal(0, 1e-6, N_DRAWS) < true + rng.normal(0, 1e-6)) for drawn, true in pairs
    ]


def least_p_value(kinds, error=1.0, n_replicates=200):
    rng = np.random.default_rng(1)
    return least_p_value_of(np.array([ranks(kinds, error, rng) for _ in range(n_replicates)]))


SETS = [[kind] for kind in terms_of(SD)] + [list(terms_of(SD))]


@pytest.mark.parametrize("kinds", SETS, ids="+".join)
def test_ranks_are_uniform(kinds):
    assert least_p_value(kinds) > 1e-4


def test_so_are_they_when_the_additive_term_moves_in_overlapping_blocks(monkeypatch):
    monkeypatch.setattr(additive, "_MOST_AT_ONCE", 2)
    monkeypatch.setattr(additive, "_SPLINES_AT_ONCE", 1)
    assert least_p_value(["additive"]) > 1e-4


@pytest.mark.parametrize("kind", terms_of(SD))
def test_a_prior_of_a_fifth_of_the_scale_fails(kind):
    assert least_p_value([kind], error=1 / 5, n_replicates=120) < 1e-4


def test_the_vectorised_exponential_and_logarithm_are_right_to_single_precision():
    values = np.linspace(-80, 80, 4001, dtype=np.float32)
    powers = njit(lambda values: np.array([exp32(value) for value in values]))(values)
    assert_allclose(powers, np.exp(values.astype(float)), rtol=1e-5)
    logs = njit(lambda values: np.array([log32(value) for value in values]))(powers)
    assert_allclose(logs, np.log(powers.astype(float)), rtol=3e-7, atol=1e-7)
