"""Adapt the moves during warm-up. Kept draws come from a fixed kernel."""

from mixwell.forest.moves import Schedule
from mixwell.forest.table import Table

_N_TUNINGS = 8


def sweeps_to_next_tuning(n_sweeps: int, n_warmup: int) -> int:
    """Tunings are evenly spaced, and the last ends the warm-up."""
    stage = ((n_sweeps + 1) * _N_TUNINGS - 1) // n_warmup + 1
    return stage * n_warmup // _N_TUNINGS - n_sweeps


def tune(table: Table, schedule: Schedule) -> None:
    schedule.moves["n_proposed"] = schedule.moves["n_accepted"] = 0
