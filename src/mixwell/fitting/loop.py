"""The one compiled loop, which makes a model's steps in turn, and the few steps that every model has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling import callee, entry_point, inlined
from mixwell.compiling.arrays import Record, copy, record
from mixwell.compiling.calls import invoke
from mixwell.forest.state import Predictor
from mixwell.terms.base import EARLY, KEEP, LATE, REBUILD

STEP = np.dtype([("when", np.int64), ("address", np.intp), ("period", np.int64), ("phase", np.int64)])
_REBUILD_EVERY = 64  # sweeps, so that rounding errors do not pile up in the residual


def new_clock(n_sweeps: int = 0, n_warmup: int = 0, thin: int = 1) -> Record:
    """`n_sweeps` are done, and `step` is the next to be made."""
    return record(n_sweeps=int(n_sweeps), n_warmup=int(n_warmup), thin=int(thin), step=0)


@entry_point
def run_steps(steps: NDArray[Any], clock: Record, stop: int) -> bool:
    """Sweep until `stop`. Return False if the clock's step lacks room."""
    while clock.n_sweeps < stop:
        while clock.step < len(steps):
            step = steps[clock.step]
            is_turn = step.period == 1 or clock.n_sweeps % step.period == step.phase
            if is_turn and _is_due(step.when, clock) and not invoke(step.address):
                return False
            clock.step += 1
        clock.n_sweeps, clock.step = clock.n_sweeps + 1, 0
    return True


@inlined
def _is_due(when: int, clock: Record) -> bool:
    if when == REBUILD:
        return clock.n_sweeps % _REBUILD_EVERY == 0
    if when == KEEP:
        n_kept_sweeps = clock.n_sweeps + 1 - clock.n_warmup
        return n_kept_sweeps > 0 and n_kept_sweeps % clock.thin == 0
    return when != (LATE if clock.n_sweeps < clock.n_warmup // 2 else EARLY)


@callee
def reset_residual(predictor: Predictor) -> None:
    copy(predictor.target, predictor.residual)


@callee
def temper(predictor: Predictor, first_power: float, clock: Record) -> None:
    """Raise the likelihood to a power that climbs to 1 over the first half of the warm-up."""
    predictor.noise_precision[0] *= first_power ** (1 - clock.n_sweeps / (clock.n_warmup // 2))
