"""Simulation-based calibration of survival, for each way in which times can be recorded.

The timeline is fixed, since a prior may not depend on the data. Each study also has a wrong reading of its rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import mixwell as mw
from mixwell.families import Latent, survival
from mixwell.families.survival_timeline import Timeline
from mixwell.families.survival_times import Times
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.settings import RunSettings
from tests.models.test_calibration import (
    FIXED,
    LEAF_SD,
    N_DRAWS,
    N_ROWS,
    N_TREES,
    OFFSET,
    X,
    forest,
    least_p_value_of,
)

N_REPLICATES, N_WRONG_REPLICATES, N_WARMUP, THIN = 100, 15, 200, 40
ARM = (X[:, 2] == 2).astype(int)


class Study(NamedTuple):
    edges: list[float]
    atoms: list[int]
    periods: list[int]
    misread: Callable[[Times], Times]
    unit: float = 0.0
    n_causes: int = 1
    has_arms: bool = False
    has_entries: bool = False
    has_visits: bool = False


STUDIES = {
    "periods, arms and late entry": Study(
        [0, 0.2, 0.5, 99],
        [],
        [0, 0, 1],
        lambda times: times._replace(entry=0 * times.entry),
        has_arms=True,
        has_entries=True,
    ),
    "zero, tied and rounded times": Study(
        [-0.2, 0, 0.5, 1, 99],
        [0, 2],
        [0, 0, 0, 0],
        lambda times: times._replace(time=times.time + 0.01, upper=times.upper + 0.01),
        unit=0.25,
    ),
    "intervals and competing risks": Study(
        [0, 0.3, 99],
        [],
        [0, 1],
        lambda times: times._replace(time=times.upper),
        n_causes=2,
        has_visits=True,
    ),
}


def log_product(rng, n_trees):
    return forest(rng, lambda: np.log(rng.gamma(LEAF_SD**-2 + 0.5, LEAF_SD**2)), n_trees)


def draw_truth(study, rng):
    """The predictors, the rates, and each row's hazards, shape (row, cause, piece)."""
    n_periods = study.periods[-1] + 1
    rates = rng.gamma(2, 0.5, (1 + study.has_arms, study.n_causes, len(study.periods)))
    lasting = np.array([log_product(rng, N_TREES) for _ in range(study.n_causes)])
    passing = np.array([log_product(rng, 1) for _ in range(study.n_causes * n_periods * (n_periods > 1))])
    logs = OFFSET + lasting[:, None]
    if n_periods > 1:
        logs = logs + passing.reshape(study.n_causes, n_periods, N_ROWS)[:, study.periods]
    return [*lasting, *passing], rates, rates[ARM * study.has_arms] * np.exp(logs).transpose(2, 0, 1)


def draw_times(study, hazards, rng):
    """Every cause waits in every piece, and the first wait to end is the event."""
    edges, rows = np.r_[study.edges[:-1], np.inf], np.arange(N_ROWS)
    entry = rng.uniform(-0.3, 0.8, N_ROWS).clip(0) * study.has_entries
    starts = np.maximum(edges[:-1], np.where(entry > 0, entry, edges[0])[:, None])
    ends = starts[:, None] + rng.exponential(1 / hazards)
    ends = np.where(ends < edges[1:], ends, np.inf).reshape(N_ROWS, -1)
    cause, piece = np.divmod(ends.argmin(axis=1), len(study.periods))
    end = np.where(np.isin(piece, study.atoms), edges[piece + 1], ends.min(axis=1))
    watched = entry + rng.exponential(2, N_ROWS)
    if study.unit:
        end, watched = (np.ceil(each / study.unit) * study.unit for each in (end, watched))
    time = upper = np.minimum(end, watched)
    if study.has_visits:
        visits = np.c_[np.zeros(N_ROWS), rng.exponential(0.5, (N_ROWS, 3)).cumsum(axis=1)]
        last = (visits < end[:, None]).sum(axis=1) - 1
        time, upper, watched = visits[rows, last], visits[rows, np.minimum(last + 1, 3)], visits[:, -1]
    return Times(time, (cause + 1.0) * (end <= watched), upper, entry)


def ranks(study, rng, is_misread):
    predictors, rates, hazards = draw_truth(study, rng)
    times = draw_times(study, hazards, rng)
    if not set(times.cause) >= set(range(1, study.n_causes + 1)):  # a selection on the data alone
        return ranks(study, rng, is_misread)
    model = mw.BARTSurvival(causes=[1, 2][: study.n_causes], treatment=3 if study.has_arms else None, **FIXED)
    table = np.c_[X, ARM] if study.has_arms else X
    training = model._prepare(
        table, study.misread(times) if is_misread else times, None, model._settings(), None, {}
    )
    data, specification = training.data, training.specification
    chain = Chain.start(specification, first_schedule(RunSettings(), specification), N_WARMUP, THIN, rng)
    family, draws = specification.model.family, chain.advance(N_WARMUP + THIN * N_DRAWS)

    def quantities(latent):
        curves = family.hazards(latent)
        incidence = curves.incidence(np.array([0.1, 0.6, 1.2]), 0)
        fit = family.log_density(latent, np.column_stack(times)).sum(axis=1)
        return np.c_[incidence[:, 0], incidence.mean(axis=1), curves.restricted_mean(1.0)[:, 1], fit]

    drawn = Posterior(data.columns, data.binning, family, draws, 1, N_ROWS).latent(data.rows)
    truth = Latent(np.array(predictors)[:, None], {"rates": rates.reshape(1, -1)}, data.rows)
    return np.sum(quantities(drawn) < quantities(truth), axis=0)


def least_p_value(study, monkeypatch, n_replicates, is_misread):
    is_atom = np.isin(range(len(study.periods)), study.atoms)
    timeline = Timeline(np.array(study.edges, float), is_atom, np.array(study.periods), study.unit)
    monkeypatch.setattr(survival, "choose_timeline", lambda *_: timeline)
    # The enumerated prior of the trees knows nothing of the arm's column.
    monkeypatch.setattr(survival.Survival, "reserved_columns", lambda *_: [3] * study.has_arms)
    rng = np.random.default_rng(1)
    return least_p_value_of(np.array([ranks(study, rng, is_misread) for _ in range(n_replicates)]))


@pytest.mark.parametrize("name", STUDIES)
def test_ranks_are_uniform(name, monkeypatch):
    assert least_p_value(STUDIES[name], monkeypatch, N_REPLICATES, False) > 1e-4


@pytest.mark.parametrize("name", STUDIES)
def test_misread_times_fail(name, monkeypatch):
    assert least_p_value(STUDIES[name], monkeypatch, N_WRONG_REPLICATES, True) < 1e-4
