"""Adapt the moves during warm-up. Kept draws come from a fixed kernel."""

import numpy as np

from mixwell.forest.moves import Schedule, set_frequencies
from mixwell.forest.table import Table

_N_TUNINGS = 8
_SHIFT_ACCEPTANCE = 0.4
_LEAST_REACH = 4.0  # so that a cut can step over a bin that is empty in its node
_PRIOR_TRIALS = 20
_RELAXATION = 0.9


def sweeps_to_next_tuning(n_sweeps: int, n_warmup: int) -> int:
    """Tunings are evenly spaced, and the last ends the warm-up."""
    stage = ((n_sweeps + 1) * _N_TUNINGS - 1) // n_warmup + 1
    return stage * n_warmup // _N_TUNINGS - n_sweeps


def tuned(schedule: Schedule, table: Table, n_trees: int) -> Schedule:
    """The schedule for the next stretch, with its counts cleared."""
    rejected, accepted = schedule.shifts.T
    rates = (accepted + _PRIOR_TRIALS * _SHIFT_ACCEPTANCE) / (accepted + rejected + _PRIOR_TRIALS)
    reach = schedule.reach * np.clip(rates / _SHIFT_ACCEPTANCE, 1 / 2, 2)
    reach = np.minimum(np.maximum(reach, _LEAST_REACH), table.columns["n_bins"] / 2)

    moves = schedule.moves.copy()
    if schedule.adapt_frequencies:
        rates = (moves["n_accepted"] + 1) / (moves["n_proposed"] + _PRIOR_TRIALS)
        # Gently, since a move that is seldom accepted may be the only way out of a poor tree.
        lean = np.clip(rates / (rates @ moves["frequency"]), 1 / 3, 3) ** (0.5 / _N_TUNINGS)
        set_frequencies(moves, moves["frequency"] * lean)
    moves["n_proposed"] = moves["n_accepted"] = 0

    # Relaxation starts only now: far from the posterior it would swing the trees from one side to the other.
    relaxation = _RELAXATION if n_trees > 1 else 0.0
    return schedule._replace(
        moves=moves, reach=reach, shifts=np.zeros_like(schedule.shifts), relaxation=relaxation
    )
