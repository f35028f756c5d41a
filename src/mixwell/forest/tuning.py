"""Adapt the moves during warm-up. Kept draws come from a fixed kernel."""

from typing import Any

import numpy as np

from mixwell.forest.moves import MOST_MOVES_PER_TREE, MOVE, MOVES, Schedule, make_schedule, set_frequencies
from mixwell.forest.table import Table

_N_TUNINGS = 8
_SHIFT_ACCEPTANCE = 0.4
_LEAST_REACH = 4.0  # so that a cut can step over a bin that is empty in its node
_PRIOR_TRIALS = 20
_RELAXATION = 0.8


def sweeps_to_next_tuning(n_sweeps: int, n_warmup: int) -> int:
    """Tunings are evenly spaced, and the last ends the warm-up."""
    stage = ((n_sweeps + 1) * _N_TUNINGS - 1) // n_warmup + 1
    return stage * n_warmup // _N_TUNINGS - n_sweeps


def tune(schedule: Schedule, table: Table, n_trees: int) -> None:
    """Set the schedule for the next stretch, and clear its counts."""
    rejected, accepted = schedule.shifts.T
    rates = (accepted + _PRIOR_TRIALS * _SHIFT_ACCEPTANCE) / (accepted + rejected + _PRIOR_TRIALS)
    reach = schedule.reach * np.clip(rates / _SHIFT_ACCEPTANCE, 1 / 2, 2)
    schedule.reach[:] = np.minimum(np.maximum(reach, _LEAST_REACH), table.columns["n_bins"] / 2)

    moves = schedule.moves
    if schedule.adapt_frequencies:
        rates = (moves["n_accepted"] + 1) / (moves["n_proposed"] + _PRIOR_TRIALS)
        # Gently, since a move that is seldom accepted may be the only way out of a poor tree.
        lean = np.clip(rates / (rates @ moves["frequency"]), 1 / 3, 3) ** (0.5 / _N_TUNINGS)
        set_frequencies(moves, moves["frequency"] * lean)
    moves["n_proposed"] = moves["n_accepted"] = schedule.shifts[:] = 0

    # Relaxation starts only now: far from the posterior it would swing the trees from one side to the other.
    schedule.relaxation[0] = _RELAXATION if n_trees > 1 else 0.0


def schedule_to_json(schedule: Schedule) -> dict[str, Any]:
    return {
        "moves": dict(zip(MOVES, schedule.moves.tolist(), strict=True)),
        "moves_per_tree": schedule.moves_per_tree,
        "reach": schedule.reach.tolist(),
        "shifts": schedule.shifts.tolist(),
        "adapt_frequencies": schedule.adapt_frequencies,
        "relaxation": float(schedule.relaxation[0]),
    }


def schedule_from_json(saved: dict[str, Any], table: Table) -> Schedule:
    """It may come from a damaged file, so anything that a kernel would trip over raises ValueError."""
    given = {name: tuple(fields) for name, fields in saved["moves"].items()}
    schedule = make_schedule(table, {name: given[name][0] for name in given}, saved["moves_per_tree"])
    moves = np.array([given.get(name, schedule.moves[k].item()) for k, name in enumerate(MOVES)], MOVE)
    if np.allclose(moves["cumulative"], schedule.moves["cumulative"]):  # keep the very same roundings
        schedule.moves[["frequency", "cumulative"]] = moves[["frequency", "cumulative"]]
    schedule.moves[["n_proposed", "n_accepted"]] = moves[["n_proposed", "n_accepted"]]
    schedule.reach[:], schedule.shifts[:] = saved["reach"], saved["shifts"]
    schedule.relaxation[0] = saved["relaxation"]
    in_range = 0 <= schedule.relaxation[0] < 1 and 1 <= schedule.moves_per_tree <= MOST_MOVES_PER_TREE
    counts = np.concatenate([moves["n_proposed"], moves["n_accepted"], schedule.shifts.ravel()])
    if not (in_range and counts.min() >= 0 and np.all(np.abs(schedule.reach) <= table.columns["n_bins"])):
        raise ValueError("its tuning is out of range")
    return schedule._replace(adapt_frequencies=bool(saved["adapt_frequencies"]))
