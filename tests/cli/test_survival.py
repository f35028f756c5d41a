"""Survival from the command line gives what the library gives, and asks where a file is ambiguous."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import mixwell as mw
from tests.cli.running import run
from tests.cli.test_outcomes import SHORT, fit

RNG, N = np.random.default_rng(0), 120
X = pl.DataFrame({"x": RNG.random(N), "arm": RNG.choice(["drug", "placebo"], N)})
ENTRY, STATUS = RNG.uniform(-1, 1, N).clip(0), RNG.choice(["alive", "dead", "relapse"], N)
TIME, FLAG = ENTRY + RNG.exponential(2, N), 1 * (STATUS != "alive")
UPPER = np.where(FLAG, TIME + 1, np.nan)


def test_competing_risks_with_late_entry_and_a_treatment(tmp_path):
    options = (
        "--event status --cause dead --cause relapse --entry start --treatment arm --control placebo --at 2"
    )
    result = fit(
        tmp_path, X.with_columns(y=TIME, start=ENTRY, status=STATUS), *options.split(), "--trees", 10
    )
    model = mw.BARTSurvival(causes=["dead", "relapse"], treatment="arm", n_trees=10, **SHORT)
    model.fit(X, TIME, event=STATUS, entry=ENTRY)
    assert f"{FLAG.sum()} events ({np.sum(STATUS == 'dead')} of cause 'dead', " in result.stdout
    effect = model.average_effect(X, at=2, cause="dead", arms=("drug", "placebo"))
    assert f"'drug' against 'placebo' on the incidence of cause dead at 2: {effect}" in result.stdout

    files = tmp_path / "model", tmp_path / "table.csv"
    found = run("predict", *files, "--at", 2, "--horizon", 3, "--from", 1).table()
    assert_allclose(found["prediction"], model.restricted_mean(X, 3, entry=1))
    assert_allclose(found["incidence_relapse_2"], model.cumulative_incidence(X, 2, "relapse", entry=1)[:, 0])
    assert_allclose(found.select("survival_2", "^incidence.*$").sum_horizontal(), 1)
    scores = json.loads(run("evaluate", *files, "--json").stdout)["figures"]
    assert scores == pytest.approx(model.evaluate(X, TIME, event=STATUS, entry=ENTRY).figures)


def test_intervals(tmp_path):
    table = X.with_columns(y=TIME, seen=pl.Series(UPPER).fill_nan(None))
    assert fit(tmp_path, table, "--upper", "seen", "--proportional", "--trees", 10).error is None
    model = mw.BARTSurvival(proportional=True, n_trees=10, **SHORT).fit(X, TIME, upper=UPPER)
    scores = json.loads(run("evaluate", tmp_path / "model", tmp_path / "table.csv", "--json").stdout)
    assert scores["figures"] == pytest.approx(model.evaluate(X, TIME, upper=UPPER).figures)


def test_an_event_named_like_a_censoring_flag_can_be_confirmed(tmp_path):
    result = fit(tmp_path, X.with_columns(y=TIME, CNSR=FLAG), "--event", "CNSR", "--cause", 1, "--trees", 10)
    assert f"{FLAG.sum()} events and {N - FLAG.sum()} censored rows." in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((f"--event {name}", "is ambiguous") for name in ("CNSR", "OS_CNSR", "is_censored", "cens")),
        ("--event status", "with --cause"),
        ("--event status --cause dead", "Only one value can mean censored"),
        ("--event flag --entry late", "data row 1 has"),
        ("--event flag --treatment arm --control none", "one of 'drug', 'placebo'"),
        ("--event flag --at 2", "Give --treatment"),
        ("--entry late", "is for survival"),
        ("--upper late", "empty in 1 row with an upper limit"),
    ],
)
def test_a_mistake_is_named(options, message, tmp_path):
    table = X.with_columns(y=pl.Series([*TIME[:-1], None]), status=STATUS, flag=FLAG, late=TIME + 1)
    assert message in fit(tmp_path, table, *options.split()).error
