"""Short chains, with a fixed seed, that inform a choice before the main run."""

from collections.abc import Mapping

import numpy as np

from mixwell.families import Data, Model
from mixwell.families.base import State
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.specification import Specification
from mixwell.settings import RunSettings

_ROW_TREES_PER_ROUND = 2e8  # between which Ctrl-C is seen


def pilot_chain(
    data: Data,
    model: Model,
    moves: Mapping[str, float] | None,
    n_warmup: int,
    n_later: int = 0,
    thin: int = 1,
) -> Chain:
    specification = Specification.of(model, data)
    run = RunSettings() if moves is None else RunSettings(moves=moves, moves_per_tree=2)
    chain = Chain.start(
        specification, first_schedule(run, specification), n_warmup, thin, np.random.default_rng(0)
    )
    n_left, round_sweeps = (
        n_warmup + n_later,
        1 + int(_ROW_TREES_PER_ROUND / (model.n_trees * (len(data.y) + 1000))),
    )
    for done in range(0, n_left, round_sweeps):
        chain.run(min(round_sweeps, n_left - done))
    return chain


def pilot_state(data: Data, model: Model, moves: Mapping[str, float], n_sweeps: int) -> State:
    """A `Pilot`, once it is given the data."""
    return pilot_chain(data, model, moves, n_sweeps).state
